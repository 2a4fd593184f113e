//! Ratios as bars, on a logarithmic scale.

use super::{Comparison, digits};

const LEFT: f64 = 290.0;
const WIDTH: f64 = 400.0;
const TOP: usize = 48;
const ROW: usize = 22;

/// Draws the rows that have a target.
pub(crate) fn draw(rows: &[Comparison]) -> String {
    let rows: Vec<_> = rows.iter().filter_map(|row| Some((row, row.wanted_ratio()?))).collect();
    let decades = rows.iter().map(|(row, _)| row.ratio()).fold(100.0, f64::max).log10().ceil();
    let x = |ratio: f64| (LEFT + WIDTH * ratio.max(1.0).log10() / decades).round();
    let bottom = TOP + ROW * rows.len();
    let mut shapes = vec![
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        r#"<text x="10" y="18" font-weight="bold">Times as good as the best peer. A black mark is the target.</text>"#.to_owned(),
    ];
    for ratio in (0..=decades as i32).map(|decade| 10f64.powi(decade)) {
        let x = x(ratio);
        shapes.push(format!(r##"<path d="M{x} {}V{bottom}" stroke="#ddd"/>"##, TOP - 4));
        shapes
            .push(format!(r#"<text x="{x}" y="{}" text-anchor="middle">{ratio}×</text>"#, TOP - 9));
    }
    for (index, (row, target)) in rows.iter().enumerate() {
        let (y, ratio, name) = (TOP + ROW * index, row.ratio(), &row.name);
        let (line, length) = (y + 12, x(ratio) - LEFT);
        let colour = if row.is_met() { "#3b7dd8" } else { "#e08a1e" };
        let label = x(ratio.max(*target)) + 6.0;
        shapes.extend([
            format!(r#"<text x="{}" y="{line}" text-anchor="end">{name}</text>"#, LEFT - 8.0),
            format!(r#"<rect x="{LEFT}" y="{y}" width="{length}" height="16" fill="{colour}"/>"#),
            format!(r#"<path d="M{} {y}v16" stroke="black" stroke-width="2"/>"#, x(*target)),
            format!(r#"<text x="{label}" y="{line}">{}×</text>"#, digits(ratio)),
        ]);
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{}\" height=\"{}\" \
         font-family=\"sans-serif\" font-size=\"12\">\n{}\n</svg>\n",
        LEFT + WIDTH + 50.0,
        bottom + 6,
        shapes.join("\n")
    )
}
