//! The last word on a result, cached or not: assertions, redaction and the summary.

use skillway_contract::{Presented, Withheld};
use skillway_proto::v1::InvokeResponse;

use super::{Outcome, call::Run, check, trail::Trail};

pub(super) async fn answer(run: &Run, mut answer: InvokeResponse, trail: &mut Trail) -> Outcome {
    if answer.error.is_some() || !run.contract().shapes_results() {
        return Ok(answer);
    }
    match Box::pin(present(run, std::mem::take(&mut answer.output_json))).await {
        Ok((original, Presented { output_json, summary, warnings })) => {
            trail.findings.failed_warning = !warnings.is_empty();
            trail.findings.notes.extend(warnings);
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
    present(run, answer.output_json.clone()).await.is_ok()
}

async fn present(run: &Run, output: String) -> Result<(String, Presented), Withheld> {
    let (own, bytes) = (run.detached(), output.len() + run.arguments().len());
    let work = move || {
        let context = own.origin.expression_context(&own.skill);
        Ok(own
            .prepared
            .compiled
            .present(own.contract(), own.arguments(), &output, &context)
            .map(|presented| (output, presented)))
    };
    check::sized(run.origin.mesh(), bytes, work).await?
}
