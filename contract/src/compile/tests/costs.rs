//! Unbounded, each refused case here would take minutes or gigabytes.

use super::*;

#[track_caller]
fn refused(contract: Value, given: Value, words: &str) {
    let error = arguments(&build(contract).unwrap(), &given.to_string()).map(drop).unwrap_err();
    assert!(error.message.contains(words), "{error}");
}

fn precondition(expression: &str) -> Value {
    json!({"preconditions": [{"name": "a", "expression": expression}]})
}

#[test]
fn a_summary_is_bounded_in_size_and_in_work() {
    let long = json!({"summary": "{% for a in output %}{{ output }}{% endfor %}"});
    assert!(present(long, &json!(vec!["字字字"; 500]).to_string()).unwrap().summary.len() <= 16 << 10);
    let slow = json!({"summary": "{% for a in output %}{% for b in output %}{% endfor %}{% endfor %}"});
    assert!(present(slow, &json!(vec![0; 5000]).to_string()).unwrap_err().error.message.contains("limit of 22"));
}

#[test]
fn no_single_instruction_escapes_the_limit() {
    for expression in [
        "'x' * 99999999",
        "([0] * 99999999) | list",
        "(input.text * 100) | replace('x', input.text * 100)",
        "input.text | indent(999999999, true)",
        "(input.text * 100) | list | join(input.text * 100)",
        "'%999999999s' | format(1)",
        "[1] | batch(999999999, 0)",
        "[1] | slice(999999999)",
        "[[input.text] * 9999] | tojson",
    ] {
        refused(precondition(expression), json!({"text": "x".repeat(1000)}), "cannot be evaluated");
    }
    let doubling = format!("{{% set a = 'x' %}}{}", "{% set a = a ~ a %}".repeat(60));
    assert!(present(json!({"summary": doubling}), "1").unwrap_err().error.message.contains("the limit of"));
}

#[test]
fn an_expression_may_go_through_all_of_a_large_value() {
    let compiled = build(precondition("input.text | lower | trim | length == 2000000")).unwrap();
    assert!(arguments(&compiled, &json!({"text": "X".repeat(2_000_000)}).to_string()).is_ok());
}

#[test]
fn many_expressions_share_one_budget() {
    let check = json!({"name": "a", "expression": "(input * 100) | sum"});
    refused(json!({"preconditions": vec![check; 5000]}), json!(vec![1; 100]), "processor time");
}

#[test]
fn backtracking_is_bounded_over_many_strings_and_within_one() {
    let slow = format!("{}b", "a".repeat(13));
    refused(
        json!({"input_schema": {"items": {"not": {"pattern": r"^(a|a)*\1$"}}}}),
        json!(vec![&slow; 20_000]),
        "processor time",
    );
    refused(json!({"input_schema": {"pattern": "a(?![^z]*z)"}}), json!("a".repeat(300_000) + "z"), "processor time");
    let names: Value = (0..15_000).map(|index| (format!("aaaaaaaa{index}"), 0)).collect();
    let patterns: Value = (0..100).map(|index| (format!(r"^(a|a)*\1x{index}"), false)).collect();
    refused(json!({"input_schema": {"patternProperties": patterns}}), names, "processor time");
}

#[test]
fn look_around_works_on_a_large_text() {
    let contract = json!({"input_schema": {"pattern": r"^(?!\s*$)"}});
    assert!(arguments(&build(contract.clone()).unwrap(), &json!("a".repeat(2_000_000)).to_string()).is_ok());
    refused(contract, json!(" "), "does not match");
}

#[test]
fn patterns_that_compile_to_too_much_are_refused() {
    let schema = |count: usize| {
        let patterns: Value = (0..count).map(|index| json!({"pattern": format!(r"^\p{{L}}{{1,50}}{index}")})).collect();
        json!({"input_schema": {"anyOf": patterns}})
    };
    assert!(build(schema(1)).is_ok());
    assert!(build(schema(5000)).err().unwrap().message.contains("the limit is 1000000"));
}

