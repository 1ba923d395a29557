//! Manifests and front matter.

use std::path::Path;

use serde_json::json;
use skillway_contract::{Contract, manifest::Document};
use skillway_skill_worker::{Options, check};

use super::{cases, mutated, text};
use crate::harness::write;

const MANIFEST: &str = r#"name: ship_parcel
version: 1.2.0
description: >
  Ships a parcel.
tags: [post, "快递"]
side_effects: [write:parcels]
timeout: 5s
input_schema:
  type: object
  required: [carrier]
  properties:
    carrier: &word {type: string, pattern: "^[a-z]+$"}
    note: *word
    weight: {type: number, maximum: 31.50, default: 1}
aliases: {/carrier: {UPS: ups}}
preconditions: [{name: has_weight, expression: "input.weight > 0"}]
summary: "Sent by {{ input.carrier }}"
"#;

const SKILL_MD: &str = "---\nname: notes\ndescription: Takes notes. Use when: asked to\nlicense: \"MIT\"\n\
                        metadata:\n  version: 1.0\nallowed-tools: [Read, Write]\n---\n\n# Notes\n\nWrite them down.\n";

#[test]
fn a_damaged_manifest_is_a_contract_that_can_be_stored_or_an_error_with_a_line() {
    let read = |text: &str| Document::from_yaml(Path::new("skill.yaml"), text, 1)?.contract();
    read(MANIFEST).unwrap();
    for mut random in cases(1000) {
        let text = mutated(&mut random, MANIFEST);
        match read(&text) {
            Ok(contract) => assert_eq!(Contract::from_json(&contract.to_json()).as_ref(), Ok(&contract), "{text:?}"),
            Err(error) => {
                let lines = 1..=text.split(['\n', '\r']).count() + 1;
                assert!(error.line.is_some_and(|line| lines.contains(&line)), "{error} in {text:?}");
            }
        }
    }
}

#[test]
fn damaged_front_matter_loads_or_is_reported_and_a_quoted_description_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let load = |text: &str| {
        write(folder.path(), "notes/SKILL.md", text);
        check(&Options { paths: vec![folder.path().join("notes").display().to_string()], ..Default::default() })
            .unwrap()
    };
    for mut random in cases(300) {
        let damaged = mutated(&mut random, SKILL_MD);
        let checked = load(&damaged);
        assert!(checked.skills.is_empty() != checked.errors.is_empty(), "{damaged:?}: {:?}", checked.errors);

        let description = format!("a{}z", text(&mut random).replace(['\0', '\u{feff}'], ""));
        // The broken line sends the whole front matter through mending.
        let checked = load(&format!("---\nname: notes\ndescription: {}\nhint: a: b\n---\nText\n", json!(description)));
        assert_eq!(checked.skills[0].contract.description, description);
    }
}
