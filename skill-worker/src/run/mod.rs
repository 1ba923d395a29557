//! Answers the calls to a skill folder.

mod environment;
mod host;
mod interpreter;
mod machine;
mod message;
mod pool;
mod python;
mod script;
mod skill_md;

use std::{path::Path, sync::Arc, time::Duration};

use host::Request;
pub(crate) use interpreter::is_script;
pub(crate) use machine::Machine;
pub(crate) use python::Python;
pub(crate) use script::log_lines;
pub(crate) use skill_md::schemas as skill_md_schemas;
use skillway_contract::{Contract, json::Json};
use skillway_sdk::{Context, Skill, SkillError, v1::FailureKind};
use tokio::{
    sync::{OnceCell, Semaphore},
    time::Instant,
};

use crate::{
    definition::{Entry, Folder},
    paths,
    sandbox::{Denial, Launch, Policy},
};

/// How many calls of one skill run at once, unless it sets `max_concurrency`. More wait their turn.
const CONCURRENCY: u32 = 16;
const HOOK_TIME: Duration = Duration::from_secs(5);
/// The router's cancel can arrive just before the worker's own clock reaches the deadline.
const DEADLINE_SLACK: Duration = Duration::from_millis(50);

/// A failure whose cause goes only to the log.
pub(crate) fn crash(cause: impl Into<String>) -> SkillError {
    SkillError::of_kind(FailureKind::Crash, cause)
}

