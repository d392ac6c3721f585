//! A specification as the command that runs it.

use super::{Argument, Spec};
use crate::option_spelling::{flag, shell_word};
use crate::source::Input;

impl Spec {
    /// The command that runs it, on any back end, quoted for a POSIX shell. A table in memory is
    /// shown as `DATA`.
    pub fn command(&self) -> String {
        let kind = if self.ensemble.is_some() { "ensemble" } else { "sweep" };
        let mut words = vec!["manyfit".into(), kind.into(), input_words(&self.input)];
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
