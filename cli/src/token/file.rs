//! Editing the credentials file.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::MetadataExt,
    path::Path,
};

use anyhow::Context;
use serde::Serialize;
use skillway_transport::{
    SetupError,
    auth::{CredentialsFile, PrincipalEntry},
};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table};

/// Changes or adds one principal, leaving the rest of the file as it was written, comments included.
pub fn edit<T>(
    path: &Path,
    name: &str,
    change: impl FnOnce(Option<PrincipalEntry>) -> anyhow::Result<(PrincipalEntry, T)>,
) -> anyhow::Result<T> {
    let path = &fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().context("the credentials file has no folder")?;
    // The folder is locked and not the file, which is replaced.
    let lock = File::open(folder).with_context(|| format!("cannot open {}", folder.display()))?;
    lock.lock()?;
    let (mut file, text) = match path.exists() {
        true => (CredentialsFile::read(path)?, fs::read_to_string(path)?),
        false => (CredentialsFile::default(), toml::to_string(&CredentialsFile::default())?),
    };
    let index = file.principals.iter().position(|entry| entry.name == name);
    let before = index.map(|index| file.principals.remove(index));
    let (entry, result) = change(before.clone())?;
    file.principals.push(entry.clone());
    file.check().map_err(SetupError)?;

    let mut document: DocumentMut = text.parse()?;
    let principals = document.entry("principal").or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
    let principals = principals.as_array_of_tables_mut().context("write each principal as a [[principal]] table")?;
    match index.and_then(|index| principals.get_mut(index)) {
        Some(existing) => {
            let old = as_table(&before)?;
            as_table(&entry)?
                .iter()
                .filter(|(key, new)| old[key].to_string() != new.to_string())
                .for_each(|(key, new)| existing[key] = new.clone());
        }
        None => principals.push(as_table(&entry)?),
    }
    let mut replacement = tempfile::NamedTempFile::new_in(folder)?;
    if let Ok(metadata) = fs::metadata(path) {
        replacement.as_file().set_permissions(metadata.permissions())?;
        // Only root can give a file away, and only then would its owner change.
        let _ = std::os::unix::fs::fchown(replacement.as_file(), Some(metadata.uid()), Some(metadata.gid()));
    }
    replacement.write_all(document.to_string().as_bytes())?;
    replacement.as_file().sync_all()?;
    replacement.persist(path)?;
    Ok(result)
}

fn as_table(entry: &impl Serialize) -> anyhow::Result<Table> {
    let mut table = toml_edit::ser::to_document(entry)?.into_table();
    table.set_position(None);
    Ok(table)
}
