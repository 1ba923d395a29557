use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use serde_json::{Value, json};
use skillway_selection::Options;

use super::{
    dev, dev_with, file, lines,
    scripted::{Received, Reply, Scripted},
    shop,
};
use crate::harness::{Dev, call, eventually, run, skillway};

async fn select(dev: &Dev, text: &str) -> Value {
    dev.cli(&["select", text]).await.ok().json()
}

/// The folder of the default model, which the first selection downloads.
async fn real_model() -> std::path::PathBuf {
    assert_eq!(select(&dev(&shop()).await, "rain").await["notice"], Value::Null);
    Options::default().cache_dir.join("models/Xenova/all-MiniLM-L6-v2")
}

fn hub_file(folder: &std::path::Path, request: &Received) -> Reply {
    let file = request.head.split(' ').nth(1).unwrap().splitn(6, '/').last().unwrap();
    Some(std::fs::read(folder.join(file)).map_or((404, Vec::new()), |bytes| (200, bytes)))
}

#[tokio::test]
async fn a_corrupt_download_is_refused_and_tried_again_and_a_sound_one_is_kept() {
    let (folder, mended) = (real_model().await, Arc::new(AtomicBool::new(false)));
    let is_mended = mended.clone();
    let hub = Scripted::start(move |request| match is_mended.load(Ordering::Relaxed) {
        true => hub_file(&folder, request),
        false => Some((200, b"<html>".into())),
    })
    .await;
    let arguments = ["--model", "default", "--model-dir", "models"];
    let mut dev = dev_with(&shop(), &arguments, |command| _ = command.env("HF_ENDPOINT", &hub.url)).await;
    let answer = select(&dev, "the weather forecast").await;
    assert_eq!((&answer["pick"], &answer["model"]), (&json!("weather"), &json!("keywords")));
    assert!(answer["notice"].as_str().unwrap().contains("checksum"), "{answer}");

    mended.store(true, Ordering::Relaxed);
    eventually("the model arrives", async || (select(&dev, "will it rain?").await["pick"] == "weather").then_some(()))
        .await;
    let requests = hub.received().len();
    dev.restart().await;
    assert_eq!(select(&dev, "will it rain?").await["pick"], "weather");
    assert_eq!(hub.received().len(), requests);
}

#[tokio::test]
async fn calls_never_wait_for_the_model_and_selections_only_for_a_while() {
    let hub = Scripted::start(|_| None).await;
    let arguments = ["--model", "default", "--model-dir", "models", "--select-warm-up", "1s"];
    let dev = dev_with(&shop(), &arguments, |command| _ = command.env("HF_ENDPOINT", &hub.url)).await;
    call(&dev.client(), "weather", json!({})).await.unwrap();
    assert!(select(&dev, "the weather forecast").await["notice"].as_str().unwrap().contains("still loading"));
}

#[tokio::test]
async fn another_encoder_comes_from_a_folder_or_the_hub() {
    let folder = real_model().await;
    let local = dev_with(&shop(), &["--model", folder.to_str().unwrap()], |_| {}).await;
    assert_eq!(select(&local, "will it rain?").await["pick"], "weather");

    let hub = Scripted::start(move |request| hub_file(&folder, request)).await;
    let arguments = ["--model", "acme/encoder", "--model-dir", "models"];
    let answer = select(
        &dev_with(&shop(), &arguments, |command| _ = command.env("HF_ENDPOINT", &hub.url)).await,
        "will it rain?",
    )
    .await;
    assert_eq!((&answer["pick"], &answer["model"]), (&json!("weather"), &json!("acme/encoder")));
    assert!(hub.received()[0].head.starts_with("GET /acme/encoder/resolve/main/onnx/"));

    let mut wrong = skillway(["dev", "--listen", "127.0.0.1:0", "--model", "./no such folder", "--data", "other"]);
    wrong.current_dir(local.folder.path());
    let wrong = run(wrong, "").await;
    assert!(wrong.code == 2 && wrong.stderr.contains("--model"), "{wrong:?}");
}

/// A bag of words in 256 dimensions, to which "rain" is "weather".
fn embeddings(request: &Received) -> Reply {
    let item = |(index, text): (usize, &Value)| {
        let mut vector = vec![0.0; 256];
        for word in text
            .as_str()
            .unwrap()
            .to_lowercase()
            .replace("rain", "weather")
            .split(|letter: char| !letter.is_alphanumeric())
        {
            vector[word.bytes().fold(7_usize, |hash, byte| (hash * 31 + usize::from(byte)) % 251)] += word.len() as f32;
        }
        json!({"index": index, "embedding": vector})
    };
    let data: Vec<Value> = request.json()["input"].as_array().unwrap().iter().enumerate().rev().map(item).collect();
    Some((200, json!({"data": data}).to_string().into()))
}

#[tokio::test]
async fn an_endpoint_embeds_only_what_changed_across_a_restart_and_its_failure_is_survived() {
    let api =
        Scripted::start(
            |request| if request.body.contains("outage") { Some((503, Vec::new())) } else { embeddings(request) },
        )
        .await;
    let url = format!("{}/v1/", api.url);
    let arguments =
        ["--embeddings-url", &url, "--model", "bag", "--embeddings-api-key", "sesame", "--model-dir", "models"];
    let mut dev = dev_with(&shop(), &arguments, |_| {}).await;
    let answer = select(&dev, "rain").await;
    assert_eq!((&answer["candidates"][0]["name"], &answer["model"]), (&json!("weather"), &json!("bag")));
    let head = &api.received()[0].head;
    assert!(head.starts_with("POST /v1/embeddings ") && head.contains("Bearer sesame"), "{head}");

    let mut skills = shop();
    skills[2]["description"] = json!("Tells tomorrow's weather.");
    file(&dev, "skills.jsonl", lines(&skills));
    dev.restart().await;
    let times_embedded = |text: &str| api.received().iter().filter(|request| request.body.contains(text)).count();
    eventually("the change is embedded", async || (times_embedded("Tells tomorrow") > 0).then_some(())).await;
    assert_eq!(select(&dev, "rain").await["candidates"][0]["name"], "weather");
    assert_eq!((times_embedded("Looks up where"), times_embedded("Tells tomorrow")), (1, 1));

    let answer = select(&dev, "weather outage").await;
    assert_eq!((&answer["candidates"][0]["name"], &answer["model"]), (&json!("weather"), &json!("keywords")));
    assert!(answer["notice"].as_str().unwrap().contains("503"), "{answer}");
}
