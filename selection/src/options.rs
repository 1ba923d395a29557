use std::{fmt, path::PathBuf, str::FromStr, time::Duration};

use regex::{Regex, RegexBuilder};
use reqwest::Url;

/// All of selection's settings.
#[derive(Clone, Debug)]
pub struct Options {
    /// What turns text into vectors.
    pub model: Model,
    /// The SHA-256 that the ONNX file of a [`Model::Hub`] must have. The default model's is built in.
    pub model_sha256: Option<String>,
    /// The model hub's address.
    pub hub: String,
    /// Where models and vectors are kept. Routers may share it.
    pub cache_dir: PathBuf,
    /// Threads that answer selections, at least 1. As many again embed the catalogue.
    pub threads: usize,
    /// Selections that may be under way at once; the next is refused.
    pub queue: usize,
    /// How long after a start selections wait for the model and the catalogue's vectors, before they go by keywords.
    pub warm_up: Duration,
    /// Patterns that tag a request.
    pub tag_rules: Vec<TagRule>,
    /// The LLM that settles close calls and fills in arguments.
    pub llm: Option<LlmOptions>,
}

impl Default for Options {
    fn default() -> Self {
        let hub = std::env::var("HF_ENDPOINT").ok().filter(|address| !address.is_empty());
        Self {
            model: Model::Default,
            model_sha256: None,
            hub: hub.unwrap_or_else(|| "https://huggingface.co".into()),
            cache_dir: dirs::cache_dir().unwrap_or_else(|| ".cache".into()).join("skillway"),
            threads: std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1)),
            queue: 256,
            warm_up: Duration::from_secs(60),
            tag_rules: Vec::new(),
            llm: None,
        }
    }
}

/// The encoder.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Model {
    /// all-MiniLM-L6-v2 in int8, 23 MB.
    #[default]
    Default,
    /// No encoder: selection goes by keywords.
    None,
    /// A hub repository, `owner/name`, with a `tokenizer.json` and an ONNX file.
    Hub(String),
    /// A folder laid out like such a repository.
    Folder(PathBuf),
    /// An OpenAI-compatible embeddings API.
    Endpoint(Endpoint),
}

impl FromStr for Model {
    type Err = String;

    /// Reads `default`, `none`, a folder that exists, or `owner/name`.
    fn from_str(text: &str) -> Result<Self, String> {
        let is_hub_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        match text {
            "default" => Ok(Self::Default),
            "none" => Ok(Self::None),
            _ if PathBuf::from(text).is_dir() => Ok(Self::Folder(text.into())),
            _ if text.split_once('/').is_some_and(|(owner, name)| is_hub_name(owner) && is_hub_name(name)) => {
                Ok(Self::Hub(text.into()))
            }
            _ => Err(format!("{text:?} is not `default`, `none`, a folder, or a hub repository such as owner/name")),
        }
    }
}

/// A model behind an OpenAI-compatible API.
#[derive(Clone, PartialEq)]
pub struct Endpoint {
    base: Url,
    /// The model's name there.
    pub model: String,
    /// Sent as a bearer token.
    pub key: Option<String>,
}

impl Endpoint {
    /// `base` is the address that `/chat/completions` or `/embeddings` follows, such as `http://localhost:8080/v1`.
    pub fn new(base: &str, model: impl Into<String>, key: Option<String>) -> Result<Self, String> {
        match Url::parse(base) {
            Ok(base) if matches!(base.scheme(), "http" | "https") => Ok(Self { base, model: model.into(), key }),
            _ => Err(format!("{base:?} is not an address such as http://localhost:8080/v1")),
        }
    }

    pub(crate) fn url(&self, operation: &str) -> Url {
        let mut url = self.base.clone();
        let base = self.base.path().trim_end_matches('/').trim_end_matches(operation).trim_end_matches('/');
        url.set_path(&format!("{base}/{operation}"));
        url
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} at {}", self.model, self.base.origin().ascii_serialization())
    }
}

/// The LLM and when it is asked.
#[derive(Clone, Debug)]
pub struct LlmOptions {
    /// Where it is.
    pub endpoint: Endpoint,
    /// Which selections it decides.
    pub picks: LlmUse,
    /// The time for each request to it.
    pub timeout: Duration,
}

/// Which selections the LLM decides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LlmUse {
    /// Those that the local model calls close.
    #[default]
    Close,
    /// All that have a shortlist.
    Always,
    /// None: it only fills in arguments.
    Never,
}

impl FromStr for LlmUse {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "close" => Ok(Self::Close),
            "always" => Ok(Self::Always),
            "never" => Ok(Self::Never),
            _ => Err(format!("{text:?} is not `close`, `always` or `never`")),
        }
    }
}

/// Gives a tag to every request that matches a pattern. Written `TAG=REGEX`; case is ignored.
#[derive(Clone, Debug)]
pub struct TagRule {
    pub(crate) tag: String,
    pub(crate) pattern: Regex,
}

impl FromStr for TagRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (tag, pattern) = text
            .split_once('=')
            .filter(|(tag, pattern)| !tag.is_empty() && !pattern.is_empty())
            .ok_or_else(|| format!("{text:?} is not TAG=REGEX, such as orders=ORD-[0-9]+"))?;
        let pattern = RegexBuilder::new(pattern).case_insensitive(true).build().map_err(|error| error.to_string())?;
        Ok(Self { tag: tag.into(), pattern })
    }
}
