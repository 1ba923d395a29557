//! What happened: the calls as their callers saw them, the runs as the workers noted them, and the faults.

use std::{collections::HashMap, time::Duration};

use skillway_sdk::{MeshError, Reason};

use crate::fault::Fault;

pub const DEADLINE: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A write with no key.
    Write,
    Read,
    /// Cached for each user.
    Cached,
    Limited,
    /// A write that is sent more than once with one key.
    Keyed,
    /// Sent twice with its approval.
    Approved,
    /// Sent with no approval, or with another call's.
    Unapproved,
}

impl Kind {
    pub fn needs_the_store(self) -> bool {
        matches!(self, Self::Keyed | Self::Approved | Self::Unapproved)
    }

    pub fn has_effects(self) -> bool {
        self == Self::Write || self.needs_the_store()
    }
}

/// From the start of the run.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: Duration,
    pub end: Duration,
}

impl Span {
    pub fn overlaps(self, other: Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }
}

#[derive(Clone, Debug)]
pub struct Record {
    pub kind: Kind,
    /// The argument, which the result must repeat.
    pub id: u64,
    pub user: String,
    pub span: Span,
    pub outcome: Result<String, MeshError>,
}

impl Record {
    /// Whether it ended in an error other than the refusal that a sound mesh gives too.
    pub fn failed(&self) -> bool {
        self.outcome.as_ref().is_err_and(|error| match self.kind {
            Kind::Limited => !error.is(Reason::RateLimited),
            Kind::Approved | Kind::Unapproved => !error.reason.contains("APPROVAL"),
            _ => true,
        })
    }
}

/// From a fault's start until the mesh had recovered.
pub struct Window {
    pub fault: Fault,
    pub span: Span,
    pub mended: Duration,
}

pub struct History {
    pub calls: Vec<Record>,
    pub windows: Vec<Window>,
    /// How often a handler began for each id.
    pub runs: HashMap<u64, usize>,
    /// How long the traffic ran, and the calls a second that it was to make.
    pub length: Duration,
    pub rate: u32,
}
