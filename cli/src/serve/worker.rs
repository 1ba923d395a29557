use std::num::NonZeroUsize;

use clap::Args;
use skillway_contract::Period;
use skillway_sdk::WorkerOptions;
use skillway_transport::Address;

use super::{
    options::{Registries, Security},
    ports::{DEFAULT_ETCD, closed_to_scripts, port_of},
    until_signal,
};
use crate::{output::Output, skills::SkillArgs};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Skill folders, folders of them, `mcpServers` files, `.jsonl` catalogues, or git libraries as URL@TAG
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<String>,
    /// Where to serve gRPC; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: String,
    /// Where routers reach this worker, if not at --listen: a host, host:port or URL
    #[arg(long, value_name = "ADDRESS")]
    advertise: Option<String>,
    #[command(flatten)]
    registries: Registries,
    /// How many calls run at once; more are pushed back to the router
    #[arg(long, value_name = "COUNT", default_value = "4096")]
    max_calls: NonZeroUsize,
    /// How long a stop waits for running calls
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    drain_time: Period,
    /// Give side effects to skills that declare none, as in 'weather.*=read:network'. Their sandbox follows it
    #[arg(long, value_name = "SKILLS=EFFECTS", value_delimiter = ';')]
    declare: Vec<String>,
    #[command(flatten)]
    security: Security,
    #[command(flatten)]
    skills: SkillArgs,
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<()> {
    let options = WorkerOptions {
        registries: arguments.registries.registry,
        listen: arguments.listen,
        advertise: arguments.advertise,
        token: arguments.registries.token,
        tls: arguments.security.tls(),
        allow_plaintext: arguments.security.allow_plaintext,
        max_calls: arguments.max_calls.get(),
        drain_time: arguments.drain_time.0,
        ..WorkerOptions::default()
    };
    // A script must not read the worker's token or key, even where these lie in its workspace.
    let secrets = crate::settings::config_path().into_iter().chain(options.tls.key.clone()).collect();
    let mut skills = arguments.skills.options(arguments.paths, &arguments.declare, secrets)?;
    if options.token.is_none() {
        let control_plane = options.registries.iter().map(Address::port).chain([port_of(DEFAULT_ETCD)]);
        skills.closed_ports = closed_to_scripts(control_plane);
    }
    let start = async {
        let worker = skillway_skill_worker::start(skills, options, Vec::new()).await?;
        let urls = vec![("grpc", worker.url().to_owned())];
        Ok((worker, urls))
    };
    match until_signal(output, start).await? {
        Some(worker) => worker.stop().await,
        None => Ok(()),
    }
}
