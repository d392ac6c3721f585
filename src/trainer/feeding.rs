//! Moves rows from the pipeline through every feed to the back end, in pieces that take a fraction
//! of a second each.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::carrying_over::carry_over;
use super::{Purpose, Trainer};
use crate::engine::{Engine, Group};
use crate::error::{Result, fail};
use crate::features::pipeline::Pipeline;
use crate::features::row_chunk::{Row, RowChunk};
use crate::format::{Persist, stored};
use crate::scoring::Scorer;
use crate::tape::{Arrivals, Feed, FeedKey, KeptRow, Tape};
use crate::task::Task;
use crate::{limits, memory};

/// Values below which filling the feeds on other threads costs more than it saves.
const SERIAL_VALUES: usize = 1 << 14;
/// Values over all tapes, so that many feeds do not multiply the memory.
const TAPE_VALUES: usize = 1 << 23;
/// The most values, and rows, that are expanded and copied at a time.
const PIECE_VALUES: usize = 1 << 20;
const PIECE_ROWS: usize = 1 << 16;
/// The fewest rows in a piece. Each piece takes every learner's state through the cache once.
const FEWEST_ROWS: usize = 64;
/// About how long a piece should take.
const PIECE_TIME: Duration = Duration::from_millis(200);

/// The feeds, and what they share.
pub struct Feeds {
    pub feeds: Vec<Feed>,
    tapes: Vec<Tape>,
    /// Filled, and to be played while the next are filled.
    unplayed: Vec<Tape>,
    /// The structures that they have; ascending.
    structures: Vec<usize>,
    /// The latest row that reached them, before it was expanded.
    last_row: RowChunk<'static>,
    /// Rows that had no target or no weight.
    pub unlabelled: u64,
    pub ended: bool,
    /// Whether an epoch has begun and has not been played to its end.
    pub mid_epoch: bool,
    /// The rows that the back end can be expected to take in `PIECE_TIME`.
    piece_rows: usize,
    /// Kept rows are known to fit in memory up to this many bytes.
    checked_bytes: usize,
}

impl Feeds {
    pub fn new(keys: Vec<FeedKey>, pipeline: &Pipeline) -> Self {
        let scalers = pipeline.first_scalers();
        let structures: BTreeSet<usize> = keys.iter().map(|key| key.structure).collect();
        Self {
            structures: structures.into_iter().collect(),
            tapes: vec![Tape::default(); keys.len()],
            unplayed: vec![Tape::default(); keys.len()],
            feeds: keys
                .into_iter()
                .map(|key| Feed::new(key.clone(), &scalers[key.structure]))
                .collect(),
            last_row: pipeline.empty_rows(),
            unlabelled: 0,
            ended: false,
            mid_epoch: false,
            piece_rows: FEWEST_ROWS,
            checked_bytes: memory::UNCHECKED_BYTES,
        }
    }

    /// Frees the tapes, which have all been played.
    pub fn rest(&mut self) {
        self.tapes.iter_mut().chain(&mut self.unplayed).for_each(|tape| *tape = Tape::default());
    }

    pub fn has_work_left(&self) -> bool {
        self.mid_epoch || self.feeds.iter().any(|feed| feed.order.has_work_left())
    }

    /// Lets the next epoch begin, and returns whether any was waiting.
    pub fn begin_epoch(&mut self) -> bool {
        for feed in &mut self.feeds {
            self.mid_epoch |= feed.order.allow_epochs(1);
        }
        self.mid_epoch
    }

    /// Gives the back end any tapes that it has not had.
    pub fn flush(&mut self, engine: &mut dyn Engine<Scorer>, scorer: &mut Scorer) -> Result<()> {
        play_and_clear(&mut self.unplayed, engine, scorer)
    }

    /// Brings the weights of the `groups` whose feed has changed its scale to the new one.
    fn carry_over(
        &mut self,
        groups: &[Group],
        engine: &mut dyn Engine<Scorer>,
        scorer: &mut Scorer,
    ) -> Result<()> {
        if self.feeds.iter().all(|feed| feed.rescalings.is_empty()) {
            return Ok(());
        }
        self.flush(engine, scorer)?;
        engine.wait(scorer)?;
        for (index, group) in groups.iter().enumerate() {
            if let changes @ [_, ..] = &self.feeds[group.feed].rescalings[..] {
                carry_over(engine, index, group, changes)?;
            }
        }
        self.feeds.iter_mut().for_each(|feed| feed.rescalings.clear());
        Ok(())
    }

    /// The bytes of one kept row of `values` features and targets, which the feeds share.
    pub fn kept_row_bytes(values: usize) -> usize {
        (values + 8) * size_of::<f64>()
    }

