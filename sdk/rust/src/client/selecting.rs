//! Finding a skill from a request in plain words, and teaching the mesh what was right.

use std::time::Duration;

pub use skillway_proto::v1::{
    AskOutcome, AskRequest, AskResponse, SelectRequest, SelectResponse, TaskOutcome, Turn, Verdict,
};
use skillway_proto::{MeshError, Reason, v1};

use super::{Client, router};

/// A router that has just started holds a selection for up to a minute, and an LLM may then take its time.
const SELECT_PATIENCE: Duration = Duration::from_secs(120);
/// The router gets this long past an Ask's deadline to report it.
const ASK_GRACE: Duration = Duration::from_secs(1);
const VERDICTS_A_REQUEST: usize = 500;

impl Client {
    /// Picks the skill for a request, or none.
    pub async fn select(&self, text: impl Into<String>) -> Result<SelectResponse, MeshError> {
        self.select_with(SelectRequest { text: text.into(), ..Default::default() }).await
    }

    /// The same with tags, earlier turns or known fields.
    pub async fn select_with(&self, request: SelectRequest) -> Result<SelectResponse, MeshError> {
        let request = &request;
        let attempt = |connection| async move { router(connection).select(self.wrap(request.clone())?).await };
        self.shared.routers.request(SELECT_PATIENCE, attempt).await
    }

    /// Picks a skill, has the router's LLM fill in its arguments, and calls it. It may run a skill, so it is never sent
    /// twice: if the router is lost, the error is `OUTCOME_UNKNOWN`.
    pub async fn ask(&self, request: AskRequest) -> Result<AskResponse, MeshError> {
        let connection = self.shared.routers.connection().await?;
        let patience = match request.timeout_ms {
            0 => Duration::MAX,
            timeout_ms => Duration::from_millis(timeout_ms) + ASK_GRACE,
        };
        let cause = match tokio::time::timeout(patience, router(connection.clone()).ask(self.wrap(request)?)).await {
            Ok(Ok(response)) => return Ok(response.into_inner()),
            // Only a status that the router wrote has details; any other says nothing of whether the skill ran.
            Ok(Err(status)) if !status.details().is_empty() => return Err(status.into()),
            Ok(Err(status)) => status.message().to_owned(),
            Err(_) => "it did not answer by the deadline".to_owned(),
        };
        self.shared.routers.abandon(&connection);
        Err(MeshError::new(Reason::OutcomeUnknown, format!("the router was lost during the request: {cause}")))
    }

    /// Confirms or corrects picks, and returns when that is in effect. Needs the scope `feedback`.
    pub async fn feedback(&self, verdicts: &[Verdict]) -> Result<v1::FeedbackResponse, MeshError> {
        let mut all = v1::FeedbackResponse::default();
        for verdicts in verdicts.chunks(VERDICTS_A_REQUEST) {
            let request = v1::FeedbackRequest { verdicts: verdicts.to_vec() };
            let stored =
                self.request(request, |mut router, request| async move { router.feedback(request).await }).await?;
            all.ids.extend(stored.ids);
            all.notice = stored.notice;
        }
        Ok(all)
    }

    /// The learned examples that `filter` names, from all pages. Needs the operator role.
    pub async fn list_feedback(&self, mut filter: v1::ListFeedbackRequest) -> Result<Vec<v1::Example>, MeshError> {
        let mut examples = Vec::new();
        loop {
            let page = self
                .admin(filter.clone(), |mut admin, request| async move { admin.list_feedback(request).await })
                .await?;
            examples.extend(page.examples);
            filter.page_token = page.next_page_token;
            if filter.page_token.is_empty() {
                return Ok(examples);
            }
        }
    }

    /// Removes learned examples, and returns how many. Needs the operator role.
    pub async fn remove_feedback(&self, which: v1::RemoveFeedbackRequest) -> Result<u64, MeshError> {
        Ok(self.admin(which, |mut admin, request| async move { admin.remove_feedback(request).await }).await?.removed)
    }
}
