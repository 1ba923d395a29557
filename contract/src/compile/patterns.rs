//! A schema's regular expressions: their size is limited, and the budget can stop those that backtrack.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use fancy_regex::{Assertion, Expr, Input, Regex, RegexBuilder};
use jsonschema::{Keyword, PatternOptions, ValidationError};
use jsonschema_regex::to_rust_regex;

use super::{
    budget,
    outline::each_member,
    representation::Exact,
    validate::{Options, verdict},
};
use crate::json::Json;

/// Sizes are in states of the compiled automaton, roughly. All the patterns of a schema may have this many.
const MAX_SIZE: usize = 1_000_000;
const SIZE_OF_A_PATTERN: usize = 500;
const SIZE_OF_A_CLASS: usize = 10;
const SIZE_OF_A_UNICODE_CLASS: usize = 1000;

/// For backtracking that reads no text, which the budget does not see.
const MAX_BACKTRACKS: usize = 10_000_000;
/// The validator matches property names itself, and the budget cannot stop it within one.
const MAX_BACKTRACKS_IN_A_NAME: usize = 1000;

/// The patterns of one schema, if any of them backtracks. The others are left to the validator, which is quicker.
pub(super) struct Patterns(Option<Arc<HashMap<String, Arc<Regex>>>>);

impl Patterns {
    pub(super) fn new(schema: &Json<'_>) -> Result<Self, String> {
        let mut sources = HashSet::new();
        each_member(schema, &mut |name, member| match name {
            "pattern" => sources.extend(member.as_str()),
            "patternProperties" => sources.extend(member.members().iter().map(|(source, _)| &**source)),
            _ => {}
        });
        let (mut total, mut backtrack) = (0_usize, false);
        // The validator reports one that cannot be read.
        for tree in sources.iter().filter_map(|source| Expr::parse_tree(&to_rust_regex(source).ok()?).ok()) {
            total = total.saturating_add(SIZE_OF_A_PATTERN).saturating_add(size(&tree.expr));
            backtrack |= tree.expr.has_descendant_or_self(|part| !is_linear(part));
        }
        if total > MAX_SIZE {
            return Err(format!(
                "its patterns compile to about {total} states, and the limit is {MAX_SIZE}; \
                 use `maxLength` in place of a long repetition such as {{1,5000}}"
            ));
        }
        let compiled = sources.into_iter().filter_map(|source| Some((source.to_owned(), compile(source)?)));
        Ok(Self(backtrack.then(|| Arc::new(compiled.collect()))))
    }

    pub(super) fn add_keyword(&self, options: Options) -> Options {
        let options =
            options.with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS_IN_A_NAME));
        let Some(compiled) = self.0.clone() else { return options };
        options.with_keyword("pattern", move |_, source, _| {
            let source = source.as_str().unwrap_or_default();
            let regex = compiled.get(source).cloned().or_else(|| compile(source));
            let regex = regex.ok_or_else(|| ValidationError::schema(format!("{source:?} is not a \"regex\"")))?;
            Ok(Box::new(Pattern { source: source.to_owned(), regex }))
        })
    }
}

fn compile(source: &str) -> Option<Arc<Regex>> {
    RegexBuilder::new(&to_rust_regex(source).ok()?).backtrack_limit(MAX_BACKTRACKS).build().ok().map(Arc::new)
}

fn size(pattern: &Expr) -> usize {
    match pattern {
        Expr::Repeat { child, lo, hi, .. } => {
            size(child).saturating_mul(if *hi == usize::MAX { *lo } else { *hi }.max(1))
        }
        Expr::Delegate { inner, .. } if inner.contains("\\p") || inner.contains("\\P") => SIZE_OF_A_UNICODE_CLASS,
        Expr::Delegate { .. } | Expr::Any { .. } => SIZE_OF_A_CLASS,
        _ => pattern.children_iter().map(size).fold(0, usize::saturating_add).max(1),
    }
}

fn is_linear(part: &Expr) -> bool {
    matches!(
        part,
        Expr::Empty
            | Expr::Any { .. }
            | Expr::Assertion(Assertion::StartText | Assertion::EndText)
            | Expr::Literal { .. }
            | Expr::Concat(_)
            | Expr::Alt(_)
            | Expr::Group(_)
            | Expr::Repeat { .. }
            | Expr::Delegate { .. }
    )
}

struct Pattern {
    source: String,
    regex: Arc<Regex>,
}

impl<'i> Keyword<'i, Exact> for Pattern {
    fn is_valid(&self, value: &'i Json<'i>) -> bool {
        value.as_str().is_none_or(|text| self.regex.is_match(&Metered(text)).unwrap_or_else(|_| budget::stop()))
    }

    fn validate(&self, value: &'i Json<'i>) -> Result<(), ValidationError<'i>> {
        verdict(self.is_valid(value), format_args!("the value does not match \"{:.300}\"", self.source))
    }
}

/// A text that charges for each reading, since the engine may then scan all of it.
struct Metered<'a>(&'a str);

impl Input for Metered<'_> {
    type Match<'t>
        = ()
    where
        Self: 't;

    fn as_bytes(&self) -> &[u8] {
        budget::spend_on(self.0);
        self.0.as_bytes()
    }
    fn len(&self) -> usize {
        budget::spend(1);
        self.0.len()
    }
    fn is_char_boundary(&self, index: usize) -> bool {
        self.0.is_char_boundary(index)
    }
    fn is_ascii(&self) -> bool {
        self.as_bytes().is_ascii()
    }
    fn prev_codepoint_ix(&self, index: usize) -> usize {
        self.0.prev_codepoint_ix(index)
    }
    fn make_match(&self, _: usize, _: usize) {}
    fn advance_position(&self, index: usize) -> usize {
        self.0.advance_position(index)
    }
}
