//! The router's running exchange with the registry that leads: shares of rate limits, and news of writes.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use skillway_proto::v1::SyncRouterRequest;
use skillway_transport::Peers;
use tokio::time::Instant;

use crate::{
    coordinator,
    limits::{Bucket, Exchange, Inbox},
    mesh::Mesh,
};

/// A write reaches the other routers' caches within two of these.
pub(crate) const SYNC_INTERVAL: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

/// Keeps a request far below the 4 MiB that a registry takes.
const REPORTS_PER_REQUEST: usize = 2000;

struct Session<'a> {
    mesh: &'a Mesh,
    /// Apart from the other requests, which any registry answers.
    leader: Peers,
    sequence: AtomicU64,
    write_cursor: String,
}

pub(crate) async fn keep_in_step(mesh: Arc<Mesh>, mut inbox: Inbox) {
    let mut session = Session {
        mesh: &mesh,
        leader: mesh.coordinator.registries.separate(),
        sequence: 0.into(),
        write_cursor: String::new(),
    };
    let mut in_use: HashMap<String, Arc<Bucket>> = HashMap::new();
    mesh.catalogue.wait_for(|_| true).await;
    session.exchange(Vec::new()).await;
    let (mut last_regular, mut last_sweep, mut arrived) = (Instant::now(), Instant::now(), Vec::new());
    loop {
        let _ =
            tokio::time::timeout_at(last_regular + SYNC_INTERVAL, inbox.recv_many(&mut arrived, REPORTS_PER_REQUEST))
                .await;
        let mut exchanges: Vec<Exchange> = Vec::new();
        in_use.extend(arrived.iter().map(|bucket| (bucket.key.clone(), bucket.clone())));
        let regular = last_regular.elapsed() >= SYNC_INTERVAL;
        if regular {
            let elapsed = std::mem::replace(&mut last_regular, Instant::now()).elapsed();
            in_use.retain(|_, bucket| {
                bucket.regular_exchange(elapsed).map(|exchange| exchanges.push(exchange)).is_some()
            });
        } else {
            // Two reports on one bucket in one request would each claim the share that it held before both.
            arrived.sort_unstable_by_key(Arc::as_ptr);
            arrived.dedup_by_key(|bucket| Arc::as_ptr(bucket));
            exchanges.extend(arrived.iter().filter_map(Bucket::urgent_exchange));
        }
        arrived.clear();
        if regular || !exchanges.is_empty() {
            while session.exchange(exchanges.split_off(exchanges.len().saturating_sub(REPORTS_PER_REQUEST))).await
                && !exchanges.is_empty()
            {}
        }
        if last_sweep.elapsed() >= SWEEP_INTERVAL {
            last_sweep = Instant::now();
            mesh.limits.sweep();
        }
    }
}

impl Session<'_> {
    /// Returns whether the leader answered.
    async fn exchange(&mut self, exchanges: Vec<Exchange>) -> bool {
        let mesh = self.mesh;
        let request = SyncRouterRequest {
            router_id: mesh.router_id.clone(),
            sequence: 0,
            limits: exchanges.iter().map(|exchange| exchange.report.clone()).collect(),
            written: mesh.resources.take_unreported(),
            write_cursor: self.write_cursor.clone(),
        };
        let send = |connection| {
            let request =
                SyncRouterRequest { sequence: self.sequence.fetch_add(1, Ordering::Relaxed) + 1, ..request.clone() };
            async move { coordinator::client(connection).sync_router(request).await }
        };
        match self.leader.request(PATIENCE, send).await {
            Ok(response) => {
                exchanges.into_iter().zip(response.limits).for_each(|(exchange, grant)| exchange.settle(grant));
                mesh.resources.written_elsewhere(&response.written, response.missed_writes);
                self.write_cursor = response.write_cursor;
                if mesh.limits.set_problem(None, mesh.catalogue.routers()) {
                    tracing::info!("sharing rate limits and writes with the other routers again");
                }
                true
            }
            Err(error) => {
                mesh.resources.report_again(request.written);
                if mesh.limits.set_problem(Some(error.message.clone()), mesh.catalogue.routers()) {
                    tracing::warn!(
                        "no leading registry answers, so this router keeps to its share of each limit: {error}"
                    );
                }
                false
            }
        }
    }
}
