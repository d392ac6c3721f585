//! What a trainer is built from, so that many can be started from one plan.

use std::sync::Arc;

use super::ensemble_state::EnsembleState;
use super::feeding::Feeds;
use super::{Placement, Purpose, Trainer};
use crate::engine::backend_choice::{self, Workload};
use crate::engine::{Engine, Group};
use crate::error::Result;
use crate::features::drift::Drift;
use crate::features::pipeline::Pipeline;
use crate::grid::Grid;
use crate::scoring::Scorer;
use crate::scoring::ensemble_scores::EnsembleScores;
use crate::scoring::probabilities::ProbabilityScores;
use crate::scoring::reported_predictions::ReportedPredictions;
use crate::scoring::shared_scores::SharedScores;
use crate::scoring::sweep_scores::SweepScores;
use crate::tape::FeedKey;

/// All that is settled of a trainer before it has a back end.
#[derive(Clone)]
pub struct Blueprint {
    pub grid: Arc<Grid>,
    pub purpose: Purpose,
    pub groups: Arc<[Group]>,
    pub feeds: Vec<FeedKey>,
    pub pipeline: Pipeline,
    pub placement: Placement,
}

impl Blueprint {
    pub fn build(self, engine: Box<dyn Engine<Scorer>>) -> Trainer {
        let Self { grid, purpose, groups, feeds, pipeline, placement } = self;
        let heads = purpose.head_config().heads;
        let scorer = match (&pipeline.transition, &purpose) {
            (Some(encoding), _) => {
                Scorer::Ensemble(EnsembleScores::new(&grid, heads, &groups, encoding))
            }
            (_, Purpose::Probabilities) => {
                Scorer::Probabilities(ProbabilityScores::new(&grid, &groups))
            }
            (_, Purpose::Predictions) => {
                Scorer::Predictions(ReportedPredictions::new(grid.task().outputs(), &groups))
            }
            (_, Purpose::SharedBySeries) => Scorer::Shared(SharedScores::new(&grid, &groups)),
            _ => Scorer::Sweep(SweepScores::new(&grid, &groups)),
        };
        Trainer {
            feeds: Feeds::new(feeds, &pipeline),
            stretches: None,
            frozen_scores: None,
            rehearsal: None,
            ensemble: pipeline.transition.as_ref().map(|encoding| {
                Box::new(EnsembleState::new(Drift::new(encoding, grid.task().burn_in)))
            }),
            offline: None,
            panel: None,
            mixing: None,
            last_model: None,
            failure: None,
            grid,
            purpose,
            heads,
            groups,
            pipeline,
            engine,
            scorer,
            placement,
        }
    }

    /// A trainer whose learners start afresh, on a back end that is not `Auto`.
    pub fn start(&self) -> Result<Trainer> {
        let plans = self.feeds.iter().map(|feed| feed.plan).collect();
        let workload =
            Workload { groups: self.groups.clone(), plans, expected_rows: None, earlier: None };
        let engine = backend_choice::open(self.placement.backend, &self.placement.gpu, &workload)?;
        let mut trainer = self.clone().build(engine);
        trainer.write_first_states().map(|()| trainer)
    }
}
