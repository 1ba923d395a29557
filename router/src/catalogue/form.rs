use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize},
    },
    time::Duration,
};

use skillway_contract::{Compiled, Contract, Level, Problem, Shape, Verb, compile};
use skillway_proto::{MeshError, Reason, v1};
use tokio::sync::OnceCell;
use tower::retry::budget::TpsBudget;

use crate::{cache::Resource, limits::SkillLimits, mesh::Mesh, telemetry::Series};

/// Retries may add a fifth to a skill's calls, and ten a second beyond that.
const RETRY_RATIO: f32 = 0.2;
const RETRIES_PER_SECOND: u32 = 10;
const RETRY_WINDOW: Duration = Duration::from_secs(10);

/// One exact contract.
pub(crate) struct Form {
    pub(crate) id: String,
    /// With what the operator has declared for it.
    pub(crate) contract: Arc<Contract>,
    pub(crate) version: String,
    pub(crate) fingerprint: String,
    /// It changes when the store is restored from a snapshot.
    pub(super) first_seen: AtomicI64,
    pub(crate) reads: Vec<Arc<Resource>>,
    pub(crate) writes: Vec<Arc<Resource>>,
    /// The calls that wait for a worker to start.
    pub(crate) waiting: AtomicUsize,
    /// Whether its runs' arguments and results are recorded.
    pub(crate) captured: bool,
    /// Whether its handler has reported LLM tokens.
    pub(crate) reports_tokens: AtomicBool,
    pub(crate) deprecation_logged_ms: AtomicU64,
    /// Its metrics, from its first run.
    pub(crate) series: OnceLock<Box<Series>>,
    prepared: OnceCell<Arc<Prepared>>,
    shapes: OnceLock<Box<Shapes>>,
}

/// What plans and dependencies need to know of a form's schemas.
pub(crate) struct Shapes {
    pub(crate) input: Shape,
    /// Once it is redacted.
    pub(crate) output: Shape,
}

/// What calls need of a form. It is built on the first call, since most of a large catalogue is seldom called.
pub(crate) struct Prepared {
    pub(crate) compiled: Compiled,
    pub(crate) limits: Option<Arc<SkillLimits>>,
    /// Only for a skill that may be retried.
    pub(crate) retry_budget: Option<TpsBudget>,
}

impl Form {
    pub(super) fn new(mesh: &Mesh, form: v1::Form) -> Result<Self, Problem> {
        let mut contract = Contract::from_json(&form.contract_json)?;
        mesh.options.declare_for(&mut contract);
        let effects = || contract.side_effects.iter().flatten();
        let reads = effects().filter(|effect| effect.verb == Verb::Read && contract.cache.is_some());
        let writes = effects().filter(|effect| effect.level() > Level::Read);
        Ok(Self {
            id: form.id,
            version: contract.version_text(),
            fingerprint: form.fingerprint,
            first_seen: form.first_seen.into(),
            reads: reads.map(|effect| mesh.resources.named(&effect.resource)).collect(),
            writes: writes.map(|effect| mesh.resources.writable(&effect.resource)).collect(),
            waiting: AtomicUsize::new(0),
            captured: mesh.options.captures(&contract.name),
            reports_tokens: AtomicBool::new(false),
            deprecation_logged_ms: AtomicU64::new(0),
            series: OnceLock::new(),
            prepared: OnceCell::new(),
            shapes: OnceLock::new(),
            contract: Arc::new(contract),
        })
    }

    pub(super) fn output_shape(&self) -> Shape {
        Shape::of_schema(self.contract.published_output_schema().as_deref())
    }

    pub(crate) fn shapes(&self) -> &Shapes {
        self.shapes.get_or_init(|| {
            Box::new(Shapes {
                input: Shape::of_schema(self.contract.input_schema.as_ref()),
                output: self.output_shape(),
            })
        })
    }

    pub(crate) async fn prepared(&self, mesh: &Mesh) -> Result<&Arc<Prepared>, MeshError> {
        match self.prepared.get() {
            Some(prepared) => Ok(prepared),
            None => Box::pin(self.prepared.get_or_try_init(|| self.prepare(mesh))).await,
        }
    }

    async fn prepare(&self, mesh: &Mesh) -> Result<Arc<Prepared>, MeshError> {
        let contract = self.contract.clone();
        let compiled = mesh.off_core(move || compile(&contract)).await?.map_err(|problem| {
            MeshError::new(
                Reason::InvalidContract,
                format!("with this router's settings, the contract is not valid: {problem}"),
            )
            .with_blame(v1::Blame::Mesh)
        })?;
        Ok(Arc::new(Prepared {
            compiled,
            limits: self.contract.rate_limit.map(|_| mesh.limits.of_skill(&self.contract.name, &self.version)),
            retry_budget: self
                .contract
                .is_idempotent()
                .then(|| TpsBudget::new(RETRY_WINDOW, RETRIES_PER_SECOND, RETRY_RATIO)),
        }))
    }
}
