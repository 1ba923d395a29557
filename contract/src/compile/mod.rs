//! The one step from a contract to the checks that run on its calls.

mod expression;
mod representation;
mod rewrite;
mod rules;
#[cfg(test)]
mod tests;
mod validate;

pub use expression::ExpressionContext;
use expression::Expressions;
use rewrite::{Aliases, Defaults};
use skillway_proto::v1::{Blame, Handler, Violation};
use validate::{Audience, Validator};

use crate::{
    Contract, MeshError, Problem, Reason,
    json::{Json, JsonError, JsonErrorKind},
};

/// A contract's checks, ready to run.
pub struct Compiled {
    aliases: Aliases,
    defaults: Option<Defaults>,
    input: Option<Validator>,
    output: Option<Validator>,
    preconditions: Expressions,
}

/// Checks that a contract makes sense, and builds its checks.
pub fn compile(contract: &Contract) -> Result<Compiled, Problem> {
    rules::check(contract)?;
    let (input, output) = (contract.input_schema.as_ref(), contract.output_schema.as_ref());
    Ok(Compiled {
        aliases: Aliases::new(contract)?,
        input: input.map(|schema| Validator::new(schema, "/input_schema")).transpose()?,
        output: output.map(|schema| Validator::new(schema, "/output_schema")).transpose()?,
        defaults: input.and_then(Defaults::new),
        preconditions: Expressions::new(&contract.preconditions, "/preconditions")?,
    })
}

impl Compiled {
    /// Applies aliases and defaults, validates, and runs the preconditions.
    ///
    /// Returns the text for the handler if it differs from `text`.
    pub fn check_arguments(&self, text: &str, context: &ExpressionContext<'_>) -> Result<Option<String>, MeshError> {
        let mut arguments = Json::parse_arguments(text)?;
        let aliased = self.aliases.apply(&mut arguments);
        let defaulted = self.defaults.as_ref().is_some_and(|defaults| defaults.apply(&mut arguments));
        if let Some(validator) = &self.input {
            let refuse = |found| broken(Reason::InvalidArguments, "the arguments break the input schema", found);
            validator.check(&arguments, Audience::Author).map_err(refuse)?;
        }
        self.preconditions
            .check(&arguments, context)
            .map_err(|failure| MeshError::new(Reason::PreconditionFailed, format!("the precondition {failure}")))?;
        Ok((aliased || defaulted).then(|| arguments.to_string()))
    }

    /// Validates a result. The error quotes nothing from it.
    pub fn check_output(&self, text: &str) -> Result<(), MeshError> {
        let output = Json::parse(text).map_err(|JsonError { kind, line, column }| match kind {
            JsonErrorKind::TooDeep => MeshError::new(Reason::TooLarge, format!("the result is {kind}"))
                .with_blame(Blame::Skill)
                .with_handler(Handler::Ran),
            _ => MeshError::new(
                Reason::SchemaViolation,
                format!("the result is not JSON with unique keys, at line {line} column {column}"),
            ),
        })?;
        let Some(validator) = &self.output else { return Ok(()) };
        let refuse = |found| broken(Reason::SchemaViolation, "the result breaks the output schema", found);
        validator.check(&output, Audience::Stranger).map_err(refuse)
    }
}

impl<'a> Json<'a> {
    /// Reads a call's arguments, with an error that is fit for the caller.
    pub fn parse_arguments(text: &'a str) -> Result<Self, MeshError> {
        Self::parse(text).map_err(|error| match error.kind {
            JsonErrorKind::TooDeep => MeshError::new(Reason::TooLarge, format!("the arguments are {error}")),
            _ => MeshError::new(Reason::InvalidArguments, format!("the arguments are not valid JSON: {error}")),
        })
    }
}

fn broken(reason: Reason, summary: &str, violations: Vec<Violation>) -> MeshError {
    let listed: Vec<String> = violations
        .iter()
        .map(
            |Violation { path, expected }| {
                if path.is_empty() { expected.clone() } else { format!("{path}: {expected}") }
            },
        )
        .collect();
    let mut error = MeshError::new(reason, format!("{summary}: {}", listed.join("; ")));
    error.violations = violations;
    error
}
