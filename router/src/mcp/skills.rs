//! SKILL.md skills through the Skills extension: a manifest for each, and its files as resources.

use std::{ops::Bound, path::Path, sync::Arc};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use moka::sync::Cache;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::model::{self, SKILL_MD, SkillFrontmatter, SkillResource, SkillResources};
use serde_json::{Value, json};
use skillway_contract::{Contract, manifest::Document};
use skillway_proto::{MeshError, Reason, v1};

use crate::{caller::Caller, catalogue::Skill, grpc::listing, path::CallPath, tools};

const SCHEME: &str = "skill://";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
const PAGE_SKILLS: usize = 50;
const MAX_NAME_CHARACTERS: usize = 64;
const MAX_FILE_BYTES: u64 = 64 << 20;
const CACHED_FILE_ENTRIES: u64 = 100_000;

/// By form and builds, since a manifest takes a read of every file.
#[derive(Clone)]
pub(super) struct Manifests(Cache<String, model::Skill>);

impl Default for Manifests {
    fn default() -> Self {
        let files = |_: &String, skill: &model::Skill| match &skill.resources {
            SkillResources::Files(files) => files.len() as u32,
            _ => 1,
        };
        Self(Cache::builder().weigher(files).max_capacity(CACHED_FILE_ENTRIES).build())
    }
}

/// Such a skill answers a call with its instructions and the names of its files.
pub(super) fn is_skill_md(skill: &Skill) -> bool {
    let schema = skill.form.contract.output_schema.as_ref();
    schema.is_some_and(|schema| schema.as_str().contains("\"instructions\""))
        && ["instructions", "files"].iter().all(|field| skill.form.shapes().output.fields.contains_key(*field))
}

/// The name as the Agent Skills specification wants it: lowercase words between single hyphens.
fn folder_name(name: &str) -> String {
    let name: String = name.to_lowercase().chars().take(MAX_NAME_CHARACTERS).collect();
    let words: Vec<&str> = name.split(|next: char| !next.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "skill".to_owned() } else { words.join("-") }
}

/// A file's place. A skill whose own name is no valid folder name has it in front, which keeps the places distinct.
fn place(name: &str, file: &str) -> String {
    let folder = folder_name(name);
    if folder == name { format!("{name}/{file}") } else { format!("{name}/{folder}/{file}") }
}

fn uri(name: &str, file: &str) -> String {
    format!("{SCHEME}{}", utf8_percent_encode(&place(name, file), ESCAPED))
}

/// The front matter, if a strict client would take it.
fn front_matter(contract: &Contract, file: &[u8]) -> Option<SkillFrontmatter> {
    let (yaml, _) = str::from_utf8(file).ok()?.strip_prefix("---\n")?.split_once("\n---\n")?;
    let fields: SkillFrontmatter =
        Document::from_yaml(Path::new(SKILL_MD), &format!("{yaml}\n"), 2).ok()?.read().ok()?;
    (fields.name == folder_name(&contract.name)).then_some(fields)
}

/// The skills that one caller may read.
pub(super) struct Library<'a> {
    pub(super) path: &'a CallPath,
    pub(super) caller: Caller,
    pub(super) manifests: &'a Manifests,
}

