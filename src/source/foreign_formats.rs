//! Names the text formats that are not read, which could otherwise pass for delimited text.

use std::io::{BufRead, BufReader, Read};

use super::TextOptions;
use super::byte_source::ByteSource;
use super::cell_syntax::bare_number;
use super::table::Pass;
use crate::error::{Result, fail};

/// Fails if the first line that is not a comment shows such a format. A user who says where the
/// table starts, or what separates its cells, is believed.
pub fn refuse(bytes: &ByteSource, options: &TextOptions) -> Result<()> {
    if options.skip_lines.is_some() || options.delimiter.is_some() {
        return Ok(());
    }
    let lines = BufReader::new(bytes.text(Pass::LookAhead)?.take(1 << 18)).split(b'\n');
    let is_content = |line: &Vec<u8>| !matches!(line.trim_ascii(), [] | [b'%', ..]);
    let first = lines.map_while(|line| line.ok()).find(is_content).unwrap_or_default();
    let first = String::from_utf8_lossy(first.trim_ascii()).to_lowercase();
    let format = if first.starts_with("@relation") {
        "ARFF"
    } else if is_json(&first) {
        "JSON or JSON lines"
    } else if is_vowpal_wabbit(&first) {
        "in Vowpal Wabbit's format"
    } else {
        return Ok(());
    };
    fail!(Data, "{} is {format}, which is not read; save it as CSV or Parquet", bytes.name())
}

fn is_json(line: &str) -> bool {
    // A document may go on past its first line.
    let parsed = serde_json::from_str::<serde::de::IgnoredAny>(line);
    line.starts_with(['{', '[']) && parsed.err().is_none_or(|error| error.is_eof())
}

/// A label, a bar, and features such as `price:0.23`, perhaps in a namespace such as `|house`.
fn is_vowpal_wabbit(line: &str) -> bool {
    let Some((label, features)) = line.split_once('|') else { return false };
    let is_number = |word: &str| bare_number(word.as_bytes(), false).is_some();
    let is_feature = |word: &str| word.split_once(':').is_some_and(|(_, value)| is_number(value));
    let words: Vec<&str> = features.split_whitespace().collect();
    let has_label = label.split([' ', ':']).next().is_some_and(is_number) && label.ends_with(' ');
    let has_namespace = features.starts_with(char::is_alphabetic) && words.len() > 1;
    let has_named_feature =
        words.iter().any(|word| word.starts_with(char::is_alphabetic) && is_feature(word));
    let has_only_features = words.len() > 1 && words.iter().all(|word| is_feature(word));
    (has_label && has_namespace)
        || (has_label || label.is_empty()) && (has_named_feature || has_only_features)
}
