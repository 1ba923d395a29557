use std::{fs, path::Path};

use serde_json::{Value, json};

async fn call(workspace: &Path, name: &str, arguments: Value) -> Result<Value, String> {
    let skill = super::bundled(workspace).unwrap().into_iter().find(|skill| skill.contract().name == name).unwrap();
    let output = skill.run(arguments.to_string(), Default::default()).await.map_err(|error| error.to_string())?;
    skillway_contract::compile(skill.contract()).unwrap().check_output(&output).unwrap();
    Ok(serde_json::from_str(&output).unwrap())
}

#[tokio::test]
async fn units_convert_within_a_quantity() {
    let workspace = tempfile::tempdir().unwrap();
    let convert =
        |value: f64, from, to| call(workspace.path(), "convert_units", json!({"value": value, "from": from, "to": to}));
    assert_eq!(convert(5.0, "Miles", "km").await.unwrap()["value"], 8.04672);
    assert_eq!(convert(212.0, "fahrenheit", "C").await.unwrap()["value"], 100.0);
    assert_eq!(convert(0.0, "celsius", "K").await.unwrap()["value"], 273.15);
    assert_eq!(convert(1.0, "kg", "m").await.unwrap_err(), "kg measures weight, and m measures length");
}

#[tokio::test]
async fn only_an_unshipped_order_is_cancelled() {
    let workspace = tempfile::tempdir().unwrap();
    let order = |skill, id| call(workspace.path(), skill, json!({"order_id": id}));
    assert_eq!(order("order_status", "A1001").await.unwrap()["can_cancel"], true);
    order("cancel_order", "A1001").await.unwrap();
    assert_eq!(order("order_status", "A1001").await.unwrap()["status"], "cancelled");
    assert!(order("cancel_order", "A1002").await.unwrap_err().contains("shipped"));
    assert_eq!(order("order_status", "' OR 1=1 --").await.unwrap_err(), "order not found");
}

#[tokio::test]
async fn the_organizer_plans_first_never_overwrites_and_stays_in_the_workspace() {
    let (workspace, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let organize = |arguments| call(workspace.path(), "organize_files", arguments);
    let downloads = workspace.path().join("downloads");
    assert_eq!(organize(json!({"folder": "downloads"})).await.unwrap()["moves"].as_array().unwrap().len(), 3);
    assert!(downloads.join("budget.csv").exists());

    fs::create_dir(downloads.join("documents")).unwrap();
    fs::write(downloads.join("documents/notes.txt"), "older").unwrap();
    std::os::unix::fs::symlink(outside.path(), downloads.join("images")).unwrap();
    let done = organize(json!({"folder": "downloads", "dry_run": false})).await.unwrap();
    assert_eq!(done["moves"], json!([{"from": "budget.csv", "to": "spreadsheets/budget.csv"}]));
    assert!(downloads.join("spreadsheets/budget.csv").exists());
    assert_eq!(fs::read_to_string(downloads.join("documents/notes.txt")).unwrap(), "older");
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
    for folder in ["..", "downloads/images"] {
        assert!(organize(json!({"folder": folder})).await.is_err(), "{folder}");
    }
}

#[tokio::test]
async fn a_message_lands_in_the_outbox() {
    let workspace = tempfile::tempdir().unwrap();
    let sent = call(workspace.path(), "send_message", json!({"to": "support", "text": "hello"})).await.unwrap();
    assert!(fs::read_to_string(workspace.path().join(sent["file"].as_str().unwrap())).unwrap().contains("hello"));
}

#[tokio::test]
async fn free_space_is_part_of_the_total() {
    let disk = call(tempfile::tempdir().unwrap().path(), "disk_space", json!({})).await.unwrap();
    assert!((1..=disk["total_bytes"].as_u64().unwrap()).contains(&disk["free_bytes"].as_u64().unwrap()));
}
