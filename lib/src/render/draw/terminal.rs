//! Drawing with characters.

use unicode_width::UnicodeWidthStr;

pub(crate) fn pad(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.width())) + text
}

/// Rows of cells as aligned columns: the first `left` of them to the left, the rest to the right.
pub(crate) fn columns(rows: &[Vec<String>], left: usize) -> String {
    let count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |col| rows.iter().filter_map(|row| row.get(col)).map(|cell: &String| cell.width()).max();
    let widths: Vec<usize> = (0..count).filter_map(widest).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(col, (cell, &width))| match col < left {
            true => cell.clone() + &pad("", width - cell.width()),
            false => pad(cell, width),
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// One bar for each height, from `floor` up. A height at the floor is the lowest bar, and no other is.
pub(crate) fn sparkline(heights: &[f64], floor: f64) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let top = heights.iter().copied().fold(floor, f64::max);
    heights
        .iter()
        .map(|height| BARS[(((height - floor) / (top - floor) * 7.0).ceil() as usize).min(7)])
        .collect()
}
