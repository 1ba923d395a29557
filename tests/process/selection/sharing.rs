use serde_json::json;
use skillway_sdk::{
    Reason,
    v1::{ListFeedbackRequest, RemoveFeedbackRequest},
};

use super::{learning::verdict, shop};
use crate::{
    harness::{Probe, eventually, refused},
    security::secured::Secured,
};

#[tokio::test]
async fn all_routers_learn_but_feedback_needs_its_scope_and_its_text_stays_with_its_caller() {
    let mesh = Secured::start(2, &[], &[]).await;
    let secret = json!({"name": "audit", "description": "Audits the books.", "permissions": ["admin"]});
    let _worker = mesh.serve(shop().into_iter().chain([secret]).map(|skill| Probe::new(skill).echo())).await;
    let (teacher, operator) = (mesh.caller("teacher", "feedback").await, mesh.client(1, &mesh.operator));
    let other = mesh.client(1, &mesh.token("other", &["--skills", "*"]).await);
    let private = "goat report for sofa zq81x";

    refused(other.feedback(&[verdict(private, "order_status")]).await, Reason::PermissionDenied);
    refused(teacher.feedback(&[verdict(private, "audit")]).await, Reason::UnknownSkill);
    teacher.feedback(&[verdict(private, "order_status")]).await.unwrap();
    let picks =
        async |skill: &str| Some(other.select("sofa goat report").await.unwrap()).filter(|answer| answer.pick == skill);
    let answer =
        format!("{:?}", eventually("the other router has learned", async || picks("order_status").await).await);
    assert!(!answer.contains("goat") && !answer.contains("zq81x"), "{answer}");

    let listed = operator.list_feedback(ListFeedbackRequest::default()).await.unwrap();
    assert_eq!((listed.len(), &*listed[0].caller, &*listed[0].text), (1, "teacher", ""));
    refused(other.list_feedback(ListFeedbackRequest::default()).await, Reason::PermissionDenied);
    assert_eq!(
        operator.remove_feedback(RemoveFeedbackRequest { caller: "teacher".into(), ..Default::default() }).await,
        Ok(1)
    );
    assert!(picks("").await.is_some());
}
