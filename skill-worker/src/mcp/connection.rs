//! One session with an MCP server.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context as _, bail};
use parking_lot::Mutex;
use rmcp::{
    ClientHandler, RoleClient, ServiceError,
    model::{
        CallToolRequest, CallToolRequestParams, ClientConfig, ClientRequest, Implementation, ListToolsRequest,
        PaginatedRequestParams, ProgressNotificationParam, ProgressToken, ProtocolVersion, ServerResult,
        SubscriptionFilter, Tool,
    },
    service::{
        ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions, RequestHandle, RunningService,
    },
    transport::{
        StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use skillway_sdk::Context;
use tokio::{io::duplex, process::Command, sync::Notify};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    config::{ServerConfig, Transport},
    digits,
};
use crate::{run::log_lines, sandbox::Tree};

pub(super) const MAX_MESSAGE_BYTES: usize = 65 << 20;
const PIPE_BYTES: usize = 64 << 10;
const MAX_PAGES: usize = 1000;
const MAX_TOOLS: usize = 20_000;
/// How long a server has to exit by itself once its input is closed.
const EXIT_TIME: Duration = Duration::from_millis(500);
/// What MCP clients pass to a server, and what a launcher such as npx needs to download one.
const INHERITED: &[&str] = &[
    "HOME",
    "LANG",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "TMPDIR",
    "USER",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
];

/// Dropping it ends the session and the server's processes.
pub(super) struct Connection {
    session: RunningService<RoleClient, Listener>,
    /// Set when a call could not reach it.
    pub(super) lost: CancellationToken,
    process: Option<tokio::sync::Mutex<Tree>>,
    _subscription: Option<AbortOnDropHandle<()>>,
}

#[derive(Clone, Default)]
struct Listener {
    tools_changed: Arc<Notify>,
    calls: Arc<Mutex<HashMap<ProgressToken, Context>>>,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.client_info = Implementation::new("skillway", env!("CARGO_PKG_VERSION"));
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }

    async fn on_progress(&self, report: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        if let Some(call) = self.calls.lock().get(&report.progress_token) {
            call.progress(report.progress, report.total.unwrap_or_default(), report.message.unwrap_or_default());
        }
    }
}

impl Connection {
    /// The handshake is tried first, since older servers ignore or die of the request that replaces it.
    pub(super) async fn open(config: &ServerConfig) -> anyhow::Result<Self> {
        let error = match Self::open_as(config, ClientLifecycleMode::Initialize).await {
            Ok(connection) => return Ok(connection),
            Err(error) => error,
        };
        let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        let mut connection = Self::open_as(config, discover).await.map_err(|_| error)?;
        let (peer, changed) = (connection.session.peer().clone(), connection.session.service().tools_changed.clone());
        connection._subscription = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let Ok(mut changes) = peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await else {
                return;
            };
            while let Ok(Some(_)) = changes.next().await {
                changed.notify_one();
            }
        })));
        Ok(connection)
    }

    async fn open_as(config: &ServerConfig, lifecycle: ClientLifecycleMode) -> anyhow::Result<Self> {
        let (listener, lost) = (Listener::default(), CancellationToken::new());
        let (session, process) = match &config.transport {
            Transport::Stdio { program, args, env, folder } => {
                let mut command = Command::new(program);
                let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
                command.args(args).current_dir(folder).env_clear().envs(inherited).envs(env);
                let (mut tree, pipes) = Tree::spawn(command, false).context("cannot start it")?;
                tokio::spawn(log_lines(config.name.clone(), pipes.stderr));
                let ((replies, relayed_replies), (requests, relayed_requests)) =
                    (duplex(PIPE_BYTES), duplex(PIPE_BYTES));
                tokio::spawn(digits::relay(pipes.stdout, relayed_replies, digits::mark_message));
                tokio::spawn(digits::relay(relayed_requests, pipes.stdin, digits::restore));
                let transport = AsyncRwTransport::new_client(replies, requests).with_max_line_length(MAX_MESSAGE_BYTES);
                let session = tokio::select! {
                    session = listener.serve_with_lifecycle(transport, lifecycle) => session?,
                    status = tree.wait() => bail!("it ended as it started ({})", status?),
                };
                (session, Some(tree.into()))
            }
            Transport::Http { url, headers } => {
                let headers = headers
                    .iter()
                    .map(|(name, value)| anyhow::Ok((name.parse()?, http::HeaderValue::try_from(value)?)));
                let settings = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers.collect::<Result<_, _>>()?)
                    .max_sse_event_size(MAX_MESSAGE_BYTES)
                    .max_json_response_size(MAX_MESSAGE_BYTES);
                (
                    listener
                        .serve_with_lifecycle(StreamableHttpClientTransport::from_config(settings), lifecycle)
                        .await?,
                    None,
                )
            }
        };
        Ok(Self { session, lost, process, _subscription: None })
    }

    pub(super) fn is_lost(&self) -> bool {
        self.lost.is_cancelled() || self.session.is_transport_closed()
    }

    /// Waits until the server has exited or cannot be reached.
    pub(super) async fn ended(&self) {
        match &self.process {
            Some(tree) => _ = self.lost.run_until_cancelled(tree.lock().await.wait()).await,
            None => self.lost.cancelled().await,
        }
    }

    pub(super) async fn tools_changed(&self) {
        self.session.service().tools_changed.notified().await;
    }

    pub(super) async fn list_tools(&self) -> anyhow::Result<Vec<Tool>> {
        let (mut tools, mut cursors, mut cursor) = (Vec::new(), HashSet::new(), None);
        while cursors.len() < MAX_PAGES && tools.len() <= MAX_TOOLS {
            // Not through the client's own list call, which may answer from its cache.
            let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
            let ServerResult::ListToolsResult(page) = self.session.send_request(request.into()).await? else {
                bail!("its answer to tools/list is not a list of tools");
            };
            tools.extend(page.tools);
            match page.next_cursor.filter(|next| !next.is_empty()) {
                None => return Ok(tools),
                Some(next) if cursors.insert(next.clone()) => cursor = Some(next),
                Some(_) => bail!("its list of tools never ends: the cursor does not advance"),
            }
        }
        bail!("its list of tools goes past {MAX_PAGES} pages or {MAX_TOOLS} tools")
    }

    /// If this is dropped, the server is told to cancel.
    pub(super) async fn call(
        &self,
        params: CallToolRequestParams,
        context: &Context,
    ) -> Result<ServerResult, ServiceError> {
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
        let handle = self.session.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        let listener = self.session.service();
        listener.calls.lock().insert(handle.progress_token.clone(), context.clone());
        let mut call = OpenCall { listener, handle: Some(handle), answered: false };
        let answer = (&mut call.handle.as_mut().expect("set above").rx).await;
        call.answered = true;
        answer.unwrap_or(Err(ServiceError::TransportClosed))
    }

    /// Ends the session, and gives the server a moment to save its state before it is killed.
    pub(super) async fn close(mut self) {
        let _ = self.session.close_with_timeout(EXIT_TIME).await;
        if let Some(tree) = &mut self.process {
            let _ = tokio::time::timeout(EXIT_TIME, tree.get_mut().wait()).await;
        }
    }
}

struct OpenCall<'a> {
    listener: &'a Listener,
    handle: Option<RequestHandle<RoleClient>>,
    answered: bool,
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        let Some(handle) = self.handle.take() else { return };
        self.listener.calls.lock().remove(&handle.progress_token);
        if !self.answered {
            tokio::spawn(handle.cancel(None));
        }
    }
}
