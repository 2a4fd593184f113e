//! Changes to files, in colour.

use std::time::Duration;

use acp_llm::{Activity, ActivityContent};
use anstyle::Style;
use similar::TextDiff;

use super::{Paint, style};

/// Comparing is quadratic at worst; past this time the diff is coarser, but still right.
const TIME_TO_COMPARE: Duration = Duration::from_millis(100);

/// The style of a line of a unified diff.
pub(super) fn line_style(line: &str) -> Style {
    match line.as_bytes().first() {
        Some(b'+') => style::GOOD,
        Some(b'-') => style::BAD,
        Some(b'@') => style::CODE,
        _ => style::PLAIN,
    }
}

/// The painted lines of the diffs that an activity has.
pub(crate) fn lines(activity: &Activity, paint: Paint) -> Vec<String> {
    let mut lines = Vec::new();
    for content in &activity.content {
        let ActivityContent::Diff { path, old_text, new_text } = content else { continue };
        let old_text = old_text.as_deref().unwrap_or_default();
        let diff = TextDiff::configure().timeout(TIME_TO_COMPARE).diff_lines(old_text, new_text);
        let text = diff.unified_diff().context_radius(2).missing_newline_hint(false).to_string();
        lines.push(format!("  {}", paint.with(style::STRONG, path)));
        lines.extend(text.lines().map(|it| format!("  {}", paint.with(line_style(it), it))));
    }
    lines
}
