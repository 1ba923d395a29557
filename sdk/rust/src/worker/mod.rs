//! The worker: serves skills to routers and keeps them registered.

mod options;
mod registration;
mod service;
mod table;

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
pub use options::WorkerOptions;
use registration::Registration;
use service::WorkerService;
use skillway_proto::{ENVELOPE_BYTES, MAX_PAYLOAD_BYTES, MeshError, Reason, v1::worker_server::WorkerServer};
use skillway_transport::{Connector, Listener, Peers, Secret, Services, SetupError, on_stop_signal};
use table::Table;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::Skill;

/// After deregistering, how long the worker stays open for the routers that have yet to hear of it.
const NEWS_DELAY: Duration = Duration::from_millis(100);

type Hook = BoxFuture<'static, Result<(), Box<dyn std::error::Error + Send + Sync>>>;

/// Why a worker cannot start or change its skills.
#[derive(Debug, thiserror::Error)]
pub enum WorkerError {
    /// A setting cannot work.
    #[error(transparent)]
    Setup(#[from] SetupError),
    /// The registry refused the worker or one of its skills.
    #[error(transparent)]
    Refused(#[from] MeshError),
    /// A lifecycle hook failed.
    #[error("a lifecycle hook failed: {0}")]
    Hook(Box<dyn std::error::Error + Send + Sync>),
}

/// A skill that was left out, and why.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The skill's name.
    pub skill: String,
    /// The registry's reason.
    pub error: MeshError,
}

/// A set of skills that is not being served yet.
#[derive(Default)]
pub struct Worker {
    skills: Vec<Skill>,
    on_start: Option<Hook>,
    on_stop: Option<Hook>,
}

impl Worker {
    /// A worker with no skills.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a skill.
    pub fn skill(self, skill: Skill) -> Self {
        self.skills([skill])
    }

    /// Adds skills.
    pub fn skills(mut self, skills: impl IntoIterator<Item = Skill>) -> Self {
        self.skills.extend(skills);
        self
    }

    /// Runs `hook` before the worker registers. If it fails, the worker does not start.
    pub fn on_start(
        self,
        hook: impl Future<Output = Result<(), Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
    ) -> Self {
        Self { on_start: Some(Box::pin(hook)), ..self }
    }

    /// Runs `hook` after the last call has ended.
    pub fn on_stop(
        self,
        hook: impl Future<Output = Result<(), Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
    ) -> Self {
        Self { on_stop: Some(Box::pin(hook)), ..self }
    }

    /// Serves with the settings in the `SKILLWAY_*` variables until SIGTERM or SIGINT, then drains.
    pub async fn run(self) -> Result<(), WorkerError> {
        let stop = on_stop_signal().map_err(|error| SetupError(format!("cannot handle signals: {error}")))?;
        let Some(started) = stop.run_until_cancelled(self.start(WorkerOptions::from_env()?)).await else {
            return Ok(());
        };
        let running = started?;
        stop.cancelled().await;
        running.stop().await
    }

    /// Listens and registers, waiting for a registry if none is up yet.
    pub async fn start(self, options: WorkerOptions) -> Result<RunningWorker, WorkerError> {
        let listener = Listener::bind(&options.listen, &options.tls).await?;
        let no_token = options.token.is_none().then_some("give the worker its token (--token or SKILLWAY_TOKEN)");
        listener.check_exposure(no_token, options.allow_plaintext)?;
        let (url, address) = (listener.url(), options.advertised(&listener)?);
        let registries =
            Peers::new(options.registries.clone(), Connector::new(&options.tls)?.with_token(options.token.as_ref())?);
        if let Some(hook) = self.on_start {
            hook.await.map_err(WorkerError::Hook)?;
        }

        let table = Arc::new(Table::new(options.build_id.clone()));
        let call_token = options.call_token.clone().unwrap_or_else(Secret::random);
        let drain = CancellationToken::new();
        let service = WorkerService::new(table.clone(), call_token.clone(), options.max_calls, drain.clone());
        let server = WorkerServer::new(service).max_decoding_message_size(MAX_PAYLOAD_BYTES + ENVELOPE_BYTES);
        let (services, _) = Services::new(server, service::too_large().message.clone());
        let serving = AbortOnDropHandle::new(tokio::spawn(listener.serve(
            services.reflected(),
            drain.clone(),
            options.drain_time,
        )));

        let registration = Arc::new(Registration::new(registries, table, address, call_token, options.skip_refused));
        let refusals = registration.replace(self.skills).await?;
        let heartbeat = AbortOnDropHandle::new(tokio::spawn(registration.clone().keep_alive()));
        Ok(RunningWorker { url, refusals, registration, heartbeat, serving, drain, on_stop: self.on_stop.into() })
    }
}

/// A worker that is registered and serving. Dropping it stops it without a drain.
pub struct RunningWorker {
    url: String,
    refusals: Vec<Refusal>,
    registration: Arc<Registration>,
    heartbeat: AbortOnDropHandle<()>,
    serving: AbortOnDropHandle<()>,
    drain: CancellationToken,
    on_stop: parking_lot::Mutex<Option<Hook>>,
}

impl RunningWorker {
    /// Where the worker listens.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The skills that were left out at the start, with [`WorkerOptions::skip_refused`].
    pub fn refusals(&self) -> &[Refusal] {
        &self.refusals
    }

    /// Serves `skills` in place of the present ones, waiting for a registry if none is up. Running calls finish on the
    /// old code. Where a skill is refused, its last accepted form stays. Pass clones of the skills that have not changed.
    pub async fn replace_skills(&self, skills: Vec<Skill>) -> Result<Vec<Refusal>, WorkerError> {
        Ok(self.registration.replace(skills).await?)
    }

    /// Leaves the mesh, lets the running calls finish, and stops.
    pub async fn stop(mut self) -> Result<(), WorkerError> {
        self.heartbeat.abort();
        match self.registration.leave().await {
            Ok(()) => tokio::time::sleep(NEWS_DELAY).await,
            Err(error) => tracing::warn!("cannot deregister, so the lease is left to lapse: {error}"),
        }
        self.drain.cancel();
        (&mut self.serving).await.map_err(|error| MeshError::new(Reason::Internal, error.to_string()))?;
        match self.on_stop.get_mut().take() {
            Some(hook) => hook.await.map_err(WorkerError::Hook),
            None => Ok(()),
        }
    }
}

impl Drop for RunningWorker {
    fn drop(&mut self) {
        self.drain.cancel();
    }
}
