//! Every option of a specification, listed once. The command makes its flags from this list and
//! Python its keywords, and printed commands, resuming and merging read a specification through it.

use bytemuck::TransparentWrapper;

use super::option_values::{Argument, DecimalMark, Field};
use super::{Modelling, Spec};
use crate::columns::selection::Lags;
use crate::error::{Result, fail, unknown};

/// Which kinds of run have an option.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// Both kinds, and whatever else reads an input.
    Reading,
    /// Both kinds.
    Both,
    /// Only sweeps.
    Sweep,
    /// Only ensembles.
    Ensemble,
}

/// One field of a [`Spec`], by the name that every interface knows it by.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SpecOption {
    /// With underscores.
    pub name: &'static str,
    /// What help calls its value; empty for a switch.
    pub value_name: &'static str,
    /// What it does, in a line.
    pub help: &'static str,
    /// Which kinds of run have it.
    pub scope: Scope,
    /// Its section of the help.
    pub heading: &'static str,
    field: fn(&mut Spec) -> &mut dyn Field,
}

/// Options whose text is split at commas. Columns are split later, since a name may hold a comma.
const COMMA_SEPARATED: [&str; 5] = ["season", "classes", "learner", "trace", "missing"];

/// Each entry is `name "VALUE" => field, "help";`, and a switch has no value.
macro_rules! options {
    ($([$scope:ident, $heading:literal] $($name:ident $($value:literal)? => $field:expr, $help:literal;)*)*) => {
        /// Every option.
        static OPTIONS: &[SpecOption] = &[$($(SpecOption {
            name: stringify!($name),
            value_name: concat!($($value)?),
            help: $help,
            scope: Scope::$scope,
            heading: $heading,
            field: $field,
        },)*)*];
    };
}

fn modelling(spec: &mut Spec) -> &mut Modelling {
    spec.ensemble.get_or_insert_default()
}

