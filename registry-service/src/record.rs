//! How values are stored: one byte of format, then a protobuf message.

use prost::Message;
use skillway_proto::{MeshError, Reason};

use crate::store::{Entry, Revision, Store};

const FORMAT: u8 = 1;

pub(crate) fn encode(message: &impl Message) -> Vec<u8> {
    let mut value = Vec::with_capacity(1 + message.encoded_len());
    value.push(FORMAT);
    message.encode(&mut value).expect("a Vec grows");
    value
}

pub(crate) fn decode<M: Message + Default>(entry: &Entry) -> Result<M, MeshError> {
    let unreadable =
        |cause: String| MeshError::new(Reason::Internal, format!("cannot read the stored {}: {cause}", entry.key));
    match entry.value.split_first() {
        Some((&FORMAT, message)) => M::decode(message).map_err(|error| unreadable(error.to_string())),
        other => Err(unreadable(format!(
            "it has format {}, and this release reads format {FORMAT}",
            other.map_or(0, |(format, _)| *format)
        ))),
    }
}

/// A key's record and the revision at which it was last written.
pub(crate) async fn read<M: Message + Default>(
    store: &dyn Store,
    key: &str,
) -> Result<Option<(M, Revision)>, MeshError> {
    store.get(key).await?.map(|entry| Ok((decode(&entry)?, entry.modified))).transpose()
}

/// Runs a read-and-commit step until it does not lose its compare-and-set, which it reports as `None`.
pub(crate) async fn until_committed<T, F>(step: impl Fn() -> F) -> Result<T, MeshError>
where
    F: Future<Output = Result<Option<T>, MeshError>>,
{
    for _ in 0..20 {
        if let Some(done) = step().await? {
            return Ok(done);
        }
    }
    Err(MeshError::new(Reason::Unavailable, "the record keeps changing; try again"))
}
