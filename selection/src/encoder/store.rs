//! The vectors of skill texts, kept across restarts.
//!
//! One file for each encoder and format version: records of a text's key, the vector and a checksum. Routers that
//! share it only append whole records, so it needs no lock. It is a cache: what is lost is embedded again.

use std::{
    fs::{self, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use rustc_hash::FxHashMap;
use skillway_contract::Digest;

use super::SMALL_TALK;
use crate::vector::Vector;

/// Raise it when the records change, or the way that a text becomes a vector.
const FORMAT_VERSION: u32 = 1;

/// Vectors that no skill uses are dropped when there are this many in all, or twice what the last sweep left.
const SWEEP_AT: usize = 250_000;

const KEY_BYTES: usize = 16;
const SCALE_BYTES: usize = 4;
const CHECKSUM_BYTES: usize = 4;

type Key = [u8; KEY_BYTES];

pub struct Store {
    path: PathBuf,
    vectors: FxHashMap<Key, Arc<Vector>>,
    sweep_at: usize,
    warned: bool,
}

impl Store {
    pub fn open(cache_dir: &Path, encoder: &str, dimensions: usize) -> Self {
        // Vectors are centred on the small talk, so they change with it.
        let name = Digest::default().field(encoder).field(SMALL_TALK).short_hex();
        let path = cache_dir.join("vectors").join(format!("{name}.v{FORMAT_VERSION}"));
        let bytes = fs::read(&path).unwrap_or_default();
        let size = KEY_BYTES + SCALE_BYTES + dimensions + CHECKSUM_BYTES;
        let records: Vec<(Key, Arc<Vector>)> = bytes.chunks_exact(size).filter_map(decode).collect();
        let damaged = records.len() * size != bytes.len();
        let (count, vectors) = (records.len(), FxHashMap::from_iter(records));
        let mut store = Self { path, vectors, sweep_at: SWEEP_AT, warned: false };
        if damaged || count > 2 * store.vectors.len() {
            store.rewrite();
        }
        store
    }

    pub fn get(&self, text: &str) -> Option<Arc<Vector>> {
        self.vectors.get(&key(text)).cloned()
    }

    pub fn add<'a>(&mut self, vectors: impl Iterator<Item = (&'a str, Arc<Vector>)>) {
        let mut records = Vec::new();
        for (text, vector) in vectors {
            encode(&key(text), &vector, &mut records);
            self.vectors.insert(key(text), vector);
        }
        self.save(|path| OpenOptions::new().create(true).append(true).open(path)?.write_all(&records));
    }

    /// Call it when the whole catalogue has its vectors, so that what is unused can be told.
    pub fn sweep(&mut self) {
        if self.vectors.len() >= self.sweep_at {
            self.vectors.retain(|_, vector| Arc::strong_count(vector) > 1);
            self.sweep_at = SWEEP_AT.max(2 * self.vectors.len());
            self.rewrite();
        }
    }

    fn rewrite(&mut self) {
        let mut records = Vec::new();
        self.vectors.iter().for_each(|(key, vector)| encode(key, vector, &mut records));
        self.save(|path| {
            let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
            file.write_all(&records)?;
            Ok(file.persist(path).map(drop)?)
        });
    }

    fn save(&mut self, write: impl FnOnce(&Path) -> io::Result<()>) {
        let saved = fs::create_dir_all(self.path.with_file_name("")).and_then(|()| write(&self.path));
        if let Err(error) = saved
            && !std::mem::replace(&mut self.warned, true)
        {
            tracing::warn!(path = %self.path.display(), %error, "vectors will not outlive this process (--model-dir)");
        }
    }
}

fn key(text: &str) -> Key {
    *Digest::default().field(text).bytes().first_chunk().expect("a digest is longer than a key")
}

fn checksum(record: &[u8]) -> [u8; CHECKSUM_BYTES] {
    *Digest::default().field(record).bytes().first_chunk().expect("a digest is longer than a checksum")
}

fn encode(key: &Key, vector: &Vector, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend(key);
    out.extend(vector.scale.to_le_bytes());
    out.extend(vector.values.iter().map(|value| value.cast_unsigned()));
    out.extend(checksum(&out[start..]));
}

fn decode(record: &[u8]) -> Option<(Key, Arc<Vector>)> {
    let (record, _) = record.split_last_chunk().filter(|(record, sum)| checksum(record) == **sum)?;
    let (key, rest) = record.split_first_chunk()?;
    let (scale, values) = rest.split_first_chunk()?;
    let values = values.iter().map(|value| value.cast_signed()).collect();
    Some((*key, Arc::new(Vector { scale: f32::from_le_bytes(*scale), values })))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vector(first: f32) -> Arc<Vector> {
        Arc::new(Vector::new(&[first, -0.5, 0.25]))
    }

    #[test]
    fn a_torn_write_loses_only_its_own_record() {
        let dir = tempfile::tempdir().unwrap();
        let mut store = Store::open(dir.path(), "encoder", 3);
        store.add([("one", vector(0.1)), ("two", vector(0.2))].into_iter());
        let bytes = fs::read(&store.path).unwrap();
        fs::write(&store.path, &bytes[..bytes.len() - 5]).unwrap();

        Store::open(dir.path(), "encoder", 3).add([("three", vector(0.3))].into_iter());
        let store = Store::open(dir.path(), "encoder", 3);
        assert_eq!(["one", "two", "three"].map(|text| store.get(text)), [Some(vector(0.1)), None, Some(vector(0.3))]);
        assert_eq!(Store::open(dir.path(), "another encoder", 3).get("one"), None);
    }

    #[test]
    fn a_sweep_drops_what_no_skill_uses() {
        let dir = tempfile::tempdir().unwrap();
        let mut store = Store { sweep_at: 2, ..Store::open(dir.path(), "encoder", 3) };
        let used = vector(0.1);
        store.add([("used", used.clone()), ("unused", vector(0.2))].into_iter());
        store.sweep();
        let store = Store::open(dir.path(), "encoder", 3);
        assert_eq!((store.get("used"), store.get("unused")), (Some(used), None));
    }
}
