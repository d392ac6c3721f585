//! What an engine reports of ensembles: sums over their heads, so that its size does not grow with
//! them. Its twin is `shaders/drivers/sums_over_heads.wgsl`.

// The numbers of one output of one ensemble. Differences from one head keep their digits.
/// The first head's prediction.
pub const FIRST: usize = 0;
/// The sum of the predictions' differences from that.
pub const OFFSETS: usize = 1;
/// The sum of their squares.
pub const SQUARES: usize = 2;
/// The sum of the variances that the heads predict.
pub const NOISE: usize = 3;
pub const NUMBERS: usize = 4;

pub fn over_heads<S: Copy + Into<f64>>(predictions: &[S], noises: &[S]) -> [f64; NUMBERS] {
    let first = predictions[0].into();
    let offsets = sum_of(predictions, |prediction| prediction - first);
    let squares = sum_of(predictions, |prediction| (prediction - first).powi(2));
    [first, offsets, squares, sum_of(noises, |noise| noise)]
}

/// In eight sums, so that it vectorises.
fn sum_of<S: Copy + Into<f64>>(values: &[S], term: impl Fn(f64) -> f64) -> f64 {
    let (runs, rest) = values.as_chunks::<8>();
    let add = |sums: [f64; 8], run: &[S; 8]| std::array::from_fn(|i| sums[i] + term(run[i].into()));
    let sums = runs.iter().fold([0.0; 8], add);
    sums.into_iter().chain(rest.iter().map(|&value| term(value.into()))).sum()
}
