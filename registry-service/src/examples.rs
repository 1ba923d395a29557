//! Learned examples.

use std::sync::Arc;

use futures_util::stream::BoxStream;
use skillway_proto::{MeshError, Reason, v1};

use crate::store::Store;

pub(crate) struct Examples;

fn unsupported() -> MeshError {
    MeshError::new(Reason::InvalidRequest, "this registry stores no examples")
}

impl Examples {
    pub(crate) fn new(_store: Arc<dyn Store>) -> Self {
        Self
    }

    pub(crate) async fn store(&self, _: v1::StoreExamplesRequest) -> Result<v1::StoreExamplesResponse, MeshError> {
        Err(unsupported())
    }

    pub(crate) async fn remove(&self, _: v1::RemoveExamplesRequest) -> Result<v1::RemoveExamplesResponse, MeshError> {
        Err(unsupported())
    }

    pub(crate) async fn watch(
        &self,
        _: v1::WatchExamplesRequest,
    ) -> Result<BoxStream<'static, Result<v1::WatchExamplesResponse, MeshError>>, MeshError> {
        Err(unsupported())
    }
}