options! {
    [Sweep, "Columns"]
    target "COLUMNS" => |spec| &mut spec.columns.targets, "The column to predict; several for a numeric target";
    features "COLUMNS" => |spec| &mut spec.columns.features,
        "The features [default: every other numeric column, or none if there are lags]";
    drop "COLUMNS" => |spec| &mut spec.columns.drop, "Columns that are not features";
    one_hot "COLUMNS" => |spec| &mut spec.columns.one_hot, "Columns with a feature for each of their values";
    encode "COLUMNS" => |spec| &mut spec.columns.encode,
        "Columns with many values, which become statistics of each value's earlier targets";
    classes "LABELS" => |spec| &mut spec.columns.classes, "The target's classes, where they cannot all be read ahead";
    weight "COLUMN" => |spec| &mut spec.columns.weight, "A column with each row's weight in learning and in the scores";

    [Sweep, "Time and series"]
    time "COLUMN" => |spec| &mut spec.columns.time,
        "Dates, times or numbers that order the rows, or DATE,HOUR. Lags, delays and horizons then count its steps";
    horizon "STEPS" => |spec| &mut spec.horizon, "Predicts each row from what was known this many steps before it";
    known "COLUMNS" => |spec| &mut spec.columns.known, "Features that are known ahead of a horizon, such as prices or holidays";
    season "STEPS" => |spec| &mut spec.seasons, "The steps in each season [default: a day, a week or a year, from the dates]";
    series "COLUMN" => |spec| &mut spec.columns.series,
        "Names each row's series. Lags, delays, burn-in, scales and baselines stay within each";

    [Ensemble, "Columns"]
    state "COLUMNS" => |spec| &mut modelling(spec).state, "The state [default: observations]";
    action "COLUMNS" => |spec| &mut modelling(spec).action, "The action [default: actions, if there are any]";
    next_state "COLUMNS" => |spec| &mut modelling(spec).next_state,
        "The next state [default: next_observations, or else the next row's state]";
    reward "COLUMN" => |spec| &mut modelling(spec).reward,
        "A reward to predict too [default: rewards, beside observations]";
    episode "COLUMN" => |spec| &mut modelling(spec).episode, "A column that changes at each reset";
    ends "COLUMNS" => |spec| &mut modelling(spec).ends,
        "Columns that are true in an episode's last row [default: terminals, timeouts, dones, terminations, truncations]";
    angles "COLUMNS" => |spec| &mut modelling(spec).angles,
        "Parts of the state that are in radians, and go in as sine and cosine";
    discrete "COLUMNS" => |spec| &mut modelling(spec).discrete,
        "Parts of the action that number a choice, and go in one-hot [default: actions, if it is one column of 3 to 32 choices]";
    envs "N" => |spec| &mut modelling(spec).environments,
        "Environments that take turns, a row each [default: found from the rows]";
    keep_jumps => |spec| &mut modelling(spec).keep_jumps, "Learns the steps that look like resets with no mark";

    [Both, "Columns"]
    lags "COLUMN=A-B" => |spec| &mut spec.columns.lags, "Adds a column at lags A to B as features, or at a list of them, as in y=1-3,24";
    poly "DEGREE" => |spec| &mut spec.terms.degree, "Adds all products of features up to this degree";
    poly_of "COLUMNS" => |spec| &mut spec.terms.of,
        "Products of only these columns, or of COLUMN=A-B for some of its lags";
    fourier "N" => |spec| &mut spec.terms.fourier, "Adds this many random Fourier features";
    length_scale "L" => |spec| &mut spec.terms.length_scale,
        "The Fourier features' length scale, in standard deviations [default: the root of the number of features]";

    [Both, "Rows"]
    rows "A:B" => |spec| &mut spec.rows, "Data rows from A up to but not including B, counted from 0";
    burn_in "N" => |spec| &mut spec.burn_in,
        "Rows learned from but not scored [default: 100 for a sweep, 1,000 for an ensemble, or a fifth; plus a sweep's delay]";
    holdout "SHARE" => |spec| &mut spec.holdout, "Scores only this last share of the rows, and never learns from it";

    [Sweep, "Rows"]
    delay "N" => |spec| &mut spec.delay, "A target is known N rows late: to the learners, its own lags and the baselines";
    scale "SCALE" => |spec| &mut spec.scale, "How rows are scaled";

    [Sweep, "Learners"]
    loss "LOSS" => |spec| &mut spec.loss,
        "What the learners minimise [default: logistic or softmax for a text or two-valued target, else squared]";
    mixture => |spec| &mut spec.mixture, "Whether to score a mixture of the leaders, as the default grid does";
    intercept => |spec| &mut spec.intercept, "Leaves out the constant last feature";

    [Both, "Learners"]
    learner "NAMES" => |spec| &mut spec.learners,
        "Families of learners [default: every suitable one; for an ensemble, rls and mlp]";
    param "NAME=VALUES" => |spec| &mut spec.axes,
        "A setting's values: a,b,c or lin:A:B:N or log:A:B:N. Several form a grid";
    random "N" => |spec| &mut spec.random, "Draws N learners of each family from the ranges, in place of their grid";
    seed "N" => |spec| &mut spec.seed,
        "Seeds everything random: first weights, shuffles, replay, bootstraps, Fourier features and draws of settings";
    settings "FILE" => |spec| &mut spec.settings, "A table with a learner in each row and a setting in each column";
    rank_by "SCORE" => |spec| &mut spec.rank_by,
        "The score in summary.csv that chooses the winner, and that the findings follow [default: the loss's own, or scaled_mae]";
    shard "I/N" => |spec| &mut spec.shard, "Runs part I of N of the grid, counted from 0, to be merged later";

    [Ensemble, "Ensembles"]
    heads "N" => |spec| &mut modelling(spec).heads, "Heads for each setting";
    bootstrap => |spec| &mut modelling(spec).bootstrap, "Every head learns every transition once";
    early_stop "EPOCHS" => |spec| &mut modelling(spec).patience,
        "Stops after this many epochs without progress, 5 if no number follows, and keeps each head's best weights";
    elites "N" => |spec| &mut modelling(spec).elites, "Predicts with only this many of the best heads";
    validation "SHARE" => |spec| &mut modelling(spec).validation,
        "The share of the training set that judges early stopping and elites";
    horizon "N" => |spec| &mut modelling(spec).horizon, "Steps in the rollouts that are scored";
    rollouts "N" => |spec| &mut modelling(spec).rollouts, "How many rollouts are scored";
    test "FILE" => |spec| &mut modelling(spec).tests,
        "Transitions that are scored during training and never learned, in tests.csv. It may be repeated";

    [Sweep, "Output"]
    trace "LEARNERS" => |spec| &mut spec.trace, "Records these learners' weights over time, in traces.npy";

    [Both, "Hardware"]
    backend "BACKEND" => |spec| &mut spec.backend, "Where the learners run; a resumed run stays where it was";

    [Reading, "Reading, where the guess is wrong"]
    delimiter "CHARACTER" => |spec| &mut spec.text.delimiter, "The character between cells, or tab or space";
    decimal "MARK" => |spec| DecimalMark::wrap_mut(&mut spec.text.decimal_comma), "The decimal mark";
    skip_lines "N" => |spec| &mut spec.text.skip_lines, "Lines above the table";
    header => |spec| &mut spec.text.header, "Whether the first row holds names";
    missing "VALUES" => |spec| &mut spec.text.missing, "More spellings of a missing cell, such as -999";
    encoding "NAME" => |spec| &mut spec.text.encoding,
        "The text's encoding, such as windows-1252 [default: UTF-8, or UTF-16 if it is marked]";
    day_first => |spec| &mut spec.text.day_first, "Whether 01/02/2020 is the first of February";
    keep_order => |spec| &mut spec.text.keep_order, "Reads the rows as they stand, even if their dates show the newest first";
}

