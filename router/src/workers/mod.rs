//! Workers as the router sees them: how to reach them, how loaded they are, and whether they work.

mod balance;
mod breaker;
mod link;

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU32},
};

pub(crate) use balance::{Seat, Slot, pick};
pub(crate) use breaker::Breaker;
pub(crate) use link::Channel;
use link::{Link, OPEN_PATIENCE};
use skillway_proto::{MeshError, Reason, v1};
use skillway_transport::{Address, Connector, Secret};
use tonic::Code;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::Options;

pub(crate) struct Worker {
    pub(crate) id: String,
    pub(crate) address: Address,
    pub(crate) skills: AtomicU32,
    pub(crate) lease_lapsed: AtomicBool,
    /// Counts failures to connect and lost connections.
    pub(crate) breaker: Breaker,
    call_token: Secret,
    serves_stream: bool,
    connector: Connector,
    max_payload_bytes: usize,
    running: AtomicU32,
    /// One for each core.
    links: Box<[Link]>,
}

impl Worker {
    /// `None` for the empty record of a worker that has deregistered.
    pub(crate) fn new(record: &v1::WorkerRecord, options: &Options) -> Option<Self> {
        let call_token = Secret::from(&record.call_token);
        let connector = options.worker_connector.clone().without_pings();
        Some(Self {
            id: record.id.clone(),
            address: record.address.parse().ok()?,
            skills: AtomicU32::new(0),
            lease_lapsed: AtomicBool::new(false),
            breaker: Breaker::default(),
            connector: connector.with_token(Some(&call_token).filter(|token| !token.expose().is_empty())).ok()?,
            call_token,
            serves_stream: record.serves_stream,
            max_payload_bytes: options.max_payload_bytes,
            running: AtomicU32::new(0),
            links: (0..options.cores.get()).map(|_| Link::default()).collect(),
        })
    }

    /// Whether the record describes this very process, whatever its skills are now.
    pub(crate) fn is(&self, record: &v1::WorkerRecord) -> bool {
        record.address.parse().is_ok_and(|address: Address| address == self.address)
            && self.call_token.matches(&record.call_token)
            && self.serves_stream == record.serves_stream
    }

    /// The core's open channel to the worker. A failure here means that nothing was sent.
    pub(crate) async fn channel(self: &Arc<Self>, core: usize) -> Result<Arc<Channel>, MeshError> {
        self.links[core].channel(self).await
    }

    /// Makes the next calls connect afresh, in case the connections are dead without a word.
    pub(crate) fn reconnect(&self) {
        self.links.iter().for_each(Link::forget);
    }

    /// Checks on a new connection that a gRPC server answers. It need not have the health service.
    pub(crate) async fn probe(&self) -> Result<(), MeshError> {
        let mut health = HealthClient::new(self.connector.connect(&self.address).await?);
        match tokio::time::timeout(OPEN_PATIENCE, health.check(HealthCheckRequest::default())).await {
            Ok(Err(status)) if status.code() != Code::Unimplemented => Err(status.into()),
            Ok(_) => Ok(()),
            Err(_) => Err(self.silent()),
        }
    }

    fn silent(&self) -> MeshError {
        MeshError::new(Reason::Unavailable, format!("{} does not answer", self.address))
    }
}
