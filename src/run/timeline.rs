//! Reads ahead for how a table's rows follow each other: the spacing of its times, its seasons, and
//! how long its series are.

use std::ops::Range;

use super::reading::{block_rows, skip_to};
use crate::columns::selection::SelectedColumns;
use crate::error::{Result, fail};
use crate::features::assembly::clock::{Clock, Cycle, DAY, MONTH};
use crate::source::{Meaning, SeriesNames, Table, TimeFormat, WantedColumn};

/// The most steps in a season that is taken from the calendar.
const LONGEST_SEASON: f64 = 4096.0;

pub struct Timeline {
    /// The columns of the time and of the series, in that order. The clock's cells count from the first.
    pub wanted: Vec<WantedColumn>,
    pub clock: Option<Clock>,
    /// The steps in each season, the shortest first.
    pub seasons: Vec<usize>,
    /// The rows of a usual series, if that is known.
    pub length: Option<u64>,
    /// The rows that have a target, by series. Empty without series, and for a pipe.
    pub labelled_rows: Vec<u64>,
    /// Whether a later series goes back to an earlier time, and whether most rows repeat a time.
    pub is_stacked: bool,
    pub repeats_times: bool,
}

impl Timeline {
    /// `target` is read to count each series' rows.
    pub fn new(
        source: &Table,
        selected: &SelectedColumns,
        target: WantedColumn,
        rows: &Range<u64>,
    ) -> Result<Self> {
        let mut wanted = Vec::new();
        let mut is_calendar = false;
        if let [column, ref time_of_day @ ..] = selected.time[..] {
            let format = TimeFormat::detect(source, column)?;
            is_calendar = format.is_calendar();
            wanted.push(WantedColumn { column, meaning: Meaning::Time(format) });
            wanted.extend(
                time_of_day
                    .iter()
                    .map(|&column| WantedColumn { column, meaning: Meaning::TimeOfDay }),
            );
            if !is_calendar && !time_of_day.is_empty() {
                fail!(
                    Invalid,
                    "the first of two columns in `time` must hold dates, but {:?} does not",
                    source.columns[column].name
                );
            }
        }
        wanted.extend(selected.series.map(|column| WantedColumn {
            column,
            meaning: Meaning::Series(SeriesNames::default()),
        }));
        let length = source.expected_rows.map(|all| all.saturating_sub(rows.start));
        let mut found = Self {
            wanted,
            clock: None,
            seasons: Vec::new(),
            length,
            labelled_rows: Vec::new(),
            is_stacked: false,
            repeats_times: false,
        };
        if !selected.time.is_empty() {
            let time_of_day = (selected.time.len() > 1).then_some(1);
            found.measure(
                source,
                rows,
                Clock { cell: 0, time_of_day, origin: 0.0, spacing: 1.0, is_calendar },
            )?;
        }
        if selected.series.is_some() {
            found.count_series(source, rows, target)?;
        }
        Ok(found)
    }

    /// Gives `clock` the origin and the spacing of the first rows.
    fn measure(&mut self, source: &Table, rows: &Range<u64>, mut clock: Clock) -> Result<()> {
        let mut reader = skip_to(source.reader()?, rows.start)?;
        let cells = reader.read_sample(&mut self.wanted.clone(), source.rows_to_sample());
        let series_cell =
            self.wanted.iter().position(|wanted| matches!(wanted.meaning, Meaning::Series(_)));
        let sample = cells
            .chunks(self.wanted.len())
            .map(|cells| (series_cell.map_or(0, |cell| cells[cell] as usize), clock.time(cells)));
        let sample: Vec<(usize, f64)> = sample.collect();
        let mut latest = Vec::new();
        let mut gaps = Vec::new();
        for &(series, time) in &sample {
            latest.resize(latest.len().max(series + 1), f64::NAN);
            gaps.push(time - std::mem::replace(&mut latest[series], time));
        }
        self.repeats_times =
            2 * gaps.iter().filter(|&&gap| gap == 0.0).count() >= gaps.len().max(1);
        gaps.retain(|&gap| gap > 0.0);
        if gaps.is_empty() {
            // So many series may be interleaved that the first rows are all of one time.
            let times = sample.windows(2).map(|pair| pair[1].1 - pair[0].1);
            gaps.extend(times.filter(|&gap| gap > 0.0).chain(next_gap(
                &mut *reader,
                &self.wanted,
                clock,
                &sample,
            )));
        }
        clock.origin = sample.first().map_or(0.0, |first| first.1);
        clock.spacing = usual_spacing(gaps, clock.is_calendar);
        let goes_back = !sample.iter().map(|row| clock.step(row.1)).is_sorted();
        self.is_stacked = series_cell.is_some() && (goes_back || latest.len() == 1);

        let year = (clock.spacing >= 7.0 * DAY).then_some(12.0 * MONTH);
        let seasons = [DAY, 7.0 * DAY].into_iter().chain(year).map(|period| period / clock.spacing);
        // A year has 52.2 weeks.
        let is_whole = |steps: &f64| {
            (2.0..=LONGEST_SEASON).contains(&steps.round()) && (steps - steps.round()).abs() < 0.2
        };
        self.seasons = seasons
            .filter(|steps| clock.is_calendar && is_whole(steps))
            .map(|steps| steps.round() as usize)
            .collect();
        self.clock = Some(clock);
        Ok(())
    }

