use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillway_sdk::SkillError;

/// Converts a length, weight, volume, speed, time or temperature from one unit of measurement to another.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Conversion {
    /// The amount to convert.
    value: f64,
    /// The unit that it is in, such as km, lb or fahrenheit. Gallons, pints and cups are US measures.
    from: String,
    /// The unit wanted.
    to: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Converted {
    /// The amount, to 12 significant digits.
    value: f64,
    unit: &'static str,
}

/// Its spellings, with the symbol first; what it measures; and its size in the SI unit.
type Unit = (&'static [&'static str], &'static str, f64);

const UNITS: &[Unit] = &[
    (&["mm", "millimetre", "millimeter"], "length", 0.001),
    (&["cm", "centimetre", "centimeter"], "length", 0.01),
    (&["m", "metre", "meter"], "length", 1.0),
    (&["km", "kilometre", "kilometer"], "length", 1000.0),
    (&["in", "inch", "inches"], "length", 0.0254),
    (&["ft", "foot", "feet"], "length", 0.3048),
    (&["yd", "yard"], "length", 0.9144),
    (&["mi", "mile"], "length", 1609.344),
    (&["mg", "milligram"], "weight", 1e-6),
    (&["g", "gram"], "weight", 0.001),
    (&["kg", "kilogram", "kilo"], "weight", 1.0),
    (&["t", "tonne"], "weight", 1000.0),
    (&["oz", "ounce"], "weight", 0.028_349_523_125),
    (&["lb", "lbs", "pound"], "weight", 0.453_592_37),
    (&["ml", "millilitre", "milliliter"], "volume", 1e-6),
    (&["l", "litre", "liter"], "volume", 0.001),
    (&["cup"], "volume", 0.000_236_588_236_5),
    (&["pt", "pint"], "volume", 0.000_473_176_473),
    (&["gal", "gallon"], "volume", 0.003_785_411_784),
    (&["m/s"], "speed", 1.0),
    (&["km/h", "kph"], "speed", 1.0 / 3.6),
    (&["mph"], "speed", 0.447_04),
    (&["kn", "knot"], "speed", 1852.0 / 3600.0),
    (&["ms", "millisecond"], "time", 0.001),
    (&["s", "second"], "time", 1.0),
    (&["min", "minute"], "time", 60.0),
    (&["h", "hour"], "time", 3600.0),
    (&["d", "day"], "time", 86_400.0),
    (&["°C", "c", "celsius"], "temperature", 1.0),
    (&["°F", "f", "fahrenheit"], "temperature", 5.0 / 9.0),
    (&["K", "kelvin"], "temperature", 1.0),
];

/// What a temperature scale reads when water freezes.
fn origin(symbol: &str) -> f64 {
    match symbol {
        "°F" => 32.0,
        "K" => 273.15,
        _ => 0.0,
    }
}

fn unit(name: &str) -> Result<(&'static str, &'static str, f64), SkillError> {
    let find = |name: &str| UNITS.iter().find(|unit| unit.0.iter().any(|known| known.eq_ignore_ascii_case(name)));
    let singular = name.trim().strip_suffix('s').filter(|singular| singular.len() > 2);
    let (spellings, quantity, size) = find(name.trim()).or_else(|| find(singular?)).ok_or_else(|| {
        let symbols: Vec<&str> = UNITS.iter().map(|unit| unit.0[0]).collect();
        SkillError::new(format!("{name:?} is not a known unit; use one of {}", symbols.join(", ")))
    })?;
    Ok((spellings[0], quantity, *size))
}

pub(super) fn convert(input: Conversion) -> Result<Converted, SkillError> {
    let ((from, measured, from_size), (to, wanted, to_size)) = (unit(&input.from)?, unit(&input.to)?);
    if measured != wanted {
        return Err(SkillError::new(format!("{from} measures {measured}, and {to} measures {wanted}")));
    }
    let value = (input.value - origin(from)) * from_size / to_size + origin(to);
    if !value.is_finite() {
        return Err(SkillError::new("the value is too large to convert"));
    }
    Ok(Converted { value: format!("{value:.11e}").parse()?, unit: to })
}
