//! The catalogue's keys and records.

use prost::Message;
use skillway_contract::{Contract, Digest};
use skillway_proto::v1::{FormOffer, WorkerRecord};

/// Everything that the registry keeps in memory for routers, under one watch so that its order holds.
pub(super) const PREFIX: &str = "mesh/";
pub(super) const FORMS: &str = "mesh/forms/";
pub(super) const WORKERS: &str = "mesh/workers/";
pub(super) const ROLLOUTS: &str = "mesh/rollouts/";
pub(super) const ROUTERS: &str = "mesh/routers/";

/// Exists once a version does. Two registries that store its first form race on this key.
pub(super) fn version_key(form: &StoredForm) -> String {
    format!("versions/{}@{}", form.name, form.version)
}

const FORM_ID_BYTES: usize = 16;

/// A contract, with the parts that the registry decides on taken out so that it need not parse it.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct StoredForm {
    #[prost(string, tag = "1")]
    pub(crate) contract_json: String,
    #[prost(string, tag = "2")]
    pub(crate) name: String,
    #[prost(string, tag = "3")]
    pub(crate) version: String,
    #[prost(string, tag = "4")]
    pub(crate) fingerprint: String,
    #[prost(string, repeated, tag = "5")]
    pub(crate) prefer_over: Vec<String>,
    #[prost(string, repeated, tag = "6")]
    pub(crate) dependencies: Vec<String>,
    #[prost(uint64, tag = "7")]
    pub(crate) deployed_at_ms: u64,
}

impl From<&Contract> for StoredForm {
    fn from(contract: &Contract) -> Self {
        Self {
            contract_json: contract.to_json(),
            name: contract.name.clone(),
            version: contract.version_text(),
            fingerprint: contract.fingerprint(),
            prefer_over: contract.prefer_over.clone(),
            dependencies: contract.dependencies.iter().map(ToString::to_string).collect(),
            deployed_at_ms: skillway_transport::unix_ms(),
        }
    }
}

/// A worker and all its skills in one value, so that they become visible together. It is packed, as 20,000 skills have
/// to fit in one etcd request.
#[derive(Clone, PartialEq, Message)]
pub(super) struct StoredWorker {
    #[prost(string, tag = "1")]
    pub(super) address: String,
    #[prost(string, tag = "2")]
    pub(super) call_token: String,
    #[prost(bool, tag = "3")]
    pub(super) serves_stream: bool,
    #[prost(bytes, tag = "4")]
    pub(super) form_ids: Vec<u8>,
    /// For each form, an index into `builds`.
    #[prost(uint32, repeated, tag = "5")]
    pub(super) form_builds: Vec<u32>,
    #[prost(string, repeated, tag = "6")]
    pub(super) builds: Vec<String>,
}

impl StoredWorker {
    pub(super) fn receipt(&self) -> String {
        Digest::default().field(self.encode_to_vec()).short_hex()
    }

    pub(super) fn into_record(self, id: &str) -> WorkerRecord {
        let offers = self.form_ids.chunks(FORM_ID_BYTES).zip(self.form_builds);
        WorkerRecord {
            id: id.to_owned(),
            address: self.address,
            call_token: self.call_token,
            serves_stream: self.serves_stream,
            offers: offers.map(|(form, build)| FormOffer { form_id: hex::encode(form), build }).collect(),
            builds: self.builds,
        }
    }
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct StoredRouter {
    #[prost(string, tag = "1")]
    pub(super) address: String,
}
