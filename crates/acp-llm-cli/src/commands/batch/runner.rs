//! Keeps several rows running, and writes the line of each as it ends.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::Duration;

use acp_llm::{Error, Event, FinishReason, Quota, Request, Response};
use futures_util::stream::FuturesUnordered;
use futures_util::{Stream, StreamExt};
use tokio::time::MissedTickBehavior;

use super::line::{Line, may_have_acted};
use super::output::Output;
use super::progress::Progress;
use super::settings_check::SettingsCheck;
use super::tally::Tally;
use super::tasks::{Prepared, Task};
use super::triage::{Circumstances, Step, Triage};
use crate::failure::Failure;
use crate::signals::Signals;

const BETWEEN_DRAWINGS: Duration = Duration::from_millis(200);
const MOST_FAILURES_SHOWN: u64 = 10;

pub(super) struct Runner<'a> {
    pub jobs: usize,
    pub is_json: bool,
    pub output: &'a mut Output,
    pub tally: &'a mut Tally,
    pub progress: &'a Progress,
    pub settings: &'a SettingsCheck<'a>,
    pub triage: Triage,
    pub ending: Ending,
}

/// What a run has met that its rows' lines do not tell.
#[derive(Default)]
pub(super) struct Ending {
    /// Why rows have been left for the next run.
    pub obstacle: Option<Failure>,
    /// The last failure that came before its prompt was sent. It may be a fault of the settings.
    pub last_unsent: Option<Failure>,
    pub has_too_many_failures: bool,
    is_stopped: bool,
    failures: u64,
}

impl Runner<'_> {
    /// An error ends the rows that are running. They get no line.
    pub(super) async fn run<Events: Stream<Item = Result<Event, Error>>>(
        mut self,
        mut tasks: impl Iterator<Item = Result<Prepared, Error>>,
        send: impl Fn(Request) -> Events,
        quota: impl Fn() -> Quota,
        signals: &mut Signals,
    ) -> Result<Ending, Failure> {
        let (progress, settings) = (self.progress, self.settings);
        let start = |task: Task, request: Request, number: u64, has_company: bool| {
            let events = send(request.clone());
            async move {
                let answer = answer(events, progress).await;
                settings.look_into(answer.as_ref().err()).await;
                (answer, task, request, number, has_company)
            }
        };
        let (mut running, mut to_ask_alone) = (FuturesUnordered::new(), VecDeque::new());
        let (mut started, mut is_alone, mut has_more) = (0, false, true);
        let mut drawings = tokio::time::interval(BETWEEN_DRAWINGS);
        drawings.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            if running.is_empty() && !self.ending.is_stopped {
                let next = to_ask_alone.pop_front();
                is_alone = next.is_some();
                running.extend(next.map(|(task, request)| start(task, request, started, false)));
            }
            let may_start =
                has_more && !self.ending.is_stopped && !is_alone && to_ask_alone.is_empty();
            if running.is_empty() && !may_start {
                return Ok(self.ending);
            }
            tokio::select! {
                biased;
                () = signals.next() => return Err(Failure::Interrupted),
                _ = drawings.tick() => progress.draw(self.tally, &quota()),
                Some((answer, task, request, number, had_company)) = running.next() => {
                    if self.finish(&task, answer, had_company || started > number)? {
                        to_ask_alone.push_back((task, request));
                    }
                }
                // Yielding lets the others go on through a long series of bad rows.
                () = tokio::task::yield_now(), if may_start && running.len() < self.jobs => {
                    match tasks.next().transpose()? {
                        Some((task, Ok(request))) => {
                            started += 1;
                            running.push(start(task, request, started, !running.is_empty()));
                        }
                        Some((task, Err(fault))) => self.record(&task, &fault.into(), None)?,
                        None => has_more = false,
                    }
                }
            }
        }
    }

    /// Tells whether the row is to be asked again, alone.
    fn finish(
        &mut self,
        task: &Task,
        answer: Result<Box<Response>, Failure>,
        ran_beside_others: bool,
    ) -> Result<bool, Failure> {
        let (failure, partial) = match answer {
            Ok(response) => match Failure::of_incomplete(&response.finish_reason) {
                Some(failure) => (failure, Some(*response)),
                None => {
                    self.tally.add_usage(&response);
                    self.write(&Line::answer(&task.id, task.fingerprint, &response, self.is_json))?;
                    self.tally.answered += 1;
                    self.triage.note_answer();
                    return Ok(false);
                }
            },
            Err(failure) => {
                let partial = failure.error().and_then(Error::partial).cloned();
                (failure, partial)
            }
        };
        partial.iter().for_each(|response| self.tally.add_usage(response));
        let row = Circumstances {
            ran_beside_others,
            has_failed_before: task.has_failed_before,
            has_wrong_settings: self.settings.explains(&failure),
        };
        let step = self.triage.judge(&failure, row);
        if matches!(step, Step::Record | Step::RecordAndStop) {
            self.record(task, &failure, partial.as_ref())?;
        }
        let ending = &mut self.ending;
        match step {
            Step::AskAlone => return Ok(true),
            Step::Record if !may_have_acted(&failure) => ending.last_unsent = Some(failure),
            // The first cause to stop it is the one to tell.
            _ if ending.is_stopped => {}
            Step::Record => {}
            Step::Leave | Step::LeaveAndStop | Step::RecordAndStop => {
                ending.obstacle = Some(failure);
                ending.is_stopped = step != Step::Leave;
                ending.has_too_many_failures = step == Step::RecordAndStop;
            }
        }
        Ok(false)
    }

    fn record(
        &mut self,
        task: &Task,
        failure: &Failure,
        partial: Option<&Response>,
    ) -> Result<(), Failure> {
        if task.has_old_answer {
            self.tally.not_replaced += 1;
        } else {
            self.write(&Line::failure(&task.id, task.fingerprint, failure, partial))?;
            self.tally.failed_for_good += u64::from(may_have_acted(failure));
        }
        self.tally.failed += 1;
        self.ending.failures += 1;
        if self.ending.failures <= MOST_FAILURES_SHOWN {
            self.progress.remark(&format!("row {} failed: {}", task.id, failure.message()));
        }
        Ok(())
    }

    fn write(&mut self, line: &Line) -> Result<(), Failure> {
        match self.output.file() {
            Some(_) => self.output.add(line),
            // It may be the terminal that has the bar.
            None => self.progress.make_room_for(|| self.output.add(line)),
        }
    }
}

async fn answer(
    events: impl Stream<Item = Result<Event, Error>>,
    progress: &Progress,
) -> Result<Box<Response>, Failure> {
    let mut events = pin!(events);
    while let Some(event) = events.next().await.transpose()? {
        progress.take_in(&event);
        if let Event::Finished(response) = event {
            return Ok(response);
        }
    }
    Err(Failure::Incomplete(FinishReason::Cancelled))
}
