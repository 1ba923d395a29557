//! `token`: the credentials file and what is in it.

mod file;
mod init;

use std::{path::PathBuf, time::SystemTime};

use anyhow::anyhow;
use clap::{Args, Subcommand};
use file::edit;
pub use init::holds_secrets;
use serde_json::json;
use skillway_contract::Period;
use skillway_transport::{
    Secret, SetupError,
    auth::{CredentialsFile, PrincipalEntry, Role, TokenEntry},
};

use crate::output::{Output, note, table};

#[derive(Subcommand)]
pub enum Command {
    /// Make certificates, tokens and settings files for a secured mesh
    #[command(after_help = "Example:\n  skillway token init mesh\n  skillway token init mesh --host mesh.example.com")]
    Init(init::Arguments),
    /// Print a new token, and store its hash. A principal that exists gets one more
    #[command(
        after_help = "Example:\n  skillway token create support-agent --role caller --skills 'orders.*' --scope order:read --credentials mesh/credentials.toml"
    )]
    Create(Create),
    /// List the principals
    #[command(after_help = "Example:\n  skillway token list --credentials mesh/credentials.toml")]
    List(Place),
    /// Revoke a principal's tokens
    #[command(after_help = "Example:\n  skillway token revoke support-agent --credentials mesh/credentials.toml")]
    Revoke {
        /// The principal
        name: String,
        /// Keep the newest, to finish a rotation
        #[arg(long)]
        keep_newest: bool,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(Args)]
pub struct Place {
    /// The credentials file. Routers and registries read it again when it changes
    #[arg(long, value_name = "FILE", default_value = "credentials.toml")]
    credentials: PathBuf,
}

#[derive(Args)]
pub struct Create {
    /// The principal
    name: String,
    /// caller, worker, router, approver or operator [default: caller]
    #[arg(long, value_name = "ROLE,...", value_delimiter = ',')]
    role: Vec<Role>,
    /// The scopes that it holds
    #[arg(long, value_name = "SCOPE,...", value_delimiter = ',')]
    scope: Option<Vec<String>>,
    /// Patterns of the skill names that it may call, register or approve; '*' for all
    #[arg(long, value_name = "PATTERN,...", value_delimiter = ',')]
    skills: Option<Vec<String>>,
    /// How long the token works [default: until it is revoked]
    #[arg(long, value_name = "DURATION")]
    expires: Option<Period>,
    #[command(flatten)]
    place: Place,
}

impl Command {
    pub fn run(self, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Init(arguments) => init::run(&arguments, output),
            Self::Create(arguments) => {
                let token = arguments.create()?;
                output.result(&json!({"name": arguments.name, "token": token.expose()}), || token.expose());
                note(format!("Only its hash is stored, in {}.", arguments.place.credentials.display()));
                Ok(())
            }
            Self::List(place) => list(&CredentialsFile::read(&place.credentials)?, output),
            Self::Revoke { name, keep_newest, place } => {
                let revoked = edit(&place.credentials, &name, |entry| {
                    let mut entry = entry.ok_or_else(|| anyhow!("there is no principal named {name:?}"))?;
                    let revoked = entry.tokens.len().saturating_sub(keep_newest.into());
                    entry.tokens.drain(..revoked);
                    Ok((entry, revoked))
                })?;
                output.result(&json!({"name": name, "revoked": revoked}), || {
                    format!("Revoked {revoked} of {name}'s tokens.")
                });
                Ok(())
            }
        }
    }
}

impl Create {
    fn create(&self) -> anyhow::Result<Secret> {
        edit(&self.place.credentials, &self.name, |entry| {
            let needs_skills = self.role != [Role::Router] && entry.is_none() && self.skills.is_none();
            if needs_skills {
                return Err(SetupError(
                    "say which skills a new principal may use: --skills 'team.*', or --skills '*' for all".to_owned(),
                )
                .into());
            }
            let mut entry = entry.unwrap_or(PrincipalEntry {
                name: self.name.clone(),
                roles: vec![Role::Caller],
                ..Default::default()
            });
            if !self.role.is_empty() {
                entry.roles.clone_from(&self.role);
            }
            entry.scopes = self.scope.clone().unwrap_or(entry.scopes);
            entry.skills = self.skills.clone().unwrap_or(entry.skills);
            let token = Secret::random();
            entry.tokens.push(TokenEntry::new(&token, self.expires.map(|period| SystemTime::now() + period.0)));
            Ok((entry, token))
        })
    }
}

fn list(file: &CredentialsFile, output: Output) -> anyhow::Result<()> {
    let describe = |entry: &PrincipalEntry| {
        let expiries: Vec<_> = entry.tokens.iter().map(|token| json!({"expires": token.expires})).collect();
        json!({"name": entry.name, "roles": entry.roles, "scopes": entry.scopes, "skills": entry.skills, "tokens": expiries})
    };
    let row = |entry: &PrincipalEntry| {
        let roles: Vec<String> = entry.roles.iter().map(Role::to_string).collect();
        [
            entry.name.clone(),
            roles.join(","),
            entry.scopes.join(","),
            entry.skills.join(","),
            entry.tokens.len().to_string(),
        ]
    };
    output.result(&file.principals.iter().map(describe).collect::<Vec<_>>(), || {
        table(["NAME", "ROLES", "SCOPES", "SKILLS", "TOKENS"], file.principals.iter().map(row))
    });
    Ok(())
}
