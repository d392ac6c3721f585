//! Reads every learner out of the engine and into `Results`.

use super::model::Held;
use super::scores::Scores;
use crate::engine::states::{RUNNING, pieces};
use crate::error::Result;
use crate::pool::Pool;
use crate::results::Results;

pub fn results(pool: &mut Pool<Scores>) -> Result<Results> {
    let (grid, groups, scoring) = (pool.grid.clone(), pool.groups.clone(), &pool.intake.scoring);
    let (task, scored, unit) = (grid.task(), scoring.scored, pool.intake.calibration.unit());
    let mut results = Results::blank(pool, task.loss.scores(), scoring.windows.ends(scored));
    let (scores, windows) = (results.score_names.len(), results.window_ends.len());
    // From a sum over rows and targets, in scaled units, to a mean in the user's.
    let units = [unit * unit, unit, unit].map(|unit| unit / task.targets as f64);
    let (weights, learners) = (task.weights() * task.outputs(), grid.learners());
    let room = |needed: bool| vec![f64::NAN; if needed { learners * weights } else { 0 }];
    results.weights = room(groups.iter().any(|group| group.kernel.network.is_none()));
    results.weights_sd = room(groups.iter().any(|group| group.kernel.family.is_exact()));
    (results.curve_unit, results.ranked_by) = (units[0], task.loss.ranking_score());
    results.baselines = scoring.baselines.results(task);
    let arrived = scoring.arrivals.sums.iter().scan(0.0, |total, rows| {
        *total += rows;
        Some(*total as u32)
    });
    let arrived: Vec<u32> = arrived.collect();

    for (index, group) in groups.iter().enumerate() {
        let (held, sums) = (group.layout.slots_of("weights"), group.layout.slots_of("sums"));
        for piece in pieces(group) {
            let mut states = pool.read(index, piece.clone())?;
            let tally = &pool.intake.scoring.tallies[index];
            for (member, (state, &mut mark)) in piece.zip(states.members_mut()) {
                let learner = group.members[member] as usize;
                if group.kernel.network.is_none() {
                    results.weights[learner * weights..][..weights]
                        .copy_from_slice(&state[held.clone()]);
                }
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
                    whole_windows = arrived.partition_point(|&rows| rows < mark);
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
