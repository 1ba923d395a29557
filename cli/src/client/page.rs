//! A skill's page in Markdown, for `show --markdown`.

use skillway_contract::{Contract, Schema, Shape, json::Json};
use skillway_proto::v1;

use super::graph;
use crate::output::{indented, one_line, time};

/// The author's words as plain text on one line, with nothing in them that Markdown or HTML would act on.
fn text(words: &str) -> String {
    let escape = |character: char| ["\\`*_[]<>|#&~!$".contains(character).then_some('\\'), Some(character)];
    one_line(words, usize::MAX).chars().flat_map(escape).flatten().collect()
}

/// A fence that is longer than any run of backticks inside.
fn fenced(language: &str, code: &str) -> String {
    let fence = "`".repeat(code.split(|character| character != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{code}\n{fence}")
}

fn section(title: &str, body: impl IntoIterator<Item = String>, separator: &str) -> Option<String> {
    let body: Vec<String> = body.into_iter().collect();
    (!body.is_empty()).then(|| format!("## {title}\n\n{}", body.join(separator)))
}

fn schema_section(title: &str, schema: Option<&Schema>) -> Option<String> {
    let (schema, shape) = (schema?, Shape::of_schema(schema));
    let tree = schema.to_json();
    let rows = shape.fields.iter().map(|(name, field)| {
        let description = tree
            .get("properties")
            .and_then(|all| all.get(name)?.get("description"))
            .and_then(Json::as_str)
            .unwrap_or_default();
        format!(
            "\n| {} | {} | {} | {} |",
            text(name),
            field.shape,
            if field.is_needed() { "yes" } else { "no" },
            text(description)
        )
    });
    let table = (!shape.fields.is_empty())
        .then(|| format!("| field | type | required | description |\n|---|---|---|---|{}", rows.collect::<String>()));
    section(title, table.into_iter().chain([fenced("json", &indented(schema.as_str()))]), "\n\n")
}

fn facts(skill: &v1::Skill, contract: &Contract) -> Vec<String> {
    let list = |items: Vec<String>| Some(items.join(", ")).filter(|joined| !joined.is_empty());
    let effects = contract.side_effects.as_ref().map_or("not declared".to_owned(), |all| {
        list(all.iter().map(ToString::to_string).collect()).unwrap_or("none".to_owned())
    });
    let limits = contract.rate_limit.iter().flat_map(|limit| {
        [limit.rate.map(|rate| rate.to_string()), limit.per_caller.map(|rate| format!("{rate} for each caller"))]
    });
    let fallback = contract.fallback.iter().flat_map(|fallback| {
        [
            fallback.stale_cache.then(|| "a stale result".to_owned()),
            fallback.skill.clone(),
            fallback.message.as_ref().map(|message| format!("{message:?}")),
        ]
    });
    let facts = [
        (
            "Deprecated",
            skill
                .deprecation
                .as_ref()
                .map(|notice| format!("retires {}; successor: {}", time(notice.retires_at_ms), notice.successor)),
        ),
        ("Side effects", Some(format!("{effects} (level {})", skill.level))),
        ("Idempotent", Some(if contract.is_idempotent() { "yes" } else { "no" }.to_owned())),
        ("Permissions", list(contract.permissions.clone())),
        ("Credentials", list(contract.credentials.clone())),
        ("Tags", list(contract.tags.clone())),
        ("Timeout", Some(format!("{:?}", contract.attempt_timeout()))),
        ("Attempts", contract.retry.map(|retry| retry.max_attempts.to_string())),
        ("Rate limit", list(limits.flatten().collect())),
        (
            "Cached",
            contract.cache.and_then(|cache| {
                Some(format!("{:?} for {}", cache.class, skillway_contract::Period(cache.lifetime()?)).to_lowercase())
            }),
        ),
        ("Cost", contract.cost.map(|cost| format!("about {} tokens", cost.estimated_tokens))),
        ("Depends on", list(contract.dependencies.iter().map(ToString::to_string).collect())),
        (
            "Variants",
            list(
                contract
                    .variants
                    .iter()
                    .map(|variant| format!("{} when {}", variant.skill.as_deref().unwrap_or("off"), variant.when))
                    .collect(),
            ),
        ),
        ("Falls back to", list(fallback.flatten().collect())),
        ("Fingerprint", Some(skill.fingerprint.clone())),
    ];
    facts.into_iter().filter_map(|(name, value)| Some(format!("- **{name}:** {}", text(&value?)))).collect()
}

pub fn markdown(skill: &v1::Skill, contract: &Contract) -> String {
    let paragraph = |lead: &str, words: &str| (!words.is_empty()).then(|| format!("{lead}{}", text(words)));
    let preconditions = contract
        .preconditions
        .iter()
        .map(|check| format!("- Before, {}: {}", text(&check.name), text(&check.expression)));
    let assertions = contract.assertions.iter().map(|check| {
        format!(
            "- After, {} ({}): {}",
            text(&check.name),
            format!("{:?}", check.severity).to_lowercase(),
            text(&check.expression)
        )
    });
    let parts = [
        paragraph("# ", &format!("{} {}", skill.name, skill.version)),
        paragraph("", &contract.description),
        paragraph("**Use when:** ", &contract.when_to_use),
        paragraph("**Not for:** ", &contract.when_not_to_use),
        Some(facts(skill, contract).join("\n")),
        section("Example requests", contract.examples.iter().map(|example| format!("- {}", text(example))), "\n"),
        schema_section("Arguments", contract.input_schema.as_ref()),
        schema_section("Result", contract.output_schema.as_ref()),
        section("Checks", preconditions.chain(assertions), "\n"),
        section("States", contract.state_machine.iter().map(|machine| fenced("mermaid", &graph::states(machine))), ""),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
