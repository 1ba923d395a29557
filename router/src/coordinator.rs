//! The router's requests to a registry.

use std::time::Duration;

use skillway_proto::{MAX_PAYLOAD_BYTES, MeshError, Reason, v1::coordination_client::CoordinationClient};
use skillway_transport::{Connection, Peers};
use tonic::{Response, Status};

use crate::Options;

/// Long enough for a registry to find a live etcd member.
const PATIENCE: Duration = Duration::from_secs(7);

pub(crate) type Client = CoordinationClient<Connection>;

#[derive(Clone)]
pub(crate) struct Coordinator {
    pub(crate) registries: Peers,
}

pub(crate) fn client(connection: Connection) -> Client {
    CoordinationClient::new(connection).max_decoding_message_size(MAX_PAYLOAD_BYTES)
}

impl Coordinator {
    pub(crate) fn new(options: &Options) -> Self {
        Self { registries: Peers::new(options.registries.clone(), options.registry_connector.clone()) }
    }

    /// For a request that only the leader answers, so that looking for it does not move the other requests.
    pub(crate) fn of_leader(&self) -> Self {
        Self { registries: self.registries.separate() }
    }

    /// Makes a request that is safe to repeat, on another registry if one fails.
    pub(crate) async fn ask<M: Clone, T, F>(&self, message: M, send: impl Fn(Client, M) -> F) -> Result<T, MeshError>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        self.ask_within(PATIENCE, message, send).await
    }

    /// The same for a request that is meant to take a while.
    pub(crate) async fn ask_within<M: Clone, T, F>(
        &self,
        patience: Duration,
        message: M,
        send: impl Fn(Client, M) -> F,
    ) -> Result<T, MeshError>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let answer = self
            .registries
            .request(patience.max(PATIENCE), |connection| send(client(connection), message.clone()))
            .await;
        answer.map_err(|error| {
            // A refusal of the router's own token is no fault of the caller's.
            if [Reason::Unavailable, Reason::Unauthenticated, Reason::PermissionDenied]
                .iter()
                .any(|reason| error.is(*reason))
            {
                let message = format!("this needs the registry, which the router cannot use now: {}", error.message);
                return MeshError::new(Reason::Unavailable, message);
            }
            error
        })
    }
}
