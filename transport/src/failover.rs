use std::{net::SocketAddr, sync::Arc, time::Duration};

use futures_util::future::join_all;
use skillway_proto::{MeshError, Reason};
use tokio::time::Instant;
use tonic::{Response, Status};

use crate::{Address, Connection, Connector};

/// How long a server that failed us is tried only after the others.
const SHUNNED_FOR: Duration = Duration::from_secs(30);

/// The pause before retry number `retry`, counted from 0: `base` doubled each time up to `most`, less up to a half.
pub fn backoff(base: Duration, most: Duration, retry: u32) -> Duration {
    base.saturating_mul(1 << retry.min(20)).min(most).mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// Interchangeable servers, given as addresses or DNS names, and a connection to one of them. Clones share it.
#[derive(Clone)]
pub struct Peers(Arc<Shared>);

struct Shared {
    addresses: Vec<Address>,
    connector: Connector,
    state: parking_lot::Mutex<State>,
    /// Held while connecting, with the last failure and when it ended, which those who waited for it share.
    connecting: tokio::sync::Mutex<Option<(Instant, MeshError)>>,
}

#[derive(Default)]
struct State {
    current: Option<Connection>,
    shunned: Vec<(SocketAddr, Instant)>,
    preferred: Option<Address>,
}

impl State {
    fn shun(&mut self, socket: SocketAddr) {
        self.shunned.retain(|(other, since)| *other != socket && since.elapsed() < SHUNNED_FOR);
        self.shunned.push((socket, Instant::now()));
    }

    fn shunned_since(&self, socket: SocketAddr) -> Option<Instant> {
        self.shunned.iter().find(|(other, since)| *other == socket && since.elapsed() < SHUNNED_FOR).map(|shun| shun.1)
    }
}

impl Peers {
    /// Nothing is connected until a request needs it.
    pub fn new(addresses: Vec<Address>, connector: Connector) -> Self {
        Self(Arc::new(Shared { addresses, connector, state: Default::default(), connecting: Default::default() }))
    }

    /// The same servers, with a connection of its own.
    pub fn separate(&self) -> Self {
        Self::new(self.0.addresses.clone(), self.0.connector.clone())
    }

    fn open_connection(&self) -> Option<Connection> {
        self.0.state.lock().current.clone().filter(|connection| !connection.is_closed())
    }

    /// The open connection, or a new one to a server picked at random, those that failed lately coming last.
    pub async fn connection(&self) -> Result<Connection, MeshError> {
        if let Some(open) = self.open_connection() {
            return Ok(open);
        }
        let asked = Instant::now();
        let mut last_failure = self.0.connecting.lock().await;
        match (self.open_connection(), &*last_failure) {
            (Some(open), _) => Ok(open),
            (None, Some((ended, error))) if *ended > asked => Err(error.clone()),
            _ => Box::pin(self.connect())
                .await
                .inspect_err(|error| *last_failure = Some((Instant::now(), error.clone()))),
        }
    }

    async fn connect(&self) -> Result<Connection, MeshError> {
        let preferred = self.0.state.lock().preferred.take();
        let (mut candidates, mut unresolved) = resolve(self.0.addresses.iter().chain(&preferred).collect()).await;
        let mut failure = unresolved.pop().unwrap_or_else(|| MeshError::new(Reason::Unavailable, "no address is set"));
        fastrand::shuffle(&mut candidates);
        candidates.sort_by_cached_key(|(address, socket)| {
            (preferred.as_ref() != Some(*address), self.0.state.lock().shunned_since(*socket))
        });
        for (address, socket) in candidates {
            match self.0.connector.connect_socket(address, socket).await {
                Ok(connection) => {
                    self.0.state.lock().current = Some(connection.clone());
                    return Ok(connection);
                }
                Err(error) => {
                    self.0.state.lock().shun(socket);
                    failure = error;
                }
            }
        }
        Err(failure)
    }

    /// Moves later requests to another server. Those that are under way on `connection` go on.
    pub fn abandon(&self, connection: &Connection) {
        let mut state = self.0.state.lock();
        if state.current.take_if(|current| current.is(connection)).is_some() {
            state.shun(connection.socket());
        }
    }

    /// Makes a request that is safe to repeat. A server that is unavailable, does not lead, or takes longer than
    /// `patience` is left for another, twice at most.
    pub async fn request<T, F>(&self, patience: Duration, send: impl Fn(Connection) -> F) -> Result<T, MeshError>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let mut tries_left = 2;
        loop {
            let connection = self.connection().await?;
            let error = match within(patience, connection.socket(), send(connection.clone())).await {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            if !error.is(Reason::Unavailable) && !error.is(Reason::NotLeader) {
                return Err(error);
            }
            self.abandon(&connection);
            self.0.state.lock().preferred = error.leader.parse().ok();
            if tries_left == 0 {
                return Err(error);
            }
            tries_left -= 1;
        }
    }

    /// Makes a request of every server, each on a new connection. An error names its server.
    pub async fn request_of_each<T, F>(
        &self,
        patience: Duration,
        send: impl Fn(Connection) -> F,
    ) -> Vec<Result<T, String>>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let send = &send;
        let ask = |address, socket| async move {
            within(patience, socket, send(self.0.connector.connect_socket(address, socket).await?)).await
        };
        let (servers, unresolved) = resolve(self.0.addresses.iter().collect()).await;
        let mut asking = Vec::new();
        for (address, socket) in &servers {
            asking.push(ask(*address, *socket));
        }
        let answers = join_all(asking).await;
        let named = servers
            .iter()
            .zip(answers)
            .map(|((_, socket), answer)| answer.map_err(|error| format!("{socket}: {}", error.message)));
        named.chain(unresolved.iter().map(|error| Err(error.message.clone()))).collect()
    }
}

/// Every socket behind the addresses, and why some have none.
async fn resolve(addresses: Vec<&Address>) -> (Vec<(&Address, SocketAddr)>, Vec<MeshError>) {
    let (mut servers, mut failures) = (Vec::new(), Vec::new());
    for (address, found) in addresses.iter().zip(join_all(addresses.iter().map(|address| address.resolve())).await) {
        match found {
            Ok(sockets) => servers.extend(sockets.into_iter().map(|socket| (*address, socket))),
            Err(error) => failures.push(error),
        }
    }
    (servers, failures)
}

async fn within<T>(
    patience: Duration,
    socket: SocketAddr,
    request: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, MeshError> {
    let late = |_| MeshError::new(Reason::Unavailable, format!("{socket} did not answer in time"));
    Ok(tokio::time::timeout(patience, request).await.map_err(late)??.into_inner())
}
