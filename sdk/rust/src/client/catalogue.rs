//! Reading what skills there are.

use futures_util::{Stream, TryStreamExt};
use skillway_proto::{MeshError, v1};

use super::Client;

impl Client {
    /// Every skill that this caller may call, by name; with `tags`, only those that have one of them.
    pub async fn list_skills(&self, tags: &[String]) -> Result<Vec<v1::Skill>, MeshError> {
        let mut request = v1::ListSkillsRequest { tags: tags.to_vec(), page_size: 1000, ..Default::default() };
        let mut skills = Vec::new();
        loop {
            let page = self
                .request(request.clone(), |mut router, request| async move { router.list_skills(request).await })
                .await?;
            skills.extend(page.skills);
            if page.next_page_token.is_empty() {
                return Ok(skills);
            }
            request.page_token = page.next_page_token;
        }
    }

    /// One skill with its whole contract.
    pub async fn get_skill(&self, name: &str) -> Result<v1::GetSkillResponse, MeshError> {
        let request = v1::GetSkillRequest { name: name.to_owned() };
        self.request(request, |mut router, request| async move { router.get_skill(request).await }).await
    }

    /// The list of skills, then every change to it. It ends when the router goes away; watch again to start afresh.
    pub async fn watch_skills(
        &self,
    ) -> Result<impl Stream<Item = Result<v1::WatchSkillsResponse, MeshError>> + Unpin + use<>, MeshError> {
        let watch =
            |mut router: v1::router_client::RouterClient<_>, request| async move { router.watch_skills(request).await };
        Ok(self.request(v1::WatchSkillsRequest {}, watch).await?.map_err(MeshError::from))
    }

    /// The whole of a skill's bundled file; with an empty `path`, its instructions and the list of its files.
    pub async fn read_skill(&self, name: &str, path: &str) -> Result<v1::FileContent, MeshError> {
        let mut whole = v1::FileContent::default();
        loop {
            let request =
                v1::ReadSkillRequest { name: name.to_owned(), path: path.to_owned(), offset: whole.data.len() as u64 };
            let response =
                self.request(request, |mut router, request| async move { router.read_skill(request).await }).await?;
            let piece = response.content.unwrap_or_default();
            whole.data.extend(&piece.data);
            if piece.data.is_empty()
                || whole.data.len() as u64 >= piece.size.min(skillway_proto::MAX_PAYLOAD_BYTES as u64)
            {
                return Ok(v1::FileContent { data: whole.data, ..piece });
            }
        }
    }
}
