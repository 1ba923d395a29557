use std::path::PathBuf;

use clap::Args;
use skillway_router::Router;
use skillway_transport::{Connector, auth::Authenticator};

use super::{
    options::{Registries, Routing, Security},
    ports::{DEFAULT_HTTP, DEFAULT_ROUTER, beside, bind},
    until_signal,
};
use crate::output::Output;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Where to serve gRPC; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = DEFAULT_ROUTER)]
    listen: String,
    /// Where to serve HTTP [default: 127.0.0.1:7401 with the default --listen, or else a free port]
    #[arg(long, value_name = "ADDRESS")]
    http: Option<String>,
    #[command(flatten)]
    registries: Registries,
    /// Who may call, approve and operate, from `skillway token`
    #[arg(long, value_name = "FILE")]
    credentials: Option<PathBuf>,
    /// The name to expect in workers' certificates, in place of the host that each advertises
    #[arg(long, value_name = "NAME")]
    worker_tls_name: Option<String>,
    #[command(flatten)]
    security: Security,
    #[command(flatten)]
    routing: Routing,
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<()> {
    let start = async {
        let Arguments { listen, http, registries, credentials, worker_tls_name, security, routing } = arguments;
        let tls = security.tls();
        let grpc = bind("--listen", &listen, tls.server(&["h2"])?).await?;
        let http = bind("--http", beside(&listen, http.as_deref(), DEFAULT_HTTP), tls.server(&["http/1.1"])?).await?;
        for listener in [&grpc, &http] {
            security.check(listener, credentials.as_ref(), "router")?;
        }
        let connector = Connector::new(&tls)?;
        let registry_connector = connector.clone().with_token(registries.token.as_ref())?;
        let options =
            routing.options(registries.registry, registry_connector, connector.with_server_name(worker_tls_name))?;
        let urls = vec![("grpc", grpc.url()), ("http", http.url())];
        let router = Router::start(grpc, http, Authenticator::new(credentials.as_deref())?, options).await?;
        router.ready().await;
        Ok((router, urls))
    };
    if let Some(router) = until_signal(output, start).await? {
        router.stop().await;
    }
    Ok(())
}
