//! Reads dates and times as people save them, well enough to tell which is later.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;

/// Layouts of a date after `normalise`. A quarter is read as a month, which keeps its order.
const LAYOUTS: [&str; 18] = [
    "%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y%m%d", "%d %b %Y", "%d %b %y",
    "%b %d %Y", "%Y %b %d", "%Y %m", "%m %Y", "%Y %b", "%b %Y", "%b %y", "%Y q%m", "%Yq%m",
    "q%m %Y",
];
const CLOCK_LAYOUTS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// One way to read some labels: the moment of each, if it fits.
pub type Reading = Vec<Option<DateTime>>;

/// The ways to read most of `labels` as dates. There are several if day and month are ambiguous.
pub fn date_readings(labels: &[String]) -> Vec<Reading> {
    let labels: Vec<String> = labels.iter().map(|label| normalise(label)).collect();
    let fits = |reading: &Reading| reading.iter().flatten().count();
    let mut readings: Vec<Reading> = LAYOUTS
        .iter()
        .filter(|layout| labels.iter().take(3).any(|label| parse_date(layout, label).is_some()))
        .map(|layout| labels.iter().map(|label| parse_date(layout, label)).collect())
        .collect();
    let best = readings.iter().map(fits).max().unwrap_or(0);
    readings.retain(|reading| fits(reading) == best && 5 * best >= 4 * labels.len());
    readings.dedup();
    readings
}

/// `labels` as times of one day, if they all are.
pub fn clock_reading(labels: &[String]) -> Option<Reading> {
    let moment = |label: &String| Some(Date::ZERO.to_datetime(parse_clock(&normalise(label))?));
    labels.iter().map(|label| moment(label).map(Some)).collect()
}

/// Lower-case words between single spaces, without weekdays, and with months cut to three letters.
fn normalise(label: &str) -> String {
    let label = label.to_lowercase();
    // A point after the first colon starts a fraction of a second.
    let (date, clock) = label.split_at(label.find(':').unwrap_or(label.len()));
    let is_word = |word: &str| word.starts_with(char::is_alphabetic);
    let words = date
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .flat_map(|word| word.splitn(if is_word(word) { 1 } else { 2 }, 't'))
        .map(|word| if is_word(word) { word.get(..3).unwrap_or(word) } else { word })
        .filter(|word| !word.is_empty() && !WEEKDAYS.contains(word));
    words.collect::<Vec<_>>().join(" ") + clock
}

/// A date, and any time after it. An offset from UTC is passed over.
fn parse_date(layout: &str, label: &str) -> Option<DateTime> {
    let (parts, length) = BrokenDownTime::parse_prefix(layout, label).ok()?;
    let year = parts.year().filter(|year| (1500..2500).contains(year))?;
    let date = Date::new(year, parts.month()?, parts.day().unwrap_or(1)).ok()?;
    let clock = match label.get(length..)? {
        "" => return Some(date.into()),
        rest => rest.strip_prefix(' ')?,
    };
    // After a whole date, a time needs no colons.
    let mut compact = ["%H%M%S", "%H%M", "%H"].into_iter().filter(|_| parts.day().is_some());
    let time = parse_clock(clock)
        .or_else(|| compact.find_map(|layout| Time::strptime(layout, clock).ok()))?;
    Some(date.to_datetime(time))
}

fn parse_clock(label: &str) -> Option<Time> {
    let parse = |layout| BrokenDownTime::parse_prefix(layout, label).ok()?.0.to_time().ok();
    CLOCK_LAYOUTS.into_iter().find_map(parse)
}

#[cfg(test)]
mod tests {
    use super::date_readings;

    #[test]
    fn dates_are_read_as_people_save_them() {
        let cases = [
            ("2020-01-31", "2020-01-31T00:00:00"),
            ("2020-01-31T17:05:01.25+01:00", "2020-01-31T17:05:01.25"),
            ("2020/1/31 7:05", "2020-01-31T07:05:00"),
            ("31.01.2020", "2020-01-31T00:00:00"),
            ("1/31/20 5:05 PM", "2020-01-31T17:05:00"),
            ("Fri, January 31, 2020", "2020-01-31T00:00:00"),
            ("31-Oct-20", "2020-10-31T00:00:00"),
            ("20200131T17:05", "2020-01-31T17:05:00"),
            ("2020-11", "2020-11-01T00:00:00"),
            ("2020Q3", "2020-03-01T00:00:00"),
        ];
        for (label, moment) in cases {
            assert_eq!(date_readings(&[label.into()]), [[moment.parse().ok()]], "{label}");
        }
        assert_eq!(date_readings(&["01/02/2020".into()]).len(), 2);
        for label in ["red", "d17", "10-12", "192.168.1.1", "é:"] {
            assert!(date_readings(&[label.into()]).is_empty(), "{label}");
        }
    }
}
