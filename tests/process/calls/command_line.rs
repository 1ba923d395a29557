use serde_json::{Value, json};

use crate::harness::{Dev, Probe, free_port, run, skillway, write};

#[tokio::test]
async fn the_demo_runs_real_skills_outside_the_checkout() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = skillway(["demo", "--json"]);
    command.current_dir(folder.path()).env_remove("SKILLWAY_MODEL");
    let visits: Vec<Value> =
        run(command, "").await.ok().stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let picks: Vec<_> = visits.iter().map(|visit| visit["pick"].as_str().unwrap_or("none")).collect();
    let [convert, order] = ["convert_units", "order_status"];
    assert_eq!(
        picks,
        [convert, convert, order, order, "cancel_order", order, "organize_files", "send_message", "none"]
    );
    let statuses: Vec<_> = visits
        .iter()
        .flat_map(|visit| visit["calls"].as_array().unwrap())
        .map(|call| call["status"].as_str().unwrap())
        .collect();
    assert_eq!(
        statuses,
        ["success", "success", "rejected", "success", "success", "success", "success", "rejected", "success"]
    );
    assert_eq!(visits[1]["calls"][0]["cached"], true);
    assert_eq!(visits[5]["calls"][0]["output"]["status"], "cancelled");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn results_have_the_documented_shape_and_exit_code() {
    let dev = Dev::start(&[]).await;
    let schema = json!({"type": "object", "required": ["text"]});
    let probe = Probe::new(
        json!({"name": "echo", "description": "Says \u{1b}[31mit back", "side_effects": [], "input_schema": schema}),
    );
    let _worker = dev.serve([probe.echo()]).await;

    let listed = dev.cli(&["list"]).await.ok().json();
    assert_eq!((&listed[0]["name"], &listed[0]["input_schema"]), (&json!("echo"), &schema));
    assert!(!run(skillway(["list", "--router", &dev.grpc]), "").await.ok().stdout.contains('\u{1b}'));

    let called =
        dev.cli_with_input(&["call", "echo", "-", "--user", "ann"], "\u{feff}{\r\n\"text\": \"你好\"}\r\n").await.ok();
    assert_eq!(called.stdout.lines().count(), 1);
    let called = called.json();
    assert_eq!(
        [&called["status"], &called["output"], &called["cached"], &called["attempts"]],
        [&json!("success"), &json!({"text": "你好"}), &json!(false), &json!(1)]
    );
    assert_eq!(
        (&*probe.run(1).await.1.run_id, &*probe.run(1).await.1.user),
        (called["run_id"].as_str().unwrap(), "ann")
    );

    let refused = dev.cli(&["call", "echo", "{}"]).await;
    assert_eq!(
        (refused.code, &refused.json()["status"], &refused.json()["error"]["reason"]),
        (1, &json!("rejected"), &json!("INVALID_ARGUMENTS"))
    );
    assert_eq!(dev.cli(&["show", "nothing"]).await.json()["error"]["reason"], "UNKNOWN_SKILL");
    assert_eq!(dev.cli(&["call", "echo", "--timeout", "soon"]).await.code, 2);
    let down = run(skillway(["list", "--router", &format!("127.0.0.1:{}", free_port())]), "").await;
    assert!(down.code == 1 && down.stdout.is_empty() && down.stderr.contains("cannot reach"), "{down:?}");
}

#[tokio::test]
async fn a_flag_beats_a_variable_which_beats_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let [in_file, in_variable, in_flag] = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
    write(
        folder.path(),
        "settings.toml",
        format!("\u{feff}router = [\"{in_file}\"]\r\nmax_payload = \"1MiB\"\r\ntoken = \"hidden\"\r\n"),
    );
    let list = async |variable: &str, flags: &[&str]| {
        let mut command = skillway(["list", "--config", "settings.toml"].iter().chain(flags));
        command.current_dir(folder.path()).env("SKILLWAY_ROUTER", variable);
        run(command, "").await
    };
    assert!(list("", &[]).await.stderr.contains(&in_file));
    assert!(list(&in_variable, &[]).await.stderr.contains(&in_variable));
    assert!(list(&in_variable, &["--router", &in_flag]).await.stderr.contains(&in_flag));
    assert!(!list("", &["--help"]).await.ok().stdout.contains("hidden"));

    write(folder.path(), "settings.toml", "\nmax_paylod = 1\n");
    let mistaken = list("", &[]).await;
    assert_eq!(
        (mistaken.code, mistaken.stderr.trim()),
        (2, "error: settings.toml:2: unknown setting `max_paylod`; the nearest is `max_payload`")
    );
}

#[tokio::test]
async fn without_credentials_no_server_listens_beyond_loopback() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "skills.jsonl", r#"{"name": "a"}"#);
    let servers: [&[&str]; 5] = [
        &["dev", "--data", "data", "--listen", "0.0.0.0:0"],
        &["registry", "--listen", "0.0.0.0:0"],
        &["router", "--listen", "0.0.0.0:0"],
        &["router", "--listen", "127.0.0.1:0", "--http", "0.0.0.0:0"],
        &["worker", "skills.jsonl", "--listen", "0.0.0.0:0"],
    ];
    for arguments in servers {
        let mut command = skillway(arguments);
        command.current_dir(folder.path());
        let ran = run(command, "").await;
        assert!(ran.code == 2 && ran.stderr.contains("skillway token init"), "{arguments:?}: {ran:?}");
    }
}

#[tokio::test]
async fn bench_counts_what_ran_and_repeats_no_side_effect_unasked() {
    let dev = Dev::start(&[]).await;
    let reader = Probe::new(json!({"name": "reader", "side_effects": [], "input_schema": {"required": ["id"]}}));
    let writer = Probe::new(json!({"name": "writer", "side_effects": ["write:notes"]}));
    let _worker = dev.serve([reader.echo(), writer.echo()]).await;

    let report = dev.cli(&["bench", "reader", r#"{"id": 1}"#, "--calls", "50"]).await.ok().json();
    assert_eq!((&report["succeeded"], reader.runs()), (&json!(50), 50));
    assert!(report["latency_ms"]["p50"].as_f64().unwrap() <= report["latency_ms"]["max"].as_f64().unwrap());

    let mistaken = dev.cli(&["bench", "reader", "--calls", "5"]).await;
    assert_eq!((mistaken.code, &mistaken.json()["failures"]["INVALID_ARGUMENTS"]["count"]), (1, &json!(5)));
    assert_eq!(mistaken.json()["latency_ms"], Value::Null);

    assert_eq!((dev.cli(&["bench", "writer"]).await.code, writer.runs()), (2, 0));
    dev.cli(&["bench", "writer", "--calls", "3", "--repeat-side-effects"]).await.ok();
    assert_eq!(writer.runs(), 3);
}

#[tokio::test]
async fn bash_completes_commands() {
    let script = run(skillway(["completions", "bash"]), "").await.ok().stdout;
    let complete = "COMP_WORDS=(skillway roll) COMP_CWORD=1; _skillway skillway roll skillway; echo ${COMPREPLY[@]}";
    let completed = run(std::process::Command::new("bash"), format!("{script}\n{complete}")).await.ok();
    assert_eq!(completed.stdout.trim(), "rollout");
}
