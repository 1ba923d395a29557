//! Telling the registry that leads how calls have gone.

use std::{sync::Arc, time::Duration};

use skillway_proto::v1::{ReportHealthRequest, RunRecord};

use crate::{coordinator, mesh::Mesh, run_id::RunId};

const REPORT_INTERVAL: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(2);

/// Keeps a request far below the 4 MiB that a registry takes.
const VERSIONS_PER_REPORT: usize = 2000;

/// Counts that no leader takes are dropped: they come from an outage, from which nothing is to be decided.
pub(crate) async fn keep_reporting(mesh: Arc<Mesh>) {
    let leader = mesh.coordinator.registries.separate();
    let mut report = ReportHealthRequest { router_id: mesh.router_id.clone(), ..Default::default() };
    mesh.catalogue.wait_for(|_| true).await;
    loop {
        if report.versions.is_empty() && report.runs.is_empty() {
            tokio::time::sleep(REPORT_INTERVAL).await;
            mesh.runs.shards.iter().for_each(|shard| shard.lock().tally.move_into(&mut report));
            report.spent.extend(mesh.budgets.take_unreported());
        }
        let later = report.versions.split_off(report.versions.len().min(VERSIONS_PER_REPORT));
        let send = |connection| {
            let report = report.clone();
            async move { coordinator::client(connection).report_health(report).await }
        };
        let answer = leader.request(PATIENCE, send).await;
        report = ReportHealthRequest {
            router_id: report.router_id,
            spent_cursor: report.spent_cursor,
            ..Default::default()
        };
        let Ok(response) = answer else { continue };
        response.spent.into_iter().for_each(|(conversation, total)| mesh.budgets.learn(conversation, total));
        let look_up = |run_id: String| {
            let record = RunId::parse(&run_id).and_then(|id| mesh.runs.find(id));
            record.map_or_else(|| RunRecord { run_id, ..Default::default() }, |record| record.to_wire())
        };
        (report.spent_cursor, report.versions, report.runs) =
            (response.spent_cursor, later, response.wanted_runs.into_iter().map(look_up).collect());
    }
}
