use std::{path::PathBuf, sync::Arc};

use clap::Args;
use skillway_registry::{
    Options, Registry,
    store::{EtcdOptions, EtcdStore},
};
use skillway_transport::{Address, Secret, SetupError, Tls, auth::Authenticator};

use super::{
    options::{Keeping, Security},
    ports::{DEFAULT_ETCD, DEFAULT_REGISTRY, bind},
    until_signal,
};
use crate::output::Output;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Where to serve gRPC; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = DEFAULT_REGISTRY)]
    listen: String,
    /// Where routers reach this registry, if not at --listen; the others send them here when it leads
    #[arg(long, value_name = "ADDRESS")]
    advertise: Option<String>,
    /// The members of the etcd cluster
    #[arg(long, value_name = "URL,...", value_delimiter = ',', default_value = DEFAULT_ETCD)]
    etcd: Vec<Address>,
    /// Put before every key, so that several meshes can share a cluster
    #[arg(long, value_name = "PREFIX", default_value = "/skillway/")]
    etcd_prefix: String,
    /// The authority of etcd's certificates, in place of the system's
    #[arg(long, value_name = "FILE")]
    etcd_ca: Option<PathBuf>,
    /// A client certificate for etcd
    #[arg(long, value_name = "FILE")]
    etcd_cert: Option<PathBuf>,
    /// The key of --etcd-cert
    #[arg(long, value_name = "FILE")]
    etcd_key: Option<PathBuf>,
    /// A user of etcd
    #[arg(long, value_name = "NAME")]
    etcd_user: Option<String>,
    /// The password of --etcd-user
    #[arg(long, value_name = "PASSWORD")]
    etcd_password: Option<Secret>,
    /// Leave compacting etcd's history to someone else
    #[arg(long)]
    no_compaction: bool,
    /// Who may register and route, from `skillway token`
    #[arg(long, value_name = "FILE")]
    credentials: Option<PathBuf>,
    #[command(flatten)]
    keeping: Keeping,
    #[command(flatten)]
    security: Security,
}

impl Arguments {
    fn store(&self) -> Result<EtcdStore, SetupError> {
        if self.etcd_user.is_some() != self.etcd_password.is_some()
            || self.etcd_cert.is_some() != self.etcd_key.is_some()
        {
            return Err(SetupError("--etcd-user needs --etcd-password, and --etcd-cert needs --etcd-key".to_owned()));
        }
        if (self.etcd_ca.is_some() || self.etcd_cert.is_some()) && !self.etcd.iter().all(Address::is_tls) {
            return Err(SetupError(
                "with --etcd-ca or --etcd-cert, every --etcd URL must start with https://".to_owned(),
            ));
        }
        let tls =
            Tls { ca: self.etcd_ca.clone(), cert: self.etcd_cert.clone(), key: self.etcd_key.clone(), mutual: false };
        let user = self.etcd_user.clone().zip(self.etcd_password.clone());
        let options = EtcdOptions { endpoints: self.etcd.clone(), prefix: self.etcd_prefix.clone(), tls, user };
        EtcdStore::new(options).map_err(|error| SetupError(format!("{error:#}")))
    }
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<()> {
    let start = async {
        let listener = bind("--listen", &arguments.listen, arguments.security.tls().server(&["h2"])?).await?;
        arguments.security.check(&listener, arguments.credentials.as_ref(), "registry")?;
        let authenticator = Authenticator::new(arguments.credentials.as_deref())?;
        let advertise = listener.advertised(arguments.advertise.as_deref())?;
        let options = Options { advertise, compact: !arguments.no_compaction, ..arguments.keeping.options() };
        let urls = vec![("grpc", listener.url())];
        Ok((Registry::start(Arc::new(arguments.store()?), listener, authenticator, options).await, urls))
    };
    if let Some(registry) = until_signal(output, start).await? {
        registry.stop().await;
    }
    Ok(())
}
