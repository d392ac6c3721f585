//! Consecutive learners of one family, held setting by setting.

use rand::RngExt;

use crate::error::{Result, fail};
use crate::learners::Family;
use crate::math::loss::Loss;
use crate::settings::Axis;
use crate::settings::{Domain, Role, Setting, SettingValues, Settings};

#[derive(Clone, Debug, PartialEq)]
pub struct FamilyGrid {
    pub family: &'static Family,
    pub declared: Vec<Setting>,
    pub columns: Vec<SettingValues>,
    pub len: usize,
}

/// Where the values given under some name go.
#[derive(Clone, Copy)]
pub struct Destination {
    pub index: usize,
    pub domain: Domain,
    pub convert: fn(f64) -> f64,
}

impl FamilyGrid {
    /// One learner with every default.
    pub fn new(family: &'static Family, loss: Loss) -> Self {
        let declared = family.settings(loss);
        Self { family, columns: vec![SettingValues::Default; declared.len()], declared, len: 1 }
    }

    pub fn settings(&self, row: usize) -> Settings<'_> {
        Settings { declared: &self.declared, columns: &self.columns, row }
    }

    /// Whether a setting's values were given, as opposed to left at the default.
    pub fn gives(&self, name: &str) -> bool {
        self.destination(name).is_some_and(|to| self.columns[to.index] != SettingValues::Default)
    }

    /// Whether a setting has an effect on any learner.
    pub fn applies_anywhere(&self, index: usize) -> bool {
        // Conditions read only the settings that split learners into groups.
        let mut structural =
            self.declared.iter().zip(&self.columns).filter(|(own, _)| own.role != Role::Data);
        let rows = if structural.all(|(_, column)| *column == SettingValues::Default) {
            1
        } else {
            self.len
        };
        (0..rows).any(|row| self.settings(row).applies(index))
    }

    pub fn destination(&self, name: &str) -> Option<Destination> {
        self.declared.iter().enumerate().find_map(|(index, setting)| match setting.alias {
            Some(alias) if alias.name == name => {
                Some(Destination { index, domain: alias.domain, convert: alias.convert })
            }
            _ => (setting.name == name).then_some(Destination {
                index,
                domain: setting.domain,
                convert: |value| value,
            }),
        })
    }

    /// The axes that this family has.
    fn own<'a>(&self, axes: &'a [Axis]) -> Vec<(&'a Axis, Destination)> {
        axes.iter().filter_map(|axis| Some((axis, self.destination(&axis.name)?))).collect()
    }

    pub fn set(&mut self, to: Destination, values: impl IntoIterator<Item = f64>) -> Result<()> {
        if let SettingValues::Each(_) = self.columns[to.index] {
            let setting = self.declared[to.index];
            let also =
                setting.alias.map_or(String::new(), |alias| format!(", counting {}", alias.name));
            fail!(Invalid, "{} is given twice{also}; list its values together", setting.name);
        }
        self.columns[to.index] = SettingValues::Each(values.into_iter().map(to.convert).collect());
        Ok(())
    }

    /// The size of `product(axes)`, before learners that would be the same are dropped.
    pub fn product_len(&self, axes: &[Axis]) -> Result<f64> {
        self.own(axes).iter().map(|(axis, _)| Ok(axis.len()? as f64)).product()
    }

    /// Every combination, with the last axis varying fastest.
    pub fn product(mut self, axes: &[Axis]) -> Result<Self> {
        let own = self.own(axes);
        let values =
            own.iter().map(|(axis, to)| axis.values(to.domain)).collect::<Result<Vec<_>>>()?;
        self.len = values.iter().map(Vec::len).product();
        let (mut period, mut conditional) = (self.len, Vec::new());
        for ((_, to), values) in own.iter().zip(&values) {
            period /= values.len();
            let (period, count) = (period, values.len());
            self.set(*to, (0..self.len).map(|row| values[row / period % count]))?;
            if self.declared[to.index].condition.is_some() {
                conditional.push((to.index, period, count));
            }
        }
        // Where a setting has no effect, only its first value makes a learner.
        let is_distinct = |row: usize| {
            conditional.iter().all(|&(index, period, count)| {
                (row / period).is_multiple_of(count) || self.settings(row).applies(index)
            })
        };
        let kept: Vec<bool> = (0..self.len).map(is_distinct).collect();
        for column in &mut self.columns {
            if let SettingValues::Each(values) = column {
                let mut kept = kept.iter();
                values.retain(|_| kept.next() == Some(&true));
            }
        }
        self.len = kept.iter().filter(|&&kept| kept).count();
        Ok(self)
    }

    /// `count` learners, each with its own draw from every axis.
    pub fn sample(mut self, axes: &[Axis], count: usize, random: &mut impl RngExt) -> Result<Self> {
        for (axis, to) in self.own(axes) {
            self.len = count;
            self.set(to, axis.draws(to.domain, count, random)?)?;
        }
        Ok(self)
    }
}
