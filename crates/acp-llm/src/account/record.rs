//! All that is remembered of an account. No I/O.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Models;
use super::reading::Reading;
use crate::types::{Coverage, QuotaWindow, WindowState};

/// How long something holds whose reset is not known.
const WITHOUT_RESET: Duration = Duration::from_secs(3600);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub windows: Vec<QuotaWindow>,
    pub has_extra_usage: Option<bool>,
    /// The limits at which the vendor has refused a turn.
    pub spent: Vec<Block>,
    /// The limits past which it has charged for one.
    pub paid: Vec<Block>,
    /// The windows whose warning an answer has carried.
    pub warned: Vec<QuotaWindow>,
}

/// A limit that a turn has met.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Block {
    pub scope: Scope,
    pub label: String,
    pub resets_at: Option<SystemTime>,
    /// When a turn last met it.
    pub met_at: SystemTime,
    /// When a call was last let through to see whether it still holds.
    pub tried_at: SystemTime,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Scope {
    Plan,
    /// The model that was asked for, which is None for the default, and any of that family.
    Model {
        asked: Option<String>,
        family: Option<String>,
    },
}

impl Scope {
    pub(super) fn covers(&self, models: Models<'_>) -> bool {
        match self {
            Self::Plan => true,
            Self::Model { asked, family } => {
                models.asked.map(str::to_lowercase) == *asked
                    || family.as_ref().is_some_and(|family| models.are_of(family))
            }
        }
    }
}

impl Block {
    /// `window` is the one that was reached, if that is known.
    pub(super) fn at(window: Option<&QuotaWindow>, models: Models<'_>) -> Self {
        let asked = models.asked.map(str::to_lowercase);
        let now = SystemTime::now();
        Self {
            scope: match window.map(|window| &window.covers) {
                Some(Coverage::Plan) => Scope::Plan,
                Some(Coverage::Model(family)) => {
                    Scope::Model { asked, family: Some(family.clone()) }
                }
                _ => Scope::Model { asked, family: None },
            },
            label: window.map_or("limit".into(), |window| window.label.clone()),
            resets_at: window.and_then(|window| window.resets_at),
            met_at: now,
            tried_at: now,
        }
    }

    pub(super) fn add_to(self, blocks: &mut Vec<Self>) {
        blocks.retain(|known| known.scope != self.scope);
        blocks.push(self);
    }
}

impl Record {
    pub(super) fn expire(&mut self, now: SystemTime) {
        let holds = |resets_at: Option<_>, since| resets_at.unwrap_or(since + WITHOUT_RESET) > now;
        for windows in [&mut self.windows, &mut self.warned] {
            windows.retain(|window| holds(window.resets_at, window.read_at));
        }
        for blocks in [&mut self.spent, &mut self.paid] {
            blocks.retain(|block| holds(block.resets_at, block.met_at));
        }
    }

    /// An agent that has just started may know fewer windows than its forerunner told of.
    pub(super) fn take_reading(&mut self, Reading { windows, has_extra_usage }: Reading) {
        self.has_extra_usage = has_extra_usage.or(self.has_extra_usage);
        if windows.is_empty() {
            return;
        }
        self.windows.retain(|old| old.resets_at.is_some());
        for new in windows {
            match self.windows.iter_mut().find(|old| is_same(old, &new)) {
                Some(old)
                    if new.used_percent.is_none()
                        && (old.state.or(new.state), old.resets_at)
                            == (new.state, new.resets_at) => {}
                Some(old) => *old = new,
                None => self.windows.push(new),
            }
        }
        // A plan can be reset early, or be changed for a larger one.
        if !self.windows.iter().any(QuotaWindow::is_spent) {
            self.paid.clear();
        }
    }

    /// Takes the use of a window, of which less else is known than a status tells.
    pub(super) fn take_use(&mut self, new: QuotaWindow) {
        let Some(old) = self.windows.iter_mut().find(|old| is_same(old, &new)) else {
            return self.windows.push(new);
        };
        (old.used_percent, old.read_at) = (new.used_percent, new.read_at);
        old.resets_at = new.resets_at.or(old.resets_at);
    }

    /// The windows that limit a turn with these models.
    pub(super) fn windows_of(&self, models: Models<'_>) -> impl Iterator<Item = &QuotaWindow> {
        self.windows.iter().filter(move |window| models.are_limited_by(window))
    }

    /// Of the spent windows, the one that a turn has to wait for the longest.
    pub(super) fn binding_window(&self, models: Models<'_>) -> Option<&QuotaWindow> {
        self.windows_of(models).filter(|it| it.is_spent()).max_by_key(|it| it.resets_at)
    }

    /// The warnings that no answer has carried yet.
    pub(super) fn new_warnings(&self) -> Vec<QuotaWindow> {
        let is_told = |window| self.warned.iter().any(|told| is_same(told, window));
        let warnings = self.windows.iter().filter(|it| it.state == Some(WindowState::Warning));
        warnings.filter(|window| !is_told(window)).cloned().collect()
    }
}

fn is_same(a: &QuotaWindow, b: &QuotaWindow) -> bool {
    (&a.pool, &a.id) == (&b.pool, &b.id)
}
