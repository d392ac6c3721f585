//! A folder of Parquet files as one table, as Spark, Dask, pandas and Polars write it.

use std::path::Path;

use percent_encoding::percent_decode_str;
use walkdir::{DirEntry, WalkDir};

use crate::error::{AtPath, Result, fail, listed};
use crate::source::byte_source::ByteSource;
use crate::source::table::Table;
use crate::source::{Kind, OpenOptions, concatenation};

/// A column that a folder named `name=value` gives to all the rows under it.
#[derive(Clone)]
pub struct PartitionColumn {
    pub name: String,
    pub value: String,
}

/// The parts are read in natural order, so `part.2` comes before `part.10`.
pub fn open_folder(folder: &Path, options: &OpenOptions) -> Result<Table> {
    let shown = folder.display().to_string();
    let name = |entry: &DirEntry| entry.file_name().to_string_lossy().into_owned();
    if folder.join("_delta_log").exists() {
        fail!(Data, "{shown} is a Delta table, which is not read; save it as Parquet");
    }
    let entries = WalkDir::new(folder)
        .follow_links(true)
        .sort_by(move |one, other| natord::compare(&name(one), &name(other)))
        .into_iter()
        // Writers keep their own records in files such as `_SUCCESS` and `.part-0.crc`.
        .filter_entry(|entry| {
            entry.depth() == 0 || !name(entry).starts_with(['.', '_']) || name(entry).contains('=')
        });
    let mut parts = Vec::new();
    let mut others = Vec::new();
    for entry in entries {
        let entry = entry.at(folder)?;
        if !entry.file_type().is_file() {
            continue;
        }
        let bytes = ByteSource::open(entry.path(), options)?;
        if name(&entry).ends_with(".parquet") || bytes.starts_with(b"PAR1")? {
            let within = entry.path().strip_prefix(folder).ok().and_then(Path::parent);
            let partition = within.map(partition_columns).unwrap_or_default();
            parts.push(super::open_file(bytes, &options.text, &partition)?);
        } else {
            others.push(name(&entry));
        }
    }
    if parts.is_empty() {
        fail!(Data, "{shown} is a folder without Parquet files; name the files to read");
    }
    // A partition's values may be numbers in the first folders and words in later ones.
    let texts = parts.iter().flat_map(|part| &part.columns);
    let texts: Vec<_> =
        texts.filter(|column| matches!(column.kind, Kind::Text(_))).cloned().collect();
    let mut table = concatenation::join(parts)?;
    for column in &mut table.columns {
        if let Some(text) = texts.iter().find(|text| text.name == column.name) {
            column.kind = text.kind.clone();
        }
    }
    table.name = shown;
    if !others.is_empty() {
        table.notes.push(format!("left out the files {}, which are not Parquet", listed(&others)));
    }
    Ok(table)
}

fn partition_columns(folders: &Path) -> Vec<PartitionColumn> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let columns = folders.iter().filter_map(|folder| {
        let (name, value) = folder.to_str()?.split_once('=')?;
        let value = if value == "__HIVE_DEFAULT_PARTITION__" { "" } else { value };
        Some(PartitionColumn { name: decode(name), value: decode(value) })
    });
    columns.collect()
}
