//! Whether a result is what a case of `test` or `eval` expects.

use skillway_contract::json::Json;

/// The first place where `output` differs from `wanted`. Its objects may have other keys too.
pub fn difference(wanted: &str, output: &str) -> Option<String> {
    match (Json::parse(wanted), Json::parse(output)) {
        (Ok(wanted), Ok(output)) => difference_at("output", &wanted, Some(&output)),
        (Err(error), _) | (_, Err(error)) => Some(error.to_string()),
    }
}

fn difference_at(path: &str, wanted: &Json<'_>, found: Option<&Json<'_>>) -> Option<String> {
    // So that 2.50 is 2.5 and 3.0 is 3, with no rounding of long numbers.
    let bare = |digits: &str| {
        let is_decimal = digits.contains('.') && !digits.contains(['e', 'E']);
        if is_decimal { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }.to_owned()
    };
    match (wanted, found) {
        (Json::Object(members), Some(found @ Json::Object(_))) => {
            members.iter().find_map(|(key, member)| difference_at(&format!("{path}/{key}"), member, found.get(key)))
        }
        (Json::Array(wanted), Some(Json::Array(found))) if wanted.len() == found.len() => {
            let mut pairs = wanted.iter().zip(found).enumerate();
            pairs.find_map(|(index, (wanted, found))| difference_at(&format!("{path}/{index}"), wanted, Some(found)))
        }
        (Json::Number(wanted), Some(Json::Number(found))) if bare(wanted) == bare(found) => None,
        _ if Some(wanted) == found => None,
        _ => {
            Some(format!("{path} should be {wanted}, and is {:.500}", found.map_or("missing".into(), Json::to_string)))
        }
    }
}
