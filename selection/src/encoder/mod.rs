//! Text as vectors.

mod download;
mod onnx;
mod store;

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::json;
pub use store::Store;

use self::onnx::Onnx;
use crate::{
    Endpoint, Model, Options, http,
    pool::Pool,
    terms::is_mostly_latin,
    vector::{Vector, normalize},
};

/// Requests that an assistant answers with no skill. They are model-written, and serve as a fixed point of comparison.
pub const SMALL_TALK: &str = include_str!("../data/small_talk.txt");

const ENDPOINT_BATCH: usize = 32;
const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(20);
/// Short enough for a 512-token model, since most APIs refuse a longer text instead of cutting it.
const ENDPOINT_TEXT_BYTES: usize = 1000;

/// A loaded encoder.
pub struct Encoder {
    /// What replies call it.
    pub name: String,
    /// Differs between any two encoders whose vectors differ.
    pub identity: String,
    /// The vectors of [`SMALL_TALK`].
    pub small_talk: Vec<Vector>,
    source: Source,
    /// What all texts have in common. Taking it out puts the cosines of different encoders on about one scale.
    mean: Vec<f32>,
    multilingual: bool,
}

enum Source {
    Local(Arc<Onnx>),
    Remote(Endpoint),
}

impl Encoder {
    /// Fetches, loads and calibrates the encoder that `options` name.
    pub async fn load(options: &Options, pool: &Pool) -> Result<Self, String> {
        let (name, folder) = match &options.model {
            Model::None => return Err("it is turned off".into()),
            Model::Endpoint(endpoint) => {
                let identity = format!("{} {}", endpoint.url("embeddings"), endpoint.model);
                return Self::calibrate(endpoint.model.clone(), identity, Source::Remote(endpoint.clone()), pool).await;
            }
            Model::Default => (download::DEFAULT_NAME.to_owned(), download::default_model(options).await?),
            Model::Hub(repository) => (repository.clone(), download::hub_model(options, repository).await?),
            Model::Folder(folder) => (folder.file_name().unwrap_or_default().to_string_lossy().into(), folder.clone()),
        };
        let (model, identity) = pool.run(move || Onnx::load(&folder)).await?;
        Self::calibrate(name, identity, Source::Local(Arc::new(model)), pool).await
    }

    async fn calibrate(name: String, identity: String, source: Source, pool: &Pool) -> Result<Self, String> {
        let small_talk = source.embed(SMALL_TALK.lines().map(String::from).collect(), pool).await?;
        let mut mean = vec![0.0; small_talk[0].len()];
        for vector in &small_talk {
            mean.iter_mut().zip(vector).for_each(|(mean, value)| *mean += value / small_talk.len() as f32);
        }
        let mut encoder = Self { name, identity, small_talk: Vec::new(), source, mean, multilingual: false };
        encoder.small_talk = small_talk.into_iter().map(|vector| encoder.centre(vector)).collect::<Result<_, _>>()?;
        let translations = vec!["Will it rain tomorrow?".into(), "明天会下雨吗？".into()];
        let translations = encoder.embed(translations, pool).await?;
        encoder.multilingual = translations[0].dot(&translations[1]) > 0.5;
        Ok(encoder)
    }

    /// A unit vector for each text.
    pub async fn embed(&self, texts: Vec<String>, pool: &Pool) -> Result<Vec<Vector>, String> {
        self.source.embed(texts, pool).await?.into_iter().map(|vector| self.centre(vector)).collect()
    }

    /// Whether its vector for `text` means anything: an English model's vectors for Chinese do more harm than good.
    pub fn reads(&self, text: &str) -> bool {
        self.multilingual || is_mostly_latin(text)
    }

    pub fn dimensions(&self) -> usize {
        self.mean.len()
    }

    fn centre(&self, mut vector: Vec<f32>) -> Result<Vector, String> {
        if vector.is_empty() || vector.len() != self.mean.len() {
            return Err(format!("it gave a vector of {} numbers after one of {}", vector.len(), self.mean.len()));
        }
        vector.iter_mut().zip(&self.mean).for_each(|(value, mean)| *value -= mean);
        normalize(&mut vector);
        Ok(Vector::new(&vector))
    }
}

impl Source {
    async fn embed(&self, texts: Vec<String>, pool: &Pool) -> Result<Vec<Vec<f32>>, String> {
        let mut vectors = match self {
            Self::Local(model) => {
                let model = model.clone();
                // One text at a time: an int8 model scales by its whole batch, so neighbours would alter a vector.
                pool.run(move || texts.iter().map(|text| model.embed(text)).collect::<Result<Vec<_>, _>>()).await?
            }
            Self::Remote(endpoint) => {
                let mut vectors = Vec::new();
                for batch in texts.chunks(ENDPOINT_BATCH) {
                    vectors.extend(embed_remotely(endpoint, batch).await?);
                }
                vectors
            }
        };
        for vector in &mut vectors {
            normalize(vector);
        }
        Ok(vectors)
    }
}

async fn embed_remotely(endpoint: &Endpoint, texts: &[String]) -> Result<Vec<Vec<f32>>, String> {
    #[derive(Deserialize)]
    struct Reply {
        data: Vec<Item>,
    }
    #[derive(Deserialize)]
    struct Item {
        #[serde(default)]
        index: usize,
        embedding: Vec<f32>,
    }
    let input: Vec<&str> = texts.iter().map(|text| &text[..text.floor_char_boundary(ENDPOINT_TEXT_BYTES)]).collect();
    let body = json!({"model": endpoint.model, "input": input}).to_string();
    let Reply { mut data } = http::post(endpoint, "embeddings", body, ENDPOINT_TIMEOUT).await?;
    if data.len() != texts.len() {
        return Err(format!("it gave {} vectors for {} texts", data.len(), texts.len()));
    }
    data.sort_by_key(|item| item.index);
    Ok(data.into_iter().map(|item| item.embedding).collect())
}
