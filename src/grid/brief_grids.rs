//! The default grid where it is repeated for several sets of features or for many series, and so
//! must be far smaller than the families' own.

use crate::learners::Family;
use crate::settings::Axis;
use crate::table_shape::{FEATURE_SET, SHARING, TableShape};

/// Products of `NAME=VALUES`, by family. Sixteen learners fill the widest SIMD tile.
const BRIEF_GRIDS: &[(&str, &[&[&str]])] = &[
    ("sgd", &[&["lr=log:3e-4:0.3:16"]]),
    ("nlms", &[&["lr=log:3e-3:1:16"]]),
    ("adam", &[&["lr=log:3e-4:0.3:16"]]),
    (
        "rls",
        &[
            &["window=log:30:3e4:7", "prior_variance=0.1,100"],
            &["forgetting=1"],
            &["forgetting=1", "prior_variance=0.1"],
        ],
    ),
    ("laplace", &[&["prior_variance=log:0.01:100:16"]]),
    (
        "mlp",
        &[&[
            "hidden=32x32",
            "activation=relu",
            "batch=16",
            "replay=fifo",
            "replay_size=20000",
            "replay_ratio=0.5",
            "lr=1e-3,3e-3",
        ]],
    ),
];

/// Whether a sweep of such a table repeats its default grid.
pub fn is_repeated(table: &TableShape) -> bool {
    table.has_series || table.feature_axes.iter().any(|axis| axis.name == FEATURE_SET)
}

/// A family's products. One that is not `named` may have none.
pub fn products(family: &Family, named: bool) -> &'static [&'static [&'static str]] {
    let brief = BRIEF_GRIDS.iter().find(|(name, _)| *name == family.name);
    brief.map_or(if named { family.default_grid } else { &[] }, |brief| brief.1)
}

/// The axes over which a family's default grid is repeated; `None` if it suits no kind of sharing.
pub fn repeats(table: &TableShape, family: &Family, named: bool) -> Option<Vec<Axis>> {
    let sets = table.feature_axes.iter().filter(|axis| axis.name == FEATURE_SET);
    let mut axes: Vec<Axis> =
        sets.map(|axis| Axis::new(FEATURE_SET, axis.sets.iter().map(|set| &set.word))).collect();
    if table.has_series {
        // One series seldom has the rows for a network, and all their buffers would fill the memory.
        let each = !family.is_network() || named && table.is_stacked;
        let words = [
            ("each", each),
            ("pooled", !table.is_stacked),
            ("joined", !table.is_stacked && axes.is_empty()),
        ];
        let words: Vec<&str> = words.iter().filter(|word| word.1).map(|word| word.0).collect();
        axes.insert(0, (!words.is_empty()).then(|| Axis::new(SHARING, words))?);
    }
    Some(axes)
}
