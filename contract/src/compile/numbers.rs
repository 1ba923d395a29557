//! The keywords that compare numbers. The validator's own see a schema's numbers only as doubles.

use std::{
    cmp::Ordering,
    collections::{HashMap, HashSet},
    ptr,
    sync::Arc,
};

use jsonschema::{Keyword, ValidationError};
use serde_json::Value;

use super::{
    budget,
    equality::{Divisor, compare_numbers, equals, key},
    outline::each_member,
    representation::Exact,
    validate::{Options, verdict},
};
use crate::json::Json;

/// A keyword, the keyword that makes it exclusive (itself, or in draft 4 a flag), and the side that it refuses.
const BOUNDS: [(&str, &str, Ordering); 4] = [
    ("minimum", "exclusiveMinimum", Ordering::Less),
    ("maximum", "exclusiveMaximum", Ordering::Greater),
    ("exclusiveMinimum", "exclusiveMinimum", Ordering::Less),
    ("exclusiveMaximum", "exclusiveMaximum", Ordering::Greater),
];

/// The values that the validator's copy of a schema has rounded, by their address in that copy.
#[derive(Default)]
struct Written(HashMap<usize, Json<'static>>);

impl Written {
    fn collect(&mut self, written: &Json<'_>, rounded: &Value) {
        for (name, member) in written.members() {
            let Some(copy) = rounded.get(&**name) else { continue };
            let is_compared =
                ["const", "enum", "multipleOf"].contains(&&**name) || BOUNDS.iter().any(|bound| bound.0 == name);
            if is_compared && !equals(member, copy) {
                self.0.insert(ptr::from_ref(copy).addr(), member.to_static());
            }
            self.collect(member, copy);
        }
        written.items().iter().zip(rounded.as_array().into_iter().flatten()).for_each(|(item, copy)| {
            self.collect(item, copy);
        });
    }

    fn text_of(&self, copy: &Value) -> String {
        self.0.get(&ptr::from_ref(copy).addr()).map_or_else(|| copy.to_string(), Json::to_string)
    }
}

/// Adds the keywords for a build from `rounded`, which is a copy of `schema`.
pub(super) fn add_keywords(mut options: Options, schema: &Json<'_>, rounded: &Value) -> Options {
    let mut written = Written::default();
    written.collect(schema, rounded);
    let written = Arc::new(written);
    for (keyword, exclusive, refused) in BOUNDS {
        let written = written.clone();
        options = options.with_keyword(keyword, move |parent, limit, _| {
            let is_exclusive = keyword == exclusive || parent.get(exclusive) == Some(&Value::Bool(true));
            let digits = written.text_of(limit);
            Ok(Box::new(Bound { nearest: digits.parse().ok(), digits, refused, is_exclusive }))
        });
    }
    let divisors = written.clone();
    options = options.with_keyword("multipleOf", move |_, divisor, _| {
        let digits = divisors.text_of(divisor);
        let unfit =
            || ValidationError::schema(format!("a divisor has 1 to {} significant digits", Divisor::MAX_DIGITS));
        Ok(Box::new(MultipleOf { divisor: Divisor::new(&digits).ok_or_else(unfit)?, digits }))
    });
    // The validator's own are quicker, and are right for every other schema.
    let mut is_needed = !written.0.is_empty();
    each_member(schema, &mut |name, member| is_needed |= name == "const" && matches!(member, Json::Number(_)));
    for keyword in ["const", "enum"].into_iter().filter(|_| is_needed) {
        let written = written.clone();
        options = options.with_keyword(keyword, move |_, allowed, _| {
            let listed = written.text_of(allowed);
            let listed = if keyword == "const" { format!("[{listed}]") } else { listed };
            let keys = Json::parse(&listed).unwrap_or_default().items().iter().map(key).collect();
            Ok(Box::new(OneOf { keys, listed }))
        });
    }
    options
}

struct Bound {
    digits: String,
    /// `None` for draft 4's flag.
    nearest: Option<f64>,
    refused: Ordering,
    is_exclusive: bool,
}

impl<'i> Keyword<'i, Exact> for Bound {
    fn is_valid(&self, value: &'i Json<'i>) -> bool {
        let (Json::Number(digits), Some(limit)) = (value, self.nearest) else { return true };
        budget::spend_on(digits);
        // Rounding keeps the order of two numbers, unless it makes them equal.
        let rounded = digits.parse::<f64>().ok().and_then(|number| number.partial_cmp(&limit));
        let side = rounded.unwrap_or(Ordering::Equal).then_with(|| compare_numbers(digits, &self.digits));
        side != self.refused && !(self.is_exclusive && side.is_eq())
    }

    fn validate(&self, value: &'i Json<'i>) -> Result<(), ValidationError<'i>> {
        let (side, bound) = if self.refused.is_lt() { ("less", "minimum") } else { ("greater", "maximum") };
        let equal = if self.is_exclusive { " or equal to" } else { "" };
        verdict(
            self.is_valid(value),
            format_args!("the value is {side} than{equal} the {bound} of {:.300}", self.digits),
        )
    }
}

struct MultipleOf {
    divisor: Divisor,
    digits: String,
}

impl<'i> Keyword<'i, Exact> for MultipleOf {
    fn is_valid(&self, value: &'i Json<'i>) -> bool {
        if let Json::Number(digits) = value { self.divisor.divides(digits) } else { true }
    }

    fn validate(&self, value: &'i Json<'i>) -> Result<(), ValidationError<'i>> {
        verdict(self.is_valid(value), format_args!("the value is not a multiple of {:.300}", self.digits))
    }
}

struct OneOf {
    keys: HashSet<String>,
    listed: String,
}

impl<'i> Keyword<'i, Exact> for OneOf {
    fn is_valid(&self, value: &'i Json<'i>) -> bool {
        self.keys.contains(&key(value))
    }

    fn validate(&self, value: &'i Json<'i>) -> Result<(), ValidationError<'i>> {
        verdict(self.is_valid(value), format_args!("must be one of {:.300}", self.listed))
    }
}
