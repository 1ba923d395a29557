//! Finding a skill from a request in plain words.

use skillway_proto::MeshError;
pub use skillway_proto::v1::{SelectRequest, SelectResponse};

use super::Client;

impl Client {
    /// Picks the skill for a request, or none.
    pub async fn select(&self, text: impl Into<String>) -> Result<SelectResponse, MeshError> {
        let request = SelectRequest { text: text.into(), ..Default::default() };
        self.request(request, |mut router, request| async move { router.select(request).await }).await
    }
}
