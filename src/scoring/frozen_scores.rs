//! How learners did once frozen, and which of them to freeze.

/// Each learner was frozen at several rows, and scored on the stretch that followed each.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FrozenScores {
    /// The learner to freeze, which `predict` and `export` use.
    pub winner: usize,
    /// How many stretches there were.
    pub stretches: usize,
    /// For each learner, the ranking score over the stretches; NaN if it was not scored frozen.
    pub scores: Vec<f64>,
}
