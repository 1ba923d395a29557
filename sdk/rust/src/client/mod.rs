//! The client: calls skills through any of several routers.

mod approvals;
mod call;
mod catalogue;
mod invoke;
mod plans;
pub(crate) mod selecting;

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
pub use call::{Answer, Call};
use skillway_proto::{
    ENVELOPE_BYTES, MAX_PAYLOAD_BYTES, MeshError,
    v1::{admin_client::AdminClient, router_client::RouterClient},
};
use skillway_transport::{Address, Connection, Connector, Peers, Secret, SetupError, Tls};
use tonic::{Request, Response, Status};

use crate::{addresses, setting, tls_settings};

const DEFAULT_ROUTER: &str = "http://127.0.0.1:7400";

/// How long one router may take over a request that runs no skill.
const PATIENCE: Duration = Duration::from_secs(30);

/// Which routers to call, and as whom.
#[derive(Clone, Debug)]
pub struct ClientOptions {
    /// The routers, any of which will do (`SKILLWAY_ROUTER`, separated by commas).
    pub routers: Vec<Address>,
    /// A token or JWT (`SKILLWAY_TOKEN`).
    pub token: Option<Secret>,
    /// `SKILLWAY_TLS_CA`, and for mutual TLS `SKILLWAY_TLS_CERT` and `SKILLWAY_TLS_KEY`.
    pub tls: Tls,
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self { routers: vec![DEFAULT_ROUTER.parse().expect("a valid address")], token: None, tls: Tls::default() }
    }
}

/// A connection to the mesh, made on first use and made again when lost. Clones share it.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    user_token: Option<Secret>,
}

struct Shared {
    routers: Peers,
    stream: ArcSwapOption<invoke::CallStream>,
    opening: tokio::sync::Mutex<()>,
}

impl Client {
    /// A client with these settings.
    pub fn new(options: ClientOptions) -> Result<Self, SetupError> {
        let routers = Peers::new(options.routers, Connector::new(&options.tls)?.with_token(options.token.as_ref())?);
        Ok(Self {
            shared: Arc::new(Shared { routers, stream: Default::default(), opening: Default::default() }),
            user_token: None,
        })
    }

    /// A client with the settings in the `SKILLWAY_*` variables; with none, for `skillway dev`.
    pub fn from_env() -> Result<Self, SetupError> {
        let routers = addresses("ROUTER", DEFAULT_ROUTER)?;
        Self::new(ClientOptions { routers, token: setting("TOKEN").map(Secret::from), tls: tls_settings()? })
    }

    /// A client on the same connection that acts for the end user with this JWT, and sees only what both may call.
    pub fn for_user(&self, jwt: impl Into<Secret>) -> Self {
        Self { shared: self.shared.clone(), user_token: Some(jwt.into()) }
    }

    /// Wraps a message with the end user's token.
    fn wrap<M>(&self, message: M) -> Result<Request<M>, Status> {
        let mut request = Request::new(message);
        if let Some(jwt) = &self.user_token {
            let malformed =
                |_| MeshError::new(skillway_proto::Reason::Unauthenticated, "the user's token is not a JWT");
            request.metadata_mut().insert("x-user-token", jwt.expose().parse().map_err(malformed)?);
        }
        Ok(request)
    }

    /// Makes a request of the `Router` service that is safe to repeat, on another router if one fails.
    pub async fn request<M: Clone, T, F>(
        &self,
        message: M,
        send: impl Fn(RouterClient<Connection>, Request<M>) -> F,
    ) -> Result<T, MeshError>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let (message, send) = (&message, &send);
        let attempt = |connection| async move { send(router(connection), self.wrap(message.clone())?).await };
        self.shared.routers.request(PATIENCE, attempt).await
    }

    /// Makes a request of the `Admin` service that is safe to repeat, on another router if one fails.
    pub async fn admin<M: Clone, T, F>(
        &self,
        message: M,
        send: impl Fn(AdminClient<Connection>, M) -> F,
    ) -> Result<T, MeshError>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let attempt = |connection| {
            send(AdminClient::new(connection).max_decoding_message_size(MAX_PAYLOAD_BYTES), message.clone())
        };
        self.shared.routers.request(PATIENCE, attempt).await
    }
}

fn router(connection: Connection) -> RouterClient<Connection> {
    RouterClient::new(connection).max_decoding_message_size(MAX_PAYLOAD_BYTES + ENVELOPE_BYTES)
}