pub(crate) fn skill(machine: &Arc<Machine>, folder: &Arc<Folder>, contract: Contract) -> Skill {
    let runner = Arc::new(Runner {
        policy: Policy::new(&contract, &machine.options),
        turns: Semaphore::new(contract.max_concurrency.unwrap_or(CONCURRENCY) as usize),
        has_paths: contract.input_schema.as_ref().is_some_and(|schema| schema.as_str().contains(r#""format":"path""#)),
        contract: Arc::new(contract),
        machine: machine.clone(),
        folder: folder.clone(),
        prepared: OnceCell::new(),
    });
    let skill = Skill::raw(runner.contract.clone(), move |arguments, context| runner.clone().call(arguments, context));
    let skill = skill.with_build_id(&folder.build_id);
    if folder.instructions.is_some() { skill.with_files(skill_md::Reader(folder.clone())) } else { skill }
}

struct Runner {
    machine: Arc<Machine>,
    folder: Arc<Folder>,
    contract: Arc<Contract>,
    policy: Policy,
    has_paths: bool,
    turns: Semaphore,
    prepared: OnceCell<Prepared>,
}

/// What the first call sets up.
struct Prepared {
    /// The copy of the folder.
    code: Arc<Path>,
    /// The Python that has the skill's requirements, or why there is none.
    python: Result<Python, String>,
    /// What every process of the skill is given.
    launch: Launch,
}

impl Runner {
    async fn call(self: Arc<Self>, arguments: String, context: Context) -> Result<String, SkillError> {
        let script = skill_md::script_asked_for(&self.folder, &arguments)?;
        if script.is_none() && !self.folder.code.entry.is_typed() {
            return Ok(skill_md::instructions(&self.folder));
        }
        self.check_paths(&arguments)?;
        let prepared = self.prepare().await?;
        let _turn = (self.turns.acquire().await?, self.machine.turns.acquire().await?);
        if let Some(script) = script {
            return self.run_bundled(prepared, script, &context).await;
        }

        let mut on_timeout = OnTimeout { runner: &self, arguments: &arguments, context: &context, armed: true };
        let result = self.run_typed(prepared, &arguments, &context).await;
        on_timeout.armed = false;
        let Err(error) = &result else { return result };
        if self.folder.code.hooks.on_error.is_some() {
            self.clone().hook("on_error", Some(error.to_string()), arguments.clone(), context.clone()).await;
        }
        Err(self.explain(error, prepared))
    }

    async fn run_typed(
        self: &Arc<Self>,
        prepared: &Prepared,
        arguments: &str,
        context: &Context,
    ) -> Result<String, SkillError> {
        let code = &self.folder.code;
        let Entry::Command(words) = &code.entry else {
            return self.ask_host(prepared, Request::Call, arguments, context).await;
        };
        if code.hooks.on_load.is_some() {
            self.ask_host(prepared, Request::Load, arguments, context).await?;
        }
        let output = self.run_script(prepared, words, arguments, context).await?;
        if !code.validators.is_empty() {
            self.ask_host(prepared, Request::Validate(&output), arguments, context).await?;
        }
        Ok(output)
    }

    fn check_paths(&self, arguments: &str) -> Result<(), SkillError> {
        let Some(schema) = self.contract.input_schema.as_ref().filter(|_| self.has_paths) else { return Ok(()) };
        let workspace = &self.machine.sandbox.workspace;
        let allowed = || [workspace].into_iter().chain(&self.policy.reads).chain(&self.policy.writes);
        for (pointer, path) in paths::marked(&schema.to_json(), &Json::parse(arguments)?) {
            if !paths::resolve(workspace, path).is_some_and(|path| allowed().any(|root| path.starts_with(root))) {
                return Err(Denial::Path(pointer).error(&self.policy));
            }
        }
        Ok(())
    }

    async fn prepare(self: &Arc<Self>) -> Result<&Prepared, SkillError> {
        if !self.prepared.initialized() {
            // In a task of its own, so that an install outlives a call that cannot wait for it.
            let runner = self.clone();
            tokio::spawn(async move { runner.prepared.get_or_try_init(|| runner.set_up()).await.map(drop) }).await??;
        }
        Ok(self.prepared.get().expect("set above"))
    }

    async fn set_up(&self) -> Result<Prepared, SkillError> {
        let code: Arc<Path> = self.machine.snapshot(&self.folder).await?.into();
        let mut python = tokio::task::spawn_blocking(Python::system).await?.cloned();
        interpreter::check_runtimes(&self.folder.code.runtimes, &python).await.map_err(SkillError::new)?;
        if let Some(requirements) = environment::Requirements::of(&self.folder, &code)? {
            python = Ok(requirements.install(&self.machine, &python.map_err(SkillError::new)?, &self.policy).await?);
        }
        let mut launch = Launch::default();
        launch.reads.extend([code.to_path_buf(), self.machine.python_library.clone()]);
        launch.reads.extend(self.folder.files.npm_packages());
        launch.env.push(("SKILLWAY_SKILL_DIR".into(), code.as_os_str().into()));
        // Whatever the script's language, `python3` is then the one with its requirements.
        python.iter().for_each(|python| python.add_to(&mut launch));
        Ok(Prepared { code, python, launch })
    }

    /// The denial behind a failure, if it looks like one.
    fn denial_in(&self, text: &str, prepared: &Prepared) -> Option<Denial> {
        let visible =
            [&self.machine.sandbox.workspace].into_iter().chain(&prepared.launch.reads).chain(&self.policy.reads);
        Denial::seen_in(text, &self.policy, &visible.map(AsRef::as_ref).collect::<Vec<_>>())
    }

    /// Adds the grant that a failure seems to ask for, and names the author's files in place of their copies.
    fn explain(&self, error: &SkillError, prepared: &Prepared) -> SkillError {
        let failure = error.failure();
        let denial = self.denial_in(&failure.message, prepared).filter(|_| failure.code.is_empty());
        let cause =
            || failure.message.replace(&*prepared.code.to_string_lossy(), &self.folder.files.root.to_string_lossy());
        match (failure.kind(), denial) {
            (FailureKind::Crash, Some(denial)) => {
                tracing::error!(skill = self.contract.name, cause = cause(), "a script was denied");
                denial.error(&self.policy)
            }
            (FailureKind::Crash, None) => crash(cause()),
            (kind, Some(denial)) => {
                let message = format!("{} ({})", failure.message, denial.message(&self.policy));
                SkillError::of_kind(kind, message).with_code("SANDBOX_DENIED").with_fallback(&failure.fallback_message)
            }
            (_, None) => error.clone(),
        }
    }

    /// A hook's own failure is logged, and changes nothing for the caller.
    async fn hook(self: Arc<Self>, name: &'static str, error: Option<String>, arguments: String, context: Context) {
        let Some(prepared) = self.prepared.get() else { return };
        let running = self.ask_host(prepared, Request::Hook(name, error), &arguments, &context);
        if let Err(error) = tokio::time::timeout(HOOK_TIME, running).await.unwrap_or_else(|late| Err(late.into())) {
            tracing::warn!(skill = self.contract.name, cause = error.to_string(), "the hook {name} failed");
        }
    }
}

/// A call that runs out of time is dropped, and its processes with it. This starts its hook in another.
struct OnTimeout<'a> {
    runner: &'a Arc<Runner>,
    arguments: &'a str,
    context: &'a Context,
    armed: bool,
}

impl Drop for OnTimeout<'_> {
    fn drop(&mut self) {
        let timed_out = self.armed && Instant::now() + DEADLINE_SLACK >= self.context.deadline();
        if timed_out && self.runner.folder.code.hooks.on_timeout.is_some() {
            tokio::spawn(self.runner.clone().hook("on_timeout", None, self.arguments.to_owned(), self.context.clone()));
        }
    }
}
