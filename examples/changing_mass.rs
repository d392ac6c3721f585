//! The built-in pendulum's mass triples halfway. Which settings recover, and what do they give up
//! while the mass stays put?

use manyfit::report::render;
use manyfit::{Input, Options, Pendulum, Results, Spec};

/// The mean error over the scored rows between two shares of them.
fn between(results: &Results, learner: usize, from: f64, to: f64) -> f64 {
    let windows = results.window_ends.iter().zip(results.curve(learner));
    let within = |end: u64| (from..=to).contains(&(end as f64 / results.scored() as f64));
    let errors: Vec<f64> =
        windows.filter(|(end, _)| within(**end)).map(|(_, error)| error).collect();
    errors.iter().sum::<f64>() / errors.len() as f64
}

fn main() -> manyfit::Result<()> {
    // With a burn-in of a fifth, the change comes three eighths of the way through the scores.
    let pendulum = Pendulum { rows: 20_000, ..Pendulum::default() };
    let axes = [
        "window=15,100,1000,1e9",
        "hidden=32",
        "batch=16",
        "lr=1e-3",
        "replay=fifo",
        "replay_size=300,20000",
    ];
    let spec = Spec {
        axes: axes.map(String::from).into(),
        burn_in: Some(3960),
        ..Spec::ensemble(Input::Pendulum(pendulum))
    };
    let results = manyfit::run(&spec, Options::default())?.results;

    let spans = [(0.2, 0.37), (0.39, 0.45), (0.85, 1.0)];
    let errors: Vec<_> = (0..results.grid.learners())
        .map(|own| spans.map(|(from, to)| between(&results, own, from, to)))
        .collect();
    let mut rows =
        vec![["one-step mse", "before", "soon after", "at the end"].map(String::from).to_vec()];
    for (learner, errors) in errors.iter().enumerate() {
        rows.push(
            [results.grid.describe(learner)]
                .into_iter()
                .chain(errors.map(|error| format!("{error:.1e}")))
                .collect(),
        );
    }
    println!("{}", render(&rows, 0));
    let best = |span: usize| {
        (0..errors.len()).min_by(|&a, &b| errors[a][span].total_cmp(&errors[b][span])).unwrap_or(0)
    };
    let cost = errors[best(1)][0] / errors[best(0)][0];
    println!(
        "{} recovers first, at {cost:.2} times the best error before the change.",
        results.grid.describe(best(1))
    );
    Ok(())
}
