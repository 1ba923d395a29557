//! One role in the benchmark that `sdk/tests/bench_rig.py` describes.

use std::{
    error::Error,
    time::{Duration, Instant},
};

use futures_util::{future::try_join_all, stream::Empty};
use skillway_sdk::{
    Client, ClientOptions, Skill, Worker,
    v1::{self, execute_response::Outcome, worker_client::WorkerClient, worker_server},
};
use skillway_transport::{Connector, Listener, Services, Tls};
use tonic::{Request, Response, Status, Streaming};

#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct Terms {
    a: u64,
    b: u64,
}

struct Plain;

#[tonic::async_trait]
impl worker_server::Worker for Plain {
    type ExecuteStreamStream = Empty<Result<v1::ExecuteStreamResponse, Status>>;

    async fn execute(&self, request: Request<v1::ExecuteRequest>) -> Result<Response<v1::ExecuteResponse>, Status> {
        let Terms { a, b } = serde_json::from_str(&request.get_ref().arguments_json).expect("the client sends terms");
        Ok(Response::new(v1::ExecuteResponse {
            outcome: Some(Outcome::OutputJson((a + b).to_string())),
            ..Default::default()
        }))
    }

    async fn execute_stream(
        &self,
        _: Request<Streaming<v1::ExecuteStreamRequest>>,
    ) -> Result<Response<Self::ExecuteStreamStream>, Status> {
        Err(Status::unimplemented("unary only"))
    }

    async fn read_file(&self, _: Request<v1::ReadFileRequest>) -> Result<Response<v1::ReadFileResponse>, Status> {
        Err(Status::unimplemented("no files"))
    }
}

async fn load<F: Future<Output = u64> + Send>(
    in_flight: usize,
    seconds: f64,
    call: impl Fn(Terms) -> F + Clone + Send + 'static,
) -> Result<(), Box<dyn Error>> {
    let mut rate = 0.0;
    for length in [1.0, seconds].map(Duration::from_secs_f64) {
        let started = Instant::now();
        let lanes = std::iter::repeat_n(call.clone(), in_flight).map(|call| {
            tokio::spawn(async move {
                let mut calls = 0;
                while started.elapsed() < length {
                    let sum = call(Terms { a: calls, b: 1 });
                    calls += 1;
                    assert_eq!(sum.await, calls);
                }
                calls
            })
        });
        rate = try_join_all(lanes).await?.iter().sum::<u64>() as f64 / started.elapsed().as_secs_f64();
    }
    println!("{rate}");
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let (address, in_flight, seconds) = (&arguments[2], arguments[3].parse()?, arguments[4].parse()?);
    match arguments[1].as_str() {
        "worker" => {
            let add = Skill::new("add", async |terms: Terms, _| Ok(terms.a + terms.b));
            Ok(Worker::new().skill(add.side_effects([])).run().await?)
        }
        "client" => {
            let client = Client::new(ClientOptions { routers: vec![address.parse()?], ..Default::default() })?;
            let call = move |terms| {
                let client = client.clone();
                async move { client.call("add", &terms).await.expect("the call succeeds") }
            };
            load(in_flight, seconds, call).await
        }
        "plain-server" => {
            let (services, _) = Services::new(worker_server::WorkerServer::new(Plain), String::new());
            Listener::bind(address, &Tls::default()).await?.serve(services, Default::default(), Duration::ZERO).await;
            Ok(())
        }
        _ => {
            let client = WorkerClient::new(Connector::default().connect(&address.parse()?).await?);
            let call = move |terms| {
                let (mut client, arguments_json) =
                    (client.clone(), serde_json::to_string(&terms).expect("two numbers"));
                async move {
                    let request = v1::ExecuteRequest { skill: "add".into(), arguments_json, ..Default::default() };
                    match client.execute(request).await.expect("the call succeeds").into_inner().outcome {
                        Some(Outcome::OutputJson(sum)) => sum.parse().expect("a number"),
                        other => panic!("{other:?}"),
                    }
                }
            };
            load(in_flight, seconds, call).await
        }
    }
}
