//! A second pass for a few leaders, for what would cost too much to keep for every learner.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::job::{Job, Learners};
use super::passage::{read_ahead, rebind};
use super::sweeping::{learn_tracing, trace};
use super::warden::Warden;
use crate::engine::{Group, Sink};
use crate::error::Result;
use crate::grid::Grid;
use crate::learners::ensemble_head::HeadConfig;
use crate::math::loss::Loss;
use crate::pool::{Pool, Scoring};
use crate::results::Results;
use crate::results::probabilities::{Quality, QualityTally};
use crate::results::traces::Traces;
use crate::results::verdict::Verdict;
use crate::tape::{CLOSE, SCORE};

/// Without classes, the pass only draws weights over time, and is skipped past this many values.
const TRACED_VALUES: u64 = 1 << 23;
/// Weights of one learner past which none are traced.
const TRACED_WEIGHTS: usize = 256;
/// Rows that are kept to draw decision boundaries over.
const SAMPLED_ROWS: usize = 1000;

/// What a second pass found. Empty if there was none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Leaders {
    /// The winner, the choice of the earlier rows, the best with a posterior, and the runner-up.
    pub learners: Vec<usize>,
    /// For each of them, if they classify.
    pub quality: Vec<Quality>,
    /// Their weights over time. Its learners are places in the list above.
    pub traces: Traces,
    /// With two features and two classes: the first rows' features and class.
    pub sample: Vec<[f64; 3]>,
}

/// One group's learners, their logits on the open row, and the classes of the rows still to come.
type Open = (Vec<usize>, Vec<Vec<f64>>, VecDeque<usize>);

/// Scores each row's probabilities as every leader reports them.
#[derive(Clone, Serialize, Deserialize)]
struct Probabilities {
    loss: Loss,
    groups: Vec<Open>,
    tallies: Vec<QualityTally>,
}

impl Scoring for Probabilities {
    const KIND: &str = "leaders";

    fn new(grid: &Grid, _: HeadConfig, groups: &[Group]) -> Self {
        let (loss, outputs) = (grid.task().loss, grid.task().outputs());
        let groups = groups.iter().map(|group| {
            let learners: Vec<usize> =
                group.members.iter().map(|&member| member as usize).collect();
            (learners.clone(), vec![vec![0.0; outputs]; learners.len()], VecDeque::new())
        });
        let tallies =
            (0..grid.learners()).filter(|_| loss.classifies()).map(|_| QualityTally::new(outputs));
        Self { loss, groups: groups.collect(), tallies: tallies.collect() }
    }

    fn mark(&mut self, y: &[f64], _: u64, scored: bool) -> u16 {
        if !scored || !self.loss.classifies() {
            return 0;
        }
        self.groups.iter_mut().for_each(|group| group.2.push_back(y[0] as usize));
        SCORE | CLOSE
    }

    fn absorb(&mut self, _: usize, _: &[usize], _: &Self, _: usize) {
        unreachable!("a second pass has no shards")
    }
}

impl Sink for Probabilities {
    fn add<S: Copy + Into<f64>>(
        &mut self,
        group: usize,
        number: usize,
        first: usize,
        values: &[S],
    ) {
        for (logits, &value) in self.groups[group].1.iter_mut().skip(first).zip(values) {
            if let Some(logit) = logits.get_mut(number) {
                *logit = value.into();
            }
        }
    }

    fn close_segment(&mut self, group: usize) {
        let (learners, logits, classes) = &mut self.groups[group];
        let class = classes.pop_front().unwrap_or_default();
        for (&learner, logits) in learners.iter().zip(logits) {
            self.loss.to_probabilities(logits);
            self.tallies[learner].take(logits, class);
        }
    }
}

/// `None` if the input cannot be read again as it was.
pub fn second_pass(
    job: &Job,
    results: &Results,
    verdict: &Verdict,
    warden: &mut Warden,
) -> Result<Option<Leaders>> {
    let (Learners::Sweep(sweep, assembler), grid) = (&job.learners, &results.grid) else {
        return Ok(Some(Leaders::default()));
    };
    let (task, mut learners) = (grid.task(), Vec::new());
    let drawn = (warden.options.folder.is_some() || warden.options.savable)
        && task.weights() * task.outputs() <= TRACED_WEIGHTS;
    let worth_it =
        task.loss.classifies() || drawn && results.rows * task.weights() as u64 <= TRACED_VALUES;
    if !worth_it || results.scored() == 0 || !results.loss(verdict.winner).is_finite() {
        return Ok(Some(Leaders::default()));
    }
    let exact = (0..grid.learners()).filter(|&learner| grid.family(learner).is_exact());
    let others = [
        verdict.honest.as_ref().map(|honest| honest.choice),
        exact.min_by(|&a, &b| results.loss(a).total_cmp(&results.loss(b))),
        results.ranking(2).pop(),
    ];
    for learner in [verdict.winner].into_iter().chain(others.into_iter().flatten()) {
        if !learners.contains(&learner) && results.loss(learner).is_finite() {
            learners.push(learner);
        }
    }

    let backend = job.device().backend.on_host();
    let head_config = HeadConfig { emits: task.loss.classifies(), ..HeadConfig::SINGLE };
    let mut pool = Pool::<Probabilities>::new(grid.pick(&learners), head_config, &backend.into())?;
    let linear =
        (0..learners.len()).filter(|&place| drawn && !grid.family(learners[place]).is_network());
    let (mut traces, mut sample) =
        (Traces { learners: linear.collect(), points: Vec::new() }, Vec::new());
    let mut assembler = assembler.rewound();
    for passage in &job.record.passages {
        let opened = passage.input.is_lasting().then(|| {
            let source = passage.input.open(&crate::source::OpenOptions {
                known_columns: job.record.columns.clone(),
                ..(&job.record.spec.text).into()
            })?;
            let wanted = rebind(&assembler.wanted, &job.record.columns, source.columns())?;
            Ok::<_, crate::Error>(read_ahead(
                source.reader()?,
                wanted,
                passage.start..passage.rest().start,
                usize::MAX,
            ))
        });
        let Some(Ok(blocks)) = opened else { return Ok(None) };
        for (cells, _) in blocks {
            let rows = assembler.assemble(&cells);
            if task.loss == Loss::Logistic && task.terms() == 2 {
                let points = rows.x.chunks(2).zip(&rows.y).map(|(x, &y)| [x[0], x[1], y]);
                sample.extend(
                    points
                        .filter(|point| !point.iter().any(|own| own.is_nan()))
                        .take(SAMPLED_ROWS - sample.len()),
                );
            }
            learn_tracing(&mut pool, rows.view(), &mut traces)?;
            warden.ask()?;
        }
    }
    pool.close()?;
    trace(&mut pool, &mut traces)?;
    let quality = pool.intake.scoring.tallies.iter().map(QualityTally::quality).collect();
    Ok(pool.intake.saw_the_same(&sweep.pool.intake).then_some(Leaders {
        learners,
        quality,
        traces,
        sample,
    }))
}
