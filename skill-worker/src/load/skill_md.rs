//! SKILL.md, of the Agent Skills specification. What departs from it is a warning.

use std::path::Path;

use serde_json::Value;
use skillway_contract::{
    Contract,
    json::Json,
    manifest::{Document, FileError, read_text},
};

use super::{
    draft::{Draft, Raw},
    front_matter, legal_name,
};

const SPECIFIED_KEYS: [&str; 6] = ["name", "description", "license", "compatibility", "metadata", "allowed-tools"];
const MAX_NAME: usize = 64;
const MAX_DESCRIPTION: usize = 1024;
const MAX_COMPATIBILITY: usize = 500;

pub(super) struct SkillMd {
    pub front: Document,
    pub name: String,
    pub description: String,
    pub body: String,
    fields: Json<'static>,
}

impl SkillMd {
    pub(super) fn read(file: &Path, warnings: &mut Vec<FileError>) -> Result<Self, FileError> {
        let (front, body) = front_matter::split(file, &read_text(file)?, warnings)?;
        let fields = Json::parse(front.read::<Raw>()?.get()).map(|fields| fields.to_static()).unwrap_or_default();
        let mut warn = |pointer: &str, message: &str| warnings.push(front.error(pointer, message));
        let folder = file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();

        let written = text_of(fields.get("name"));
        let name = legal_name(if written.is_empty() { &folder } else { &written });
        let is_word =
            |word: &str| !word.is_empty() && word.chars().all(|next| next.is_alphanumeric() && !next.is_uppercase());
        if written.is_empty() {
            warn("", &format!("there is no `name`, so the skill is named {name} after its folder"));
        } else if !written.split('-').all(is_word) || written.chars().count() > MAX_NAME {
            warn(
                "/name",
                &format!("should be up to {MAX_NAME} lowercase letters, digits and single hyphens; served as {name}"),
            );
        } else if written != folder {
            warn("/name", &format!("should be the name of its folder, {folder:?}"));
        }

        let mut description = text_of(fields.get("description"));
        if description.is_empty() {
            warn("", "there is no `description`, so the first line of the instructions is used");
            let first = body.lines().map(|line| line.trim_start_matches('#').trim()).find(|line| !line.is_empty());
            description = first.unwrap_or_default().chars().take(MAX_DESCRIPTION).collect();
        }
        for (key, most) in [("description", MAX_DESCRIPTION), ("compatibility", MAX_COMPATIBILITY)] {
            if text_of(fields.get(key)).chars().count() > most {
                warn(&format!("/{key}"), &format!("should take {most} characters at most"));
            }
        }
        if fields.get("metadata").is_some_and(|metadata| !matches!(metadata, Json::Object(_))) {
            warn("/metadata", "should be keys and values");
        }
        Ok(Self { front, name, description, body, fields })
    }

    pub(super) fn extra_keys(&self) -> impl Iterator<Item = FileError> {
        let extra = self.fields.members().iter().filter(|(key, _)| !SPECIFIED_KEYS.contains(&key.as_ref()));
        extra.map(|(key, _)| {
            self.front.error(&format!("/{key}"), "is not in the specification; put it under `metadata`")
        })
    }

    pub(super) fn draft(&self) -> Draft {
        let field = |key: &str| self.fields.get(key).or_else(|| self.fields.get("metadata")?.get(key));
        let version = text_of(field("version"));
        let version = version.trim_start_matches('v');
        let version =
            ["", ".0", ".0.0"].iter().find_map(|rest| format!("{version}{rest}").parse::<semver::Version>().ok());
        let tags = text_of(field("tags"));
        let tags: Vec<&str> = tags.split(',').map(str::trim).filter(|tag| !tag.is_empty()).collect();
        Draft::new(self.front.clone())
            .set("name", "/name", &self.name)
            .set("description", "/description", &self.description)
            .set("version", "/version", &version)
            .set("tags", "/tags", &Some(tags).filter(|tags| !tags.is_empty()))
            .set("when_to_use", "/when_to_use", &field("when_to_use").map(|text| Value::from(text_of(Some(text)))))
    }

    pub(super) fn contract(&self) -> Result<Contract, FileError> {
        self.draft().contract()
    }
}

/// The text that the author meant, where YAML has made a number, a list or a mapping of it.
fn text_of(value: Option<&Json<'_>>) -> String {
    match value {
        None | Some(Json::Null) => String::new(),
        Some(Json::String(text)) => text.trim().replace('\u{a0}', " "),
        Some(Json::Array(items)) => items.iter().map(|item| text_of(Some(item))).collect::<Vec<_>>().join(", "),
        Some(Json::Object(members)) => {
            members.iter().map(|(key, value)| format!("{key}: {}", text_of(Some(value)))).collect::<Vec<_>>().join(" ")
        }
        Some(scalar) => scalar.to_string(),
    }
}
