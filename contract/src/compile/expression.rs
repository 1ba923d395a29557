//! Jinja expressions over a call, with a bounded cost.

use std::sync::LazyLock;

use minijinja::{Environment, Expression, UndefinedBehavior, Value};

use crate::{Check, Problem, json::Json};

/// Instructions that one evaluation may run.
const FUEL: u64 = 20_000;
const MAX_EXPRESSION_BYTES: usize = 4096;
const VARIABLES: [&str; 2] = ["input", "context"];

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment
});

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
}

impl ExpressionContext<'_> {
    fn fields(&self) -> [(&'static str, Value); 4] {
        [
            ("principal", self.principal.into()),
            ("user", self.user.into()),
            ("user_verified", self.user_verified.into()),
            ("conversation", self.conversation.into()),
        ]
    }
}

pub(super) struct Expressions(Vec<(Check, Expression<'static, 'static>)>);

impl Expressions {
    pub(super) fn new(checks: &[Check], field: &str) -> Result<Self, Problem> {
        let compiled = checks.iter().enumerate().map(|(index, check)| {
            let problem = |message| Problem::new(format!("{field}/{index}/expression"), message);
            Ok((check.clone(), compile(&check.expression).map_err(problem)?))
        });
        compiled.collect::<Result<_, Problem>>().map(Self)
    }

    /// Describes the first check that is false or cannot be evaluated.
    pub(super) fn check(&self, input: &Json<'_>, context: &ExpressionContext<'_>) -> Result<(), String> {
        if self.0.is_empty() {
            return Ok(());
        }
        let variables =
            Value::from_pairs([("input", to_jinja(input)), ("context", Value::from_pairs(context.fields()))]);
        for (Check { name, expression: source }, expression) in &self.0 {
            match expression.eval(variables.clone()) {
                Ok(value) if value.is_true() => {}
                Ok(_) => return Err(format!("`{name}` does not hold: {source}")),
                Err(error) => return Err(format!("`{name}` cannot be evaluated ({}): {source}", error.kind())),
            }
        }
        Ok(())
    }
}

fn compile(source: &str) -> Result<Expression<'static, 'static>, String> {
    if source.len() > MAX_EXPRESSION_BYTES {
        return Err(format!("takes {} bytes; the limit is {MAX_EXPRESSION_BYTES}", source.len()));
    }
    let expression = ENVIRONMENT.compile_expression_owned(source.to_owned()).map_err(|error| error.to_string())?;
    let context_fields = ExpressionContext::default().fields().map(|(name, _)| name);
    for variable in expression.undeclared_variables(true) {
        let mut steps = variable.split('.');
        match (steps.next().unwrap_or_default(), steps.next()) {
            ("context", Some(field)) if !context_fields.contains(&field) => {
                return Err(format!("`context` has no `{field}`; it has {}", context_fields.join(", ")));
            }
            (root, _) if !VARIABLES.contains(&root) => {
                return Err(format!("`{root}` is not defined; an expression can use {}", VARIABLES.join(" and ")));
            }
            _ => {}
        }
    }
    Ok(expression)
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
