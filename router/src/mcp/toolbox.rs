//! The few tools that stand for a large catalogue: find, call, read and plan.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use skillway_contract::{Schema, json::Json};
use skillway_proto::{
    MeshError, Reason,
    v1::{self, PlanStatus, StepState, run_plan_response::Event},
};
use skillway_transport::random_id;

use super::{
    call::{Notices, Resumed, ToolCall},
    content::ToolResult,
};
use crate::{
    grpc::listing,
    plan::Plan,
    report::error_json,
    selecting,
    tools::{self, CALL, FIND, READ, object, text},
};

/// The definition of the tool with this name.
pub(super) fn definition(name: &str) -> Value {
    let string = |description: &str| json!({"type": "string", "description": description});
    let strings = |description: &str| json!({"type": "array", "items": {"type": "string"}, "description": description});
    let skill = string("The skill's name.");
    let (description, properties, required) = match name {
        FIND => (
            "Finds the skills for a task, among many more than are listed as tools. Returns the best pick, or null if \
             none fits, and a shortlist with each skill's input schema. Then use call_skill.",
            json!({"request": string("The task, in plain words."), "tags": strings("Only skills with one of these tags.")}),
            json!(["request"]),
        ),
        CALL => (
            "Calls a skill that find_skills returned.",
            json!({"name": skill, "arguments": {"type": "object", "description": "They must fit the skill's input schema."}}),
            json!(["name"]),
        ),
        READ => (
            "Reads a skill's instructions, or one of the files that they mention.",
            json!({
                "name": skill,
                "path": string("A file in the skill's folder. Leave it out for the instructions."),
                "offset": {"type": "integer", "minimum": 0, "description": "The first byte to read."},
            }),
            json!(["name"]),
        ),
        _ => {
            let step = json!({"type": "object", "required": ["skill"], "properties": {
                "id": string("The step's name; by default its skill's."),
                "skill": skill,
                "arguments": {"type": "object"},
                "after": strings("Steps to wait for although their results are not used."),
                "on_failure": {"type": "string", "enum": ["abort", "skip"]},
            }});
            (
                "Runs several skills as one graph, checked before anything runs. In arguments, {\"$from\": \"STEP/field\"} \
                 stands for a part of an earlier result. Or give `want` in place of `steps` to have the steps worked out.",
                json!({
                    "steps": {"type": "array", "items": step},
                    "want": strings("The result fields that are wanted."),
                    "using": strings("With `want`: skills that may be used although they have side effects."),
                    "input": {"type": "object", "description": "The fields at hand, which \"input/field\" refers to."},
                    "output": {"type": "object", "description": "What to return, with references."},
                    "dry_run": {"type": "boolean", "description": "Only check the plan."},
                    "key": string("From an earlier try that stopped, to go on without repeating its writes."),
                }),
                json!([]),
            )
        }
    };
    json!({
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": required},
        "annotations": {"readOnlyHint": name == FIND || name == READ},
    })
}

pub(super) async fn run(call: &ToolCall, resumed: &mut Resumed, notices: &Notices) -> ToolResult {
    let result = match call.params.name.as_str() {
        FIND => find(call).await,
        CALL => call_skill(call, resumed, notices).await,
        READ => read(call).await,
        _ => plan(call, resumed, notices).await,
    };
    result.unwrap_or_else(|error| ToolResult::failed(&error))
}

fn invalid(cause: impl ToString) -> MeshError {
    MeshError::new(Reason::InvalidArguments, cause.to_string())
}

async fn find(call: &ToolCall) -> Result<ToolResult, MeshError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        request: String,
        tags: Option<Vec<String>>,
    }
    let (mesh, Arguments { request, tags }) =
        (&call.front.path.mesh, serde_json::from_str(call.arguments()).map_err(invalid)?);
    let request = v1::SelectRequest { text: request, tags: tags.unwrap_or_default(), ..Default::default() };
    let selection = selecting::select(mesh, call.caller.clone(), request).await?;
    let describe = |candidate: &v1::Candidate| {
        let skill = mesh.catalogue.find(&candidate.name, &call.caller).ok()?;
        let contract = &skill.form.contract;
        Some(object([
            ("name", text(candidate.name.clone())),
            ("score", Json::Number(candidate.score.to_string().into())),
            ("description", text(tools::description(contract))),
            ("input_schema", contract.input_schema.as_ref().map_or(object([]), Schema::to_json).to_static()),
            ("needs_approval", Json::Bool(call.caller.needs_approval(mesh, contract))),
        ]))
    };
    let pick = if selection.pick.is_empty() { Json::Null } else { text(selection.pick.clone()) };
    let candidates = Json::Array(selection.candidates.iter().filter_map(describe).collect());
    Ok(ToolResult::json(&object([("pick", pick), ("candidates", candidates)])))
}

