//! Rows whose targets become known after some steps of time, however many rows those hold.

use std::collections::{BTreeMap, VecDeque};

use super::row_order::KeptRow;

#[derive(Clone, Debug, Default)]
pub struct LateLabels {
    /// For each clock: its rows with their steps, the oldest first.
    pub waiting: BTreeMap<u32, VecDeque<(u64, KeptRow)>>,
    count: usize,
}

impl LateLabels {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn rows(&self) -> impl Iterator<Item = &KeptRow> {
        self.waiting.values().flatten().map(|(_, row)| row)
    }

    pub fn add(&mut self, clock: u32, step: u64, row: KeptRow) {
        self.waiting.entry(clock).or_default().push_back((step, row));
        self.count += 1;
    }

    /// Takes out a clock's oldest row, if it is from before `step`.
    pub fn take_before(&mut self, clock: u32, step: u64) -> Option<KeptRow> {
        let rows = self.waiting.get_mut(&clock)?;
        let (_, row) = rows.pop_front_if(|oldest| oldest.0 < step)?;
        if rows.is_empty() {
            self.waiting.remove(&clock);
        }
        self.count -= 1;
        Some(row)
    }

    /// Takes out some row, once no more will come.
    pub fn take_any(&mut self) -> Option<KeptRow> {
        self.take_before(*self.waiting.keys().next()?, u64::MAX)
    }
}
