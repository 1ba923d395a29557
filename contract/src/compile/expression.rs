//! Jinja expressions and templates over a call, with a bounded cost.

use std::{collections::HashSet, sync::LazyLock};

use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value};

use super::{
    budget,
    variables::{ExpressionContext, Variables},
};
use crate::Problem;

/// What one evaluation may spend. An instruction costs one, and so do 64 bytes that it reads or makes.
const FUEL: u64 = 20_000;
/// Large values get more, so that an expression can go through them several times.
const TEXT_BYTES_PER_EXTRA_FUEL: usize = 4;
/// What an evaluation counts for in the budget, which cannot stop one midway.
const STEPS: usize = 64;
const MAX_SOURCE_BYTES: usize = 4096;
/// Each of these can wrap a value in one more layer, which Jinja passes through at no charge.
const WRAPPERS: &str = "|[(:+*";
const MAX_WRAPPERS: usize = 256;
/// Jinja recurses through those layers, and while parsing through each link of a chain such as `a.b.c`.
const STACK_PER_WRAPPER: usize = 32 << 10;
const STACK_PER_SOURCE_BYTE: usize = 16 << 10;
const MAX_RENDERED_BYTES: usize = 16 << 10;

/// What an expression may use before the run, and after it.
pub(super) const BEFORE: &[&str] = &["input", "context"];
pub(super) const AFTER: &[&str] = &["input", "output", "context"];

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| environment(FUEL));

fn environment<'s>(fuel: u64) -> Environment<'s> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    ["range", "dict", "debug", "namespace"].into_iter().for_each(|function| environment.remove_global(function));
    environment.set_fuel(Some(fuel));
    environment
}

impl Variables {
    /// Runs what was compiled ahead, and if that runs out of fuel, `again` with the fuel for values of this size.
    ///
    /// The error says only its kind, since the details may quote a value.
    fn evaluate<'s, T>(
        &self,
        wrappers: usize,
        compiled: impl FnOnce(Value) -> Result<T, Error>,
        again: impl FnOnce(&Environment<'s>, Value) -> Result<T, Error>,
    ) -> Result<T, String> {
        budget::spend(STEPS);
        let fuel = FUEL + (self.text_bytes / TEXT_BYTES_PER_EXTRA_FUEL) as u64;
        let run = || {
            compiled(self.values.clone()).or_else(|error| {
                budget::look();
                if is_out_of_fuel(&error) { again(&environment(fuel), self.values.clone()) } else { Err(error) }
            })
        };
        budget::with_stack(wrappers * STACK_PER_WRAPPER, run).map_err(|error| match is_out_of_fuel(&error) {
            true => format!("it needs more than the limit of {fuel} steps"),
            false => error.kind().to_string(),
        })
    }
}

fn is_out_of_fuel(error: &Error) -> bool {
    error.kind() == ErrorKind::OutOfFuel
}

pub(super) struct Expression {
    compiled: minijinja::Expression<'static, 'static>,
    source: String,
    wrappers: usize,
}

impl Expression {
    pub(super) fn new(source: &str, variables: &[&str], pointer: String) -> Result<Self, Problem> {
        let compile = || {
            let compiled = ENVIRONMENT.compile_expression_owned(bounded(source)?).map_err(|error| error.to_string())?;
            check_variables(&compiled.undeclared_variables(true), variables).map(|()| Self {
                compiled,
                source: source.to_owned(),
                wrappers: wrappers(source),
            })
        };
        parsing(source, compile).map_err(|message| Problem::new(pointer, message))
    }

    /// Says how it fails, if it does.
    pub(super) fn check(&self, variables: &Variables) -> Result<(), String> {
        let outcome = variables.evaluate(
            self.wrappers,
            |values| Ok(self.compiled.eval(values)?.is_true()),
            |environment, values| {
                Ok(parsing(&self.source, || environment.compile_expression(&self.source))?.eval(values)?.is_true())
            },
        );
        match outcome {
            Ok(true) => Ok(()),
            Ok(false) => Err("does not hold".to_owned()),
            Err(cause) => Err(format!("cannot be evaluated ({cause})")),
        }
    }
}

pub(super) struct Template {
    environment: Environment<'static>,
    wrappers: usize,
}

impl Template {
    const NAME: &str = "template";

    pub(super) fn new(source: &str, pointer: &str) -> Result<Self, Problem> {
        let compile = || {
            let mut own = environment(FUEL);
            own.add_template_owned(Self::NAME, bounded(source)?).map_err(|error| error.to_string())?;
            check_variables(
                &own.get_template(Self::NAME).map_err(|error| error.to_string())?.undeclared_variables(true),
                AFTER,
            )?;
            Ok(Self { environment: own, wrappers: wrappers(source) })
        };
        parsing(source, compile).map_err(|message: String| Problem::new(pointer, message))
    }

    /// The text, cut at 16 KiB; or the kind of error.
    pub(super) fn render(&self, variables: &Variables) -> Result<String, String> {
        let template = self.environment.get_template(Self::NAME).expect("added when it was made");
        let source = template.source();
        variables.evaluate(
            self.wrappers,
            |values| render_cut(&template, values),
            |environment, values| render_cut(&parsing(source, || environment.template_from_str(source))?, values),
        )
    }
}

fn render_cut(template: &minijinja::Template<'_, '_>, values: Value) -> Result<String, Error> {
    let mut buffer = vec![0; MAX_RENDERED_BYTES];
    let mut room = buffer.as_mut_slice();
    let rendered = template.render_captured_to(values, &mut room).map(drop);
    let left = room.len();
    match rendered {
        Err(error) if left > 0 => Err(error),
        _ => Ok(buffer[..MAX_RENDERED_BYTES - left].utf8_chunks().map(|chunk| chunk.valid()).collect()),
    }
}

fn parsing<T>(source: &str, parse: impl FnOnce() -> T) -> T {
    budget::with_stack(source.len() * STACK_PER_SOURCE_BYTE, parse)
}

fn wrappers(source: &str) -> usize {
    source.matches(|next| WRAPPERS.contains(next)).count()
}

fn bounded(source: &str) -> Result<String, String> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(format!("takes {} bytes; the limit is {MAX_SOURCE_BYTES}", source.len()));
    }
    if wrappers(source) > MAX_WRAPPERS {
        return Err(format!("has more than the limit of {MAX_WRAPPERS} of the characters {WRAPPERS}"));
    }
    if source.split("recursive").skip(1).any(|rest| rest.trim_start().trim_start_matches(['-', '+']).starts_with("%}"))
    {
        return Err("a loop may not be recursive".to_owned());
    }
    Ok(source.to_owned())
}

fn check_variables(used: &HashSet<String>, defined: &[&str]) -> Result<(), String> {
    let context_fields = ExpressionContext::default().fields().map(|(name, _)| name);
    for variable in used {
        let mut steps = variable.split('.');
        match (steps.next().unwrap_or_default(), steps.next()) {
            ("context", Some(field)) if !context_fields.contains(&field) => {
                return Err(format!("`context` has no `{field}`; it has {}", context_fields.join(", ")));
            }
            (root, _) if !defined.contains(&root) => {
                return Err(format!("`{root}` is not defined; here an expression can use {}", defined.join(", ")));
            }
            _ => {}
        }
    }
    Ok(())
}
