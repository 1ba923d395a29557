//! Equality, order and divisibility of JSON values, decided on a number's digits and not on the nearest double.

use std::{cmp::Ordering, collections::HashSet, fmt::Write, iter::repeat_n};

use serde_json::Value;

use super::budget;
use crate::json::Json;

/// The number `sign` × 0.`digits` × 10^`exponent`, with no zero at either end of `digits`.
struct Decimal {
    sign: i8,
    exponent: i128,
    digits: String,
}

impl Decimal {
    fn new(number: &str) -> Self {
        budget::spend_on(number);
        let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let (sign, mantissa) = mantissa.strip_prefix('-').map_or((1, mantissa), |unsigned| (-1, unsigned));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let padded = [whole, fraction].concat();
        let significant = padded.trim_start_matches('0');
        if significant.is_empty() {
            return Self { sign: 0, exponent: 0, digits: String::new() };
        }
        let exponent = exponent.parse().unwrap_or(if exponent.starts_with('-') { i128::MIN } else { i128::MAX });
        let shift = significant.len() as i128 - fraction.len() as i128;
        Self { sign, exponent: exponent.saturating_add(shift), digits: significant.trim_end_matches('0').to_owned() }
    }

    fn place(&self) -> i128 {
        self.exponent.saturating_sub(self.digits.len() as i128)
    }
}

pub(super) fn compare_numbers(left: &str, right: &str) -> Ordering {
    if left == right {
        return Ordering::Equal;
    }
    let (left, right) = (Decimal::new(left), Decimal::new(right));
    let magnitudes = (left.exponent, left.digits).cmp(&(right.exponent, right.digits));
    left.sign.cmp(&right.sign).then(if left.sign < 0 { magnitudes.reverse() } else { magnitudes })
}

/// A number that others may be multiples of.
pub(super) struct Divisor {
    digits: u128,
    /// The power of ten of the last digit.
    place: i128,
}

impl Divisor {
    pub(super) const MAX_DIGITS: usize = 37;

    pub(super) fn new(number: &str) -> Option<Self> {
        let number = Decimal::new(number);
        let digits = number.digits.parse().ok().filter(|_| number.digits.len() <= Self::MAX_DIGITS)?;
        Some(Self { digits, place: number.place() })
    }

    pub(super) fn divides(&self, number: &str) -> bool {
        let number = Decimal::new(number);
        let zeros = number.place().saturating_sub(self.place);
        // Zeros beyond the divisor's factors of two and five change nothing, and it has fewer than 128.
        let digits = number.digits.bytes().map(|digit| digit - b'0').chain(repeat_n(0, zeros.clamp(0, 128) as usize));
        number.sign == 0
            || (zeros >= 0 && digits.fold(0, |rest, digit| (rest * 10 + u128::from(digit)) % self.digits) == 0)
    }
}

/// A text that two values share exactly when they are equal.
pub(super) fn key(value: &Json<'_>) -> String {
    let mut key = String::new();
    write_key(value, &mut key).expect("a String takes any write");
    key
}

fn write_key(value: &Json<'_>, key: &mut String) -> std::fmt::Result {
    let write_text = |text: &str, key: &mut String| {
        budget::spend_on(text);
        write!(key, "s{}:{text}", text.len())
    };
    budget::spend(1);
    match value {
        Json::Null => write!(key, "n"),
        Json::Bool(value) => write!(key, "b{value}"),
        Json::Number(number) => {
            let Decimal { sign, exponent, digits } = Decimal::new(number);
            write!(key, "d{sign}.{digits}e{exponent}")
        }
        Json::String(text) => write_text(text, key),
        Json::Array(items) => {
            write!(key, "a{}", items.len())?;
            items.iter().try_for_each(|item| write_key(item, key))
        }
        Json::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(name, _)| name);
            write!(key, "o{}", members.len())?;
            members.into_iter().try_for_each(|(name, member)| write_text(name, key).and(write_key(member, key)))
        }
    }
}

/// Whether `value` is one that a schema names.
pub(super) fn equals(value: &Json<'_>, expected: &Value) -> bool {
    budget::spend(1);
    match (value, expected) {
        (Json::Null, Value::Null) => true,
        (Json::Bool(value), Value::Bool(expected)) => value == expected,
        (Json::String(text), Value::String(expected)) => text == expected,
        (Json::Number(digits), Value::Number(expected)) => {
            budget::spend_on(digits);
            digits.parse().ok() == expected.as_f64() && compare_numbers(digits, &expected.to_string()).is_eq()
        }
        (Json::Array(items), Value::Array(expected)) => {
            items.len() == expected.len() && items.iter().zip(expected).all(|(item, expected)| equals(item, expected))
        }
        (Json::Object(members), Value::Object(expected)) => {
            let is_expected = |name: &str, member| expected.get(name).is_some_and(|expected| equals(member, expected));
            members.len() == expected.len() && members.iter().all(|(name, member)| is_expected(name, member))
        }
        _ => false,
    }
}

pub(super) fn are_unique(items: &[Json<'_>]) -> bool {
    let (mut texts, mut others) = (HashSet::new(), HashSet::new());
    items.iter().all(|item| match item.as_str() {
        Some(text) => {
            budget::spend_on(text);
            texts.insert(text)
        }
        None => others.insert(key(item)),
    })
}
