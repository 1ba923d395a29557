//! Mocks: a contract, served with a made-up result that fits its output schema.

mod sample;
mod text;

use std::sync::{Arc, OnceLock};

use skillway_contract::{Contract, Schema, compile};
use skillway_sdk::{Skill, SkillError};

/// How many results are tried against a schema that the first does not fit.
const ATTEMPTS: u64 = 200;

pub(crate) fn skill(contract: Contract) -> Skill {
    let contract = Arc::new(contract);
    let result = OnceLock::new();
    Skill::raw(contract.clone(), move |_, _| std::future::ready(result.get_or_init(|| result_for(&contract)).clone()))
        .with_build_id(concat!("mock-", env!("CARGO_PKG_VERSION")))
}

/// Made-up values for a schema, as JSON text: the most natural first, then the smallest, then varied ones. They are
/// the same on every run. Most fit the schema, but the caller has to check.
pub fn samples(schema: &Schema) -> impl Iterator<Item = String> {
    let schema = schema.to_json();
    (0..ATTEMPTS).filter_map(move |attempt| Some(sample::of(&schema, attempt)?.to_string()))
}

fn result_for(contract: &Contract) -> Result<String, SkillError> {
    let Some(schema) = &contract.output_schema else {
        return Ok(serde_json::json!({"mock": true, "skill": contract.name}).to_string());
    };
    let (compiled, mut results) = (compile(contract)?, samples(schema));
    results.find(|result| compiled.check_output(result).is_ok()).ok_or_else(|| {
        SkillError::new("this mock found no result that fits its output schema; put one in the schema's `examples`")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result(schema: &str) -> Result<String, SkillError> {
        result_for(&Contract { output_schema: Some(schema.parse().unwrap()), ..Contract::named("mock") })
    }

    #[test]
    fn results_fit_demanding_schemas() {
        for schema in [
            r##"{"$ref":"#/$defs/Node","$defs":{"Node":{"type":"object","required":["children"],
                "properties":{"next":{"$ref":"#"},"children":{"type":"array","items":{"$ref":"#/$defs/Node"}}}}}}"##,
            r##"{"required":["next"],"type":"object","properties":{"next":{"anyOf":[{"$ref":"#"},{"type":"null"}]}}}"##,
            r#"{"type":"string","pattern":"^[A-Z]{2}\\d{4}-(x|y)+$","minLength":10}"#,
            r#"{"type":"string","maxLength":2}"#,
            r#"{"$schema":"http://json-schema.org/draft-07/schema#","type":"string","format":"date-time"}"#,
            r#"{"type":"number","exclusiveMinimum":0.1,"exclusiveMaximum":0.2}"#,
            r#"{"type":"integer","minimum":101,"multipleOf":7}"#,
            r#"{"type":"integer","maximum":-5}"#,
            r#"{"type":"array","minItems":5,"uniqueItems":true,"items":{"type":"integer"}}"#,
            r#"{"type":"array","prefixItems":[{"const":1},{"type":"boolean"}],"items":false,"minItems":2}"#,
            r#"{"allOf":[{"type":"object","required":["a"]},{"properties":{"a":{"type":"integer"}}}]}"#,
            r#"{"type":"object","minProperties":2,"additionalProperties":{"type":"integer"}}"#,
            r#"{"oneOf":[{"type":"integer"},{"type":"number"},{"type":"string"}]}"#,
            r#"{"type":"string","default":5}"#,
        ] {
            assert!(result(schema).is_ok(), "{schema}");
        }
    }

    #[test]
    fn constants_keep_their_digits() {
        assert_eq!(result(r#"{"const":123456789012345678901234567890}"#).unwrap(), "123456789012345678901234567890");
    }

    #[test]
    fn a_schema_that_nothing_fits_is_an_error() {
        for schema in ["false", r##"{"type":"object","required":["next"],"properties":{"next":{"$ref":"#"}}}"##] {
            assert!(result(schema).unwrap_err().to_string().contains("examples"));
        }
    }
}