impl Library<'_> {
    fn page(&self, cursor: &str) -> Result<(Vec<Arc<Skill>>, Option<String>), MeshError> {
        let snapshot = self.path.mesh.catalogue.snapshot()?;
        let rest = snapshot.skills.range::<_, str>((Bound::Included(cursor), Bound::Unbounded));
        let mut rest = rest.filter(|(_, skill)| listing::is_listed(skill, &self.caller) && is_skill_md(skill));
        let page = rest.by_ref().take(PAGE_SKILLS).map(|(_, skill)| skill.clone()).collect();
        Ok((page, rest.next().map(|(name, _)| name.to_string())))
    }

    pub(super) fn resources(&self, cursor: &str) -> Result<Value, MeshError> {
        let (page, next) = self.page(cursor)?;
        let resources = page.iter().map(|skill| &*skill.form.contract).map(|Contract { name, description, .. }: &Contract| {
            json!({"uri": uri(name, SKILL_MD), "name": name, "description": description, "mimeType": "text/markdown"})
        });
        Ok(json!({"resources": resources.collect::<Value>(), "nextCursor": next}))
    }

    /// A skill whose files cannot be read just now is left out, and hides no other.
    pub(super) async fn list(&self, cursor: &str) -> Result<Value, MeshError> {
        let (page, next) = self.page(cursor)?;
        let manifests = join_all(page.iter().map(|skill| self.manifest(skill))).await;
        Ok(json!({"skills": manifests.into_iter().flatten().collect::<Vec<_>>(), "nextCursor": next}))
    }

    pub(super) async fn get(&self, uri: &str) -> Result<model::Skill, MeshError> {
        match self.locate(uri)? {
            (skill, file) if file == SKILL_MD => Ok(self.manifest(&skill).await?),
            _ => Err(MeshError::new(Reason::NotFound, "that is not a skill's own SKILL.md")),
        }
    }

    pub(super) async fn read(&self, uri: &str) -> Result<Value, MeshError> {
        let (skill, file) = self.locate(uri)?;
        let contract = &skill.form.contract;
        let bytes =
            if file == SKILL_MD { self.skill_md(contract).await?.0 } else { self.file(contract, &file).await?.data };
        Ok(match String::from_utf8(bytes) {
            Ok(text) => {
                json!({"uri": uri, "mimeType": if file.ends_with(".md") { "text/markdown" } else { "text/plain" }, "text": text})
            }
            Err(binary) => {
                json!({"uri": uri, "mimeType": "application/octet-stream", "blob": BASE64_STANDARD.encode(binary.as_bytes())})
            }
        })
    }

    fn locate(&self, uri: &str) -> Result<(Arc<Skill>, String), MeshError> {
        let missing = || MeshError::new(Reason::NotFound, "there is no such resource");
        let wanted = percent_decode_str(uri.strip_prefix(SCHEME).ok_or_else(missing)?).decode_utf8_lossy();
        let name = wanted.split('/').next().unwrap_or_default();
        let file = wanted.strip_prefix(&place(name, "")).filter(|file| !file.is_empty()).ok_or_else(missing)?;
        Ok((self.path.mesh.catalogue.find(name, &self.caller)?, file.to_owned()))
    }

    async fn file(&self, contract: &Contract, file: &str) -> Result<v1::FileContent, MeshError> {
        let mut whole = v1::FileContent::default();
        loop {
            let request = v1::ReadSkillRequest {
                name: contract.name.clone(),
                path: file.to_owned(),
                offset: whole.data.len() as u64,
            };
            let piece = listing::read(self.path, &self.caller, request).await?.content.unwrap_or_default();
            if piece.size > MAX_FILE_BYTES {
                return Err(MeshError::new(Reason::TooLarge, "a skill's file holds 64 MiB at most"));
            }
            whole.data.extend(&piece.data);
            if piece.data.is_empty() || whole.data.len() as u64 >= piece.size {
                return Ok(v1::FileContent { data: whole.data, ..piece });
            }
        }
    }

    /// The file as its author wrote it. If that breaks the specification, as many do, it gets a front matter that fits.
    async fn skill_md(&self, contract: &Contract) -> Result<(Vec<u8>, SkillFrontmatter), MeshError> {
        if let Ok(file) = self.file(contract, SKILL_MD).await
            && let Some(fields) = front_matter(contract, &file.data)
        {
            return Ok((file.data, fields));
        }
        let fields = SkillFrontmatter::new(folder_name(&contract.name), tools::description(contract));
        let head = format!("---\nname: {}\ndescription: {}\n---\n", json!(fields.name), json!(fields.description));
        Ok(([head.into_bytes(), self.file(contract, "").await?.data].concat(), fields))
    }

    async fn manifest(&self, skill: &Skill) -> Result<model::Skill, MeshError> {
        let contract = &skill.form.contract;
        let key = skill.slots.iter().fold(skill.form.id.clone(), |key, slot| key + " " + &slot.build);
        if let Some(known) = self.manifests.0.get(&key) {
            return Ok(known);
        }
        let (own_uri, (text, fields)) = (uri(&contract.name, SKILL_MD), self.skill_md(contract).await?);
        let mut files = vec![SkillResource::from_bytes(&own_uri, &text)];
        for name in self.file(contract, "").await?.files {
            let (uri, bytes) = (uri(&contract.name, &name), self.file(contract, &name).await?.data);
            files.push(self.path.mesh.off_core(move || SkillResource::from_bytes(uri, &bytes)).await?);
        }
        let manifest = model::Skill::new(own_uri, fields, SkillResources::Files(files));
        manifest.validate().map_err(|error| MeshError::new(Reason::InvalidContract, error.to_string()))?;
        self.manifests.0.insert(key, manifest.clone());
        Ok(manifest)
    }
}
