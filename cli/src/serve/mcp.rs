//! `mcp`: MCP on standard input and output, for a mesh of its own or for a router elsewhere.

use std::{collections::HashMap, io::BufRead, sync::Arc, time::Duration};

use clap::Args;
use serde::Deserialize;
use serde_json::{Value, json};
use skillway_proto::{
    MeshError,
    v1::{RelayRequest, RelayResponse, mcp_client::McpClient},
};
use skillway_router::report::error_json;
use skillway_transport::{Address, Connection, Connector, Secret, SetupError, backoff, on_stop_signal};
use tokio::{
    io::{AsyncWriteExt, Stdout},
    sync::{Mutex, mpsc},
    task::{AbortHandle, JoinSet},
};
use tonic::Streaming;

use super::dev;
use crate::{client::TlsFlags, output::note};

const MAX_OPEN_REQUESTS: usize = 1024;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const PARSE_ERROR: i32 = -32700;
const INTERNAL_ERROR: i32 = -32603;

#[derive(Args)]
#[group(skip)]
#[command(
    mut_arg("listen", |flag| flag.default_value("127.0.0.1:0")),
    mut_arg("data", |flag| flag.help("The folder for the store [default: a temporary one]"))
)]
pub struct Arguments {
    #[command(flatten)]
    mesh: dev::Arguments,
    /// Without a PATH: the routers whose skills are served
    #[arg(long, value_name = "URL,...", value_delimiter = ',', default_value = "http://127.0.0.1:7400")]
    router: Vec<Address>,
    /// The token to present to them
    #[arg(long)]
    token: Option<Secret>,
    #[command(flatten)]
    tls: TlsFlags,
}

/// What the bridge has to know of a message. Arguments are passed on unread, with their digits.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    id: Value,
    method: String,
    params: Params,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    request_id: Value,
}

struct Bridge {
    routers: Vec<Address>,
    connector: Connector,
    connection: Mutex<Option<Connection>>,
    session: Mutex<String>,
    stdout: Mutex<Stdout>,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { mut mesh, router, token, tls } = arguments;
    let stop = on_stop_signal()?;
    if mesh.paths.is_empty() {
        let connector = Connector::new(&tls.tls())?.with_token(token.as_ref())?;
        stop.run_until_cancelled(Bridge::serve(router, connector)).await;
        return Ok(());
    }
    // A desktop starts one for each window, and a store takes one process.
    let temporary = tempfile::tempdir()?;
    mesh.data.get_or_insert_with(|| temporary.path().to_owned());
    let Some(mesh) = stop.run_until_cancelled(dev::Mesh::start(mesh, Vec::new())).await.transpose()? else {
        return Ok(());
    };
    note(format!("The console is at {}; other commands take --router {}", mesh.url("http"), mesh.url("grpc")));
    let router: Result<Address, SetupError> = mesh.url("grpc").parse();
    stop.run_until_cancelled(Bridge::serve(vec![router?], Connector::default())).await;
    mesh.stop().await
}

