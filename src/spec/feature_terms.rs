//! From the options for products and Fourier features to an `Expansion`.

use super::Spec;
use crate::columns::name_lookup::NameIndex;
use crate::columns::selection::Lags;
use crate::error::{Result, fail};
use crate::features::assembly::Feature;
use crate::features::expansion::Expansion;
use crate::source::Column;

impl Spec {
    /// The terms to add to `features`, which come from these `columns`.
    pub(crate) fn expansion(&self, columns: &[Column], features: &[Feature]) -> Result<Expansion> {
        let terms = &self.terms;
        let index = NameIndex::new(columns);
        let mut of = Vec::new();
        for entry in &terms.of {
            let (named, lags) =
                match (index.find_all(std::slice::from_ref(entry)), entry.parse::<Lags>()) {
                    (Err(_), Ok(lags)) => (vec![index.find(&lags.column)?], lags.first..=lags.last),
                    (named, _) => (named?, 0..=usize::MAX),
                };
            let is_named = |&at: &usize| {
                named.contains(&features[at].column) && lags.contains(&features[at].lag)
            };
            let before = of.len();
            of.extend((0..features.len()).filter(is_named));
            if of.len() == before {
                fail!(Invalid, "`poly_of` names {entry:?}, which is none of the features");
            }
        }
        of.sort_unstable();
        of.dedup();
        Ok(match (terms.degree, terms.fourier) {
            (Some(_), Some(_)) => fail!(Invalid, "give `poly` or `fourier`, not both"),
            (None, _) if !of.is_empty() => fail!(Invalid, "`poly_of` needs `poly`"),
            (_, None) if terms.length_scale.is_some() => {
                fail!(Invalid, "`length_scale` needs `fourier`")
            }
            (Some(degree), None) => Expansion::Polynomial { degree, of },
            (None, Some(count)) => Expansion::Fourier {
                count,
                length_scale: terms.length_scale,
                seed: self.seed.into(),
            },
            (None, None) => Expansion::None,
        })
    }
}
