use serde_json::{Value, json};
use skillway_proto::v1::{Decision, Handler};
use skillway_sdk::{Call, Reason, SkillError, Worker, WorkerError};

use super::object;
use crate::harness::{Dev, Probe, call, eventually, refused, worker_options};

fn depending(name: &str, dependencies: Value) -> Probe {
    Probe::new(json!({"name": name, "version": "1.0.0", "side_effects": [], "dependencies": dependencies}))
}

#[tokio::test]
async fn dependencies_run_first_on_every_call_and_their_results_are_part_of_the_cache_key() {
    let dev = Dev::start(&[]).await;
    let auth = Probe::new(
        json!({"name": "auth", "version": "1.4.0", "side_effects": [], "input_schema": object(json!({"shop": "string"}))}),
    );
    let stock = Probe::new(
        json!({"name": "stock", "side_effects": [], "dependencies": ["auth@^1"], "cache": {"class": "fresh"}}),
    );
    let skills = [
        auth.answering(|_, context| {
            if context.user == "eve" {
                Err(SkillError::new("unknown clerk"))
            } else {
                Ok(json!(context.user).to_string())
            }
        }),
        stock.answering(|_, context| Ok(context.dependency_results["auth"].clone())),
    ];
    let (_worker, client) = (dev.serve(skills).await, dev.client());
    let as_user = |user: &str| Call::json("stock", r#"{"shop": "north", "sku": 9007199254740993}"#).user(user);
    for user in ["ann", "bob", "ann"] {
        assert_eq!(client.invoke(as_user(user)).await.unwrap().output::<String>().unwrap(), user);
    }
    assert_eq!((auth.runs(), stock.runs(), &*auth.run(1).await.0), (3, 2, r#"{"shop":"north"}"#));
    let error = refused(client.invoke(as_user("eve")).await, Reason::DependencyFailed);
    assert!(error.never_ran() && error.message.contains("unknown clerk"), "{error}");
    assert_eq!(refused(call(&client, "stock", json!({})).await, Reason::InvalidArguments).violations[0].path, "/shop");
}

#[tokio::test]
async fn a_missing_dependency_makes_only_its_dependents_unavailable() {
    let dev = Dev::start(&[]).await;
    let skills = [
        depending("top", json!(["middle"])),
        depending("middle", json!(["base@^1"])),
        depending("alone", json!([])),
        depending("picky", json!(["base@^2"])),
    ];
    let (_worker, client) = (dev.serve(skills.iter().map(Probe::echo)).await, dev.client());
    let listed =
        async || client.list_skills(&[]).await.unwrap().into_iter().map(|skill| skill.name).collect::<Vec<_>>();
    assert_eq!(listed().await, ["alone"]);
    assert!(
        refused(call(&client, "middle", json!({})).await, Reason::DependencyUnavailable).message.contains("base@^1")
    );
    let drawn = dev.cli(&["graph", "dependencies", "top"]).await.ok().json();
    let lines = [
        "flowchart LR",
        r#"n0["top"]"#,
        r#"n1["middle"]"#,
        r#"n2["base<br>missing"]"#,
        "n0 --> n1",
        r#"n1 -->|"^1"| n2"#,
    ];
    assert_eq!(drawn["mermaid"], lines.join("\n    "));

    let base = dev.serve([depending("base", json!([])).echo()]).await;
    assert_eq!(listed().await, ["alone", "base", "middle", "top"]);
    call(&client, "top", json!({})).await.unwrap();
    base.stop().await.unwrap();
    eventually("its dependents go too", async || (listed().await == ["alone"]).then_some(())).await;
}

#[tokio::test]
async fn a_cycle_is_refused_at_registration_with_its_path() {
    let dev = Dev::start(&[]).await;
    let _worker = dev.serve([depending("a", json!(["b"])).echo(), depending("b", json!(["c@^1"])).echo()]).await;
    let closing = Worker::new().skill(depending("c", json!(["a"])).echo()).start(worker_options(&dev.registry)).await;
    let Err(WorkerError::Refused(error)) = closing else { panic!("accepted") };
    assert!(error.message.ends_with("c -> a -> b -> c"), "{error}");
}

#[tokio::test]
async fn a_dependency_that_writes_is_approved_on_its_own_and_never_run_twice_by_us() {
    let dev = Dev::start(&[]).await;
    let reserve = Probe::new(json!({"name": "reserve", "side_effects": ["call:warehouse"]}));
    let ship = Probe::new(
        json!({"name": "ship", "side_effects": ["write:x"], "dependencies": ["reserve"], "rate_limit": {"rate": "1/h"}}),
    );
    let (_worker, client) = (dev.serve([reserve.echo(), ship.echo()]).await, dev.client());
    let approved = async |call: Call| {
        let id = refused(client.invoke(call.clone()).await, Reason::NeedsApproval).approval_id.clone();
        client.decide_approval(&id, Decision::Approve).await.unwrap();
        client.invoke(call).await
    };
    approved(Call::json("ship", "{}")).await.unwrap();
    assert_eq!(refused(approved(Call::json("ship", "{}")).await, Reason::RateLimited).handler(), Handler::MayHaveRun);
    assert!(refused(approved(Call::json("ship", "{}").key("k")).await, Reason::RateLimited).never_ran());
    refused(client.invoke(Call::json("ship", "{}").key("k")).await, Reason::RateLimited);
    assert_eq!((reserve.runs(), ship.runs()), (3, 1));
}
