use std::{ops::AddAssign, sync::Arc};

use skillway_contract::Contract;

/// The most that a request's text may take; its turns, tags and known fields may together take as much again.
pub const MAX_TEXT_BYTES: usize = 32 << 10;

/// The most that a request may take if it is to be learned from.
pub const MAX_EXAMPLE_BYTES: usize = 4 << 10;

/// The most turns that a request may bring.
pub const MAX_TURNS: usize = 32;

/// Whether the caller may see a skill. It is asked about every skill on every selection, so keep it cheap.
pub type Visibility = Arc<dyn Fn(&Contract) -> bool + Send + Sync>;

/// What to select on.
#[derive(Clone, Default)]
pub struct Request {
    /// What the user wants.
    pub text: String,
    /// If any are given, only skills with one of them are candidates.
    pub tags: Vec<String>,
    /// The conversation before `text`, oldest first.
    pub turns: Vec<Turn>,
    /// Argument values that the caller already has, as a JSON object; empty for none.
    pub known_json: String,
    /// `None` if the caller sees every skill. A hidden skill has no effect on the answer, not even on its scores.
    pub visible: Option<Visibility>,
    /// Whether every skill without `permissions` is visible, which spares asking about those.
    pub sees_unguarded: bool,
}

/// One earlier message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    /// Whether the user wrote it, and not the assistant.
    pub from_user: bool,
    /// What was said.
    pub text: String,
}

/// The answer to a [`Request`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// The skill to use, if one fits.
    pub pick: Option<String>,
    /// What decided: the encoder's name, `keywords`, or the LLM's name.
    pub model: String,
    /// Whether that was the LLM.
    pub by_llm: bool,
    /// The shortlist, best first, at most 10. It is given even when nothing is picked.
    pub candidates: Vec<Candidate>,
    /// Whether another skill, or none, was nearly as likely.
    pub close: bool,
    /// What kept the answer from being as good as it could be, such as a missing model.
    pub notice: Option<String>,
    /// What the LLM used.
    pub tokens: Tokens,
    /// Whether it was decided earlier.
    pub cached: bool,
}

/// A skill on the shortlist.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// The skill.
    pub contract: Arc<Contract>,
    /// From 0 to 1: how strongly the local model holds this skill to be the right one.
    pub score: f32,
    /// Why it is here. They never quote an example, which may be another caller's text.
    pub reasons: Vec<String>,
}

/// Tokens as the LLM counted them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// Read.
    #[serde(rename = "prompt_tokens")]
    pub input: u64,
    /// Written.
    #[serde(rename = "completion_tokens")]
    pub output: u64,
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
    }
}

/// Why a request was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request is malformed.
    #[error("{0}")]
    Invalid(String),
    /// The request is past a limit.
    #[error("{0}")]
    TooLarge(String),
    /// Too many selections are under way.
    #[error("{0} selections are already under way, which is the limit (--select-queue)")]
    Overloaded(usize),
}

impl Request {
    /// A request with only text, from a caller who sees every skill.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Refuses what is empty, malformed or past a limit.
    pub fn check(&self) -> Result<(), Error> {
        let context = self.turns.iter().map(|turn| &turn.text).chain(&self.tags);
        let sizes = [
            ("the text to select on takes", self.text.len()),
            (
                "the turns, tags and known fields take",
                context.map(|text| text.len().max(1)).sum::<usize>() + self.known_json.len(),
            ),
        ];
        if let Some((what, bytes)) = sizes.into_iter().find(|(_, bytes)| *bytes > MAX_TEXT_BYTES) {
            return Err(Error::TooLarge(format!("{what} {bytes} bytes; the limit is {MAX_TEXT_BYTES} (32 KiB)")));
        }
        if self.turns.len() > MAX_TURNS {
            return Err(Error::TooLarge(format!("{} turns were sent; the limit is {MAX_TURNS}", self.turns.len())));
        }
        if self.text.trim().is_empty() {
            return Err(Error::Invalid("the text to select on is empty".into()));
        }
        self.known().map(drop)
    }

    pub(crate) fn known(&self) -> Result<skillway_contract::json::Json<'_>, Error> {
        use skillway_contract::json::Json;
        match Json::parse(if self.known_json.is_empty() { "{}" } else { &self.known_json }) {
            Ok(object @ Json::Object(_)) => Ok(object),
            Ok(_) => Err(Error::Invalid("the known fields must be a JSON object".into())),
            Err(error) => Err(Error::Invalid(format!("the known fields are not valid JSON: {error}"))),
        }
    }
}
