//! Times the shipped kernels on every back end and adapter, over a range of sizes.

mod measurement;

use std::io::Write;

pub use measurement::Measurement;
use serde::Serialize;

use crate::engine::gpu::{GpuOptions, Hooks, adapters};
use crate::engine::{Backend, Device};
use crate::error::{Error, Result};
use crate::learners::family;
use crate::output::terminal::{grouped, render, rounded};
use crate::trainer::{Placement, auto_choice};

/// The job on which devices are compared, start-up included.
const JOB_ROWS: u64 = 1_000_000;

/// What to time.
#[derive(Clone, Debug)]
pub struct BenchPlan {
    /// Each family, with a number of features.
    pub kernels: Vec<(String, usize)>,
    /// Numbers of learners, ascending. A device takes no larger ones when its time runs out.
    pub learners: Vec<usize>,
    /// About how long all of it may take.
    pub seconds: f64,
}

impl Default for BenchPlan {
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
pub struct BreakEven {
    /// The kernel's family.
    pub family: &'static str,
    /// Its features.
    pub features: usize,
    /// The GPU, among [`Bench::devices`].
    pub device: usize,
    /// The fewest learners in the plan at which it was faster, if it ever was.
    pub measured: Option<usize>,
    /// The fewest at which `Backend::Auto` would pick it.
    pub auto: Option<usize>,
}

/// What a plan measured.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Bench {
    /// The CPU, the reference, and then each adapter.
    pub devices: Vec<Device>,
    /// Every measurement.
    #[serde(rename = "rungs")]
    pub measurements: Vec<Measurement>,
    /// For each kernel and adapter.
    #[serde(rename = "crossings")]
    pub break_evens: Vec<BreakEven>,
}

impl BenchPlan {
    /// Times it, and fails if any kernel strays from the reference.
    pub fn run(&self) -> Result<Bench> {
        let adapters = adapters();
        let on_gpu = |index| Placement {
            gpu: GpuOptions {
                adapters: vec![index],
                hooks: Hooks { timed: true, ..Hooks::default() },
            },
            ..Backend::Gpu.into()
        };
        let placements: Vec<Placement> = [Backend::Cpu.into(), Backend::Reference.into()]
            .into_iter()
            .chain((0..adapters.len()).map(on_gpu))
            .collect();
        // The reference is only for scale, so it gets one size.
        let share = self.seconds / (self.kernels.len() * (placements.len() - 1)) as f64;
        let mut bench = Bench::default();
        for (name, features) in &self.kernels {
            let (family, first) = (family(name)?, bench.measurements.len());
            for (device, placement) in placements.iter().enumerate() {
                let (mut left, sizes) = (
                    share,
                    if placement.backend == Backend::Reference { 1 } else { self.learners.len() },
                );
                for (step, &learners) in self.learners.iter().enumerate().take(sizes) {
                    let below = bench.measurements.last().filter(|_| step > 0);
                    if below.is_some_and(|below| below.least_seconds(learners) > left) {
                        break;
                    }
                    let began = std::time::Instant::now();
                    let (timed, ran_on) = match Measurement::measure(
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
                    bench.measurements.push(timed);
                }
            }
            for (device, adapter) in (2..).zip(&adapters) {
                let on = |device| {
                    bench.measurements[first..].iter().filter(move |timed| timed.device == device)
                };
                // Past its largest size, the CPU is taken to go on at that size's speed.
                let cpu = |learners| {
                    on(0)
                        .rfind(|timed| timed.learners <= learners)
                        .map_or(f64::INFINITY, |timed| timed.job_seconds(learners, JOB_ROWS))
                };
                let measured = on(device).find(|timed| {
                    timed.job_seconds(timed.learners, JOB_ROWS) < cpu(timed.learners)
                });
                let picks = |&learners: &usize| {
                    measurement::grid(family, *features, learners)
                        .and_then(|grid| auto_choice(&grid, JOB_ROWS, adapter))
                        .is_ok_and(|choice| choice == Backend::Gpu)
                };
                let auto =
                    self.learners.iter().copied().filter(|_| !adapter.is_software()).find(picks);
                bench.break_evens.push(BreakEven {
                    family: family.name,
                    features: *features,
                    device,
                    measured: measured.map(|timed| timed.learners),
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
            found if found.backend != Backend::Gpu => found.backend.to_string(),
            found => format!("{}gpu {}", if found.software { "software " } else { "" }, device - 2),
        }
    }

    /// The devices, the measurements and the break-even sizes, as text.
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
        let rows = self.measurements.iter().map(|timed| {
            let share = |seconds: f64| format!("{:.0}%", 100.0 * seconds / timed.seconds);
            let what = [
                self.label(timed.device),
                timed.family.into(),
                timed.features.to_string(),
                grouped(timed.learners as u64),
            ];
            let speed = [
                format!("{:.2e}", timed.updates_per_second),
                rounded(timed.gigaflops, 3),
                format!("{:.3}", timed.startup_seconds),
            ];
            [
                &what[..],
                &speed,
                &[timed.spent.upload, timed.spent.compute, timed.spent.readback].map(share),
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
        for even in &self.break_evens {
            let from = |learners: Option<usize>| {
                learners.map_or("at no size".into(), |learners| {
                    format!("from {} learners", grouped(learners as u64))
                })
            };
            let (device, measured, auto) =
                (self.label(even.device), from(even.measured), from(even.auto));
            text += &format!(
                "{}, {} features, a million rows: {device} beats cpu {measured}; auto picks it {auto}.\n",
                even.family, even.features
            );
        }
        text
    }

    /// Writes a page with a chart for each kernel.
    #[cfg(feature = "report")]
    pub fn write_chart(&self, out: &mut dyn Write) -> Result<()> {
        crate::output::page::write(
            out,
            &serde_json::json!(self),
            &[include_str!("../output/page/bench.js")],
        )
    }
}
