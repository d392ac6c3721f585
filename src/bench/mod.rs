//! Times the shipped kernels on every back end and adapter, over a range of sizes.

mod case;
mod measurement;

#[cfg(feature = "report")]
use std::io::Write;
use std::time::Instant;

use case::{Case, ENSEMBLE};
pub use measurement::Measurement;
use serde::Serialize;

use crate::engine::backend_choice::{cpu_device, reference_device};
use crate::engine::gpu::{self, Adapter, GpuOptions, Hooks, adapters};
use crate::engine::{Backend, Device};
use crate::error::{Error, Result};
use crate::output::terminal::{grouped, render, rounded};
use crate::trainer::{Placement, favours_gpu};

/// The job on which devices are compared, start-up included.
const JOB_ROWS: u64 = 1_000_000;
/// The CPU's and the first adapter's places among the devices.
const CPU: usize = 0;
const FIRST_GPU: usize = 2;

/// What to time.
#[derive(Clone, Debug)]
pub struct BenchPlan {
    /// Each family, or `rls-heads` for an ensemble, with a number of features.
    pub kernels: Vec<(String, usize)>,
    /// Numbers of learners, ascending. A device takes no larger ones when its time runs out.
    pub learners: Vec<usize>,
    /// About how long all of it may take.
    pub seconds: f64,
}

