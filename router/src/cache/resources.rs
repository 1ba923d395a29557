//! What skills read and write, such as `orders`. Each write moves its resource to a new epoch, and a cache key holds the
//! epochs that it was made in, so one write puts every earlier result and run out of reach.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;

pub(crate) struct Resource {
    name: String,
    epoch: AtomicU64,
    /// Whether a skill has declared that it writes here.
    writable: AtomicBool,
    /// Whether the other routers have yet to be told of a write.
    unreported: AtomicBool,
}

impl Resource {
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }

    pub(crate) fn is_writable(&self) -> bool {
        self.writable.load(Ordering::Relaxed)
    }

    fn advance(&self) {
        self.epoch.fetch_add(1, Ordering::AcqRel);
    }
}

#[derive(Default)]
pub(crate) struct Resources {
    by_name: Mutex<HashMap<String, Weak<Resource>>>,
    unreported: Mutex<Vec<Arc<Resource>>>,
}

impl Resources {
    pub(crate) fn named(&self, name: &str) -> Arc<Resource> {
        let mut by_name = self.by_name.lock();
        if let Some(known) = by_name.get(name).and_then(Weak::upgrade) {
            return known;
        }
        if by_name.len() == by_name.capacity() {
            by_name.retain(|_, resource| resource.strong_count() > 0);
        }
        // A random start, so that a resource that is forgotten and comes back does not meet its old results.
        let epoch = fastrand::u64(..).into();
        let resource =
            Arc::new(Resource { name: name.to_owned(), epoch, writable: false.into(), unreported: false.into() });
        by_name.insert(name.to_owned(), Arc::downgrade(&resource));
        resource
    }

    pub(crate) fn writable(&self, name: &str) -> Arc<Resource> {
        let resource = self.named(name);
        resource.writable.store(true, Ordering::Relaxed);
        resource
    }

    /// A call on this router has written, or may have.
    pub(crate) fn written(&self, resource: &Arc<Resource>) {
        resource.advance();
        self.queue(resource);
    }

    fn queue(&self, resource: &Arc<Resource>) {
        if !resource.unreported.swap(true, Ordering::AcqRel) {
            self.unreported.lock().push(resource.clone());
        }
    }

    pub(crate) fn take_unreported(&self) -> Vec<String> {
        let resources = std::mem::take(&mut *self.unreported.lock());
        resources.iter().for_each(|resource| resource.unreported.store(false, Ordering::Release));
        resources.iter().map(|resource| resource.name.clone()).collect()
    }

    pub(crate) fn report_again(&self, names: Vec<String>) {
        names.iter().for_each(|name| self.queue(&self.named(name)));
    }

    /// With `perhaps_others`, any resource that can be written counts as written.
    pub(crate) fn written_elsewhere(&self, names: &[String], perhaps_others: bool) {
        let by_name = self.by_name.lock();
        names.iter().filter_map(|name| by_name.get(name)?.upgrade()).for_each(|resource| resource.advance());
        if perhaps_others {
            by_name
                .values()
                .filter_map(Weak::upgrade)
                .filter(|resource| resource.is_writable())
                .for_each(|resource| resource.advance());
        }
    }
}
