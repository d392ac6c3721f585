//! The incremental API: feed rows as they come, and predict with the best learner so far.

use manyfit::{Backend, Grid, Rows, Stream, StreamKind, Sweep, Task};

fn main() -> manyfit::Result<()> {
    let stream = Stream::new(StreamKind::Drift);
    let task = Task::regression(stream.features);
    let axes = ["lr=log:1e-4:0.1:500", "window=log:10:1e4:500"];
    let mut sweep = Sweep::new(Grid::parse(&task, &["sgd", "rls"], &axes)?, Backend::Auto)?;

    for block in stream.blocks(2000) {
        if sweep.rows() > 0 {
            let best = sweep.results()?.best();
            let predicted = sweep.predict(best, &block.x[..stream.features])?.values[0];
            let (name, actual) = (sweep.grid().describe(best), block.y[0]);
            println!("row {}: {name} predicts {predicted:.2}; it is {actual:.2}", sweep.rows());
        }
        sweep.learn(Rows::new(&block.x, &block.y))?;
    }
    print!("\n{}", manyfit::report::leaderboard(&sweep.finish()?, 3));
    Ok(())
}
