//! What every SKILL.md offers: its instructions, its files, and its scripts.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    os::unix::process::ExitStatusExt,
    sync::Arc,
};

use serde::Deserialize;
use serde_json::json;
use skillway_contract::Schema;
use skillway_sdk::{Context, FileReader, SkillError, v1::FileContent};

use super::{Prepared, Runner, interpreter};
use crate::definition::{Entry, Folder};

const PIECE_BYTES: u64 = 1 << 20;

/// The input and output schemas. They name no script, so that adding one does not change the skill's fingerprint.
pub(crate) fn schemas(has_scripts: bool) -> (Option<Schema>, Option<Schema>) {
    let (text, list) = (json!({"type": "string"}), json!({"type": "array", "items": {"type": "string"}}));
    let mut input = json!({"type": "object", "properties": {}});
    let mut output = json!({"type": "object", "properties": {"instructions": text, "files": list}});
    if has_scripts {
        input["additionalProperties"] = false.into();
        input["properties"] = json!({
            "script": {"type": "string", "description": "A bundled script to run. Leave it out to get the instructions."},
            "args": {"type": "array", "items": text, "description": "The script's command-line arguments."},
            "stdin": {"type": "string", "description": "Text for the script's standard input."},
        });
        output["properties"]["scripts"] = list;
        output["properties"]["exit_code"] = json!({"type": "integer"});
        for key in ["stdout", "stderr", "sandbox"] {
            output["properties"][key] = text.clone();
        }
    }
    (Schema::try_from(input).ok(), Schema::try_from(output).ok())
}

/// Hidden files, such as `.env`, are for the scripts and not for callers.
fn is_public(name: &str) -> bool {
    !name.split('/').any(|step| step.starts_with('.'))
}

fn bundled_files(folder: &Folder) -> Vec<String> {
    folder
        .files
        .names
        .iter()
        .filter(|name| is_public(name) && !name.eq_ignore_ascii_case("skill.md"))
        .cloned()
        .collect()
}

pub(super) fn instructions(folder: &Folder) -> String {
    let mut result = json!({"instructions": folder.instructions, "files": bundled_files(folder)});
    if let Entry::BundledScripts(scripts) = &folder.code.entry {
        result["scripts"] = json!(scripts);
    }
    result.to_string()
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
pub(super) struct ScriptCall {
    script: String,
    args: Vec<String>,
    stdin: String,
}

pub(super) fn script_asked_for(folder: &Folder, arguments: &str) -> Result<Option<ScriptCall>, SkillError> {
    let Entry::BundledScripts(scripts) = &folder.code.entry else { return Ok(None) };
    let call: ScriptCall = serde_json::from_str(arguments)?;
    if call == ScriptCall::default() {
        return Ok(None);
    }
    if call.args.iter().any(|argument| argument.contains('\0') || argument.len() >= 128 << 10) {
        return Err(SkillError::new("an argument must be under 128 KiB and have no NUL; send such text as `stdin`"));
    }
    let asked = call.script.trim_start_matches("./");
    match [asked.to_owned(), format!("scripts/{asked}")].into_iter().find(|name| scripts.contains(name)) {
        Some(script) => Ok(Some(ScriptCall { script, ..call })),
        None => {
            Err(SkillError::new(format!("`script` must be one of {}", scripts.join(", "))).with_code("NO_SUCH_SCRIPT"))
        }
    }
}

impl Runner {
    /// A script that fails is still a result, since its exit code and stderr are what the caller asked for.
    pub(super) async fn run_bundled(
        &self,
        prepared: &Prepared,
        call: ScriptCall,
        context: &Context,
    ) -> Result<String, SkillError> {
        let mut launch = interpreter::launch(&call.script, true, prepared).map_err(SkillError::new)?;
        // Such scripts are written to be run from their folder, and import from it.
        launch.env.push(("PYTHONPATH".into(), prepared.code.as_os_str().into()));
        launch.args.extend(call.args.into_iter().map(Into::into));
        let finished = self.run_once(launch, &call.stdin, context).await?;
        let exit_code = finished.status.code().or(finished.status.signal().map(|signal| 128 + signal));
        let mut result = json!({"exit_code": exit_code, "stdout": String::from_utf8_lossy(&finished.stdout), "stderr": finished.stderr});
        if let Some(denial) = self.denial_in(finished.last_words(), prepared).filter(|_| !finished.status.success()) {
            result["sandbox"] = denial.message(&self.policy).into();
        }
        Ok(result.to_string())
    }
}

pub(super) struct Reader(pub Arc<Folder>);

impl FileReader for Reader {
    fn read(&self, path: &str, offset: u64) -> io::Result<FileContent> {
        let Self(folder) = self;
        match path.trim_start_matches("./") {
            "" => {
                let instructions = io::Cursor::new(folder.instructions.as_deref().unwrap_or_default());
                Ok(FileContent { files: bundled_files(folder), ..piece(instructions, offset)? })
            }
            name if is_public(name) => piece(File::open(folder.files.real_path(name)?)?, offset),
            name => Err(io::Error::new(io::ErrorKind::NotFound, format!("the skill has no file {name:?}"))),
        }
    }
}

fn piece(mut source: impl Read + Seek, offset: u64) -> io::Result<FileContent> {
    let (size, mut data) = (source.seek(SeekFrom::End(0))?, Vec::new());
    source.seek(SeekFrom::Start(offset.min(size)))?;
    source.take(PIECE_BYTES).read_to_end(&mut data)?;
    Ok(FileContent { data, size, files: Vec::new() })
}
