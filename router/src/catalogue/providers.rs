//! Which skills return which fields, best first, for planning from a goal.

use std::{cmp::Reverse, sync::Arc};

use imbl::OrdSet;
use skillway_contract::Level;

use super::Form;

/// A field, then what ranks its providers: priority, lighter side effects, cost and name.
type Entry = (Arc<str>, Reverse<i32>, Level, u64, Arc<str>);

#[derive(Clone, Default)]
pub(crate) struct Providers(OrdSet<Entry>);

fn entries(form: &Form) -> impl Iterator<Item = Entry> {
    let (contract, name) = (&form.contract, Arc::<str>::from(form.contract.name.as_str()));
    let fields: Vec<Arc<str>> = form.output_shape().fields.into_keys().map(Into::into).collect();
    fields.into_iter().map(move |field| {
        (field, Reverse(contract.priority), contract.level(), contract.estimated_tokens(), name.clone())
    })
}

impl Providers {
    pub(super) fn replace(&mut self, before: Option<&Form>, now: Option<&Form>) {
        before.into_iter().flat_map(entries).for_each(|entry| drop(self.0.remove(&entry)));
        self.0.extend(now.into_iter().flat_map(entries));
    }

    /// The names of the skills whose results have `field`.
    pub(crate) fn of<'a>(&'a self, field: &'a str) -> impl Iterator<Item = &'a str> {
        let first: Entry = (field.into(), Reverse(i32::MAX), Level::Read, 0, "".into());
        self.0.range(first..).take_while(move |entry| *entry.0 == *field).map(|entry| &*entry.4)
    }
}
