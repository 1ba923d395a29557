//! Strings that fit a format or a pattern.

use regex_syntax::hir::{Class, Hir, HirKind};

const MAX_BYTES: usize = 64 << 10;

pub(super) fn of_format(format: &str) -> Option<&'static str> {
    Some(match format {
        "date-time" => "2024-01-15T09:30:00Z",
        "date" => "2024-01-15",
        "time" => "09:30:00Z",
        "duration" => "PT5M",
        "email" | "idn-email" => "user@example.com",
        "hostname" | "idn-hostname" => "example.com",
        "ipv4" => "192.0.2.1",
        "ipv6" => "2001:db8::1",
        "uri" | "url" | "iri" | "uri-reference" | "iri-reference" => "https://example.com/",
        "uuid" => "00000000-0000-4000-8000-000000000000",
        "json-pointer" => "/example",
        "relative-json-pointer" => "0/example",
        _ => return None,
    })
}

/// A match of `pattern` in which each repetition runs `repeats` times more than it must, where it may.
pub(super) fn matching(pattern: &str, repeats: u32, random: &mut fastrand::Rng) -> Option<String> {
    let mut text = String::new();
    write(&regex_syntax::parse(pattern).ok()?, repeats, random, &mut text)?;
    Some(text)
}

fn write(pattern: &Hir, repeats: u32, random: &mut fastrand::Rng, text: &mut String) -> Option<()> {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.push_str(str::from_utf8(&literal.0).ok()?),
        HirKind::Class(Class::Bytes(class)) => text.push(class.iter().next()?.start().into()),
        HirKind::Class(Class::Unicode(class)) => {
            let ascii = class.iter().flat_map(|range| range.start()..=range.end().min('z'));
            let readable: Vec<char> = ascii.filter(char::is_ascii_alphanumeric).collect();
            text.push(random.choice(readable).or(class.iter().next().map(|range| range.start()))?);
        }
        HirKind::Capture(group) => write(&group.sub, repeats, random, text)?,
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| write(part, repeats, random, text))?,
        HirKind::Alternation(options) => write(random.choice(options)?, repeats, random, text)?,
        HirKind::Repetition(repetition) => {
            let count = repetition.min.saturating_add(repeats).min(repetition.max.unwrap_or(u32::MAX));
            (0..count).try_for_each(|_| write(&repetition.sub, repeats, random, text))?;
        }
    }
    (text.len() <= MAX_BYTES).then_some(())
}
