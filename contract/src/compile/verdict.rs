//! What becomes of a result that fits its schema: assertions, redaction and the summary.

use super::{
    expression::{AFTER, Expression, Template},
    variables::{ExpressionContext, Named},
};
use crate::{Contract, MeshError, Problem, Reason, Severity, json::Json};

pub(super) struct Presenter {
    assertions: Vec<Expression>,
    summary: Option<Template>,
    named: Named,
}

/// A result as the caller gets it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Presented {
    /// The redacted result, if that differs from the handler's.
    pub output_json: Option<String>,
    /// The summary, made from the redacted result.
    pub summary: String,
    /// The assertions of severity `warning` that failed.
    pub warnings: Vec<String>,
}

/// Why a result is withheld. It quotes nothing from the result.
#[derive(Clone, Debug, PartialEq)]
pub struct Withheld {
    /// For the caller.
    pub error: MeshError,
    /// Whether the assertion that failed is `critical`.
    pub critical: bool,
}

impl From<MeshError> for Withheld {
    fn from(error: MeshError) -> Self {
        Self { error, critical: false }
    }
}

impl Presenter {
    pub(super) fn new(contract: &Contract) -> Result<Self, Problem> {
        let assertions = contract.assertions.iter().enumerate();
        let sources = contract.assertions.iter().map(|assertion| assertion.expression.as_str());
        Ok(Self {
            named: Named::in_sources(sources.chain(contract.summary.as_deref())),
            assertions: assertions
                .map(|(index, assertion)| {
                    Expression::new(&assertion.expression, AFTER, format!("/assertions/{index}/expression"))
                })
                .collect::<Result<_, _>>()?,
            summary: contract.summary.as_deref().map(|summary| Template::new(summary, "/summary")).transpose()?,
        })
    }

    pub(super) fn present(
        &self,
        contract: &Contract,
        arguments: &str,
        mut output: Json<'_>,
        context: &ExpressionContext<'_>,
        text_bytes: usize,
    ) -> Result<Presented, Withheld> {
        let (mut presented, input) = (Presented::default(), &self.named.input(arguments)?);
        if !self.assertions.is_empty() {
            let variables = self.named.variables(input, Some(&output), context, text_bytes);
            for (assertion, expression) in contract.assertions.iter().zip(&self.assertions) {
                let Err(failure) = expression.check(&variables) else { continue };
                let text = format!("the assertion `{}` {failure}: {}", assertion.name, assertion.expression);
                if assertion.severity != Severity::Warning {
                    let error =
                        MeshError::new(Reason::AssertionFailed, format!("the result is withheld because {text}"));
                    return Err(Withheld { error, critical: assertion.severity == Severity::Critical });
                }
                presented.warnings.push(text);
            }
        }
        if !contract.redact.is_empty() {
            contract.redact_value(&mut output);
            presented.output_json = Some(output.to_string());
        }
        if let Some(summary) = &self.summary {
            let failed = |kind| {
                MeshError::new(
                    Reason::AssertionFailed,
                    format!("the result is withheld because its `summary` cannot be rendered ({kind})"),
                )
            };
            presented.summary =
                summary.render(&self.named.variables(input, Some(&output), context, text_bytes)).map_err(failed)?;
        }
        Ok(presented)
    }
}
