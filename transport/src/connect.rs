//! One HTTP/2 connection to one server.
//!
//! tonic's channel reconnects by itself and hides whether a request left. Ours does neither, because whether a call may
//! be sent again depends on exactly that.

use std::{
    error::Error,
    fmt,
    net::SocketAddr,
    str::FromStr,
    sync::{Arc, OnceLock},
    task::{Context, Poll},
    time::Duration,
};

use futures_util::future::BoxFuture;
use http::{HeaderValue, Request, Response, Uri, header::AUTHORIZATION};
use hyper::{body::Incoming, client::conn::http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::pki_types::ServerName;
use skillway_proto::{MeshError, Reason};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;
use tonic::{Status, body::Body};

use crate::{CONNECTION_WINDOW, FRAME_BYTES, STREAM_WINDOW, Secret, SetupError, Tls, reload::Reloading};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const PING_INTERVAL: Duration = Duration::from_secs(5);

/// Where a server listens: `http://host:port`, `https://host:port`, or `host:port` for plain HTTP/2.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address(Uri);

impl Address {
    /// Whether the server speaks TLS.
    pub fn is_tls(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    /// The host name or IP address.
    pub fn host(&self) -> &str {
        self.0.host().unwrap_or_default().trim_matches(['[', ']'])
    }

    /// The port, as written or else the scheme's.
    pub fn port(&self) -> u16 {
        self.0.port_u16().unwrap_or(if self.is_tls() { 443 } else { 80 })
    }

    /// Every socket address that the name has now.
    pub async fn resolve(&self) -> Result<Vec<SocketAddr>, MeshError> {
        match tokio::time::timeout(CONNECT_TIMEOUT * 2, tokio::net::lookup_host((self.host(), self.port()))).await {
            Ok(Ok(found)) => Ok(found.collect()),
            Ok(Err(error)) => Err(self.unreachable(error)),
            Err(_) => Err(self.unreachable("the name lookup timed out")),
        }
    }

    fn unreachable(&self, cause: impl fmt::Display) -> MeshError {
        MeshError::new(Reason::Unavailable, format!("cannot reach {self}: {cause}"))
    }
}

impl FromStr for Address {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        let text = text.trim();
        let url = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
        let port_is_valid = |uri: &Uri| uri.port().is_some() || uri.authority().map(|all| all.as_str()) == uri.host();
        let uri = url.parse::<Uri>().ok().filter(|uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                // A port alone would be taken for an IPv4 address, written as one number.
                && uri.host().is_some_and(|host| !host.bytes().all(|byte| byte.is_ascii_digit()))
                && port_is_valid(uri)
                && uri.path() == "/"
        });
        uri.map(Self)
            .ok_or_else(|| SetupError(format!("{text:?} is not an address; write it like http://127.0.0.1:7400")))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.to_string().trim_end_matches('/'))
    }
}

/// How to connect: which certificates to trust and which token to present.
#[derive(Clone, Default)]
pub struct Connector {
    /// Built on first use, since reading the system's roots takes longer than a whole plain call.
    tls: Arc<OnceLock<Reloading<TlsConnector>>>,
    files: Tls,
    server_name: Option<String>,
    authorization: Option<HeaderValue>,
    without_pings: bool,
}

impl Connector {
    /// A connector with these TLS files, which it checks now.
    pub fn new(files: &Tls) -> Result<Self, SetupError> {
        let connector = Self { files: files.clone(), ..Self::default() };
        if files.ca.is_some() || files.cert.is_some() {
            connector.tls()?;
        }
        Ok(connector)
    }

    /// Presents `token` with every request.
    pub fn with_token(mut self, token: Option<&Secret>) -> Result<Self, SetupError> {
        let header = token.map(|token| HeaderValue::from_str(&format!("Bearer {}", token.expose())));
        self.authorization = header.transpose().map_err(|_| SetupError("the token has a control character".into()))?;
        Ok(self)
    }

    /// Expects this name in the server's certificate, in place of the host in its address.
    pub fn with_server_name(self, server_name: Option<String>) -> Self {
        Self { server_name, ..self }
    }

    /// Sends no pings. The Go, Java and Python servers close a connection that pings more than once in five minutes.
    pub fn without_pings(self) -> Self {
        Self { without_pings: true, ..self }
    }

    fn tls(&self) -> Result<TlsConnector, SetupError> {
        if let Some(built) = self.tls.get() {
            return Ok(built.get());
        }
        let built = self.files.client()?;
        Ok(self.tls.get_or_init(|| built).get())
    }