#[test]
fn a_wide_schema_does_not_multiply_a_long_list() {
    let choices: Value = (0..10_000).map(|bound| json!({"maximum": bound})).collect();
    refused(json!({"input_schema": {"items": {"anyOf": choices}}}), json!(vec![9999; 50_000]), "processor time");
}

#[test]
fn references_that_double_at_each_level_are_judged() {
    for keyword in ["anyOf", "allOf", "oneOf"] {
        let level = |index: usize| json!({keyword: vec![json!({"$ref": format!("#/$defs/{}", index + 1)}); 2]});
        let levels: Value = (0..40)
            .map(|index| (index.to_string(), level(index)))
            .chain([("40".into(), json!({"type": "string"}))])
            .collect();
        refused(json!({"input_schema": {"$ref": "#/$defs/0", "$defs": levels}}), json!(1), "break the input schema");
    }
}

#[test]
fn a_flood_of_violations_is_not_listed() {
    let list = json!({"items": {"type": "string"}});
    refused(json!({"input_schema": list}), json!(vec![0; 100_000]), "/0: ");
    refused(
        json!({"input_schema": {"anyOf": [list, {"type": "null"}]}}),
        json!(vec![0; 100_000]),
        "break the input schema",
    );
}

#[test]
fn defaults_and_aliases_cannot_blow_the_arguments_up() {
    let large = "x".repeat(100_000);
    let defaulted = json!({"input_schema": {"items": {"properties": {"a": {"default": large}}}}});
    assert!(arguments(&build(defaulted.clone()).unwrap(), &json!(vec![json!({}); 41]).to_string()).is_ok());
    refused(defaulted, json!(vec![json!({}); 100_000]), "limit of 4 MiB");
    refused(json!({"aliases": {"/*": {"a": large}}}), json!(vec!["a"; 100_000]), "limit of 4 MiB");
}

#[test]
fn the_longest_expressions_do_not_overflow_the_stack() {
    let evaluates = |source: String| arguments(&build(precondition(&source)).unwrap(), r#"{"a":[1]}"#).is_ok();
    for link in ["-", "not ", "1-", "1 if 1 else "] {
        assert!([120, 4000].into_iter().all(|bytes| evaluates(link.repeat(bytes / link.len()) + "1")), "{link}");
    }
    assert!(!evaluates("input".to_owned() + &".a".repeat(2000)));
    for (link, times) in
        [("|zip", 255), ("|batch(1)", 127), ("|reverse", 255), ("[:]", 127), ("*1", 255), ("|chain", 255)]
    {
        assert!(evaluates(format!("(input.a{}) != 0", link.repeat(times))), "{link}");
        evaluates(format!("input.a{}|pprint", link.repeat(times)));
    }
    for (summary, cause) in [
        (format!("{{{{ input{} }}}}", "|zip".repeat(1000)), "limit of 256"),
        ("{% for a in [1] recursive %}{{ loop([[a]]) }}{% endfor %}".to_owned(), "recursive"),
    ] {
        assert!(build(json!({"summary": summary})).err().unwrap().message.contains(cause));
    }
}

#[test]
fn the_longest_chains_of_references_do_not_overflow_the_stack() {
    let chain = |links: usize, beside: Value| {
        let link = |index: usize| {
            let mut link = beside.clone();
            link["anyOf"] = json!([{"$ref": format!("#/$defs/{}", index + 1)}, false]);
            (index.to_string(), link)
        };
        let last = (links.to_string(), json!({"type": "array", "items": {"$ref": "#"}}));
        json!({"input_schema": {"$ref": "#/$defs/0", "$defs": (0..links).map(link).chain([last]).collect::<Value>()}})
    };
    let deep = (1..64).fold(json!([]), |inner, _| json!([inner]));
    assert!(arguments(&build(chain(3, json!({}))).unwrap(), &deep.to_string()).is_ok());
    refused(chain(999, json!({})), deep, "the limit of");
    for (schema, limit) in
        [(chain(1000, json!({})), "is 2000"), (chain(500, json!({"unevaluatedItems": false})), "is 200 ")]
    {
        assert!(build(schema).err().unwrap().message.contains(limit));
    }
}
