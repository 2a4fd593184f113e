//! Reads ACP's `quota/status`. No I/O.

use std::time::{Duration, SystemTime};

use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::profile::QuotaRules;
use crate::types::{Coverage, QuotaWindow, WindowState, list_at, text_at};

const MOST_WINDOWS: usize = 64;
const LONGEST_NAME: usize = 100;
/// No plan has a longer window, so a later time is a mistake.
const LATEST_RESET: Duration = Duration::from_secs(400 * 24 * 3600);

pub(super) struct Reading {
    pub windows: Vec<QuotaWindow>,
    pub has_extra_usage: Option<bool>,
}

pub(super) fn of_status(status: &Value, rules: &QuotaRules) -> Reading {
    let mut reading = Reading { windows: Vec::new(), has_extra_usage: None };
    for pool in list_at(status, "pools") {
        let Some(id) = name_at(pool, "poolId") else { continue };
        let covers = rules.coverage_of(&id);
        let meters = list_at(pool, "meters").iter();
        let mut windows: Vec<_> = meters.map(|meter| window(&id, pool, &covers, meter)).collect();
        if covers == Coverage::ExtraUsage {
            reading.has_extra_usage = pool["state"].as_str().map(|state| state == "available");
            windows.retain(|window| window.used_percent.is_some());
        } else if pool["state"] == "exhausted" && !windows.iter().any(QuotaWindow::is_spent) {
            let mut whole = window(&id, pool, &covers, &Value::Null);
            whole.state = Some(WindowState::Spent);
            windows.push(whole);
        }
        reading.windows.extend(windows);
    }
    reading.windows.truncate(MOST_WINDOWS);
    reading
}

fn window(pool_id: &str, pool: &Value, covers: &Coverage, meter: &Value) -> QuotaWindow {
    let id = name_at(meter, "meterId").unwrap_or_else(|| pool_id.into());
    let label = name_at(meter, "label").or_else(|| label_of_length(meter["window"].as_str()?));
    let mut label = label.unwrap_or_else(|| id.clone());
    if let Coverage::Model(model) = covers {
        label = format!("{label} ({})", name_at(pool, "label").unwrap_or_else(|| model.clone()));
    }
    let share = || Some(100.0 * meter["used"].as_f64()? / meter["limit"].as_f64()?);
    QuotaWindow {
        pool: pool_id.into(),
        id,
        label,
        covers: covers.clone(),
        used_percent: meter["usedPercent"].as_f64().or_else(share).and_then(percentage),
        state: match meter["status"].as_str() {
            Some("ok") => Some(WindowState::Ok),
            Some("warning") => Some(WindowState::Warning),
            Some("exceeded") => Some(WindowState::Spent),
            _ => None,
        },
        resets_at: time_of(&meter["resetsAt"]),
        read_at: this_second(),
    }
}

/// From a length in ISO 8601, such as `PT5H`.
fn label_of_length(length: &str) -> Option<String> {
    let units =
        [("PT", 'H', "hour"), ("PT", 'M', "minute"), ("P", 'D', "day"), ("P", 'M', "month")];
    units.into_iter().find_map(|(prefix, letter, unit)| {
        let count: u32 = length.strip_prefix(prefix)?.strip_suffix(letter)?.parse().ok()?;
        Some(format!("{count}-{unit} limit"))
    })
}

fn name_at(value: &Value, key: &str) -> Option<String> {
    text_at(value, key).map(|name| name.chars().take(LONGEST_NAME).collect())
}

pub(super) fn percentage(used: f64) -> Option<f64> {
    (used.is_finite() && used >= 0.0).then(|| (used.min(100.0) * 10.0).round() / 10.0)
}

/// A time in RFC 3339, or in seconds since 1970, rounded up to a second.
pub(super) fn time_of(value: &Value) -> Option<SystemTime> {
    let parse = |text| OffsetDateTime::parse(text, &Rfc3339).ok();
    let written =
        || Some((parse(value.as_str()?)?.unix_timestamp_nanos() / 1_000_000) as f64 / 1e3);
    let seconds = Duration::try_from_secs_f64(value.as_f64().or_else(written)?.ceil()).ok()?;
    let time = SystemTime::UNIX_EPOCH.checked_add(seconds)?;
    (time < SystemTime::now() + LATEST_RESET).then_some(time)
}

pub(super) fn this_second() -> SystemTime {
    let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}
