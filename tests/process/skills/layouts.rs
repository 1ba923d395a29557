//! The layouts that teams already write.

use serde_json::json;
use skillway_sdk::{Call, Reason};

use super::{Project, ask};

#[tokio::test]
async fn a_documented_skill_is_called_with_keywords() {
    let front = "---\nname: shout\nversion: 1.1\ndescription: Shouts.\nparameters:
  text: {type: string, required: true}\n  times: {type: integer, required: false, default: 2}
dependencies: [python >= 3.8]\n---\nCall it.";
    let code = "from os.path import join\ndef _help(): pass
def shout(text, times): return {'ok': True, 'said': text.upper() * times} if text else {'ok': False, 'error': 'no text'}";
    let listing =
        r#"{"skills": [{"name": "halve", "entry": "h/code.py", "schema": "h/in.json", "doc": "h/SKILL.md"}]}"#;
    let project = Project::new()
        .file("skills/shout/SKILL.md", front)
        .file("skills/shout/run.py", code)
        .file("skills/shout/requirements.txt", "")
        .file("skills/future/SKILL.md", front.replace("shout", "future").replace("3.8", "9"))
        .file("skills/future/run.py", code)
        .file("skills/manifest.json", listing)
        .file("skills/h/SKILL.md", "---\nname: halve\ndescription: Halves.\n---\n")
        .file("skills/h/in.json", r#"{"required": ["n"], "outputs": {"properties": {"half": {"type": "integer"}}}}"#)
        .file("skills/h/code.py", "def other(): pass\ndef main(n): return {'half': n / 2}");
    let dev = project.serve(&["--declare=*=read:files"]).await;
    assert_eq!(ask(&dev, "shout", json!({"text": "a"})).await.unwrap()["said"], "AA");
    assert_eq!(ask(&dev, "shout", json!({"text": ""})).await.unwrap_err().message, "no text");
    assert!(ask(&dev, "shout", json!({})).await.unwrap_err().is(Reason::InvalidArguments));
    assert!(ask(&dev, "future", json!({"text": "a"})).await.unwrap_err().message.contains("needs python >=9"));
    assert_eq!(ask(&dev, "halve", json!({"n": 4})).await.unwrap()["half"], 2.0);
    assert!(ask(&dev, "halve", json!({"n": 3})).await.unwrap_err().is(Reason::SchemaViolation));
}

#[tokio::test]
async fn a_triggered_skill_returns_skill_results() {
    let manifest = "name: seats\ntrigger: {intents: [travel], entities_required: [train]}
execute: {entry: skill.py:find, timeout: 5}\nvalidators: [validator.py:check]
permissions:\n  - scope: seats:read\n  - require_auth: true\nretry: {max_attempts: 2, backoff: 0.5}";
    let code = "from agent_skills import SkillResult
def find(params, context):
    if params['train'] == 0: return SkillResult(success=False, error='no such train', fallback='Sorry')
    return SkillResult(success=True, data={'seats': params['train'], 'token': context.get('user_token')})";
    let validator = "from agent_skills import SkillResult
def check(result, context):
    return result if 0 < result.data['seats'] == context['request_params']['train'] else SkillResult(False, error='odd')";
    let project = Project::new().file("skills/s/skill.yaml", manifest).file("skills/s/skill.py", code);
    let dev = project
        .file("skills/s/validator.py", validator)
        .serve(&["--allow=*", "--grant=seats=credential:user_token"])
        .await;
    assert_eq!(dev.client().list_skills(&["travel".into()]).await.unwrap().len(), 1);
    let answer =
        dev.client().invoke(Call::json("seats", r#"{"train":7}"#).credential("user_token", "t")).await.unwrap();
    assert_eq!(answer.output_json, r#"{"seats":7,"token":"t"}"#);
    let error = ask(&dev, "seats", json!({"train": 0})).await.unwrap_err();
    assert_eq!((error.message.as_str(), error.fallback_message.as_str()), ("no such train", "Sorry"));
    assert!(ask(&dev, "seats", json!({"train": -1})).await.unwrap_err().is(Reason::AssertionFailed));
    assert!(ask(&dev, "seats", json!({})).await.unwrap_err().is(Reason::InvalidArguments));
}

#[tokio::test]
async fn a_contracted_skill_runs_its_main_and_its_mistakes_keep_their_lines() {
    let manifest = "name: greet\ncontract:\n  side_effects: []\n  input_schema:\n    required: [who]
lifecycle: {on_load: load, status: active, deprecation_period_days: 30}";
    let code =
        "words = []\ndef load(): words.append('hello')\ndef main(params, context): return words + [params['who']]";
    let project = Project::new().file("skills/greet/skill.yaml", manifest).file("skills/greet/skill.py", code);
    let project = project.file("wrong/skill.yaml", manifest.replace("[who]", "5")).file("wrong/skill.py", code);
    assert_eq!(project.command(&["check", "wrong"]).await.json()["errors"][0]["line"], 5);
    let dev = project.serve(&[]).await;
    assert_eq!(ask(&dev, "greet", json!({"who": "you"})).await.unwrap(), json!(["hello", "you"]));
}

#[tokio::test]
async fn a_contracted_skill_moves_through_its_states_and_feeds_a_plan() {
    let manifest = "name: pick
contract:
  side_effects: ['read:database', 'write:cache']
  input_schema: {required: [colour], properties: {colour: {type: string}}}
  output_schema: {required: [trail], properties: {trail: {type: array}}}
state_machine:
  initial_state: idle
  states: {idle: {on_exit: leave}, busy: {on_enter: enter}, done: {}}
  transitions:
    - {from: idle, on: start, when: \"input.colour != ''\", to: busy}
    - {from: busy, on: finish, to: done}
observability: {metrics: [{name: picks, type: counter}], tracing: true, logging_level: INFO}
assertions: [{name: not_black, expression: \"input.colour != 'black'\", severity: critical}]";
    let code = "trail = []\ndef leave(): trail.append('left')\ndef enter(context): trail.append('entered')
def main(params, context):
    trail.clear()
    context.emit('start')
    if params['colour'] != 'grey': context.emit('finish')
    return {'trail': trail}";
    let join = "input_schema: {required: [trail], properties: {trail: {type: array}}}
output_schema: {required: [story], properties: {story: {type: string}}}";
    let project = Project::new().file("skills/pick/skill.yaml", manifest).file("skills/pick/skill.py", code);
    let dev = project
        .function("join", join, "def main(params): return {'story': ' '.join(params['trail'])}")
        .serve(&[])
        .await;
    let planned = dev.cli(&["plan", "--want=story", r#"--input={"colour":"red"}"#]).await.ok().json();
    assert_eq!(planned["output"]["story"], "left entered");
    for (colour, reason) in
        [("", Reason::StateViolation), ("grey", Reason::StateViolation), ("black", Reason::AssertionFailed)]
    {
        assert!(ask(&dev, "pick", json!({"colour": colour})).await.unwrap_err().is(reason), "{colour}");
    }
}

#[tokio::test]
async fn dependencies_reach_every_runner_and_a_triggered_fallback_the_caller() {
    let manifest =
        "name: triggered\nexecute: {entry: skill.py:main}\ndependencies: [first]\ncost: {estimated_tokens: 30}
fallback:\n  - message: Try later";
    let project = Project::new()
        .skill("first", "", "main.sh", "echo 123456789012345678901234567890")
        .skill("script", "dependencies: [first]", "main.sh", r#"cat "$SKILLWAY_DEPENDENCIES""#)
        .file("skills/t/skill.yaml", manifest)
        .file("skills/t/skill.py", "def main(params, context): return 1 / 0 if params else context['dependencies']");
    let dev = project.serve(&["--declare=triggered=read:stock"]).await;
    for skill in ["script", "triggered"] {
        let answer = dev.client().invoke(Call::json(skill, "{}")).await.unwrap();
        assert_eq!(answer.output_json, r#"{"first":123456789012345678901234567890}"#);
    }
    assert_eq!(ask(&dev, "triggered", json!({"crash": true})).await.unwrap_err().fallback_message, "Try later");
}
