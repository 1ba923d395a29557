//! `doctor`: asks each router what it sees, and names what is wrong.

use std::time::Duration;

use serde::Serialize;
use skillway_proto::{
    MeshError, Reason,
    v1::{GetStatusRequest, GetStatusResponse, RegistryStatus, WorkerStatus, admin_client::AdminClient},
};
use skillway_transport::{Address, Connector, unix_ms};

use super::Connection;
use crate::output::{Output, counted, one_line, table};

const PATIENCE: Duration = Duration::from_secs(30);

/// Keys and approvals expire by the clock, with this much to spare.
const TOLERATED_SKEW_MS: u64 = 10_000;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    Ok,
    Warning,
    Error,
}

#[derive(PartialEq, Serialize)]
struct Finding {
    severity: Severity,
    part: String,
    message: String,
}

#[derive(Default, Serialize)]
struct Findings(Vec<Finding>);

pub async fn run(connection: &Connection, output: Output) -> anyhow::Result<bool> {
    let connector = Connector::new(&connection.tls.tls())?.with_token(connection.token.as_ref())?;
    let mut findings = Findings::default();
    for address in &connection.router {
        match address.resolve().await {
            Ok(sockets) => {
                for socket in sockets {
                    let part = format!("router {socket}");
                    match status(&connector, address, socket).await {
                        Ok(status) => findings.of_router(&part, &status),
                        Err(error) => findings.add(Severity::Error, &part, unreachable(&error, address)),
                    }
                }
            }
            Err(error) => findings.add(Severity::Error, &format!("router {address}"), &error.message),
        }
    }
    let healthy = findings.0.iter().all(|finding| finding.severity != Severity::Error);
    output.result(&serde_json::json!({"healthy": healthy, "findings": findings}), || {
        let label = |severity| ["ok", "warning", "ERROR"][severity as usize].to_owned();
        table(
            ["", "PART", "FINDING"],
            findings
                .0
                .iter()
                .map(|finding| [label(finding.severity), finding.part.clone(), one_line(&finding.message, 400)]),
        )
    });
    Ok(healthy)
}

/// The router's status, with all its pages of workers.
async fn status(
    connector: &Connector,
    address: &Address,
    socket: std::net::SocketAddr,
) -> Result<GetStatusResponse, MeshError> {
    let mut admin = AdminClient::new(connector.connect_socket(address, socket).await?);
    let (mut workers, mut control_plane_troubles, mut page_token) = (Vec::new(), Vec::new(), String::new());
    loop {
        let page =
            tokio::time::timeout(PATIENCE, admin.get_status(GetStatusRequest { probe_workers: true, page_token }))
                .await;
        let mut page = page
            .map_err(|_| MeshError::new(Reason::Timeout, "it accepts connections but does not answer"))??
            .into_inner();
        workers.append(&mut page.workers);
        control_plane_troubles.append(&mut page.control_plane_troubles);
        if page.next_page_token.is_empty() {
            return Ok(GetStatusResponse { workers, control_plane_troubles, ..page });
        }
        page_token = page.next_page_token;
    }
}

fn unreachable(error: &MeshError, address: &Address) -> String {
    let advice = match error {
        _ if error.is(Reason::Unauthenticated) || error.is(Reason::PermissionDenied) => "Use an operator's token",
        _ if address.is_tls() => {
            "Check that it is running with TLS, --tls-ca, and that its certificate names this host"
        }
        _ => "Check that it is running; if it has TLS, the URL must start with https://",
    };
    format!("{}. {advice}", error.message)
}

impl Findings {
    /// Several routers report the same of the registry and the workers, which is said once.
    fn add(&mut self, severity: Severity, part: &str, message: impl Into<String>) {
        let finding = Finding { severity, part: part.to_owned(), message: message.into() };
        if !self.0.contains(&finding) {
            self.0.push(finding);
        }
    }

    fn of_router(&mut self, part: &str, status: &GetStatusResponse) {
        if !status.registry_problem.is_empty() {
            let effect = if status.ready { "serves its last catalogue" } else { "has no catalogue" };
            let message = format!(
                "it {effect}: {}. Check the registries, and the router's --registry and --token",
                status.registry_problem
            );
            self.add(Severity::Error, part, message);
        } else if !status.limits_problem.is_empty() {
            let message = format!(
                "it cannot reach the registry that leads, so it keeps to a share of each rate limit: {}",
                status.limits_problem
            );
            self.add(Severity::Error, part, message);
        } else {
            let (skills, workers) = (counted(status.skills, "skill"), counted(status.workers.len(), "worker"));
            self.add(Severity::Ok, part, format!("{skills} on {workers}"));
        }
        if status.ready && status.skills == 0 {
            self.add(Severity::Warning, part, "no skill is offered; start a worker, or read its log for a refusal");
        }
        if !status.secured {
            self.add(
                Severity::Warning,
                part,
                "it has no credentials, so every process on its machine may do everything",
            );
        }
        self.of_process(part, &status.release, status.now_ms);
        if let Some(registry) = &status.registry {
            self.of_registry(registry);
        }
        for trouble in &status.control_plane_troubles {
            self.add(Severity::Error, "control plane", trouble);
        }
        status.workers.iter().for_each(|worker| self.of_worker(part, worker));
    }

    fn of_process(&mut self, part: &str, release: &str, now_ms: u64) {
        if release != env!("CARGO_PKG_VERSION") {
            self.add(
                Severity::Warning,
                part,
                format!("it runs release {release}, and this is {}", env!("CARGO_PKG_VERSION")),
            );
        }
        let skew = now_ms.abs_diff(unix_ms());
        if skew > TOLERATED_SKEW_MS {
            self.add(Severity::Warning, part, format!("its clock differs from this machine's by {} s", skew / 1000));
        }
    }

    fn of_registry(&mut self, registry: &RegistryStatus) {
        if registry.store_problem.is_empty() {
            self.add(
                Severity::Ok,
                "registry",
                format!("it follows its store, which lists {}", counted(registry.routers.len(), "router")),
            );
        } else {
            self.add(
                Severity::Error,
                "registry",
                format!("{}. Keys and approvals are refused until it is back", registry.store_problem),
            );
        }
        // Keys may take three quarters of the budget.
        let percent = registry.ledger_bytes * 100 / registry.ledger_budget_bytes.max(1);
        if percent >= 60 {
            self.add(
                Severity::Warning,
                "registry",
                format!("keys and approvals take {percent}% of --ledger-budget; keys are refused from 75%"),
            );
        }
        self.of_process("registry", &registry.release, registry.now_ms);
    }

    fn of_worker(&mut self, router: &str, worker: &WorkerStatus) {
        let part = format!("worker {}", worker.id);
        if !worker.problem.is_empty() {
            self.add(
                Severity::Error,
                &part,
                format!("{router}: {}. Check the worker, its --advertise and its certificate", worker.problem),
            );
        } else if worker.ejected {
            self.add(Severity::Warning, &part, format!("{router} has ejected it after repeated failures"));
        }
        if worker.lease_lapsed {
            self.add(Severity::Warning, &part, "its lease has lapsed; it is dropped unless it can register again");
        }
    }
}
