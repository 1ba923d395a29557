//! What expressions see of a call. Only the parts that they name are converted, so the rest costs nothing.

use std::collections::{BTreeMap, HashMap};

use minijinja::Value;

use crate::{
    MeshError,
    json::{Json, MAX_DEPTH},
};

/// What an expression sees as `context`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExpressionContext<'a> {
    /// The authenticated caller.
    pub principal: &'a str,
    /// The end user; empty if there is none.
    pub user: &'a str,
    /// Whether the user comes from a verified JWT.
    pub user_verified: bool,
    /// The conversation; empty if there is none.
    pub conversation: &'a str,
    /// What the caller says of the user.
    pub labels: Option<&'a HashMap<String, String>>,
    /// Whether the router or the skill's workers are nearly full: `load` is then `high`, and otherwise `normal`.
    pub high_load: bool,
    /// The LLM tokens that the conversation has spent.
    pub conversation_tokens: u64,
}

impl ExpressionContext<'_> {
    pub(super) fn fields(&self) -> [(&'static str, Value); 7] {
        let labels = self.labels.into_iter().flatten().map(|(name, value)| (name.as_str(), value.as_str()));
        [
            ("principal", self.principal.into()),
            ("user", self.user.into()),
            ("user_verified", self.user_verified.into()),
            ("conversation", self.conversation.into()),
            ("labels", Value::from_pairs(labels)),
            ("load", if self.high_load { "high" } else { "normal" }.into()),
            ("conversation_tokens", self.conversation_tokens.into()),
        ]
    }
}

/// The parts of a value that some expressions name.
#[derive(Default)]
pub(super) struct Named {
    is_whole: bool,
    members: BTreeMap<String, Named>,
}

impl Named {
    /// Takes every chain of words such as `output.order.id` for a path, which at worst converts too much. Jinja's own
    /// list of the variables in use misses those that are sliced or shadowed.
    pub(super) fn in_sources<'a>(sources: impl IntoIterator<Item = &'a str>) -> Self {
        let is_in_chain = |next: char| next.is_ascii_alphanumeric() || next == '_' || next == '.';
        let mut named = Self::default();
        for chain in sources.into_iter().flat_map(|source| source.split(move |next| !is_in_chain(next))) {
            let steps = chain.split('.').take_while(|step| !step.is_empty()).take(MAX_DEPTH);
            steps.fold(&mut named, |part, step| part.members.entry(step.to_owned()).or_default()).is_whole = true;
        }
        named
    }

    /// Reads the arguments only if they are named.
    pub(super) fn input<'a>(&self, arguments: &'a str) -> Result<Json<'a>, MeshError> {
        if self.members.contains_key("input") { Json::parse_arguments(arguments) } else { Ok(Json::Null) }
    }

    /// The variables of a call whose texts take `text_bytes`.
    pub(super) fn variables(
        &self,
        input: &Json<'_>,
        output: Option<&Json<'_>>,
        context: &ExpressionContext<'_>,
        text_bytes: usize,
    ) -> Variables {
        let texts = [("input", Some(input)), ("output", output)].into_iter();
        let texts = texts.filter_map(|(name, value)| Some((name, self.members.get(name)?.pick(value?))));
        let context = self.members.get("context").map(|_| ("context", Value::from_pairs(context.fields())));
        Variables { values: Value::from_pairs(texts.chain(context)), text_bytes }
    }

    fn pick(&self, value: &Json<'_>) -> Value {
        match value {
            Json::Object(members) if !self.is_whole => Value::from_pairs(
                members.iter().filter_map(|(key, member)| Some((&**key, self.members.get(&**key)?.pick(member)))),
            ),
            _ => to_jinja(value),
        }
    }
}

/// The values that expressions are evaluated on.
pub(super) struct Variables {
    pub(super) values: Value,
    pub(super) text_bytes: usize,
}

fn to_jinja(value: &Json<'_>) -> Value {
    match value {
        Json::Null => ().into(),
        Json::Bool(value) => (*value).into(),
        Json::Number(digits) => match (digits.parse::<i64>(), digits.parse::<i128>()) {
            (Ok(small), _) => small.into(),
            (_, Ok(large)) => large.into(),
            _ => digits.parse::<f64>().unwrap_or(f64::NAN).into(),
        },
        Json::String(text) => Value::from(&**text),
        Json::Array(items) => items.iter().map(to_jinja).collect::<Vec<_>>().into(),
        Json::Object(members) => Value::from_pairs(members.iter().map(|(key, member)| (&**key, to_jinja(member)))),
    }
}
