//! The work on a call's JSON. Large texts are handled beside the cores, so that they hold up no other call.

use std::sync::Arc;

use skillway_contract::{Digest, json::Json};
use skillway_proto::MeshError;

use super::call::{Origin, Run};
use crate::{
    catalogue::{Prepared, Skill},
    mesh::Mesh,
};

pub(super) async fn sized<T: Send + 'static>(
    mesh: &Mesh,
    bytes: usize,
    work: impl FnOnce() -> Result<T, MeshError> + Send + 'static,
) -> Result<T, MeshError> {
    mesh.sized(bytes, work).await?
}

/// Applies aliases and defaults, validates, and runs the preconditions. Returns the arguments if they have changed.
pub(super) async fn arguments(
    origin: &Arc<Origin>,
    skill: &Arc<Skill>,
    prepared: &Arc<Prepared>,
) -> Result<Option<Arc<str>>, MeshError> {
    let (mesh, bytes) = (origin.mesh(), origin.request.arguments_json.len());
    let (origin, skill, prepared) = (origin.clone(), skill.clone(), prepared.clone());
    let check =
        move || prepared.compiled.check_arguments(&origin.request.arguments_json, &origin.expression_context(&skill));
    match sized(mesh, bytes, check).await? {
        Some(rewritten) if rewritten.len() > mesh.options.max_payload_bytes => {
            Err(mesh.too_large("with their defaults the arguments are"))
        }
        rewritten => Ok(rewritten.map(Into::into)),
    }
}

pub(super) async fn output(run: &Run, text: String) -> Result<String, MeshError> {
    let prepared = run.prepared.clone();
    sized(run.origin.mesh(), text.len(), move || prepared.compiled.check_output(&text).map(|()| text)).await
}

/// Adds to `digest` the canonical form of the arguments: the rewritten ones if given, or else those that were sent.
pub(super) async fn digest(
    origin: &Arc<Origin>,
    rewritten: Option<Arc<str>>,
    digest: Digest,
) -> Result<Digest, MeshError> {
    let (mesh, bytes, origin) = (origin.mesh(), origin.request.arguments_json.len(), origin.clone());
    let canonical =
        move || Ok(Json::parse_arguments(rewritten.as_deref().unwrap_or(&origin.request.arguments_json))?.canonical());
    sized(mesh, bytes, move || canonical().map(|text| digest.field(text))).await
}
