//! Which program runs a script, and what of that program the sandbox has to show.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use super::{Prepared, Python};
use crate::{definition::Runtime, sandbox::Launch};

/// For each group of extensions, the commands to try.
const BY_EXTENSION: &[(&[&str], &[&str])] = &[
    (&["py"], &["python3"]),
    (&["sh", "bash"], &["bash", "sh"]),
    (&["zsh"], &["zsh"]),
    (&["js", "mjs", "cjs"], &["node"]),
    (&["ts", "mts"], &["bun", "deno run --allow-all", "node"]),
    (&["rb"], &["ruby"]),
    (&["pl"], &["perl"]),
    (&["php"], &["php"]),
    (&["lua"], &["lua"]),
    (&["r"], &["Rscript"]),
    (&["ps1"], &["pwsh -File"]),
    (&["java"], &["java"]),
];

fn by_extension(script: &Path) -> &'static [&'static str] {
    let extension = script.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    BY_EXTENSION.iter().find(|(known, _)| known.contains(&extension.as_str())).map_or(&[], |(_, commands)| commands)
}

/// The command on the `#!` line. Read here, it works with no run bit, and with Windows line ends.
fn shebang(script: &Path) -> Option<String> {
    let line = BufReader::new(File::open(script).ok()?.take(256)).lines().next()?.ok()?;
    let words = line.trim_start_matches('\u{feff}').strip_prefix("#!")?.split_whitespace();
    Some(words.skip_while(|word| word.ends_with("/env") || *word == "-S").collect::<Vec<_>>().join(" "))
}

pub(crate) fn is_script(file: &Path) -> bool {
    !by_extension(file).is_empty() || shebang(file).is_some()
}

/// How to start `name`, which is a file in the skill's folder or else a program on the worker's `PATH`.
pub(super) fn launch(name: &str, in_folder: bool, prepared: &Prepared) -> Result<Launch, String> {
    if !in_folder {
        return program(name, prepared);
    }
    let script = prepared.code.join(name);
    let commands = shebang(&script).into_iter().chain(by_extension(&script).iter().map(ToString::to_string));
    let mut tried = commands.map(|command| {
        let mut words = command.split(' ');
        let mut launch = program(words.next().unwrap_or_default(), prepared)?;
        launch.args.extend(words.map(Into::into).chain([script.clone().into()]));
        Ok(launch)
    });
    match tried.next() {
        Some(first) => first.or_else(|missing| tried.find_map(Result::ok).ok_or(missing)),
        None => Ok(Launch { program: script.clone(), ..prepared.launch.clone() }),
    }
}

fn program(name: &str, prepared: &Prepared) -> Result<Launch, String> {
    let mut launch = prepared.launch.clone();
    let bare = name.rsplit('/').next().unwrap_or(name);
    if ["python", "python3"].contains(&bare) {
        launch.program = prepared.python.as_ref()?.executable.clone();
        return Ok(launch);
    }
    // First among the programs that the skill's requirements installed.
    let installed =
        std::env::join_paths(&launch.search).ok().and_then(|search| which::which_in(name, Some(search), "/").ok());
    let found = installed.or_else(|| which::which(name).or_else(|_| which::which(bare)).ok());
    let found = found.and_then(|found| Some((found.canonicalize().ok()?, std::path::absolute(found).ok()?)));
    let (real, found) = found.ok_or_else(|| format!("the skill needs {bare}, which is not installed on its worker"))?;
    launch.reads.extend(installation(&real));
    launch.search.extend(real.parent().map(Path::to_owned));
    launch.reads.extend(
        (!found.is_symlink() || !launch.reads.iter().any(|shown| found.starts_with(shown))).then(|| found.clone()),
    );
    launch.program = found;
    Ok(launch)
}

/// A program and the libraries beside it, but not the rest of its prefix, which may be a home folder.
pub(super) fn installation(program: &Path) -> Vec<PathBuf> {
    match program.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent) {
        Some(prefix) => ["bin", "lib", "lib64", "libexec", "conf", "ssl"].map(|part| prefix.join(part)).into(),
        None => vec![program.to_owned()],
    }
}

pub(super) async fn check_runtimes(runtimes: &[Runtime], python: &Result<Python, String>) -> Result<(), String> {
    for Runtime { program, versions } in runtimes {
        let path = if program.starts_with("python") { python.as_ref()?.executable.clone() } else { program.into() };
        let asked =
            tokio::process::Command::new(path).arg(if program == "go" { "version" } else { "--version" }).output();
        let printed =
            asked.await.map_err(|_| format!("the skill needs {program}, which is not installed on its worker"))?;
        let printed = String::from_utf8_lossy(&printed.stdout).into_owned();
        let mut numbers = printed.split(|next: char| !next.is_ascii_digit() && next != '.');
        match numbers.find_map(|text| text.parse::<semver::Version>().ok()) {
            Some(found) if !versions.matches(&found) => {
                return Err(format!("the skill needs {program} {versions}, and its worker has {found}"));
            }
            _ => {}
        }
    }
    Ok(())
}
