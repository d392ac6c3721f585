//! Totals and curves, built in f64 from the short sums that a back end reports.

use rayon::prelude::*;

use super::windows::Windows;
use crate::format::{Persist, stored};

/// Members that one thread totals at a time. A smaller group wakes no other thread.
const LOT: usize = 1 << 15;

/// One group's scores, member by member.
#[derive(Clone, Debug)]
pub struct GroupTotals {
    windows: Windows,
    /// Rows in the segments that have been reported.
    scored: u64,
    /// For each score. The first holds only the open window; `closed_total` has the rest.
    sums: Vec<Vec<f64>>,
    closed_total: Vec<f64>,
    /// The mean of the first score, for each closed window.
    curve: Vec<Vec<f32>>,
}

impl GroupTotals {
    pub fn new(windows: Windows, scores: usize, members: usize) -> Self {
        let zeros = vec![0.0; members];
        Self {
            windows,
            scored: 0,
            sums: vec![zeros.clone(); scores],
            closed_total: zeros,
            curve: Vec::new(),
        }
    }

    /// A member's sum of one score, given its sum over the segment that is still open.
    pub fn total(&self, member: usize, score: usize, unreported: f64) -> f64 {
        let closed = if score == 0 { self.closed_total[member] } else { 0.0 };
        closed + self.sums[score][member] + unreported
    }

    /// A member's mean first score in each window, after `scored` rows.
    pub fn curve(&self, member: usize, scored: u64, unreported: f64) -> impl Iterator<Item = f32> {
        let open_rows = scored % self.windows.size(scored);
        let open = (open_rows > 0)
            .then(|| ((self.sums[0][member] + unreported) / open_rows as f64) as f32);
        self.curve.iter().map(move |window| window[member]).chain(open)
    }

    /// Adds one score of the members from `first` on.
    pub fn add<S: Copy + Into<f64> + Sync>(&mut self, score: usize, first: usize, sums: &[S]) {
        let add = |(totals, sums): (&mut [f64], &[S])| {
            totals.iter_mut().zip(sums).for_each(|(total, &sum)| *total += sum.into());
        };
        let totals = &mut self.sums[score][first..];
        match sums.len() < 2 * LOT {
            true => add((totals, sums)),
            false => totals.par_chunks_mut(LOT).zip(sums.par_chunks(LOT)).for_each(add),
        }
    }

    /// Takes over a shard's members, which are at `places` here.
    pub fn absorb(&mut self, places: &[usize], shard: &Self) {
        fn scatter<T: Copy>(to: &mut [T], places: &[usize], from: &[T]) {
            places.iter().zip(from).for_each(|(&place, &value)| to[place] = value);
        }
        self.scored = shard.scored;
        self.curve.resize(shard.curve.len(), vec![0.0; self.closed_total.len()]);
        scatter(&mut self.closed_total, places, &shard.closed_total);
        self.sums.iter_mut().zip(&shard.sums).for_each(|(to, from)| scatter(to, places, from));
        self.curve.iter_mut().zip(&shard.curve).for_each(|(to, from)| scatter(to, places, from));
    }

    pub fn close_segment(&mut self) {
        let size = self.windows.size(self.scored);
        self.scored = self.windows.segment_end(self.scored);
        if !self.scored.is_multiple_of(size) {
            return;
        }
        let share = 1.0 / size as f64;
        let means = self.sums[0].par_iter_mut().zip(&mut self.closed_total).with_min_len(LOT).map(
            |(sum, total)| {
                *total += *sum;
                (std::mem::take(sum) * share) as f32
            },
        );
        self.curve.push(means.collect());
        if self.curve.len() == self.windows.most {
            let mut windows = std::mem::take(&mut self.curve).into_iter();
            while let (Some(mut first), Some(second)) = (windows.next(), windows.next()) {
                first
                    .iter_mut()
                    .zip(second)
                    .for_each(|(mean, later)| *mean = 0.5 * (*mean + later));
                self.curve.push(first);
            }
        }
    }
}

impl Persist for GroupTotals {
    type Stored = stored::GroupTotals;

    fn store(&self) -> Self::Stored {
        Self::Stored {
            scored: self.scored,
            sums: self.sums.iter().cloned().map(Into::into).collect(),
            closed_total: self.closed_total.clone().into(),
            curve: self.curve.iter().cloned().map(Into::into).collect(),
        }
    }

    fn restore(&mut self, stored: Self::Stored) {
        self.scored = stored.scored;
        self.sums = stored.sums.into_iter().map(Vec::from).collect();
        self.closed_total = stored.closed_total.into();
        self.curve = stored.curve.into_iter().map(Vec::from).collect();
    }
}
