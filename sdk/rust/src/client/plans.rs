//! Running plans.

use skillway_proto::{
    MeshError, Reason,
    v1::{Handler, PlanReport, RunPlanRequest, run_plan_response::Event},
};

use super::{Client, router};

/// How many routers one plan is offered to.
const MAX_TRIES: u32 = 4;

impl Client {
    /// Checks and runs a plan, calling `on_event` as its steps begin, progress and end.
    ///
    /// An error that never ran means that the plan failed its checks. If the router is lost, a plan with a key goes on
    /// at another; one without ends in [`Reason::OutcomeUnknown`].
    pub async fn run_plan(
        &self,
        request: RunPlanRequest,
        mut on_event: impl FnMut(&Event),
    ) -> Result<PlanReport, MeshError> {
        let (mut lost, mut tries) = (None, 0);
        loop {
            let connection = self.shared.routers.connection().await.map_err(|error| lost.clone().unwrap_or(error))?;
            let follow = async {
                let mut events = router(connection.clone()).run_plan(self.wrap(request.clone())?).await?.into_inner();
                while let Some(response) = events.message().await? {
                    match response.event {
                        Some(Event::Report(report)) => return Ok(report),
                        event => event.iter().for_each(&mut on_event),
                    }
                }
                Err(MeshError::new(Reason::Unavailable, "the stream ended early").with_handler(Handler::MayHaveRun))
            };
            let error = match follow.await {
                Err(error) if error.is(Reason::Unavailable) => error,
                outcome => return outcome.map_err(|error| lost.unwrap_or(error)),
            };
            self.shared.routers.abandon(&connection);
            let may_have_run = !error.never_ran() && !request.dry_run;
            if may_have_run {
                lost = Some(MeshError::new(
                    Reason::OutcomeUnknown,
                    format!("the router was lost during the plan: {}", error.message),
                ));
            }
            tries += 1;
            if tries == MAX_TRIES || (may_have_run && request.idempotency_key.is_empty()) {
                return Err(lost.unwrap_or(error));
            }
        }
    }
}
