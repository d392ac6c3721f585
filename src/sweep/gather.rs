//! Reads every learner out of the engine and into `Results`.

use super::Sweep;
use super::model::Held;
use crate::engine::states::{RUNNING, pieces};
use crate::error::Result;
use crate::feed::Feed;
use crate::results::Results;

pub fn results(sweep: &mut Sweep) -> Result<Results> {
    let (grid, groups, intake) = (sweep.grid.clone(), sweep.groups.clone(), &sweep.intake);
    let (task, learners) = (grid.task(), grid.learners());
    let scored = intake.fed.saturating_sub(task.burn_in);
    let (ends, unit) = (intake.windows.ends(scored), intake.calibration.unit());
    let (scores, windows, weights) =
        (task.loss.scores().len(), ends.len(), task.weights() * task.outputs());
    // From a sum over rows and targets, in scaled units, to a mean in the user's.
    let units = [unit * unit, unit, unit].map(|unit| unit / task.targets as f64);
    let any_exact = sweep.groups.iter().any(|group| group.kernel.family.is_exact());
    let mut results = Results {
        grid: sweep.grid.clone(),
        rows: intake.rows(),
        baselines: intake.baselines.results(task, scored),
        scores: vec![f64::INFINITY; learners * scores],
        curves: vec![f32::INFINITY; learners * windows],
        curve_unit: units[0],
        weights: vec![0.0; learners * weights],
        weights_sd: vec![f64::NAN; if any_exact { learners * weights } else { 0 }],
        diverged: vec![None; learners],
        feeds: vec![0; learners],
        ages: intake.feeds.iter().map(Feed::ages).collect(),
        window_ends: ends,
    };

    for (index, group) in groups.iter().enumerate() {
        let (held, sums) = (group.layout.slots_of("weights"), group.layout.slots_of("sums"));
        for piece in pieces(group.members.len(), group.layout.slots) {
            let (mut states, tally) =
                (sweep.read(index, piece.clone())?, &sweep.intake.tallies[index]);
            for (member, (state, &mut mark)) in piece.zip(states.members_mut()) {
                let learner = group.members[member] as usize;
                results.feeds[learner] = group.feed as u16;
                results.weights[learner * weights..][..weights]
                    .copy_from_slice(&state[held.clone()]);
                if group.kernel.family.is_exact() {
                    let own = &mut results.weights_sd[learner * weights..][..weights];
                    own.copy_from_slice(Held::new(group, state).deviations().unwrap_or_default());
                }

                let (unreported, own) =
                    (&state[sums.clone()], &mut results.scores[learner * scores..][..scores]);
                let mut whole_windows = windows;
                if mark == RUNNING {
                    for (score, mean) in own.iter_mut().enumerate() {
                        *mean = tally.total(member, score, unreported[score]) * units[score]
                            / scored as f64;
                    }
                } else {
                    results.diverged[learner] = Some(mark - 1);
                    let before = u64::from(mark - 1).saturating_sub(task.burn_in);
                    whole_windows = results.window_ends.partition_point(|&end| end <= before);
                    if task.loss.classifies() {
                        own[1] = 0.0;
                    }
                }
                let curve = &mut results.curves[learner * windows..][..whole_windows];
                curve
                    .iter_mut()
                    .zip(tally.curve(member, scored, unreported[0]))
                    .for_each(|(to, mean)| *to = mean);
            }
        }
    }
    Ok(results)
}
