//! Collects the predictions of a few learners that report them for every row.

use crate::engine::{Group, Sink};

pub struct ReportedPredictions {
    outputs: usize,
    /// For each group: its members, and the rows that it has closed.
    members: Vec<usize>,
    closed: Vec<usize>,
    /// For each group: row by row, member by member, output by output.
    values: Vec<Vec<f64>>,
}

impl ReportedPredictions {
    pub fn new(outputs: usize, groups: &[Group]) -> Self {
        let members = groups.iter().map(|group| group.members.len()).collect();
        Self {
            outputs,
            members,
            closed: vec![0; groups.len()],
            values: vec![Vec::new(); groups.len()],
        }
    }

    /// Each group's predictions since the last call, on the scale of its feed.
    pub fn take(&mut self) -> Vec<Vec<f64>> {
        self.closed.fill(0);
        self.values.iter_mut().map(std::mem::take).collect()
    }
}

impl Sink for ReportedPredictions {
    fn add<S: Copy + Into<f64> + Sync>(
        &mut self,
        group: usize,
        output: usize,
        first: usize,
        values: &[S],
    ) {
        let length = self.members[group] * self.outputs;
        self.values[group].resize((self.closed[group] + 1) * length, f64::NAN);
        let members = self.values[group][self.closed[group] * length..].chunks_mut(self.outputs);
        for (member, &value) in members.skip(first).zip(values).filter(|_| output < self.outputs) {
            member[output] = value.into();
        }
    }

    fn close_segment(&mut self, group: usize) {
        self.closed[group] += 1;
    }
}
