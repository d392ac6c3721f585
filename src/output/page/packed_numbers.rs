//! Long lists of numbers in four characters each, which `toolkit/data.js` reads.

use base64::prelude::{BASE64_STANDARD, Engine};

/// The bytes that a number takes in the page.
pub const NUMBER_BYTES: usize = 4;

/// The upper three bytes of each value as an f32, in Base64. They hold nearly five digits.
pub fn pack(values: impl IntoIterator<Item = f64>) -> String {
    let upper_bytes = |value: f64| {
        let [first, second, third, _] = (value as f32).to_bits().saturating_add(0x80).to_be_bytes();
        [first, second, third]
    };
    BASE64_STANDARD.encode(Vec::from_iter(values.into_iter().flat_map(upper_bytes)))
}
