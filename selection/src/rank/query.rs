use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashSet;

use crate::{
    catalogue::Passage,
    encoder::{Encoder, SMALL_TALK},
    terms::{self, Terms, Word},
    vector::{Vector, mean_of_highest},
};

/// Of a longer request, the first and the last half of this many words count.
const MAX_WORDS: usize = 192;

/// A request with no more telling words than this may lean on the turns before it.
const SHORT_WORDS: usize = 3;
const POINTING_WORDS: [&str; 13] =
    ["it", "its", "that", "this", "them", "those", "there", "same", "again", "它", "这个", "那个", "それ"];
/// Words that end an exchange, and so must not bring its skill up again.
const CLOSING_WORDS: [&str; 12] =
    ["ok", "okay", "thanks", "thank", "great", "good", "fine", "cool", "bye", "好的", "谢谢", "あり"];

/// Nearer than this to a line of small talk, a request is small talk.
const SMALL_TALK_LIKENESS: f32 = 0.55;

static SMALL_TALK_WORDING: LazyLock<Vec<Terms>> =
    LazyLock::new(|| SMALL_TALK.lines().map(|line| Terms::wording(&terms::words(line))).collect());

/// A request's text, ready to compare.
#[derive(Clone)]
pub struct Query {
    /// All of its words, in order.
    pub words: Vec<Word>,
    /// The telling words that count, once each.
    pub telling: Vec<Word>,
    pub pairs: Terms,
    pub fragments: Terms,
    pub passage: Passage,
    /// How near it is to the nearest small talk, by wording and by meaning.
    pub small_talk_wording: f32,
    pub small_talk_meaning: f32,
    /// Its likeness to the one nearest line of small talk.
    pub nearest_small_talk: f32,
}

impl Query {
    pub fn new(text: &str, embedded: Option<(Arc<Vector>, &Encoder)>) -> Self {
        let words = terms::words(text);
        let mut counted = words.clone();
        if counted.len() > MAX_WORDS {
            counted.drain(MAX_WORDS / 2..counted.len() - MAX_WORDS / 2);
        }
        let mut passage = Passage::new(&counted);
        let small_talk_wording =
            SMALL_TALK_WORDING.iter().map(|talk| talk.likeness(&passage.wording)).fold(0.0, f32::max);
        let (mut small_talk_meaning, mut nearest) = (0.0, small_talk_wording);
        if let Some((vector, encoder)) = embedded {
            let cosines: Vec<f32> = encoder.small_talk.iter().map(|talk| talk.dot(&vector)).collect();
            nearest = cosines.iter().copied().fold(0.0, f32::max);
            small_talk_meaning = mean_of_highest(cosines.into_iter(), 5);
            passage.vector = Some(vector);
        }
        let (pairs, fragments) = (terms::pairs(&counted).collect(), terms::fragments(&counted).into_iter().collect());
        let mut seen = FxHashSet::default();
        counted.retain(|word| word.telling && seen.insert(word.term));
        Self {
            words,
            telling: counted,
            pairs,
            fragments,
            passage,
            small_talk_wording,
            small_talk_meaning,
            nearest_small_talk: nearest,
        }
    }

    pub fn vector(&self) -> Option<&Vector> {
        self.passage.vector.as_deref()
    }

    /// The same request, to be judged by keywords alone.
    pub fn without_vector(mut self) -> Self {
        (self.passage.vector, self.small_talk_meaning) = (None, 0.0);
        self
    }

    /// Whether it says no more than "ok" or "great, thanks".
    pub fn only_closes(&self) -> bool {
        self.telling.iter().all(|word| CLOSING_WORDS.contains(&&*word.text)) && !self.telling.is_empty()
    }

    /// Whether it reads like "cancel it", or like the answer to a question, and not like a request of its own.
    pub fn is_follow_up(&self, answers_question: bool) -> bool {
        let points_back = self.words.iter().any(|word| POINTING_WORDS.contains(&&*word.text));
        let closes = self.words.iter().any(|word| CLOSING_WORDS.contains(&&*word.text));
        let is_short = self.telling.len() <= SHORT_WORDS;
        self.nearest_small_talk < SMALL_TALK_LIKENESS && (answers_question || points_back || is_short && !closes)
    }
}
