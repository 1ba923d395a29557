//! The short texts of contracts and settings.

use std::{
    fmt::{Debug, Display},
    str::FromStr,
};

use skillway_contract::{Period, Rate, Requirement, SideEffect};
use skillway_router::{Allowance, Declaration};
use skillway_skill_worker::Grant;
use skillway_transport::Address;

use super::{cases, mutated};

/// What `T` accepts of damaged `samples`.
fn accepted<T: FromStr>(samples: &[&str]) -> Vec<T> {
    assert!(samples.iter().all(|sample| sample.parse::<T>().is_ok()), "{samples:?}");
    let damaged = cases(2000).map(|mut random| {
        let sample = random.choice(samples).unwrap();
        mutated(&mut random, sample)
    });
    let accepted: Vec<T> = damaged.filter_map(|text| text.parse().ok()).collect();
    assert!(accepted.len() > 20, "{samples:?}");
    accepted
}

fn reads_back<T: FromStr + Display + PartialEq + Debug>(samples: &[&str]) {
    for value in accepted::<T>(samples) {
        assert_eq!(value.to_string().parse::<T>().ok().as_ref(), Some(&value), "{value}");
    }
}

#[test]
fn whatever_is_accepted_is_stored_as_a_text_that_means_the_same() {
    reads_back::<Period>(&["500ms", "1h 30m", "0.25", "360days 1ns"]);
    reads_back::<Rate>(&["50/s", "100/min", "5/10s", "7 / 1h 30m", "3/0.5"]);
    reads_back::<Requirement>(&["a", "a@^1.2", "a@1.2.3-rc.1+b", "a@>=1, <3", "a@1.*"]);
    reads_back::<SideEffect>(&["read:orders", "write: a:b", "READ_ONLY"]);
    reads_back::<Address>(&["http://127.0.0.1:7400", "https://[::1]:1", "example.org:80"]);
}

#[test]
fn a_damaged_setting_is_read_or_refused() {
    accepted::<Allowance>(&["mail.*", "agent=mail.*"]);
    accepted::<Declaration>(&["maps.*=read:network,write:cache"]);
    accepted::<Grant>(&["network", "env:HOME", "output:1MiB", "time:1h 30m"]);
}
