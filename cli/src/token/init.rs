//! `token init`: from nothing to the files of a secured mesh.

use std::{
    fs::{DirBuilder, File},
    io::Write,
    net::IpAddr,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use anyhow::Context;
use clap::Args;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use serde_json::json;
use skillway_transport::{SetupError, auth::Role, unix_ms};

use super::{Create, Place};
use crate::output::Output;

/// Workers come and go at addresses that no certificate could list, so they share one name.
const WORKER_NAME: &str = "skillway-worker";
const LOOPBACK: [&str; 2] = ["127.0.0.1", "localhost"];
const VALID_YEARS: i32 = 5;
/// A file that tells workers to hide the folder from scripts, to which an operator's token would give everything.
const MARK: &str = ".skillway-secrets";

pub fn holds_secrets(folder: &Path) -> bool {
    folder.join(MARK).exists()
}

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// A new folder for the files
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The names or addresses at which the routers and registries are reached; the settings use the first
    /// [default: this machine only]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    host: Vec<String>,
    /// Have every server ask its clients for a certificate too
    #[arg(long)]
    mutual: bool,
}

fn write(folder: &Path, name: &str, text: &str) -> anyhow::Result<()> {
    let file = File::options().write(true).create_new(true).mode(0o600).open(folder.join(name));
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", folder.join(name).display()))
}

fn parameters(common_name: &str, hosts: Vec<String>) -> anyhow::Result<CertificateParams> {
    let mut parameters = CertificateParams::new(hosts).map_err(|error| SetupError(format!("--host: {error}")))?;
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    let year = 1970 + (unix_ms() / 31_556_952_000) as i32;
    parameters.not_before = rcgen::date_time_ymd(year - 1, 1, 1);
    parameters.not_after = rcgen::date_time_ymd(year + VALID_YEARS + 1, 1, 1);
    Ok(parameters)
}

fn write_certificates(folder: &Path, hosts: &[String]) -> anyhow::Result<()> {
    let mut authority = parameters("Skillway mesh authority", Vec::new())?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    write(folder, "ca.pem", &authority.pem())?;
    write(folder, "ca.key", &authority.key().serialize_pem())?;
    let server_names = hosts.iter().cloned().chain(LOOPBACK.map(str::to_owned)).collect();
    for (name, hosts) in [("server", server_names), ("worker", vec![WORKER_NAME.to_owned()]), ("client", Vec::new())] {
        let serves = (!hosts.is_empty()).then_some(ExtendedKeyUsagePurpose::ServerAuth);
        let (mut leaf, key) = (parameters(&format!("skillway-{name}"), hosts)?, KeyPair::generate()?);
        leaf.extended_key_usages = serves.into_iter().chain([ExtendedKeyUsagePurpose::ClientAuth]).collect();
        leaf.use_authority_key_identifier_extension = true;
        write(folder, &format!("{name}.pem"), &leaf.signed_by(&key, &authority)?.pem())?;
        write(folder, &format!("{name}.key"), &key.serialize_pem())?;
    }
    Ok(())
}

impl Arguments {
    fn token(&self, name: &str, roles: &[Role], scopes: &[&str]) -> anyhow::Result<String> {
        let create = Create {
            name: name.to_owned(),
            role: roles.to_vec(),
            scope: Some(scopes.iter().map(|scope| (*scope).to_owned()).collect()),
            skills: Some(vec!["*".to_owned()]),
            expires: None,
            place: Place { credentials: self.folder.join("credentials.toml") },
        };
        Ok(create.create()?.expose().to_owned())
    }

    fn write_settings(&self) -> anyhow::Result<()> {
        let host = self.host.first().map_or(LOOPBACK[0], String::as_str);
        let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let listen = |port: u16| format!("{}:{port}", if is_local { LOOPBACK[0] } else { "0.0.0.0" });
        let url = |port: u16| {
            if host.contains(':') { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") }
        };
        let settings = [
            ("registry", Some("server"), json!({"listen": listen(7410), "credentials": "credentials.toml"})),
            (
                "router",
                Some("server"),
                json!({
                    "listen": listen(7400), "http": listen(7401), "registry": url(7410), "credentials": "credentials.toml",
                    "token": self.token("router", &[Role::Router], &[])?, "worker_tls_name": WORKER_NAME
                }),
            ),
            (
                "worker",
                Some("worker"),
                json!({"registry": url(7410), "token": self.token("worker", &[Role::Worker], &[])?}),
            ),
            ("agent", None, json!({"router": url(7400), "token": self.token("agent", &[Role::Caller], &[])?})),
            (
                "operator",
                None,
                json!({"router": url(7400), "token": self.token("operator", &[Role::Operator, Role::Approver, Role::Caller], &["*"])?}),
            ),
        ];
        for (name, own_certificate, mut values) in settings {
            values["tls_ca"] = "ca.pem".into();
            if let Some(certificate) = own_certificate.or(self.mutual.then_some("client")) {
                values["tls_cert"] = format!("{certificate}.pem").into();
                values["tls_key"] = format!("{certificate}.key").into();
            }
            if self.mutual && own_certificate.is_some() {
                values["tls_mutual"] = true.into();
            }
            write(&self.folder, &format!("{name}.toml"), &toml::to_string(&values)?)?;
        }
        Ok(())
    }
}

pub fn run(arguments: &Arguments, output: Output) -> anyhow::Result<()> {
    let folder = &arguments.folder;
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(SetupError(format!(
            "{} is not empty; nothing is overwritten, so name a new folder",
            folder.display()
        ))
        .into());
    }
    if let Some(host) =
        arguments.host.iter().find(|host| host.parse::<IpAddr>().is_err() && host.contains([':', '/', ' ']))
    {
        return Err(
            SetupError(format!("--host takes a name or an address, with no scheme or port, not {host:?}")).into()
        );
    }
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .with_context(|| format!("cannot make {}", folder.display()))?;
    write(folder, MARK, "Workers hide a folder with this file from the scripts of skills.\n")?;
    write(folder, ".gitignore", "*\n")?;
    write_certificates(folder, &arguments.host)?;
    arguments.write_settings()?;
    let folder = folder.display();
    output.result(&json!({"folder": folder.to_string()}), || {
        format!(
            "Start the mesh:\n  skillway registry --config {folder}/registry.toml --etcd URL\n  skillway router --config {folder}/router.toml\n\
             Then use it:\n  skillway worker PATH --config {folder}/worker.toml\n  skillway list --config {folder}/agent.toml\n  \
             skillway doctor --config {folder}/operator.toml\nNo server needs {folder}/ca.key; keep it somewhere safe."
        )
    });
    Ok(())
}
