//! Calling the worker as a router does, and comparing what comes back with what a case expects.

use std::sync::{Arc, mpsc};

use anyhow::{anyhow, ensure};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use skillway_contract::json::Json;
use skillway_proto::{
    ENVELOPE_BYTES, MAX_PAYLOAD_BYTES,
    v1::{ExecuteRequest, ExecuteResponse, execute_response::Outcome, worker_client::WorkerClient},
};
use skillway_transport::{
    Connection, Connector, Secret,
    mux::{Caller, Execute, ProgressSink},
};

use super::{
    cases::{Call, Way},
    registry::Registration,
};
use crate::output::one_line;

/// Ten bytes, so that pieces of 64 KiB end inside characters.
const LARGE_UNIT: &str = "aé字😀";
const LARGE_BYTES: usize = 5 << 20;

/// One case's connection to the worker.
#[derive(Clone)]
pub struct Link {
    registration: Arc<Registration>,
    way: Way,
    tag: String,
    client: WorkerClient<Connection>,
    stream: Option<Arc<Caller<Execute>>>,
}

async fn connect(registration: &Registration, token: &str) -> anyhow::Result<WorkerClient<Connection>> {
    let token = (!token.is_empty()).then(|| Secret::from(token));
    let connector = Connector::default().without_pings().with_token(token.as_ref())?;
    let connection = connector.connect(&registration.request.address.parse()?).await?;
    Ok(WorkerClient::new(connection).max_decoding_message_size(MAX_PAYLOAD_BYTES + ENVELOPE_BYTES))
}

impl Link {
    pub async fn open(registration: &Registration, way: Way) -> anyhow::Result<Self> {
        let client = connect(registration, &registration.request.call_token).await?;
        let mut stream = None;
        if way == Way::Stream {
            let mut client = client.clone();
            stream = Some(Arc::new(Caller::open(MAX_PAYLOAD_BYTES, |frames| client.execute_stream(frames)).await?));
        }
        Ok(Self {
            registration: registration.clone().into(),
            way,
            tag: skillway_transport::random_id(),
            client,
            stream,
        })
    }

    /// Whether there is a stream on which the worker has not announced a shutdown.
    pub fn stream_takes_calls(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.takes_calls())
    }

    /// Makes the call, and fails unless it gets what it expects.
    pub async fn check(&self, call: &Call) -> anyhow::Result<()> {
        try_join_all((0..call.copies.unwrap_or(1)).map(|copy| self.check_copy(call, copy))).await.map(drop)
    }

    async fn check_copy(&self, call: &Call, copy: usize) -> anyhow::Result<()> {
        let fill = |text: &str| {
            let text = text.replace("$TAG", &self.tag).replace("$N", &copy.to_string());
            if text.contains("$LARGE") {
                text.replace("$LARGE", &LARGE_UNIT.repeat(LARGE_BYTES / LARGE_UNIT.len()))
            } else {
                text
            }
        };
        let got = self.send(call, self.request(call, fill(call.arguments.as_deref().unwrap_or("{}")))).await?;
        for (fact, expected) in &call.expect {
            let expected = match expected.as_str().filter(|_| fact == "output") {
                Some(text) => canonical(&fill(text)).into(),
                None => expected.clone(),
            };
            let shown = |value: &Value| one_line(&value.to_string(), 400);
            ensure!(
                got[fact] == expected,
                "{}: expected {fact} {}, but got {}",
                call.skill,
                shown(&expected),
                shown(&got)
            );
        }
        Ok(())
    }

    fn request(&self, call: &Call, arguments_json: String) -> ExecuteRequest {
        let offered = self.registration.skills.iter().find(|(contract, _)| contract.name == call.skill);
        let mut context = call.context.clone();
        if context.timeout_ms == 0 {
            context.timeout_ms = 60_000;
        }
        ExecuteRequest {
            skill: call.skill.clone(),
            arguments_json,
            context: Some(context),
            version: offered.map(|(contract, _)| contract.version_text()).unwrap_or_default(),
            fingerprint: offered.map(|(contract, _)| contract.fingerprint()).unwrap_or_default(),
            build_id: offered.map(|(_, build_id)| build_id.clone()).unwrap_or_default(),
            max_concurrency: call.max_concurrency,
        }
    }

    async fn send(&self, call: &Call, request: ExecuteRequest) -> anyhow::Result<Value> {
        let refused =
            |status: tonic::Status| json!({"status": format!("{:?}", status.code()), "message": status.message()});
        let mut client = self.client.clone();
        match (&call.token, &self.stream) {
            (Some(token), _) => client = connect(&self.registration, token).await?,
            (None, Some(stream)) => {
                let (reporter, reports) = mpsc::channel();
                let sink = ProgressSink::new(move |progress| drop(reporter.send(progress)));
                let answer = async { stream.call(request, Some(sink))?.await }.await;
                let mut got =
                    facts(answer.map_err(|lost| anyhow!("{}: the stream lost the call: {lost:?}", call.skill))?);
                got["progress"] = reports.try_iter().map(|each| json!([each.done, each.total, each.message])).collect();
                return Ok(got);
            }
            (None, None) => {}
        }
        if self.way != Way::Stream {
            return Ok(client.execute(request).await.map_or_else(refused, |response| facts(response.into_inner())));
        }
        let stranger =
            async { client.execute_stream(futures_util::stream::empty()).await?.into_inner().message().await };
        Ok(stranger.await.map_or_else(refused, |_| json!({"status": "Ok"})))
    }
}

fn canonical(text: &str) -> String {
    Json::parse(text).map_or_else(|_| format!("not JSON: {text}"), |value| value.canonical())
}

/// What a case can expect of a response.
fn facts(response: ExecuteResponse) -> Value {
    let mut facts = match response.outcome {
        Some(Outcome::OutputJson(text)) => json!({"outcome": "output", "output": canonical(&text)}),
        Some(Outcome::Failure(failure)) => json!({
            "outcome": failure.kind().as_str_name().trim_start_matches("FAILURE_KIND_").to_lowercase(),
            "message": failure.message,
            "code": failure.code,
            "fallback_message": failure.fallback_message,
        }),
        Some(Outcome::NotStarted(refusal)) => json!({"outcome": "not_started", "message": refusal.message}),
        None => json!({"outcome": null}),
    };
    facts["state_events"] = response.state_events.into();
    facts["side_effects"] = response.side_effects.into();
    facts["metrics"] = json!(response.metrics);
    facts["tokens"] = json!(response.token_use.map(|tokens| [tokens.input, tokens.output]));
    facts
}
