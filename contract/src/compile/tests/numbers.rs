use super::*;

#[test]
fn numbers_are_judged_by_their_digits() {
    let compiled = build(json!({"input_schema": {"type": "integer", "maximum": 9007199254740992_u64}})).unwrap();
    for text in ["9007199254740992", "1.0", "1e3", "100e-2", "-0.0", "1.5e1"] {
        assert!(arguments(&compiled, text).is_ok(), "{text}");
    }
    for text in ["9007199254740993", "1.00000000000000000001", "1e-400", "10e-2", "1e400"] {
        assert!(arguments(&compiled, text).is_err(), "{text}");
    }
}

#[test]
fn a_schema_is_read_in_the_draft_that_it_names() {
    let draft4 = json!({"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 1, "exclusiveMinimum": true});
    let compiled = build(json!({"input_schema": draft4})).unwrap();
    assert!(arguments(&compiled, "1").is_err());
    assert!(arguments(&compiled, "2").is_ok());
    assert!(build(json!({"input_schema": {"minimum": 1, "exclusiveMinimum": true}})).is_err());
}

#[test]
fn bounds_and_listed_values_are_exact_at_any_size() {
    const BIG: &str = "12345678901234567890123456789";
    for (schema, fits, breaks) in [
        (r#"{"maximum":BIG0}"#, "BIG0.0", "BIG1"),
        (r#"{"minimum":-BIG0}"#, "-BIG0", "-BIG1"),
        (r#"{"maximum":100}"#, "1e2", "100.00000000000000000001"),
        (r#"{"exclusiveMinimum":0}"#, "1e-999999999", "-0.0"),
        (r#"{"exclusiveMaximum":1e999}"#, "9e998", "10e998"),
        (r##"{"$ref":"#/$defs/a","$defs":{"a":{"title":1,"maximum":BIG0}}}"##, "BIG0", "BIG1"),
        (r#"{"$ref":"a.json","$defs":{"a":{"$id":"a.json","maximum":BIG0}}}"#, "BIG0", "BIG1"),
        (r#"{"const":0.1}"#, "1e-1", "0.10000000000000000001"),
        (r#"{"const":{"a":[BIG0],"b":1}}"#, r#"{"b":1.0,"a":[BIGe1]}"#, r#"{"a":[BIG1],"b":1}"#),
        (r#"{"enum":["a",BIG0]}"#, "BIG0", "BIG1"),
        (r#"{"enum":[1,2]}"#, "2.0", "2.00000000000000000001"),
        (r#"{"enum":[[0.5],{"a":1}]}"#, r#"{"a":1e0}"#, "[0.50000000000000000001]"),
        (r#"{"uniqueItems":true}"#, r#"[BIG0,BIG1,"1",1,[1],{"a":1}]"#, r#"[{"a":1,"b":2},{"b":2,"a":1.0}]"#),
        (r#"{"multipleOf":2}"#, "BIG0", "BIG1"),
        (r#"{"multipleOf":0.01}"#, "19.99", "1e-999999999"),
        (r#"{"multipleOf":5}"#, "1e999999999", "1e-999999999"),
        (r#"{"multipleOf":3}"#, "3e999999999", "1e999999999"),
    ] {
        let contract = format!(r#"{{"name":"a","input_schema":{}}}"#, schema.replace("BIG", BIG));
        let compiled = compile(&Contract::from_json(&contract).unwrap()).unwrap();
        assert_eq!(arguments(&compiled, &fits.replace("BIG", BIG)).err(), None, "{schema}");
        let refusal = arguments(&compiled, &breaks.replace("BIG", BIG));
        assert!(refusal.is_err_and(|error| error.is(Reason::InvalidArguments)), "{schema}");
    }
}
