//! Fetches a model from the hub, once.

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::StatusCode;
use sha2::{Digest, Sha256};

use super::onnx::{MODEL_FILES, TOKENIZER_FILE};
use crate::{Options, http};

pub const DEFAULT_NAME: &str = "all-MiniLM-L6-v2";
const DEFAULT_REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const DEFAULT_REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
const DEFAULT_FILES: [(&str, &str); 2] = [
    (TOKENIZER_FILE, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    (MODEL_FILES[0], "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"),
];

const MAX_FILE_BYTES: u64 = 2 << 30;
const MAX_SILENCE: Duration = Duration::from_secs(20);

/// The folder of the default model, with its files checked.
pub async fn default_model(options: &Options) -> Result<PathBuf, String> {
    let repository = Repository::new(options, DEFAULT_REPOSITORY, DEFAULT_REVISION);
    for (file, sha256) in DEFAULT_FILES {
        repository.fetch_any(&[file], Some(sha256)).await?;
    }
    Ok(repository.folder)
}

/// The folder of any other model.
pub async fn hub_model(options: &Options, name: &str) -> Result<PathBuf, String> {
    let repository = Repository::new(options, name, "main");
    repository.fetch_any(&MODEL_FILES, options.model_sha256.as_deref()).await?;
    repository.fetch_any(&[TOKENIZER_FILE], None).await?;
    Ok(repository.folder)
}

struct Repository {
    name: String,
    address: String,
    folder: PathBuf,
}

impl Repository {
    fn new(options: &Options, name: &str, revision: &str) -> Self {
        Self {
            name: name.into(),
            address: format!("{}/{name}/resolve/{revision}", options.hub.trim_end_matches('/')),
            folder: options.cache_dir.join("models").join(name),
        }
    }

    /// Makes sure that the first of `files` that the repository has is on disk.
    async fn fetch_any(&self, files: &[&str], sha256: Option<&str>) -> Result<(), String> {
        let is_sound = |path: &Path| match sha256 {
            Some(wanted) => std::fs::read(path).is_ok_and(|bytes| matches(&Sha256::digest(bytes), wanted)),
            None => path.is_file(),
        };
        if files.iter().any(|file| is_sound(&self.folder.join(file))) {
            return Ok(());
        }
        for file in files {
            match self.download(file, sha256).await {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(cause) => return Err(format!("downloading {file} of {} failed: {cause}", self.name)),
            }
        }
        Err(format!("the hub has no {} in {}", files.join(" or "), self.name))
    }

    /// False if the repository has no such file.
    async fn download(&self, file: &str, sha256: Option<&str>) -> Result<bool, String> {
        let mut response = unless_silent(http::client()?.get(format!("{}/{file}", self.address)).send()).await?;
        match response.status() {
            StatusCode::NOT_FOUND => return Ok(false),
            status if !status.is_success() => return Err(format!("the hub answered {status}")),
            _ => {}
        }
        let path = self.folder.join(file);
        let folder = path.parent().expect("a file in the repository's folder");
        let unwritable = |error: std::io::Error| format!("{} is not writable (--model-dir): {error}", folder.display());
        std::fs::create_dir_all(folder).map_err(unwritable)?;
        let mut partial = tempfile::NamedTempFile::new_in(folder).map_err(unwritable)?;

        tracing::info!(model = self.name, file, bytes = response.content_length(), "downloading");
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}").expect("a valid template");
        let bar = ProgressBar::new(response.content_length().unwrap_or(0)).with_finish(ProgressFinish::AndClear);
        let bar = bar.with_style(style).with_message(format!("Downloading {}", self.name));
        let mut digest = Sha256::new();
        while let Some(chunk) = unless_silent(response.chunk()).await? {
            bar.inc(chunk.len() as u64);
            if bar.position() > MAX_FILE_BYTES {
                return Err("it is larger than 2 GiB".into());
            }
            digest.update(&chunk);
            partial.write_all(&chunk).map_err(unwritable)?;
        }
        let digest = digest.finalize();
        if let Some(wanted) = sha256.filter(|wanted| !matches(&digest, wanted)) {
            return Err(format!("its SHA-256 checksum is {}, not {wanted}", hex::encode(digest)));
        }
        partial.persist(&path).map_err(|error| unwritable(error.error))?;
        Ok(true)
    }
}

fn matches(digest: &[u8], wanted: &str) -> bool {
    hex::encode(digest).eq_ignore_ascii_case(wanted)
}

async fn unless_silent<T>(step: impl Future<Output = reqwest::Result<T>>) -> Result<T, String> {
    tokio::time::timeout(MAX_SILENCE, step).await.map_err(|_| "the hub stopped answering")?.map_err(http::describe)
}
