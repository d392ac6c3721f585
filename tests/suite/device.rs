//! The GPU back end at its edges. These fail, and never skip, where there is no adapter.

use manyfit::*;

use crate::support::*;

fn gpu(options: GpuOptions) -> Placement {
    Placement { gpu: options, ..Backend::Gpu.into() }
}

#[test]
fn there_is_an_adapter() {
    assert!(!adapters().is_empty(), "install a GPU driver, or mesa-vulkan-drivers and libvulkan1");
}

#[test]
fn tiny_limits_split_the_state_and_change_no_bit() {
    let data = Data::new(Loss::Squared, 5, 150);
    let axes = "lr=log:1e-3:0.1:1500 window=log:9:900:700";
    let whole = all_bits(&data.run("sgd,rls", axes, Backend::Gpu));
    let by_bytes = GpuOptions::with_hooks(|hooks| hooks.max_buffer_bytes = Some(32 << 10));
    let by_workgroups = GpuOptions::with_hooks(|hooks| hooks.max_workgroups = Some(3));
    for options in [by_bytes, by_workgroups] {
        assert!(all_bits(&data.run("sgd,rls", axes, gpu(options.clone()))) == whole, "{options:?}");
    }
}

#[test]
fn teams_of_threads_follow_the_reference_with_and_without_subgroups() {
    let cases = [
        ("sgd", Loss::Squared, 4096, "lr=1e-5,1e-4 l2=0.01"),
        ("adam", Loss::Softmax, 101, "lr=1e-3,1e-2"),
        ("autostep", Loss::Squared, 130, "lr=1e-3,1e-2"),
        ("rls", Loss::Squared, 37, "forgetting=0.99,1 prior_variance=1"),
        ("kalman", Loss::Squared, 21, "process_noise=1e-4,1e-2"),
        ("laplace", Loss::Logistic, 17, "prior_variance=0.5,2 batch=8 covariance=diagonal"),
    ];
    for (family, loss, features, axes) in cases {
        let data = Data::new(loss, features, 90);
        let reference = data.run(family, axes, Backend::Reference);
        assert_follows(&data.run(family, axes, Backend::Cpu), &reference, "cpu");
        for without_subgroups in [false, true] {
            let placement =
                gpu(GpuOptions::with_hooks(|hooks| hooks.without_subgroups = without_subgroups));
            assert_follows(&data.run(family, axes, placement), &reference, without_subgroups);
        }
    }
}

#[test]
fn a_stream_past_a_drivers_loop_limit_is_learned_whole() {
    let data = Data::new(Loss::Squared, 2, 150_000);
    let [gpu, reference] =
        [Backend::Gpu, Backend::Reference].map(|on| data.run("sgd", "lr=0.01", on));
    assert_follows(&gpu, &reference, "150,000 rows");
}

#[test]
fn a_million_learners_run_on_cpu_and_gpu() {
    let data = Data::new(Loss::Squared, 2, 60);
    let ends = data.run("sgd", "lr=1e-3,0.1", Backend::Reference);
    for backend in FAST {
        let results = data.run("sgd", "lr=log:1e-3:0.1:1000000", backend);
        let found = [results.loss(0), results.loss(999_999)];
        assert_near(&found, &[ends.loss(0), ends.loss(1)], 1e-4, backend);
    }
}

#[test]
fn auto_never_picks_a_software_adapter() {
    let placement = Placement { expected_rows: Some(1 << 31), ..Placement::default() };
    let sweep = Data::new(Loss::Squared, 8, 1).start("sgd", "lr=log:1e-3:1:10000", placement);
    assert!(!sweep.device().software);
}

