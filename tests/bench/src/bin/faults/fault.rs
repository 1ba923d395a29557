//! The faults: how each is made and mended, and what it is allowed to cost.

use std::{fmt, fs, time::Duration};

use skillway_test_support::{Proxy, Signal};
use tokio::time::sleep;

use crate::{
    rig::Rig,
    worker::{GARBAGE_FILE, SILENCE_FILE},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Etcd,
    Registry,
    Router,
    Worker,
}

impl Part {
    pub fn count(self) -> usize {
        if self == Self::Registry { 2 } else { 3 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Kill(Part),
    Freeze(Part),
    Restart(Part),
    /// The link from a part to the one that it depends on: etcd, or the registries.
    CutUplink(Part),
    LoseQuorum,
    LoseRegistries,
    CutWorker,
    GarbleWorker,
    GarbageResults,
    NoAnswers,
}

/// Which calls may fail while a fault lasts.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Cost {
    None,
    KeysAndApprovals,
    /// Those that meet the broken router or worker.
    Any,
}

impl Fault {
    pub fn all() -> Vec<Self> {
        let parts = [Part::Etcd, Part::Registry, Part::Router, Part::Worker];
        let of_processes = [Self::Kill, Self::Freeze, Self::Restart].into_iter().flat_map(|fault| parts.map(fault));
        let of_links = parts[1..].iter().copied().map(Self::CutUplink);
        let others = [
            Self::LoseQuorum,
            Self::LoseRegistries,
            Self::CutWorker,
            Self::GarbleWorker,
            Self::GarbageResults,
            Self::NoAnswers,
        ];
        of_processes.chain(of_links).chain(others).collect()
    }

    pub fn part(self) -> Part {
        match self {
            Self::Kill(part) | Self::Freeze(part) | Self::Restart(part) | Self::CutUplink(part) => part,
            Self::LoseQuorum => Part::Etcd,
            Self::LoseRegistries => Part::Registry,
            Self::CutWorker | Self::GarbleWorker | Self::GarbageResults | Self::NoAnswers => Part::Worker,
        }
    }

    pub fn cost(self) -> Cost {
        match (self, self.part()) {
            (Self::Restart(_) | Self::CutUplink(Part::Worker), _) => Cost::None,
            (Self::CutUplink(_), _) | (_, Part::Etcd | Part::Registry) => Cost::KeysAndApprovals,
            _ => Cost::Any,
        }
    }

    /// Whether a router may lose touch with the registry that leads.
    pub fn loosens_limits(self) -> bool {
        !matches!((self, self.part()), (_, Part::Worker) | (Self::Kill(Part::Router) | Self::Restart(Part::Router), _))
    }

    /// Makes the fault, and mends it after `length`.
    pub async fn make(self, rig: &mut Rig, victim: usize, length: Duration) {
        let part = self.part();
        match self {
            Self::Kill(_) => kill(rig, part, &[victim], length).await,
            Self::LoseQuorum | Self::LoseRegistries => {
                kill(rig, part, &[victim, (victim + 1) % part.count()], length).await
            }
            Self::Restart(_) => {
                rig.process(part, victim).stop().await;
                kill(rig, part, &[victim], length).await;
            }
            Self::Freeze(_) => {
                rig.process(part, victim).signal(Signal::SIGSTOP);
                sleep(length).await;
                rig.process(part, victim).signal(Signal::SIGCONT);
            }
            Self::CutUplink(_) => spoil(&rig.node(part, victim).expect("not etcd").uplinks, Proxy::cut, length).await,
            Self::CutWorker => spoil(std::slice::from_ref(&rig.workers[victim].front), Proxy::cut, length).await,
            Self::GarbleWorker => spoil(std::slice::from_ref(&rig.workers[victim].front), Proxy::garble, length).await,
            Self::GarbageResults | Self::NoAnswers => {
                let name = if self == Self::NoAnswers { SILENCE_FILE } else { GARBAGE_FILE };
                let switch = rig.workers[victim].folder.path().join(name);
                fs::write(&switch, "").expect("the worker's folder");
                sleep(length).await;
                fs::remove_file(switch).expect("just written");
            }
        }
    }
}

async fn kill(rig: &mut Rig, part: Part, victims: &[usize], length: Duration) {
    victims.iter().for_each(|victim| rig.process(part, *victim).kill());
    sleep(length).await;
    victims.iter().for_each(|victim| rig.process(part, *victim).restart());
    for victim in victims.iter().filter(|_| part != Part::Etcd) {
        rig.process(part, *victim).ready().await;
    }
}

async fn spoil(links: &[Proxy], how: fn(&Proxy), length: Duration) {
    links.iter().for_each(how);
    sleep(length).await;
    links.iter().for_each(Proxy::mend);
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = ["an etcd member", "a registry", "a router", "a worker"][self.part() as usize];
        match self {
            Self::Kill(_) => write!(out, "kill -9 {part}"),
            Self::Freeze(_) => write!(out, "freeze {part}"),
            Self::Restart(_) => write!(out, "restart {part}"),
            Self::CutUplink(Part::Registry) => write!(out, "cut {part} from etcd"),
            Self::CutUplink(_) => write!(out, "cut {part} from the registries"),
            Self::LoseQuorum => write!(out, "kill -9 two etcd members"),
            Self::LoseRegistries => write!(out, "kill -9 every registry"),
            Self::CutWorker => write!(out, "cut {part} from the routers"),
            Self::GarbleWorker => write!(out, "{part} sends noise"),
            Self::GarbageResults => write!(out, "{part} returns garbage"),
            Self::NoAnswers => write!(out, "{part} never answers"),
        }
    }
}
