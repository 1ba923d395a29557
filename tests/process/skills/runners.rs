//! Scripts, programs and Python functions.

use std::sync::{Arc, Mutex};

use serde_json::json;
use skillway_sdk::{Call, Reason};

use super::{Project, ask, logs};
use crate::harness::eventually;

#[tokio::test]
async fn numbers_keep_their_digits_through_every_runner() {
    let project = Project::new()
        .skill("script", "", "main.sh", "cat")
        .function(
            "function",
            "validators: [skill.py:check]",
            "def main(params): return params\ndef check(result): pass",
        )
        .file("skills/program/skill.yaml", "name: program\nside_effects: []\nrun: [cat, '-']");
    let dev = project.serve(&[]).await;
    let text = r#"{"id":9007199254740993,"long":[123456789012345678901234567890,0.10000000000000000001,1.10,1E400]}"#;
    for skill in ["script", "function", "program"] {
        assert_eq!(dev.client().invoke(Call::json(skill, text)).await.unwrap().output_json, text, "{skill}");
    }
}

#[tokio::test]
async fn scripts_run_by_extension_or_shebang_from_any_path() {
    let project = Project::new()
        .skill("node", "", "main.js", "console.log(JSON.stringify('node'))")
        .skill("shebang", "", "tool", "#!/usr/bin/env python3\r\nprint('\"python\"')\r\n")
        .file("skills/我的 技能/skill.yaml", "name: 查询\nside_effects: []\nrun: [sh, 主 程序.sh, '$(id) *']")
        .file("skills/我的 技能/主 程序.sh", r#"printf '"%s"' "$1""#);
    let dev = project.serve(&[]).await;
    for (skill, printed) in [("node", "node"), ("shebang", "python"), ("查询", "$(id) *")] {
        assert_eq!(ask(&dev, skill, json!({})).await.unwrap(), printed);
    }
}

#[tokio::test]
async fn a_skills_own_error_reaches_the_caller_and_a_crash_only_the_log() {
    let schema = "output_schema: {type: object, required: [total]}";
    let project = Project::new()
        .skill("exits", schema, "main.py", "import sys; sys.exit('order not found')")
        .skill("prints", schema, "main.sh", r#"echo '{"error": "order not found", "code": "GONE"}'; exit 3"#)
        .function("raises", schema, "from agent_skills import *\ndef main(): raise SkillError('order not found')")
        .skill("crashes", "", "main.py", "raise ValueError('private ' + 'one')")
        .function("throws", "", "def main(): raise ValueError('private ' + 'two')")
        .function("dies", "", "import os\ndef main(params): return os._exit(9) if params else 'alive'")
        .skill("babbles", "", "main.sh", "echo private");
    let dev = project.serve(&[]).await;
    for skill in ["exits", "prints", "raises"] {
        let error = ask(&dev, skill, json!({})).await.unwrap_err();
        assert!(error.is(Reason::SkillError) && error.message == "order not found", "{skill}: {error}");
    }
    assert_eq!(ask(&dev, "prints", json!({})).await.unwrap_err().skill_code, "GONE");
    for skill in ["crashes", "throws", "dies", "babbles"] {
        let error = ask(&dev, skill, json!({"die": true})).await.unwrap_err();
        assert!(!error.is(Reason::SkillError) && !error.run_id.is_empty(), "{skill}: {error}");
        assert!(!format!("{error:?}").contains("private"), "{skill}: {error}");
    }
    logs(&dev, "private one").await;
    logs(&dev, "private two").await;
    logs(&dev, "skills/throws/skill.py").await;
    assert_eq!(ask(&dev, "dies", json!({})).await.unwrap(), "alive");
}

#[tokio::test]
async fn both_kinds_get_the_context_and_report_progress() {
    let function = "
async def main(params, context):
    print('noise')
    context.progress(1, 2, 'half')
    return {'user': context.user, 'credentials': context['credentials']}";
    let script =
        r#"echo '::skillway {"progress": {"done": 1, "total": 2, "message": "half"}}' >&2; echo "$SKILLWAY_CONTEXT""#;
    let project =
        Project::new().function("function", "credentials: [key]", function).skill("script", "", "main.sh", script);
    let dev = project.serve(&["--grant=script=credential:key"]).await;
    for skill in ["function", "script"] {
        let reports = Arc::new(Mutex::new(Vec::new()));
        let seen = reports.clone();
        let call = Call::json(skill, "{}").user("u1").credential("key", "k").credential("other", "o");
        let call = call.on_progress(move |progress| seen.lock().unwrap().push(progress.message));
        let context: serde_json::Value = dev.client().invoke(call).await.unwrap().output().unwrap();
        assert_eq!((&context["user"], &context["credentials"]), (&json!("u1"), &json!({"key": "k"})), "{skill}");
        assert_eq!(*reports.lock().unwrap(), ["half"], "{skill}");
    }
}

#[tokio::test]
async fn events_side_effects_tokens_and_metrics_reach_the_workers_reply() {
    let function = "def main(_, context): context.emit('go'); context.side_effect('read:x'); context.used_tokens(3, 4); context.metric('m', 2)";
    let reports = [
        r#"{"event":"go"}"#,
        r#"{"side_effect":"read:x"}"#,
        r#"{"tokens":{"input":3,"output":4}}"#,
        r#"{"metric":{"name":"m","value":2}}"#,
    ];
    let script = reports.map(|report| format!("echo '::skillway {report}' >&2\n")).concat() + "echo null";
    let project = Project::new().function("function", "", function).skill("script", "", "main.sh", &script);
    let paths = vec![project.path("skills").display().to_string()];
    let skills =
        skillway_skill_worker::load(skillway_skill_worker::Options { paths, ..Default::default() }).await.unwrap();
    assert_eq!(skills.len(), 2);
    for skill in skills {
        let context = skillway_sdk::Context::default();
        skill.run("{}", context.clone()).await.unwrap();
        let reports = context.reports();
        assert_eq!((reports.state_events, reports.side_effects), (vec!["go".into()], vec!["read:x".into()]));
        assert_eq!(reports.token_use.map(|tokens| (tokens.input, tokens.output)), Some((3, 4)));
        assert_eq!(reports.metrics["m"], 2.0);
    }
}

#[tokio::test]
async fn a_validator_withholds_a_result_as_an_assertion_would() {
    let validator = "def check(result, context): assert result['count'] >= 0, 'negative stock'";
    let manifest = "validators: [validator.py:check]";
    let project = Project::new()
        .function("function", manifest, "def main(params, context): return params")
        .skill("script", manifest, "main.sh", "cat")
        .file("skills/function/validator.py", validator)
        .file("skills/script/validator.py", validator);
    let dev = project.serve(&[]).await;
    for skill in ["function", "script"] {
        assert_eq!(ask(&dev, skill, json!({"count": 7})).await.unwrap(), json!({"count": 7}));
        let error = ask(&dev, skill, json!({"count": -1})).await.unwrap_err();
        assert!(error.is(Reason::AssertionFailed) && error.message.contains("negative stock"), "{error}");
    }
}

#[tokio::test]
async fn code_loads_on_first_use_stays_warm_and_has_its_hooks_run() {
    let code = "
import time
from pathlib import Path
from agent_skills import SkillError
calls = []
def load(): calls.append('loaded'); Path('loaded').touch()
def failed(error, context): Path('failed').write_text(error)
def late(context): Path('late').write_text(str(context.request_params))
def main(params):
    if 'fail' in params: raise SkillError('no')
    if 'hang' in params: time.sleep(300)
    calls.append('call')
    return calls";
    let manifest = "side_effects: [write:files]\ntimeout: 3s
hooks: {on_load: skill.py:load, on_error: skill.py:failed, on_timeout: skill.py:late}";
    let dev = Project::new().function("hooked", manifest, code).serve(&[]).await;
    let written = |name: &str| std::fs::read_to_string(dev.folder.path().join("work").join(name)).ok();
    assert_eq!(written("loaded"), None);
    ask(&dev, "hooked", json!({})).await.unwrap();
    assert_eq!(ask(&dev, "hooked", json!({})).await.unwrap(), json!(["loaded", "call", "call"]));
    ask(&dev, "hooked", json!({"fail": 1})).await.unwrap_err();
    assert_eq!(written("failed").unwrap(), "no");
    assert!(ask(&dev, "hooked", json!({"hang": 1})).await.unwrap_err().is(Reason::Timeout));
    eventually("on_timeout has run", async || written("late").filter(|text| text == "{'hang': 1}")).await;
}

#[tokio::test]
async fn two_skills_get_clashing_requirements_from_cached_environments() {
    let mut project =
        Project::new().function("broken", "timeout: 2m", "").file("skills/broken/requirements.txt", "./missing.whl");
    for (name, version) in [("old", "1.0"), ("new", "2.0")] {
        project = project.function(name, "timeout: 2m", "import sample\ndef main(): return sample.VERSION").file(
            &format!("skills/{name}/requirements.txt"),
            format!("--no-index\n./sample-{version}-py3-none-any.whl\n"),
        );
        let mut wheel = std::process::Command::new("python3");
        wheel.args(["-c", include_str!("fixtures/wheel.py"), version]).current_dir(project.path("skills").join(name));
        assert!(wheel.status().unwrap().success());
    }
    let mut dev = project.serve(&[]).await;
    let (old, new) = tokio::join!(ask(&dev, "old", json!({})), ask(&dev, "new", json!({})));
    assert_eq!((old.unwrap(), new.unwrap()), (json!("1.0"), json!("2.0")));
    dev.process.stop().await;
    dev.restart().await;
    assert_eq!(ask(&dev, "old", json!({})).await.unwrap(), "1.0");
    assert_eq!(dev.process.stderr().matches("installing the requirements").count(), 2);
    assert_eq!(ask(&dev, "broken", json!({})).await.unwrap_err().skill_code, "INSTALL_FAILED");
}
