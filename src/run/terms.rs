//! Finds the features that `--poly-of` names.

use super::spec::Spec;
use crate::columns::names::NameIndex;
use crate::columns::selection::Lags;
use crate::error::{Result, fail};
use crate::features::expand::Expansion;
use crate::source::Column;

/// `features` has each feature's column and lag.
pub fn expansion(
    spec: &Spec,
    columns: &[Column],
    features: &[(usize, usize)],
) -> Result<Expansion> {
    let terms = &spec.terms;
    let index = NameIndex::new(columns);
    let mut of = Vec::new();
    for entry in &terms.of {
        let (named, lags) =
            match (index.find_all(std::slice::from_ref(entry)), entry.parse::<Lags>()) {
                (Err(_), Ok(lags)) => (vec![index.find(&lags.column)?], lags.first..=lags.last),
                (named, _) => (named?, 0..=usize::MAX),
            };
        let before = of.len();
        of.extend(
            (0..features.len())
                .filter(|&at| named.contains(&features[at].0) && lags.contains(&features[at].1)),
        );
        if of.len() == before {
            fail!(Invalid, "--poly-of {entry} is none of the features");
        }
    }
    of.sort_unstable();
    of.dedup();
    Ok(match (terms.degree, terms.fourier) {
        (Some(_), Some(_)) => fail!(Invalid, "give --poly or --fourier, not both"),
        (None, _) if !of.is_empty() => fail!(Invalid, "--poly-of needs --poly"),
        (_, None) if terms.length_scale.is_some() => {
            fail!(Invalid, "--length-scale needs --fourier")
        }
        (Some(degree), None) => Expansion::Polynomial { degree, of },
        (None, Some(count)) => {
            Expansion::Fourier { count, length_scale: terms.length_scale, seed: spec.seed.into() }
        }
        (None, None) => Expansion::None,
    })
}
