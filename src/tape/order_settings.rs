//! The settings that decide when, and how often, each row is learned.

use crate::settings::{Domain, Setting, Settings};
use crate::table_shape::Lateness;

const MOST: u32 = u32::MAX - 1;

pub const BATCH: Setting =
    Setting::order("batch", 1.0, Domain::Count(1, MOST, Some("all"))).help("rows in one update");

/// Every learner has these.
pub const TIMING: [Setting; 2] = [
    Setting::order("label_delay", 0.0, Domain::Count(0, MOST, None))
        .help("rows that are predicted before a row's target is known"),
    Setting::order("freeze_after", f64::INFINITY, Domain::Count(0, MOST, Some("never")))
        .help("rows after which the model and its scaler stop changing"),
];

/// These use a row more than once, so exact learners do not have them.
pub const REUSE: [Setting; 6] = [
    Setting::order("epochs", 1.0, Domain::Count(1, 1_000_000, None))
        .help("passes over the rows: the first in order, the rest shuffled once learning ends"),
    Setting::order("replay", 0.0, Domain::Choice(&["none", "fifo", "reservoir"]))
        .help("learn from a buffer of the latest rows, or of a uniform sample of all rows"),
    Setting::order("replay_size", 1000.0, Domain::Count(1, MOST, None))
        .only("with replay=fifo or reservoir", replays)
        .help("rows in the buffer"),
    Setting::order("replay_ratio", 1.0, Domain::Number(1e-6, 1e4))
        .only("with replay=fifo or reservoir", replays)
        .help("updates for each new row: the update-to-data ratio"),
    Setting::order("replay_taper", f64::INFINITY, Domain::Count(1, MOST, Some("never")))
        .only("with replay=fifo or reservoir", replays)
        .help("rows after which the ratio falls as 1 / rows, down to one draw for each new row"),
    Setting::order("seed", 0.0, Domain::Count(0, MOST, None))
        .only("with replay, more than one epoch, or mlp", |s| {
            replays(s) || s.of("epochs") > 1.0 || s.index("hidden").is_some()
        })
        .help("added to the run's seed, for shuffles, replay draws and a network's first weights"),
];

fn replays(settings: &Settings) -> bool {
    settings.is("replay", &["fifo", "reservoir"])
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Replay {
    pub reservoir: bool,
    pub size: usize,
    pub ratio: f64,
    pub taper: f64,
}

impl Replay {
    /// The updates that are due once `rows` rows have their targets.
    fn updates_after(&self, rows: u64, batch: u32) -> f64 {
        let rows = rows as f64;
        if rows <= self.taper {
            return rows * self.ratio;
        }
        let least_ratio = self.ratio.min(1.0 / self.size.min(batch as usize) as f64);
        let tapered_rows = rows.min(self.taper * self.ratio / least_ratio);
        self.ratio * self.taper * (1.0 + (tapered_rows / self.taper).ln())
            + least_ratio * (rows - tapered_rows)
    }

    /// The whole ones among those.
    pub fn updates_due(&self, labelled: u64, batch: u32) -> u64 {
        // The nudge keeps ten rows at a ratio of 0.1 from rounding down to no update.
        (self.updates_after(labelled, batch) * (1.0 + 1e-12)) as u64
    }
}

/// One learner's values of the settings above.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub batch: u32,
    pub label_delay: usize,
    pub lateness: Lateness,
    pub freeze_after: u64,
    pub epochs: u32,
    pub replay: Option<Replay>,
    pub seed: u64,
}

impl Plan {
    pub const WHOLE_STREAM: u32 = u32::MAX;

    pub fn of(settings: &Settings) -> Self {
        // The words `all` and `never` are held as infinity, which casts to the largest integer.
        let get = |name, absent| match settings.index(name) {
            Some(index) if settings.applies(index) => settings.at(index),
            _ => absent,
        };
        Self {
            batch: get("batch", 1.0) as u32,
            label_delay: get("label_delay", 0.0) as usize,
            lateness: Lateness::Rows,
            freeze_after: get("freeze_after", f64::INFINITY) as u64,
            epochs: get("epochs", 1.0) as u32,
            replay: replays(settings).then(|| Replay {
                reservoir: settings.is("replay", &["reservoir"]),
                size: settings.of("replay_size") as usize,
                ratio: settings.of("replay_ratio"),
                taper: settings.of("replay_taper"),
            }),
            seed: get("seed", 0.0) as u64,
        }
    }

    /// How many rows arrive for each update, if that is fixed.
    pub fn rows_per_update(&self) -> Option<f64> {
        match self.replay {
            _ if self.epochs > 1 => None,
            Some(replay) => Some(1.0 / replay.ratio),
            None => (self.batch != Self::WHOLE_STREAM).then_some(self.batch.into()),
        }
    }

    /// The updates that are made as the first `rows` rows arrive, if all are learned.
    pub fn updates_after(&self, rows: u64) -> u64 {
        let labelled = rows.min(self.freeze_after).saturating_sub(self.label_delay as u64);
        self.replay.map_or(labelled / u64::from(self.batch), |replay| {
            replay.updates_due(labelled, self.batch)
        })
    }

    /// How many of `rows` rows are kept at once, at most.
    pub fn kept_rows(&self, rows: u64, whole_batches: bool) -> u64 {
        let learned = rows.min(self.freeze_after);
        let for_epochs = if self.epochs > 1 { learned } else { 0 };
        let for_batch = if whole_batches { self.batch.into() } else { 0 };
        let for_replay = self.replay.map_or(0, |replay| replay.size as u64);
        for_epochs + learned.min(for_batch + for_replay + self.label_delay as u64)
    }

    /// About how many steps a kernel takes for each row that arrives.
    pub fn steps_per_row(&self) -> f64 {
        let replayed = self
            .replay
            .map_or(0.0, |replay| replay.ratio * replay.size.min(self.batch as usize) as f64);
        f64::from(self.epochs) + replayed
    }
}

/// A batch and a number of epochs that suit a training set's size.
#[derive(Clone, Copy, Debug)]
pub struct EpochBudget {
    pub batch: u32,
    pub epochs: u32,
    pub updates_per_epoch: u64,
}

impl EpochBudget {
    /// For about this many `updates`, though a large set gets 20 epochs and a tiny one 400.
    pub fn new(rows: u64, batch: Option<u32>, updates: u64) -> Self {
        let batch = batch.unwrap_or((rows / 64).next_power_of_two().clamp(32, 128) as u32);
        let updates_per_epoch = rows.div_ceil(batch.into()).max(1);
        let epochs = (updates / updates_per_epoch).clamp(20, 400) as u32;
        Self { batch, epochs, updates_per_epoch }
    }

    pub fn updates(&self) -> u64 {
        u64::from(self.epochs) * self.updates_per_epoch
    }
}
