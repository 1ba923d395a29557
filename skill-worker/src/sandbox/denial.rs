//! Telling the caller what the sandbox refused, and the setting that would allow it.

use std::path::Path;

use bytesize::ByteSize;
use skillway_sdk::SkillError;

use super::Policy;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Denial {
    NoSandbox(String),
    NoFence(String),
    /// The argument at this JSON Pointer.
    Path(String),
    Read,
    Write,
    Network,
    Mesh,
    Variable,
    Memory,
    Processes,
    Output,
}

/// What C, Python, Node and curl say when there is no network.
const NO_NETWORK: &[&str] = &[
    "network is unreachable",
    "connection refused",
    "name resolution",
    "name or service not known",
    "could not resolve host",
    "failed to connect",
    "enetunreach",
    "econnrefused",
    "eai_again",
];

impl Denial {
    /// The kernel gives a script an ordinary error, so a denial is told from what the failed script then said.
    pub(crate) fn seen_in(text: &str, policy: &Policy, visible: &[&Path]) -> Option<Self> {
        let lowercase = text.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| lowercase.contains(sign));
        let is_unseen =
            |word: &str| word.starts_with('/') && !visible.iter().any(|path| Path::new(word).starts_with(path));
        let misses_unseen_file = |line: &str| {
            let quoted = line.split(['\'', '"']).skip(1).step_by(2);
            line.to_lowercase().contains("no such file") && quoted.chain(line.split(": ")).any(is_unseen)
        };
        match () {
            () if says(&["os.environ[", "unbound variable", "parameter not set"]) => Some(Self::Variable),
            () if !policy.sandboxed => None,
            () if says(&["read-only file system", "readonly database"]) => Some(Self::Write),
            () if !policy.network && says(NO_NETWORK) => Some(Self::Network),
            () if policy.is_fenced() && says(&["connect"]) && says(&["permission denied", "eacces"]) => {
                Some(Self::Mesh)
            }
            () => text.lines().any(misses_unseen_file).then_some(Self::Read),
        }
    }

    /// It quotes nothing that the script said.
    pub(crate) fn message(&self, policy: &Policy) -> String {
        let size = |bytes: u64| ByteSize(bytes).display().iec().to_string();
        let doubled = |bytes: u64| format!("{}MiB", (bytes >> 19).max(1));
        let (what, grant) = match self {
            Self::NoSandbox(cause) => (format!("this worker has no sandbox ({cause})"), "unsandboxed".to_owned()),
            Self::NoFence(cause) => (
                format!("this worker cannot keep a script with network access from approving calls ({cause})"),
                "mesh".to_owned(),
            ),
            Self::Mesh => ("the script may not connect to the mesh's own ports".to_owned(), "mesh".to_owned()),
            Self::Path(pointer) => (format!("{pointer} must be a path inside the workspace"), "read:/PATH".to_owned()),
            Self::Read => {
                ("the script looked for a file that its sandbox does not show".to_owned(), "read:/PATH".to_owned())
            }
            Self::Write if policy.writes_workspace => {
                ("the script may write only in the workspace".to_owned(), "write:/PATH".to_owned())
            }
            Self::Write => {
                ("the script may not write, as its side_effects have no `write:`".to_owned(), "write".to_owned())
            }
            Self::Network => (
                "the script has no network, as its side_effects have no `read:network`".to_owned(),
                "network".to_owned(),
            ),
            Self::Variable => ("the script needs a variable that it was not passed".to_owned(), "env:NAME".to_owned()),
            Self::Memory => (
                format!("the script used over {} of memory", size(policy.memory)),
                format!("memory:{}", doubled(policy.memory)),
            ),
            Self::Processes => (
                format!("the script ran over {} processes", policy.processes),
                format!("processes:{}", policy.processes * 2),
            ),
            Self::Output => {
                let limit = policy.output as u64;
                (format!("the script printed over {}", size(limit)), format!("output:{}", doubled(limit)))
            }
        };
        let skill = &policy.skill;
        format!(
            "{what}. The worker's operator can allow it with --grant '{skill}={grant}', or the setting \
             grant.\"{skill}\" = [\"{grant}\"]"
        )
    }

    pub(crate) fn error(&self, policy: &Policy) -> SkillError {
        SkillError::new(self.message(policy)).with_code("SANDBOX_DENIED")
    }
}
