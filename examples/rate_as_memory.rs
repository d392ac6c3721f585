//! A constant learning rate is a memory of about 1/lr rows. The faster the drift, the shorter
//! the best memory.

use manyfit::{Backend, Grid, Rows, Stream, StreamKind, Sweep, Task};

fn main() -> manyfit::Result<()> {
    println!("drift per row   best lr   its memory   noise / drift");
    let mut memories = Vec::new();
    for drift in [0.0003, 0.001, 0.003, 0.01, 0.03] {
        let stream = Stream { rows: 200_000, features: 2, drift, ..Stream::new(StreamKind::Drift) };
        let task = Task { burn_in: 20_000, ..Task::regression(stream.features) };
        let mut sweep =
            Sweep::new(Grid::parse(&task, &["sgd"], &["lr=log:1e-4:0.3:512"])?, Backend::Auto)?;
        let rows = stream.generate();
        sweep.learn(Rows::new(&rows.x, &rows.y))?;
        let results = sweep.finish()?;

        let memory = results.memory(results.best()).unwrap_or(f64::NAN);
        println!("{drift:13}  {:8.4}  {memory:11.0}  {:14.0}", 1.0 / memory, stream.noise / drift);
        memories.push(memory);
    }
    println!(
        "\n100 times the drift wants a memory {:.0} times shorter.",
        memories[0] / memories[4]
    );
    Ok(())
}
