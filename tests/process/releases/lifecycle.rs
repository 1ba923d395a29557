use serde_json::json;
use skillway_proto::v1::router_client::RouterClient;
use skillway_sdk::{Call, Reason};

use super::rollouts::{served, version};
use crate::harness::{Dev, Probe, call, eventually, refused, unary};

#[tokio::test]
async fn a_deprecated_skill_says_so_until_it_retires() {
    let dev = Dev::start(&[]).await;
    let (_worker, client) = (dev.serve([version("1.0.0", "1")]).await, dev.client());
    let notice = &dev.cli(&["deprecate", "total", "--successor", "合计"]).await.ok().json()["deprecations"][0];
    assert_eq!((notice["retires_at_ms"].as_u64().unwrap() + 60_000 - skillway_transport::unix_ms()) / 86_400_000, 90);
    let reply = RouterClient::new(unary::connect(&dev.grpc).await).invoke(unary::request("total", "{}")).await.unwrap();
    assert!(
        reply
            .metadata()
            .get("x-skill-deprecated")
            .unwrap()
            .to_str()
            .unwrap()
            .ends_with("; successor=%E5%90%88%E8%AE%A1")
    );
    assert_eq!(dev.cli(&["call", "total"]).await.ok().json()["x-skill-deprecated"]["successor"], "合计");
    assert!(dev.process.stderr().contains("a deprecated skill is being called"));

    dev.cli(&["deprecate", "total", "--successor", "sum", "--period", "1s"]).await.ok();
    let error = eventually("it retires", async || call(&client, "total", json!({})).await.err()).await;
    assert!(error.is(Reason::Retired) && error.message.contains("use sum"), "{error}");
    assert!(client.list_skills(&[]).await.unwrap().is_empty());
    dev.cli(&["deprecate", "total", "--undo"]).await.ok();
    assert!(client.invoke(Call::json("total", "{}")).await.unwrap().deprecation.is_none());
}

#[tokio::test]
async fn one_version_retires_while_the_next_serves() {
    let dev = Dev::start(&[]).await;
    let (_worker, client) = (dev.serve([version("1.0.0", "1"), version("2.0.0", "2")]).await, dev.client());
    assert_eq!(
        [served(&client, Call::json("total", "{}")).await, served(&client, Call::json("total@^1", "{}")).await],
        ["2.0.0", "1.0.0"]
    );
    dev.cli(&["deprecate", "total@1.0.0", "--period", "0"]).await.ok();
    refused(client.invoke(Call::json("total@^1", "{}")).await, Reason::Retired);
    assert!(client.invoke(Call::json("total", "{}")).await.unwrap().deprecation.is_none());
}

#[tokio::test]
async fn a_new_skill_can_start_closed_and_an_operator_opens_and_closes_it() {
    let mut dev = Dev::start(&["--new-skills-disabled", "--canary-group", "tester"]).await;
    let skill = Probe::new(json!({"name": "tides", "description": "Tide tables", "side_effects": []})).echo();
    let (_worker, client) = (dev.serve([skill]).await, dev.client());
    let is_open = async || {
        let states = [
            call(&client, "tides", json!({})).await.is_ok(),
            client.list_skills(&[]).await.unwrap().len() == 1,
            client.select("tide tables").await.unwrap().pick == "tides",
        ];
        assert!(states.iter().all(|state| *state == states[0]), "{states:?}");
        states[0]
    };
    assert!(!is_open().await);
    client.invoke(Call::json("tides", "{}").user("tester")).await.unwrap();
    dev.cli(&["rollout", "enable", "tides"]).await.ok();
    assert!(is_open().await);
    dev.cli(&["rollout", "disable", "tides"]).await.ok();
    assert!(!is_open().await);
    dev.restart().await;
    refused(dev.client().invoke(Call::json("tides", "{}").user("tester")).await, Reason::Disabled);
    assert_eq!(dev.cli(&["rollout"]).await.json()[0]["note"], "local disabled the skill");
}
