//! One call, through each interface.

use std::{fs, process::Stdio};

use anyhow::{bail, ensure};
use skillway_bench::skillway;
use skillway_proto::v1::{
    CallContext, ExecuteRequest, InvokeRequest, RunPlanRequest, execute_response::Outcome, router_client::RouterClient,
    worker_client::WorkerClient,
};
use skillway_sdk::{Call, Client, Secret, Tls};
use skillway_transport::{Connection, Connector, random_id};
use tokio::io::AsyncWriteExt;

use crate::{
    rig::{Middle, Rig},
    worker,
};

/// The steps of [`Protocol::Plan`].
pub const PLAN_STEPS: u64 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    /// The SDK's client, which uses `Router.InvokeStream`.
    Sdk,
    /// The same with a new idempotency key for each call.
    Keyed,
    /// `Router.RunPlan`, with steps that each pass their result to the next.
    Plan,
    /// Unary `Router.Invoke`.
    Invoke,
    /// Unary `Worker.Execute`, with no router.
    Execute,
    Http,
    Mcp,
    /// A new `skillway call` process.
    Command,
}

#[derive(Clone)]
pub enum Caller {
    Sdk(Client, Protocol),
    Invoke(RouterClient<Connection>),
    /// With what the worker needs to find its handler, and nothing more.
    Execute(WorkerClient<Connection>, Box<ExecuteRequest>),
    Http {
        client: reqwest::Client,
        url: String,
        token: Secret,
        is_mcp: bool,
    },
    Command(Vec<String>),
}

impl Caller {
    pub async fn connect(rig: &Rig, middle: &Middle, protocol: Protocol) -> anyhow::Result<Self> {
        let (ca, token) = (rig.authority.clone(), middle.token.clone());
        let connection = async || {
            let connector = Connector::new(&Tls { ca: ca.clone(), ..Tls::default() })?.with_token(Some(&token))?;
            anyhow::Ok(connector.connect(&middle.address.parse()?).await?)
        };
        Ok(match protocol {
            Protocol::Sdk | Protocol::Keyed | Protocol::Plan => Self::Sdk(middle.client(ca)?, protocol),
            Protocol::Invoke => Self::Invoke(RouterClient::new(connection().await?)),
            Protocol::Execute => {
                let (fingerprint, build_id) = (worker::fingerprint(), worker::BUILD_ID.to_owned());
                let context = Some(CallContext::default());
                let template = ExecuteRequest { fingerprint, build_id, context, ..Default::default() };
                Self::Execute(WorkerClient::new(connection().await?), Box::new(template))
            }
            Protocol::Http | Protocol::Mcp => {
                let roots = ca.map(|file| anyhow::Ok(reqwest::Certificate::from_pem(&fs::read(file)?)?)).transpose()?;
                let client = reqwest::Client::builder().no_proxy().tls_certs_only(roots).build()?;
                Self::Http { client, url: middle.http.clone(), token, is_mcp: protocol == Protocol::Mcp }
            }
            Protocol::Command => {
                let flags = [format!("--router={}", middle.address), format!("--token={}", token.expose())];
                Self::Command(flags.into_iter().chain(ca.map(|file| format!("--tls-ca={}", file.display()))).collect())
            }
        })
    }

    /// The result, in whatever the interface puts around it.
    pub async fn call(&mut self, skill: &str, arguments_json: String) -> anyhow::Result<String> {
        Ok(match self {
            Self::Sdk(client, Protocol::Plan) => {
                let step = |id, from| format!(r#"{{"id":"{id}","skill":"{skill}","arguments":{{"$from":"{from}"}}}}"#);
                let steps = [step("a", "input"), step("b", "a"), step("c", "b")].join(",");
                let plan_json = format!(r#"{{"input":{arguments_json},"steps":[{steps}],"output":{{"$from":"c"}}}}"#);
                client.run_plan(RunPlanRequest { plan_json, ..Default::default() }, |_| {}).await?.output_json
            }
            Self::Sdk(client, protocol) => {
                let call = Call::json(skill, arguments_json);
                let call = if *protocol == Protocol::Keyed { call.key(random_id()) } else { call };
                client.invoke_raw(call).await?.output_json
            }
            Self::Invoke(router) => {
                let request = InvokeRequest { skill: skill.to_owned(), arguments_json, ..Default::default() };
                router.invoke(request).await?.into_inner().output_json
            }
            Self::Execute(worker, template) => {
                let request = ExecuteRequest { skill: skill.to_owned(), arguments_json, ..*template.clone() };
                match worker.execute(request).await?.into_inner().outcome {
                    Some(Outcome::OutputJson(output)) => output,
                    other => bail!("the worker answered {other:?}"),
                }
            }
            Self::Http { client, url, token, is_mcp: false } => {
                let request = client.post(format!("{url}/v1/skills/{skill}/call")).bearer_auth(token.expose());
                request.body(arguments_json).send().await?.text().await?
            }
            Self::Http { client, url, token, is_mcp: true } => {
                let params = format!(r#"{{"name":"{skill}","arguments":{arguments_json}}}"#);
                let request = client.post(format!("{url}/mcp")).bearer_auth(token.expose());
                let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
                request.header("content-type", "application/json").body(body).send().await?.text().await?
            }
            Self::Command(flags) => {
                let mut command = tokio::process::Command::from(skillway(["call", skill, "-", "--json"]));
                let mut child = command.args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
                child.stdin.take().expect("piped").write_all(arguments_json.as_bytes()).await?;
                let output = child.wait_with_output().await?;
                ensure!(output.status.success(), "`skillway call` failed");
                String::from_utf8(output.stdout)?
            }
        })
    }

    /// Whether `reply` has the arguments as its result.
    pub fn echoes(&self, reply: &str, arguments: &str) -> bool {
        match self {
            Self::Http { .. } | Self::Command(_) => {
                reply.match_indices(r#"{"id":"#).any(|(at, _)| reply[at..].starts_with(arguments))
            }
            _ => reply == arguments,
        }
    }
}
