use sha2::{Digest as _, Sha256};

/// SHA-256 over a list of fields. Each is hashed with its length, so that no two lists share a digest.
#[derive(Clone, Default)]
pub struct Digest(Sha256);

impl Digest {
    /// Adds a field.
    pub fn field(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.update((bytes.as_ref().len() as u64).to_le_bytes());
        self.0.update(bytes);
        self
    }

    /// The digest.
    pub fn bytes(self) -> [u8; 32] {
        self.0.finalize().into()
    }

    /// The digest as 64 hexadecimal digits.
    pub fn hex(self) -> String {
        hex::encode(self.bytes())
    }

    /// The first 128 bits as 32 hexadecimal digits, for ids that are stored in bulk.
    pub fn short_hex(self) -> String {
        hex::encode(&self.bytes()[..16])
    }
}
