//! Whether rows are sorted by class, in which case a learner scores well by repeating the last label.

use statrs::function::factorial::ln_factorial;

use crate::format::persist;

/// Rows count as sorted if a shuffle would sort them less often than this.
const CHANCE: f64 = 1e-6;

#[derive(Clone, Debug, Default)]
pub(crate) struct ClassOrder {
    /// The class and length of each run of equal labels, until a class comes back.
    runs: Vec<(usize, u64)>,
    /// Whether a class has come back after another.
    pub is_mixed: bool,
}
persist!(ClassOrder => ClassOrder { runs, is_mixed });

impl ClassOrder {
    #[inline]
    pub fn add(&mut self, class: usize) {
        match self.runs.last_mut() {
            _ if self.is_mixed => {}
            Some((last, rows)) if *last == class => *rows += 1,
            _ => {
                self.is_mixed = self.runs.iter().any(|run| run.0 == class);
                self.runs.push((class, 1));
            }
        }
    }

    /// Whether each class is one run of rows, and that is no accident.
    pub fn is_sorted(&self) -> bool {
        let lengths = self.runs.iter().map(|run| run.1);
        let sorted_orders =
            ln_factorial(self.runs.len() as u64) + lengths.clone().map(ln_factorial).sum::<f64>();
        !self.is_mixed && sorted_orders - ln_factorial(lengths.sum()) < CHANCE.ln()
    }
}