async fn call_skill(call: &ToolCall, resumed: &Resumed, notices: &Notices) -> Result<ToolResult, MeshError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        name: String,
        arguments: Option<Box<RawValue>>,
    }
    let Arguments { name, arguments } = serde_json::from_str(call.arguments()).map_err(invalid)?;
    let arguments = arguments.map(|arguments| arguments.get().to_owned()).unwrap_or_default();
    Ok(call.tool_result(call.invoke(name.clone(), arguments, resumed, notices).await, &name).await)
}

async fn read(call: &ToolCall) -> Result<ToolResult, MeshError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        name: String,
        path: Option<String>,
        offset: Option<u64>,
    }
    let Arguments { name, path, offset } = serde_json::from_str(call.arguments()).map_err(invalid)?;
    let known = tools::contract_of(&call.front.path.mesh, &name).filter(|contract| call.caller.may_call(contract));
    let (name, offset) = (known.map_or(name, |contract| contract.name.clone()), offset.unwrap_or_default());
    let request = v1::ReadSkillRequest { name, path: path.unwrap_or_default(), offset };
    let content = listing::read(&call.front.path, &call.caller, request).await?.content.unwrap_or_default();
    // A piece may end inside a character.
    let words = content.data.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let end = offset + words.len() as u64;
    if words.len() < content.data.len() && (words.is_empty() || content.data.len() - words.len() >= char::MAX_LEN_UTF8)
    {
        return Err(invalid("the file is not UTF-8 text"));
    }
    let more = (end < content.size).then(|| format!("The file has {} bytes; read on from offset {end}.", content.size));
    let files = (!content.files.is_empty()).then(|| format!("Files: {}", json!(content.files)));
    Ok(more.into_iter().chain(files).fold(ToolResult::text(words.to_owned()), ToolResult::with_note))
}

async fn plan(call: &ToolCall, resumed: &mut Resumed, notices: &Notices) -> Result<ToolResult, MeshError> {
    let (arguments, own) = (Json::parse(call.arguments()).map_err(invalid)?, call.request());
    let dry_run = match arguments.get("dry_run") {
        None | Some(Json::Null) => false,
        Some(Json::Bool(dry_run)) => *dry_run,
        Some(_) => return Err(invalid("`dry_run` must be true or false")),
    };
    // Without a key, the try after an approval would repeat the writes before it.
    let given = [
        own.idempotency_key.as_str(),
        &resumed.plan_key,
        arguments.get("key").and_then(Json::as_str).unwrap_or_default(),
    ];
    let key = given.iter().find(|key| !key.is_empty()).map_or_else(random_id, |key| (*key).to_owned());
    resumed.plan_key = key;
    let written = arguments.members().iter().filter(|(key, _)| key != "dry_run" && key != "key");
    let request = v1::RunPlanRequest {
        plan_json: Json::Object(written.cloned().collect()).to_string(),
        dry_run,
        idempotency_key: resumed.plan_key.clone(),
        user: own.user,
        conversation: own.conversation,
        credentials: own.credentials,
        labels: own.labels,
        timeout_ms: 0,
    };
    let (progress, count) = (call.progress(notices), AtomicU32::new(1));
    let listener = Arc::new(move |event| {
        if let (Some(progress), Event::Step(step)) = (&progress, event) {
            let message = format!("{}: {}", step.id, step.state().label());
            progress.report(v1::Progress { done: count.fetch_add(1, Ordering::Relaxed).into(), total: 0.0, message });
        }
    });
    let report = Plan::check(&call.front.path, call.envelope.clone(), None, request).await?.run(listener).await;
    let value = |text: &str| Json::parse(text).map(|value| value.to_static()).unwrap_or_default();
    let step = |step: &v1::PlanStep| {
        let detail = match (&step.error, step.state()) {
            (Some(error), _) => ("error", value(&error_json(error).to_string())),
            (None, StepState::Succeeded) => ("output", value(&step.output_json)),
            (None, _) => ("needs_approval", Json::Bool(step.needs_approval)),
        };
        let names = [("id", step.id.clone()), ("skill", step.skill.clone()), ("state", step.state().label())];
        let [id, skill, state] = names.map(|(key, name)| (key, text(name)));
        object([id, skill, state, ("fallback", Json::Bool(step.fallback)), detail])
    };
    let shown = object([
        ("status", text(report.status().label())),
        ("output", value(&report.output_json)),
        ("error", report.error.as_ref().map_or(Json::Null, |error| value(&error_json(error).to_string()))),
        ("steps", Json::Array(report.steps.iter().map(step).collect())),
    ]);
    let stopped = report.status() == PlanStatus::NeedsApproval;
    let mut open = report.steps.iter().flat_map(|step| &step.error).map(|error| error.approval_id.clone());
    let approval_id = open.find(|id| stopped && !id.is_empty()).unwrap_or_default();
    Ok(ToolResult::json(&shown).marked(stopped || report.status() == PlanStatus::Failed, approval_id))
}
