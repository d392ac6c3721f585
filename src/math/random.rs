//! Random numbers that are functions of their place, so that every back end draws the same ones.

/// Poisson(1)'s distribution function at 0, 1, 2…, in units of 2^-32.
pub const POISSON: [u32; 7] =
    [1580030169, 3160060337, 3950075422, 4213413783, 4279248374, 4292415292, 4294609778];

/// MurmurHash3's finaliser, after an offset so that 0 does not map to 0.
#[inline(always)]
pub fn mix(value: u32) -> u32 {
    let value = value.wrapping_add(0x9e37_79b9);
    let value = (value ^ value >> 16).wrapping_mul(0x85eb_ca6b);
    let value = (value ^ value >> 13).wrapping_mul(0xc2b2_ae35);
    value ^ value >> 16
}

/// The number at `place` in the sequence named `key`.
#[inline(always)]
pub fn draw(key: u32, place: u32) -> u32 {
    mix(mix(mix(key)) ^ mix(place))
}

/// How often a row is in a head's bootstrap sample (Oza and Russell's online bagging).
#[inline(always)]
pub fn bootstrap_count(identity: u32, row: u32) -> u32 {
    let drawn = draw(identity, row);
    let mut count = 0;
    for bound in POISSON {
        count += u32::from(drawn >= bound);
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_have_unit_mean_and_variance_and_differ_between_heads() {
        let centred = |head, row| f64::from(bootstrap_count(head, row)) - 1.0;
        let mean = |of: &dyn Fn(u32) -> f64| (0..200_000).map(of).sum::<f64>() / 200_000.0;
        assert!(mean(&|row| centred(0, row)).abs() < 0.01);
        assert!((mean(&|row| centred(0, row).powi(2)) - 1.0).abs() < 0.02);
        assert!(mean(&|row| centred(0, row) * centred(1, row)).abs() < 0.01);
    }
}
