//! Opens the back end that was asked for. Under `auto`, each group goes to the CPU or to a GPU,
//! whichever is expected to be faster for it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cpu::Host;
use super::cpu::simd_dispatch::{Precision, native_lanes};
use super::gpu::cost::{self, StepCounts};
use super::gpu::{self, Adapter, AdapterKind, Gpu, GpuOptions};
use super::several_devices::{Side, SplitEngine};
use super::{Backend, Device, Engine, Group, Sink};
use crate::error::{Error, Result, fail};
use crate::tape::order_settings::Plan;

/// Multiply-adds that one lane of one core does in a second, as `manyfit bench` measures it.
const LANE_OPERATIONS_PER_SECOND: f64 = 3.5e9;
/// How much faster than that the CPU's blocked kernels are.
const BLOCKED_GAIN: f64 = 2.5;
// The figures for a GPU are assumptions, not measurements.
const GPU_START_SECONDS: f64 = 1.0;
/// Submitting work, waiting for it, and reading a learner back.
const GPU_ROUND_TRIP_SECONDS: f64 = 5e-4;
/// A GPU must promise this much more speed than the CPU, whose own figure is the surer one.
const GPU_MARGIN: f64 = 1.25;
/// The rows over which an incremental object is taken to pay for starting a GPU.
const INCREMENTAL_ROWS: f64 = 1e6;

/// The learners, and what is known of the rows that are coming.
pub struct Workload<'a> {
    pub groups: Arc<[Group]>,
    /// For each feed.
    pub plans: Vec<Plan>,
    /// `None` for an incremental object, whose caller may wait for it after any row.
    pub expected_rows: Option<u64>,
    /// What the learners ran on before, if they come from a checkpoint or from shards.
    pub earlier: Option<&'a Device>,
}

/// All that `auto` places a group by, apart from the group itself. A checkpoint keeps it, so that
/// each group goes on where it was. No group's side depends on another group, which a shard may lack.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AutoBasis {
    expected_rows: Option<u64>,
    cpu_lanes: usize,
    cpu_threads: usize,
    discrete_gpu: bool,
}

impl AutoBasis {
    fn here(expected_rows: Option<u64>, discrete_gpu: bool) -> Self {
        let cpu_threads = rayon::current_num_threads();
        Self { expected_rows, cpu_lanes: native_lanes(), cpu_threads, discrete_gpu }
    }

    fn cpu_seconds(&self, group: &Group, counts: StepCounts) -> f64 {
        // A thread takes a tile of linear learners, or one network across all of its lanes.
        let per_thread = group.population.div_ceil(self.cpu_threads);
        let rounds = match group.kernel.network {
            Some(_) => per_thread as f64 / self.cpu_lanes as f64,
            None => per_thread.div_ceil(self.cpu_lanes) as f64,
        };
        let gain = if group.kernel.is_blocked() { BLOCKED_GAIN } else { 1.0 };
        rounds * cost::operations(group).total(counts) / (gain * LANE_OPERATIONS_PER_SECOND)
    }

    fn favours_gpu(&self, group: &Group, plan: &Plan) -> bool {
        let kind = if self.discrete_gpu { AdapterKind::Discrete } else { AdapterKind::Integrated };
        let Some(gpu_seconds) = gpu::usual_seconds(group, kind) else { return false };
        let learned = plan.steps_per_row();
        let scored_apart = f64::from(group.kernel.family.reading.takes_whole_batches());
        let updates = learned / f64::from(plan.batch);
        let row = StepCounts { steps: learned + scored_apart, learned, updates };
        let saved = self.cpu_seconds(group, row) - GPU_MARGIN * gpu_seconds.total(row);
        let saved = match self.expected_rows {
            Some(rows) => saved * rows as f64,
            None => {
                // Learning that waits for the end of the stream has no round trips to speak of.
                let rows_per_wait = plan.rows_per_update().unwrap_or(f64::INFINITY).max(1.0);
                (saved - GPU_ROUND_TRIP_SECONDS / rows_per_wait) * INCREMENTAL_ROWS
            }
        };
        saved > GPU_START_SECONDS
    }
}

impl Workload<'_> {
    /// Whether each group goes to the GPU.
    fn sides(&self, basis: AutoBasis) -> Vec<bool> {
        self.groups.iter().map(|group| basis.favours_gpu(group, &self.plans[group.feed])).collect()
    }

    /// Whether `auto` would put any group on this adapter.
    pub fn favours(&self, adapter: &Adapter) -> bool {
        let basis = AutoBasis::here(self.expected_rows, adapter.is_discrete());
        !adapter.is_software() && self.sides(basis).contains(&true)
    }
}

