//! Skill libraries in git.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, bail};
use skillway_contract::Digest;

/// The folder with the library's files at `tag`. A tag does not move, so it is fetched once.
pub(super) fn fetch(url: &str, tag: &str, cache: &Path) -> anyhow::Result<PathBuf> {
    // Past the last `@` there is no password.
    let shown = url.rsplit('@').next().unwrap_or(url);
    if url.contains("://") && url.matches('/').count() == 2 || tag.contains(':') || tag.is_empty() {
        bail!("name the git library's tag too, as URL@TAG");
    }
    let url = if url.contains(':') {
        url.into()
    } else {
        fs::canonicalize(url).with_context(|| format!("there is no folder {url}@{tag}, and no repository {url}"))?
    };
    let name = super::legal_name(shown.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default());
    let digest = Digest::default().field(url.as_os_str().as_encoded_bytes()).field(tag).short_hex();
    let home = cache.join("git-1").join(digest);
    // The folder's name tells its skills from others of the same name, and names a skill that has none.
    let library = home.join(
        Some(name.trim_end_matches(".git").trim_matches('.')).filter(|name| !name.is_empty()).unwrap_or("library"),
    );
    if !library.exists() {
        fs::create_dir_all(&home).with_context(|| format!("cannot make {}", home.display()))?;
        let work = tempfile::tempdir_in(&home)?;
        let clone = work.path().join("clone");
        tracing::info!("fetching {shown} at {tag}");
        let options = ["--quiet", "--depth=1", &format!("--branch={tag}"), "--"];
        let cloned =
            git(work.path()).arg("clone").args(options).arg(&url).arg(&clone).output().context("cannot run git")?;
        if !cloned.status.success() {
            bail!("cannot fetch {shown} at {tag}: {}", String::from_utf8_lossy(&cloned.stderr).trim());
        }
        if !git(&clone).args(["show-ref", "--quiet", "--verify", &format!("refs/tags/{tag}")]).status()?.success() {
            bail!("{tag} is a branch of {shown}, and a branch moves; name a tag");
        }
        // It may hold the URL's password.
        fs::remove_dir_all(clone.join(".git"))?;
        remove_links_out(&clone.canonicalize()?)?;
        // Another worker may have been quicker.
        fs::rename(&clone, &library).or_else(|error| if library.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(library.canonicalize()?)
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
    git.args(["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60"]);
    git
}

/// A link in someone else's library must not bring this machine's folders into it.
fn remove_links_out(root: &Path) -> anyhow::Result<()> {
    for entry in walkdir::WalkDir::new(root) {
        let entry = entry?;
        if entry.path_is_symlink() && !entry.path().canonicalize().is_ok_and(|target| target.starts_with(root)) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