impl Bridge {
    /// Serves until standard input ends and the requests that were read have their answers.
    async fn serve(routers: Vec<Address>, connector: Connector) {
        let stdout = Mutex::new(tokio::io::stdout());
        let bridge =
            Arc::new(Self { routers, connector, connection: Mutex::default(), session: Mutex::default(), stdout });
        let (sender, mut lines) = mpsc::channel(1);
        std::thread::spawn(move || {
            std::io::stdin().lock().split(b'\n').map_while(Result::ok).try_for_each(|line| sender.blocking_send(line))
        });
        let (mut requests, mut subscriptions) = (JoinSet::new(), JoinSet::new());
        let mut open: HashMap<String, AbortHandle> = HashMap::new();
        while let Some(line) = lines.recv().await {
            let read = String::from_utf8(line).map_err(|error| error.to_string()).and_then(|line| match line.trim() {
                "" => Ok(None),
                text => Ok(Some((serde_json::from_str::<Head>(text).map_err(|error| error.to_string())?, line))),
            });
            let (head, line) = match read {
                Ok(None) => continue,
                Ok(Some(message)) => message,
                Err(cause) => {
                    bridge.refuse(&Value::Null, json!({"code": PARSE_ERROR, "message": cause})).await;
                    continue;
                }
            };
            let (id, method) = (head.id.to_string(), head.method.clone());
            let cancelled = head.params.request_id.to_string();
            let relay = bridge.clone().relay(head, line);
            match method.as_str() {
                "notifications/cancelled" => open.remove(&cancelled).iter().for_each(AbortHandle::abort),
                "notifications/initialized" => drop(subscriptions.spawn(bridge.clone().follow_changes())),
                "subscriptions/listen" => drop(open.insert(id, subscriptions.spawn(relay))),
                // Later messages need its session; and an answer must not wait behind the calls that wait for it.
                "initialize" | "" => relay.await,
                _ => drop(open.insert(id, requests.spawn(relay))),
            }
            while requests.try_join_next().is_some()
                || (requests.len() > MAX_OPEN_REQUESTS && requests.join_next().await.is_some())
            {}
            open.retain(|_, request| !request.is_finished());
        }
        while requests.join_next().await.is_some() {}
    }

    async fn connection(&self) -> Result<Connection, MeshError> {
        let mut kept = self.connection.lock().await;
        let mut outcome = kept.clone().filter(|connection| !connection.is_closed()).map(Ok);
        for router in &self.routers {
            if !matches!(outcome, Some(Ok(_))) {
                outcome = Some(self.connector.connect(router).await);
            }
        }
        Ok(kept.insert(outcome.expect("the flag has a default")?).clone())
    }

    async fn send(&self, message_json: String) -> Result<Streaming<RelayResponse>, MeshError> {
        let request = RelayRequest { message_json, session: self.session.lock().await.clone() };
        let mut client = McpClient::new(self.connection().await?).max_decoding_message_size(usize::MAX);
        Ok(client.relay(request).await?.into_inner())
    }

    async fn print_all(self: &Arc<Self>, mut answers: Streaming<RelayResponse>) -> Result<(), MeshError> {
        while let Some(RelayResponse { message_json, session }) = answers.message().await? {
            if !session.is_empty() {
                *self.session.lock().await = session;
            }
            if !message_json.is_empty() {
                self.print(message_json).await;
            }
        }
        Ok(())
    }

    /// A message is never sent twice: if its answer is lost, the client is told so.
    async fn relay(self: Arc<Self>, head: Head, line: String) {
        let Err(error) = async { self.print_all(self.send(line).await?).await }.await else { return };
        if head.id.is_null() || head.method.is_empty() {
            return tracing::warn!("a message was not passed on: {error}");
        }
        self.refuse(
            &head.id,
            json!({"code": INTERNAL_ERROR, "message": error.to_string(), "data": error_json(&error)}),
        )
        .await;
    }

    async fn follow_changes(self: Arc<Self>) {
        let (mut failures, mut is_first) = (0, true);
        loop {
            if let Ok(notices) = self.send(String::new()).await {
                if !is_first {
                    self.print(json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}).to_string())
                        .await;
                }
                let _ = self.print_all(notices).await;
                failures = 0;
            }
            (failures, is_first) = (failures + 1, false);
            tokio::time::sleep(backoff(FIRST_PAUSE, LONGEST_PAUSE, failures)).await;
        }
    }

    async fn refuse(self: &Arc<Self>, id: &Value, error: Value) {
        self.print(json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string()).await;
    }

    /// On a task of its own, so that a cancelled request cannot leave half a line.
    async fn print(self: &Arc<Self>, message: String) {
        let bridge = self.clone();
        let written = tokio::spawn(async move {
            let mut stdout = bridge.stdout.lock().await;
            stdout.write_all((message + "\n").as_bytes()).await.and(stdout.flush().await)
        });
        let _ = written.await;
    }
}
