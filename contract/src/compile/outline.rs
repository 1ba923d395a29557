//! Limits on how a schema is put together, so that building and following it stay cheap.

use crate::json::Json;

/// The validator recurses through these without leaving a value, and references can make one long chain of them.
const LINKS: [&str; 12] = [
    "$ref",
    "$dynamicRef",
    "$recursiveRef",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "dependentSchemas",
    "dependencies",
];
const MAX_LINKS: usize = 2000;
const STACK_PER_LINK: usize = if cfg!(debug_assertions) { 16 << 10 } else { 4 << 10 };

/// Building each `unevaluatedProperties` or `unevaluatedItems` may follow every link.
const MAX_UNEVALUATED_TIMES_LINKS: usize = 100_000;

/// Visits every member of every object in `value`.
pub(super) fn each_member<'a>(value: &'a Json<'_>, visit: &mut impl FnMut(&'a str, &'a Json<'a>)) {
    value.items().iter().for_each(|item| each_member(item, visit));
    for (name, member) in value.members() {
        visit(name, member);
        each_member(member, visit);
    }
}

/// The stack that one pass through `schema` takes at most, or the limit that it is past.
pub(super) fn stack_bytes(schema: &Json<'_>) -> Result<usize, String> {
    let (mut links, mut unevaluated) = (0, 0);
    each_member(schema, &mut |name, _| {
        links += usize::from(LINKS.contains(&name));
        unevaluated += usize::from(matches!(name, "unevaluatedProperties" | "unevaluatedItems"));
    });
    let most = MAX_LINKS.min(MAX_UNEVALUATED_TIMES_LINKS / unevaluated.max(1));
    if links > most {
        let beside =
            if most < MAX_LINKS { format!(" beside {unevaluated} `unevaluated` keywords") } else { String::new() };
        return Err(format!("has {links} references and keywords such as `anyOf`; the limit is {most}{beside}"));
    }
    Ok(links * STACK_PER_LINK)
}
