//! Aligns the columns of a Markdown table, and wraps its cells if it is too wide.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::wrap::Wrap;
use super::{Paint, inline, style};

/// A longer table is shown in parts, so that neither the wait nor the memory grows with it.
const MOST_ROWS_HELD: usize = 200;
const NARROWEST_COLUMN: usize = 4;
const BETWEEN_COLUMNS: usize = 3;

#[derive(Default)]
pub(super) struct Table {
    /// The lines that have not been shown.
    rows: Vec<String>,
    /// None until the line under the header has shown that this is a table.
    alignments: Option<Vec<Alignment>>,
    /// What each column has needed so far. It is empty until the header has been shown.
    widths: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Alignment {
    Left,
    Centre,
    Right,
}

impl Table {
    /// Takes a line that begins with a bar. Tells whether the lines should be shown now.
    pub(super) fn add(&mut self, line: String) -> bool {
        if self.alignments.is_none() && self.rows.len() == 1 {
            self.alignments = cells(&line).iter().map(|cell| alignment(cell)).collect();
        }
        self.rows.push(line);
        self.rows.len() >= if self.alignments.is_some() { MOST_ROWS_HELD } else { 2 }
    }

    /// Gives the lines that are held, painted. If they are no table, or one with more columns than
    /// can fit, the error has them as they were written.
    pub(super) fn show(&mut self, paint: Paint, columns: usize) -> Result<String, Vec<String>> {
        let lines = std::mem::take(&mut self.rows);
        let Some(alignments) = &self.alignments else { return Err(lines) };
        let has_header = self.widths.is_empty();
        let mut rows = Vec::new();
        for (at, line) in lines.iter().enumerate().filter(|(at, _)| !has_header || *at != 1) {
            let base = if has_header && at == 0 { style::STRONG } else { style::PLAIN };
            let row: Vec<_> = cells(line).iter().map(|it| painted(it, paint, base)).collect();
            self.widths.resize(self.widths.len().max(row.len()), 1);
            self.widths.iter_mut().zip(&row).for_each(|(it, cell)| *it = width(cell).max(*it));
            rows.push(row);
        }
        let widths = narrowed(&self.widths, columns).ok_or(lines)?;
        let (bar, rule, cross) =
            if paint.has_colour { (" │ ", "─", "─┼─") } else { (" | ", "-", "-|-") };
        let (bar, mut out) = (paint.with(style::FAINT, bar), String::new());
        for (at, row) in rows.iter().enumerate() {
            push_row(&mut out, row, &widths, alignments, &bar);
            if has_header && at == 0 {
                let rules: Vec<_> = widths.iter().map(|width| rule.repeat(*width)).collect();
                paint.push(&mut out, style::FAINT, &rules.join(cross));
                out.push('\n');
            }
        }
        Ok(out)
    }
}

fn push_row(
    out: &mut String,
    row: &[String],
    widths: &[usize],
    alignments: &[Alignment],
    bar: &str,
) {
    let cells: Vec<_> = row.iter().zip(widths).map(|(cell, it)| Wrap::cell(cell, *it)).collect();
    for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
        let padded = widths.iter().enumerate().map(|(column, room)| {
            let text = cells.get(column).and_then(|it| it.get(line)).map_or("", String::as_str);
            let spare = room.saturating_sub(width(text));
            let before = match alignments.get(column) {
                Some(Alignment::Right) => spare,
                Some(Alignment::Centre) => spare / 2,
                Some(Alignment::Left) | None => 0,
            };
            [&" ".repeat(before), text, &" ".repeat(spare - before)].concat()
        });
        out.extend([padded.collect::<Vec<_>>().join(bar).trim_end_matches(' '), "\n"]);
    }
}

/// The widths, with the widest cut down until all fit.
fn narrowed(widths: &[usize], columns: usize) -> Option<Vec<usize>> {
    let room = columns.checked_sub(widths.len().saturating_sub(1) * BETWEEN_COLUMNS)?;
    let capped = |cap: usize| widths.iter().map(move |width| cap.min(*width));
    let cap = (NARROWEST_COLUMN..=room).rev().find(|cap| capped(*cap).sum::<usize>() <= room)?;
    Some(capped(cap).collect())
}

fn cells(line: &str) -> Vec<String> {
    let mut cells: Vec<String> = Vec::new();
    for piece in line.trim().split('|').skip(1) {
        match cells.last_mut().filter(|cell| cell.ends_with('\\')) {
            Some(cell) => cell.replace_range(cell.len() - 1.., &format!("|{piece}")),
            None => cells.push(piece.into()),
        }
    }
    if cells.len() > 1 {
        cells.pop_if(|after_last_bar| after_last_bar.is_empty());
    }
    cells.iter().map(|cell| cell.trim().replace('\t', " ")).collect()
}

fn alignment(cell: &str) -> Option<Alignment> {
    let dashes = cell.trim_matches(':');
    let is_rule = !dashes.is_empty() && dashes.bytes().all(|byte| byte == b'-');
    is_rule.then_some(match (cell.starts_with(':'), cell.ends_with(':')) {
        (true, true) => Alignment::Centre,
        (false, true) => Alignment::Right,
        (_, false) => Alignment::Left,
    })
}

fn painted(cell: &str, paint: Paint, base: Style) -> String {
    let mut out = String::new();
    inline::render(&mut out, paint, base, (' ', cell), true);
    out
}

fn width(painted: &str) -> usize {
    anstream::adapter::strip_str(painted).to_string().width()
}