impl SpecOption {
    /// Its value unless one is given; nothing if it has none.
    pub fn default(&self) -> Vec<Argument> {
        (self.field)(&mut Spec::default()).get()
    }

    /// Whether it takes several values.
    pub fn is_list(&self) -> bool {
        (self.field)(&mut Spec::default()).is_list()
    }

    /// The words that it takes, if it takes only some.
    pub fn choices(&self) -> &'static [&'static str] {
        (self.field)(&mut Spec::default()).choices()
    }

    /// The value that it has when it is given without one.
    pub fn bare_value(&self) -> Option<Argument> {
        (self.name == "early_stop").then_some(Argument::Number(5.0))
    }

    /// Sets it in `spec`, or adds to it if it is a list.
    pub fn put(&self, spec: &mut Spec, argument: &Argument) -> Result<()> {
        let arguments = match (argument, self.bare_value()) {
            (Argument::Switch(on), Some(bare)) => on.then_some(bare).into_iter().collect(),
            (Argument::Text(text), _) if COMMA_SEPARATED.contains(&self.name) => {
                text.split(',').map(|part| Argument::Text(part.into())).collect()
            }
            (Argument::Text(text), _)
                if self.name == "lags"
                    && let Some(lags) = text
                        .rsplit_once('=')
                        .and_then(|(column, lags)| Lags::list(column, lags)) =>
            {
                lags.into_iter().map(Argument::Lags).collect()
            }
            _ => vec![argument.clone()],
        };
        for argument in arguments {
            if let Err(expected) = (self.field)(spec).put(&argument) {
                fail!(Invalid, "`{}` takes {expected}, not {:?}", self.name, argument.to_string());
            }
        }
        Ok(())
    }
}

impl Spec {
    /// The options that this kind of run has.
    pub fn options(&self) -> impl Iterator<Item = &'static SpecOption> + use<> {
        let other_kind = if self.ensemble.is_some() { Scope::Sweep } else { Scope::Ensemble };
        OPTIONS.iter().filter(move |option| option.scope != other_kind)
    }

    /// Gives the option `name` these values. `also_known` are other names that the caller takes,
    /// which are suggested if there is no such option.
    pub fn set(&mut self, name: &str, arguments: &[Argument], also_known: &[&str]) -> Result<()> {
        let Some(option) = self.options().find(|option| option.name == name) else {
            if OPTIONS.iter().any(|option| option.name == name) {
                let kind = if self.ensemble.is_some() { "sweeps" } else { "ensembles" };
                fail!(Invalid, "`{name}` is an option of {kind} only");
            }
            let names = self.options().map(|option| option.name);
            return Err(unknown(
                "option or setting",
                name,
                names.chain(also_known.iter().copied()),
            ));
        };
        if arguments.len() > 1 && !option.is_list() {
            fail!(Invalid, "`{name}` takes one value, not {}", arguments.len());
        }
        arguments.iter().try_for_each(|argument| option.put(self, argument))
    }

    /// The values of one of its options.
    pub fn get(&self, option: &SpecOption) -> Vec<Argument> {
        if option.name == "param"
            && let Ok(axes) = self.all_axes()
        {
            return axes.into_iter().map(Argument::Axis).collect();
        }
        (option.field)(&mut self.clone()).get()
    }

    /// The first of the options named by `compared` in which `other` differs from it.
    pub(crate) fn differing_option(
        &self,
        other: &Self,
        compared: impl Fn(&str) -> bool,
    ) -> Option<&'static str> {
        let mut options = self.options().filter(|option| compared(option.name));
        options.find(|option| self.get(option) != other.get(option)).map(|option| option.name)
    }
}