#[test]
fn submissions_stay_within_their_budget_and_their_size_changes_no_bit() {
    const BUDGET: f64 = 0.005;
    let cases = [
        ("mlp", Loss::Squared, 2000, "hidden=64x64 lr=0.01 batch=all"),
        ("mlp", Loss::Squared, 1100, "hidden=130x129 lr=0.01 batch=all"),
        ("laplace", Loss::Logistic, 2000, "prior_variance=log:0.1:9:64 batch=all,50"),
        ("kalman", Loss::Squared, 900, "process_noise=log:1e-4:0.1:64 label_delay=500"),
    ];
    for (family, loss, rows, axes) in cases {
        let data = Data::new(loss, 4, rows);
        let (log, submissions) = std::sync::mpsc::channel();
        let options = GpuOptions::with_hooks(|hooks| {
            hooks.submission_seconds = Some(BUDGET);
            hooks.submission_log = Some(log);
        });
        let [cut, plain] = [gpu(options), Backend::Gpu.into()].map(|on| data.run(family, axes, on));
        assert!(all_bits(&cut) == all_bits(&plain), "{axes}");
        let longest = submissions.try_iter().fold(0.0, f64::max);
        assert!(longest > 0.0 && longest <= BUDGET, "{axes}: {longest}");
    }
}

#[test]
fn shaders_give_the_same_scores_with_and_without_bounds_checks() {
    let desk = Desk::new();
    let words = "sweep stream:drift,rows=300 --learner sgd,rls,mlp -p lr=0.01 -p hidden=9x5 \
                 --backend gpu --overwrite --out run";
    let [unchecked, checked] = ["0", "1"].map(|value| {
        let done = desk.command(words).env("MANYFIT_CHECK_BOUNDS", value).output().unwrap();
        assert!(done.status.success(), "{done:?}");
        desk.numbers("run/summary.csv", "mse")
    });
    assert_near(&unchecked, &checked, 1e-5, "mse");
}

#[test]
fn shards_from_the_cpu_and_a_gpu_merge_when_the_stream_ends_inside_a_block() {
    let desk = Desk::new();
    let words = "sweep stream:drift,rows=10003 --learner sgd -p lr=0.1,0.05";
    desk.ok(&format!("{words} --backend cpu --shard 0/2 --out first"));
    desk.ok(&format!("{words} --backend gpu --shard 1/2 --out second"));
    desk.ok(&format!("{words} --backend reference --out whole"));
    desk.ok("merge first second --out merged");
    let [merged, whole] = ["merged", "whole"].map(|run| {
        let bytes = desk.bytes(&format!("{run}/weights.npy"));
        let file = npyz::NpyFile::new(&bytes[..]).unwrap();
        match file.try_data::<f32>() {
            Ok(narrow) => narrow.map(|weight| f64::from(weight.unwrap())).collect(),
            Err(file) => file.into_vec::<f64>().unwrap(),
        }
    });
    assert_near(&merged, &whole, 1e-4, "weights");
}

#[test]
fn learners_that_would_not_fit_the_device_are_refused_with_both_sizes() {
    let grid = Grid::parse(&Task::regression(8), &["rls"], &["window=log:9:900:9000"]).unwrap();
    let small = GpuOptions::with_hooks(|hooks| hooks.memory_bytes = Some(1 << 20));
    let Err(Error::Device(message)) = Sweep::new(grid, gpu(small)) else { panic!("they fit") };
    assert!(message.contains("need ") && message.contains("the 1.00 MiB"), "{message}");
}

/// `auto`, on a machine whose adapter is taken for a discrete card.
fn auto(expected_rows: Option<u64>) -> Placement {
    let gpu = GpuOptions::with_hooks(|hooks| hooks.as_if_discrete = true);
    Placement { backend: Backend::Auto, gpu, expected_rows }
}

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[test]
fn auto_weighs_each_familys_latency_and_keeps_incremental_objects_on_the_cpu() {
    use Backend::{Cpu, Gpu};
    let data = Data::new(Loss::Squared, 8, 1);
    let cases = [
        // The default grids are small, so a GPU would only wait for each learner's serial chain.
        ("sgd,adam,rls,kalman,mlp", "", 8, Some(100_000_000), Cpu),
        ("sgd", "lr=log:1e-3:1:200000", 32, Some(100_000_000), Gpu),
        ("sgd", "lr=log:1e-3:1:200000", 32, Some(1000), Cpu),
        ("sgd", "lr=log:1e-3:1:50000", 1, None, Cpu),
        ("mlp", "hidden=32x32 lr=log:1e-3:1:64 batch=1", 1, None, Cpu),
        ("mlp", "hidden=32x32 lr=log:1e-3:1:64 batch=512", 1, None, Gpu),
    ];
    for (families, axes, threads, rows, wanted) in cases {
        let device = on_threads(threads, || data.start(families, axes, auto(rows)).device());
        assert_eq!(device.backend, wanted, "{families} {axes} on {rows:?} rows");
    }
}

