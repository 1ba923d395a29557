//! The `mcpServers` file that MCP clients share.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;
use skillway_contract::manifest::{Document, FileError, read_text};

/// It holds secrets, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub(crate) struct ServerConfig {
    pub name: String,
    pub(super) file: PathBuf,
    pub(super) transport: Transport,
}

#[derive(Clone, PartialEq)]
pub(super) enum Transport {
    Stdio { program: PathBuf, args: Vec<String>, env: BTreeMap<String, String>, folder: PathBuf },
    Http { url: String, headers: BTreeMap<String, String> },
}

/// Other keys are other clients' settings.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    #[serde(alias = "transport")]
    r#type: Option<String>,
    command: Option<String>,
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    cwd: Option<String>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    url: Option<String>,
    headers: BTreeMap<String, Value>,
    disabled: bool,
}

pub(crate) fn read(file: &Path, errors: &mut Vec<FileError>) -> Vec<ServerConfig> {
    let listed = read_text(file).and_then(|text| Document::from_json(file, &text, 1)).and_then(|document| {
        let key = ["mcpServers", "servers"].into_iter().find(|key| document.has(&format!("/{key}")));
        let key =
            key.ok_or_else(|| document.error("", "there is no `mcpServers`; a catalogue's name ends in .jsonl"))?;
        Ok((document.clone().take::<BTreeMap<String, Value>>(key)?.unwrap_or_default(), key, document))
    });
    let Ok((servers, key, document)) = listed.map_err(|error| errors.push(error)) else { return Vec::new() };
    let mut configs = Vec::new();
    for (name, server) in servers {
        let written = Written::deserialize(server).map_err(|error| error.to_string());
        match written.and_then(|written| (!written.disabled).then(|| written.transport(file)).transpose()) {
            Ok(transport) => {
                configs.extend(transport.map(|transport| ServerConfig { name, file: file.to_owned(), transport }))
            }
            Err(message) => errors.push(document.error(&format!("/{key}/{name}"), message)),
        }
    }
    configs
}

impl Written {
    fn transport(self, file: &Path) -> Result<Transport, String> {
        let text = |value: &Value| value.as_str().map_or_else(|| Ok(value.to_string()), expand);
        let texts = |values: BTreeMap<String, Value>| -> Result<BTreeMap<_, _>, String> {
            values.into_iter().map(|(name, value)| Ok((name, text(&value)?))).collect()
        };
        match (self.command, self.url) {
            _ if self.r#type.as_deref() == Some("sse") => {
                Err("the old SSE transport is not served; use the server's streamable HTTP address".to_owned())
            }
            (Some(command), None) => {
                let (command, env) = (expand(&command)?, texts(self.env)?);
                let folder = file.parent().unwrap_or(file).join(expand(&self.cwd.unwrap_or_default())?);
                let search = env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
                let program = which::which_in(&command, search, &folder)
                    .map_err(|_| format!("there is no program {command:?}"))?;
                Ok(Transport::Stdio {
                    program,
                    args: self.args.iter().map(text).collect::<Result<_, _>>()?,
                    env,
                    folder,
                })
            }
            (None, Some(url)) => Ok(Transport::Http { url: expand(&url)?, headers: texts(self.headers)? }),
            _ => Err("give either a `command` or a `url`".to_owned()),
        }
    }
}

/// Fills in `${NAME}`, `${env:NAME}` and `${NAME:-default}` from the worker's environment.
fn expand(text: &str) -> Result<String, String> {
    let Some((before, (reference, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    else {
        return Ok(text.to_owned());
    };
    let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, default)| (name, Some(default)));
    let value = std::env::var(name.trim_start_matches("env:")).ok().or(default.map(str::to_owned));
    Ok(format!("{before}{}{}", value.ok_or_else(|| format!("the variable {name} is not set"))?, expand(after)?))
}

impl ServerConfig {
    /// An HTTP client's error quotes the URL, whose path or query may be a key.
    pub(super) fn without_secrets(&self, error: &str) -> String {
        let words = error.split(' ').map(|word| if word.contains("://") { "its URL" } else { word });
        if matches!(self.transport, Transport::Http { .. }) {
            words.collect::<Vec<_>>().join(" ")
        } else {
            error.to_owned()
        }
    }
}
