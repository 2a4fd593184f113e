//! Tells a person what the agent is doing: lasting lines for what is done, live ones for the rest.

use std::collections::{BTreeMap, HashMap};
use std::time::{Instant, SystemTime};

use acp_llm::{Activity, Event, FinishReason, Payer, Plan, Response, Status};
use anstyle::Style;

use crate::terminal::{Screen, diff, fit, spinner, style};

/// Live lines would flicker between the lines of an answer that is streaming.
const FRAMES_OF_SILENCE: u8 = 4;
const LONGEST_TITLE: usize = 120;
const MOST_RUNNING_SHOWN: usize = 5;
const MOST_DIFF_LINES: usize = 40;

pub(super) struct Progress {
    began: Instant,
    phase: &'static str,
    /// When the limit resets that the call is waiting for.
    resumes_at: Option<SystemTime>,
    frames_to_skip: u8,
    plan: Plan,
    /// For each activity: its place in the order, and whether its end has been told.
    seen: HashMap<String, (usize, bool)>,
    running: BTreeMap<usize, String>,
}

impl Progress {
    pub(super) fn new() -> Self {
        Self {
            began: Instant::now(),
            phase: "Waiting for the agent",
            resumes_at: None,
            frames_to_skip: 0,
            plan: Plan::default(),
            seen: HashMap::new(),
            running: BTreeMap::new(),
        }
    }

    /// Gives the lasting lines of an event, painted; None if the answer's line can go on.
    pub(super) fn take_in(&mut self, event: &Event, screen: &Screen) -> Option<Vec<String>> {
        self.resumes_at = None;
        match event {
            Event::Waiting(until) => self.resumes_at = Some(*until),
            Event::Text(_) => (self.phase, self.frames_to_skip) = ("Working", FRAMES_OF_SILENCE),
            Event::Reasoning(_) => self.phase = "Thinking",
            Event::Notice(text) => return Some(vec![screen.paint.with(style::WARNING, text)]),
            Event::Plan(plan) => return self.take_plan(plan, screen),
            Event::Activity(activity) => return self.take_activity(activity, screen),
            _ => {}
        }
        None
    }

    fn take_plan(&mut self, plan: &Plan, screen: &Screen) -> Option<Vec<String>> {
        let before = std::mem::replace(&mut self.plan, plan.clone());
        let steps = plan.entries.iter().map(|it| &it.content);
        if steps.eq(before.entries.iter().map(|it| &it.content)) {
            return None;
        }
        let lines = plan.entries.iter().zip(1..).map(|(step, number)| {
            let label = if number == 1 { "Plan" } else { "" };
            let done = if step.status == Status::Completed { " ✓" } else { "" };
            let line = format!("{label:4} {number}. {}{done}", fit(&step.content, LONGEST_TITLE));
            screen.paint.with(style::FAINT, &line)
        });
        Some(lines.collect())
    }

    fn take_activity(&mut self, activity: &Activity, screen: &Screen) -> Option<Vec<String>> {
        self.phase = "Working";
        let count = self.seen.len();
        let (place, is_told) = self.seen.entry(activity.id.clone()).or_insert((count, false));
        let title = fit(title(activity), LONGEST_TITLE);
        if *is_told {
            return None;
        }
        if !activity.status.is_final() {
            return self.running.insert(*place, title).is_none().then(Vec::new);
        }
        *is_told = true;
        self.running.remove(place);
        let (paint, has_failed) = (screen.paint, activity.status == Status::Failed);
        let (colour, mark) = if has_failed { (style::BAD, "✗") } else { (style::GOOD, "✓") };
        let mut lines =
            vec![format!("{} {}", paint.with(colour, mark), paint.with(style::FAINT, &title))];
        if screen.is_live() && !has_failed {
            let diff = diff::lines(activity, paint);
            let left_out = diff.len().checked_sub(MOST_DIFF_LINES).filter(|count| *count > 0);
            lines.extend(diff.into_iter().take(MOST_DIFF_LINES));
            lines
                .extend(left_out.map(|n| paint.with(style::FAINT, &format!("  … {n} more lines"))));
        }
        Some(lines)
    }

    pub(super) fn live_lines(&mut self) -> Vec<(Style, String)> {
        if let Some(fewer) = self.frames_to_skip.checked_sub(1) {
            self.frames_to_skip = fewer;
            return Vec::new();
        }
        if let Some(left) = self.resumes_at.and_then(|at| at.duration_since(SystemTime::now()).ok())
        {
            let seconds = left.as_secs() + 1;
            let (hours, minutes, seconds) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
            return vec![(
                style::FAINT,
                format!("Trying again in {hours}:{minutes:02}:{seconds:02}"),
            )];
        }
        let steps = &self.plan.entries;
        let step = steps
            .iter()
            .position(|it| it.status == Status::InProgress)
            .map(|at| (style::CODE, format!("▸ {}/{} {}", at + 1, steps.len(), steps[at].content)));
        let running = self.running.values().take(MOST_RUNNING_SHOWN);
        let running = running.map(|title| (style::PLAIN, format!("· {title}")));
        step.into_iter().chain(running).chain([spinner(self.phase, self.began)]).collect()
    }

    /// The model, the tokens and the time, if a person is watching.
    pub(super) fn closing_line(&self, response: &Response, screen: &Screen) -> Option<String> {
        let usage = &response.usage;
        let odd_end = match &response.finish_reason {
            FinishReason::Other(reason) => {
                Some(format!("the agent ended the turn with {reason:?}"))
            }
            _ => None,
        };
        if !screen.is_live() {
            return odd_end.map(|text| screen.paint.with(style::WARNING, &text));
        }
        let cached = usage.cached_input_tokens.filter(|count| *count > 0);
        let cached = cached.map(|count| format!(" ({count} cached)")).unwrap_or_default();
        let cost = usage.cost.as_ref().filter(|_| response.paid_by != Some(Payer::Subscription));
        let facts = [
            odd_end,
            response.agent.clone().filter(|_| !response.passed_over.is_empty()),
            response.model.as_deref().map(|model| fit(model, LONGEST_TITLE)),
            usage.input_tokens.map(|count| format!("{count} tokens in{cached}")),
            usage.output_tokens.map(|count| format!("{count} out")),
            // An agent prices a turn as the API would, which a plan does not charge.
            cost.map(|cost| format!("{:.4} {}", cost.amount, cost.currency)),
            response.paid_by.map(|payer| payer.to_string()),
            Some(format!("{:.1} s", self.began.elapsed().as_secs_f64())),
        ];
        let line = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        Some(screen.paint.with(style::FAINT, &line))
    }
}

/// The best name that an activity has.
pub(super) fn title(activity: &Activity) -> &str {
    let given = [Some(&activity.title), activity.name.as_ref()].into_iter().flatten();
    given.map(String::as_str).find(|it| !it.is_empty()).unwrap_or(activity.kind.as_str())
}
