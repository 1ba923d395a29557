//! `rollout` and `deprecate`.

use std::time::Duration;

use clap::{Args, Subcommand};
use skillway_contract::Period;
use skillway_proto::{
    MeshError, Reason,
    v1::{ChangeRolloutRequest, ListRolloutsRequest, Rollout, RolloutAction, RolloutChange},
};
use skillway_sdk::Client;

use super::Connection;
use crate::output::{Output, note, one_line, table, time};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
#[group(skip)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    show: Show,
}

#[derive(Args)]
struct Show {
    /// Only this skill
    name: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
struct Target {
    /// The skill, or NAME@VERSION; without a version, its canary
    #[arg(value_name = "NAME[@VERSION]")]
    name: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Action {
    /// Show what is decided about skills' versions
    #[command(after_help = "Example:\n  skillway rollout show order_status")]
    Show(Show),
    /// Make a version the canary, and hold it at a share of conversations
    #[command(after_help = "Example:\n  skillway rollout set order_status@2.0.0 10")]
    Set {
        #[command(flatten)]
        target: Target,
        /// From 0 to 100
        #[arg(value_parser = percent)]
        percent: u32,
    },
    /// Let a held canary step up by itself again
    #[command(after_help = "Example:\n  skillway rollout resume order_status")]
    Resume(Target),
    /// Make a version the stable one
    #[command(after_help = "Example:\n  skillway rollout promote order_status")]
    Promote(Target),
    /// Stop a version from serving, until it is set or promoted
    #[command(after_help = "Example:\n  skillway rollout rollback order_status@2.0.0")]
    Rollback(Target),
    /// Refuse every call to a skill
    #[command(after_help = "Example:\n  skillway rollout disable order_status")]
    Disable(Target),
    /// Open a disabled or new skill to everyone
    #[command(after_help = "Example:\n  skillway rollout enable order_status")]
    Enable(Target),
    /// Wait until a version is stable (exit 0) or rolled back (exit 1)
    #[command(after_help = "Example:\n  skillway rollout wait order_status@2.0.0 --timeout 1h")]
    Wait {
        #[command(flatten)]
        target: Target,
        /// Give up after this long, with exit 1
        #[arg(long, value_name = "DURATION", default_value = "2h")]
        timeout: Period,
    },
}

#[derive(Args)]
pub struct Deprecate {
    /// The skill, or NAME@VERSION for one version of it
    #[arg(value_name = "NAME[@VERSION]")]
    name: String,
    /// What callers should use instead
    #[arg(long, value_name = "NAME")]
    successor: Option<String>,
    /// How long it stays callable; 0 retires it now
    #[arg(long, value_name = "DURATION", default_value = "90d")]
    period: Period,
    /// Take a deprecation back, also after the retirement
    #[arg(long, conflicts_with_all = ["successor", "period"])]
    undo: bool,
    #[command(flatten)]
    connection: Connection,
}

fn percent(text: &str) -> Result<u32, String> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|percent| *percent <= 100)
        .ok_or_else(|| "it must be from 0 to 100".to_owned())
}

fn change_of(name: &str, action: RolloutAction) -> RolloutChange {
    let (skill, version) = name.split_once('@').unwrap_or((name, ""));
    RolloutChange { skill: skill.to_owned(), version: version.to_owned(), action: action.into(), ..Default::default() }
}

async fn apply(connection: &Connection, change: RolloutChange, output: Output) -> anyhow::Result<()> {
    let (client, request) = (connection.client()?, ChangeRolloutRequest { change: Some(change) });
    let response =
        client.admin(request, |mut admin, request| async move { admin.change_rollout(request).await }).await?;
    let rollout = response.rollout.unwrap_or_default();
    output.result(&rollout, || describe(std::slice::from_ref(&rollout)));
    Ok(())
}

async fn list(client: &Client, skill: &str) -> Result<Vec<Rollout>, MeshError> {
    let (mut rollouts, mut page_token) = (Vec::new(), String::new());
    loop {
        let request = ListRolloutsRequest { skill: skill.to_owned(), page_token };
        let page =
            client.admin(request, |mut admin, request| async move { admin.list_rollouts(request).await }).await?;
        rollouts.extend(page.rollouts);
        if page.next_page_token.is_empty() {
            return Ok(rollouts);
        }
        page_token = page.next_page_token;
    }
}

