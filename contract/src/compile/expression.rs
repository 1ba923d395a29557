//! Jinja expressions and templates over a call, with a bounded cost.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use minijinja::{Environment, UndefinedBehavior, Value};

use crate::{Problem, json::Json};

/// Instructions that one evaluation may run.
const FUEL: u64 = 20_000;
const MAX_SOURCE_BYTES: usize = 4096;
const MAX_RENDERED_BYTES: usize = 16 << 10;

/// What an expression may use before the run, and after it.
pub(super) const BEFORE: &[&str] = &["input", "context"];
pub(super) const AFTER: &[&str] = &["input", "output", "context"];

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(environment);

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment
}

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
    fn fields(&self) -> [(&'static str, Value); 7] {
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

/// The values that expressions are evaluated on.
pub(super) struct Variables(Value);

impl Variables {
    pub(super) fn new(input: &Json<'_>, output: Option<&Json<'_>>, context: &ExpressionContext<'_>) -> Self {
        let known = [("input", to_jinja(input)), ("context", Value::from_pairs(context.fields()))];
        Self(Value::from_pairs(known.into_iter().chain(output.map(|output| ("output", to_jinja(output))))))
    }
}

pub(super) struct Expression(minijinja::Expression<'static, 'static>);

impl Expression {
    pub(super) fn new(source: &str, variables: &[&str], pointer: String) -> Result<Self, Problem> {
        let compile = || {
            let expression =
                ENVIRONMENT.compile_expression_owned(bounded(source)?).map_err(|error| error.to_string())?;
            check_variables(&expression.undeclared_variables(true), variables).map(|()| Self(expression))
        };
        compile().map_err(|message| Problem::new(pointer, message))
    }

    /// Says how it fails, if it does. That names only the kind of error, since the details may quote a value.
    pub(super) fn check(&self, variables: &Variables) -> Result<(), String> {
        match self.0.eval(variables.0.clone()) {
            Ok(value) if value.is_true() => Ok(()),
            Ok(_) => Err("does not hold".to_owned()),
            Err(error) => Err(format!("cannot be evaluated ({})", error.kind())),
        }
    }
}

pub(super) struct Template(Environment<'static>);

impl Template {
    const NAME: &str = "template";

    pub(super) fn new(source: &str, pointer: &str) -> Result<Self, Problem> {
        let compile = || {
            let mut own = environment();
            own.add_template_owned(Self::NAME, bounded(source)?).map_err(|error| error.to_string())?;
            check_variables(
                &own.get_template(Self::NAME).map_err(|error| error.to_string())?.undeclared_variables(true),
                AFTER,
            )?;
            Ok(Self(own))
        };
        compile().map_err(|message: String| Problem::new(pointer, message))
    }

    /// The text, cut at 16 KiB; or the kind of error.
    pub(super) fn render(&self, variables: &Variables) -> Result<String, String> {
        let mut buffer = vec![0; MAX_RENDERED_BYTES];
        let mut room = buffer.as_mut_slice();
        let rendered = self
            .0
            .get_template(Self::NAME)
            .and_then(|template| template.render_captured_to(variables.0.clone(), &mut room).map(drop));
        let left = room.len();
        match rendered {
            Err(error) if left > 0 => Err(error.kind().to_string()),
            _ => Ok(buffer[..MAX_RENDERED_BYTES - left].utf8_chunks().map(|chunk| chunk.valid()).collect()),
        }
    }
}

fn bounded(source: &str) -> Result<String, String> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(format!("takes {} bytes; the limit is {MAX_SOURCE_BYTES}", source.len()));
    }
    Ok(source.to_owned())
}

fn check_variables(used: &HashSet<String>, defined: &[&str]) -> Result<(), String> {
    let context_fields = ExpressionContext::default().fields().map(|(name, _)| name);
    for variable in used {
        let mut steps = variable.split('.');
        match (steps.next().unwrap_or_default(), steps.next()) {
            ("context", Some(field)) if !context_fields.contains(&field) => {
                return Err(format!("`context` has no `{field}`; it has {}", context_fields.join(", ")));
            }
            (root, _) if !defined.contains(&root) => {
                return Err(format!("`{root}` is not defined; here an expression can use {}", defined.join(", ")));
            }
            _ => {}
        }
    }
    Ok(())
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
