//! Makes up a value for a schema. The value is a guess, which the caller validates.

use skillway_contract::json::Json;

use super::text;

/// Below this depth only what is required is filled in, which ends recursive schemas.
const FULL_DEPTH: usize = 3;
const MAX_DEPTH: usize = 24;
const MAX_VALUES: usize = 20_000;

/// Attempt 0 is the most natural value, attempt 1 the smallest, and later ones make their choices at random.
pub(super) fn of<'a>(schema: &'a Json<'a>, attempt: u64) -> Option<Json<'a>> {
    Sampler { root: schema, attempt, random: fastrand::Rng::with_seed(attempt), values: 0 }.value(vec![schema], 0)
}

struct Sampler<'a> {
    root: &'a Json<'a>,
    attempt: u64,
    random: fastrand::Rng,
    values: usize,
}

/// The schemas that all apply to one value.
struct Parts<'a>(Vec<&'a Json<'a>>);

impl<'a> Parts<'a> {
    fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Json<'a>> {
        self.0.iter().filter_map(move |part| part.get(keyword))
    }

    fn get(&self, keyword: &str) -> Option<&'a Json<'a>> {
        self.all(keyword).next()
    }

    fn number(&self, keyword: &str) -> Option<f64> {
        self.get(keyword)?.to_value().as_f64()
    }

    fn count(&self, keyword: &str) -> Option<usize> {
        self.number(keyword).map(|count| (count as usize).min(MAX_VALUES))
    }
}

impl<'a> Sampler<'a> {
    fn choose(&mut self, among: usize) -> usize {
        if self.attempt < 2 { 0 } else { self.random.usize(..among.max(1)) }
    }

    fn pick(&mut self, list: &'a Json<'a>) -> Option<&'a Json<'a>> {
        list.items().get(self.choose(list.items().len()))
    }

    fn wants_optional(&mut self, depth: usize) -> bool {
        depth < FULL_DEPTH && self.attempt != 1 && self.choose(2) == 0
    }

