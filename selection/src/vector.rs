//! Embeddings at a byte for each dimension: 100,000 of them are scanned in about the time that one takes to make.

use rten_simd::{Isa, SimdOp};

/// A quantized vector.
#[derive(Clone, Debug, PartialEq)]
pub struct Vector {
    pub scale: f32,
    pub values: Box<[i8]>,
}

impl Vector {
    pub fn new(values: &[f32]) -> Self {
        let scale = values.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs())) / 127.0;
        Self { scale, values: values.iter().map(|value| (value / scale).round() as i8).collect() }
    }

    /// For unit vectors, the cosine.
    pub fn dot(&self, other: &Self) -> f32 {
        dot(&self.values, &other.values) as f32 * self.scale * other.scale
    }

    /// Adds `weight` times this vector to `sum`.
    pub fn add_to(&self, sum: &mut [f32], weight: f32) {
        for (total, value) in sum.iter_mut().zip(&self.values) {
            *total += f32::from(*value) * self.scale * weight;
        }
    }
}

pub fn dot(a: &[i8], b: &[i8]) -> i32 {
    Dot(a, b).dispatch()
}

/// A plain loop, compiled once for each instruction set and chosen at run time.
struct Dot<'a>(&'a [i8], &'a [i8]);

impl SimdOp for Dot<'_> {
    type Output = i32;

    #[inline(always)]
    fn eval<I: Isa>(self, _: I) -> i32 {
        let product = |(a, b): (&i8, &i8)| i32::from(*a).wrapping_mul(i32::from(*b));
        self.0.iter().zip(self.1).map(product).fold(0, i32::wrapping_add)
    }
}

/// Scales `values` to length 1, and returns the length that they had.
pub fn normalize(values: &mut [f32]) -> f32 {
    let length = values.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    values.iter_mut().for_each(|value| *value /= length);
    length
}

/// The mean of the `count` highest values.
pub fn mean_of_highest(values: impl Iterator<Item = f32>, count: usize) -> f32 {
    let mut values: Vec<f32> = values.collect();
    values.sort_unstable_by(|a, b| b.total_cmp(a));
    values.iter().take(count).sum::<f32>() / count as f32
}
