use std::{num::NonZeroUsize, path::PathBuf};

use clap::Args;
use skillway_contract::Period;
use skillway_router::SelectionOptions;
use skillway_selection::{Endpoint, LlmOptions, LlmUse, Model, TagRule};
use skillway_transport::{Secret, SetupError};

/// How a router picks skills.
#[derive(Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionArgs {
    /// The encoder: `default`, `none`, a hub repository (owner/name), a folder, or its name at --embeddings-url
    #[arg(long, value_name = "MODEL", default_value = "default")]
    model: String,
    /// The checksum that the ONNX file of a hub repository must have
    #[arg(long, value_name = "HEX")]
    model_sha256: Option<String>,
    /// An OpenAI-compatible API to embed with, such as http://localhost:8080/v1
    #[arg(long, value_name = "URL")]
    embeddings_url: Option<String>,
    /// The key for --embeddings-url
    #[arg(long, value_name = "KEY")]
    embeddings_api_key: Option<Secret>,
    /// Where models and vectors are kept [default: `skillway` in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    model_dir: Option<PathBuf>,
    /// How long after a start selections wait for the model and the catalogue's vectors
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    select_warm_up: Period,
    /// How many threads answer selections [default: half the cores]
    #[arg(long, value_name = "COUNT")]
    select_threads: Option<NonZeroUsize>,
    /// How many selections may be under way at once
    #[arg(long, value_name = "COUNT", default_value = "256")]
    select_queue: NonZeroUsize,
    /// Give a tag to the requests that match a pattern, as in 'orders=ORD-[0-9]+'
    #[arg(long, value_name = "TAG=REGEX")]
    tag_rule: Vec<TagRule>,
    /// An OpenAI-compatible API that settles close calls and fills in arguments, such as http://localhost:8080/v1
    #[arg(long, value_name = "URL")]
    llm_url: Option<String>,
    /// The model's name at --llm-url
    #[arg(long, value_name = "NAME", default_value = "llm")]
    llm_model: String,
    /// The key for --llm-url
    #[arg(long, value_name = "KEY")]
    llm_api_key: Option<Secret>,
    /// Which selections the LLM decides
    #[arg(long, value_name = "close|always|never", default_value = "close")]
    llm_picks: LlmUse,
    /// The time for each request to the LLM
    #[arg(long, value_name = "DURATION", default_value = "15s")]
    llm_timeout: Period,
}

impl SelectionArgs {
    pub fn options(self) -> anyhow::Result<SelectionOptions> {
        let endpoint = |flag: &str, url: &str, model: &str, key: &Option<Secret>| {
            let key = key.as_ref().map(|key| key.expose().to_owned());
            Endpoint::new(url, model, key).map_err(|cause| SetupError(format!("{flag}: {cause}")))
        };
        let model = match &self.embeddings_url {
            Some(url) if self.model != "none" => {
                Model::Endpoint(endpoint("--embeddings-url", url, &self.model, &self.embeddings_api_key)?)
            }
            _ => self.model.parse().map_err(|cause| SetupError(format!("--model: {cause}")))?,
        };
        if self.model_sha256.is_some() && !matches!(model, Model::Hub(_)) {
            return Err(SetupError("--model-sha256 applies only to a --model from the hub".into()).into());
        }
        let llm = self.llm_url.as_ref().map(|url| endpoint("--llm-url", url, &self.llm_model, &self.llm_api_key));
        let defaults = SelectionOptions::default();
        Ok(SelectionOptions {
            model,
            model_sha256: self.model_sha256,
            cache_dir: self.model_dir.unwrap_or(defaults.cache_dir),
            threads: self.select_threads.map_or(defaults.threads, NonZeroUsize::get),
            queue: self.select_queue.get(),
            warm_up: self.select_warm_up.0,
            tag_rules: self.tag_rule,
            llm: llm.transpose()?.map(|endpoint| LlmOptions {
                endpoint,
                picks: self.llm_picks,
                timeout: self.llm_timeout.0,
            }),
            hub: defaults.hub,
        })
    }
}
