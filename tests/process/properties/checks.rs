//! Numbers, patterns and templates in a contract's checks.

use fastrand::Rng;
use serde_json::json;
use skillway_contract::{Contract, ExpressionContext, compile};

use super::{cases, mutated, value};

/// One of the ways to write `units` × 10^`scale`.
fn spelled(random: &mut Rng, units: i128, scale: i32) -> String {
    let (sign, zeros) = (if units < 0 { "-" } else { "" }, random.usize(..3));
    let digits = format!("{}{}", units.abs(), "0".repeat(if units == 0 { 0 } else { zeros }));
    let (whole, fraction) = digits.split_at(random.usize(1..=digits.len()));
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{sign}{whole}{point}{fraction}e{}", scale + fraction.len() as i32 - zeros as i32)
}

#[test]
fn a_schema_judges_numbers_as_whole_number_arithmetic_does() {
    for mut random in cases(300) {
        let (limit, scale) = ((random.i128(1..) >> random.u8(10..127)).max(1), random.i32(-40..40));
        let given = limit * random.i128(-1..3) + random.i128(-1..2);
        for (keyword, fits) in [
            ("minimum", given >= limit),
            ("exclusiveMaximum", given < limit),
            ("const", given == limit),
            ("multipleOf", given % limit == 0),
        ] {
            let (limit, given) = (spelled(&mut random, limit, scale), spelled(&mut random, given, scale));
            let contract = Contract::from_json(&format!(r#"{{"name":"a","input_schema":{{"{keyword}":{limit}}}}}"#));
            let outcome = compile(&contract.unwrap()).unwrap().check_arguments(&given, &ExpressionContext::default());
            assert_eq!(outcome.is_ok(), fits, "{given} with {keyword} {limit}");
        }
    }
}

#[test]
fn a_template_gives_the_same_whether_or_not_all_of_the_result_is_converted() {
    const SUMMARY: &str =
        "{{ output.a.b[1:] }}{% set output = output.c %}{{ output['d'] is defined }}{{ input.e | length }}";
    let mut rendered = 0;
    for mut random in cases(1000) {
        let summary = mutated(&mut random, SUMMARY);
        let output = json!({"a": {"b": [1, value(&mut random, 2)], "bb": 2}, "c": {"d": 3}}).to_string();
        let render = |summary: String| {
            let contract = Contract { summary: Some(summary), ..Contract::named("a") };
            let outcome =
                compile(&contract).ok()?.present(&contract, r#"{"e":"x"}"#, &output, &ExpressionContext::default());
            Some(outcome.map(|presented| presented.summary))
        };
        let lean = render(summary.clone());
        rendered += usize::from(matches!(lean, Some(Ok(_))));
        assert_eq!(lean, render(format!("{{# input output context #}}{summary}")), "{summary:?}");
    }
    assert!(rendered > 20);
}