    fn check_kept_rows(&mut self) -> Result<()> {
        let counts = self.feeds.iter().map(|feed| feed.order.kept_rows());
        let rows = counts.clone().max().unwrap_or(0);
        let row_bytes = |&structure: &usize| {
            Self::kept_row_bytes(self.terms(structure) + self.last_row.targets)
        };
        let values =
            if rows == 0 { 0 } else { rows * self.structures.iter().map(row_bytes).sum::<usize>() };
        if values > limits::KEPT_BYTES {
            let most = limits::KEPT_BYTES >> 30;
            fail!(
                Data,
                "keeping {rows} rows for epochs, replay or a batch is past the limit of {most} GiB"
            );
        }
        // A list doubles when it grows, and a checkpoint copies it.
        let bytes = values + counts.sum::<usize>() * size_of::<KeptRow>();
        if bytes > self.checked_bytes {
            self.checked_bytes = bytes + bytes / 4;
            let what = format!("the {rows} rows that are kept for epochs, replay or a batch");
            memory::check(bytes, &what, "use fewer rows, or fewer values of seed and epochs")?;
        }
        Ok(())
    }

    /// The length of a structure's expanded rows.
    fn terms(&self, structure: usize) -> usize {
        let feed = self.feeds.iter().find(|feed| feed.key.structure == structure);
        feed.map_or(0, |feed| feed.scaler.features.shifts.len())
    }

    pub fn store(&self) -> stored::Feeds {
        let mut kept = self.structures.iter().map(|&structure| {
            let feeds = self.feeds.iter().filter(|feed| feed.key.structure == structure);
            let rows = feeds.flat_map(|feed| feed.order.kept());
            let distinct: BTreeMap<_, _> = rows.map(|row| (row.index, &row.values[..])).collect();
            let numbers: Vec<u64> = distinct.keys().copied().collect();
            (numbers.into(), distinct.into_values().collect::<Vec<_>>().concat().into())
        });
        let (kept_numbers, kept_values) = kept.next().unwrap_or_default();
        stored::Feeds {
            feeds: self.feeds.iter().map(Feed::store).collect(),
            kept_numbers,
            kept_values,
            later_kept: kept.collect(),
            last_row: self.last_row.store(),
            unlabelled: self.unlabelled,
            ended: self.ended,
            mid_epoch: self.mid_epoch,
        }
    }

    pub fn restore(&mut self, stored: stored::Feeds) -> Result<()> {
        let lists =
            [(stored.kept_numbers, stored.kept_values)].into_iter().chain(stored.later_kept);
        let mut kept = HashMap::<usize, HashMap<u64, Arc<[f64]>>>::new();
        for (&structure, (numbers, values)) in self.structures.iter().zip(lists) {
            let rows = values.0.chunks(self.terms(structure) + self.last_row.targets + 1);
            kept.insert(structure, numbers.0.into_iter().zip(rows.map(Arc::from)).collect());
        }
        self.last_row.restore(stored.last_row);
        // Before format 4 it was stored with its terms.
        self.last_row.x.to_mut().truncate(self.last_row.features);
        self.unlabelled = stored.unlabelled;
        self.ended = stored.ended;
        self.mid_epoch = stored.mid_epoch;
        self.feeds.iter_mut().zip(stored.feeds).try_for_each(|(feed, stored)| {
            feed.restore(stored, kept.entry(feed.key.structure).or_default())
        })
    }

    /// Takes over all but the feeds themselves from one shard's.
    pub fn follow(&mut self, shard: &Self) {
        self.last_row = shard.last_row.clone();
        self.unlabelled = shard.unlabelled;
        self.ended = shard.ended;
    }
}

fn play_and_clear(
    tapes: &mut [Tape],
    engine: &mut dyn Engine<Scorer>,
    scorer: &mut Scorer,
) -> Result<()> {
    if tapes.iter().any(|tape| !tape.headers.is_empty()) {
        engine.play(tapes, scorer)?;
        tapes.iter_mut().for_each(Tape::clear);
    }
    Ok(())
}

impl Trainer {
    pub fn has_ended(&self) -> bool {
        self.feeds.ended
    }

    /// Rows that had no target or no weight.
    pub fn unlabelled_rows(&self) -> u64 {
        self.feeds.unlabelled
            + self.pipeline.unlearned_rows_held()
            + self.panel.as_ref().map_or(0, |panel| panel.unlabelled)
    }