    /// Connects to the first socket of `address` that answers. The connection is driven on the current runtime.
    pub async fn connect(&self, address: &Address) -> Result<Connection, MeshError> {
        let mut outcome = Err(address.unreachable("the name has no address"));
        for socket in address.resolve().await? {
            outcome = self.connect_socket(address, socket).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Connects to one of the sockets that `address` resolves to.
    pub async fn connect_socket(&self, address: &Address, socket: SocketAddr) -> Result<Connection, MeshError> {
        let open = async {
            let tcp = TcpStream::connect(socket).await?;
            tcp.set_nodelay(true)?;
            if !address.is_tls() {
                return self.handshake(tcp).await;
            }
            let name = ServerName::try_from(self.server_name.as_deref().unwrap_or(address.host()).to_owned())?;
            self.handshake(self.tls()?.connect(name, tcp).await.map_err(explain_tls)?).await
        };
        match tokio::time::timeout(CONNECT_TIMEOUT, open).await {
            Ok(Ok(sender)) => {
                let peer = Peer { address: address.clone(), socket, authorization: self.authorization.clone() };
                Ok(Connection { sender, peer: Arc::new(peer) })
            }
            Ok(Err(error)) => Err(address.unreachable(error)),
            Err(_) => Err(address.unreachable("connecting timed out")),
        }
    }

    async fn handshake(
        &self,
        io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<http2::SendRequest<Body>, Box<dyn Error + Send + Sync>> {
        let (sender, driver) = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_BYTES)
            .keep_alive_interval((!self.without_pings).then_some(PING_INTERVAL))
            .keep_alive_timeout(PING_INTERVAL)
            .handshake(TokioIo::new(io))
            .await?;
        tokio::spawn(driver);
        Ok(sender)
    }
}

/// Adds the likely cause to rustls's words.
fn explain_tls(error: std::io::Error) -> String {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidMessage(_)) => "it does not speak TLS; try http://".to_owned(),
        Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
            "its certificate is from an unknown authority; give that with --tls-ca or SKILLWAY_TLS_CA".to_owned()
        }
        _ => error.to_string(),
    }
}

struct Peer {
    address: Address,
    socket: SocketAddr,
    authorization: Option<HeaderValue>,
}

/// A connection that any generated client can use. Clones share it.
///
/// A request that provably was not processed fails with a [`MeshError`] whose handler never ran.
#[derive(Clone)]
pub struct Connection {
    sender: http2::SendRequest<Body>,
    peer: Arc<Peer>,
}

impl Connection {
    /// Whether the connection takes no more requests.
    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    /// The socket at the other end.
    pub fn socket(&self) -> SocketAddr {
        self.peer.socket
    }

    /// Whether both are handles of one connection.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.peer, &other.peer)
    }
}

impl tower::Service<Request<Body>> for Connection {
    type Response = Response<Incoming>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Response<Incoming>, Status>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let peer = self.peer.clone();
        let mut uri = peer.address.0.clone().into_parts();
        uri.path_and_query = request.uri().path_and_query().cloned();
        *request.uri_mut() = Uri::from_parts(uri).expect("an address has a scheme and a host");
        if let Some(authorization) = &peer.authorization {
            request.headers_mut().insert(AUTHORIZATION, authorization.clone());
        }
        let sending = self.sender.try_send_request(request);
        Box::pin(async move {
            sending.await.map_err(|mut failure| {
                let unsent = failure.take_message().is_some();
                let error = failure.into_error();
                let cause = error.source().map_or(error.to_string(), ToString::to_string);
                if unsent || error.source().and_then(|source| source.downcast_ref()).is_some_and(was_not_processed) {
                    peer.address.unreachable(cause).into()
                } else {
                    Status::unavailable(format!("the connection to {} broke: {cause}", peer.address))
                }
            })
        })
    }
}

/// HTTP/2 has two ways for a server to promise that it did nothing with a request (RFC 9113, section 8.7).
fn was_not_processed(error: &h2::Error) -> bool {
    let promise = if error.is_go_away() { h2::Reason::NO_ERROR } else { h2::Reason::REFUSED_STREAM };
    error.is_remote() && error.reason() == Some(promise)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_type_them() {
        for (typed, meant) in [
            (" localhost:7400 ", "http://localhost:7400"),
            ("https://mesh.example/", "https://mesh.example"),
            ("[::1]:7400", "http://[::1]:7400"),
        ] {
            assert_eq!(typed.parse::<Address>().unwrap().to_string(), meant);
        }
        for typed in ["", "grpc://a:1", "http://a:1/path", "a:99999", "a:port", ":7400", "7400"] {
            assert!(typed.parse::<Address>().is_err(), "{typed}");
        }
    }
}
