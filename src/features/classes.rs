//! Reads ahead in a target to find whether it holds classes, and which.

use std::ops::Range;

use crate::error::{Result, fail, listed};
use crate::limits;
use crate::math::loss::Loss;
use crate::setting::Value;
use crate::source::{Kind, Labels, Source, Wanted};

/// A target's classes, in sorted order.
#[derive(Clone, Debug)]
pub enum Classes {
    Text(Labels),
    Numbers(Vec<f64>),
}

impl Classes {
    /// `None` if the target is a quantity. The whole table is searched, so that the classes do not
    /// depend on which `rows` are used; a fault outside those only ends the search.
    pub fn find(
        source: &dyn Source,
        targets: &[usize],
        loss: Option<Loss>,
        rows: &Range<u64>,
    ) -> Result<Option<Self>> {
        let quantity = targets.len() > 1 || loss.is_some_and(|loss| !loss.classifies());
        for column in targets.iter().map(|&target| &source.columns()[target]).filter(|_| quantity) {
            if let Kind::Text(cell) = &column.kind {
                let name = &column.name;
                fail!(
                    Data,
                    "the target {name:?} holds text such as {cell}, so it must be alone, with --loss logistic or softmax"
                );
            }
        }
        if quantity {
            return Ok(None);
        }
        let (name, text) = (
            &source.columns()[targets[0]].name,
            matches!(source.columns()[targets[0]].kind, Kind::Text(_)),
        );
        let most = if text || loss.is_some() { limits::OUTPUTS } else { 2 };
        let wanted = [Wanted { column: targets[0], labels: text.then(Labels::default) }];
        let mut scan = Scan { source, wanted, most, values: Vec::new() };
        scan.over(rows.clone())?;
        let _ = (scan.over(0..rows.start), scan.over(rows.end..u64::MAX));
        let Scan { mut wanted, mut values, .. } = scan;

        values.sort_by(f64::total_cmp);
        let classes = match wanted[0].labels.take() {
            Some(labels) => Self::Text(labels.sorted()),
            None if loss.is_none() && values.len() != 2 => return Ok(None),
            None if values.len() > most => {
                fail!(Data, "the target {name:?} has more than {most} values, too many for classes")
            }
            None => Self::Numbers(values),
        };
        let names = classes.names();
        if names.len() < 2 || loss == Some(Loss::Logistic) && names.len() > 2 {
            let needed = if names.len() < 2 {
                "classifying needs at least two"
            } else {
                "use --loss softmax for more than two"
            };
            fail!(Data, "the target {name:?} has the classes {}; {needed}", listed(&names));
        }
        Ok(Some(classes))
    }

    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Text(labels) => labels.names.clone(),
            Self::Numbers(values) => {
                values.iter().map(|&value| Value::Number(value).to_string()).collect()
            }
        }
    }
}

/// A search for a column's distinct values, which gives up once it has more than `most`.
struct Scan<'a> {
    source: &'a dyn Source,
    wanted: [Wanted; 1],
    most: usize,
    values: Vec<f64>,
}

impl Scan<'_> {
    fn over(&mut self, rows: Range<u64>) -> Result<()> {
        if rows.is_empty() || self.values.len() > self.most {
            return Ok(());
        }
        let (mut reader, mut cells) = (self.source.reader()?, Vec::new());
        let mut left = rows.end - reader.skip(rows.start)?;
        while left > 0 && self.values.len() <= self.most {
            let count = reader.read(&mut self.wanted, left.min(1024) as usize, &mut cells)?;
            left = if count == 0 { 0 } else { left - count as u64 };
            for value in cells.drain(..) {
                if self.values.len() <= self.most && !self.values.contains(&value) {
                    self.values.push(value);
                }
            }
        }
        Ok(())
    }
}
