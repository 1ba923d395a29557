use futures_util::StreamExt;
use serde_json::json;
use skillway_sdk::{Call, Reason, v1::RunPlanRequest};

use super::secured::Secured;
use crate::harness::{Probe, call, refused};

const DESCRIPTION: &str = "Permanently deletes a customer account";

#[tokio::test]
async fn guarantee_10_unseen_if_forbidden_and_case_14() {
    let mesh = Secured::start(1, &[], &[]).await;
    let secret = Probe::new(json!({
        "name": "admin_delete", "description": DESCRIPTION, "permissions": ["admin"], "tags": ["admin"], "input_schema": {"required": ["id"]}
    }));
    let public =
        Probe::new(json!({"name": "account_show", "description": "Shows a customer account", "side_effects": []}));
    let _worker = mesh.serve([secret.echo(), public.echo()]).await;
    assert_eq!(mesh.caller("admin", "admin").await.select(DESCRIPTION).await.unwrap().pick, "admin_delete");

    let callers = [
        (mesh.token("no-scope", &["--skills", "*"]).await, vec!["account_show"]),
        (mesh.token("no-pattern", &["--skills", "account_*", "--scope", "admin"]).await, vec!["account_show"]),
        (mesh.token("nothing", &["--skills", "", "--scope", "admin"]).await, vec![]),
    ];
    for (token, visible) in callers {
        let client = mesh.client(0, &token);
        let (listed, watched) = (
            client.list_skills(&[]).await.unwrap(),
            client.watch_skills().await.unwrap().next().await.unwrap().unwrap(),
        );
        assert_eq!(listed.iter().map(|skill| &skill.name).collect::<Vec<_>>(), visible);
        assert_eq!(watched.changed, listed);
        let selected = format!("{:?}", client.select(DESCRIPTION).await.unwrap());
        assert!(!selected.contains("admin") && selected.contains("account_show") != visible.is_empty(), "{selected}");

        let missing = refused(call(&client, "admin_deletx", json!({})).await, Reason::UnknownSkill)
            .message
            .replace("deletx", "delete");
        let errors = [
            call(&client, "admin_delete", json!({})).await.map(drop),
            client.invoke(Call::json("admin_delete", "{}").key("k")).await.map(drop),
            client.get_skill("admin_delete").await.map(drop),
            client.read_skill("admin_delete", "").await.map(drop),
        ];
        errors.into_iter().for_each(|error| assert_eq!(refused(error, Reason::UnknownSkill).message, missing));
    }
    assert_eq!(secret.runs(), 0);
}

#[tokio::test]
async fn a_watch_loses_the_skills_that_its_caller_loses_and_metrics_need_an_operator() {
    let mesh = Secured::start(1, &[], &[]).await;
    let _worker = mesh.serve(["a", "b"].map(|name| Probe::new(json!({"name": name})).echo())).await;
    let token = mesh.token("agent", &["--skills", "*"]).await;
    let mut changes = mesh.client(0, &token).watch_skills().await.unwrap();
    assert_eq!(changes.next().await.unwrap().unwrap().changed.len(), 2);
    mesh.token("agent", &["--skills", "a"]).await;
    assert_eq!(changes.next().await.unwrap().unwrap().removed, ["b"]);
    mesh.token_command(&["revoke", "agent"]).await;
    refused(changes.next().await.unwrap(), Reason::Unauthenticated);

    let caller = mesh.token("other", &["--skills", "*"]).await;
    for (token, status) in [("", 401), (&caller, 403), (&mesh.operator, 200)] {
        let request =
            reqwest::Client::new().get(format!("{}/metrics", mesh.cluster.routers[0].http)).bearer_auth(token);
        assert_eq!(request.send().await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn guarantee_10_unseen_if_forbidden_in_plans_dependencies_and_stand_ins() {
    let mesh = Secured::start(1, &[], &[]).await;
    let secret = Probe::new(
        json!({"name": "hidden", "side_effects": [], "permissions": ["admin"], "output_schema": {"required": ["salary"]}}),
    );
    let related = [
        json!({"name": "dependent", "side_effects": [], "dependencies": ["hidden"]}),
        json!({"name": "varied", "side_effects": [], "variants": [{"when": "true", "use": "hidden"}], "fallback": {"skill": "hidden"}, "prefer_over": ["hidden"]}),
    ];
    let _worker =
        mesh.serve(related.map(|contract| Probe::new(contract).echo()).into_iter().chain([secret.echo()])).await;
    let client = mesh.caller("agent", "none").await;
    let plan = async |plan: serde_json::Value| {
        client.run_plan(RunPlanRequest { plan_json: plan.to_string(), ..Default::default() }, |_| {}).await
    };
    refused(plan(json!({"steps": [{"skill": "hidden"}]})).await, Reason::UnknownSkill);
    let seen = [
        format!("{:?}", refused(plan(json!({"want": ["salary"]})).await, Reason::InvalidPlan)),
        format!("{:?}", refused(plan(json!({"steps": [{"skill": "dependent"}]})).await, Reason::DependencyUnavailable)),
        format!("{:?}", refused(call(&client, "dependent", json!({})).await, Reason::DependencyUnavailable)),
        format!(
            "{:?}",
            (
                client.invoke(Call::json("varied", "{}")).await.unwrap(),
                client.get_skill("varied").await.unwrap(),
                client.get_skill("dependent").await.unwrap()
            )
        ),
    ];
    assert!(!seen.concat().contains("hidden") && secret.runs() == 0, "{seen:?}");
}
