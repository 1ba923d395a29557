//! Passes MCP messages between standard input and output and a router.

use std::{collections::HashMap, sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json};
use skillway_proto::{
    ENVELOPE_BYTES, MAX_PAYLOAD_BYTES, MeshError,
    v1::{RelayRequest, RelayResponse, mcp_client::McpClient},
};
use skillway_router::report::error_json;
use skillway_transport::{Address, Connection, Connector, backoff};
use tokio::{
    io::{AsyncWriteExt, Stdout},
    sync::Mutex,
    task::{AbortHandle, JoinSet},
};
use tonic::Streaming;

use crate::input::{self, Line};

const MAX_OPEN_REQUESTS: usize = 1024;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const PARSE_ERROR: i32 = -32700;
const INTERNAL_ERROR: i32 = -32603;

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

fn read(line: Line) -> Result<(Head, String), String> {
    let bytes = line.bytes.ok_or_else(|| format!("a message holds {} MiB at most", MAX_PAYLOAD_BYTES >> 20))?;
    let text = String::from_utf8(bytes).map_err(|error| error.to_string())?;
    Ok((serde_json::from_str(&text).map_err(|error| error.to_string())?, text))
}

pub struct Bridge {
    routers: Vec<Address>,
    connector: Connector,
    connection: Mutex<Option<Connection>>,
    session: Mutex<String>,
    stdout: Mutex<Stdout>,
}

impl Bridge {
    /// Serves until standard input ends and the requests that were read have their answers.
    pub async fn serve(routers: Vec<Address>, connector: Connector) {
        let stdout = Mutex::new(tokio::io::stdout());
        let bridge =
            Arc::new(Self { routers, connector, connection: Mutex::default(), session: Mutex::default(), stdout });
        let mut lines = input::lines(MAX_PAYLOAD_BYTES + ENVELOPE_BYTES);
        let (mut requests, mut subscriptions) = (JoinSet::new(), JoinSet::new());
        let mut open: HashMap<String, AbortHandle> = HashMap::new();
        while let Some(line) = lines.recv().await {
            let (head, line) = match read(line) {
                Ok(message) => message,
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
