use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use hyper::server::conn::http2;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
};
use tokio_util::{either::Either, sync::CancellationToken, task::TaskTracker};

use crate::{
    Address, CONNECTION_WINDOW, FRAME_BYTES, STREAM_WINDOW, ServerTls, Services, SetupError, Tls, services::GrpcService,
};

const MAX_CONNECTIONS: usize = 16_384;
const MAX_STREAMS_PER_CONNECTION: u32 = 4096;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(30);

/// A bound port, with or without TLS.
pub struct Listener {
    tcp: TcpListener,
    socket: SocketAddr,
    tls: Option<ServerTls>,
    connections: Arc<Semaphore>,
}

impl Listener {
    /// Binds `address` for gRPC: `host:port`, where port 0 picks a free one.
    pub async fn bind(address: &str, tls: &Tls) -> Result<Self, SetupError> {
        Self::bind_with(address, tls.server(&["h2"])?).await
    }

    /// Binds `address` for a protocol of the caller's choice.
    pub async fn bind_with(address: &str, tls: Option<ServerTls>) -> Result<Self, SetupError> {
        let failed = |error| SetupError(format!("cannot listen on {address}: {error}"));
        let tcp = TcpListener::bind(address).await.map_err(failed)?;
        let socket = tcp.local_addr().map_err(failed)?;
        Ok(Self { tcp, socket, tls, connections: Arc::new(Semaphore::new(MAX_CONNECTIONS)) })
    }

    /// The bound socket.
    pub fn socket(&self) -> SocketAddr {
        self.socket
    }

    /// The URL of the bound socket.
    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme(), self.socket)
    }

    fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    /// Where others reach this port: `advertise`, with the scheme and port filled in, or else the bound socket.
    /// `None` when that is a wildcard such as 0.0.0.0.
    pub fn advertised(&self, advertise: Option<&str>) -> Result<Option<Address>, SetupError> {
        let (scheme, port) = (self.scheme(), self.socket.port());
        let url = match advertise.map(|text| (text, text.parse::<IpAddr>())) {
            Some((url, _)) if url.contains("://") => url.to_owned(),
            Some((_, Ok(ip))) => format!("{scheme}://{}", SocketAddr::new(ip, port)),
            Some((host_and_port, _)) if host_and_port.contains(':') => format!("{scheme}://{host_and_port}"),
            Some((host, _)) => format!("{scheme}://{host}:{port}"),
            None if self.socket.ip().is_unspecified() => return Ok(None),
            None => self.url(),
        };
        url.parse().map(Some)
    }

    /// Refuses a port that other machines can reach, unless callers need credentials and these travel encrypted.
    /// `missing_credentials` says how to set them, when there are none.
    pub fn check_exposure(&self, missing_credentials: Option<&str>, allow_plaintext: bool) -> Result<(), SetupError> {
        let socket = self.socket;
        match missing_credentials {
            _ if socket.ip().to_canonical().is_loopback() => Ok(()),
            Some(remedy) => Err(SetupError(format!(
                "refusing to listen on {socket}, beyond loopback, with no credentials. Listen on 127.0.0.1, or run \
                 `skillway token init DIR --host NAME` and {remedy}"
            ))),
            None if self.tls.is_none() && !allow_plaintext => Err(SetupError(format!(
                "refusing to listen on {socket}, beyond loopback, without TLS. Pass --tls-cert and --tls-key, or \
                 --allow-plaintext if a proxy or the network encrypts for you"
            ))),
            None => Ok(()),
        }
    }

    /// Waits for the next connection. One past the limit is closed at once.
    pub async fn accept(&self) -> Accepted {
        loop {
            match self.tcp.accept().await.and_then(|(tcp, _)| tcp.set_nodelay(true).and_then(|()| tcp.into_std())) {
                Ok(tcp) => match self.connections.clone().try_acquire_owned() {
                    Ok(permit) => return Accepted { tcp, tls: self.tls.clone(), permit },
                    Err(_) => tracing::warn!("closing a connection past the limit of {MAX_CONNECTIONS}"),
                },
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    // Usually the process is out of files, and trying again at once would only spin.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        }
    }

    /// Serves on the current runtime until `drain` is cancelled, then waits up to `drain_time` for open requests.
    pub async fn serve<S: GrpcService>(self, services: Services<S>, drain: CancellationToken, drain_time: Duration) {
        let connections = TaskTracker::new();
        while let Some(accepted) = drain.run_until_cancelled(self.accept()).await {
            connections.spawn(accepted.serve(services.clone(), drain.clone()));
        }
        drop(self);
        connections.close();
        if tokio::time::timeout(drain_time, connections.wait()).await.is_err() {
            tracing::warn!("stopping with {} connections still open", connections.len());
        }
    }
}

/// A connection that no runtime has yet, so that it can be handed to another thread.
pub struct Accepted {
    tcp: std::net::TcpStream,
    tls: Option<ServerTls>,
    permit: OwnedSemaphorePermit,
}

impl Accepted {
    /// Moves the connection to the current runtime and completes TLS. Hold the permit for as long as it is open.
    pub async fn open(self) -> Option<(impl AsyncRead + AsyncWrite + Unpin + Send + 'static, OwnedSemaphorePermit)> {
        let tcp = TcpStream::from_std(self.tcp).ok()?;
        let Some(tls) = self.tls else { return Some((Either::Left(tcp), self.permit)) };
        let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.acceptor().accept(tcp)).await.ok()?;
        let stream = handshake.inspect_err(|error| tracing::debug!("a TLS handshake failed: {error}")).ok()?;
        Some((Either::Right(Box::new(stream)), self.permit))
    }

    /// Serves gRPC until the peer leaves, or `drain` is cancelled and its open requests have ended.
    pub async fn serve<S: GrpcService>(self, services: Services<S>, drain: CancellationToken) {
        let Some(Some((io, _permit))) = drain.run_until_cancelled(self.open()).await else { return };
        let connection = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .auto_date_header(false)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_BYTES)
            .max_concurrent_streams(MAX_STREAMS_PER_CONNECTION)
            // The default of 20 would close the connection of a client that cancels many calls at once.
            .max_pending_accept_reset_streams(MAX_STREAMS_PER_CONNECTION as usize)
            .keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_INTERVAL)
            .serve_connection(TokioIo::new(io), TowerToHyperService::new(services));
        let mut connection = std::pin::pin!(connection);
        // A child token, because polling the shared one would take a lock that every core uses.
        if drain.child_token().run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}
