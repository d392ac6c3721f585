//! Two ways to follow drift. Forgetting gives every weight the same memory; process noise gives
//! each the memory that its feature's strength calls for.

use manyfit::{Backend, Grid, Rows, Scale, Stream, StreamKind, Sweep, Task};

fn main() -> manyfit::Result<()> {
    let stream = Stream { rows: 50_000, ..Stream::new(StreamKind::Drift) };
    for (name, weak) in
        [("features of equal strength", 1.0), ("half of them 20 times weaker", 0.05)]
    {
        let mut rows = stream.generate();
        for (index, (x, weight)) in rows.x.iter_mut().zip(&rows.weights).enumerate().step_by(2) {
            rows.y[index / stream.features] -= (1.0 - weak) * *x * weight;
            *x *= weak;
        }
        let task = Task { scale: Scale::None, burn_in: 2000, ..Task::regression(stream.features) };
        let mut losses = Vec::new();
        println!("With {name}:");
        for (family, axis) in
            [("rls", "window=log:10:1e4:128"), ("kalman", "process_noise=log:1e-7:0.1:128")]
        {
            let mut sweep = Sweep::new(Grid::parse(&task, &[family], &[axis])?, Backend::Auto)?;
            sweep.learn(Rows::new(&rows.x, &rows.y))?;
            let results = sweep.finish()?;
            let (best, floor) = (results.best(), stream.noise * stream.noise);
            losses.push(results.loss(best) - floor);
            println!("  {:34} mse {:.4}", results.grid.describe(best), results.loss(best));
        }
        println!(
            "  Above the noise, forgetting has {:.2} times the error.\n",
            losses[0] / losses[1]
        );
    }
    Ok(())
}
