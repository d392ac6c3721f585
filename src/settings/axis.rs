//! The grammar of `-p NAME=VALUES`.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, fail, unknown};
use crate::limits;
use crate::settings::{Domain, Layers, Value};

/// A setting's name and the values to try: `lr=0.1,0.01`, `lr=log:1e-4:1:50` or `l2=lin:0:1:11`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub(crate) name: String,
    values: Values,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Values {
    Numbers(Arc<[f64]>),
    /// Not all of them are numbers.
    Words(Vec<String>),
    /// Only a random search can do without the count.
    Range {
        log: bool,
        from: f64,
        to: f64,
        count: Option<usize>,
    },
}

impl Axis {
    /// An axis of the given numbers or words.
    pub fn new<T: ToString>(name: &str, values: impl IntoIterator<Item = T>) -> Self {
        let words: Vec<String> = values.into_iter().map(|value| value.to_string()).collect();
        let numbers: Option<Vec<f64>> = words.iter().map(|word| word.trim().parse().ok()).collect();
        match numbers {
            Some(numbers) => Self::of_numbers(name, &numbers),
            None => Self { name: name.into(), values: Values::Words(words) },
        }
    }

    /// An axis of these numbers.
    pub fn of_numbers(name: &str, numbers: &[f64]) -> Self {
        Self { name: name.into(), values: Values::Numbers(numbers.into()) }
    }

    /// How many values it has, before equal whole numbers are merged.
    pub(crate) fn len(&self) -> Result<usize> {
        let name = &self.name;
        match &self.values {
            Values::Numbers(numbers) if numbers.is_empty() => {
                fail!(Invalid, "{name} has no values")
            }
            Values::Numbers(numbers) => Ok(numbers.len()),
            Values::Words(words) => Ok(words.len()),
            Values::Range { count: Some(count), .. } => Ok(*count),
            Values::Range { .. } => fail!(
                Invalid,
                "the range of {name} needs a count, as in log:0.001:1:20, or `random`"
            ),
        }
    }

    /// Its values as they are spelt, unless it is a range.
    pub(crate) fn words(&self) -> Option<Vec<String>> {
        match &self.values {
            Values::Words(words) => Some(words.iter().map(|word| word.trim().into()).collect()),
            Values::Numbers(numbers) => Some(numbers.iter().map(f64::to_string).collect()),
            Values::Range { .. } => None,
        }
    }

    /// Every value, as it is held.
    pub(crate) fn values(&self, domain: Domain) -> Result<Vec<f64>> {
        let count = self.len()?;
        let parse = |text: &str| parse_value(&self.name, domain, text);
        match (&self.values, domain) {
            (Values::Words(words), _) => return words.iter().map(|word| parse(word)).collect(),
            (Values::Numbers(numbers), Domain::Choice(_) | Domain::Layers) => {
                return numbers.iter().map(|number| parse(&number.to_string())).collect();
            }
            (Values::Numbers(numbers), _) => {
                return numbers.iter().map(|&number| check(&self.name, domain, number)).collect();
            }
            (Values::Range { .. }, _) => {}
        }
        let shares = (0..count).map(|index| index as f64 / (count - 1).max(1) as f64);
        let mut values =
            shares.map(|share| self.along(domain, share)).collect::<Result<Vec<_>>>()?;
        if matches!(domain, Domain::Count(..)) {
            values.dedup();
        }
        Ok(values)
    }

    /// `count` values at random: from a list, or uniform on a range's own scale.
    pub(crate) fn draws(
        &self,
        domain: Domain,
        count: usize,
        random: &mut impl RngExt,
    ) -> Result<Vec<f64>> {
        if !matches!(self.values, Values::Range { .. }) {
            let values = self.values(domain)?;
            return Ok((0..count).map(|_| values[random.random_range(0..values.len())]).collect());
        }
        self.along(domain, 0.0).and(self.along(domain, 1.0))?;
        (0..count).map(|_| self.along(domain, random.random())).collect()
    }

