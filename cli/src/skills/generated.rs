//! Cases made from a skill's input schema: inputs that fit it, and the mistakes that LLMs make.

use std::collections::HashSet;

use skillway_contract::{Contract, Reason, compile, json::Json};

use super::cases::Case;

const SAMPLES: usize = 10;
const MAX_MISTAKES: usize = 200;
const HUGE_CHARACTERS: usize = 256 << 10;
const GARBLED: &str = "\u{feff}Ã©\u{fffd}\0\u{1b}[0m '\"\\ %s {{x}} \u{202e}漢字 👩‍🔧\r\n";

/// `written` is a case that succeeds, if there is one: the mistakes are then made in its arguments.
pub fn cases(contract: &Contract, written: Option<&Case>) -> anyhow::Result<Vec<Case>> {
    let compiled = compile(contract)?;
    let fits = |text: &str| Json::parse(text).is_ok_and(|json| compiled.check_partial_arguments(json, &[]).is_ok());
    let mut seen = HashSet::new();
    let samples = contract.input_schema.iter().flat_map(skillway_skill_worker::samples);
    let samples: Vec<String> = samples.filter(|text| fits(text) && seen.insert(text.clone())).take(SAMPLES).collect();

    let mut inputs: Vec<_> = samples.iter().map(|text| (format!("generated {text:.80}"), text.clone())).collect();
    // A written case has values that mean something, and the first sample has every optional field.
    for base in written.map(Case::arguments).into_iter().chain(samples.first().map(String::as_str)) {
        let base = Json::parse(base)?;
        let whole = ("the arguments are a string of JSON".to_owned(), Json::String(base.to_string().into()));
        let made = std::iter::once(whole).chain(mistakes(&base, "")).map(|(name, json)| (name, json.to_string()));
        inputs.extend(made.filter(|(name, _)| seen.insert(name.clone())).take(MAX_MISTAKES));
    }
    let case = |(name, arguments): (String, String)| {
        let error = (!fits(&arguments)).then(|| Reason::InvalidArguments.name().to_owned());
        let (user, files) = written.map(|case| (case.user.clone(), case.files.clone())).unwrap_or_default();
        let arguments = Some(serde_json::from_str(&arguments)?);
        Ok(Case { name, arguments, user, files, may_refuse: error.is_none(), error, ..Case::default() })
    };
    inputs.into_iter().map(case).collect()
}

/// Copies of `value`, each with one mistake in it. They are made as they are asked for, since some are large.
fn mistakes<'a>(value: &'a Json<'a>, path: &str) -> Box<dyn Iterator<Item = (String, Json<'a>)> + 'a> {
    let text = |text: String| Json::String(text.into());
    let number = |digits: &'static str| Json::Number(digits.into());
    let mut own = match value {
        Json::String(_) => vec![
            ("is a number", number("42")),
            ("is empty", text(String::new())),
            ("is huge", text("long ".repeat(HUGE_CHARACTERS / 5))),
            ("is garbled", text(GARBLED.to_owned())),
        ],
        Json::Number(digits) => vec![
            ("is in quotes", text(digits.to_string())),
            ("is zero", number("0")),
            ("is negative", number("-1")),
            ("is written 2.0", number("2.0")),
            ("is huge", number("9007199254740993")),
        ],
        Json::Bool(flag) => vec![("is in quotes", text(flag.to_string())), ("is flipped", Json::Bool(!flag))],
        Json::Array(_) => vec![("is a string of JSON", text(value.to_string())), ("is empty", Json::Array(Vec::new()))],
        Json::Object(members) if value.get("invented").is_none() => {
            vec![("has an invented field", Json::Object([&members[..], &[("invented".into(), number("1"))]].concat()))]
        }
        _ => Vec::new(),
    };
    own.push(("is null", Json::Null));
    let (path, place) = (path.to_owned(), if path.is_empty() { "the input" } else { path }.to_owned());
    let own = own.into_iter().map(move |(what, wrong)| (format!("{place} {what}"), wrong));
    let in_item = value.items().first().map(|first| mistakes(first, &format!("{path}/0"))).into_iter().flatten();
    let in_item = in_item.map(|(name, wrong)| (name, Json::Array([&[wrong], &value.items()[1..]].concat())));
    let in_members = value.members().iter().enumerate().flat_map(move |(index, (key, member))| {
        let with = move |wrong: Option<Json<'a>>| {
            let mut members = value.members().to_vec();
            members.splice(index..=index, wrong.map(|wrong| (key.clone(), wrong)));
            Json::Object(members)
        };
        let inside = mistakes(member, &format!("{path}/{key}")).map(move |(name, wrong)| (name, with(Some(wrong))));
        std::iter::once((format!("{path}/{key} is missing"), with(None))).chain(inside)
    });
    Box::new(own.chain(in_item).chain(in_members))
}
