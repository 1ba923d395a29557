//! Text as the terms that keyword search compares.

use std::{
    hash::{BuildHasher, Hash},
    sync::LazyLock,
};

use icu_normalizer::ComposingNormalizerBorrowed;
use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::{FxBuildHasher, FxHashSet};

/// The hash of a word's stem, of two neighbours, or of a fragment of a word.
pub type Term = u32;

const FRAGMENT_LETTERS: usize = 4;

static STOP_WORDS: LazyLock<FxHashSet<&str>> =
    LazyLock::new(|| include_str!("data/stop_words.txt").split_whitespace().collect());

/// A word. In a script without spaces, each character and each two neighbours are one.
#[derive(Clone, Debug)]
pub struct Word {
    /// As written, in lower case.
    pub text: String,
    pub term: Term,
    /// False for words such as "the", which say nothing on their own.
    pub telling: bool,
    unspaced: bool,
}

/// The words of `text`, in order. Identifiers such as `getOrder_status` are taken apart.
pub fn words(text: &str) -> Vec<Word> {
    let stemmer = Stemmer::create(Algorithm::English);
    let text = spaced(&ComposingNormalizerBorrowed::new_nfkc().normalize(text)).to_lowercase();
    let letters: Vec<char> = text.chars().collect();
    let mut words = Vec::new();
    for run in letters.chunk_by(|a, b| script(*a) == script(*b)) {
        match script(run[0]) {
            Script::None => {}
            Script::Spaced => {
                let text: String = run.iter().collect();
                let (term, telling) = (hash(&*stemmer.stem(&text)), !STOP_WORDS.contains(&*text));
                words.push(Word { text, term, telling, unspaced: false });
            }
            Script::Unspaced => {
                let pieces = (0..run.len()).flat_map(|start| [run.get(start..=start), run.get(start..start + 2)]);
                words.extend(pieces.flatten().map(|piece| Word {
                    text: piece.iter().collect(),
                    term: hash(piece),
                    telling: piece.len() == 2 || is_ideograph(piece[0]),
                    unspaced: true,
                }));
            }
        }
    }
    words
}

/// Puts a space where the case changes inside an identifier: `getHTTPStatus` becomes `get HTTP Status`.
pub fn spaced(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 8);
    let (mut before, mut rest) = (' ', text.chars().peekable());
    while let Some(letter) = rest.next() {
        let ends_acronym = before.is_uppercase() && rest.peek().is_some_and(|next| next.is_lowercase() && *next != 's');
        if letter.is_uppercase() && (before.is_lowercase() || before.is_ascii_digit() || ends_acronym) {
            out.push(' ');
        }
        out.push(letter);
        before = letter;
    }
    out
}

/// The terms of the telling words.
pub fn telling(words: &[Word]) -> impl Iterator<Item = Term> {
    words.iter().filter(|word| word.telling).map(|word| word.term)
}

/// A term for each two neighbouring words.
pub fn pairs(words: &[Word]) -> impl Iterator<Item = Term> {
    words
        .windows(2)
        .filter(|pair| !pair[0].unspaced && !pair[1].unspaced)
        .map(|pair| hash((pair[0].term, pair[1].term)))
}

/// A term for each four letters of a word, which still match across typing errors and run-together names.
pub fn fragments(words: &[Word]) -> Vec<Term> {
    let mut fragments = Vec::new();
    for word in words.iter().filter(|word| word.telling && !word.unspaced) {
        let letters: Vec<char> = ['<'].into_iter().chain(word.text.chars()).chain(['>']).collect();
        fragments.extend(letters.windows(FRAGMENT_LETTERS.min(letters.len())).map(hash));
    }
    fragments
}

/// A set of terms.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terms(Box<[Term]>);

impl Terms {
    /// Every word and pair: what two passages are compared by.
    pub fn wording(words: &[Word]) -> Self {
        words.iter().map(|word| word.term).chain(pairs(words)).collect()
    }

    pub fn as_slice(&self) -> &[Term] {
        &self.0
    }

    pub fn contains(&self, term: Term) -> bool {
        self.0.binary_search(&term).is_ok()
    }