    /// How many more rows to take before a caller gets the chance to save or stop.
    pub(super) fn rows_until_pause(&self) -> u64 {
        let rows = self.rows();
        let is_fed = self.pipeline.is_fitted() && self.panel.is_none() && !self.is_holding_out();
        let piece = if is_fed { self.feeds.piece_rows } else { self.largest_piece() };
        // Later epochs begin where learning stops, and are played in steps only if no row follows.
        let plans = self.feeds.feeds.iter().map(|feed| feed.key.plan);
        let stops = plans.filter(|plan| plan.epochs > 1).map(|plan| plan.freeze_after);
        let stops =
            stops.chain(self.dynamics().map(|dynamics| dynamics.burn_in)).chain(self.next_test());
        stops.filter(|&stop| stop > rows).fold(piece as u64, |piece, stop| piece.min(stop - rows))
    }

    fn largest_piece(&self) -> usize {
        let weights: usize =
            self.feeds.structures.iter().map(|&own| self.grid.weights_of(own)).sum();
        (PIECE_VALUES / weights.max(self.pipeline.input_width()).max(1))
            .clamp(FEWEST_ROWS, PIECE_ROWS)
    }

    /// Passes rows through the pipeline to the feeds, unless they must be held.
    pub(super) fn admit(&mut self, rows: RowChunk) -> Result<()> {
        let most = self.largest_piece();
        for first in (0..rows.len()).step_by(most) {
            while self.release_rows()? {}
            match self.pipeline.admit(rows.slice(first..first + most)) {
                Some(rows) => self.feed(rows)?,
                None => self.fit_pipeline(false),
            }
        }
        Ok(())
    }

    pub(super) fn fit_pipeline(&mut self, ended: bool) {
        if let Some(scalers) = self.pipeline.fit_if_due(ended) {
            self.feeds
                .feeds
                .iter_mut()
                .for_each(|feed| *feed = Feed::new(feed.key.clone(), &scalers[feed.key.structure]));
        }
    }

    /// Feeds a piece of the rows that were held, and returns whether any was ready.
    pub(super) fn release_rows(&mut self) -> Result<bool> {
        let Some(rows) = self.pipeline.release(self.feeds.piece_rows) else { return Ok(false) };
        self.feed(rows).map(|()| true)
    }

    /// No more rows will come: learns the held ones, late labels and a short last batch.
    pub fn end_stream(&mut self) -> Result<()> {
        self.catch_up();
        self.fit_pipeline(true);
        while self.release_rows()? {}
        self.begin_rehearsal()?;
        self.feeds.ended = true;
        self.feeds.feeds.iter_mut().for_each(|feed| feed.order.end());
        self.play_without_rows(None)
    }

    pub(super) fn continue_epoch(&mut self) -> Result<()> {
        self.play_without_rows(Some(Instant::now() + PIECE_TIME))
    }

    /// Finds the learners that the last update broke.
    pub(super) fn probe(&mut self) -> Result<()> {
        self.last_model = None;
        self.guarded(|Self { feeds, engine, scorer, pipeline, .. }| {
            feeds.flush(&mut **engine, scorer)?;
            if feeds.last_row.len() == 0 {
                return Ok(());
            }
            for (feed, tape) in feeds.feeds.iter_mut().zip(&mut feeds.tapes) {
                let expander = &pipeline.expanders[feed.key.structure];
                feed.probe(expander.expand_rows(feeds.last_row.slice(0..1)).row(0), tape)?;
            }
            engine.play(&feeds.tapes, scorer)
        })
    }

    fn feed(&mut self, rows: RowChunk) -> Result<()> {
        let began = Instant::now();
        let mut fed = 0;
        while fed < rows.len() {
            let count = self
                .rows_within_stretch(&rows.slice(fed..rows.len()))
                .min(self.rows_with_same_experts());
            let count = self.rows_with_same_scale(&rows.slice(fed..fed + count));
            self.feed_within_stretch(rows.slice(fed..fed + count))?;
            self.follow_drift();
            fed += count;
        }
        let in_time = rows.len() as f64 * PIECE_TIME.div_duration_f64(began.elapsed());
        let most = (4 * self.feeds.piece_rows).min(self.largest_piece());
        self.feeds.piece_rows = (in_time as usize).clamp(FEWEST_ROWS, most);
        Ok(())
    }

    fn feed_within_stretch(&mut self, rows: RowChunk) -> Result<()> {
        let scored = self.rows_in_stretches();
        let first = self.pipeline.rows_passed();
        let rows = self.pipeline.transform(rows);
        self.choose_experts_if_due(&rows, first)?;
        let &Task { burn_in, holdout, .. } = self.grid.task();
        let mut due = Vec::new();
        let marks = rows.iter().enumerate().map(|(index, row)| {
            let (number, stamp) = (first + index as u64, rows.stamps.get(index));
            // A holdout is a share of all the rows, but a burn-in counts those that are learned.
            let is_due = number - if holdout { 0 } else { self.feeds.unlabelled } >= burn_in;
            if self.mixing.is_some() {
                due.push(is_due || self.purpose == Purpose::SharedBySeries);
            }
            self.feeds.unlabelled += u64::from(!row.is_learned());
            match row.is_learned() {
                true => {
                    self.scorer.mark(row, number, stamp, is_due, self.pipeline.transition.as_ref())
                }
                false => 0,
            }
        });
        let scoring: Vec<u16> = marks.collect();
        self.mix(&rows, first, &due)?;
        self.feeds.last_row = rows.slice(rows.len() - 1..rows.len()).to_owned();
        self.offer(&rows, &scoring, None)?;
        scored.map_or(Ok(()), |scored| self.follow_stretches(&rows, &scoring, scored))
    }

