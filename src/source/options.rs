//! What a user or a caller can say about how an input is read.

use serde::{Deserialize, Serialize};

use super::{Patience, StopSignal};

/// Overrides for what is otherwise worked out from an input's first rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TextOptions {
    /// The ASCII character between cells. A space stands for any run of spaces.
    pub delimiter: Option<char>,
    /// Whether the first row holds names.
    pub header: Option<bool>,
    /// Lines above the table.
    pub skip_lines: Option<usize>,
    /// Whether numbers are written as 0,5.
    pub decimal_comma: Option<bool>,
    /// More spellings of a missing cell in any format, such as `-999`. Numbers match by value.
    #[serde(default)]
    pub missing: Vec<String>,
    /// The encoding of text that is neither UTF-8 nor marked as UTF-16, such as `windows-1252`.
    #[serde(default)]
    pub encoding: Option<String>,
    /// Whether to read the rows as they stand, even if their dates show the newest first.
    #[serde(default)]
    pub keep_order: bool,
    /// Whether the time 01/02/2020 is in February.
    #[serde(default)]
    pub day_first: Option<bool>,
}

/// How to open an input.
#[derive(Clone, Debug, Default)]
pub(crate) struct OpenOptions {
    pub text: TextOptions,
    /// The columns of an earlier file, which a sparse format may leave unmentioned.
    pub known_columns: Vec<String>,
    /// Whether each row must line up with a line of output, as in `predict`. A line of text whose
    /// cells are all empty is then a row.
    pub keep_empty_rows: bool,
    pub stop: StopSignal,
    pub patience: Patience,
}

impl From<&TextOptions> for OpenOptions {
    fn from(text: &TextOptions) -> Self {
        Self { text: text.clone(), ..Self::default() }
    }
}
