//! Results as NumPy arrays.

use manyfit::outcome::Verdict;
use manyfit::report::{Summary, grouped, rounded};
use manyfit::search::Value;
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;

/// A column of the summary: numbers, with NaN for none. Where it has words, a word's index is in
/// the second array, which is otherwise -1.
type Column<'py> =
    (&'static str, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<i32>>, Vec<String>);

#[pyclass(frozen)]
pub struct Results {
    results: manyfit::Results,
    verdict: Verdict,
}

impl Results {
    pub fn new(results: manyfit::Results, verdict: Verdict) -> Self {
        Self { results, verdict }
    }

    pub fn judged(results: manyfit::Results) -> Self {
        Self { verdict: Verdict::new(&results), results }
    }

    /// Every learner's `length` numbers in turn, and NaN for a learner that has none.
    fn stacked<'py>(
        &self,
        py: Python<'py>,
        length: usize,
        of: impl Fn(usize, &mut Vec<f64>) + Sync,
    ) -> Bound<'py, PyArray1<f64>> {
        let all = py.detach(|| {
            let mut all = Vec::with_capacity(length * self.results.grid.learners());
            for learner in 0..self.results.grid.learners() {
                of(learner, &mut all);
                all.resize((learner + 1) * length, f64::NAN);
            }
            all
        });
        all.into_pyarray(py)
    }
}

#[pymethods]
impl Results {
    fn learners(&self) -> usize {
        self.results.grid.learners()
    }

    fn outputs(&self) -> usize {
        self.results.grid.task().outputs()
    }

    fn winner(&self) -> usize {
        self.verdict.winner
    }

    fn to_freeze(&self) -> usize {
        self.verdict.to_freeze
    }

    /// The mean scores and the `spread` of a learner that has several seeds; otherwise nothing.
    fn over_seeds(&self, learner: usize) -> Vec<(&'static str, f64)> {
        let Some(spread) = self.results.spread(learner) else { return Vec::new() };
        let means = self.results.score_names.iter().copied().zip(self.results.mean_scores(learner));
        means.chain([("spread", spread)]).collect()
    }

    fn window_ends(&self) -> Vec<u64> {
        self.results.window_ends.clone()
    }

    fn window_updates(&self) -> PyResult<Vec<Vec<u64>>> {
        let each = (0..self.learners()).map(|learner| self.results.window_updates(learner));
        let refusal =
            || PyValueError::new_err("only an online ensemble's curves follow its updates");
        each.collect::<Option<_>>().ok_or_else(refusal)
    }

    /// Its size and its winner, in a line.
    fn headline(&self) -> String {
        let Self { results, verdict } = self;
        let [learners, rows] = [self.learners() as u64, results.rows].map(grouped);
        let size =
            format!("{learners} learner{} on {rows} rows", if learners == "1" { "" } else { "s" });
        if results.scored() == 0 {
            return size;
        }
        format!(
            "{size}, best {} {} by learner {} ({})",
            results.ranking_name(),
            rounded(results.mean_scores(verdict.winner)[results.ranked_by], 4),
            results.grid.number(verdict.winner),
            results.grid.family(verdict.winner).name
        )
    }

    fn leaderboard(&self, top: usize) -> String {
        manyfit::report::leaderboard(&self.results, top)
    }

    fn columns<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        stop: usize,
    ) -> PyResult<Vec<Column<'py>>> {
        if stop > self.learners() {
            return Err(PyIndexError::new_err(format!("there are {} learners", self.learners())));
        }
        let summary = Summary::new(&self.results, &self.verdict);
        let count = stop.saturating_sub(start);
        let columns = py.detach(|| {
            let blank = |_| (vec![f64::NAN; count], Vec::new(), Vec::<Value>::new());
            let mut columns: Vec<_> = summary.names().iter().map(blank).collect();
            let mut cells = Vec::new();
            for row in 0..count {
                summary.row(start + row, &mut cells);
                for ((numbers, codes, words), cell) in columns.iter_mut().zip(&cells) {
                    match *cell {
                        None => {}
                        Some(Value::Number(number)) => numbers[row] = number,
                        Some(word) => {
                            let code = words
                                .iter()
                                .position(|known| *known == word)
                                .unwrap_or(words.len());
                            words.resize(words.len().max(code + 1), word);
                            codes.resize(count, -1);
                            codes[row] = code as i32;
                        }
                    }
                }
            }
            columns
        });
        let columns =
            summary.names().into_iter().zip(columns).map(|(name, (numbers, codes, words))| {
                (
                    name,
                    numbers.into_pyarray(py),
                    codes.into_pyarray(py),
                    words.iter().map(Value::to_string).collect(),
                )
            });
        Ok(columns.collect())
    }

    fn curves<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.stacked(py, self.results.window_ends.len(), |learner, all| {
            all.extend(self.results.curve(learner))
        })
    }

    fn weights<'py>(&self, py: Python<'py>, deviations: bool) -> Bound<'py, PyArray1<f64>> {
        let of = |learner| {
            if deviations {
                self.results.weights_sd(learner).unwrap_or_default()
            } else {
                self.results.weights(learner)
            }
        };
        self.stacked(py, self.results.grid.weights() * self.outputs(), |learner, all| {
            all.extend(of(learner))
        })
    }
}