    fn flatten(&mut self, mut pending: Vec<&'a Json<'a>>) -> Parts<'a> {
        let mut parts: Vec<&Json<'_>> = Vec::new();
        while let Some(schema) = pending.pop() {
            if parts.iter().any(|seen| std::ptr::eq(*seen, schema)) {
                continue;
            }
            parts.push(schema);
            pending.extend(crate::schema::referenced(self.root, schema));
            pending.extend(schema.get("allOf").map_or(&[][..], Json::items));
            pending.extend(["anyOf", "oneOf"].iter().filter_map(|keyword| self.pick(schema.get(keyword)?)));
            pending.extend(schema.get("then").filter(|_| self.choose(2) == 0));
        }
        Parts(parts)
    }

    fn value(&mut self, schemas: Vec<&'a Json<'a>>, depth: usize) -> Option<Json<'a>> {
        self.values += 1;
        let parts = self.flatten(schemas);
        if depth > MAX_DEPTH || self.values > MAX_VALUES || parts.0.contains(&&Json::Bool(false)) {
            return None;
        }
        if let Some(fixed) = parts.get("const").or_else(|| self.pick(parts.get("enum")?)) {
            return Some(fixed.clone());
        }
        let suggested = parts.get("examples").and_then(|examples| self.pick(examples)).or(parts.get("default"));
        if let Some(suggested) = suggested.filter(|_| self.attempt.is_multiple_of(2)) {
            return Some(suggested.clone());
        }
        let declared = parts.get("type").and_then(|kind| self.pick(kind).unwrap_or(kind).as_str());
        let implied = [("properties", "object"), ("required", "object"), ("items", "array"), ("minimum", "number")];
        let implied = implied.into_iter().find_map(|(keyword, kind)| parts.get(keyword).map(|_| kind));
        match declared.or(implied).unwrap_or(if depth == 0 && self.attempt == 0 { "object" } else { "string" }) {
            "object" => self.object(&parts, depth),
            "array" => self.array(&parts, depth),
            "null" => Some(Json::Null),
            "boolean" => Some(Json::Bool(self.choose(2) == 0)),
            kind @ ("integer" | "number") => Some(self.number(&parts, kind == "integer")),
            _ => self.string(&parts).map(|text| Json::String(text.into())),
        }
    }

    fn object(&mut self, parts: &Parts<'a>, depth: usize) -> Option<Json<'a>> {
        let required: Vec<&str> = parts.all("required").flat_map(Json::items).filter_map(Json::as_str).collect();
        let least = parts.count("minProperties").unwrap_or(0);
        let listed = parts.all("properties").flat_map(Json::members).map(|(name, _)| name.to_string());
        let names = listed.chain(required.iter().map(ToString::to_string));
        let mut members: Vec<(std::borrow::Cow<'a, str>, Json<'a>)> = Vec::new();
        let fillers = (0..least).map(|index| (format!("key{index}"), true));
        for (name, is_filler) in names.map(|name| (name, false)).chain(fillers) {
            let needed = required.contains(&name.as_str()) || members.len() < least;
            if members.iter().any(|(known, _)| *known == name) || !needed && (is_filler || !self.wants_optional(depth))
            {
                continue;
            }
            let schemas = parts.0.iter().filter_map(|part| crate::schema::of_member(part, &name)).collect();
            match self.value(schemas, depth + 1) {
                Some(value) => members.push((name.into(), value)),
                None if needed => return None,
                None => {}
            }
        }
        Some(Json::Object(members))
    }

    fn array(&mut self, parts: &Parts<'a>, depth: usize) -> Option<Json<'a>> {
        let least = parts.count("minItems").unwrap_or(0).max(parts.get("contains").is_some().into());
        let length = least.max(self.wants_optional(depth).into()).min(parts.count("maxItems").unwrap_or(usize::MAX));
        let mut items = Vec::new();
        for index in 0..length {
            let schemas = parts.0.iter().filter_map(|part| crate::schema::of_item(part, index));
            items.push(self.value(schemas.chain(parts.get("contains").filter(|_| index == 0)).collect(), depth + 1)?);
        }
        Some(Json::Array(items))
    }

    fn number(&mut self, parts: &Parts<'a>, whole: bool) -> Json<'a> {
        // A bound itself keeps its digits, which arithmetic would round.
        if let Some(bound) = parts.get("minimum").or(parts.get("maximum")).filter(|_| self.attempt == 1) {
            return bound.clone();
        }
        let low = parts.number("exclusiveMinimum").or(parts.number("minimum"));
        let high = parts.number("exclusiveMaximum").or(parts.number("maximum"));
        let step = parts.number("multipleOf").or(whole.then_some(1.0));
        let span = 1000.0 * step.unwrap_or(1.0);
        let low = low.unwrap_or_else(|| high.filter(|high| *high <= 0.0).map_or(0.0, |high| high - span));
        let width = high.map_or(span, |high| (high - low).min(span));
        let offset = if self.attempt < 2 { (width / 2.0).min(1.0) } else { width * self.random.f64() };
        let number = step.map_or(low + offset, |step| ((low + offset) / step).ceil() * step);
        Json::Number(number.to_string().into())
    }

    fn string(&mut self, parts: &Parts<'a>) -> Option<String> {
        let (least, most) = (parts.count("minLength").unwrap_or(0), parts.count("maxLength").unwrap_or(usize::MAX));
        if let Some(pattern) = parts.get("pattern").and_then(Json::as_str) {
            let repeats = self.choose(least + 2) as u32;
            return text::matching(pattern, repeats, &mut self.random);
        }
        if let Some(formatted) = parts.get("format").and_then(Json::as_str).and_then(text::of_format) {
            return Some(formatted.to_owned());
        }
        let word = if self.attempt < 2 { "example".to_owned() } else { format!("{}example", self.values) };
        Some(format!("{word:x<least$}").chars().take(most).collect())
    }
}