#[test]
fn auto_says_so_when_the_cpu_takes_over() {
    let data = Data::new(Loss::Squared, 3, 50);
    let axes = "lr=log:1e-3:0.1:20000";
    let gpu = GpuOptions::with_hooks(|hooks| {
        hooks.as_if_discrete = true;
        hooks.memory_bytes = Some(1 << 10);
    });
    let placement = Placement { gpu, ..auto(Some(1 << 31)) };
    let mut sweep = on_threads(1, || data.start("sgd", axes, placement));
    let device = sweep.device();
    assert_eq!(device.backend, Backend::Cpu);
    assert!(device.note.is_some_and(|note| note.contains("CPU took over") && note.contains("KiB")));
    sweep.learn(data.rows(0, 50)).unwrap();
    assert!(all_bits(&sweep.finish().unwrap()) == all_bits(&data.run("sgd", axes, Backend::Cpu)));
}

#[test]
fn groups_split_between_cpu_and_gpu_keep_their_bits_in_chunks_shards_and_resumed() {
    // The CPU takes `sgd` in blocks, which must not matter on either side.
    assert_split_keeps_its_bits(&["sgd", "rls"], &["lr=0.01,0.03", "window=log:9:900:2001"]);
    assert_split_keeps_its_bits(&["rls", "sgd"], &["window=30,90", "lr=log:1e-3:0.1:4001"]);
}

/// The first family has two learners, and the second enough for a GPU.
fn assert_split_keeps_its_bits(families: &[&str], axes: &[&str]) {
    let data = Data::new(Loss::Squared, 3, 1203);
    let grid = Grid::parse(&data.task, families, axes).unwrap();
    let start = |grid: Grid| on_threads(1, || Sweep::new(grid, auto(Some(1 << 31))).unwrap());
    let finish = |mut sweep: Sweep| {
        sweep.learn(data.rows(sweep.rows() as usize, data.len())).unwrap();
        all_bits(&sweep.finish().unwrap())
    };
    let whole = finish(start(grid.clone()));
    let [cpu, gpu] = FAST.map(|backend| finish(Sweep::new(grid.clone(), backend).unwrap()));
    assert!(
        whole[..2] == cpu[..2] && whole[..2] != gpu[..2],
        "{families:?}: the few run on the CPU"
    );
    assert!(
        whole[2..] == gpu[2..] && whole[2..] != cpu[2..],
        "{families:?}: the many run on the GPU"
    );

    let mut chunked = start(grid.clone());
    (0..99).step_by(11).for_each(|from| chunked.learn(data.rows(from, from + 11)).unwrap());
    let snapshot = chunked.snapshot().unwrap();
    for backend in [chunked.device().backend, Backend::Auto] {
        let placement = Placement { backend, ..auto(None) };
        // So many threads would have kept every group of a new sweep.
        let resumed = on_threads(64, || Sweep::load(&snapshot, &placement).unwrap());
        assert!(finish(resumed) == whole, "resumed on {backend:?}");
    }
    // The last shard has no learner for the CPU. The stream stops inside a block.
    let unfinished = |grid: Grid| {
        let mut sweep = start(grid);
        sweep.learn(data.rows(0, data.len())).unwrap();
        all_bits(&sweep.results().unwrap())
    };
    let whole = unfinished(grid.clone());
    for index in 0..3 {
        let shard = unfinished(grid.clone().shard(Shard { index, count: 3 }).unwrap());
        assert!(
            shard.iter().eq(whole.iter().skip(index).step_by(3)),
            "{families:?}: shard {index}"
        );
    }
}