    /// How many terms both sets hold.
    pub fn shared(&self, other: &Self) -> usize {
        self.0.iter().filter(|term| other.contains(**term)).count()
    }

    /// The cosine of two sets, from 0 to 1.
    pub fn likeness(&self, other: &Self) -> f32 {
        self.shared(other) as f32 / ((self.0.len() * other.0.len()).max(1) as f32).sqrt()
    }
}

impl FromIterator<Term> for Terms {
    fn from_iter<I: IntoIterator<Item = Term>>(terms: I) -> Self {
        let mut terms: Vec<Term> = terms.into_iter().collect();
        terms.sort_unstable();
        terms.dedup();
        Self(terms.into())
    }
}

/// Terms with how often each occurs.
#[derive(Debug, Default)]
pub struct Counts {
    terms: Terms,
    counts: Box<[u8]>,
}

impl Counts {
    pub fn new(mut terms: Vec<Term>) -> Self {
        terms.sort_unstable();
        let counts = terms.chunk_by(Term::eq).map(|run| u8::try_from(run.len()).unwrap_or(u8::MAX)).collect();
        terms.dedup();
        Self { terms: Terms(terms.into()), counts }
    }

    pub fn get(&self, term: Term) -> u8 {
        self.terms.0.binary_search(&term).map_or(0, |place| self.counts[place])
    }

    pub fn iter(&self) -> impl Iterator<Item = (Term, u8)> {
        self.terms.0.iter().copied().zip(self.counts.iter().copied())
    }
}

/// Whether most of `text` is in Latin letters. An ideograph says about as much as three of them.
pub fn is_mostly_latin(text: &str) -> bool {
    let weight = |letter: char| match letter {
        ..='\u{24f}' | '\u{1e00}'..='\u{1eff}' | '\u{ff21}'..='\u{ff5a}' => 1,
        _ if script(letter) == Script::Unspaced => -3,
        _ => -1,
    };
    text.chars().filter(|letter| letter.is_alphabetic()).map(weight).sum::<i64>() >= 0
}

/// Whether `phrase` stands in `text`, and not just as a part of a longer word.
pub fn mentions(text: &str, phrase: &str) -> bool {
    let joins = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    text.match_indices(phrase).any(|(at, _)| {
        let joined_before = text[..at].ends_with(joins) && phrase.starts_with(joins);
        let joined_after = text[at + phrase.len()..].starts_with(joins) && phrase.ends_with(joins);
        !joined_before && !joined_after
    })
}

fn hash(value: impl Hash) -> Term {
    let wide = FxBuildHasher.hash_one(value);
    (wide ^ (wide >> 32)) as Term
}

#[derive(PartialEq)]
enum Script {
    None,
    Spaced,
    Unspaced,
}

fn script(letter: char) -> Script {
    match letter {
        // Thai and Lao, Myanmar, Khmer, kana; and Hangul, whose words carry their particles.
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => Script::Unspaced,
        '\u{3041}'..='\u{30fa}' | '\u{30fc}' | '\u{ac00}'..='\u{d7af}' => Script::Unspaced,
        _ if is_ideograph(letter) => Script::Unspaced,
        _ if letter.is_alphanumeric() => Script::Spaced,
        _ => Script::None,
    }
}

fn is_ideograph(letter: char) -> bool {
    matches!(letter, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(text: &str) -> Vec<String> {
        words(text).into_iter().map(|word| word.text).collect()
    }

    #[test]
    fn identifiers_are_taken_apart() {
        assert_eq!(texts("getHTTPStatus_v2.list-PDFs"), ["get", "http", "status", "v2", "list", "pdfs"]);
    }

    #[test]
    fn forms_of_a_word_share_a_term() {
        assert_eq!(words("Cancelling")[0].term, words("ｃａｎｃｅｌ")[0].term);
        assert_eq!(words("cafe\u{301}")[0].term, words("café")[0].term);
    }

    #[test]
    fn unspaced_scripts_give_characters_and_pairs() {
        assert_eq!(texts("查订单ID"), ["查", "查订", "订", "订单", "单", "id"]);
        assert!(!is_mostly_latin("帮我查一下 order 的状态") && is_mostly_latin("translate 订单 into English"));
    }
}
