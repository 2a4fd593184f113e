//! Prints what a command found: as a table for people, or as JSON.

use std::io::{self, Write};

use anstyle::Style;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::terminal::{Paint, fit, style, write_json};

const WIDEST_CELL: usize = 400;

#[derive(clap::Args, Clone, Copy)]
#[command(next_help_heading = None::<&str>)]
pub(crate) struct Listing {
    /// What goes to stdout
    #[arg(long, global = true, default_value = "text")]
    format: Format,
    /// Short for --format json
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Format {
    Text,
    Json,
}

impl Listing {
    pub(crate) fn is_json(self) -> bool {
        self.json || self.format == Format::Json
    }

    /// `text` must paint all that it returns.
    pub(crate) fn print(
        self,
        value: &impl Serialize,
        text: impl FnOnce(Paint) -> String,
    ) -> io::Result<()> {
        let mut stdout = io::BufWriter::new(io::stdout().lock());
        match self.is_json() {
            true => write_json(&mut stdout, value)?,
            false => stdout.write_all(text(Paint::for_stdout()).as_bytes())?,
        }
        stdout.flush()
    }
}

/// Rows of cells in aligned columns.
#[derive(Default)]
pub(crate) struct Table(Vec<(Style, Vec<String>)>);

impl Table {
    pub(crate) fn with_header<const N: usize>(names: [&str; N]) -> Self {
        let mut table = Self::default();
        table.row(style::STRONG, names);
        table
    }

    pub(crate) fn row<const N: usize>(&mut self, style: Style, cells: [&str; N]) {
        self.0.push((style, cells.map(|cell| fit(cell, WIDEST_CELL)).into()));
    }

    pub(crate) fn paint(&self, paint: Paint) -> String {
        let mut widths = Vec::new();
        for (_, cells) in &self.0 {
            widths.resize(widths.len().max(cells.len()), 0);
            widths.iter_mut().zip(cells).for_each(|(it, cell)| *it = cell.width().max(*it));
        }
        let mut text = String::new();
        for (style, cells) in &self.0 {
            let pad = |(cell, width): (&String, &usize)| {
                cell.clone() + &" ".repeat(width + 2 - cell.width())
            };
            let line: String = cells.iter().zip(&widths).map(pad).collect();
            paint.push(&mut text, *style, line.trim_end());
            text.push('\n');
        }
        text
    }
}
