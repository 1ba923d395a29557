//! Keeps scripts that share this machine's network away from the ports of a mesh that asks for no token.
//!
//! The kernel's rules hold for a thread and all that it starts. They list every open port, which is too slow to repeat
//! for each call, so one thread takes them on and starts all such scripts.

use std::{io, sync::mpsc};

use tokio::{process::Command, runtime::Handle, sync::oneshot};

use super::{Pipes, Tree};

type Spawned = io::Result<(Tree, Pipes)>;

/// Dropping it ends the thread, and with that its sandboxes.
pub(super) struct Fence(mpsc::Sender<(Command, oneshot::Sender<Spawned>)>);

impl Fence {
    pub(super) async fn raise(closed_ports: Vec<u16>) -> anyhow::Result<Self> {
        let (fence, commands) = mpsc::channel::<(Command, oneshot::Sender<Spawned>)>();
        let (report, raised) = oneshot::channel();
        let runtime = Handle::current();
        std::thread::spawn(move || {
            let _runtime = runtime.enter();
            let _ = report.send(restrict_this_thread(&closed_ports));
            for (command, reply) in commands {
                // If the call has gone, the tree is dropped, and so killed.
                let _ = reply.send(Tree::spawn(command, true));
            }
        });
        raised.await?.map(|()| Self(fence))
    }

    pub(super) async fn spawn(&self, command: Command) -> Spawned {
        let (reply, spawned) = oneshot::channel();
        let _ = self.0.send((command, reply));
        spawned.await.map_err(io::Error::other)?
    }
}

#[cfg(not(target_os = "linux"))]
fn restrict_this_thread(_: &[u16]) -> anyhow::Result<()> {
    anyhow::bail!("that needs Linux")
}

#[cfg(target_os = "linux")]
fn restrict_this_thread(closed_ports: &[u16]) -> anyhow::Result<()> {
    use landlock::{AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr};

    let rules = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessNet::ConnectTcp);
    let mut rules = rules.map_err(|_| anyhow::anyhow!("that needs Linux 6.7 or later, with Landlock on"))?.create()?;
    for port in (0..=u16::MAX).filter(|port| !closed_ports.contains(port)) {
        rules = rules.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
    }
    rules.restrict_self()?;
    Ok(seccompiler::apply_filter(&other_ways_to_connect()?)?)
}

/// Landlock judges `connect` on a TCP socket. This refuses what reaches a TCP port otherwise: MPTCP and SMC, which fall
/// back to TCP; TCP Fast Open, which connects as it sends; and io_uring, which does either with no system call.
#[cfg(target_os = "linux")]
fn other_ways_to_connect() -> Result<seccompiler::BpfProgram, seccompiler::BackendError> {
    use seccompiler::{SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule};

    const AF_SMC: u64 = 43;
    const FAST_OPEN: u64 = libc::MSG_FASTOPEN as u64;
    /// The same five calls under their second numbers on x86-64, which only x32 programs use.
    const X32_CALLS: [i64; 5] = [0x4000_0029, 0x4000_002c, 0x4000_0206, 0x4000_021a, 0x4000_01a9];

    let rule = |argument, comparison, value| {
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value)?])
    };
    let fast_open = |flags_argument| rule(flags_argument, SeccompCmpOp::MaskedEq(FAST_OPEN), FAST_OPEN);
    let refused = [
        (
            libc::SYS_socket,
            vec![rule(0, SeccompCmpOp::Eq, AF_SMC)?, rule(2, SeccompCmpOp::Gt, libc::IPPROTO_RAW as u64)?],
        ),
        (libc::SYS_sendto, vec![fast_open(3)?]),
        (libc::SYS_sendmsg, vec![fast_open(2)?]),
        (libc::SYS_sendmmsg, vec![fast_open(3)?]),
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    let refused = refused.into_iter().chain(X32_CALLS.map(|call| (call, Vec::new()))).collect();
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
}
