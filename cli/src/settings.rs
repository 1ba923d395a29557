//! Makes each server flag, and each flag that says how to reach a router, a `SKILLWAY_*` variable and a TOML key too.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use clap::{Arg, Command, ValueHint};
use skillway_contract::{
    manifest::{FileError, read_text},
    nearest,
};
use toml::{Spanned, Value};

const SERVERS: [&str; 6] = ["demo", "dev", "mcp", "registry", "router", "worker"];
const SECRETS: [&str; 3] = ["token", "password", "api-key"];

/// A settings file's values by flag name, and the folder that its paths are relative to.
#[derive(Default)]
struct File {
    values: BTreeMap<String, Vec<String>>,
    folder: PathBuf,
}

pub fn apply(command: Command) -> Result<Command, FileError> {
    let servers = command.get_subcommands().filter(|command| SERVERS.contains(&command.get_name()));
    let flags = servers.flat_map(Command::get_arguments).filter_map(Arg::get_long);
    let names: BTreeSet<String> = flags.chain(["router", "log"]).map(str::to_owned).collect();
    let file = config_path().map(|path| File::read(&path, &names)).transpose()?.unwrap_or_default();
    warn_of_mistyped_variables(&names);
    Ok(attach(command, &names, &file))
}

fn variable_of(flag: &str) -> String {
    format!("SKILLWAY_{}", flag.to_uppercase().replace('-', "_"))
}

/// Only a near miss counts, since the SDKs and skills' scripts have variables of their own.
fn warn_of_mistyped_variables(names: &BTreeSet<String>) {
    let known: Vec<String> = names.iter().map(String::as_str).chain(["config"]).map(variable_of).collect();
    let set = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in set.filter(|name| name.starts_with("SKILLWAY_") && !known.contains(name)) {
        if let Some(meant) = known.iter().find(|known| strsim::damerau_levenshtein(&name, known) == 1) {
            crate::output::note(format!("warning: {name} is not a setting; the nearest is {meant}"));
        }
    }
}

/// Found by hand, because the file has to be read before the arguments can be parsed.
pub fn config_path() -> Option<PathBuf> {
    let arguments: Vec<_> = std::env::args_os().take_while(|argument| argument != "--").collect();
    let given = arguments.iter().enumerate().rev().find_map(|(index, argument)| match argument.to_str()? {
        "--config" => arguments.get(index + 1).cloned(),
        other => other.strip_prefix("--config=").map(Into::into),
    });
    given.or_else(|| std::env::var_os("SKILLWAY_CONFIG")).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn attach(command: Command, names: &BTreeSet<String>, file: &File) -> Command {
    let is_server = SERVERS.contains(&command.get_name());
    let command = command.mut_args(|flag| {
        // A worker's `--tag` says what it serves; a client's says what one request is about.
        let name = flag.get_long().filter(|name| names.contains(*name) && (is_server || *name != "tag"));
        let Some(name) = name.map(str::to_owned) else { return flag };
        let variable = variable_of(&name);
        let is_blank = std::env::var_os(&variable).is_some_and(|value| value.is_empty());
        let flag = if is_blank { flag } else { flag.env(variable).hide_env_values(true) };
        let Some(values) = file.values.get(&name) else { return flag };
        let is_path = matches!(flag.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath);
        let values =
            values.iter().map(|value| if is_path { file.folder.join(value).into_os_string() } else { value.into() });
        let is_secret = SECRETS.iter().any(|secret| name.ends_with(secret));
        flag.required(false).default_values(values.collect::<Vec<_>>()).hide_default_value(is_secret)
    });
    command.mut_subcommands(|subcommand| attach(subcommand, names, file))
}

impl File {
    fn read(path: &Path, names: &BTreeSet<String>) -> Result<Self, FileError> {
        let text = read_text(path)?;
        let at = |offset: usize, message: String| {
            FileError::new(path, Some(1 + text[..offset].matches('\n').count()), message)
        };
        // The message alone, since the line that it would quote may hold a token.
        let table: BTreeMap<Spanned<String>, Value> = toml::from_str(&text)
            .map_err(|error| at(error.span().map_or(0, |span| span.start), error.message().to_owned()))?;
        let mut values = BTreeMap::new();
        for (key, value) in table {
            let (offset, name) = (key.span().start, key.get_ref().replace('_', "-"));
            if !names.contains(&name) {
                let nearest = nearest(&name, names.iter().map(String::as_str)).unwrap_or_default().replace('-', "_");
                return Err(at(offset, format!("unknown setting `{key}`; the nearest is `{nearest}`")));
            }
            let words = flag_values(&value).ok_or_else(|| {
                at(
                    offset,
                    format!("`{key}` is nested too deep; put a name with dots in quotes, as in {key}.\"a.b\" = [...]"),
                )
            })?;
            if values.insert(name, words).is_some() {
                return Err(at(offset, format!("`{key}` is set twice")));
            }
        }
        Ok(Self { values, folder: path.parent().unwrap_or(Path::new("")).to_owned() })
    }
}

/// A value as it would be typed after its flag: a list is the flag repeated, and `a = ["b", "c"]` in a table is `a=b,c`.
fn flag_values(value: &Value) -> Option<Vec<String>> {
    let Value::Table(table) = value else { return words(value) };
    table.iter().map(|(pattern, values)| Some(format!("{pattern}={}", words(values)?.join(",")))).collect()
}

fn words(value: &Value) -> Option<Vec<String>> {
    let word = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Array(_) | Value::Table(_) => None,
        other => Some(other.to_string()),
    };
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(word).collect()
}
