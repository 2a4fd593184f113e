//! Tells a person how far the batch is: with a bar on a terminal, and else with a line each minute.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::{Duration, Instant, SystemTime};

use acp_llm::internal::roughly;
use acp_llm::{Coverage, Event, Quota};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::tally::Tally;
use crate::terminal::{Paint, fit, notify, style, tell};

const BAR: &str = "{bar:20} {pos}/{len} {wide_msg}";
const BETWEEN_LINES: Duration = Duration::from_secs(60);
const MOST_NOTICES: usize = 30;
const LONGEST_REMARK: usize = 400;

pub(super) struct Progress {
    bar: ProgressBar,
    is_quiet: bool,
    /// Where the bar began. Until it has moved, the time left is not known.
    start: u64,
    last_line: Cell<Instant>,
    waits_until: Cell<Option<SystemTime>>,
    /// The notices that have been shown, without their figures, which change from row to row.
    told: RefCell<HashSet<String>>,
}

impl Progress {
    pub(super) fn new(tally: &Tally, is_quiet: bool) -> Self {
        let target =
            if is_quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let style =
            ProgressStyle::with_template(BAR).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(Some(tally.rows), target).with_style(style);
        bar.set_position(tally.done());
        bar.reset_eta();
        Self {
            bar,
            is_quiet,
            start: tally.done(),
            last_line: Instant::now().into(),
            waits_until: Cell::default(),
            told: RefCell::default(),
        }
    }

    pub(super) fn take_in(&self, event: &Event) {
        match event {
            Event::Waiting(until) => self.waits_until.set(Some(*until)),
            Event::Finished(_) => self.waits_until.set(None),
            Event::Notice(text) => {
                let mut told = self.told.borrow_mut();
                let words = text.split_whitespace().filter(|it| !it.contains(char::is_numeric));
                if told.len() < MOST_NOTICES && told.insert(words.collect()) {
                    self.remark(text);
                }
            }
            _ => {}
        }
    }

    pub(super) fn remark(&self, text: &str) {
        if !self.is_quiet {
            let line = Paint::for_stderr().with(style::WARNING, &fit(text, LONGEST_REMARK));
            self.make_room_for(|| tell(&line));
        }
    }

    pub(super) fn make_room_for<T>(&self, write: impl FnOnce() -> T) -> T {
        self.bar.suspend(write)
    }

    pub(super) fn draw(&self, tally: &Tally, quota: &Quota) {
        self.bar.set_position(tally.done());
        let wait = self.waits_until.get().and_then(|at| at.duration_since(SystemTime::now()).ok());
        let time = match wait {
            Some(wait) => Some(format!("trying again in {}", roughly(wait))),
            None => {
                (tally.done() > self.start).then(|| format!("{} left", roughly(self.bar.eta())))
            }
        };
        let failed = (tally.failed > 0).then(|| format!("{} failed", tally.failed));
        let facts: Vec<_> = [time, failed, fullest_window(quota)].into_iter().flatten().collect();
        let facts = fit(&facts.join(" · "), LONGEST_REMARK);
        if self.bar.is_hidden() && !self.is_quiet && self.last_line.get().elapsed() >= BETWEEN_LINES
        {
            self.last_line.set(Instant::now());
            notify(format!("{}/{} {facts}", tally.done(), tally.rows).trim_end());
        }
        self.bar.set_message(facts);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Such as `5-hour limit 41% used`.
pub(super) fn fullest_window(quota: &Quota) -> Option<String> {
    let windows = quota.windows.iter().filter(|window| window.covers != Coverage::ExtraUsage);
    let uses = windows.filter_map(|window| Some((window.used_percent?, &window.label)));
    uses.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(used, label)| format!("{label} {used:.0}% used"))
}
