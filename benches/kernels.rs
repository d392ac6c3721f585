//! Learner-updates per second of every family's shipped kernels, through the public API.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use manyfit::search::{FAMILIES, Search};
use manyfit::{Backend, Grid, Rows, Stream, StreamKind, Sweep, Task};

const LEARNERS: usize = 1024;
const ROWS: u64 = 1024;

fn kernels(criterion: &mut Criterion) {
    let hardware =
        manyfit::hardware::adapters().first().is_some_and(|adapter| !adapter.is_software());
    for family in FAMILIES {
        let mut group = criterion.benchmark_group(family.name);
        group.sample_size(10).throughput(Throughput::Elements(LEARNERS as u64 * ROWS));
        for features in [8, 32] {
            let (kind, task) = match family.losses[0].classifies() {
                true => (StreamKind::Classes, Task::classification(features, 2)),
                false => (StreamKind::Stationary, Task::regression(features)),
            };
            let rows = Stream { rows: ROWS, features, ..Stream::new(kind) }.generate();
            let axes = vec![format!("{}:{LEARNERS}", family.tame_range).parse().unwrap()];
            let grid = Grid::new(&task, &[family.name], &Search::Product(axes)).unwrap();
            let gpu = if hardware { "gpu" } else { "software-gpu" };
            for (backend, name) in [(Backend::Cpu, "cpu"), (Backend::Gpu, gpu)] {
                group.bench_function(BenchmarkId::new(name, features), |bencher| {
                    let mut sweep = Sweep::new(grid.clone(), backend).unwrap();
                    bencher.iter(|| {
                        sweep.learn(Rows::new(&rows.x, &rows.y)).unwrap();
                        sweep.wait().unwrap();
                    });
                });
            }
        }
    }
}

criterion_group!(benches, kernels);
criterion_main!(benches);
