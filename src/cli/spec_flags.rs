//! The flags that make a specification, which come from the list of its options.

use std::marker::PhantomData;

use clap::builder::{PossibleValuesParser, ValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::option_spelling::{flag, for_command};
use crate::spec::{Argument, Modelling, Scope, Spec, SpecOption};

/// Which options a command has.
pub trait OptionSet {
    /// The specification that no flag has changed.
    fn plain_spec() -> Spec {
        Spec::default()
    }

    fn has(_: &SpecOption) -> bool {
        true
    }
}

pub struct OfSweep;
pub struct OfEnsemble;
/// Only the options for reading an input.
pub struct OfReader;

impl OptionSet for OfSweep {}

impl OptionSet for OfEnsemble {
    fn plain_spec() -> Spec {
        Spec { ensemble: Some(Modelling::default()), ..Spec::default() }
    }
}

impl OptionSet for OfReader {
    fn has(option: &SpecOption) -> bool {
        option.scope == Scope::Reading
    }
}

pub struct SpecFlags<S> {
    /// Without its input.
    pub spec: Spec,
    /// The names of the options that were given.
    pub given: Vec<&'static str>,
    set: PhantomData<S>,
}

/// Whether each flag of a switch turns it on. Only those that change its default exist.
fn switch_positions(option: &SpecOption) -> Vec<bool> {
    [true, false].into_iter().filter(|&on| option.default() != [Argument::Switch(on)]).collect()
}

fn long_name(option: &SpecOption, on: bool) -> String {
    format!("{}{}", if on { "" } else { "no-" }, option.name.replace('_', "-"))
}

fn arguments(option: &'static SpecOption) -> Vec<Arg> {
    let named = |on| {
        Arg::new(long_name(option, on)).long(long_name(option, on)).help_heading(option.heading)
    };
    if option.value_name.is_empty() {
        let positions = switch_positions(option);
        let switch = |&on: &bool| {
            let other = positions.contains(&!on).then(|| long_name(option, !on));
            named(on).action(ArgAction::SetTrue).help(option.help).conflicts_with_all(other)
        };
        return positions.iter().map(switch).collect();
    }
    // A value is tried at once, so that a bad one is reported as a bad flag.
    let parser: ValueParser = match option.choices() {
        [] => ValueParser::new(|text: &str| {
            let tried = option.put(&mut Spec::default(), &Argument::Text(text.into()));
            tried.map(|()| text.to_string()).map_err(|error| for_command(&error.to_string()))
        }),
        choices => PossibleValuesParser::new(choices).into(),
    };
    let default =
        option.default().first().map(|value| format!(" [default: {value}]")).unwrap_or_default();
    let mut argument = named(true)
        .value_name(option.value_name)
        .value_parser(parser)
        .help(format!("{}{default}", option.help))
        .action(if option.is_list() { ArgAction::Append } else { ArgAction::Set })
        .allow_hyphen_values(["classes", "missing"].contains(&option.name))
        .short((flag(option.name, true, None) == "-p").then_some('p'));
    if let Some(bare) = option.bare_value() {
        argument = argument.num_args(0..=1).default_missing_value(bare.to_string());
    }
    vec![argument]
}

impl<S: OptionSet> Args for SpecFlags<S> {
    fn augment_args(command: Command) -> Command {
        command.args(S::plain_spec().options().filter(|option| S::has(option)).flat_map(arguments))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<S: OptionSet> FromArgMatches for SpecFlags<S> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self { spec: S::plain_spec(), given: Vec::new(), set: PhantomData };
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for option in self.spec.options().filter(|option| S::has(option)) {
            let is_given = |&on: &bool| {
                matches.value_source(&long_name(option, on)) == Some(ValueSource::CommandLine)
            };
            let values: Vec<Argument> = if option.value_name.is_empty() {
                let given = switch_positions(option).into_iter().filter(is_given);
                given.map(Argument::Switch).collect()
            } else {
                let given = matches.get_many(&long_name(option, true)).unwrap_or_default();
                given.cloned().map(Argument::Text).collect()
            };
            self.given.extend((!values.is_empty()).then_some(option.name));
            let set = self.spec.set(option.name, &values, &[]);
            set.map_err(|error| clap::Error::raw(clap::error::ErrorKind::InvalidValue, error))?;
        }
        Ok(())
    }
}
