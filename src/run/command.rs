//! A specification as the command that runs it.

use std::fmt::Display;

use super::spec::{Modelling, Spec};
use crate::features::scale::Scale;
use crate::grid::Shard;
use crate::source::Input;

/// A flag, and its value if it takes one.
pub type Flag = (&'static str, Option<String>);

#[derive(Default)]
struct Flags(Vec<Flag>);

impl Flags {
    fn each(&mut self, flag: &'static str, values: impl IntoIterator<Item = impl Display>) {
        self.0.extend(values.into_iter().map(|value| (flag, Some(value.to_string()))));
    }

    fn changed<T: Display + PartialEq>(&mut self, flag: &'static str, value: T, default: T) {
        self.each(flag, (value != default).then_some(value));
    }

    fn switch(&mut self, flag: &'static str, on: bool) {
        self.0.extend(on.then_some((flag, None)));
    }
}

impl Spec {
    /// The flags that differ from their defaults, apart from `--rows` and `--backend`.
    pub(crate) fn flags(&self) -> Vec<Flag> {
        let (mut flags, Self { columns, text, terms, .. }) = (Flags::default(), self);
        flags.each("--target", &columns.targets);
        flags.each("--features", &columns.features);
        flags.each("--drop", &columns.drop);
        flags.each("--one-hot", &columns.one_hot);
        flags.each("--classes", &columns.classes);
        flags.each("--weight", &columns.weight);
        if let (Some(own), plain) = (&self.ensemble, Modelling::default()) {
            flags.each("--state", &own.state);
            flags.each("--action", &own.action);
            flags.each("--next-state", &own.next_state);
            flags.each("--reward", &own.reward);
            flags.each("--episode", &own.episode);
            flags.each("--ends", &own.ends);
            flags.each("--angles", &own.angles);
            flags.changed("--heads", own.heads, plain.heads);
            flags.switch("--no-bootstrap", !own.bootstrap);
            flags.each("--early-stop", own.patience);
            flags.each("--elites", own.elites);
            flags.changed("--validation", own.validation, plain.validation);
            flags.changed("--horizon", own.horizon, plain.horizon);
            flags.changed("--rollouts", own.rollouts, plain.rollouts);
        }
        flags.each(
            "--lags",
            columns.lags.iter().map(|own| format!("{}={}-{}", own.column, own.first, own.last)),
        );
        flags.each("--poly", terms.degree);
        flags.each("--poly-of", &terms.of);
        flags.each("--fourier", terms.fourier);
        flags.each("--length-scale", terms.length_scale);
        flags.each("--delimiter", text.delimiter);
        flags.each("--decimal", text.decimal_comma.map(|comma| if comma { ',' } else { '.' }));
        flags.each("--skip-lines", text.skip_lines);
        flags.switch("--header", text.header == Some(true));
        flags.switch("--no-header", text.header == Some(false));
        flags.each("--missing", &text.missing);
        flags.each("--encoding", &text.encoding);
        flags.switch("--keep-order", text.keep_order);
        flags.each("--burn-in", self.burn_in);
        flags.each("--holdout", self.holdout);
        flags.each("--loss", self.loss.map(|loss| loss.name()));
        flags.changed("--scale", self.scale.name(), Scale::Auto.name());
        flags.switch("--no-intercept", !self.intercept);
        flags.each("--learner", (!self.learners.is_empty()).then(|| self.learners.join(",")));
        flags.each("-p", &self.axes);
        flags.each("--random", self.random);
        flags.changed("--seed", self.seed, 0);
        flags.each("--settings", &self.settings);
        flags.changed("--shard", self.shard, Shard::WHOLE);
        flags.each("--trace", &self.trace);
        flags.0
    }

    /// The command that runs it, quoted for a POSIX shell. A table in memory is shown as `DATA`.
    pub fn command(&self) -> String {
        let input = match &self.input {
            Input::File(_) | Input::Files(_) => String::new(),
            Input::Stream(stream) => format!("stream:{stream}"),
            Input::Pendulum(own) => format!(
                "stream:pendulum,rows={},mass={},noise={},seed={}",
                own.rows, own.mass, own.noise, own.seed
            ),
            Input::Frame(_) => "DATA".into(),
        };
        let paths: Vec<String> =
            self.input.paths().iter().map(|path| quote(&path.to_string_lossy())).collect();
        let rows = self.rows.as_ref().map(|rows| match rows.end {
            u64::MAX => format!("{}:", rows.start),
            end => format!("{}:{end}", rows.start),
        });
        let mut command = format!(
            "manyfit {} {}",
            if self.ensemble.is_some() { "ensemble" } else { "sweep" },
            if paths.is_empty() { quote(&input) } else { paths.join(" ") }
        );
        for (flag, value) in rows.map(|rows| ("--rows", Some(rows))).into_iter().chain(self.flags())
        {
            command += &match value {
                Some(value) if value.starts_with('-') => format!(" {flag}={}", quote(&value)),
                Some(value) => format!(" {flag} {}", quote(&value)),
                None => format!(" {flag}"),
            };
        }
        command
    }
}

fn quote(word: &str) -> String {
    // The library would also quote the `=` and `,` that nearly every value has.
    let plain = |letter: char| letter.is_ascii_alphanumeric() || "=,:/._+-".contains(letter);
    if word.starts_with(|letter| plain(letter) && letter != '=') && word.chars().all(plain) {
        return word.into();
    }
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into_owned()
}