fn describe(rollouts: &[Rollout]) -> String {
    let row = |rollout: &Rollout| {
        let canary = format!("{} at {}%{}", rollout.canary, rollout.percent, if rollout.held { ", held" } else { "" });
        let flags = [(rollout.disabled, "disabled"), (rollout.canary_group_only, "canary group only")];
        let mut state: Vec<String> =
            flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag.to_owned()).collect();
        state.extend(rollout.rolled_back.iter().map(|version| format!("{version} rolled back")));
        state.extend(rollout.degraded.iter().map(|version| format!("{version} degraded")));
        state.extend(rollout.deprecations.iter().map(|notice| {
            format!(
                "{} {} {}",
                notice.version,
                if notice.retired { "retired" } else { "retires" },
                time(notice.retires_at_ms)
            )
        }));
        let canary = if rollout.canary.is_empty() { String::new() } else { canary };
        [
            rollout.skill.clone(),
            rollout.stable.clone(),
            canary,
            one_line(&state.join(", "), 200),
            time(rollout.changed_at_ms),
            one_line(&rollout.note, 200),
        ]
    };
    table(["SKILL", "STABLE", "CANARY", "STATE", "CHANGED", "LAST CHANGE"], rollouts.iter().map(row))
}

impl Arguments {
    pub async fn run(self, output: Output) -> anyhow::Result<bool> {
        let (target, action, percent) = match self.action.unwrap_or(Action::Show(self.show)) {
            Action::Show(Show { name, connection }) => {
                let rollouts = list(&connection.client()?, &name.unwrap_or_default()).await?;
                output.result(&rollouts, || describe(&rollouts));
                return Ok(true);
            }
            Action::Wait { target, timeout } => return wait(&target, timeout.0, output).await,
            Action::Set { target, percent } => (target, RolloutAction::Set, percent),
            Action::Resume(target) => (target, RolloutAction::Resume, 0),
            Action::Promote(target) => (target, RolloutAction::Promote, 0),
            Action::Rollback(target) => (target, RolloutAction::RollBack, 0),
            Action::Disable(target) => (target, RolloutAction::Disable, 0),
            Action::Enable(target) => (target, RolloutAction::Enable, 0),
        };
        apply(&target.connection, RolloutChange { percent, ..change_of(&target.name, action) }, output)
            .await
            .map(|()| true)
    }
}

async fn wait(target: &Target, timeout: Duration, output: Output) -> anyhow::Result<bool> {
    let (client, RolloutChange { skill, mut version, .. }) =
        (target.connection.client()?, change_of(&target.name, RolloutAction::Unspecified));
    let (started, mut last) = (tokio::time::Instant::now(), None);
    while last.is_none() || started.elapsed() < timeout {
        // The workers may still be starting, and the routers being replaced.
        let rollout = match list(&client, &skill).await {
            Err(error) if !version.is_empty() && (error.is(Reason::Unavailable) || error.is(Reason::UnknownSkill)) => {
                Rollout { note: format!("waiting: {error}"), ..Rollout::default() }
            }
            found => found?.pop().unwrap_or_default(),
        };
        if version.is_empty() {
            anyhow::ensure!(
                !rollout.canary.is_empty(),
                "{skill} has no canary; name the version to wait for, as in {skill}@2.0.0"
            );
            version.clone_from(&rollout.canary);
        }
        let is_rolled_back = rollout.rolled_back.contains(&version);
        if is_rolled_back || rollout.stable == version {
            output.result(&rollout, || describe(std::slice::from_ref(&rollout)));
            return Ok(!is_rolled_back);
        }
        if last.replace(rollout.note.clone()).as_ref() != Some(&rollout.note) && !rollout.note.is_empty() {
            note(&rollout.note);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    anyhow::bail!("{skill} {version} is neither stable nor rolled back after {}", Period(timeout))
}

impl Deprecate {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let change = change_of(&self.name, if self.undo { RolloutAction::Reinstate } else { RolloutAction::Deprecate });
        let change = RolloutChange {
            successor: self.successor.unwrap_or_default(),
            period_ms: self.period.0.as_millis() as u64,
            ..change
        };
        apply(&self.connection, change, output).await
    }
}
