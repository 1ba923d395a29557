//! What is worked out once for each skill. None of it depends on any other skill.

use std::sync::Arc;

use skillway_contract::{Contract, json::Json};

use crate::{
    encoder::Encoder,
    terms::{self, Counts, Term, Terms},
    vector::{Vector, mean_of_highest, normalize},
};

/// How much the name counts beside the other texts when the whole catalogue is scanned.
pub const NAME_SHARE: f32 = 0.3;

/// The most examples that count from the contract, and the most from feedback.
const MAX_EXAMPLES: usize = 128;

/// A skill as keyword search sees it.
pub struct Skill {
    pub contract: Arc<Contract>,
    pub learned: Vec<String>,
    /// Its introduction, then each example.
    pub passages: Vec<Passage>,
    /// Each sentence of `when_not_to_use`.
    pub exclusions: Vec<Passage>,
    /// The telling words of all its texts.
    pub words: Counts,
    /// How many those are.
    pub length: f32,
    pub pairs: Counts,
    pub fragments: Counts,
    pub name: Terms,
    /// The telling words of its introduction.
    pub introduction: Terms,
    /// The terms of each of the contract's keywords, in order.
    pub keywords: Vec<Vec<Term>>,
    /// The names of its required arguments.
    pub required: Vec<String>,
}

/// One text of a skill.
#[derive(Clone)]
pub struct Passage {
    pub wording: Arc<Terms>,
    /// Set in a [`Meaning`].
    pub vector: Option<Arc<Vector>>,
}

/// A skill as the encoder sees it.
pub struct Meaning {
    pub name: Arc<Vector>,
    pub passages: Vec<Passage>,
    pub exclusions: Vec<Passage>,
    /// The direction of the passages' mean.
    pub centre: Vector,
    /// The length of that mean: 1 if all passages say the same.
    pub cohesion: f32,
    /// How near the centre is to small talk.
    pub vagueness: f32,
}

impl Skill {
    pub fn new(contract: Arc<Contract>, learned: Vec<String>) -> Self {
        let schema = contract.input_schema.as_ref().map(|schema| schema.to_json()).unwrap_or_default();
        let mut introduction_words = terms::words(&introduction(&contract));
        let introduction = terms::telling(&introduction_words).collect();
        introduction_words.extend(terms::words(&parameters(&schema)));

        let (mut words, mut pairs, mut fragments, mut passages) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for text in [introduction_words].into_iter().chain(examples(&contract, &learned).map(terms::words)) {
            words.extend(terms::telling(&text));
            pairs.extend(terms::pairs(&text));
            fragments.extend(terms::fragments(&text));
            passages.push(Passage::new(&text));
        }
        let phrase = |keyword: &String| terms::words(keyword).iter().map(|word| word.term).collect();
        let required = schema.get("required").map(Json::items).unwrap_or_default();
        Self {
            passages,
            exclusions: exclusions(&contract).map(|text| Passage::new(&terms::words(text))).collect(),
            length: words.len() as f32,
            words: Counts::new(words),
            pairs: Counts::new(pairs),
            fragments: Counts::new(fragments),
            name: terms::telling(&terms::words(&contract.name)).collect(),
            introduction,
            keywords: contract.keywords.iter().map(phrase).collect(),
            required: required.iter().filter_map(Json::as_str).map(String::from).collect(),
            learned,
            contract: contract.clone(),
        }
    }

    /// What to embed: the name, the passages, the exclusions.
    pub fn texts(&self) -> Vec<String> {
        let rest = examples(&self.contract, &self.learned).chain(exclusions(&self.contract)).map(String::from);
        [plain_name(&self.contract), introduction(&self.contract)].into_iter().chain(rest).collect()
    }

    /// `vectors` are those of [`Self::texts`].
    pub fn meaning(&self, vectors: &[Arc<Vector>], encoder: &Encoder) -> Meaning {
        let (of_passages, of_exclusions) = vectors[1..].split_at(self.passages.len());
        let mut centre = vec![0.0; encoder.dimensions()];
        of_passages.iter().for_each(|vector| vector.add_to(&mut centre, 1.0 / of_passages.len() as f32));
        let cohesion = normalize(&mut centre);
        let centre = Vector::new(&centre);
        let embedded = |passages: &[Passage], vectors: &[Arc<Vector>]| {
            let both = passages.iter().zip(vectors);
            both.map(|(passage, vector)| Passage { vector: Some(vector.clone()), ..passage.clone() }).collect()
        };
        Meaning {
            name: vectors[0].clone(),
            passages: embedded(&self.passages, of_passages),
            exclusions: embedded(&self.exclusions, of_exclusions),
            vagueness: mean_of_highest(encoder.small_talk.iter().map(|talk| talk.dot(&centre)), 8),
            centre,
            cohesion,
        }
    }
}

impl Passage {
    pub fn new(words: &[terms::Word]) -> Self {
        Self { wording: Arc::new(Terms::wording(words)), vector: None }
    }

    /// The cosine of the vectors if both have one, else of the wording.
    pub fn likeness(&self, other: &Self) -> f32 {
        match (&self.vector, &other.vector) {
            (Some(own), Some(other)) => own.dot(other),
            _ => self.wording.likeness(&other.wording),
        }
    }
}

/// The name, description, `when_to_use` and keywords as one text.
pub fn introduction(contract: &Contract) -> String {
    let parts = [&format!("{}:", plain_name(contract)), &contract.description, &contract.when_to_use];
    let text = format!("{} {}", parts.map(|part| part.trim()).join(" ").trim_end(), contract.keywords.join(", "));
    text.trim_end().into()
}

fn plain_name(contract: &Contract) -> String {
    // An embeddings API refuses an empty text, which is the name of the entry for "no skill".
    let name = terms::spaced(&contract.name).replace(['_', '-', '.'], " ");
    if name.trim().is_empty() { "-".into() } else { name.trim().into() }
}

fn examples<'a>(contract: &'a Contract, learned: &'a [String]) -> impl Iterator<Item = &'a str> {
    let written = contract.examples.iter().take(MAX_EXAMPLES);
    written.chain(learned.iter().take(MAX_EXAMPLES)).map(|text| text.trim()).filter(|text| !text.is_empty())
}

fn exclusions(contract: &Contract) -> impl Iterator<Item = &str> {
    let sentences = contract.when_not_to_use.split(['\n', ';', '。', '；']).flat_map(|line| line.split(". "));
    sentences.map(str::trim).filter(|text| !text.is_empty()).take(MAX_EXAMPLES)
}

/// The names, descriptions and allowed values of the arguments.
fn parameters(schema: &Json<'_>) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for (name, property) in schema.get("properties").map(Json::members).unwrap_or_default() {
        parts.push(name);
        parts.extend(property.get("description").and_then(Json::as_str));
        parts
            .extend(property.get("enum").map(Json::items).unwrap_or_default().iter().take(32).filter_map(Json::as_str));
    }
    parts.join(" ")
}
