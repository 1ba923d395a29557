mod costs;
mod numbers;

use serde_json::{Value, json};

use super::*;

fn build(mut contract: Value) -> Result<Compiled, Problem> {
    contract["name"] = json!("skill");
    compile(&Contract::from_json(&contract.to_string())?)
}

fn arguments(compiled: &Compiled, text: &str) -> Result<String, MeshError> {
    Ok(compiled.check_arguments(text, &ExpressionContext::default())?.unwrap_or(text.to_owned()))
}

#[test]
fn errors_name_the_field_and_what_was_expected() {
    let compiled = build(json!({"input_schema": {
        "type": "object", "required": ["id"], "additionalProperties": false,
        "properties": {"id": {"type": "string"}, "carrier": {"enum": ["ups", "dhl"]}, "count": {"minimum": 1}}
    }}))
    .unwrap();
    let message = arguments(&compiled, r#"{"carrier":"post","count":0,"ID":"x"}"#).unwrap_err().message.clone();
    for part in [
        r#"/id: is required, of type "string""#,
        r#"/carrier: must be one of ["ups","dhl"]"#,
        "/count: the value is less than the minimum of 1",
        r#""ID" is not allowed; the properties are id, carrier, count"#,
    ] {
        assert!(message.contains(part), "{part} is missing from {message}");
    }
}

#[test]
fn a_withheld_result_leaks_neither_values_nor_keys() {
    let compiled = build(json!({"output_schema": {"properties": {
        "total": {"type": "integer"},
        "by_email": {"additionalProperties": {"anyOf": [{"type": "integer"}, {"type": "null"}]}},
        "closed": {"properties": {"a": {}}, "additionalProperties": false},
        "names": {"propertyNames": {"maxLength": 2}},
        "list": {"unevaluatedItems": false}
    }}}))
    .unwrap();
    let output = r#"{"total":"SECRET","by_email":{"SECRET":"SECRET"},"closed":{"SECRET":1},"names":{"SECRET":1},"list":["SECRET"]}"#;
    let error = compiled.check_output(output).unwrap_err();
    assert_eq!(error.violations.len(), 5);
    assert!(error.message.contains("/total") && error.message.contains("/by_email/*"), "{error}");
    assert!(!format!("{error:?}").contains("SECRET"), "{error:?}");
    assert!(!compiled.check_output(r#"{"SECRET":1,"SECRET":2}"#).unwrap_err().message.contains("SECRET"));
}

#[test]
fn a_recursive_schema_validates_and_fills_defaults_at_every_depth() {
    let compiled = build(json!({"input_schema": {"$ref": "#/$defs/Node", "$defs": {"Node": {
        "type": "object",
        "properties": {"weight": {"type": "integer", "default": 1}, "children": {"items": {"$ref": "#/$defs/Node"}}}
    }}}}))
    .unwrap();
    assert_eq!(arguments(&compiled, r#"{"children":[{}]}"#).unwrap(), r#"{"children":[{"weight":1}],"weight":1}"#);
    let error = arguments(&compiled, r#"{"children":[{"children":[{"weight":"x"}]}]}"#).unwrap_err();
    assert_eq!(error.violations[0].path, "/children/0/children/0/weight");
}

#[test]
fn rewriting_keeps_digits() {
    let contract = r#"{"name":"a","aliases":{"/carriers/*":{"United Parcel":"ups"}},
        "input_schema":{"properties":{"limit":{"default":1.50},"carriers":{"items":{"enum":["ups"]}}}}}"#;
    let compiled = compile(&Contract::from_json(contract).unwrap()).unwrap();
    assert_eq!(
        arguments(&compiled, r#"{"id":123456789012345678901234567890,"carriers":["United Parcel"]}"#).unwrap(),
        r#"{"id":123456789012345678901234567890,"carriers":["ups"],"limit":1.50}"#
    );
}

#[test]
fn a_default_that_its_own_schema_refuses_is_not_filled_in() {
    let compiled = build(json!({"input_schema": {"properties": {
        "a b/c": {"type": "string", "default": null}, "default": {"type": "integer", "default": 2}
    }}}))
    .unwrap();
    assert_eq!(arguments(&compiled, "{}").unwrap(), r#"{"default":2}"#);
}

#[test]
fn references_are_never_fetched() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/schema.json", listener.local_addr().unwrap());
    let problem = build(json!({"input_schema": {"$ref": url}})).err().unwrap();
    assert!(problem.message.contains("nothing is fetched"), "{problem}");
    assert!(listener.accept().is_err());
}

#[test]
fn a_precondition_that_cannot_be_evaluated_fails() {
    let compiled = build(json!({"preconditions": [{"name": "small", "expression": "input.amount < 10"}]})).unwrap();
    assert!(arguments(&compiled, r#"{"amount":5}"#).is_ok());
    for text in [r#"{"amount":50}"#, "{}"] {
        let error = arguments(&compiled, text).unwrap_err();
        assert!(error.is(Reason::PreconditionFailed) && error.message.contains("`small`"), "{error}");
    }
}

#[test]
fn contracts_that_make_no_sense_are_refused_with_the_cause() {
    for (contract, cause) in [
        (json!({"preconditions": [{"name": "a", "expression": "input.a <"}]}), "syntax error"),
        (json!({"preconditions": [{"name": "a", "expression": "context.usr != ''"}]}), "has no `usr`"),
        (json!({"preconditions": [{"name": "a", "expression": "amount > 1"}]}), "`amount` is not defined"),
        (json!({"side_effects": ["write:x"], "cache": {"class": "pure"}}), "changes nothing"),
        (json!({"side_effects": [], "credentials": ["t"], "cache": {"class": "fresh"}}), "class `user`"),
        (json!({"input_schema": {"type": "strng"}}), "input_schema/type"),
        (json!({"rate_limit": {"burst": 5}}), "needs `rate`"),
        (json!({"aliases": {"carrier": {"a": "b"}}}), "\"/carrier\""),
        (json!({"description": "x".repeat(300_000)}), "256 KiB"),
        (json!({"redact": ["debug"]}), "JSON Pointer"),
        (json!({"summary": "{{ result.id }}"}), "`result` is not defined"),
        (json!({"preconditions": [{"name": "a", "expression": "output.id"}]}), "`output` is not defined"),
        (json!({"fallback": {"stale_cache": true}}), "needs a `cache`"),
        (json!({"variants": [{"when": "true"}]}), "`use` or `disable"),
        (json!({"dependencies": ["other@one"]}), "not a version range"),
        (json!({"dependencies": ["skill"]}), "cycle"),
        (machine("a", &["z"], &["a go b"]), "`z` is unknown"),
        (machine("a", &[], &["a go b", "c go b"]), "`c` is unreachable"),
        (machine("a", &["b"], &["a go b", "a fail c"]), "`c` is a dead end"),
        (machine("a", &[], &["a go b", "a go c"]), "always takes `go`"),
    ] {
        let problem = build(contract).err().unwrap().to_string();
        assert!(problem.contains(cause), "{problem} does not mention {cause}");
    }
}

#[test]
fn names_take_letters_of_any_script() {
    for name in ["订单.查询", "a-b_c.9", "नमस्ते"] {
        assert!(compile(&Contract::named(name)).is_ok(), "{name}");
    }
    for name in ["", "a b", "a/b", "a@1", "a\u{1b}", &"x".repeat(129)] {
        assert!(compile(&Contract::named(name)).is_err(), "{name}");
    }
}

fn machine(initial: &str, finals: &[&str], moves: &[&str]) -> Value {
    let transitions = moves.iter().map(|text| ["from", "on", "to"].into_iter().zip(text.split(' ')).collect::<Value>());
    json!({"state_machine": {"initial": initial, "final": finals, "transitions": transitions.collect::<Value>()}})
}

#[test]
fn events_are_followed_up_to_the_first_illegal_one() {
    let mut contract = machine("idle", &[], &["idle start busy", "busy done ready"]);
    contract["state_machine"]["transitions"][0]["when"] = json!("input.topic != ''");
    let compiled = build(contract).unwrap();
    let replay = |events: &[&str], arguments| {
        let events: Vec<String> = events.iter().map(|event| event.to_string()).collect();
        let position = compiled.replay(&events, arguments, &ExpressionContext::default()).unwrap();
        (format!("{} {}", position.state, position.event), position.illegal, position.is_final)
    };
    assert_eq!(replay(&["start", "done"], r#"{"topic":"a"}"#), ("ready done".into(), false, true));
    assert_eq!(replay(&["start"], r#"{"topic":"a"}"#), ("busy start".into(), false, false));
    assert_eq!(replay(&["start", "done"], r#"{"topic":""}"#), ("idle start".into(), true, false));
}

fn present(mut contract: Value, output: &str) -> Result<Presented, Withheld> {
    contract["name"] = json!("skill");
    let contract = Contract::from_json(&contract.to_string()).unwrap();
    compile(&contract).unwrap().present(&contract, r#"{"id":9007199254740993}"#, output, &ExpressionContext::default())
}

#[test]
fn assertions_see_the_whole_result_and_the_summary_only_what_is_left() {
    let contract = json!({
        "redact": ["/debug", "/rows/*/secret"], "summary": "{{ output.id }}: {{ output }}",
        "assertions": [
            {"name": "same", "expression": "output.id == input.id", "severity": "critical"},
            {"name": "quick", "expression": "output.debug.ms < 10", "severity": "warning"}
        ]
    });
    let presented =
        present(contract.clone(), r#"{"id":9007199254740993,"debug":{"ms":50},"rows":[{"secret":"S","n":1.50}]}"#)
            .unwrap();
    assert_eq!(presented.output_json.unwrap(), r#"{"id":9007199254740993,"rows":[{"n":1.50}]}"#);
    assert!(presented.summary.starts_with("9007199254740993: ") && !presented.summary.contains("secret"));
    assert_eq!(presented.warnings.len(), 1);
    let withheld = present(contract, r#"{"id":9007199254740992}"#).unwrap_err();
    assert!(withheld.critical && withheld.error.message.contains("`same`") && !withheld.error.message.contains("900"));
}

#[test]
fn a_redacted_result_fits_the_published_schema_which_no_longer_names_the_part() {
    let person = json!({"required": ["name", "ssn"], "minProperties": 2, "properties": {"name": {}, "ssn": {}}});
    let schema = json!({
        "required": ["debug", "owner"], "additionalProperties": false, "$defs": {"Person": person},
        "properties": {"debug": {}, "owner": {"$ref": "#/$defs/Person"}, "guests": {"items": {"oneOf": [{"$ref": "#/$defs/Person"}]}}}
    });
    let contract = json!({"name": "a", "output_schema": schema, "redact": ["/debug", "/guests/*/ssn"]});
    let published = Contract::from_json(&contract.to_string()).unwrap().published_output_schema().unwrap().to_value();
    assert!(!published.to_string().contains("debug") && !published["properties"]["guests"].to_string().contains("ssn"));
    let output = json!({"debug": 1, "owner": {"name": "a", "ssn": 1}, "guests": [{"name": "b", "ssn": 2}]});
    let checks = build(json!({"output_schema": published})).unwrap();
    checks.check_output(&present(contract, &output.to_string()).unwrap().output_json.unwrap()).unwrap();
    assert!(checks.check_output(r#"{"owner":{"name":"a"}}"#).is_err(), "the shared definition was loosened too");
}

#[test]
fn placeholders_excuse_only_the_violations_that_they_may_cause() {
    let schema = json!({"required": ["id", "n"], "properties": {"id": {"type": "string"}, "idx": {"type": "string"}, "n": {"type": "integer"}}});
    let compiled = build(json!({"input_schema": schema})).unwrap();
    let check = |text| {
        compiled
            .check_partial_arguments(Json::parse(text).unwrap(), &["/idx".to_owned()])
            .map_err(|error| error.violations[0].path.clone())
    };
    assert_eq!(check(r#"{"id":"a","idx":null,"n":1}"#), Ok(()));
    assert_eq!(check(r#"{"id":1,"idx":null,"n":1}"#), Err("/id".into()));
    assert_eq!(check(r#"{"id":"a","idx":null}"#), Err("/n".into()));
}

#[test]
fn an_annotation_of_the_wrong_type_is_passed_over_but_a_broken_property_of_that_name_is_not() {
    for draft in ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"] {
        let id = json!({"type": "string", "examples": "A1", "description": null, "default": "A0"});
        let compiled = build(json!({"input_schema": {"$schema": draft, "properties": {"id": id}}})).unwrap();
        assert_eq!(arguments(&compiled, "{}").unwrap(), r#"{"id":"A0"}"#);
        assert!(arguments(&compiled, r#"{"id":1}"#).is_err());
        assert!(build(json!({"input_schema": {"$schema": draft, "properties": {"description": "string"}}})).is_err());
    }
}

#[test]
fn an_expression_sees_all_that_it_names_however_it_names_it() {
    for (summary, text) in [
        ("{{ output.rows[1:] | length }} {{ output.a.b }}", "1 2"),
        ("{% set output = output.a %}{{ output.b }}", "2"),
        ("{{ output['a'].b }} {{ (output).a.c }} {{ output . a | length }}", "2 3 2"),
        ("{{ output.a.b }} {{ 'c' in output.a }} {{ output.rows.0.n }} {{ output.no is defined }}", "2 True 1 False"),
    ] {
        let presented = present(json!({"summary": summary}), r#"{"rows":[{"n":1},{"n":2}],"a":{"b":2,"c":3}}"#);
        assert_eq!(presented.unwrap().summary, text);
    }
}

#[test]
fn a_stand_ins_result_is_redacted_and_held_to_the_published_schema() {
    let schema = json!({"required": ["id", "debug"]});
    let contract = json!({"name": "a", "output_schema": schema, "redact": ["/debug"]});
    let contract = Contract::from_json(&contract.to_string()).unwrap();
    let compiled = compile(&contract).unwrap();
    let present = |output| compiled.present_stand_in(&contract, "{}", output, &ExpressionContext::default());
    for output in [r#"{"id":1,"debug":2}"#, r#"{"id":1}"#] {
        assert_eq!(present(output).unwrap().output_json.unwrap(), r#"{"id":1}"#);
    }
    assert!(present("{}").unwrap_err().error.is(Reason::SchemaViolation));
}
