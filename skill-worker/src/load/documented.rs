//! The layout with a SKILL.md that has `parameters`, beside `run.py`.

use skillway_contract::{
    Contract, Schema, compile,
    json::Json,
    manifest::{Document, FileError, read_text},
};

use super::{
    Files,
    discover::Place,
    draft::{Draft, Raw},
    skill_md::SkillMd,
};
use crate::definition::{Code, Entry, Runtime};

const ENTRY: &str = "run.py";
const SCHEMA: &str = "schema.json";
/// A dependency of one of these names is a program to have installed; any other is a skill.
const RUNTIMES: [&str; 12] =
    ["python", "python3", "node", "nodejs", "bash", "sh", "ruby", "perl", "java", "go", "deno", "bun"];

pub(super) fn is_meant(place: &Place, files: &Files, doc: Option<&SkillMd>) -> bool {
    place.listed.is_some()
        || files.has(ENTRY) && doc.is_some_and(|doc| files.has(SCHEMA) || doc.front.has("/parameters"))
}

pub(super) fn read(place: &Place, files: &Files, doc: Option<&SkillMd>) -> Result<(Contract, Code), FileError> {
    let listed = place.listed.as_ref();
    let (mut contract, runtimes) = match (doc, listed.and_then(|listed| listed.name.as_ref())) {
        (Some(doc), _) => read_front_matter(doc)?,
        (None, Some(name)) => (Contract::named(super::legal_name(name)), Vec::new()),
        (None, None) => return Err(FileError::new(&files.root, None, "manifest.json gives it no `name` and no `doc`")),
    };
    let schema = listed.and_then(|listed| listed.schema.as_deref()).unwrap_or(SCHEMA);
    if files.has(schema) {
        let file = files.root.join(schema);
        let mut document = Document::from_json(&file, &read_text(&file)?, 1)?;
        let source = document.clone();
        contract.output_schema = document.take("outputs")?;
        contract.input_schema = Some(document.read::<Schema>()?);
        compile(&contract).map_err(|problem| {
            let pointer = problem.pointer.replacen("/input_schema", "", 1).replacen("/output_schema", "/outputs", 1);
            source.error(&pointer, problem.message)
        })?;
    }
    let entry = listed.map_or(ENTRY, |listed| &listed.entry).to_owned();
    let entry = if entry.ends_with(".py") { Entry::Keywords(entry) } else { Entry::Command(vec![entry]) };
    Ok((contract, Code { entry, runtimes, ..Code::default() }))
}

fn read_front_matter(doc: &SkillMd) -> Result<(Contract, Vec<Runtime>), FileError> {
    let mut front = doc.front.clone();
    let (mut skills, mut runtimes) = (Vec::new(), Vec::new());
    for (index, text) in front.take::<Vec<String>>("dependencies")?.unwrap_or_default().iter().enumerate() {
        let (name, range) = text.split_at(text.find(|next: char| " <>=^~@".contains(next)).unwrap_or(text.len()));
        let range = range.trim_start_matches([' ', '@']).replace("==", "=");
        if RUNTIMES.contains(&name.to_lowercase().as_str()) {
            let versions = if range.is_empty() { "*" } else { &range }.parse();
            let versions =
                versions.map_err(|error| doc.front.error(&format!("/dependencies/{index}"), format!("{error}")))?;
            runtimes.push(Runtime { program: name.to_lowercase().replace("nodejs", "node"), versions });
        } else {
            skills.push(if range.is_empty() { name.to_owned() } else { format!("{name}@{range}") });
        }
    }
    let schema = front.take::<Raw>("parameters")?.map(|parameters| schema_of(&parameters, &doc.front)).transpose()?;
    let mut draft: Draft = doc.draft().set("input_schema", "/parameters", &schema);
    for key in ["side_effects", "timeout"] {
        draft = draft.set(key, &format!("/{key}"), &front.take::<Raw>(key)?);
    }
    Ok((
        draft.set("dependencies", "/dependencies", &Some(skills).filter(|skills| !skills.is_empty())).contract()?,
        runtimes,
    ))
}

/// Each parameter is a schema, but for its `required`, which is a boolean.
fn schema_of(parameters: &Raw, front: &Document) -> Result<Schema, FileError> {
    let Ok(Json::Object(mut properties)) = Json::parse(parameters.get()) else {
        return Err(front.error("/parameters", "write each parameter as a key, with its `type` under it"));
    };
    let mut required = Vec::new();
    for (name, parameter) in &mut properties {
        if let Json::Object(keys) = parameter {
            let flags = keys.extract_if(.., |(key, value)| key == "required" && matches!(value, Json::Bool(_)));
            required.extend(flags.filter(|(_, flag)| *flag == Json::Bool(true)).map(|_| Json::String(name.clone())));
        }
    }
    let (required, properties) = (Json::Array(required), Json::Object(properties));
    let schema = format!(r#"{{"type":"object","required":{required},"properties":{properties}}}"#);
    schema.parse().map_err(|problem| front.error("/parameters", format!("{problem}")))
}
