//! Finds how fast a frozen model's errors grow with its age, as they do when the data drift.

/// How many standard errors from 0 a change must be to count.
const CLEAR: f64 = 2.0;
/// The fewest errors that count as the recent ones.
const RECENT_ERRORS: usize = 100;
/// The share of the errors that are cut down to the next largest, so that no few decide.
const CUT: f64 = 0.02;
/// Under drift, errors grow about as fast among copies as among rows. Under this share of it, it is
/// the noise that grows.
const LEAST_SHARE: f64 = 0.25;
/// The likeliest growth is too low: the cut falls mostly on old copies' errors, and most walks stay
/// nearer their start than the average does. This factor evens out the coverage of simulated walks.
const ALLOWANCE: f64 = 1.5;

/// The error of one frozen copy of a model on one later row.
#[derive(Clone, Copy)]
pub struct FrozenError {
    /// Over the model's own deviation, if it has one.
    pub size: f64,
    /// Rows and copies are numbered from 0, in their order.
    pub row: usize,
    pub copy: usize,
    /// From the copy's freezing to the row, as a share of the rows since the first copy's.
    pub age: f64,
    /// Whether no later copy has an error on this row.
    pub is_newest: bool,
}

/// How many times larger an error is at `age` than at none. A random walk's variance is in
/// proportion to its steps.
pub fn scale(growth: f64, age: f64) -> f64 {
    (1.0 + growth * age).sqrt()
}

/// How fast the variance of `errors` grows with age, or 0 without clear signs of drift.
pub fn growth(errors: &[FrozenError]) -> f64 {
    let squares = cut_squares(errors.iter().map(|error| error.size).collect());
    // Older copies also do worse on the same rows while a learner converges, and the same copy does
    // worse on later rows while the noise grows. Drift does both.
    let among_copies = clear_slope(errors, &squares, |error| error.row);
    let among_rows = clear_slope(errors, &squares, |error| error.copy);
    if !among_copies.zip(among_rows).is_some_and(|(copies, rows)| copies > LEAST_SHARE * rows) {
        return 0.0;
    }
    // The likelihood peaks where the scaled errors no longer rise with age.
    let is_too_low = |&growth: &f64| {
        let [mut scaled, mut ages, mut products] = [0.0; 3];
        for (error, square) in errors.iter().zip(&squares) {
            let variance = 1.0 + growth * error.age;
            scaled += square / variance;
            ages += error.age / variance;
            products += square / variance * error.age / variance;
        }
        products * errors.len() as f64 > scaled * ages
    };
    let tried: Vec<f64> = (-24..=80).map(|step| (f64::from(step) / 8.0).exp2()).collect();
    tried[..tried.partition_point(is_too_low)].last().map_or(0.0, |growth| ALLOWANCE * growth)
}

/// As `scale`, for a new row. The doubt in `growth` tells most at great ages, and where the walk has few
/// directions, and so few independent moves. The numbers even out the coverage of simulated walks.
pub fn future_scale(growth: f64, alignment: f64, age: f64) -> f64 {
    let by_age = 0.7 + 0.6 * age;
    let by_directions = 1.0 + alignment.powi(3) * (0.5 + 2.5 * age);
    scale(growth * by_age * by_directions, age)
}

/// The mean squared cosine between a walk's moves, which is about 1 over its number of directions.
/// `predictions` are each copy's for the same rows, oldest first.
pub fn alignment(predictions: &[Vec<f64>]) -> f64 {
    let moves: Vec<Vec<f64>> = predictions
        .array_windows()
        .map(|[before, after]| after.iter().zip(before).map(|(a, b)| a - b).collect())
        .collect();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (mut shared, mut whole) = (0.0, 0.0);
    for (place, later) in moves.iter().enumerate() {
        for earlier in &moves[..place] {
            shared += dot(earlier, later).powi(2);
            whole += dot(earlier, earlier) * dot(later, later);
        }
    }
    if whole.is_normal() { shared / whole } else { 0.0 }
}

/// Where the recent ones start among so many errors.
pub fn first_recent(errors: usize) -> usize {
    errors.saturating_sub(RECENT_ERRORS.max(errors / 6))
}

/// Whether the recent `sizes` are clearly larger than they all are. Old errors also show where one
/// walk happened to go, so the `young` among them must agree, and under drift they decide.
pub fn has_risen(sizes: &[f64], young: &[f64], growth: f64) -> bool {
    if growth > 0.0 {
        rise(young) > 3.5
    } else {
        rise(sizes) > CLEAR && (young.len() <= RECENT_ERRORS || rise(young) > 0.5)
    }
}

/// By how many standard errors the recent `sizes` are larger than they all are.
fn rise(sizes: &[f64]) -> f64 {
    if sizes.len() <= RECENT_ERRORS {
        return 0.0;
    }
    let squares = cut_squares(sizes.to_vec());
    let usual = squares.iter().sum::<f64>() / squares.len() as f64;
    z_score(squares[first_recent(sizes.len())..].iter().map(|square| square - usual))
}

/// Of the sum of independent `terms`.
fn z_score(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    terms.clone().sum::<f64>() / terms.map(|term| term * term).sum::<f64>().sqrt()
}

/// The squares of at least one size, as shares of the one that they are cut to.
fn cut_squares(sizes: Vec<f64>) -> Vec<f64> {
    let rank = (CUT * sizes.len() as f64) as usize;
    let most = *sizes.clone().select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1;
    sizes.into_iter().map(|size| if size < most { (size / most).powi(2) } else { 1.0 }).collect()
}

/// How `squares` rise with age among the errors of one `group`, if they clearly do.
fn clear_slope(
    errors: &[FrozenError],
    squares: &[f64],
    group: fn(&FrozenError) -> usize,
) -> Option<f64> {
    let centred = |values: &[f64]| -> Vec<f64> {
        let sums = sums_by(errors, group, values.iter().copied());
        let counts = sums_by(errors, group, std::iter::repeat(1.0));
        let means = errors.iter().map(group).map(|group| sums[group] / counts[group]);
        values.iter().zip(means).map(|(value, mean)| value - mean).collect()
    };
    // The logarithm stresses young ages: a walk always leaves its start, but may come back later.
    let ages: Vec<f64> = errors.iter().map(|error| (error.age + 0.01).ln()).collect();
    let (ages, squares) = (centred(&ages), centred(squares));
    // A row's errors share its noise, so they count as one.
    let products = ages.iter().zip(squares).map(|(age, square)| age * square);
    let terms = sums_by(errors, |error| error.row, products);
    let slope = terms.iter().sum::<f64>() / ages.iter().map(|age| age * age).sum::<f64>();
    (z_score(terms.into_iter()) > CLEAR).then_some(slope)
}

/// Each group's sum of `values`, of which there is one for each error.
fn sums_by(
    errors: &[FrozenError],
    group: fn(&FrozenError) -> usize,
    values: impl Iterator<Item = f64>,
) -> Vec<f64> {
    let mut sums = vec![0.0; errors.iter().map(group).max().map_or(0, |last| last + 1)];
    errors.iter().zip(values).for_each(|(error, value)| sums[group(error)] += value);
    sums
}
