//! `mcp`: MCP on standard input and output, for a mesh of its own or for a router elsewhere.

use clap::Args;
use skillway_transport::{Address, Connector, Secret, on_stop_signal};

use super::{
    bridge::Bridge,
    dev::{self, Mesh},
};
use crate::{client::TlsFlags, output::note};

#[derive(Args)]
#[group(skip)]
#[command(
    mut_arg("listen", |flag| flag.default_value("127.0.0.1:0")),
    mut_arg("data", |flag| flag.help("The folder for the store [default: a temporary one]"))
)]
pub struct Arguments {
    #[command(flatten)]
    mesh: dev::Arguments,
    /// Without a PATH: the routers whose skills are served
    #[arg(long, value_name = "URL,...", value_delimiter = ',', default_value = "http://127.0.0.1:7400")]
    router: Vec<Address>,
    /// The token to present to them
    #[arg(long)]
    token: Option<Secret>,
    #[command(flatten)]
    tls: TlsFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { mesh, router, token, tls } = arguments;
    let stop = on_stop_signal()?;
    if mesh.paths.is_empty() {
        let connector = Connector::new(&tls.tls())?.with_token(token.as_ref())?;
        stop.run_until_cancelled(Bridge::serve(router, connector)).await;
        return Ok(());
    }
    // A desktop starts one for each window, and a store takes one process.
    let Some(mesh) = stop.run_until_cancelled(Mesh::start_temporary(mesh, Vec::new())).await.transpose()? else {
        return Ok(());
    };
    note(format!("The console is at {}; other commands take --router {}", mesh.url("http"), mesh.url("grpc")));
    stop.run_until_cancelled(Bridge::serve(vec![mesh.url("grpc").parse()?], Connector::default())).await;
    mesh.stop().await
}