    /// Counts to the end of the input, so that a run in parts has the same.
    fn count_series(
        &mut self,
        source: &Table,
        rows: &Range<u64>,
        target: WantedColumn,
    ) -> Result<()> {
        self.length = None;
        if source.is_pipe() {
            return Ok(());
        }
        let mut reader = skip_to(source.reader()?, rows.start)?;
        let mut wanted = [self.wanted[self.wanted.len() - 1].clone(), target];
        let mut cells = Vec::new();
        // A run meets any fault later.
        while let Ok(1..) = reader.read(&mut wanted, block_rows(2), &mut cells) {
            for &[series, target] in cells.as_chunks().0 {
                let series = series as usize;
                self.labelled_rows.resize(self.labelled_rows.len().max(series + 1), 0);
                self.labelled_rows[series] += u64::from(!target.is_nan());
            }
            cells.clear();
        }
        let mut lengths = self.labelled_rows.clone();
        lengths.sort_unstable();
        self.length = lengths.get(lengths.len() / 2).copied();
        Ok(())
    }

    /// The cycles of the calendar that a usual series goes through several times.
    pub fn cycles(&self) -> Vec<Cycle> {
        let Some(Clock { spacing, .. }) = self.clock.filter(|clock| clock.is_calendar) else {
            return Vec::new();
        };
        let span = self.length.map_or(f64::INFINITY, |rows| rows as f64 * spacing);
        let (weeks, years) = (span / (7.0 * DAY), span / (12.0 * MONTH));
        let cycles = [
            (Cycle::Hour, (60.0..DAY).contains(&spacing) && span >= 4.0 * DAY),
            (Cycle::WeekendHour, (60.0..DAY).contains(&spacing) && weeks >= 8.0),
            (Cycle::Weekday, (60.0..=DAY).contains(&spacing) && weeks >= 8.0),
            (Cycle::Month, (DAY..=3.0 * MONTH).contains(&spacing) && years >= 3.0),
        ];
        cycles.into_iter().filter_map(|(cycle, is_seen)| is_seen.then_some(cycle)).collect()
    }
}

/// How much later than the `sample` the first row with another time is, if `reader` comes to one.
fn next_gap(
    reader: &mut dyn crate::source::Reader,
    wanted: &[WantedColumn],
    clock: Clock,
    sample: &[(usize, f64)],
) -> Option<f64> {
    let last = sample.last()?.1;
    let cells = reader.read_sample(&mut wanted.to_vec(), crate::limits::SERIES);
    cells.chunks(wanted.len()).map(|cells| clock.time(cells) - last).find(|&gap| gap > 0.0)
}

fn usual_spacing(mut gaps: Vec<f64>, is_calendar: bool) -> f64 {
    gaps.sort_unstable_by(f64::total_cmp);
    let Some(&median) = gaps.get(gaps.len().saturating_sub(1) / 2) else { return 1.0 };
    gaps.retain(|&gap| (0.5..1.5).contains(&(gap / median)));
    let alike = gaps.iter().filter(|&&gap| gap == median).count();
    let months = (median / MONTH).round();
    let is_weeks = alike == gaps.len() && median % (7.0 * DAY) == 0.0;
    if is_calendar && months >= 1.0 && (median - months * MONTH).abs() <= 3.0 * DAY && !is_weeks {
        months * MONTH
    } else if median.fract() == 0.0 && 10 * alike >= 9 * gaps.len() {
        median
    } else {
        // Times that were rounded, or that jitter, keep to their mean pace.
        gaps.iter().sum::<f64>() / gaps.len() as f64
    }
}