impl Default for BenchPlan {
    fn default() -> Self {
        let kernels = [
            ("sgd", 16),
            ("sgd", 256),
            ("adam", 16),
            ("rls", 8),
            ("rls", 32),
            ("mlp", 16),
            (ENSEMBLE, 14),
        ];
        Self {
            kernels: kernels.map(|(family, features)| (family.into(), features)).into(),
            learners: vec![64, 1024, 16_384, 1 << 17, 1 << 20],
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

/// A kernel that would not run at some size, or strayed from the reference.
#[derive(Clone, Debug, Serialize)]
pub struct FailedMeasurement {
    /// Among [`Bench::devices`].
    pub device: usize,
    /// The kernel's family.
    pub family: &'static str,
    /// Its features.
    pub features: usize,
    /// How many learners were to run.
    pub learners: usize,
    /// What went wrong.
    pub error: String,
}

/// What a plan measured.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Bench {
    /// The CPU, the reference, and then each adapter.
    pub devices: Vec<Device>,
    /// Every measurement.
    #[serde(rename = "rungs")]
    pub measurements: Vec<Measurement>,
    /// The measurements that could not be made.
    pub failures: Vec<FailedMeasurement>,
    /// For each kernel and adapter.
    #[serde(rename = "crossings")]
    pub break_evens: Vec<BreakEven>,
}

impl BenchPlan {
    /// Checks and times each kernel on each device. A failure on a device is recorded, and the
    /// other measurements are still made.
    pub fn run(&self) -> Result<Bench> {
        self.run_with(&Hooks { timed: true, ..Hooks::default() })
    }

    /// As [`run`](Self::run), with the hooks of `gpu`.
    #[cfg(feature = "test-hooks")]
    pub fn run_with_hooks(&self, gpu: &GpuOptions) -> Result<Bench> {
        self.run_with(&gpu.hooks)
    }

    fn run_with(&self, hooks: &Hooks) -> Result<Bench> {
        let adapters = adapters();
        let on_gpu = |index| {
            let hooks = hooks.clone();
            Placement { gpu: GpuOptions { adapters: vec![index], hooks }, ..Backend::Gpu.into() }
        };
        let on_host = [Backend::Cpu, Backend::Reference].map(Placement::from);
        let placements: Vec<_> =
            on_host.into_iter().chain((0..adapters.len()).map(on_gpu)).collect();
        let devices = [cpu_device(), reference_device()].into_iter();
        let devices = devices.chain(adapters.iter().map(Adapter::device)).collect();
        let mut bench = Bench { devices, ..Bench::default() };
        // The reference is only for scale, so it takes one size and no share of the time.
        let seconds = self.seconds / (self.kernels.len() * (placements.len() - 1)) as f64;
        let cases = self.kernels.iter().map(|(name, features)| Case::named(name, *features));
        let cases: Vec<Case> = cases.collect::<Result<_>>()?;
        let mut by_case = vec![Vec::new(); cases.len()];
        // A GPU takes all its kernels in a row, since it slows its clock while it waits for the CPU's turn.
        for (device, placement) in placements.iter().enumerate() {
            for (&case, measurements) in cases.iter().zip(&mut by_case) {
                self.measure_sizes(case, device, placement, seconds, &mut bench)?;
                measurements.append(&mut bench.measurements);
            }
        }
        for (case, mut measurements) in cases.into_iter().zip(by_case) {
            for (device, adapter) in (FIRST_GPU..).zip(&adapters) {
                // A process opens an adapter once, and every job would have to.
                let opening = gpu::opening_seconds(adapter).unwrap_or(0.0);
                let on_adapter = measurements.iter_mut().filter(|timed| timed.device == device);
                on_adapter.for_each(|timed| timed.startup_seconds += opening);
                bench.break_evens.push(self.break_even(case, device, adapter, &measurements));
            }
            bench.measurements.append(&mut measurements);
        }
        Ok(bench)
    }

    /// Measures ever more learners on one device, for about `seconds` in all.
    fn measure_sizes(
        &self,
        case: Case,
        device: usize,
        placement: &Placement,
        seconds: f64,
        bench: &mut Bench,
    ) -> Result<()> {
        let began = Instant::now();
        let sizes = if placement.backend == Backend::Reference { 1 } else { self.learners.len() };
        let first = bench.measurements.len();
        for (step, &learners) in self.learners.iter().enumerate().take(sizes) {
            let smaller = bench.measurements[first..].last();
            let left = seconds - began.elapsed().as_secs_f64();
            if smaller.is_some_and(|smaller| smaller.least_seconds(learners) > left) {
                break;
            }
            let each = seconds / (3 * self.learners.len()) as f64;
            match case.with_learners(learners).measure(device, placement, each) {
                Ok(measurement) => bench.measurements.push(measurement),
                // Too large for this machine.
                Err(Error::Invalid(_)) if step > 0 => break,
                Err(Error::Device(error)) => bench.failures.push(FailedMeasurement {
                    device,
                    family: case.name(),
                    features: case.features,
                    learners,
                    error,
                }),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn break_even(
        &self,
        case: Case,
        device: usize,
        adapter: &Adapter,
        measurements: &[Measurement],
    ) -> BreakEven {
        let on = |device| measurements.iter().filter(move |timed| timed.device == device);
        // Past its largest size, the CPU is taken to go on at that size's speed.
        let cpu_seconds = |learners| {
            let nearest = on(CPU).rfind(|timed| timed.learners <= learners);
            nearest.map_or(f64::INFINITY, |timed| timed.job_seconds(learners, JOB_ROWS))
        };
        let faster = on(device).find(|timed| {
            timed.job_seconds(timed.learners, JOB_ROWS) < cpu_seconds(timed.learners)
        });
        let picked = |&learners: &usize| {
            let case = case.with_learners(learners);
            let grid = case.grid();
            grid.and_then(|grid| favours_gpu(&grid, &case.purpose(), JOB_ROWS, adapter))
                .unwrap_or(false)
        };
        BreakEven {
            family: case.name(),
            features: case.features,
            device,
            measured: faster.map(|timed| timed.learners),
            auto: self.learners.iter().copied().filter(|_| !adapter.is_software()).find(picked),
        }
    }
}

impl Bench {
    fn label(&self, device: usize) -> String {
        match self.devices[device] {
            Device { backend: Backend::Gpu, software, .. } => {
                format!("{}gpu {}", if software { "software " } else { "" }, device - FIRST_GPU)
            }
            Device { backend, .. } => backend.to_string(),
        }
    }

    /// The devices, the measurements, the break-even sizes and the failures, as text.
    pub fn table(&self) -> String {
        let mut text: String = (0..self.devices.len())
            .map(|device| format!("{}: {}\n", self.label(device), self.devices[device].name))
            .collect();
        let header = "device,learner,features,learners,updates/s,host ceiling,GFLOP/s,start-up s,\
                      upload,compute,read-back";
        let mut rows: Vec<Vec<String>> = vec![header.split(',').map(String::from).collect()];
        rows.extend(self.measurements.iter().map(|timed| {
            let share = |seconds: f64| format!("{:.0}%", 100.0 * seconds / timed.seconds);
            vec![
                self.label(timed.device),
                timed.family.into(),
                timed.features.to_string(),
                grouped(timed.learners as u64),
                format!("{:.2e}", timed.updates_per_second),
                timed.host_ceiling.map(|rate| format!("{rate:.2e}")).unwrap_or_default(),
                rounded(timed.gigaflops, 3),
                format!("{:.3}", timed.startup_seconds),
                share(timed.spent.upload),
                share(timed.spent.compute),
                share(timed.spent.readback),
            ]
        }));
        text += &format!("\n{}\n", render(&rows, 0));
        text += "The host ceiling is the updates/s that the host could feed and drain if kernels took no time.\n";
        text += "Upload, compute and read-back are shares of the learning time. On a GPU they overlap.\n";
        let from = |learners: Option<usize>| match learners {
            Some(learners) => format!("from {} learners", grouped(learners as u64)),
            None => "at no size".into(),
        };
        for &BreakEven { family, features, device, measured, auto } in &self.break_evens {
            text += &format!(
                "{family}, {features} features, a million rows: {} beats cpu {}; auto picks it {}.\n",
                self.label(device),
                from(measured),
                from(auto),
            );
        }
        for FailedMeasurement { device, family, features, learners, error } in &self.failures {
            text += &format!(
                "{family}, {features} features, {} learners: failed on {}: {error}\n",
                grouped(*learners as u64),
                self.label(*device),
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
            &[include_str!("../output/page/bench_chart.js")],
        )
    }
}
