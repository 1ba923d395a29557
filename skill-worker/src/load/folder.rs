//! Tells a folder's layout, and reads it into a definition.

use std::{path::Path, sync::Arc};

use skillway_contract::{
    Contract,
    manifest::{Document, FileError},
};

use super::{Files, contracted, discover, discover::Place, documented, manifest, skill_md::SkillMd, triggered};
use crate::{
    definition::{Body, Code, Definition, Entry, Folder},
    run,
};

pub(super) fn read(place: &Place, files: Files, warnings: &mut Vec<FileError>) -> Result<Definition, FileError> {
    let yaml = files.find("skill.yaml").or_else(|| files.find("skill.yml"));
    let listed_doc = place.listed.as_ref().and_then(|listed| Some(files.root.join(listed.doc.as_ref()?)));
    let doc = listed_doc.or_else(|| files.find("skill.md")).map(|file| SkillMd::read(&file, warnings)).transpose()?;
    let (mut contract, mut code) = match (yaml, &doc) {
        (Some(file), _) => read_yaml(&file, &files, doc.as_ref())?,
        (None, _) if documented::is_meant(place, &files, doc.as_ref()) => {
            documented::read(place, &files, doc.as_ref())?
        }
        (None, Some(doc)) => {
            warnings.extend(doc.extra_keys());
            (doc.contract()?, Code::default())
        }
        (None, None) => return Err(FileError::new(&files.root, None, "its manifest is a link that leads out of it")),
    };
    if !code.entry.is_typed() {
        code.entry = untyped_entry(&files, &mut contract);
    }
    let folder = Folder { build_id: files.digest()?, instructions: doc.map(|doc| doc.body), code, files };
    let body = Body::Folder(Arc::new(folder));
    Ok(Definition { contract, origin: place.path.clone(), groups: place.groups.clone(), body })
}

fn read_yaml(file: &Path, files: &Files, doc: Option<&SkillMd>) -> Result<(Contract, Code), FileError> {
    let document = Document::read_yaml(file)?;
    let (contract, code) = if document.has("/execute") {
        triggered::read(document.clone())?
    } else if document.has("/contract") {
        contracted::read(document.clone())?
    } else {
        manifest::read(document.clone(), files, doc)?
    };
    let missing = code.functions().find(|function| !files.has(&function.file)).cloned();
    match missing {
        Some(missing) => {
            let message = format!("the folder has no file {:?} for the function {}", missing.file, missing.name);
            let text = skillway_contract::manifest::read_text(file)?;
            let line =
                (1..).zip(text.lines()).find(|(_, line)| line.contains(&missing.file)).map_or(1, |(line, _)| line);
            Err(FileError::new(file, Some(line), message))
        }
        None => Ok((contract, code)),
    }
}

/// Gives a SKILL.md the interface that all of them have.
fn untyped_entry(files: &Files, contract: &mut Contract) -> Entry {
    let manifests =
        files.names.iter().filter_map(|name| name.rsplit_once('/').filter(|(_, file)| discover::is_manifest(file)));
    let nested_skills: Vec<&str> = manifests.map(|(folder, _)| folder).collect();
    let is_script = |name: &&String| {
        let path = Path::new(name.as_str());
        let folder = path.parent().unwrap_or(path);
        // Code in other folders is there to be read, as examples and templates are.
        (folder.as_os_str().is_empty() || folder.iter().any(|step| step == "scripts" || step == "bin"))
            && !name.starts_with('.')
            && !nested_skills.iter().any(|nested| path.starts_with(nested))
            && run::is_script(&files.root.join(path))
    };
    let scripts: Vec<String> = files.names.iter().filter(is_script).cloned().collect();
    (contract.input_schema, contract.output_schema) = run::skill_md_schemas(!scripts.is_empty());
    if scripts.is_empty() {
        contract.side_effects.get_or_insert_default();
        return Entry::Instructions;
    }
    Entry::BundledScripts(scripts)
}
