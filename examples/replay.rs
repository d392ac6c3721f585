//! On correlated rows each new row says little that is new. Replay breaks up the correlation,
//! and more updates for each row learn sooner.

use manyfit::{Backend, Grid, Rows, Stream, StreamKind, Sweep, Task};

const STREAMS: u64 = 20;

/// The error at the best of many rates, averaged over streams.
fn best_error(order: &[&str]) -> manyfit::Result<f64> {
    let mut total = 0.0;
    for seed in 0..STREAMS {
        let correlated = Stream::new(StreamKind::Correlated);
        let stream = Stream { rows: 2000, features: 32, correlation: 0.98, seed, ..correlated };
        let task = Task { burn_in: 1500, holdout: true, ..Task::regression(stream.features) };
        let axes = [order, &["lr=log:1e-4:0.05:32"]].concat();
        let mut sweep = Sweep::new(Grid::parse(&task, &["sgd"], &axes)?, Backend::Auto)?;
        let rows = stream.generate();
        sweep.learn(Rows::new(&rows.x, &rows.y))?;
        let results = sweep.finish()?;
        total += results.loss(results.best());
    }
    Ok(total / STREAMS as f64)
}

fn main() -> manyfit::Result<()> {
    let plain = best_error(&[])?;
    println!("updates per row   mse on later rows (the noise alone gives 0.25)");
    println!("1, no replay      {plain:.3}");
    let mut best = plain;
    for ratio in [0.25, 1.0, 4.0, 16.0] {
        let error =
            best_error(&["replay=fifo", "replay_size=2000", &format!("replay_ratio={ratio}")])?;
        println!("{ratio:<18}{error:.3}");
        best = best.min(error);
    }
    println!("\nReplay divides the error by up to {:.1}.", plain / best);
    Ok(())
}