    /// The value `share` of the way through a range.
    fn along(&self, domain: Domain, share: f64) -> Result<f64> {
        let (&Values::Range { log, from, to, .. }, Domain::Number(..) | Domain::Count(..)) =
            (&self.values, domain)
        else {
            fail!(Invalid, "{} takes {domain}, not a range", self.name);
        };
        let value = match share {
            0.0 => from,
            1.0 => to,
            _ if log => tidy(10f64.powf(from.log10() + share * (to.log10() - from.log10()))),
            _ => tidy(from + share * (to - from)),
        };
        let value = value.clamp(from.min(to), from.max(to));
        let is_whole = matches!(domain, Domain::Count(..));
        check(&self.name, domain, if is_whole { value.round() } else { value })
    }
}

/// Rounds to twelve digits, so that 0.3 is not shown as 0.30000000000000004.
fn tidy(value: f64) -> f64 {
    let scale = 10f64.powi(11 - value.abs().log10().floor().clamp(-99.0, 11.0) as i32);
    (value * scale).round() / scale
}

/// One value of a setting, as it is held.
pub(crate) fn parse_value(name: &str, domain: Domain, text: &str) -> Result<f64> {
    let text = text.trim();
    let value = match domain {
        Domain::Choice(words) => {
            let index = words.iter().position(|word| word.eq_ignore_ascii_case(text));
            Some(index.ok_or_else(|| unknown(name, text, words.iter().copied()))? as f64)
        }
        Domain::Count(_, _, Some(word)) if word.eq_ignore_ascii_case(text) => Some(f64::INFINITY),
        Domain::Layers => Layers::parse(text).map(|layers| layers.0 as f64),
        _ => text.parse().ok().map(|value| check(name, domain, value)).transpose()?,
    };
    value.ok_or_else(|| Error::Invalid(format!("{name} takes {domain}, not {text:?}")))
}

fn check(name: &str, domain: Domain, value: f64) -> Result<f64> {
    let fits = match domain {
        Domain::Number(least, most) => (least..=most).contains(&value),
        Domain::Count(least, most, _) => {
            value.fract() == 0.0 && (least.into()..=most.into()).contains(&value)
        }
        Domain::Choice(_) | Domain::Layers => false,
    };
    if !fits {
        fail!(Invalid, "{name} takes {domain}, not {}", Value::Number(value));
    }
    // Adding zero turns -0 into 0, which are told apart when learners are grouped.
    Ok(value + 0.0)
}

impl fmt::Display for Axis {
    /// As it parses.
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}=", self.name)?;
        match &self.values {
            Values::Words(words) => out.write_str(&words.join(",")),
            Values::Numbers(numbers) => {
                numbers.iter().enumerate().try_for_each(|(index, &number)| {
                    write!(out, "{}{}", if index > 0 { "," } else { "" }, Value::Number(number))
                })
            }
            Values::Range { log, from, to, count } => {
                let [from, to] = [*from, *to].map(Value::Number);
                write!(out, "{}:{from}:{to}", if *log { "log" } else { "lin" })?;
                count.map_or(Ok(()), |count| write!(out, ":{count}"))
            }
        }
    }
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((name, values)) = text.rsplit_once('=') else {
            fail!(Invalid, "{text:?} is not NAME=VALUES, as in lr=0.1,0.01 or lr=log:1e-4:1:20");
        };
        let name = name.trim();
        let parts: Vec<&str> = values.split(':').map(str::trim).collect();
        let (log, ends, count) = match parts[..] {
            [list] => return Ok(Self::new(name, list.split(','))),
            [kind @ ("lin" | "log"), from, to] => (kind == "log", [from, to], None),
            [kind @ ("lin" | "log"), from, to, count] => (kind == "log", [from, to], Some(count)),
            _ => fail!(
                Invalid,
                "{name}: {values:?} is not a list a,b,c or a range lin:A:B:N or log:A:B:N"
            ),
        };
        let sign = if log { "positive" } else { "finite" };
        let [from, to] = ends.map(|end| match end.parse::<f64>() {
            Ok(value) if value.is_finite() && (value > 0.0 || !log) => Ok(value),
            _ => fail!(Invalid, "{name}: the end {end:?} is not a {sign} number"),
        });
        let counts = Domain::Count(1, limits::LEARNERS as u32, None);
        let count = count.map(|text| match parse_value(name, counts, text) {
            Ok(count) => Ok(count as usize),
            _ => fail!(Invalid, "{name}: the count {text:?} is not {counts}"),
        });
        let values = Values::Range { log, from: from?, to: to?, count: count.transpose()? };
        Ok(Self { name: name.to_string(), values })
    }
}
