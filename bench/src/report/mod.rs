//! Figures as Markdown.

pub(crate) mod chart;
mod comparison;
pub(crate) mod page;

use std::fs;

use anyhow::Result;

pub(crate) use comparison::{Comparison, Target};

/// What a table's parts have to show.
#[derive(Default)]
pub(crate) struct Section {
    pub markdown: String,
    pub chart: Option<String>,
    /// Each row is a part of its own, so that a run of some parts can replace their rows.
    pub has_separate_rows: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Seconds,
    Bytes,
    PerSecond,
}

impl Unit {
    pub(crate) fn show(self, value: f64) -> String {
        let (scale, name) = self.scale(value);
        format!("{}{name}", digits(value / scale))
    }

    fn scale(self, value: f64) -> (f64, &'static str) {
        let scales: &[_] = match self {
            Self::Seconds => &[(1.0, " s"), (1e-3, " ms"), (1e-6, " µs"), (1e-9, " ns")],
            Self::Bytes => &[(1e6, " MB"), (1e3, " KB"), (1.0, " B")],
            Self::PerSecond => &[(1e6, "M/s"), (1e3, "k/s"), (1.0, "/s")],
        };
        let fitting = scales.iter().find(|(scale, _)| value.abs() >= *scale);
        *fitting.unwrap_or(&scales[scales.len() - 1])
    }
}

/// Three significant digits.
pub(crate) fn digits(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|&&limit| value.abs() < limit).count();
    format!("{value:.decimals$}")
}

#[derive(Clone, Default)]
pub(crate) struct Samples(Vec<f64>);

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl Samples {
    pub(crate) fn of<T>(items: &[T], figure: impl Fn(&T) -> f64) -> Self {
        items.iter().map(figure).collect()
    }

    fn quantile(&self, share: f64) -> f64 {
        let place = self.0.len().saturating_sub(1) as f64 * share;
        let at = |index: f64| self.0.get(index as usize).copied().unwrap_or(f64::NAN);
        at(place.floor()) + (at(place.ceil()) - at(place.floor())) * place.fract()
    }

    pub(crate) fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// The median, and half the distance between the quartiles as a share of it.
    pub(crate) fn show(&self, unit: Unit) -> String {
        let median = unit.show(self.median());
        let spread = (self.quantile(0.75) - self.quantile(0.25)) / 2.0 / self.median().abs();
        if self.0.len() < 2 { median } else { format!("{median} ±{:.0}%", spread * 100.0) }
    }
}

pub(crate) fn verdict(is_met: bool) -> String {
    if is_met { "yes" } else { "**no**" }.into()
}

pub(crate) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: String = rows.into_iter().map(|row| format!("| {} |\n", row.join(" | "))).collect();
    format!("| {} |\n|{}\n{rows}", header.join(" | "), " --- |".repeat(header.len()))
}

/// The hardware, and how busy it is.
pub(crate) fn machine() -> Result<String> {
    let processor = fs::read_to_string("/proc/cpuinfo")?;
    let name = processor.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let load = fs::read_to_string("/proc/loadavg")?;
    Ok(format!(
        "Linux on {} cores of {}, with a load of {} at the start.",
        std::thread::available_parallelism()?,
        name.map_or(std::env::consts::ARCH, |(_, name)| name),
        load.split(' ').next().unwrap_or_default(),
    ))
}
