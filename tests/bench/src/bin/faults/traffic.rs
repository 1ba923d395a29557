//! Steady traffic of every kind, which does not slow down when answers do.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use fastrand::Rng;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use skillway_bench::client;
use skillway_sdk::{Call, Client, MeshError, Reason, v1::Decision};
use tokio::{
    task::{JoinHandle, JoinSet},
    time::{Instant, MissedTickBehavior},
};

use crate::history::{DEADLINE, Kind, Record, Span};

const CLIENTS: usize = 9;

/// Past what a double holds exactly.
const FIRST_ID: u64 = (1 << 53) + 1;

pub struct Traffic {
    callers: Arc<Callers>,
    pacer: JoinHandle<()>,
}

struct Callers {
    routers: String,
    clients: Mutex<Vec<Client>>,
    started: Instant,
    records: Mutex<Vec<Record>>,
    stopped: AtomicBool,
}

impl Traffic {
    pub fn start(routers: String, rate: u32, random: Rng) -> Self {
        let (clients, records, stopped) = Default::default();
        let callers = Arc::new(Callers { routers, clients, started: Instant::now(), records, stopped });
        callers.connect();
        Self { pacer: tokio::spawn(callers.clone().pace(rate, random)), callers }
    }

    pub fn now(&self) -> Duration {
        self.callers.started.elapsed()
    }

    /// Clients stay with the router that they have moved to, so after a fault new ones take their place.
    pub fn spread(&self) {
        self.callers.connect();
    }

    /// Stops, and asks once more with every key that was answered. Returns the calls, and how long they were made for.
    pub async fn finish(self) -> (Vec<Record>, Duration) {
        let (length, callers) = (self.now(), self.callers);
        callers.stopped.store(true, Ordering::Relaxed);
        self.pacer.await.expect("the traffic does not panic");
        let answered = |call: &&Record| call.kind == Kind::Keyed && call.outcome.is_ok();
        let keys: BTreeMap<u64, String> =
            callers.records.lock().iter().filter(answered).map(|call| (call.id, call.user.clone())).collect();
        let ask_again = async |(id, user): (u64, String)| drop(callers.call(Kind::Keyed, id, &user, "").await);
        stream::iter(keys).for_each_concurrent(16, ask_again).await;
        (std::mem::take(&mut *callers.records.lock()), length)
    }
}

impl Callers {
    fn connect(&self) {
        *self.clients.lock() = (0..CLIENTS).map(|_| client(&self.routers)).collect();
    }

    fn any_client(&self) -> Client {
        self.clients.lock()[fastrand::usize(..CLIENTS)].clone()
    }

    async fn pace(self: Arc<Self>, rate: u32, mut random: Rng) {
        let (mut ticks, mut open) = (tokio::time::interval(Duration::from_secs(1) / rate), JoinSet::new());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        // Odd ids are the calls' own; the even one after each is left for a second call.
        for id in (FIRST_ID..).step_by(2).take_while(|_| !self.stopped.load(Ordering::Relaxed)) {
            ticks.tick().await;
            open.spawn(self.clone().act(random.u32(..100), id, format!("user-{}", random.u32(..5))));
            while let Some(ended) = open.try_join_next() {
                ended.expect("a caller does not panic");
            }
        }
        open.join_all().await;
    }

    async fn act(self: Arc<Self>, percent: u32, id: u64, user: String) {
        let plain = async |kind, id| drop(self.call(kind, id, &user, "").await);
        match percent {
            0..50 => plain(Kind::Limited, id).await,
            50..70 => plain(Kind::Write, id).await,
            70..82 => plain(Kind::Read, id).await,
            82..92 => plain(Kind::Cached, self.started.elapsed().as_secs()).await,
            92..98 => _ = tokio::join!(plain(Kind::Keyed, id), plain(Kind::Keyed, id)),
            _ => self.approve_and_send(id, &user).await,
        }
    }

    async fn approve_and_send(&self, id: u64, user: &str) {
        let asked = self.call(Kind::Unapproved, id, user, "").await;
        let Some(approval) = asked.filter(|error| error.is(Reason::NeedsApproval)) else { return };
        if self.any_client().decide_approval(&approval.approval_id, Decision::Approve).await.is_ok() {
            let send = |kind, id| self.call(kind, id, user, &approval.approval_id);
            tokio::join!(send(Kind::Unapproved, id + 1), send(Kind::Approved, id), send(Kind::Approved, id));
        }
    }

    /// Makes and records a call, and returns its error.
    async fn call(&self, kind: Kind, id: u64, user: &str, approval: &str) -> Option<MeshError> {
        let skill = match kind {
            Kind::Write | Kind::Keyed => "write",
            Kind::Read => "read",
            Kind::Cached => "cached",
            Kind::Limited => "limited",
            Kind::Approved | Kind::Unapproved => "send",
        };
        let key = if kind == Kind::Keyed { id.to_string() } else { String::new() };
        let call = Call::json(skill, format!("{{\"id\": {id}}}")).user(user).key(key).approval(approval);
        let start = self.started.elapsed();
        let outcome = self.any_client().invoke(call.timeout(DEADLINE)).await.map(|answer| answer.output_json.clone());
        let (span, error) = (Span { start, end: self.started.elapsed() }, outcome.clone().err());
        self.records.lock().push(Record { kind, id, user: user.to_owned(), span, outcome });
        error
    }
}
