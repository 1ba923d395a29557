//! A cached virtual environment for each `requirements.txt`.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use skillway_contract::{Digest, manifest::read_text};
use skillway_sdk::{Context, SkillError};

use super::{Machine, Python, script::run_to_end};
use crate::{
    definition::Folder,
    sandbox::{Launch, Policy},
};

const INSTALL_TIME: Duration = Duration::from_secs(15 * 60);
const INSTALL_MEMORY: u64 = 4 << 30;
const PIP_VARIABLES: [&str; 5] = ["PIP_*", "*_proxy", "*_PROXY", "SSL_CERT_*", "REQUESTS_CA_BUNDLE"];

pub(super) struct Requirements<'a> {
    code: &'a Path,
    file: PathBuf,
    /// All that decides what is installed.
    identity: String,
}

impl<'a> Requirements<'a> {
    /// `code` is the copy of `folder`.
    pub(super) fn of(folder: &Folder, code: &'a Path) -> Result<Option<Self>, SkillError> {
        let Some(name) =
            ["requirements.txt", "scripts/requirements.txt"].into_iter().find(|name| folder.files.has(name))
        else {
            return Ok(None);
        };
        let text = read_text(&code.join(name))?;
        let lines: Vec<&str> =
            text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
        // Such lines can bring in the folder's other files, and then no other skill may share the result.
        let is_local =
            lines.iter().any(|line| line.starts_with(['-', '.']) || line.contains('/') || line.ends_with(".whl"));
        let identity = if is_local { folder.build_id.clone() } else { lines.join("\n") };
        Ok((!lines.is_empty()).then(|| Self { code, file: code.join(name), identity }))
    }

    /// The environment's Python, once the environment is complete.
    pub(super) async fn install(
        &self,
        machine: &Machine,
        system: &Python,
        policy: &Policy,
    ) -> Result<Python, SkillError> {
        let digest = Digest::default().field(system.executable.as_os_str().as_encoded_bytes()).field(&system.version);
        let cache =
            machine.options.cache_folder().map_err(|error| SkillError::new(error.to_string()))?.join("python-1");
        fs::create_dir_all(&cache)?;
        let folder = cache.canonicalize()?.join(digest.field(&self.identity).short_hex());
        let (python, complete) = (system.in_environment(&folder), folder.with_extension("complete"));

        // Other skills, and other workers, may want the same one.
        let lock = File::create(folder.with_extension("lock"))?;
        while let Err(error) = lock.try_lock() {
            match error {
                fs::TryLockError::WouldBlock => tokio::time::sleep(Duration::from_millis(100)).await,
                fs::TryLockError::Error(error) => return Err(error.into()),
            }
        }
        if complete.exists() && python.executable.exists() {
            return Ok(python);
        }
        tracing::info!("installing the requirements of {}", policy.skill);
        let _ = (fs::remove_file(&complete), fs::remove_dir_all(&folder));
        fs::create_dir(&folder)?;

        // A package's setup code runs, so this is confined too: with the network and pip's settings, and no workspace.
        let env = PIP_VARIABLES.iter().map(ToString::to_string).collect();
        let memory = policy.memory.max(INSTALL_MEMORY);
        let policy =
            Policy { network: true, writes: vec![folder.clone()], env, memory, output: 16 << 20, ..policy.clone() };
        let mut launch =
            Launch { folder: Some(self.code.to_owned()), reads: vec![self.code.to_owned()], ..Launch::default() };
        system.add_to(&mut launch);
        show_pip_settings(&mut launch, &policy);
        let steps = [
            (&system.executable, &["-I", "-m", "venv"][..], &folder),
            (&python.executable, &["-I", "-m", "pip", "install", "--no-input", "--no-cache-dir", "-r"], &self.file),
        ];
        for (program, args, last) in steps {
            let args = args.iter().map(Into::into).chain([last.into()]).collect();
            let (launch, context) = (Launch { program: program.clone(), args, ..launch.clone() }, Context::default());
            let finished =
                tokio::time::timeout(INSTALL_TIME, run_to_end(&machine.sandbox, &launch, &policy, "", &context))
                    .await??;
            if !finished.status.success() {
                let cause = format!("{}\n{:.2000}", finished.last_words(), String::from_utf8_lossy(&finished.stdout));
                tracing::error!(skill = policy.skill, cause, "cannot install requirements.txt");
                let message = "the skill's requirements.txt cannot be installed; the worker's log says why";
                return Err(SkillError::new(message).with_code("INSTALL_FAILED"));
            }
        }
        File::create(complete)?;
        Ok(python)
    }
}

/// Shows pip its settings, and the certificates and wheels that the variables name.
fn show_pip_settings(launch: &mut Launch, policy: &Policy) {
    let named = policy.variables().into_iter().map(|(_, value)| PathBuf::from(value)).filter(|path| path.is_absolute());
    launch.reads.extend(named.chain(["/etc/pip.conf".into()]));
    let own = [dirs::config_dir().map(|folder| folder.join("pip")), dirs::home_dir().map(|home| home.join(".pip"))];
    let own = own.into_iter().flatten().map(|folder| folder.join("pip.conf")).find(|file| file.is_file());
    if let Some(file) = own.filter(|_| std::env::var_os("PIP_CONFIG_FILE").is_none()) {
        launch.env.push(("PIP_CONFIG_FILE".into(), file.clone().into()));
        launch.reads.push(file);
    }
}
