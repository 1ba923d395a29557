//! The one step from a contract to the checks that run on its calls.

mod budget;
mod equality;
mod expression;
mod numbers;
mod outline;
mod patterns;
mod representation;
mod rewrite;
mod rules;
mod states;
#[cfg(test)]
mod tests;
mod validate;
mod variables;
mod verdict;
mod violation;

use std::sync::OnceLock;

use expression::{BEFORE, Expression};
use rewrite::{Added, Aliases, Defaults, MAX_ADDED_BYTES};
use skillway_proto::v1::{Blame, Handler, Violation};
pub use states::Position;
use states::States;
use validate::Validator;
pub use variables::ExpressionContext;
use variables::Named;
use verdict::Presenter;
pub use verdict::{Presented, Withheld};
use violation::Audience;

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
    /// For the output schema as it is published, built when a stand-in first answers.
    published: OnceLock<Option<Validator>>,
    preconditions: Vec<(Check, Expression)>,
    preconditions_name: Named,
    variants: Vec<Expression>,
    variants_name: Named,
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
        published: OnceLock::new(),
        defaults: input.map_or(Ok(None), |schema| Defaults::new(schema, "/input_schema"))?,
        preconditions: preconditions.collect::<Result<_, Problem>>()?,
        preconditions_name: Named::in_sources(contract.preconditions.iter().map(|check| check.expression.as_str())),
        variants: variants.collect::<Result<_, _>>()?,
        variants_name: Named::in_sources(contract.variants.iter().map(|variant| variant.when.as_str())),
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
        on_arguments(text.len(), || {
            let rewritten = self.rewrite_and_validate(&mut arguments, &[])?;
            if !self.preconditions.is_empty() {
                let variables = self.preconditions_name.variables(&arguments, None, context, text.len());
                for (Check { name, expression: source }, expression) in &self.preconditions {
                    let message = |failure| format!("the precondition `{name}` {failure}: {source}");
                    let refuse = |failure| MeshError::new(Reason::PreconditionFailed, message(failure));
                    expression.check(&variables).map_err(refuse)?;
                }
            }
            Ok(rewritten.then(|| arguments.to_string()))
        })
    }

    /// Validates arguments whose values at the JSON Pointers `unknown` are placeholders, as far as the rest allows.
    pub fn check_partial_arguments(&self, mut arguments: Json<'_>, unknown: &[String]) -> Result<(), MeshError> {
        on_arguments(arguments.to_string().len(), || self.rewrite_and_validate(&mut arguments, unknown).map(drop))
    }

    fn rewrite_and_validate(&self, arguments: &mut Json<'_>, unknown: &[String]) -> Result<bool, MeshError> {
        let mut added = Added::default();
        self.aliases.apply(arguments, &mut added);
        if let Some(defaults) = &self.defaults {
            defaults.apply(arguments, &mut added);
        }
        if added.bytes > MAX_ADDED_BYTES {
            let limit = MAX_ADDED_BYTES >> 20;
            let message = format!("aliases and defaults add more than the limit of {limit} MiB to the arguments");
            return Err(MeshError::new(Reason::TooLarge, message));
        }
        if let Some(validator) = &self.input {
            let refuse = |found| broken(Reason::InvalidArguments, "the arguments break the input schema", found);
            validator.check(arguments, Audience::Author, unknown).map_err(refuse)?;
        }
        Ok(added.bytes > 0)
    }

    /// The indexes of the variants whose `when` holds. One that cannot be evaluated, as for a missing label, does not.
    pub fn variants_that_apply(
        &self,
        arguments: &str,
        context: &ExpressionContext<'_>,
    ) -> Result<Vec<usize>, MeshError> {
        let variables =
            self.variants_name.variables(&self.variants_name.input(arguments)?, None, context, arguments.len());
        let applies = |index: &usize| self.variants[*index].check(&variables).is_ok();
        on_arguments(arguments.len(), || Ok((0..self.variants.len()).filter(applies).collect()))
    }

    /// Where a handler's events have led; `None` for a skill without a state machine.
    pub fn replay(&self, events: &[String], arguments: &str, context: &ExpressionContext<'_>) -> Option<Position> {
        Some(self.states.as_ref()?.replay(events, arguments, context))
    }

    /// Runs the assertions on a valid result of `contract`, redacts it and renders its summary.
    pub fn present(
        &self,
        contract: &Contract,
        arguments: &str,
        output: &str,
        context: &ExpressionContext<'_>,
    ) -> Result<Presented, Withheld> {
        let (bytes, output) = (arguments.len() + output.len(), parse_output(output)?);
        on_result(bytes, || self.presenter.present(contract, arguments, output, context, bytes))
    }

    /// Holds the result of a variant or a fallback skill to `contract`, whose place it takes.
    ///
    /// The stand-in may have redacted the same parts, so the schema that must hold is the published one.
    pub fn present_stand_in(
        &self,
        contract: &Contract,
        arguments: &str,
        output: &str,
        context: &ExpressionContext<'_>,
    ) -> Result<Presented, Withheld> {
        if contract.redact.is_empty() {
            self.check_output(output)?;
            return self.present(contract, arguments, output, context);
        }
        // If the published schema is past a limit, the author's stands in for it: that asks for more.
        let published =
            self.published.get_or_init(|| Validator::new(&*contract.published_output_schema()?, "/output_schema").ok());
        let presented = self.present(contract, arguments, output, context)?;
        match (published, &presented.output_json) {
            (Some(_), Some(redacted)) => validate_output(published, redacted)?,
            _ => self.check_output(output)?,
        }
        Ok(presented)
    }

    /// Validates a result. The error quotes nothing from it.
    pub fn check_output(&self, text: &str) -> Result<(), MeshError> {
        validate_output(&self.output, text)
    }
}

fn validate_output(validator: &Option<Validator>, text: &str) -> Result<(), MeshError> {
    let output = parse_output(text)?;
    let Some(validator) = validator else { return Ok(()) };
    let refuse = |found| broken(Reason::SchemaViolation, "the result breaks the output schema", found);
    on_result(text.len(), || validator.check(&output, Audience::Stranger, &[]).map_err(refuse))
}

fn on_arguments<T>(bytes: usize, checks: impl FnOnce() -> Result<T, MeshError>) -> Result<T, MeshError> {
    budget::within(bytes, checks)
        .map_err(|overrun| MeshError::new(Reason::TooLarge, format!("checking the arguments takes {overrun}")))?
}

fn on_result<T, E: From<MeshError>>(bytes: usize, checks: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    budget::within(bytes, checks).map_err(|overrun| too_large_result(format!("checking the result takes {overrun}")))?
}

fn too_large_result(message: String) -> MeshError {
    MeshError::new(Reason::TooLarge, message).with_blame(Blame::Skill).with_handler(Handler::Ran)
}

fn parse_output(text: &str) -> Result<Json<'_>, MeshError> {
    Json::parse(text).map_err(|JsonError { kind, line, column }| match kind {
        JsonErrorKind::TooDeep => too_large_result(format!("the result is {kind}")),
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
