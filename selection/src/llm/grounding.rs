//! Tells a value that the conversation gives from one that the LLM made up.

use std::sync::LazyLock;

use regex::Regex;
use skillway_contract::json::Json;

use super::fill::resolved;
use crate::{
    Request,
    terms::{self, Terms},
};

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"-?(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]*\.[0-9]+|[0-9]+)(?:\.[0-9]+)?").expect("a valid pattern")
});

static NUMBER_IN_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    let words = "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]+teen|twenty|thirty|forty|fifty|\
        sixty|seventy|eighty|ninety|hundred|thousand|million|billion|dozen|half|quarter|once|twice|first|second|third";
    Regex::new(&format!(r"\b(?:{words})\b|[0-9][km%]|[0-9],[0-9]|[零一二两三四五六七八九十百千万半]"))
        .expect("a valid pattern")
});

/// All that was said, and the known fields.
pub struct Source {
    text: String,
    words: Terms,
    /// In a plan, the ids of the steps whose results a value may refer to.
    pub steps: Vec<String>,
}

impl Source {
    pub fn new(request: &Request) -> Self {
        let parts = request.turns.iter().map(|turn| &*turn.text).chain([&*request.text, &*request.known_json]);
        let text = parts.collect::<Vec<_>>().join("\n");
        Self {
            words: terms::words(&text).iter().map(|word| word.term).collect(),
            text: text.to_lowercase(),
            steps: Vec::new(),
        }
    }

    /// Whether `value` stands in the conversation, or is a conversion that `schema` calls for of a `quote` that does.
    pub fn gives(&self, value: &Json<'_>, quote: Option<&str>, schema: &Json<'_>, root: &Json<'_>) -> bool {
        let schema = resolved(schema, root);
        let said = quote.map(|quote| quote.trim().to_lowercase()).filter(|quote| self.has_phrase(quote));
        let alternatives =
            ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema.get(key)).flat_map(Json::items);
        let forms: Vec<&Json<'_>> = alternatives.map(|form| resolved(form, root)).chain([schema]).collect();
        let keyword = |key: &str| forms.iter().find_map(|form| form.get(key));
        match value {
            Json::Null => false,
            _ if keyword("const") == Some(value) => true,
            Json::Object(members)
                if members.iter().any(|(name, _)| name.starts_with('$')) && !self.steps.is_empty() =>
            {
                let step = value.get("$from").and_then(Json::as_str).and_then(|from| from.split('/').next());
                members.len() == 1 && self.steps.iter().any(|earlier| Some(&**earlier) == step)
            }
            Json::Bool(_) => said.is_some(),
            Json::Number(number) => self.has_number(number) || said.is_some_and(|said| NUMBER_IN_WORDS.is_match(&said)),
            Json::String(text) => {
                let is_date = matches!(
                    keyword("format").and_then(Json::as_str),
                    Some("date" | "time" | "date-time" | "duration")
                );
                // The model is not told today's date, so a year that nobody said is a guess.
                let has_year =
                    || text.get(..4).is_none_or(|year| year.parse::<u16>().is_err() || self.has_phrase(year));
                let is_converted =
                    |said: &str| keyword("enum").is_some() || is_date && has_year() || abbreviates(text, said);
                self.has_words(text) || said.is_some_and(|said| is_converted(&said))
            }
            Json::Array(items) => {
                let schema = keyword("items").unwrap_or(&Json::Null);
                !items.is_empty() && items.iter().all(|item| self.gives(item, quote, schema, root))
            }
            Json::Object(members) => {
                let schema = |name: &str| keyword("properties").and_then(|all| all.get(name)).unwrap_or(&Json::Null);
                !members.is_empty() && members.iter().all(|(name, value)| self.gives(value, quote, schema(name), root))
            }
        }
    }

    fn has_phrase(&self, phrase: &str) -> bool {
        !phrase.is_empty() && terms::mentions(&self.text, phrase)
    }

    /// A phrase may be put in another order, but an identifier or address must stand as it is.
    fn has_words(&self, text: &str) -> bool {
        let (words, text) = (terms::words(text), text.trim().to_lowercase());
        let is_prose = text.chars().all(|letter| letter.is_alphabetic() || " ,'".contains(letter));
        self.has_phrase(&text)
            || is_prose && !words.is_empty() && words.iter().all(|word| self.words.contains(word.term))
    }

    fn has_number(&self, number: &str) -> bool {
        let wanted = plain(number);
        // The hyphen in "A-17" is no minus.
        NUMBER
            .find_iter(&self.text)
            .map(|found| plain(found.as_str()))
            .any(|found| found == wanted || found.strip_prefix('-') == Some(&wanted))
    }
}

/// A number's digits without separators and idle zeros; never a float, which would take one long id for the next.
fn plain(number: &str) -> String {
    let (sign, digits) = number.strip_prefix('-').map_or(("", number), |digits| ("-", digits));
    let digits = if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits };
    format!("{sign}{}", digits.replace(',', "").trim_start_matches('0'))
}

/// Whether `short` is a code such as "km" for "kilometres" or "fr" for "French".
fn abbreviates(short: &str, long: &str) -> bool {
    let short = short.to_lowercase();
    let starts =
        short.chars().next().filter(|_| short.len() <= 4 && short.chars().all(|letter| letter.is_ascii_alphabetic()));
    long.split_whitespace().filter(|word| starts.is_some_and(|first| word.starts_with(first))).any(|word| {
        let mut letters = word.chars();
        short.chars().all(|wanted| letters.any(|letter| letter == wanted))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gives(said: &str, value: &str, quote: Option<&str>, schema: &str) -> bool {
        let schema = Json::parse(schema).unwrap();
        Source::new(&Request::new(said)).gives(&Json::parse(value).unwrap(), quote, &schema, &schema)
    }

    #[test]
    fn what_was_said_is_given() {
        assert!(gives("where is order A-1042?", r#""a-1042""#, None, "{}"));
        assert!(gives("send 1,250.50 euros", "1250.5", None, "{}"));
        assert!(gives("five miles", "5", Some("five"), "{}"));
        assert!(gives("in kilometres", r#""km""#, Some("kilometres"), "{}"));
        assert!(gives("it is urgent", r#""high""#, Some("urgent"), r#"{"enum": ["low", "high"]}"#));
        assert!(gives("on 3 May 2027", r#""2027-05-03""#, Some("3 May 2027"), r#"{"format": "date"}"#));
        assert!(gives("查一下北京的天气", r#"["北京"]"#, None, "{}"));
    }

    #[test]
    fn a_guess_is_not() {
        assert!(!gives("where is my order?", r#""12345""#, Some("my order"), "{}"));
        assert!(!gives("where is order A-1042?", r#""104""#, None, "{}"));
        assert!(!gives("what is the weather like?", r#""London""#, Some("London"), "{}"));
        assert!(!gives("refund the order", "1", Some("the order"), "{}"));
        assert!(!gives("id 9007199254740993", "9007199254740992", None, "{}"));
        assert!(!gives("tidy up", "true", None, "{}"));
        assert!(!gives("tomorrow", r#""2024-01-02""#, Some("tomorrow"), r#"{"format": "date"}"#));
        assert!(!gives("mail ann", r#"{"to": "ann@example.com"}"#, Some("ann"), "{}"));
    }
}
