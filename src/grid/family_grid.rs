//! Consecutive learners of one family, held setting by setting.

use rand::RngExt;

use crate::error::{Result, fail};
use crate::learners::Family;
use crate::settings::{Axis, Domain, Role, Setting, SettingValues, Settings};
use crate::task::Task;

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
    pub fn new(family: &'static Family, task: &Task) -> Self {
        let declared = [family.settings(task.loss), super::structures::settings(task)].concat();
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
        let mut given = self.declared.iter().zip(&self.columns);
        let one_group = given.all(|(setting, column)| {
            setting.role == Role::Data || *column == SettingValues::Default
        });
        let rows = if one_group { 1 } else { self.len };
        (0..rows).any(|row| self.settings(row).applies(index))
    }

    pub fn destination(&self, name: &str) -> Option<Destination> {
        self.declared.iter().enumerate().find_map(|(index, setting)| match setting.alias {
            Some(alias) if alias.name == name => {
                Some(Destination { index, domain: alias.domain, convert: alias.convert })
            }
            _ if setting.name != name => None,
            _ => Some(Destination { index, domain: setting.domain, convert: |value| value }),
        })
    }

    /// The axes that this family has.
    fn axes_of_family<'a>(&self, axes: &'a [Axis]) -> Vec<(&'a Axis, Destination)> {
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
        self.axes_of_family(axes).iter().map(|(axis, _)| Ok(axis.len()? as f64)).product()
    }

    /// Every combination, with the last axis varying fastest.
    pub fn product(mut self, axes: &[Axis]) -> Result<Self> {
        let axes = self.axes_of_family(axes);
        let values =
            axes.iter().map(|(axis, to)| axis.values(to.domain)).collect::<Result<Vec<_>>>()?;
        self.len = values.iter().map(Vec::len).product();
        // An axis moves to its next value once in each period of rows.
        let mut period = self.len;
        let mut periods = Vec::new();
        for ((_, to), values) in axes.iter().zip(&values) {
            period /= values.len();
            self.set(*to, (0..self.len).map(|row| values[row / period % values.len()]))?;
            periods.push(period);
        }
        // Where a setting has no effect, only its first value makes a learner.
        let mut kept = vec![true; self.len];
        for (((_, to), values), period) in axes.iter().zip(&values).zip(periods) {
            for (row, kept) in kept.iter_mut().enumerate() {
                *kept &= self.settings(row).applies(to.index) || row / period % values.len() == 0;
            }
        }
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
        for (axis, to) in self.axes_of_family(axes) {
            self.len = count;
            self.set(to, axis.draws(to.domain, count, random)?)?;
        }
        Ok(self)
    }
}
