//! Tool names that every provider takes. Each follows from its own skill alone, so no other skill can change it.

use std::sync::{Arc, LazyLock};

use moka::sync::Cache;
use skillway_contract::{Contract, Digest};

use super::schema;
use crate::mesh::Mesh;

pub(crate) const FIND: &str = "find_skills";
pub(crate) const CALL: &str = "call_skill";
pub(crate) const READ: &str = "read_skill";
pub(crate) const PLAN: &str = "run_plan";

/// Providers take 64, and MCP clients put their server's name in front.
const MAX_BYTES: usize = 48;
const MARK: &str = "--";
const HASH_DIGITS: usize = 12;
const STEM_BYTES: usize = MAX_BYTES - MARK.len() - HASH_DIGITS;

/// The skill behind each made-up name that has been called.
static SKILLS: LazyLock<Cache<String, Arc<str>>> = LazyLock::new(|| Cache::new(100_000));

fn is_legal(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// The skill's name if it can stand as it is, and otherwise what is legal of it, with a hash of the whole.
pub(crate) fn tool_name(contract: &Contract) -> String {
    let name = contract.name.as_str();
    let can_stand = name.len() <= MAX_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(is_legal)
        && !is_made_up(name)
        && ![FIND, CALL, READ, PLAN].contains(&name)
        && !schema::is_wrapped(contract);
    if can_stand { name.to_owned() } else { made_up(name) }
}

fn stem(name: &str) -> impl Iterator<Item = char> {
    let lead = if name.starts_with(|first: char| first.is_ascii_alphabetic()) { "" } else { "skill_" };
    lead.chars().chain(name.chars().map(|next| if is_legal(next) { next } else { '_' })).take(STEM_BYTES)
}

fn made_up(name: &str) -> String {
    format!("{}{MARK}{}", stem(name).collect::<String>(), &Digest::default().field(name).hex()[..HASH_DIGITS])
}

pub(super) fn is_made_up(name: &str) -> bool {
    let tail = name.as_bytes().last_chunk::<{ MARK.len() + HASH_DIGITS }>();
    tail.and_then(|tail| tail.strip_prefix(MARK.as_bytes())).is_some_and(|hash| hash.iter().all(u8::is_ascii_hexdigit))
}

/// The skill that a made-up name stands for. It comes before a skill that has taken that name as its own.
pub(super) fn find(mesh: &Mesh, tool: &str) -> Option<Arc<Contract>> {
    if !is_made_up(tool) {
        return None;
    }
    let (snapshot, wanted_stem) = (mesh.catalogue.snapshot().ok()?, &tool[..tool.len() - MARK.len() - HASH_DIGITS]);
    let search =
        || snapshot.skills.keys().find(|name| stem(name).eq(wanted_stem.chars()) && made_up(name) == tool).cloned();
    let name = SKILLS.optionally_get_with_by_ref(tool, search)?;
    Some(snapshot.skills.get(&name)?.form.contract.clone())
}
