//! Putting tables into docs/performance.md.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::Section;

/// Replaces what is between a table's markers. `footer` says how the figures came about.
pub(crate) fn publish(docs: &Path, name: &str, section: &Section, footer: &str) -> Result<()> {
    let path = docs.join("performance.md");
    let page = fs::read_to_string(&path)?;
    let (start, end) = (format!("<!-- bench:{name} -->\n"), format!("<!-- /bench:{name} -->"));
    let missing = || format!("{} lacks the markers of {name}", path.display());
    let (before, rest) = page.split_once(&start).with_context(missing)?;
    let (old, after) = rest.split_once(&end).with_context(missing)?;
    let mut text = match section.has_separate_rows {
        true => merge(old, &section.markdown, footer),
        false => format!("{}\n{footer}\n", section.markdown),
    };
    if let Some(chart) = &section.chart {
        fs::write(docs.join("performance.svg"), chart)?;
        text.insert_str(0, "![The ratios of the table below](performance.svg)\n\n");
    }
    Ok(fs::write(&path, format!("{before}{start}{text}{end}{after}"))?)
}

/// The new table, with those rows of the old one that it lacks. A row is known by its first cell.
fn merge(old: &str, new: &str, footer: &str) -> String {
    let has_same_columns = old.lines().next() == new.lines().next();
    let mut rows: Vec<_> =
        old.lines().filter(|it| has_same_columns && it.starts_with('|')).collect();
    for row in new.lines() {
        match rows.iter_mut().find(|it| it.split('|').nth(1) == row.split('|').nth(1)) {
            Some(earlier) => *earlier = row,
            None => rows.push(row),
        }
    }
    let is_mixed = rows.len() > new.lines().count();
    let remark =
        if is_mixed { " It measured some of the rows, and earlier runs the rest." } else { "" };
    format!("{}\n\n{footer}{remark}\n", rows.join("\n"))
}
