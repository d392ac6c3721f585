//! Writes `.npy` arrays.

use std::io::{Result, Write};

use npyz::WriterBuilder;

/// Writes `values` as f32, unless `exact` is asked for or f32 has not the range for one of them.
pub fn write(
    out: &mut dyn Write,
    shape: &[usize],
    values: impl Iterator<Item = f64> + Clone,
    exact: bool,
) -> Result<()> {
    let fits = |value: f64| !value.is_normal() || (value as f32).is_normal();
    let shape: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
    if exact || !values.clone().fold(true, |all, value| all & fits(value)) {
        write_as(out, &shape, values)
    } else {
        write_as(out, &shape, values.map(|value| value as f32))
    }
}

fn write_as<T: npyz::AutoSerialize + bytemuck::Pod>(
    out: &mut dyn Write,
    shape: &[u64],
    mut values: impl Iterator<Item = T>,
) -> Result<()> {
    let out = npyz::WriteOptions::<T>::new()
        .default_dtype()
        .shape(shape)
        .writer(out)
        .write_header_only()?;
    let mut block = Vec::new();
    loop {
        block.clear();
        block.extend(values.by_ref().take(1 << 16));
        if block.is_empty() {
            return Ok(());
        }
        out.write_all(bytemuck::cast_slice(&block))?;
    }
}
