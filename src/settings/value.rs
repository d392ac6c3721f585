//! The values that settings and results take.

use std::fmt;

/// The value of a setting or of a result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// A number.
    Number(f64),
    /// One of a fixed set of words.
    Word(&'static str),
    /// The sizes of hidden layers.
    Layers(Layers),
}

impl Value {
    /// The least number that is written with a positive exponent.
    const EXPONENT_FROM: f64 = 1e16;

    /// Appends the shortest text that reads back as the same value.
    pub fn push_to(self, text: &mut String) {
        match self {
            Self::Word(word) => text.push_str(word),
            Self::Number(number) => {
                let mut buffer = zmij::Buffer::new();
                let digits = buffer.format(number);
                if number.abs() < Self::EXPONENT_FROM {
                    text.push_str(digits.strip_suffix(".0").unwrap_or(digits));
                } else {
                    text.push_str(&digits.replace("e+", "e"));
                }
            }
            Self::Layers(layers) => {
                let sizes: Vec<String> = layers.sizes().iter().map(usize::to_string).collect();
                text.push_str(&sizes.join("x"));
            }
        }
    }

    /// To four digits, counted from the first that is not a leading 0 or 9 of a fraction.
    pub fn brief(self) -> String {
        let Self::Number(number) = self else { return self.to_string() };
        if number.fract() == 0.0 && number.abs() < 1e9 || !number.is_finite() {
            let [plain, exponential] = [self.to_string(), format!("{number:e}")];
            return if exponential.len() + 2 < plain.len() { exponential } else { plain };
        }
        let nines = if (0.9..1.0).contains(&number) { -(1.0 - number).log10() as usize } else { 0 };
        let rounded = format!("{number:.*e}", 3 + nines);
        Self::Number(rounded.parse().unwrap_or(number)).to_string()
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        self.push_to(&mut text);
        out.pad(&text)
    }
}

impl serde::Serialize for Value {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => out.serialize_f64(*number),
            other => out.collect_str(other),
        }
    }
}

/// The sizes of hidden layers, as the digits of a number that f64 holds exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layers(pub(crate) u64);

impl Layers {
    pub(crate) const MOST: usize = 5;
    pub(crate) const WIDEST: usize = 1024;
    const BASE: u64 = Self::WIDEST as u64 + 1;

    pub(crate) const fn new(sizes: &[usize]) -> Self {
        match sizes {
            [] => Self(0),
            [first, rest @ ..] => Self(*first as u64 + Self::BASE * Self::new(rest).0),
        }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let size =
            |text: &str| text.trim().parse().ok().filter(|size| (1..=Self::WIDEST).contains(size));
        let sizes: Vec<usize> = text.split(['x', 'X', '×']).map(size).collect::<Option<_>>()?;
        (sizes.len() <= Self::MOST).then(|| Self::new(&sizes))
    }

    /// The layers' sizes, the one nearest the input first.
    pub fn sizes(self) -> Vec<usize> {
        let codes = std::iter::successors(Some(self.0), |code| Some(code / Self::BASE));
        codes.take_while(|&code| code > 0).map(|code| (code % Self::BASE) as usize).collect()
    }
}