/// Dynamics, families and axes that between them use every phase of a rollout.
pub fn rollout_dynamics() -> [(Dynamics, &'static str, &'static str); 3] {
    let plain = Dynamics { heads: 3, burn_in: 30, ..Dynamics::new(2, 1) };
    let history =
        vec![History { column: 0, first: 1, last: 2 }, History { column: 2, first: 1, last: 1 }];
    // More terms than a workgroup has threads.
    let fourier = Expansion::Fourier { count: 300, length_scale: None, seed: 1 };
    let products = Expansion::Polynomial { degree: 2, of: Vec::new() };
    [
        (Dynamics { expansion: fourier, ..plain.clone() }, "sgd", "lr=0.01"),
        (Dynamics { expansion: products, history, ..plain.clone() }, "sgd", "lr=0.003"),
        (plain, "mlp", "hidden=70x9 lr=0.01 batch=16"),
    ]
}

/// Trains briefly, and follows enough trajectories to fill some tiles and leave others short.
pub fn rollouts_of(dynamics: Dynamics, family: &str, axes: &str, on: Placement) -> Vec<Vec<f64>> {
    const HORIZON: usize = 3;
    let held = 2 + dynamics.history.iter().map(|history| history.last).sum::<usize>();
    let waves = |count: usize, pace: f64| -> Vec<f64> {
        (0..count).map(|at| (pace * (at * at) as f64).sin()).collect()
    };
    let axes: Vec<&str> = axes.split(' ').collect();
    let grid = Grid::parse(&dynamics.task().unwrap(), &[family], &axes).unwrap();
    let mut ensemble = Ensemble::new(dynamics, grid, on).unwrap();
    let states = &waves(100 * held, 0.7);
    let actions = &waves(100, 0.3);
    let moved = |(state, action): (&[f64], &f64)| [0.9 * state[0] + action, state[0] - state[1]];
    let next_states: &Vec<f64> = &states.chunks(held).zip(actions).flat_map(moved).collect();
    ensemble.learn(Transitions { states, actions, next_states, rewards: &[] }).unwrap();
    let actions = waves(53 * HORIZON, 0.1);
    let follow = |how| {
        let paths = ensemble.rollout(0, &states[..53 * held], &actions, HORIZON, how).unwrap();
        [paths.next_states, paths.disagreement, paths.noise]
    };
    Propagation::ALL.into_iter().flat_map(follow).collect()
}

#[test]
fn many_rollouts_with_history_and_many_terms_follow_the_reference() {
    for (dynamics, family, axes) in rollout_dynamics() {
        let [found, wanted] = [Backend::Gpu, Backend::Reference]
            .map(|backend| rollouts_of(dynamics.clone(), family, axes, backend.into()));
        for (part, (found, wanted)) in found.iter().zip(&wanted).enumerate() {
            assert_near(found, wanted, 1e-3, (axes, part));
        }
    }
}

#[test]
fn bench_records_a_size_that_fails_and_still_times_the_rest() {
    const FIRST_GPU: usize = 2;
    let kernels = vec![("rls".into(), 24), ("sgd".into(), 2), ("rls-heads".into(), 4)];
    let plan = bench::BenchPlan { kernels, learners: vec![64], seconds: 0.1 };
    let small = GpuOptions::with_hooks(|hooks| hooks.memory_bytes = Some(40_000));
    let bench = plan.run_with_hooks(&small).unwrap();
    let failure = &bench.failures[0];
    assert_eq!((failure.device, failure.family, failure.learners), (FIRST_GPU, "rls", 64));
    assert!(bench.table().contains(&failure.error));
    let on_gpu = bench.measurements.iter().find(|timed| timed.device == FIRST_GPU).unwrap();
    assert!(on_gpu.family == "sgd" && on_gpu.host_ceiling > Some(0.0));
    let heads = bench.measurements.iter().find(|timed| timed.family == "rls-heads").unwrap();
    assert_eq!((heads.device, heads.learners, heads.host_ceiling), (0, 64, None));
}
