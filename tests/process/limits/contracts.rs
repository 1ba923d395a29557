//! A contract's size, its dependencies, and the cost of its checks.

use serde_json::{Value, json};
use skillway_proto::v1::{Handler, SelectRequest, registry_client::RegistryClient};
use skillway_sdk::{MeshError, Reason};

use super::{probe, too_large};
use crate::harness::{Dev, call, eventually, refused, unary};

async fn register(dev: &Dev, contract: Value) -> Result<(), MeshError> {
    let mut registry = RegistryClient::new(unary::connect(&dev.registry).await);
    Ok(registry.register(unary::registration("127.0.0.1:1", &[contract])).await.map(drop)?)
}

#[tokio::test]
async fn a_contract_takes_256_kib() {
    let dev = Dev::start(&[]).await;
    let contract = |bytes: usize| json!({"name": "a", "description": "x".repeat(bytes - 29)});
    assert_eq!(contract(100).to_string().len(), 100);
    for bytes in [(256 << 10) + 1, 3 << 20] {
        assert!(refused(register(&dev, contract(bytes)).await, Reason::InvalidContract).message.contains("256 KiB"));
    }
    register(&dev, contract(256 << 10)).await.unwrap();
    let shown = eventually("it is listed", async || Some(dev.cli(&["show", "a"]).await).filter(|ran| ran.code == 0));
    assert!(shown.await.stdout.contains(&"x".repeat((256 << 10) - 29)));
}

#[tokio::test]
async fn a_skill_has_16_dependencies_nested_8_deep() {
    let dev = Dev::start(&[]).await;
    let needing = |name: String, needs: Vec<String>| probe(&name, json!({"dependencies": needs})).echo();
    let names = |count: usize| (0..count).map(|index| format!("leaf{index}")).collect::<Vec<_>>();
    let leaves = names(16).into_iter().map(|name| needing(name, Vec::new()));
    let chain = (1..=8).map(|depth| {
        needing(format!("deep{depth}"), if depth == 1 { names(16) } else { vec![format!("deep{}", depth - 1)] })
    });
    let (_worker, client) = (dev.serve(leaves.chain(chain)).await, dev.client());
    call(&client, "deep8", json!({})).await.unwrap();
    let error = register(&dev, json!({"name": "deep9", "dependencies": ["deep8"]})).await.unwrap_err();
    assert!(error.message.contains("8 deep"), "{error}");
    let error = register(&dev, json!({"name": "wide", "dependencies": names(17)})).await.unwrap_err();
    assert!(error.message.contains("16 at most"), "{error}");
}

#[tokio::test]
async fn guarantee_11_bounded_checks_that_take_too_long_are_stopped_and_the_next_call_is_served() {
    let dev = Dev::start(&[]).await;
    let slow = json!({"items": {"pattern": r"^(a|a)*\1$"}});
    let (input, output) =
        (probe("input", json!({"input_schema": slow})), probe("output", json!({"output_schema": slow})));
    let (_worker, client) = (dev.serve([input.echo(), output.echo()]).await, dev.client());
    let hard = json!([format!("{}b", "a".repeat(60))]);
    too_large(call(&client, "input", hard.clone()).await, "processor time");
    assert_eq!(refused(call(&client, "output", hard).await, Reason::TooLarge).handler(), Handler::Ran);
    for name in ["input", "output"] {
        assert_eq!(call(&client, name, json!(["aa"])).await.unwrap(), json!(["aa"]));
    }
    assert!(input.runs() == 1 && !dev.process.stderr().contains("panicked"));
}

#[tokio::test]
async fn a_wide_schema_that_refers_to_itself_is_still_made_into_a_tool() {
    let dev = Dev::start(&[]).await;
    let properties: Value = (0..15_000).map(|index| (format!("p{index}"), json!({}))).collect();
    let schema = json!({"properties": properties, "allOf": vec![json!({"$ref": "#"}); 300]});
    let _worker = dev.serve([probe("wide", json!({"input_schema": schema})).echo()]).await;
    let request = SelectRequest { text: "wide".into(), tool_format: "anthropic".into(), ..Default::default() };
    let tools: Value = serde_json::from_str(&dev.client().select_with(request).await.unwrap().tools_json).unwrap();
    assert_eq!(tools[0]["input_schema"]["properties"].as_object().unwrap().len(), 15_000);
}
