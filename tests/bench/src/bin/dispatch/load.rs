//! Closed-loop load: each caller makes its next call when the last is answered, and checks the answer.

use std::time::{Duration, Instant};

use anyhow::ensure;
use skillway_proto::v1::{
    CallContext, ExecuteRequest, InvokeRequest, execute_response::Outcome, router_client::RouterClient,
    worker_client::WorkerClient,
};
use skillway_sdk::{Call, Client, ClientOptions};
use skillway_transport::{Connection, Connector};

use crate::{rig::Middle, worker};

#[derive(Clone, Copy)]
pub struct Shape(pub usize, pub usize);

#[derive(Clone, Copy)]
pub enum Protocol {
    /// The SDK's client, which uses `Router.InvokeStream`.
    Sdk,
    /// Unary `Router.Invoke`.
    Invoke,
    /// Unary `Worker.Execute`, through a proxy.
    Execute,
}

#[derive(Clone)]
enum Caller {
    Sdk(Client),
    Invoke(RouterClient<Connection>),
    /// With what the worker needs to find its handler, and nothing more.
    Execute(WorkerClient<Connection>, Box<ExecuteRequest>),
}

impl Caller {
    async fn echo(&mut self, arguments_json: String) -> anyhow::Result<String> {
        Ok(match self {
            Self::Sdk(client) => client.invoke_raw(Call::json("echo", arguments_json)).await?.output_json,
            Self::Invoke(router) => {
                router
                    .invoke(InvokeRequest { skill: "echo".to_owned(), arguments_json, ..Default::default() })
                    .await?
                    .into_inner()
                    .output_json
            }
            Self::Execute(worker, template) => {
                match worker.execute(ExecuteRequest { arguments_json, ..*template.clone() }).await?.into_inner().outcome
                {
                    Some(Outcome::OutputJson(output)) => output,
                    other => anyhow::bail!("the worker answered {other:?}"),
                }
            }
        })
    }
}

pub struct Load {
    callers: Vec<Caller>,
    /// The arguments after their id.
    rest: String,
}

impl Load {
    pub async fn connect(
        middle: &Middle,
        protocol: Protocol,
        Shape(connections, depth): Shape,
        payload: usize,
    ) -> anyhow::Result<Self> {
        let connector = Connector::default().with_token(Some(&middle.token))?;
        let template = ExecuteRequest {
            skill: "echo".to_owned(),
            fingerprint: worker::echo_contract().fingerprint(),
            build_id: worker::BUILD_ID.to_owned(),
            context: Some(CallContext::default()),
            ..Default::default()
        };
        let mut callers = Vec::new();
        for _ in 0..connections {
            let caller = match protocol {
                Protocol::Sdk => Caller::Sdk(Client::new(ClientOptions {
                    routers: vec![middle.address.clone()],
                    token: Some(middle.token.clone()),
                    ..Default::default()
                })?),
                Protocol::Invoke => Caller::Invoke(RouterClient::new(connector.connect(&middle.address).await?)),
                Protocol::Execute => Caller::Execute(
                    WorkerClient::new(connector.connect(&middle.address).await?),
                    Box::new(template.clone()),
                ),
            };
            callers.extend(vec![caller; depth]);
        }
        let fields = r#","name":"blue widget","amount":19.95,"tags":["sale","fragile"],"note":""#;
        let note = "x".repeat(payload.saturating_sub(r#"{"id":1000000"}"#.len() + fields.len()));
        Ok(Self { callers, rest: format!("{fields}{note}\"}}") })
    }

    /// Every call's latency, and the time until the last was answered.
    pub async fn run(&self, window: Duration) -> anyhow::Result<(Vec<Duration>, Duration)> {
        let started = Instant::now();
        let tasks = self.callers.iter().cloned().enumerate().map(|(index, mut caller)| {
            let rest = self.rest.clone();
            tokio::spawn(async move {
                let (mut latencies, mut sent) = (Vec::new(), Instant::now());
                while latencies.is_empty() || sent - started < window {
                    // No two calls are alike, so a reply that went to the wrong caller would show.
                    let arguments =
                        [r#"{"id":"#, &((index + 1) * 1_000_000 + latencies.len()).to_string(), &rest].concat();
                    ensure!(caller.echo(arguments.clone()).await? == arguments, "a reply differs from its call");
                    let answered = Instant::now();
                    latencies.push(answered - std::mem::replace(&mut sent, answered));
                }
                Ok(latencies)
            })
        });
        let finished = futures_util::future::try_join_all(tasks).await?;
        let elapsed = started.elapsed();
        Ok((finished.into_iter().collect::<anyhow::Result<Vec<_>>>()?.concat(), elapsed))
    }
}
