//! Numbers and columns for a terminal.

/// Rows as aligned columns. The column `text` is set left and the others right.
pub fn render(rows: &[Vec<String>], text: usize) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let lines = rows.iter().map(|row| {
        let cells =
            row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
                match column == text {
                    true => format!("{cell:<width$}"),
                    false => format!("{cell:>width$}"),
                }
            });
        format!("{}\n", cells.collect::<Vec<_>>().join("  ").trim_end())
    });
    lines.collect()
}

/// A number to `digits` significant digits.
pub fn rounded(value: f64, digits: usize) -> String {
    match value.abs().log10().floor() {
        _ if value == 0.0 || !value.is_finite() => value.to_string(),
        power @ -4.0..7.0 => format!("{value:.*}", (digits as f64 - 1.0 - power).max(0.0) as usize),
        _ => format!("{value:.*e}", digits - 1),
    }
}

/// A count with its thousands marked.
pub fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}
