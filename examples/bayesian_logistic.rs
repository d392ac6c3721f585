//! Bayesian logistic regression over ten batches of ten rows: each posterior is the next prior.

use manyfit::{Backend, Grid, Rows, Scale, Stream, StreamKind, Sweep, Task};

fn main() -> manyfit::Result<()> {
    let stream = Stream { rows: 100, features: 2, ..Stream::new(StreamKind::Classes) };
    let task = Task { scale: Scale::None, burn_in: 0, ..Task::classification(2, 2) };
    let grid = Grid::parse(&task, &["laplace"], &["prior_variance=4", "batch=10"])?;
    let mut sweep = Sweep::new(grid, Backend::Auto)?;

    println!("rows   weight 0       weight 1       intercept");
    let mut widths = Vec::new();
    for block in stream.blocks(10) {
        sweep.learn(Rows::new(&block.x, &block.y))?;
        let model = sweep.model(0)?;
        let deviations = model.weights_sd().unwrap_or_default();
        let cells =
            model.weights().iter().zip(deviations).map(|(w, sd)| format!("{w:6.2} ± {sd:.2}  "));
        println!("{:4}  {}", sweep.rows(), cells.collect::<String>());
        widths.push(deviations.iter().sum::<f64>());
    }
    let truth = stream.generate().weights;
    println!("true  {:6.2}{:15.2}{:15.2}", truth[0], truth[1], 0.0);
    println!(
        "\nTen times the rows make the posterior {:.1} times narrower.",
        widths[0] / widths[9]
    );
    Ok(())
}
