//! What a contract must satisfy beyond its shape.

use crate::{Contract, Level, MAX_CONTRACT_BYTES, Problem};

const MAX_NAME_CHARACTERS: usize = 128;
const MAX_ATTEMPTS: u32 = 10;
const MAX_DEPENDENCIES: usize = 16;
const MAX_METRICS: usize = 16;
const MAX_REDACTIONS: usize = 256;

pub(super) fn check(contract: &Contract) -> Result<(), Problem> {
    let bytes = contract.to_json().len();
    if bytes > MAX_CONTRACT_BYTES {
        return Err(Problem::too_large(bytes));
    }
    check_name(&contract.name, "/name")?;
    for (index, name) in contract.prefer_over.iter().enumerate() {
        check_name(name, &format!("/prefer_over/{index}"))?;
    }
    require(contract.version_text().len() <= 64, "/version", "must take 64 characters at most")?;
    require(!contract.attempt_timeout().is_zero(), "/timeout", "must be longer than zero")?;
    require(contract.max_concurrency != Some(0), "/max_concurrency", "must be at least 1")?;
    if let Some(retry) = contract.retry {
        let message = format!("must be from 1 to {MAX_ATTEMPTS}");
        require((1..=MAX_ATTEMPTS).contains(&retry.max_attempts), "/retry/max_attempts", &message)?;
    }
    if let Some(limit) = contract.rate_limit {
        require(limit.rate.or(limit.per_caller).is_some(), "/rate_limit", "needs `rate` or `per_caller`")?;
        require(limit.burst.is_none() || limit.rate.is_some(), "/rate_limit/burst", "needs `rate` beside it")?;
        require(limit.burst != Some(0), "/rate_limit/burst", "must be at least 1")?;
    }
    if let Some(index) = contract.redact.iter().position(|pointer| !pointer.starts_with('/')) {
        return Err(Problem::new(format!("/redact/{index}"), "must be a JSON Pointer, such as /debug"));
    }
    require(contract.redact.len() <= MAX_REDACTIONS, "/redact", &format!("there may be {MAX_REDACTIONS} at most"))?;
    check_relations(contract)?;
    check_metrics(contract)?;
    if let Some(cache) = contract.cache {
        // An operator may still declare the side effects that a contract leaves out.
        require(
            contract.side_effects.is_none() || contract.level() == Level::Read,
            "/cache",
            "only a skill that changes nothing can be cached, and this one's `side_effects` say that it does",
        )?;
        require(
            !cache.class.is_shared() || contract.credentials.is_empty(),
            "/cache/class",
            "a result made with one caller's `credentials` cannot be shared with others; use the class `user`",
        )?;
    }
    Ok(())
}

fn check_relations(contract: &Contract) -> Result<(), Problem> {
    let other = |name: &str, pointer: String| {
        check_name(name, &pointer)?;
        require(name != contract.name, &pointer, "must name another skill")
    };
    require(
        contract.dependencies.len() <= MAX_DEPENDENCIES,
        "/dependencies",
        &format!("there may be {MAX_DEPENDENCIES} at most"),
    )?;
    for (index, dependency) in contract.dependencies.iter().enumerate() {
        let pointer = format!("/dependencies/{index}");
        require(
            contract.dependencies[..index].iter().all(|earlier| earlier.name != dependency.name),
            &pointer,
            "is listed twice",
        )?;
        require(dependency.name != contract.name, &pointer, &format!("there is a cycle: {0} -> {0}", contract.name))?;
        check_name(&dependency.name, &pointer)?;
    }
    for (index, variant) in contract.variants.iter().enumerate() {
        require(
            variant.skill.is_some() != variant.disable,
            &format!("/variants/{index}"),
            "needs either `use` or `disable: true`",
        )?;
        variant.skill.iter().try_for_each(|name| other(name, format!("/variants/{index}/use")))?;
    }
    let Some(fallback) = &contract.fallback else { return Ok(()) };
    let is_cached = contract.cache.is_some_and(|cache| cache.lifetime().is_some());
    require(!fallback.stale_cache || is_cached, "/fallback/stale_cache", "needs a `cache` that keeps results")?;
    fallback.skill.iter().try_for_each(|name| other(name, "/fallback/skill".to_owned()))
}

fn check_metrics(contract: &Contract) -> Result<(), Problem> {
    let metrics = contract.observability.as_ref().map_or(&[][..], |observability| &observability.metrics);
    require(metrics.len() <= MAX_METRICS, "/observability/metrics", &format!("there may be {MAX_METRICS} at most"))?;
    metrics.iter().enumerate().try_for_each(|(index, metric)| {
        let plain = (1..=64).contains(&metric.name.len())
            && metric.name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        require(
            plain,
            &format!("/observability/metrics/{index}/name"),
            "must be 1 to 64 lower-case letters, digits and `_`",
        )
    })
}

fn require(holds: bool, pointer: &str, message: &str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem::new(pointer, message)) }
}

fn check_name(name: &str, pointer: &str) -> Result<(), Problem> {
    // Identifier characters include the combining marks that Indic scripts and Thai need.
    let allowed = |character: char| unicode_ident::is_xid_continue(character) || matches!(character, '-' | '.');
    if (1..=MAX_NAME_CHARACTERS).contains(&name.chars().count()) && name.chars().all(allowed) {
        return Ok(());
    }
    let shown: String = name.chars().take(MAX_NAME_CHARACTERS).collect();
    Err(Problem::new(pointer, format!("{shown:?} is not a skill name; use 1 to 128 letters, digits, `_`, `-` and `.`")))
}
