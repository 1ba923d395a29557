use serde_json::{Value, json};
use skillway_sdk::{Reason, Skill};

use super::{object, run};
use crate::harness::{Dev, Probe, refused};

/// A skill that needs and returns these fields, and answers `result`.
fn maker(name: &str, needs: Value, returns: Value, result: Value, mut rest: Value) -> Skill {
    (rest["name"], rest["input_schema"], rest["output_schema"]) = (json!(name), object(needs), object(returns));
    rest.as_object_mut().unwrap().entry("side_effects").or_insert(json!([]));
    Probe::new(rest).answering(move |_, _| Ok(result.to_string()))
}

async fn skills_for(dev: &Dev, plan: Value) -> Vec<String> {
    run(&dev.client(), plan).await.unwrap().steps.into_iter().map(|step| step.skill).collect()
}

#[tokio::test]
async fn a_goal_is_worked_back_through_names_types_and_nested_required_fields() {
    let dev = Dev::start(&[]).await;
    let books = |fields: Value| json!({"books": {"type": "array", "items": object(fields)}});
    let (dated, found) =
        (books(json!({"title": "string", "year": "integer"})), json!({"books": [{"title": "Tides", "year": 1998}]}));
    let skills = [
        maker(
            "titles_only",
            json!({"topic": "string"}),
            books(json!({"title": "string"})),
            json!({}),
            json!({"priority": 9}),
        ),
        maker("by_isbn", json!({"isbn": "string"}), dated.clone(), json!({}), json!({"priority": 5})),
        maker("shelf", json!({"topic": "string"}), dated.clone(), found, json!({"cost": {"estimated_tokens": 30}})),
        maker(
            "list",
            dated,
            json!({"list": "string"}),
            json!({"list": "Tides (1998)"}),
            json!({"cost": {"estimated_tokens": 12}}),
        ),
    ];
    let _worker = dev.serve(skills).await;
    let ran = dev.cli(&["plan", "--want", "list,topic", "--input", r#"{"topic": "tides"}"#]).await.ok().json();
    assert_eq!(
        [&ran["status"], &ran["output"], &ran["estimated_tokens"]],
        [&json!("success"), &json!({"list": "Tides (1998)", "topic": "tides"}), &json!(42)]
    );
    let drawn = dev.cli(&["graph", "plan", "--want", "list", "--input", r#"{"topic": "tides"}"#]).await.ok().json();
    assert_eq!(drawn["mermaid"], ["flowchart TD", r#"n0["shelf"]"#, r#"n1["list"]"#, "n0 --> n1"].join("\n    "));

    for (plan, cause) in [
        (json!({"want": ["list"]}), "nobody provides the field `isbn`, which by_isbn needs"),
        (json!({"want": ["price"]}), "nobody provides the field `price`"),
        (json!({"want": ["list"], "input": {"isbn": 7}}), "the one at hand is integer, where string is needed"),
    ] {
        let error = refused(run(&dev.client(), plan).await, Reason::InvalidPlan);
        assert!(error.message.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn providers_rank_by_priority_then_cost_and_one_with_side_effects_must_be_named() {
    let dev = Dev::start(&[]).await;
    let provider = |name: &str, field: &str, rest: Value| {
        maker(name, json!({}), json!({field: "integer"}), json!({field: 1}), rest)
    };
    let cost = |tokens: u32| json!({"cost": {"estimated_tokens": tokens}});
    let skills = [
        provider("a_dear", "x", cost(500)),
        provider("b_cheap", "x", cost(5)),
        provider("writer", "x", json!({"priority": 99, "side_effects": ["write:db"]})),
        provider("a_cheap", "y", cost(5)),
        provider("b_favoured", "y", json!({"priority": 1, "cost": {"estimated_tokens": 500}})),
        provider("refund", "receipt", json!({"side_effects": ["write:db"]})),
        provider("indirect", "receipt", json!({"dependencies": ["refund"]})),
    ];
    let _worker = dev.serve(skills).await;
    assert_eq!(skills_for(&dev, json!({"want": ["x", "y"]})).await, ["b_cheap", "b_favoured"]);
    assert!(
        refused(run(&dev.client(), json!({"want": ["receipt"]})).await, Reason::InvalidPlan)
            .message
            .contains("name it in `using`")
    );
    assert_eq!(skills_for(&dev, json!({"want": ["receipt"], "using": ["refund"]})).await, ["refund"]);
}

#[tokio::test]
async fn skills_that_need_each_others_fields_are_planned_in_the_one_order_that_works() {
    let dev = Dev::start(&[]).await;
    let skill = |name: &str, needs: Value, returns: &[&str], priority: i32| {
        let fields = |value: Value| returns.iter().map(|field| (*field, value.clone())).collect::<Value>();
        maker(name, needs, fields(json!("integer")), fields(json!(1)), json!({"priority": priority}))
    };
    let _worker = dev
        .serve([
            skill("a", json!({"x": "integer"}), &["y"], 0),
            skill("b", json!({"y": "integer"}), &["x", "z"], 1),
            skill("c", json!({}), &["x"], 0),
        ])
        .await;
    assert_eq!(skills_for(&dev, json!({"want": ["y", "z"]})).await, ["c", "a", "b"]);
}
