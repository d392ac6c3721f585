//! From the options for products and Fourier features to an `Expansion`.

use super::Spec;
use crate::columns::name_lookup::NameIndex;
use crate::columns::selection::Lags;
use crate::error::{Result, fail};
use crate::features::assembly::Feature;
use crate::features::expansion::Expansion;
use crate::grid::TERM_SETTINGS;
use crate::source::Column;

impl Spec {
    /// The terms to add to `features`, which come from these `columns`.
    pub(crate) fn expansion(&self, columns: &[Column], features: &[Feature]) -> Result<Expansion> {
        self.expansion_of(self.poly_of(columns, features)?)
    }

    /// The places of the features that products are of; none if they are of all.
    pub(crate) fn poly_of(&self, columns: &[Column], features: &[Feature]) -> Result<Vec<usize>> {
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
        Ok(of)
    }

    pub(crate) fn expansion_of(&self, of: Vec<usize>) -> Result<Expansion> {
        let terms = &self.terms;
        let search = self.search()?;
        let [has_poly, has_fourier, _] = TERM_SETTINGS.map(|name| search.gives(name));
        let given = [terms.degree.is_some(), terms.fourier.is_some(), terms.length_scale.is_some()];
        // A table of settings may come from a summary, and then has the last word.
        let is_twice =
            |&(name, given): &(&str, bool)| given && search.gives(name) && self.settings.is_none();
        if let Some((name, _)) = TERM_SETTINGS.into_iter().zip(given).find(is_twice) {
            fail!(Invalid, "`{name}` is given twice, once as a setting; list its values together");
        }
        Ok(match (terms.degree, terms.fourier) {
            (Some(_), Some(_)) => fail!(Invalid, "give `poly` or `fourier`, not both"),
            (None, _) if !of.is_empty() && !has_poly => fail!(Invalid, "`poly_of` needs `poly`"),
            (_, None) if terms.length_scale.is_some() && !has_fourier => {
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
