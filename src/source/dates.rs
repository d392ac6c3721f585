//! Reads dates and times as people save them.

use jiff::SignedDuration;
use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::{DateTimeParser, Pieces};

/// Layouts of a date after `normalise`. No label fits two, apart from the pairs at the start, which
/// have the day first and the month first. After `q`, the month is a quarter.
const LAYOUTS: [&str; 19] = [
    "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %b %y",
    "%b %d %Y", "%Y %b %d", "%Y %m", "%Y%m", "%Y m %m", "%m %Y", "%Y %b", "%b %Y", "%b %y",
    "%Y q %m", "q %m %Y",
];
const PAIRED_LAYOUTS: usize = 4;
const CLOCK_LAYOUTS: [&str; 5] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M", "%I %p"];
/// Words that add nothing to a date.
const FILLERS: [&str; 14] =
    ["mon", "tue", "wed", "thu", "fri", "sat", "sun", "t", "st", "nd", "rd", "th", "of", "at"];
pub const DAY_SECONDS: f64 = 86_400.0;
pub const EPOCH: Date = Date::constant(1970, 1, 1);

/// A date and time as it is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// Since 1970 began on the wall clock.
    pub seconds: f64,
    /// The seconds by which that clock is ahead of UTC.
    pub offset: Option<i32>,
}

/// What a cell says, if it is a date.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum WrittenDate {
    #[default]
    Unreadable,
    Plain(Moment),
    /// It starts with a day and a month in digits, and fits at least one order of them.
    ByOrder {
        day_first: Option<Moment>,
        month_first: Option<Moment>,
    },
}

/// Reads the cells of one column. What it remembers only saves time.
#[derive(Clone, Debug, Default)]
pub struct DateParser {
    last_cell: Vec<u8>,
    last_date: WrittenDate,
    last_layout: usize,
}

impl DateParser {
    pub fn read(&mut self, cell: &[u8]) -> WrittenDate {
        if cell != self.last_cell {
            cell.clone_into(&mut self.last_cell);
            let date = iso_moment(cell).map(WrittenDate::Plain).or_else(|| self.by_layout(cell));
            self.last_date = date.unwrap_or_default();
        }
        self.last_date
    }

    fn by_layout(&mut self, cell: &[u8]) -> Option<WrittenDate> {
        let label = normalise(str::from_utf8(cell).ok()?);
        let parse = |place: usize| {
            let (seconds, zone) = parse_date(LAYOUTS[place], &label)?;
            Some(Moment { seconds, offset: parse_zone(zone)? })
        };
        let mut places = std::iter::once(self.last_layout).chain(0..LAYOUTS.len());
        let (place, moment) = places.find_map(|place| Some((place, parse(place)?)))?;
        self.last_layout = place;
        if place >= PAIRED_LAYOUTS {
            return Some(WrittenDate::Plain(moment));
        }
        let mut pair = [Some(moment), parse(place ^ 1)];
        pair.rotate_left(place % 2);
        Some(WrittenDate::ByOrder { day_first: pair[0], month_first: pair[1] })
    }
}

fn iso_moment(cell: &[u8]) -> Option<Moment> {
    // A failure to parse allocates, so other layouts are turned away first.
    if cell.get(7) != Some(&b'-') && cell.get(8) != Some(&b'T') {
        return None;
    }
    let pieces = Pieces::parse(cell).ok()?;
    let clock = pieces.time().map(since_midnight).unwrap_or_default();
    let offset = pieces.to_numeric_offset().map(|offset| offset.seconds());
    Some(Moment { seconds: seconds_after(midnight(pieces.date()), clock), offset })
}

/// A number such as 202001, 20200131 or 202001311705, as the date that its digits spell.
pub fn compact_date(number: f64) -> Option<Moment> {
    let digits =
        (number.fract() == 0.0 && (1e5..1e14).contains(&number)).then_some(number as u64)?;
    let full = match digits.ilog10() + 1 {
        6 => (digits * 100 + 1) * 1_000_000,
        length @ (8 | 10 | 12 | 14) => digits * 10_u64.pow(14 - length),
        _ => return None,
    };
    let pair = |from_end: u32| (full / 100_u64.pow(from_end) % 100) as i8;
    let year = Some((full / 10_u64.pow(10)) as i16).filter(|year| (1700..2200).contains(year))?;
    let date = Date::new(year, pair(4), pair(3)).ok()?;
    let time = Time::new(pair(2), pair(1), pair(0), 0).ok()?;
    Some(Moment { seconds: seconds_after(midnight(date), since_midnight(time)), offset: None })
}

