//! The routers' counts, added up over a window that slides.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    time::Duration,
};

use skillway_proto::v1::{GetHealthRequest, GetHealthResponse, HealthCounts, RunGroup, VersionHealth};
use tokio::time::Instant;

const INTERVALS: u64 = 30;
const MAX_VERSIONS: usize = 100_000;
const PAGE_VERSIONS: usize = 1000;
const MAX_GROUPS: usize = 20_000;
const GROUPS_SENT: usize = 2000;
const GROUP_KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// A skill's name and a version.
type Version = (String, String);

pub(super) struct Health {
    window: Duration,
    started: Instant,
    /// The number of the present interval.
    interval: u64,
    /// For each version, the intervals in which it had calls.
    versions: BTreeMap<Version, VecDeque<(u64, HealthCounts)>>,
    /// The versions that have had a wrong result since they were last looked at.
    suspects: HashSet<Version>,
    groups: HashMap<[String; 5], (RunGroup, Instant)>,
}

impl Health {
    pub(super) fn new(window: Duration) -> Self {
        let (versions, suspects, groups) = Default::default();
        Self { window, started: Instant::now(), interval: 0, versions, suspects, groups }
    }

    pub(super) fn advance(&mut self) {
        let interval = (self.started.elapsed().div_duration_f64(self.window) * INTERVALS as f64) as u64;
        if std::mem::replace(&mut self.interval, interval) != interval {
            self.versions.retain(|_, intervals| {
                intervals.retain(|(number, _)| number.saturating_add(INTERVALS) > interval);
                !intervals.is_empty()
            });
            self.groups.retain(|_, (_, last)| last.elapsed() < GROUP_KEPT_FOR);
        }
    }

    pub(super) fn count(&mut self, skill: String, version: String, counts: &HealthCounts) {
        let key = (skill, version);
        if self.versions.len() >= MAX_VERSIONS && !self.versions.contains_key(&key) {
            return;
        }
        if counts.schema_violations + counts.assertion_failures > 0 {
            self.suspects.insert(key.clone());
        }
        let intervals = self.versions.entry(key).or_default();
        match intervals.back_mut().filter(|(number, _)| *number == self.interval) {
            Some((_, present)) => present.add(counts),
            None => intervals.push_back((self.interval, counts.clone())),
        }
    }

    pub(super) fn take_suspects(&mut self) -> Vec<Version> {
        self.suspects.drain().collect()
    }

    pub(super) fn totals(&self, skill: &str, version: &str) -> HealthCounts {
        let mut totals = HealthCounts::default();
        self.versions
            .get(&(skill.to_owned(), version.to_owned()))
            .into_iter()
            .flatten()
            .for_each(|(_, counts)| totals.add(counts));
        totals
    }

    pub(super) fn page(&self, request: &GetHealthRequest) -> GetHealthResponse {
        let mut page = GetHealthResponse { window_ms: self.window.as_millis() as u64, ..Default::default() };
        let from = (request.page_token.as_str().max(&request.skill).to_owned(), String::new());
        for ((skill, version), intervals) in self
            .versions
            .range(from..)
            .take_while(|((skill, _), _)| request.skill.is_empty() || *skill == request.skill)
        {
            if page.versions.len() >= PAGE_VERSIONS && page.versions.last().is_some_and(|last| last.skill != *skill) {
                page.next_page_token.clone_from(skill);
                break;
            }
            let at = |age| {
                intervals
                    .iter()
                    .find(|(number, _)| number + age == self.interval)
                    .map(|(_, counts)| counts.clone())
                    .unwrap_or_default()
            };
            let history = if request.skill.is_empty() { Vec::new() } else { (0..INTERVALS).rev().map(at).collect() };
            let counts = Some(self.totals(skill, version));
            page.versions.push(VersionHealth {
                skill: skill.clone(),
                version: version.clone(),
                counts,
                history,
                ..Default::default()
            });
        }
        page
    }

    pub(super) fn group(&mut self, mut group: RunGroup) {
        if self.groups.len() >= MAX_GROUPS {
            // The smaller half makes room; the review wants only the largest.
            let mut counts: Vec<u64> = self.groups.values().map(|(group, _)| group.count).collect();
            let median = *counts.select_nth_unstable(MAX_GROUPS / 2).1;
            self.groups.retain(|_, (group, _)| group.count > median);
        }
        let key = [&group.skill, &group.version, &group.reason, &group.caller, &group.input_hash].map(String::clone);
        group.count += self.groups.get(&key).map_or(0, |(earlier, _)| earlier.count);
        self.groups.insert(key, (group, Instant::now()));
    }

    pub(super) fn largest_groups(&self) -> Vec<RunGroup> {
        let mut groups: Vec<&RunGroup> = self.groups.values().map(|(group, _)| group).collect();
        groups.sort_unstable_by_key(|group| std::cmp::Reverse(group.count));
        groups.into_iter().take(GROUPS_SENT).cloned().collect()
    }
}
