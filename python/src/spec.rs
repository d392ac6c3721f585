//! Python's keywords as a specification.

use manyfit::data::Lags;
use manyfit::options::{Argument, Modelling};
use manyfit::search::{Axis, FAMILIES};
use manyfit::{Loss, Spec};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::raise;

/// One value of an option, as `_options.py` hands it over.
#[derive(FromPyObject)]
enum OptionValue {
    Switch(bool),
    Number(f64),
    Text(String),
    Lags(String, usize, usize),
    Rows(u64, u64),
}

impl From<OptionValue> for Argument {
    fn from(value: OptionValue) -> Self {
        match value {
            OptionValue::Switch(on) => Self::Switch(on),
            OptionValue::Number(number) => Self::Number(number),
            OptionValue::Text(text) => Self::Text(text),
            OptionValue::Lags(column, first, last) => Self::Lags(Lags { column, first, last }),
            OptionValue::Rows(start, end) => Self::Rows(start..end),
        }
    }
}

/// The values of one setting.
#[derive(FromPyObject)]
enum SettingValues<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    /// As the command takes them, such as `log:1e-3:1:10`.
    Text(String),
    Words(Vec<String>),
}

/// Python's `Keywords`.
#[derive(FromPyObject)]
pub struct Keywords<'py> {
    is_ensemble: bool,
    options: Vec<(String, Vec<OptionValue>)>,
    settings: Vec<(String, SettingValues<'py>)>,
}

impl Keywords<'_> {
    pub fn has(&self, option: &str) -> bool {
        self.options.iter().any(|(name, _)| name == option)
    }

    /// The specification, without an input.
    pub fn spec(self) -> PyResult<Spec> {
        let mut spec =
            Spec { ensemble: self.is_ensemble.then(Modelling::default), ..Spec::default() };
        for (name, values) in self.options {
            let arguments: Vec<Argument> = values.into_iter().map(Argument::from).collect();
            spec.set(&name, &arguments, &setting_names()).map_err(raise)?;
        }
        for (name, values) in self.settings {
            spec.built_axes.push(match values {
                SettingValues::Numbers(numbers) => Axis::of_numbers(&name, numbers.as_slice()?),
                SettingValues::Text(text) => format!("{name}={text}").parse().map_err(raise)?,
                SettingValues::Words(words) => Axis::new(&name, words),
            });
        }
        Ok(spec)
    }
}

/// The name of every setting of every learner.
#[pyfunction]
pub fn setting_names() -> Vec<&'static str> {
    let settings = FAMILIES
        .iter()
        .flat_map(|family| Loss::ALL.into_iter().flat_map(|loss| family.settings(loss)));
    let mut names: Vec<&str> = settings.flat_map(|setting| setting.names()).collect();
    names.extend(["feature_set", "sharing"]);
    names.sort_unstable();
    names.dedup();
    names
}

/// The name and the help of each option that is a keyword.
#[pyfunction]
pub fn option_help(is_ensemble: bool) -> Vec<(&'static str, String)> {
    let spec = Spec { ensemble: is_ensemble.then(Modelling::default), ..Spec::default() };
    let options = spec.options().filter(|option| option.name != "param");
    let described = options.map(|option| match &option.default()[..] {
        // The help of such a switch says what turning it off does.
        [Argument::Switch(true)] => (option.name, format!("If False: {}", option.help)),
        [Argument::Switch(false)] | [] => (option.name, option.help.into()),
        [default, ..] => (option.name, format!("{} [default: {default}]", option.help)),
    });
    described.collect()
}

/// The name and the help of each setting, with the families that have it.
#[pyfunction]
pub fn setting_help(is_ensemble: bool) -> Vec<(&'static str, String)> {
    let losses: &[Loss] = if is_ensemble { &[Loss::Squared] } else { &Loss::ALL };
    let mut settings: Vec<(&str, &str, Vec<&str>)> = Vec::new();
    for family in FAMILIES.iter() {
        let suitable = losses.iter().filter(|loss| family.losses.contains(loss));
        for setting in suitable.flat_map(|&loss| family.settings(loss)) {
            match settings
                .iter_mut()
                .find(|known| (known.0, known.1) == (setting.name, setting.help))
            {
                Some((.., families)) if families.contains(&family.name) => {}
                Some((.., families)) => families.push(family.name),
                None => settings.push((setting.name, setting.help, vec![family.name])),
            }
        }
    }
    settings.sort_by_key(|setting| setting.0);
    settings
        .into_iter()
        .map(|(name, help, families)| (name, format!("{help} ({})", families.join(", "))))
        .collect()
}
