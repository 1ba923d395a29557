//! The one step from a contract to the checks that run on its calls.

mod expression;
mod representation;
mod rewrite;
mod rules;
mod states;
#[cfg(test)]
mod tests;
mod validate;
mod verdict;

pub use expression::ExpressionContext;
use expression::{BEFORE, Expression, Variables};
use rewrite::{Aliases, Defaults};
use skillway_proto::v1::{Blame, Handler, Violation};
pub use states::Position;
use states::States;
use validate::{Audience, Validator};
use verdict::Presenter;
pub use verdict::{Presented, Withheld};

use crate::{
    Check, Contract, MeshError, Problem, Reason,
    json::{Json, JsonError, JsonErrorKind},
};

/// A contract's checks, ready to run.
pub struct Compiled {
    aliases: Aliases,
    defaults: Option<Defaults>,
    input: Option<Validator>,
    output: Option<Validator>,
    preconditions: Vec<(Check, Expression)>,
    variants: Vec<Expression>,
    states: Option<States>,
    presenter: Presenter,
}

/// Checks that a contract makes sense, and builds its checks.
pub fn compile(contract: &Contract) -> Result<Compiled, Problem> {
    rules::check(contract)?;
    let (input, output) = (contract.input_schema.as_ref(), contract.output_schema.as_ref());
    let preconditions = contract.preconditions.iter().enumerate().map(|(index, check)| {
        Ok((check.clone(), Expression::new(&check.expression, BEFORE, format!("/preconditions/{index}/expression"))?))
    });
    let variants = contract.variants.iter().enumerate();
    let variants =
        variants.map(|(index, variant)| Expression::new(&variant.when, BEFORE, format!("/variants/{index}/when")));
    Ok(Compiled {
        aliases: Aliases::new(contract)?,
        input: input.map(|schema| Validator::new(schema, "/input_schema")).transpose()?,
        output: output.map(|schema| Validator::new(schema, "/output_schema")).transpose()?,
        defaults: input.and_then(Defaults::new),
        preconditions: preconditions.collect::<Result<_, Problem>>()?,
        variants: variants.collect::<Result<_, _>>()?,
        states: contract.state_machine.as_ref().map(States::new).transpose()?,
        presenter: Presenter::new(contract)?,
    })
}

impl Compiled {
    /// Applies aliases and defaults, validates, and runs the preconditions.
    ///
    /// Returns the text for the handler if it differs from `text`.
    pub fn check_arguments(&self, text: &str, context: &ExpressionContext<'_>) -> Result<Option<String>, MeshError> {
        let mut arguments = Json::parse_arguments(text)?;
        let rewritten = self.rewrite_and_validate(&mut arguments, &[])?;
        if !self.preconditions.is_empty() {
            let variables = Variables::new(&arguments, None, context);
            for (Check { name, expression: source }, expression) in &self.preconditions {
                let refuse = |failure| {
                    MeshError::new(Reason::PreconditionFailed, format!("the precondition `{name}` {failure}: {source}"))
                };
                expression.check(&variables).map_err(refuse)?;
            }
        }
        Ok(rewritten.then(|| arguments.to_string()))
    }

    /// Validates arguments whose values at the JSON Pointers `unknown` are placeholders, as far as the rest allows.
    pub fn check_partial_arguments(&self, mut arguments: Json<'_>, unknown: &[String]) -> Result<(), MeshError> {
        self.rewrite_and_validate(&mut arguments, unknown).map(drop)
    }

    fn rewrite_and_validate(&self, arguments: &mut Json<'_>, unknown: &[String]) -> Result<bool, MeshError> {
        let aliased = self.aliases.apply(arguments);
        let defaulted = self.defaults.as_ref().is_some_and(|defaults| defaults.apply(arguments));
        if let Some(validator) = &self.input {
            let refuse = |found| broken(Reason::InvalidArguments, "the arguments break the input schema", found);
            validator.check(arguments, Audience::Author, unknown).map_err(refuse)?;
        }
        Ok(aliased || defaulted)
    }

    /// The indexes of the variants whose `when` holds. One that cannot be evaluated, as for a missing label, does not.
    pub fn variants_that_apply(
        &self,
        arguments: &str,
        context: &ExpressionContext<'_>,
    ) -> Result<Vec<usize>, MeshError> {
        let variables = Variables::new(&Json::parse_arguments(arguments)?, None, context);
        Ok((0..self.variants.len()).filter(|index| self.variants[*index].check(&variables).is_ok()).collect())
    }

    /// Where a handler's events have led; `None` for a skill without a state machine.
    pub fn replay(&self, events: &[String], arguments: &str, context: &ExpressionContext<'_>) -> Option<Position> {
        let variables = || Variables::new(&Json::parse(arguments).unwrap_or_default(), None, context);
        Some(self.states.as_ref()?.replay(events, variables))
    }

    /// Runs the assertions on a valid result of `contract`, redacts it and renders its summary.
    pub fn present(
        &self,
        contract: &Contract,
        arguments: &str,
        output: &str,
        context: &ExpressionContext<'_>,
    ) -> Result<Presented, Withheld> {
        self.presenter.present(contract, &Json::parse_arguments(arguments)?, parse_output(output)?, context)
    }

    /// Validates a result. The error quotes nothing from it.
    pub fn check_output(&self, text: &str) -> Result<(), MeshError> {
        let output = parse_output(text)?;
        let Some(validator) = &self.output else { return Ok(()) };
        let refuse = |found| broken(Reason::SchemaViolation, "the result breaks the output schema", found);
        validator.check(&output, Audience::Stranger, &[]).map_err(refuse)
    }
}

fn parse_output(text: &str) -> Result<Json<'_>, MeshError> {
    Json::parse(text).map_err(|JsonError { kind, line, column }| match kind {
        JsonErrorKind::TooDeep => MeshError::new(Reason::TooLarge, format!("the result is {kind}"))
            .with_blame(Blame::Skill)
            .with_handler(Handler::Ran),
        _ => MeshError::new(
            Reason::SchemaViolation,
            format!("the result is not JSON with unique keys, at line {line} column {column}"),
        ),
    })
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
