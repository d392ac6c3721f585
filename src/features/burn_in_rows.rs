//! The first rows, which wait until the pipeline has been fitted to them.

use super::row_chunk::RowChunk;

/// Within the burn-in, a stretch of rows that are not learned is held as its first row and a count,
/// so that a stream may go any time without a target.
#[derive(Clone, Debug)]
pub struct HeldRows {
    pub rows: RowChunk<'static>,
    /// How many rows of the stream each stands for.
    pub repeats: Vec<u64>,
    /// How many of `rows` have been let go.
    pub released: usize,
    /// The rows of the stream that are waiting, and those among them that are learned.
    pub waiting: u64,
    pub learned: usize,
}

impl HeldRows {
    /// `repeats` that are left out are 1.
    pub fn new(rows: RowChunk<'static>, mut repeats: Vec<u64>) -> Self {
        repeats.resize(rows.len(), 1);
        let learned = rows.iter().filter(|row| row.is_learned()).count();
        Self { waiting: repeats.iter().sum(), learned, released: 0, rows, repeats }
    }

    /// Rows after the burn-in are kept whole, since even those without a target are predicted.
    pub fn append(&mut self, more: &RowChunk, is_in_burn_in: impl Fn(&Self) -> bool) {
        for (index, row) in more.iter().enumerate() {
            let last = self.rows.len().checked_sub(1).filter(|_| is_in_burn_in(self));
            match last.filter(|&last| !row.is_learned() && !self.rows.row(last).is_learned()) {
                Some(last) => self.repeats[last] += 1,
                None => {
                    self.rows.append(&more.slice(index..index + 1));
                    self.repeats.push(1);
                }
            }
            self.waiting += 1;
            self.learned += usize::from(row.is_learned());
        }
    }

    /// The place in `rows`, and the number in the stream, of each row that is learned.
    pub fn learned_places(&self) -> impl Iterator<Item = (usize, u64)> {
        let numbers =
            self.repeats.iter().scan(0, |next, rows| Some(std::mem::replace(next, *next + rows)));
        numbers.enumerate().filter(|&(place, _)| self.rows.row(place).is_learned())
    }

    /// Lets go of up to `most` rows of the stream.
    pub fn release(&mut self, most: usize) -> RowChunk<'static> {
        let empty = RowChunk::empty(self.rows.features, self.rows.targets);
        let mut rows = empty.clone();
        for _ in 0..self.waiting.min(most as u64) {
            rows.append(&self.rows.slice(self.released..self.released + 1));
            self.repeats[self.released] -= 1;
            self.released += usize::from(self.repeats[self.released] == 0);
            self.waiting -= 1;
        }
        if self.waiting == 0 {
            *self = Self::new(empty, Vec::new());
        }
        rows
    }
}
