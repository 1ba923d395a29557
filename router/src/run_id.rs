//! Run ids. One tells its router, time, contract and rollout group, so these can be looked up when its record is gone.
//!
//! It is 40 hexadecimal digits: 8 of the router's id, 8 of the Unix time, 12 at random, 11 of the form's id, and 1 for
//! the group.

use std::{fmt, ops::Range};

use skillway_transport::unix_ms;

const ROUTER: Range<usize> = 0..8;
const SECONDS: Range<usize> = 8..16;
const FORM: Range<usize> = 28..39;
const GROUP: usize = 39;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RunId([u8; 40]);

impl RunId {
    pub(crate) fn new(router_id: &str) -> Self {
        let mut digits = [b'0'; 40];
        digits[ROUTER].copy_from_slice(&router_id.as_bytes()[ROUTER]);
        let run = u128::from(unix_ms() / 1000) << 48 | u128::from(fastrand::u64(..) >> 16);
        hex::encode_to_slice(&run.to_be_bytes()[6..], &mut digits[SECONDS.start..FORM.start])
            .expect("two digits a byte");
        Self(digits)
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        text.trim()
            .as_bytes()
            .try_into()
            .ok()
            .filter(|digits: &[u8; 40]| digits.iter().all(u8::is_ascii_hexdigit))
            .map(Self)
    }

    /// Says which form the call is for, once that is known and the caller may know it.
    pub(crate) fn assign(&mut self, form_id: &str, canary: bool) {
        self.0[FORM].copy_from_slice(&form_id.as_bytes()[..FORM.len()]);
        self.0[GROUP] = if canary { b'1' } else { b'0' };
    }

    pub(crate) fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).expect("ASCII")
    }

    pub(crate) fn router_prefix(&self) -> &str {
        &self.as_str()[ROUTER]
    }

    /// `None` for a call that was refused before it got to a form.
    pub(crate) fn form_prefix(&self) -> Option<&str> {
        Some(&self.as_str()[FORM]).filter(|digits| digits.bytes().any(|digit| digit != b'0'))
    }

    pub(crate) fn unix_seconds(&self) -> u64 {
        u64::from_str_radix(&self.as_str()[SECONDS], 16).unwrap_or(0)
    }

    pub(crate) fn is_canary(&self) -> bool {
        self.0[GROUP] == b'1'
    }

    pub(crate) fn group(&self) -> &'static str {
        if self.is_canary() { "canary" } else { "stable" }
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
