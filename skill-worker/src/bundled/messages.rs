use std::{fs, io::Write, path::Path, time::SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillway_sdk::{Context, SkillError};

/// Sends a text message to someone, by putting it in the workspace's outbox.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Message {
    /// Who it is for.
    #[schemars(length(min = 1, max = 320))]
    to: String,
    /// What it says.
    #[schemars(length(min = 1, max = 10_000))]
    text: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Sent {
    to: String,
    /// The message's file in the workspace.
    file: String,
}

pub(super) fn send(workspace: &Path, Message { to, text }: Message, context: &Context) -> Result<Sent, SkillError> {
    let outbox = workspace.join("outbox");
    fs::create_dir_all(&outbox)?;
    let sent_at = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let mut file = tempfile::Builder::new().prefix("message-").suffix(".json").tempfile_in(outbox)?;
    writeln!(file, "{}", serde_json::json!({"format": 1, "to": to, "text": text, "sent_at": sent_at}))?;
    let (_, path) = file.keep()?;
    context.side_effect("send:message");
    Ok(Sent { to, file: path.strip_prefix(workspace)?.display().to_string() })
}