/// What the `cpu` back end runs on here.
pub fn cpu_device() -> Device {
    f32::device()
}

/// What the `reference` back end runs on here.
pub fn reference_device() -> Device {
    f64::device()
}

pub fn open<K: Sink + 'static>(
    backend: Backend,
    options: &GpuOptions,
    workload: &Workload,
) -> Result<Box<dyn Engine<K>>> {
    let groups = &workload.groups;
    let earlier_basis = workload.earlier.and_then(|device| device.auto_basis);
    Ok(match backend {
        Backend::Cpu => open_cpu(groups.clone()),
        Backend::Reference => Box::new(Host::<f64>::new(groups.clone())),
        Backend::Gpu => Box::new(split(&gpu::pick(options)?, options, workload, earlier_basis)?),
        Backend::Auto => auto(options, workload, earlier_basis)?,
    })
}

pub fn open_cpu<K: Sink + 'static>(groups: Arc<[Group]>) -> Box<dyn Engine<K>> {
    Box::new(Host::<f32>::new(groups))
}

fn auto<K: Sink + 'static>(
    options: &GpuOptions,
    workload: &Workload,
    earlier_basis: Option<AutoBasis>,
) -> Result<Box<dyn Engine<K>>> {
    let groups = &workload.groups;
    let basis =
        |discrete| earlier_basis.unwrap_or(AutoBasis::here(workload.expected_rows, discrete));
    // Small jobs are over before a driver would have loaded, so no adapter is looked for.
    if workload.sides(basis(true)).contains(&true) {
        let pretend = options.hooks.as_if_discrete;
        let mut adapters = gpu::pick(options)?;
        adapters.retain(|adapter| pretend || !adapter.is_software());
        let basis = basis(pretend || adapters.iter().all(Adapter::is_discrete));
        if !adapters.is_empty() && workload.sides(basis).contains(&true) {
            let engine = match split(&adapters, options, workload, Some(basis)) {
                Err(Error::Device(cause)) => {
                    let mut engine =
                        SplitEngine::new(Vec::from_iter(on_cpu(groups, |_| true)?), groups);
                    engine.device.note =
                        Some(format!("the GPU failed, so the CPU took over: {cause}"));
                    engine
                }
                opened => opened?,
            };
            return Ok(Box::new(engine));
        }
    }
    open(Backend::Cpu, options, workload)
}

/// Shares the groups among the adapters, apart from those that `basis` keeps on the CPU.
fn split<K: Sink + 'static>(
    adapters: &[Adapter],
    options: &GpuOptions,
    workload: &Workload,
    basis: Option<AutoBasis>,
) -> Result<SplitEngine<K>> {
    if adapters.is_empty() {
        fail!(
            Device,
            "no Vulkan or Metal adapter was found. Install your GPU's driver, or a software one \
             (Debian: mesa-vulkan-drivers and libvulkan1), or use `backend=cpu`"
        );
    }
    let groups = &workload.groups;
    let on_gpu = basis.map_or_else(|| vec![true; groups.len()], |basis| workload.sides(basis));
    let mut sides = Vec::new();
    for (place, adapter) in adapters.iter().enumerate() {
        let members = |index: usize| {
            let count = if on_gpu[index] { groups[index].members.len() } else { 0 };
            // An ensemble's heads are summed on one device.
            let heads = groups[index].kernel.heads;
            let alignment = groups[index].alignment();
            let unit = heads * (alignment >> heads.trailing_zeros()).max(1);
            let edge =
                |part: usize| (count.div_ceil(unit) * part / adapters.len() * unit).min(count);
            // Rotated, so that groups too small to split do not all land on one device.
            let part = (place + index) % adapters.len();
            edge(part)..edge(part + 1)
        };
        sides.extend(Side::open(groups, members, |held| Gpu::new(adapter, &options.hooks, held))?);
    }
    sides.extend(on_cpu(groups, |index| !on_gpu[index])?);
    let mut engine = SplitEngine::new(sides, groups);
    engine.device.auto_basis = basis;
    Ok(engine)
}

fn on_cpu<K: Sink + 'static>(
    groups: &[Group],
    chosen: impl Fn(usize) -> bool,
) -> Result<Option<Side<K>>> {
    let members = |index: usize| 0..if chosen(index) { groups[index].members.len() } else { 0 };
    Side::open(groups, members, |held| Ok(Host::<f32>::new(held)))
}