    fn play_without_rows(&mut self, deadline: Option<Instant>) -> Result<()> {
        let last_row = self.feeds.last_row.clone();
        self.offer(&last_row, &[], deadline)
    }

    /// Expands `rows` for each structure, and plays those that have an entry in `scoring`.
    pub(super) fn offer(
        &mut self,
        rows: &RowChunk,
        scoring: &[u16],
        deadline: Option<Instant>,
    ) -> Result<()> {
        let (Feeds { feeds, structures, .. }, expanders) = (&self.feeds, &self.pipeline.expanders);
        let expand = |&structure: &usize| {
            let rows = expanders[structure].expand_rows(rows.slice(0..rows.len()));
            let mut own = feeds.iter().filter(|feed| feed.key.structure == structure);
            let kept = if own.any(|feed| feed.order.keeps_rows()) { scoring.len() } else { 0 };
            let copy = |row: Row| row.x.iter().chain(row.y).copied().chain([row.weight]).collect();
            let copies: Vec<Arc<[f64]>> = rows.iter().take(kept).map(copy).collect();
            (rows, copies)
        };
        let expanded: Vec<_> =
            match structures.len() == 1 || rows.x.len() * structures.len() < SERIAL_VALUES {
                true => structures.iter().map(expand).collect(),
                false => structures.par_iter().map(expand).collect(),
            };
        let arrivals = feeds.iter().map(|feed| {
            let (rows, copies) =
                &expanded[structures.partition_point(|&own| own < feed.key.structure)];
            Arrivals { rows, scoring, copies }
        });
        self.play(&arrivals.collect::<Vec<_>>(), deadline)
    }

    /// Fills tapes until the feeds have nothing left, or until the `deadline`. For a GPU, other
    /// threads fill each long tape while this one submits the one before, so the last one waits.
    fn play(&mut self, arrivals: &[Arrivals], deadline: Option<Instant>) -> Result<()> {
        self.last_model = None;
        self.guarded(|Self { feeds, engine, scorer, groups, .. }| {
            feeds.feeds.iter_mut().for_each(Feed::rewind);
            let strides: usize = feeds.feeds.iter().map(|feed| feed.key.layout.stride()).sum();
            let rows = arrivals.first().map_or(0, |first| first.scoring.len());
            let is_short = (1..SERIAL_VALUES).contains(&(rows * strides));
            let mut has_more = !arrivals.is_empty();
            while has_more && deadline.is_none_or(|deadline| Instant::now() < deadline) {
                let mut room = engine.room();
                room.steps = room.steps.min((TAPE_VALUES / strides).max(16));
                let Feeds { feeds: each, tapes, unplayed, ended, .. } = feeds;
                let fill = |((feed, tape), arrivals): ((&mut Feed, &mut Tape), &Arrivals)| {
                    feed.fill(arrivals, room, *ended, tape)
                };
                let mut fill_all = || match is_short || each.len() == 1 {
                    true => each
                        .iter_mut()
                        .zip(&mut *tapes)
                        .zip(arrivals)
                        .try_fold(false, |any, both| Ok(any | fill(both)?)),
                    false => each
                        .par_iter_mut()
                        .zip(&mut *tapes)
                        .zip(arrivals)
                        .map(fill)
                        .try_reduce(|| false, |a, b| Ok(a | b)),
                };
                let overlaps = room.overlaps && !is_short;
                let mut filled: Result<bool> = Ok(false);
                if overlaps {
                    rayon::in_place_scope(|scope| {
                        scope.spawn(|_| filled = fill_all());
                        play_and_clear(unplayed, &mut **engine, scorer)
                    })?;
                    std::mem::swap(tapes, unplayed);
                } else {
                    filled = fill_all();
                }
                has_more = filled?;
                feeds.check_kept_rows()?;
                if !overlaps {
                    feeds.flush(&mut **engine, scorer)?;
                    play_and_clear(&mut feeds.tapes, &mut **engine, scorer)?;
                }
                feeds.carry_over(groups, &mut **engine, scorer)?;
            }
            feeds.mid_epoch &= has_more;
            Ok(())
        })
    }
}
