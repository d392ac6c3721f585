//! Any text as the value of a flag whose grammar is ours.

#![no_main]

use manyfit::data::Lags;
use manyfit::search::{Axis, Search, Shard};
use manyfit::{Grid, Input, Task};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ =
        (text.parse::<Lags>(), text.parse::<Shard>(), format!("stream:{text}").parse::<Input>());
    let Ok(axes) = text.split(' ').map(str::parse).collect::<Result<Vec<Axis>, _>>() else {
        return;
    };
    // A short text can ask for millions of learners, which is only slow.
    let counts =
        text.split(' ').filter_map(|axis| axis.rsplit(':').next()?.trim().parse::<f64>().ok());
    let small =
        counts.map(|count| count.max(1.0)).product::<f64>() < 1e3 && text.matches(',').count() < 20;
    let search =
        if small { Search::Product(axes) } else { Search::Random { axes, count: 3, seed: 0 } };
    if let Ok(grid) = Grid::new(&Task::regression(2), &["sgd", "rls", "mlp"], &search) {
        grid.describe(grid.learners() - 1);
    }
});
