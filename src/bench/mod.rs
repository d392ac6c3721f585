//! Times the shipped kernels on every back end and adapter, over a ladder of sizes.

mod measurement;

use std::io::Write;

pub use measurement::Measurement;
use serde::Serialize;

use crate::engine::gpu::{GpuOptions, adapters};
use crate::engine::{Backend, Device};
use crate::error::{Error, Result};
use crate::learners::family;
use crate::pool::{Placement, auto_choice};
use crate::report::{grouped, page, render, rounded};

/// The job on which devices are compared, start-up included.
const JOB_ROWS: u64 = 1_000_000;

/// What to time.
#[derive(Clone, Debug)]
pub struct Ladder {
    /// Each family, with a number of features.
    pub kernels: Vec<(String, usize)>,
    /// Numbers of learners, ascending. A device stops climbing when its time runs out.
    pub learners: Vec<usize>,
    /// About how long all of it may take.
    pub seconds: f64,
}

impl Default for Ladder {
    fn default() -> Self {
        let kernels =
            [("sgd", 16), ("sgd", 256), ("adam", 16), ("rls", 8), ("rls", 32), ("mlp", 16)];
        Self {
            kernels: kernels.map(|(family, features)| (family.into(), features)).into(),
            learners: vec![16, 256, 4096, 65_536, 1 << 20],
            seconds: 45.0,
        }
    }
}

/// Where a GPU overtakes the CPU on one kernel, on a job of a million rows.
#[derive(Clone, Debug, Serialize)]
pub struct Crossing {
    /// The kernel's family.
    pub family: &'static str,
    /// Its features.
    pub features: usize,
    /// The GPU, among [`Bench::devices`].
    pub device: usize,
    /// The fewest learners on the ladder at which it was faster, if it ever was.
    pub measured: Option<usize>,
    /// The fewest at which `Backend::Auto` would pick it.
    pub auto: Option<usize>,
}

/// What a ladder measured.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Bench {
    /// The CPU, the reference, and then each adapter.
    pub devices: Vec<Device>,
    /// Every measurement.
    pub rungs: Vec<Measurement>,
    /// For each kernel and adapter.
    pub crossings: Vec<Crossing>,
}

impl Ladder {
    /// Climbs it, and fails if any kernel strays from the reference.
    pub fn climb(&self) -> Result<Bench> {
        let adapters = adapters();
        let on_gpu = |index| Placement {
            gpu: GpuOptions { adapters: vec![index], timed: true, ..GpuOptions::default() },
            ..Backend::Gpu.into()
        };
        let placements: Vec<Placement> = [Backend::Cpu.into(), Backend::Reference.into()]
            .into_iter()
            .chain((0..adapters.len()).map(on_gpu))
            .collect();
        // The reference is only for scale, so it gets one rung.
        let share = self.seconds / (self.kernels.len() * (placements.len() - 1)) as f64;
        let mut bench = Bench::default();
        for (name, features) in &self.kernels {
            let (family, first) = (family(name)?, bench.rungs.len());
            for (device, placement) in placements.iter().enumerate() {
                let (mut left, rungs) = (
                    share,
                    if placement.backend == Backend::Reference { 1 } else { self.learners.len() },
                );
                for (step, &learners) in self.learners.iter().enumerate().take(rungs) {
                    let below = bench.rungs.last().filter(|_| step > 0);
                    if below.is_some_and(|below| below.least_seconds(learners) > left) {
                        break;
                    }
                    let began = std::time::Instant::now();
                    let (rung, ran_on) = match Measurement::measure(
                        family,
                        *features,
                        learners,
                        device,
                        placement,
                        share / (3 * self.learners.len()) as f64,
                    ) {
                        // Too large for this machine.
                        Err(Error::Invalid(_)) if step > 0 => break,
                        measured => measured?,
                    };
                    left -= began.elapsed().as_secs_f64();
                    bench.devices.extend((device == bench.devices.len()).then_some(ran_on));
                    bench.rungs.push(rung);
                }
            }
            for (device, adapter) in (2..).zip(&adapters) {
                let on =
                    |device| bench.rungs[first..].iter().filter(move |rung| rung.device == device);
                // Past its last rung, the CPU is taken to go on at that rung's speed.
                let cpu = |learners| {
                    on(0)
                        .rfind(|rung| rung.learners <= learners)
                        .map_or(f64::INFINITY, |rung| rung.job_seconds(learners, JOB_ROWS))
                };
                let measured = on(device)
                    .find(|rung| rung.job_seconds(rung.learners, JOB_ROWS) < cpu(rung.learners));
                let picks = |&learners: &usize| {
                    measurement::grid(family, *features, learners)
                        .and_then(|grid| auto_choice(&grid, JOB_ROWS, adapter))
                        .is_ok_and(|choice| choice == Backend::Gpu)
                };
                let auto =
                    self.learners.iter().copied().filter(|_| !adapter.is_software()).find(picks);
                bench.crossings.push(Crossing {
                    family: family.name,
                    features: *features,
                    device,
                    measured: measured.map(|rung| rung.learners),
                    auto,
                });
            }
        }
        Ok(bench)
    }
}

impl Bench {
    fn label(&self, device: usize) -> String {
        match &self.devices[device] {
            own if own.backend != Backend::Gpu => own.backend.name().into(),
            own => format!("{}gpu {}", if own.software { "software " } else { "" }, device - 2),
        }
    }

    /// The devices, the measurements and the crossings, as text.
    pub fn table(&self) -> String {
        let mut text: String = (0..self.devices.len())
            .map(|device| format!("{}: {}\n", self.label(device), self.devices[device].name))
            .collect();
        let header = [
            "device",
            "learner",
            "features",
            "learners",
            "updates/s",
            "GFLOP/s",
            "start-up s",
            "upload",
            "compute",
            "read-back",
        ];
        let rows = self.rungs.iter().map(|rung| {
            let share = |seconds: f64| format!("{:.0}%", 100.0 * seconds / rung.seconds);
            let what = [
                self.label(rung.device),
                rung.family.into(),
                rung.features.to_string(),
                grouped(rung.learners as u64),
            ];
            let speed = [
                format!("{:.2e}", rung.updates_per_second),
                rounded(rung.gigaflops, 3),
                format!("{:.3}", rung.startup_seconds),
            ];
            [
                &what[..],
                &speed,
                &[rung.spent.upload, rung.spent.compute, rung.spent.readback].map(share),
            ]
            .concat()
        });
        text += &format!(
            "\n{}\n",
            render(
                &[header.map(String::from).to_vec()].into_iter().chain(rows).collect::<Vec<_>>(),
                0
            )
        );
        text += "Upload, compute and read-back are shares of the learning time. On a GPU they overlap.\n";
        for own in &self.crossings {
            let from = |learners: Option<usize>| {
                learners.map_or("on no rung".into(), |learners| {
                    format!("from {} learners", grouped(learners as u64))
                })
            };
            let (device, measured, auto) =
                (self.label(own.device), from(own.measured), from(own.auto));
            text += &format!(
                "{}, {} features, a million rows: {device} beats cpu {measured}; auto picks it {auto}.\n",
                own.family, own.features
            );
        }
        text
    }

    /// Writes a page with a chart for each kernel.
    pub fn write_chart(&self, out: &mut dyn Write) -> Result<()> {
        page::write(out, &serde_json::json!(self), &[include_str!("../report/page/bench.js")])
    }
}