/// The seconds since midnight of a time such as 13:05, 13.05.00 or 1:05 PM.
pub fn time_of_day(cell: &[u8]) -> Option<f64> {
    if cell.get(2) == Some(&b':')
        && let Ok(time) = DateTimeParser::new().parse_time(cell)
    {
        return Some(seconds_after(0.0, since_midnight(time)));
    }
    let text = str::from_utf8(cell).ok()?;
    let digits = text.split(char::is_alphabetic).next()?;
    let points = if text.contains(':') { 0 } else { digits.matches('.').count().min(2) };
    let label = normalise(&text.replacen('.', ":", points));
    let (clock, zone) = parse_clock(&label)?;
    parse_zone(zone).map(|_| seconds_after(0.0, clock))
}

/// The seconds from 1970 to the start of `date`.
pub fn midnight(date: Date) -> f64 {
    date.duration_since(EPOCH).as_secs() as f64
}

fn since_midnight(time: Time) -> SignedDuration {
    time.duration_since(Time::midnight())
}

/// The fraction is added last, so that the sum is rounded as that of a typed time is.
fn seconds_after(start: f64, clock: SignedDuration) -> f64 {
    start + clock.as_secs() as f64 + f64::from(clock.subsec_nanos()) / 1e9
}

/// One way to read some labels: the seconds of each, if it fits. They are good only for telling
/// which is later, since anything after a time is passed over.
pub type Reading = Vec<Option<f64>>;

/// The ways to read most of `labels` as dates. There are several if day and month are ambiguous.
pub fn date_readings(labels: &[String]) -> Vec<Reading> {
    let labels: Vec<String> = labels.iter().map(|label| normalise(label)).collect();
    let fits = |reading: &Reading| reading.iter().flatten().count();
    let mut readings: Vec<Reading> = LAYOUTS
        .iter()
        .filter(|layout| labels.iter().take(3).any(|label| parse_date(layout, label).is_some()))
        .map(|layout| labels.iter().map(|label| Some(parse_date(layout, label)?.0)).collect())
        .collect();
    let best = readings.iter().map(fits).max().unwrap_or(0);
    readings.retain(|reading| fits(reading) == best && 5 * best >= 4 * labels.len());
    readings.dedup();
    readings
}

/// `labels` as times of one day, if they all are.
pub fn clock_reading(labels: &[String]) -> Option<Reading> {
    let seconds = |label: &String| Some(seconds_after(0.0, parse_clock(&normalise(label))?.0));
    labels.iter().map(|label| seconds(label).map(Some)).collect()
}

/// Numbers and lower-case words between single spaces, without fillers, and with months cut to
/// three letters.
fn normalise(label: &str) -> String {
    let mut label = label.to_ascii_lowercase();
    if label.contains(".m.") {
        label = label.replace(".m.", "m");
    }
    // A point or comma after the first colon starts a fraction of a second.
    let (date, clock) = label.split_at(label.find(':').unwrap_or(label.len()));
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    let runs = date.as_bytes().chunk_by(|one, next| class(one) == class(next));
    let words = runs
        .filter(|run| run[0].is_ascii_alphanumeric())
        .map(|run| if run[0].is_ascii_digit() { run } else { run.get(..3).unwrap_or(run) })
        .filter_map(|word| str::from_utf8(word).ok())
        .filter(|word| !FILLERS.contains(word));
    let mut normal = String::with_capacity(label.len() + 4);
    normal.extend(words.flat_map(|word| [word, " "]));
    normal.pop();
    // Some systems put a narrow space before AM.
    normal.extend(clock.chars().map(|letter| match letter {
        ',' => '.',
        _ if letter.is_whitespace() => ' ',
        _ => letter,
    }));
    normal
}

/// The seconds of a date and any time after it, and the text after that time.
fn parse_date<'a>(layout: &str, label: &'a str) -> Option<(f64, &'a str)> {
    let (parts, length) = BrokenDownTime::parse_prefix(layout, label).ok()?;
    let (read, rest) = label.split_at_checked(length)?;
    // A layout's space also matches nothing, which would make "2011 03" 20 November 2003.
    if read.matches(' ').count() != layout.matches(' ').count() {
        return None;
    }
    let year = parts.year().filter(|year| (1500..2500).contains(year))?;
    let month = parts.month()?;
    let month = if layout.contains('q') { 3 * month - 2 } else { month };
    let date = midnight(Date::new(year, month, parts.day().unwrap_or(1)).ok()?);
    if rest.is_empty() {
        return Some((date, ""));
    }
    let clock = rest.strip_prefix(' ')?;
    let (clock, zone) = parse_clock(clock).or_else(|| {
        // After a whole date, a time needs no colons.
        let mut layouts = ["%H %M %S", "%H %M", "%H"].into_iter().filter(|_| parts.day().is_some());
        let time = layouts.find_map(|layout| Time::strptime(layout, clock).ok())?;
        Some((since_midnight(time), ""))
    })?;
    Some((seconds_after(date, clock), zone))
}

