//! Keeping paths inside a folder.

use std::path::{Component, Path, PathBuf};

use skillway_contract::json::Json;

use crate::schema;

/// Where `path` leads from the canonical folder `base`, through any links. Its end need not exist yet.
pub(crate) fn resolve(base: &Path, path: impl AsRef<Path>) -> Option<PathBuf> {
    let mut resolved = base.to_owned();
    for step in path.as_ref().components() {
        match step {
            Component::ParentDir => drop(resolved.pop()),
            step => resolved.push(step),
        }
        if resolved.is_symlink() {
            resolved = resolved.canonicalize().ok()?;
        }
    }
    Some(resolved)
}

/// The strings in `arguments` that `root` marks `format: path`, each with its JSON Pointer.
pub(crate) fn marked<'a>(root: &'a Json<'a>, arguments: &'a Json<'a>) -> Vec<(String, &'a str)> {
    let mut found = Vec::new();
    let mut values = vec![(String::new(), arguments, vec![root])];
    while let Some((pointer, value, schemas)) = values.pop() {
        let schemas = with_branches(root, schemas);
        let is_path = |schema: &&Json<'_>| schema.get("format").and_then(Json::as_str) == Some("path");
        found.extend(value.as_str().filter(|_| schemas.iter().any(is_path)).map(|path| (pointer.clone(), path)));
        for (name, member) in value.members() {
            let named = schemas.iter().filter_map(|schema| schema::of_member(schema, name));
            let patterned = schemas.iter().filter_map(|schema| schema.get("patternProperties")).flat_map(Json::members);
            values.push((format!("{pointer}/{name}"), member, named.chain(patterned.map(|(_, part)| part)).collect()));
        }
        for (index, item) in value.items().iter().enumerate() {
            let schemas = schemas.iter().filter_map(|schema| schema::of_item(schema, index));
            values.push((format!("{pointer}/{index}"), item, schemas.collect()));
        }
    }
    found
}

/// The schemas, and all that may apply to the same value along with them.
fn with_branches<'a>(root: &'a Json<'a>, mut pending: Vec<&'a Json<'a>>) -> Vec<&'a Json<'a>> {
    let mut all: Vec<&Json<'_>> = Vec::new();
    while let Some(schema) = pending.pop() {
        if !all.iter().any(|seen| std::ptr::eq(*seen, schema)) {
            all.push(schema);
            pending.extend(schema::referenced(root, schema));
            pending.extend(["allOf", "anyOf", "oneOf"].iter().filter_map(|key| schema.get(key)).flat_map(Json::items));
            pending.extend(["then", "else"].iter().filter_map(|key| schema.get(key)));
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_and_dots_are_followed() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let base = root.join("base");
        std::fs::create_dir(&base).unwrap();
        std::os::unix::fs::symlink(&root, base.join("out")).unwrap();
        std::os::unix::fs::symlink(root.join("missing"), base.join("dangling")).unwrap();
        assert_eq!(resolve(&base, "./new/file"), Some(base.join("new/file")));
        assert_eq!(resolve(&base, "new/../out/file"), Some(root.join("file")));
        assert_eq!(resolve(&base, "../file"), Some(root.join("file")));
        assert_eq!(resolve(&base, "dangling"), None);
    }

    #[test]
    fn paths_are_found_through_references_and_lists() {
        let schema =
            r##"{"properties":{"all":{"items":{"anyOf":[{"$ref":"#/$defs/p"}]}}},"$defs":{"p":{"format":"path"}}}"##;
        let (schema, arguments) = (Json::parse(schema).unwrap(), Json::parse(r#"{"all":["a"],"b":"c"}"#).unwrap());
        assert_eq!(marked(&schema, &arguments), [("/all/0".to_owned(), "a")]);
    }
}
