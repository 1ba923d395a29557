//! The console in Chromium. With SCREENSHOTS set to a folder, it saves a picture of each page there.

use serde_json::json;

use super::{probe, script, sender};
use crate::{
    harness::{Dev, call, eventually, tool},
    security::secured::Secured,
};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

#[tokio::test]
async fn a_person_approves_a_call_and_rolls_back_a_version() {
    let (dev, pay) = (Dev::start(&[]).await, sender());
    let version = |version: &'static str| {
        let fields = json!({"version": version, "description": "Sums an order.", "dependencies": ["rates"]});
        probe("total", fields).answering(move |_, _| Ok(json!(version).to_string()))
    };
    let _old = dev.serve([pay.echo(), version("1.0.0"), probe("rates", json!({"description": MARKUP})).echo()]).await;
    let served = async |wanted: &str| (call(&dev.client(), "total", json!({})).await.ok()? == wanted).then_some(());
    eventually("1.0.0 is stable", async || {
        dev.cli(&["rollout", "promote", "total@1.0.0"]).await.code.eq(&0).then_some(())
    })
    .await;
    let _new = dev.serve([version("2.0.0")]).await;
    dev.cli(&["rollout", "set", "total@2.0.0", "100"]).await.ok();
    eventually("2.0.0 serves", async || served("2.0.0").await).await;
    script("console.cjs", &[tool("chromium").to_str().unwrap(), &dev.http]).await;
    assert_eq!((pay.runs(), pay.run(1).await.0.as_str()), (1, r#"{"amount":9007199254740993}"#));
    assert!(served("1.0.0").await.is_some());
}

#[tokio::test]
async fn a_secured_console_asks_for_a_token() {
    let mesh = Secured::start(1, &[], &[]).await;
    script("console.cjs", &[tool("chromium").to_str().unwrap(), &mesh.cluster.routers[0].http, &mesh.operator]).await;
}