/// The time since midnight, and the text after it.
fn parse_clock(label: &str) -> Option<(SignedDuration, &str)> {
    // Meters mark the last interval of a day by its end.
    if let Some(rest) = label.strip_prefix("24:00") {
        return Some((SignedDuration::from_hours(24), rest.strip_prefix(":00").unwrap_or(rest)));
    }
    let has_meridiem = label.contains("am") || label.contains("pm");
    let mut layouts = CLOCK_LAYOUTS.iter().filter(|layout| has_meridiem || !layout.ends_with('p'));
    layouts.find_map(|layout| {
        let (parts, length) = BrokenDownTime::parse_prefix(layout, label).ok()?;
        Some((since_midnight(parts.to_time().ok()?), label.get(length..)?))
    })
}

/// The offset that the text after a time gives, or `None` if that text is not a zone. An
/// abbreviation such as CST gives no offset, since several zones share it.
fn parse_zone(text: &str) -> Option<Option<i32>> {
    let text = text.trim_start();
    let (name, offset) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let is_abbreviation =
        |word: &str| word.len() <= 5 && word.bytes().all(|b| b.is_ascii_lowercase());
    match (name.trim_end(), offset) {
        ("z" | "utc" | "gmt", "") => Some(Some(0)),
        (name, "") => is_abbreviation(name).then_some(None),
        ("" | "utc" | "gmt", _) => ["%:z", "%z", "%:::z"].into_iter().find_map(|layout| {
            let (parts, length) = BrokenDownTime::parse_prefix(layout, offset).ok()?;
            let seconds = parts.offset()?.seconds();
            is_abbreviation(offset.get(length..)?.trim_start()).then_some(Some(seconds))
        }),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(iso: &str) -> f64 {
        iso_moment(iso.as_bytes()).unwrap().seconds
    }

    #[test]
    fn dates_are_read_as_people_save_them() {
        let cases = [
            ("2020-01-31", "2020-01-31T00:00:00"),
            ("2020-01-31T17:05:01.25+01:00", "2020-01-31T17:05:01.25"),
            ("2020-01-31 17:05:01,25 UTC", "2020-01-31T17:05:01.25"),
            ("2020-01-31 24:00", "2020-02-01T00:00:00"),
            ("2020/1/31 7:05", "2020-01-31T07:05:00"),
            ("31.01.2020", "2020-01-31T00:00:00"),
            ("31/01/2020 18.00.09", "2020-01-31T18:00:09"),
            ("1/31/20 5:05 PM", "2020-01-31T17:05:00"),
            ("1/31/20 12:05:09\u{202f}a.m.", "2020-01-31T00:05:09"),
            ("1/31/20 5 PM", "2020-01-31T17:00:00"),
            ("Fri, January 31st, 2020", "2020-01-31T00:00:00"),
            ("31-Oct-20", "2020-10-31T00:00:00"),
            ("31oct2020", "2020-10-31T00:00:00"),
            ("20200131T17:05", "2020-01-31T17:05:00"),
            ("20200131 1705", "2020-01-31T17:05:00"),
            ("2020-11", "2020-11-01T00:00:00"),
            ("2011-03", "2011-03-01T00:00:00"),
            ("2011M03", "2011-03-01T00:00:00"),
            ("2020Q3", "2020-07-01T00:00:00"),
            ("Q4 2020", "2020-10-01T00:00:00"),
        ];
        for (label, moment) in cases {
            assert_eq!(date_readings(&[label.into()]), [[Some(seconds(moment))]], "{label}");
        }
        assert_eq!(date_readings(&["01/02/2020".into()]).len(), 2);
        for label in ["red", "d17", "10-12", "192.168.1.1", "é:", "2020Q5", "2020-02-30"] {
            assert!(date_readings(&[label.into()]).is_empty(), "{label}");
        }
    }

    #[test]
    fn an_offset_is_read_and_other_text_after_a_time_is_refused() {
        let read = |zone| DateParser::default().read(format!("2020/01/31 17:05{zone}").as_bytes());
        let zones = [
            ("", None),
            (" CET", None),
            ("Z", Some(0)),
            (" UTC", Some(0)),
            ("+05:30", Some(19_800)),
            (" -0800", Some(-28_800)),
            (" +0100 CET", Some(3600)),
            (" GMT+01", Some(3600)),
        ];
        for (zone, offset) in zones {
            let moment = Moment { seconds: seconds("2020-01-31T17:05"), offset };
            assert_eq!(read(zone), WrittenDate::Plain(moment), "{zone}");
        }
        for rest in [":75", "7", " - 18:05", "+", " or later"] {
            assert_eq!(read(rest), WrittenDate::Unreadable, "{rest}");
        }
    }
}
