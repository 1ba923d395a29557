//! The last word on a result, cached or not: assertions, redaction and the summary.

use skillway_contract::{Compiled, Contract, ExpressionContext, Presented, Withheld};
use skillway_proto::v1::InvokeResponse;

use super::{Outcome, call::Run, check, trail::Trail};

/// `Compiled::present`, or its twin for a stand-in's result.
type Presenter = fn(&Compiled, &Contract, &str, &str, &ExpressionContext<'_>) -> Result<Presented, Withheld>;

/// A stand-in's result meets the contract that it replaces here, so that a key stores only what the caller may see.
pub(super) async fn answer(run: &Run, mut answer: InvokeResponse, trail: &mut Trail) -> Outcome {
    if answer.error.is_some() {
        return Ok(answer);
    }
    if run.contract().shapes_results() {
        answer = Box::pin(shape(run, Compiled::present, answer, trail)).await?;
    }
    match &run.origin.nesting.replaces {
        Some(replaced) => Box::pin(shape(&replaced.0, Compiled::present_stand_in, answer, trail)).await,
        None => Ok(answer),
    }
}

async fn shape(run: &Run, presenter: Presenter, mut answer: InvokeResponse, trail: &mut Trail) -> Outcome {
    match present(run, presenter, std::mem::take(&mut answer.output_json)).await {
        Ok((original, Presented { output_json, summary, warnings })) => {
            trail.findings.failed_warning |= !warnings.is_empty();
            trail.findings.notes.extend(warnings);
            // A stand-in's own summary may quote what has now been redacted.
            let summary = if summary.is_empty() && output_json.is_none() { answer.summary } else { summary };
            Ok(InvokeResponse { output_json: output_json.unwrap_or(original), summary, ..answer })
        }
        Err(Withheld { error, critical }) => {
            if critical {
                tracing::error!(skill = run.contract().name, run_id = %trail.run_id, "{}", error.message);
            }
            trail.findings.notes.push(error.message.clone());
            Err(error)
        }
    }
}

/// Whether this caller would be given the result.
pub(super) async fn passes(run: &Run, answer: &InvokeResponse) -> bool {
    present(run, Compiled::present, answer.output_json.clone()).await.is_ok()
}

async fn present(run: &Run, presenter: Presenter, output: String) -> Result<(String, Presented), Withheld> {
    let (own, bytes) = (run.detached(), output.len() + run.arguments().len());
    let work = move || {
        let context = own.origin.expression_context(&own.skill);
        Ok(presenter(&own.prepared.compiled, own.contract(), own.arguments(), &output, &context)
            .map(|presented| (output, presented)))
    };
    check::sized(run.origin.mesh(), bytes, work).await?
}
