//! What a contract must satisfy beyond its shape.

use crate::{Contract, Level, MAX_CONTRACT_BYTES, Problem};

const MAX_NAME_CHARACTERS: usize = 128;
const MAX_ATTEMPTS: u32 = 10;

pub(super) fn check(contract: &Contract) -> Result<(), Problem> {
    let require =
        |holds: bool, pointer: &str, message: &str| if holds { Ok(()) } else { Err(Problem::new(pointer, message)) };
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

fn check_name(name: &str, pointer: &str) -> Result<(), Problem> {
    // Identifier characters include the combining marks that Indic scripts and Thai need.
    let allowed = |character: char| unicode_ident::is_xid_continue(character) || matches!(character, '-' | '.');
    if (1..=MAX_NAME_CHARACTERS).contains(&name.chars().count()) && name.chars().all(allowed) {
        return Ok(());
    }
    let shown: String = name.chars().take(MAX_NAME_CHARACTERS).collect();
    Err(Problem::new(pointer, format!("{shown:?} is not a skill name; use 1 to 128 letters, digits, `_`, `-` and `.`")))
}
