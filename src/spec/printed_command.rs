//! A specification as the command that runs it.

use std::ops::Range;

use super::{Argument, Spec};
use crate::option_spelling::{flag, shell_word};
use crate::source::Input;

impl Spec {
    /// The command that runs it, on any back end, quoted for a POSIX shell. A table in memory is
    /// shown as `DATA`.
    pub fn command(&self) -> String {
        let mut words = vec![self.command_for(&self.input)];
        for option in self.options().filter(|option| option.name != "backend") {
            let arguments = self.get(option);
            if arguments != option.default() {
                words.extend(arguments.iter().map(|argument| match argument {
                    Argument::Switch(on) => flag(option.name, *on, None),
                    value => flag(option.name, true, Some(&value.to_string())),
                }));
            }
        }
        words.join(" ")
    }

    fn command_for(&self, input: &Input) -> String {
        let kind = if self.ensemble.is_some() { "ensemble" } else { "sweep" };
        format!("manyfit {kind} {}", input_words(input))
    }
}

/// A run, and the inputs and rows that it is then resumed on.
pub(crate) struct Rerun {
    pub spec: Spec,
    pub later: Vec<(Input, Range<u64>)>,
}

impl Rerun {
    /// One line for a POSIX shell, in which only the last command prints results.
    pub fn command(&self) -> String {
        if self.later.is_empty() {
            return self.spec.command();
        }
        let mut line = format!("run=$(mktemp -d) && {} --out \"$run\"", self.spec.command());
        for (input, rows) in &self.later {
            let command = self.spec.command_for(input);
            let rows = Argument::Rows(rows.clone());
            line += &format!(" > /dev/null && {command} --rows {rows} --resume \"$run\"");
        }
        line
    }
}

fn input_words(input: &Input) -> String {
    let path_word = |path: &std::path::PathBuf| {
        let path = path.to_string_lossy();
        let would_mislead = path.starts_with("stream:") || path.starts_with('-') && path != "-";
        shell_word(&format!("{}{path}", if would_mislead { "./" } else { "" }))
    };
    match input {
        Input::File(path) => path_word(path),
        Input::Files(paths) => paths.iter().map(path_word).collect::<Vec<_>>().join(" "),
        Input::Stream(stream) => format!("stream:{stream}"),
        Input::Pendulum(pendulum) => format!(
            "stream:pendulum,rows={},mass={},noise={},seed={}",
            pendulum.rows, pendulum.mass, pendulum.noise, pendulum.seed
        ),
        Input::Frame(_) => "DATA".into(),
    }
}
