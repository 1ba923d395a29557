use super::*;

fn warnings(skills: &[Value]) -> Vec<String> {
    let contracts: Vec<_> = skills.iter().cloned().map(contract).collect();
    let warnings = crate::review(contracts.iter().map(|contract| &**contract));
    warnings.into_iter().map(|warning| format!("{}: {}", warning.skill, warning.message)).collect()
}

#[test]
fn descriptions_that_are_vague_overlong_or_lack_a_trigger_are_named() {
    let found = warnings(&[
        json!({"name": "good", "description": "Resizes images. Use when a picture is too large."}),
        json!({"name": "订单", "description": "查询订单状态", "examples": ["我的订单到哪了"]}),
        json!({"name": "vague", "description": "A useful helper tool for various tasks.", "when_to_use": "Always."}),
        json!({"name": "long", "description": "Prints shipping labels. ".repeat(50), "keywords": ["label"]}),
        json!({"name": "bare", "description": "Converts currencies at today's rate."}),
    ]);
    let expected = ["vague: its description is vague", "long: its description is overlong", "bare: it lacks a trigger"];
    assert!(found.len() == 3 && found.iter().zip(expected).all(|(found, start)| found.starts_with(start)), "{found:?}");
}

#[test]
fn twins_are_named_until_one_says_how_they_differ() {
    let first = json!({"name": "find_order", "description": "Looks up the status of an order when asked."});
    let mut second = json!({"name": "order_lookup", "description": "Looks up an order's status when asked."});
    let other = json!({"name": "cancel_order", "description": "Cancels an order when asked."});
    let found = warnings(&[first.clone(), second.clone(), other.clone()]);
    assert!(found.len() == 1 && found[0].starts_with("order_lookup: it reads much like find_order"), "{found:?}");
    second["prefer_over"] = json!(["find_order"]);
    assert_eq!(warnings(&[first, second, other]), [""; 0]);
}
