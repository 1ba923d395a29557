//! `approvals`, `approve` and `deny`.

use clap::Args;
use serde::Serialize;
use serde_json::value::RawValue;
use skillway_proto::v1::{Approval, ApprovalState, Decision};
use skillway_sdk::Client;

use super::Connection;
use crate::output::{Output, embedded, indented, time};

#[derive(Args)]
#[group(skip)]
pub struct List {
    /// Also those that are decided, spent or expired: the audit record
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct Approve {
    /// The approval
    id: String,
    /// Also let this caller and user make any later call of the skill, until `skillway deny`. Needs the operator role
    #[arg(long)]
    always: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct Deny {
    /// The approval
    #[arg(required_unless_present = "all_open")]
    id: Option<String>,
    /// Deny every approval that is pending, unspent or standing, as after a restore of the store
    #[arg(long, conflicts_with = "id")]
    all_open: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Serialize)]
struct Report<'a> {
    id: &'a str,
    state: String,
    skill: &'a str,
    arguments: Option<Box<RawValue>>,
    caller: &'a str,
    user: &'a str,
    user_verified: bool,
    side_effects: &'a [String],
    fingerprint: &'a str,
    requested_at: String,
    expires_at: String,
    decided_by: &'a str,
    decided_at: String,
    run_id: &'a str,
}

impl<'a> From<&'a Approval> for Report<'a> {
    fn from(approval: &'a Approval) -> Self {
        Self {
            id: &approval.id,
            state: approval.state().label(),
            skill: &approval.skill,
            arguments: embedded(&approval.arguments_json),
            caller: &approval.caller,
            user: &approval.user,
            user_verified: approval.user_verified,
            side_effects: &approval.side_effects,
            fingerprint: &approval.fingerprint,
            requested_at: time(approval.requested_at_ms),
            expires_at: time(approval.expires_at_ms),
            decided_by: &approval.decided_by,
            decided_at: time(approval.decided_at_ms),
            run_id: &approval.run_id,
        }
    }
}

/// An approval for a person to judge. What callers wrote is quoted, so that it cannot pass for another line.
pub fn describe(approval: &Approval) -> String {
    let unless_empty = |text: &str, line: String| if text.is_empty() { String::new() } else { line };
    let claim = if approval.user_verified { "verified" } else { "as the caller claims" };
    let is_open = matches!(approval.state(), ApprovalState::Pending | ApprovalState::Approved);
    let lines = [
        ("skill", approval.skill.clone()),
        (
            "effects",
            if approval.side_effects.is_empty() {
                "not declared".to_owned()
            } else {
                format!("{:?}", approval.side_effects)
            },
        ),
        ("caller", format!("{:?}", approval.caller)),
        ("user", unless_empty(&approval.user, format!("{:?}, {claim}", approval.user))),
        ("requested", time(approval.requested_at_ms)),
        ("expires", if is_open { time(approval.expires_at_ms) } else { String::new() }),
        (
            "decided",
            unless_empty(
                &approval.decided_by,
                format!("{} by {:?}", time(approval.decided_at_ms), approval.decided_by),
            ),
        ),
        ("run", approval.run_id.clone()),
        ("arguments", indented(&approval.arguments_json).replace('\n', &format!("\n{:13}", ""))),
    ];
    let lines = lines.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("\n  {label:11}{text}"));
    format!("{}  {}{}", approval.id, approval.state().label(), lines.collect::<String>())
}

impl List {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let approvals = self.connection.client()?.list_approvals(self.all).await?;
        output.result(&approvals.iter().map(Report::from).collect::<Vec<_>>(), || match approvals.is_empty() {
            true => "No approvals.".to_owned(),
            false => approvals.iter().map(describe).collect::<Vec<_>>().join("\n\n"),
        });
        Ok(())
    }
}

async fn decide(client: &Client, id: &str, decision: Decision, output: Output) -> anyhow::Result<()> {
    let approval = client.decide_approval(id, decision).await?;
    output.result(&Report::from(&approval), || describe(&approval));
    Ok(())
}

impl Approve {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let decision = if self.always { Decision::Always } else { Decision::Approve };
        decide(&self.connection.client()?, &self.id, decision, output).await
    }
}

impl Deny {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let client = self.connection.client()?;
        let all = if self.all_open { client.list_approvals(true).await? } else { Vec::new() };
        let is_open = |approval: &Approval| {
            matches!(approval.state(), ApprovalState::Pending | ApprovalState::Approved | ApprovalState::Always)
        };
        for id in all.into_iter().filter(is_open).map(|approval| approval.id).chain(self.id) {
            decide(&client, &id, Decision::Deny, output).await?;
        }
        Ok(())
    }
}
