//! Durations, rates and versions as people write them.

use std::{fmt, str::FromStr, time::Duration};

use semver::Version;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;

/// Keeps every deadline computed from a period far from overflow.
const LONGEST: Duration = Duration::from_secs(366 * 24 * 60 * 60);

/// A length of time of up to a year: `500ms`, `3s`, `1h 30m`, or a bare number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub Duration);

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = match text.trim().parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text).ok(),
        };
        duration
            .filter(|duration| *duration <= LONGEST)
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not a duration of up to a year; write it like 500ms, 3s or 24h"))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(formatter)
    }
}

/// A number of calls in a period: `50/s`, `100/min`, `5/10s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// From 1 to 1,000,000,000.
    pub count: u32,
    /// Not zero.
    pub period: Duration,
}

impl Rate {
    /// The rate in calls a second.
    pub fn per_second(self) -> f64 {
        f64::from(self.count) / self.period.as_secs_f64()
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (count, period) = text.split_once('/')?;
            let period = period.trim();
            let one = if period.starts_with(|first: char| first.is_ascii_digit()) { "" } else { "1" };
            let rate =
                Self { count: count.trim().parse().ok()?, period: format!("{one}{period}").parse::<Period>().ok()?.0 };
            (rate.count > 0 && rate.per_second() <= 1e9).then_some(rate)
        };
        parse().ok_or_else(|| format!("{text:?} is not a rate; write a whole number of calls, like 50/s or 100/min"))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let period = Period(self.period).to_string();
        let unit = period.strip_prefix('1').filter(|rest| rest.chars().all(char::is_alphabetic));
        write!(formatter, "{}/{}", self.count, unit.unwrap_or(&period))
    }
}

/// YAML makes a number of `3` or `1.2`; the parsers here take its text.
fn scalar_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// Lets serde read and write a type as its text, through `try_from` and `into`.
macro_rules! string_conversions {
    ($kind:ty) => {
        impl TryFrom<String> for $kind {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$kind> for String {
            fn from(value: $kind) -> Self {
                value.to_string()
            }
        }
    };
}

pub(crate) use string_conversions;

macro_rules! serde_as_text {
    ($($unit:ty),*) => {$(
        impl Serialize for $unit {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $unit {
            fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                scalar_text(Value::deserialize(source)?).parse().map_err(D::Error::custom)
            }
        }
    )*};
}

serde_as_text!(Period, Rate);

pub(crate) fn version<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Version>, D::Error> {
    let parse = |text: String| {
        text.trim().parse().map_err(|_| {
            D::Error::custom(format!("{text:?} is not a semantic version; write three numbers, like 1.2.0"))
        })
    };
    Option::deserialize(source)?.map(scalar_text).map(parse).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_and_rates_read_back_what_they_print() {
        for text in ["500ms", "0.5", "3", "1h 30m"] {
            let period: Period = text.parse().unwrap();
            assert_eq!(period.to_string().parse(), Ok(period));
        }
        for (text, per_second) in [("50/s", 50.0), ("120/min", 2.0), ("5 / 10s", 0.5), ("90/90s", 1.0)] {
            let rate: Rate = text.parse().unwrap();
            assert_eq!(rate.per_second(), per_second);
            assert_eq!(rate.to_string().parse(), Ok(rate));
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["-1", "soon", "NaN", "1e30", "2years"] {
            assert!(text.parse::<Period>().is_err(), "{text}");
        }
        for text in ["50", "0/s", "5/0s", "1.5/s", "5/fortnight"] {
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }
}
