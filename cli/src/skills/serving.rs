use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use skillway_skill_worker::{ByPattern, Grant, Options};
use skillway_transport::SetupError;

use crate::token;

/// How skill folders are served.
#[derive(Args, Clone)]
pub struct SkillArgs {
    /// Where scripts run, and all that they see of your files [default: the current folder, unless that is your home
    /// or one of the skills' folders]
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Serve only the skills with this tag, or in a folder of this name
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    tag: Vec<String>,
    /// Widen what skills may do, as in 'pdf*=write,memory:2GiB': network, mesh, write, read:PATH, write:PATH,
    /// env:NAME, credential:NAME, memory:SIZE, processes:COUNT, output:SIZE, time:DURATION, trust, unsandboxed
    #[arg(long, value_name = "SKILLS=GRANTS", value_delimiter = ';')]
    grant: Vec<ByPattern<Grant>>,
    /// Run every script with your own access to files and the network
    #[arg(long)]
    no_sandbox: bool,
    /// Where git libraries and Python environments are kept [default: among the user's caches]
    #[arg(long, value_name = "DIR")]
    skill_cache: Option<PathBuf>,
}

impl SkillArgs {
    /// `declared` is the operator's `--declare`; `hidden` names files and folders that no script may see.
    pub fn options(
        mut self,
        paths: Vec<String>,
        declared: &[String],
        mut hidden: Vec<PathBuf>,
    ) -> anyhow::Result<Options> {
        let declared = declared.iter().map(|text| text.parse()).collect::<Result<_, _>>().map_err(SetupError)?;
        let workspace = self.workspace.map_or_else(|| default_workspace(&paths), Ok)?;
        self.grant.extend(self.no_sandbox.then(|| ByPattern::new("*", vec![Grant::Unsandboxed])));
        hidden.extend(folders_of_secrets(&workspace, &hidden));
        let (tags, grants, cache) = (self.tag, self.grant, self.skill_cache);
        Ok(Options { paths, workspace, tags, grants, declared, hidden, cache, closed_ports: Vec::new() })
    }
}

/// Those that `token init` made at the top of the workspace, or around a file that this process was given.
fn folders_of_secrets(workspace: &Path, given: &[PathBuf]) -> Vec<PathBuf> {
    let given: Vec<PathBuf> = given.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let around = given.iter().flat_map(|path| path.ancestors()).map(Path::to_owned);
    let at_the_top = workspace.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    around.chain(at_the_top).filter(|folder| token::holds_secrets(folder)).collect()
}

/// A home folder holds keys, and in the skills' own folder a script could rewrite what it is allowed.
fn default_workspace(paths: &[String]) -> anyhow::Result<PathBuf> {
    let current = std::env::current_dir()?;
    let holds_home =
        dirs::home_dir().and_then(|home| home.canonicalize().ok()).is_some_and(|home| home.starts_with(&current));
    let folders = paths.iter().filter_map(|path| Path::new(path).canonicalize().ok());
    let has_manifest = ["skill.yaml", "SKILL.md"].iter().any(|name| current.join(name).exists());
    let holds_keys = holds_home || current.ancestors().any(token::holds_secrets);
    if paths.is_empty()
        || !(holds_keys || has_manifest || folders.into_iter().any(|skills| current.starts_with(skills)))
    {
        return Ok(current);
    }
    let own = dirs::data_local_dir().context("pass --workspace")?.join("skillway/workspace");
    tracing::info!("scripts run in {}, not in the current folder; --workspace sets another", own.display());
    Ok(own)
}
