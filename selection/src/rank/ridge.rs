//! A classifier fitted on the spot: kernel ridge regression over the contenders' passages nearest to the request.
//!
//! It learns what tells these few skills apart, as a trained head would, but there is nothing to train again when the
//! catalogue changes, and a skill that the caller cannot see takes no part.

use super::Query;
use crate::catalogue::Passage;

const MAX_PASSAGES: usize = 96;
const MAX_PASSAGES_BY_WORDING: usize = 128;
const RIDGE: f32 = 0.1;
/// The share of wording in the kernel when there are vectors too.
const WORDING_SHARE: f32 = 0.2;

/// For each contender, how much of the request its passages explain: about 1 for a clear match, 0 for none.
pub fn votes(query: &Query, contenders: &[&[Passage]]) -> Vec<f32> {
    let mut rows: Vec<(usize, &Passage)> = contenders
        .iter()
        .enumerate()
        .flat_map(|(owner, passages)| passages.iter().map(move |one| (owner, one)))
        .collect();
    let limit = if query.vector().is_some() { MAX_PASSAGES } else { MAX_PASSAGES_BY_WORDING };
    if rows.len() > limit {
        let mut nearest: Vec<(f32, usize)> = rows.iter().map(|(_, one)| query.passage.likeness(one)).zip(0..).collect();
        nearest.select_nth_unstable_by(limit, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        nearest[..limit].sort_unstable_by_key(|(_, row)| *row);
        rows = nearest[..limit].iter().map(|(_, row)| rows[*row]).collect();
    }
    rows.push((contenders.len(), &query.passage));

    let size = rows.len();
    let mut kernel = wording_kernel(&rows, contenders.len());
    for (i, (_, a)) in rows.iter().enumerate() {
        for (j, (_, b)) in rows[..=i].iter().enumerate() {
            if let (Some(a), Some(b)) = (&a.vector, &b.vector) {
                let cell = &mut kernel[i * size + j];
                *cell = WORDING_SHARE * *cell + (1.0 - WORDING_SHARE) * a.dot(b).powi(2);
            }
        }
        kernel[i * size + i] += RIDGE;
    }
    let mut votes = vec![0.0; contenders.len()];
    for ((owner, _), weight) in rows.iter().zip(regress_last_row(&mut kernel, size)) {
        votes[*owner] += weight;
    }
    votes
}

/// The lower triangle of the rows' cosines, each term weighted by how few contenders have it.
fn wording_kernel(rows: &[(usize, &Passage)], contenders: usize) -> Vec<f32> {
    let size = rows.len();
    let mut occurrences: Vec<u64> = Vec::new();
    for (row, (_, passage)) in rows.iter().enumerate() {
        occurrences.extend(passage.wording.as_slice().iter().map(|term| u64::from(*term) << 32 | row as u64));
    }
    occurrences.sort_unstable();
    let row = |occurrence: &u64| *occurrence as u32 as usize;
    let weights: Vec<f32> = (0..=contenders)
        .map(|holders| (1.0 + (contenders as f32 + 1.0) / (holders as f32 + 0.5)).ln().powi(2))
        .collect();
    let mut kernel = vec![0.0; size * size];
    for of_term in occurrences.chunk_by(|a, b| a >> 32 == b >> 32) {
        let owners = of_term.chunk_by(|a, b| rows[row(a)].0 == rows[row(b)].0);
        let weight = weights[owners.filter(|run| row(&run[0]) != size - 1).count()];
        for (place, i) in of_term.iter().enumerate() {
            of_term[..=place].iter().for_each(|j| kernel[row(i) * size + row(j)] += weight);
        }
    }
    let scales: Vec<f32> = (0..size).map(|i| kernel[i * size + i].max(1e-9).sqrt().recip()).collect();
    for (cells, own) in kernel.chunks_exact_mut(size).zip(&scales) {
        cells.iter_mut().zip(&scales).for_each(|(cell, other)| *cell *= own * other);
    }
    kernel
}

/// Solves K w = k by Cholesky's method, where k is the last row of the lower triangle and K is the rest.
fn regress_last_row(matrix: &mut [f32], size: usize) -> Vec<f32> {
    for i in 0..size {
        let (above, row) = matrix.split_at_mut(i * size);
        for j in 0..i {
            row[j] = (row[j] - dot(&row[..j], &above[j * size..][..j])) / above[j * size + j];
        }
        row[i] = (row[i] - dot(&row[..i], &row[..i])).max(1e-6).sqrt();
    }
    let mut weights = matrix[(size - 1) * size..][..size - 1].to_vec();
    for i in (0..size - 1).rev() {
        let weight = weights[i] / matrix[i * size + i];
        weights[i] = weight;
        weights[..i].iter_mut().zip(&matrix[i * size..]).for_each(|(earlier, cell)| *earlier -= cell * weight);
    }
    weights
}

/// Eight sums side by side, which the compiler may vectorize where it may not reorder one.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, rest_a), (b, rest_b)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let sums = a.iter().zip(b).fold([0.0; 8], |sums: [f32; 8], (a, b)| std::array::from_fn(|i| sums[i] + a[i] * b[i]));
    sums.iter().sum::<f32>() + rest_a.iter().zip(rest_b).map(|(a, b)| a * b).sum::<f32>()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_weights_solve_the_system() {
        // [[4, 2], [2, 3]] times [1, -2] is [0, -4].
        let weights = super::regress_last_row(&mut [4.0, 0.0, 0.0, 2.0, 3.0, 0.0, 0.0, -4.0, 9.0], 3);
        assert!((weights[0] - 1.0).abs() < 1e-5 && (weights[1] + 2.0).abs() < 1e-5, "{weights:?}");
    }
}
