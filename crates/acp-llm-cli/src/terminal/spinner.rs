//! Shows that something slow is going on.

use std::time::{Duration, Instant};

use anstyle::Style;

use super::{Screen, style};
use crate::failure::Failure;
use crate::signals::Signals;

/// The time between two drawings of the live lines.
pub(crate) const FRAME: Duration = Duration::from_millis(80);
const GLYPHS: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

/// The live line of something that has gone on since `began`.
pub(crate) fn spinner(label: &str, began: Instant) -> (Style, String) {
    let elapsed = began.elapsed();
    let glyph = GLYPHS[elapsed.div_duration_f64(FRAME) as usize % GLYPHS.len()];
    (style::FAINT, format!("{glyph} {label} ({} s)", elapsed.as_secs()))
}

/// Does `work` under a spinner, unless a signal comes first.
pub(crate) async fn wait_for<T>(
    label: &str,
    signals: &mut Signals,
    work: impl Future<Output = T>,
) -> Result<T, Failure> {
    let (began, mut work) = (Instant::now(), Box::pin(signals.unless_heard(work)));
    let mut screen = Screen::new();
    loop {
        match tokio::time::timeout(FRAME, &mut work).await {
            Err(_) => screen.show(&[spinner(label, began)]),
            Ok(result) => return result,
        }
    }
}
