//! The parts of a plan's input and results that its references point at. Each source is parsed once, when it arrives.

use std::{borrow::Cow, collections::HashMap};

use skillway_contract::json::Json;
use skillway_proto::MAX_PAYLOAD_BYTES;

use super::{
    draft::{Draft, tree},
    template::{self, Reference},
};
use crate::mesh::Mesh;

/// Parts may overlap, so they can take more than their sources do.
const MAX_KEPT_BYTES: usize = MAX_PAYLOAD_BYTES;

/// A part's text, or what to say of the reference to it.
type Part = Result<String, &'static str>;

#[derive(Default)]
pub(super) struct Parts {
    /// For each source, by JSON Pointer.
    sources: HashMap<String, HashMap<String, Part>>,
    kept_bytes: usize,
}

impl Parts {
    pub(super) fn wanted_by(draft: &Draft) -> Self {
        let (mut parts, templates) = (Self::default(), draft.steps.iter().map(|step| &step.arguments));
        for template in templates.chain([&draft.output]) {
            for Reference { source, pointer, .. } in template::references(&tree(template)).unwrap_or_default() {
                parts.sources.entry(source).or_default().insert(pointer, Err("has no result"));
            }
        }
        parts
    }

    /// Keeps what is wanted of `source`, whose JSON is `text`.
    pub(super) async fn keep(&mut self, mesh: &Mesh, source: &str, text: &str) {
        let Some(wanted) = self.sources.get_mut(source) else { return };
        let (pointers, text): (Vec<String>, _) = (wanted.keys().cloned().collect(), text.to_owned());
        let room = MAX_KEPT_BYTES.saturating_sub(self.kept_bytes);
        if let Ok(found) = mesh.sized(text.len(), move || extract(&text, pointers, room)).await {
            self.kept_bytes += found.values().flatten().map(String::len).sum::<usize>();
            *wanted = found;
        }
    }

    /// `template` as text, with its holes filled.
    pub(super) fn fill(&self, mesh: &Mesh, template: &Json<'_>) -> Result<String, String> {
        let mut bytes = 0;
        let filled = template::fill(template, &mut |reference| {
            let part = self.sources[&reference.source][&reference.pointer].as_ref();
            let text = part.map_err(|problem| format!("{reference} {problem}"))?;
            // A number is printed as it is, so it can carry any JSON.
            super::within_payload(mesh, &mut bytes, text.len()).map(|()| Json::Number(Cow::Borrowed(text)))
        });
        filled.map(|value| value.to_string())
    }
}

fn extract(text: &str, pointers: Vec<String>, mut room: usize) -> HashMap<String, Part> {
    let mut parsed = None;
    let mut part = |pointer: &str| {
        if room == 0 {
            return Err("is past the 64 MiB that one plan may refer to");
        }
        let part = match pointer {
            "" => text.to_owned(),
            _ => {
                let whole = parsed.get_or_insert_with(|| Json::parse(text).unwrap_or_default());
                whole.pointer(pointer).ok_or("is not in that step's result")?.to_string()
            }
        };
        room = room.saturating_sub(part.len());
        Ok(part)
    };
    pointers.into_iter().map(|pointer| (part(&pointer), pointer)).map(|(part, pointer)| (pointer, part)).collect()
}
