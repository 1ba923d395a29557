//! Running one case against the worker.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{
    calls::Link,
    cases::{Case, Step, Way},
    subject::Subject,
};

const STEP_PATIENCE: Duration = Duration::from_secs(20);
const UNTIL_PATIENCE: Duration = Duration::from_secs(8);
const POLL: Duration = Duration::from_millis(10);

/// How a JVM, for one, reports an orderly exit on SIGTERM.
const ENDED_BY_SIGTERM: i32 = 143;

pub async fn run(subject: &mut Subject, case: &Case, way: Way) -> anyhow::Result<()> {
    let link = timeout(STEP_PATIENCE, Link::open(&subject.registration, way)).await;
    let link = link.context("the worker must send its response headers as soon as the stream opens")??;
    let mut run = Run { subject, link, background: None };
    for (number, step) in (1..).zip(&case.steps) {
        let late = |_| Err(anyhow!("{} within {STEP_PATIENCE:?}", awaited(step)));
        timeout(STEP_PATIENCE, run.step(step)).await.unwrap_or_else(late).with_context(|| format!("step {number}"))?;
    }
    Ok(())
}

fn awaited(step: &Step) -> &'static str {
    match step {
        Step::Heartbeat => "no Heartbeat",
        Step::Registered => "no Register",
        Step::Deregistered => "no Deregister",
        Step::Draining => "no Draining frame",
        Step::Exits => "no exit",
        _ => "no answer",
    }
}

struct Run<'a> {
    subject: &'a mut Subject,
    link: Link,
    background: Option<AbortOnDropHandle<anyhow::Result<()>>>,
}

impl Run<'_> {
    async fn step(&mut self, step: &Step) -> anyhow::Result<()> {
        let registry = self.subject.registry.state.clone();
        match step {
            Step::Call(call) => self.link.check(call).await?,
            Step::Until(call) => {
                let started = Instant::now();
                while let Err(error) = self.link.check(call).await {
                    ensure!(started.elapsed() < UNTIL_PATIENCE, error);
                    sleep(POLL).await;
                }
            }
            Step::Start(call) => {
                let (link, call) = (self.link.clone(), call.clone());
                self.background = Some(AbortOnDropHandle::new(tokio::spawn(async move { link.check(&call).await })));
            }
            Step::Finish => self.background.take().context("no call was started")?.await??,
            Step::Cancel => self.background = None,
            Step::Offers(names) => self.check_offers(names)?,
            Step::Heartbeat => {
                let before = registry.borrow().heartbeats;
                self.subject.until(|state| state.heartbeats > before).await?;
            }
            Step::LoseLease => registry.send_modify(|state| (state.registration, state.forms) = Default::default()),
            Step::RegistryUp(up) => registry.send_modify(|state| state.down = !up),
            Step::Registered => {
                self.subject.until(|state| state.registration.is_some()).await?;
                self.subject.registration = registry.borrow().registration.clone().expect("waited for");
            }
            Step::Terminate => self.subject.terminate()?,
            Step::Deregistered => self.subject.until(|state| state.deregistered).await?,
            Step::Draining => {
                while self.link.stream_takes_calls() {
                    sleep(POLL).await;
                }
            }
            Step::Exits => {
                let status = self.subject.exit().await?;
                ensure!(matches!(status.code(), Some(0 | ENDED_BY_SIGTERM)), "the worker ended with {status}");
            }
        }
        Ok(())
    }

    fn check_offers(&self, names: &[String]) -> anyhow::Result<()> {
        let registration = &self.subject.registration;
        let (id, token) = (&registration.request.worker_id, &registration.request.call_token);
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
        ensure!(
            (1..=64).contains(&id.len()) && id.bytes().all(is_plain),
            "worker_id must be 1 to 64 of A-Z a-z 0-9 _ -"
        );
        ensure!(token.len() >= 16, "call_token must be a random secret of 16 characters or more");
        for name in names {
            let offered = registration.skills.iter().find(|(contract, _)| contract.name == *name);
            let (_, build_id) = offered.with_context(|| format!("the skill {name} was not offered"))?;
            ensure!((1..=64).contains(&build_id.len()), "the build id of {name} must have 1 to 64 bytes");
        }
        Ok(())
    }
}
