//! A registry for one worker, which the cases watch and can make fail.

use std::{collections::HashMap, sync::Arc};

use skillway_contract::Contract;
use skillway_proto::{
    MeshError, Reason,
    v1::{self, registry_server, skill_offer},
};
use skillway_transport::{Secret, bearer_token};
use tokio::sync::watch;
use tonic::{Request, Response, Status};

const HEARTBEAT_INTERVAL_MS: u64 = 150;

#[derive(Clone)]
pub struct Registration {
    pub request: v1::RegisterRequest,
    /// Each with its build id.
    pub skills: Vec<(Contract, String)>,
}

#[derive(Default)]
pub struct State {
    pub registration: Option<Registration>,
    pub forms: HashMap<String, Contract>,
    /// Those that were refused count too.
    pub heartbeats: usize,
    pub deregistered: bool,
    pub down: bool,
    pub last_refusal: Option<MeshError>,
}

impl State {
    fn contract(&mut self, offer: &v1::SkillOffer) -> Result<Contract, MeshError> {
        let invalid = |problem| MeshError::new(Reason::InvalidContract, format!("{problem}"));
        match &offer.contract {
            Some(skill_offer::Contract::ContractJson(text)) => {
                let contract = Contract::from_json(text).map_err(invalid)?;
                skillway_contract::compile(&contract).map_err(invalid)?;
                self.forms.insert(contract.form_id(), contract.clone());
                Ok(contract)
            }
            Some(skill_offer::Contract::FormId(id)) => {
                self.forms.get(id).cloned().ok_or_else(|| MeshError::new(Reason::UnknownForm, "send the contract"))
            }
            None => Err(MeshError::new(Reason::InvalidRequest, "an offer has no contract")),
        }
    }

    fn register(&mut self, request: v1::RegisterRequest) -> Result<v1::RegisterResponse, MeshError> {
        let skills = request.skills.iter().map(|offer| Ok((self.contract(offer)?, offer.build_id.clone())));
        let skills = skills.collect::<Result<Vec<_>, MeshError>>()?;
        let results = skills.iter().map(|(contract, _)| v1::OfferResult {
            form_id: contract.form_id(),
            fingerprint: contract.fingerprint(),
            refusal: None,
        });
        let results = results.collect();
        if !request.contracts_only {
            self.registration = Some(Registration { request, skills });
        }
        Ok(v1::RegisterResponse { results, heartbeat_interval_ms: HEARTBEAT_INTERVAL_MS, ..Default::default() })
    }

    fn check_lease(&self, worker_id: &str) -> Result<(), MeshError> {
        match &self.registration {
            Some(registration) if registration.request.worker_id == worker_id => Ok(()),
            _ => Err(MeshError::new(Reason::NotRegistered, "the lease has lapsed")),
        }
    }
}

#[derive(Clone)]
pub struct Registry {
    pub token: Secret,
    pub state: Arc<watch::Sender<State>>,
}

impl Registry {
    fn answer<M, T>(
        &self,
        request: Request<M>,
        decide: impl FnOnce(&mut State, M) -> Result<T, MeshError>,
    ) -> Result<Response<T>, Status> {
        let mut outcome = Err(MeshError::new(Reason::Unavailable, "the registry is down"));
        self.state.send_modify(|state| {
            if !bearer_token(request.metadata()).is_some_and(|token| self.token.matches(token)) {
                outcome = Err(MeshError::new(Reason::Unauthenticated, "SKILLWAY_TOKEN was not presented"));
            } else if !state.down {
                outcome = decide(state, request.into_inner());
            }
            state.last_refusal = outcome.as_ref().err().cloned();
        });
        Ok(Response::new(outcome?))
    }
}

#[tonic::async_trait]
impl registry_server::Registry for Registry {
    async fn register(&self, request: Request<v1::RegisterRequest>) -> Result<Response<v1::RegisterResponse>, Status> {
        self.answer(request, State::register)
    }

    async fn heartbeat(
        &self,
        request: Request<v1::HeartbeatRequest>,
    ) -> Result<Response<v1::HeartbeatResponse>, Status> {
        self.state.send_modify(|state| state.heartbeats += 1);
        self.answer(request, |state, request| state.check_lease(&request.worker_id).map(|()| Default::default()))
    }

    async fn deregister(
        &self,
        request: Request<v1::DeregisterRequest>,
    ) -> Result<Response<v1::DeregisterResponse>, Status> {
        self.answer(request, |state, request| {
            state.deregistered = state.check_lease(&request.worker_id).is_ok();
            Ok(Default::default())
        })
    }
}
