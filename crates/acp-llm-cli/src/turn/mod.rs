//! Follows a turn to its end: prints its events, puts its questions to the user, and cancels it
//! on a signal.

mod printer;
mod progress;
mod questions;

use std::time::Duration;

use acp_llm::{Decision, Event, FinishReason, Response};
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep_until};

pub(crate) use printer::{Format, Printer, Style};
pub(crate) use questions::Questions;

use crate::backend::Events;
use crate::failure::Failure;
use crate::signals::Signals;
use crate::terminal::FRAME;

/// How long a turn that nobody reads any more gets to stop, and be stored as cancelled.
const TIME_TO_STOP: Duration = Duration::from_secs(1);
/// How long a silent agent's last words may wait for the end of their Markdown span, or to show
/// whether they fit in their line.
const LONGEST_HOLD: Duration = Duration::from_millis(300);
const SHORTEST_HOLD: Duration = Duration::from_millis(10);

pub(crate) async fn follow(
    mut events: Events,
    printer: &mut Printer,
    questions: &mut Questions,
    signals: &mut Signals,
) -> Result<(), Failure> {
    let mut by_user = false;
    let outcome = print_events(&mut events, printer, questions, signals, &mut by_user).await;
    if let Err(Failure::Io(_)) = outcome {
        events.cancel();
        let _ = tokio::time::timeout(TIME_TO_STOP, events.drain()).await;
    }
    let response =
        outcome.map_err(|failure| if by_user { Failure::Interrupted } else { failure })?;
    let failure = match Failure::of_incomplete(&response.finish_reason) {
        _ if by_user => Failure::Interrupted,
        Some(failure) => failure,
        None => return Ok(printer.succeed(response)?),
    };
    printer.partial = Some(response);
    Err(failure)
}

async fn print_events(
    events: &mut Events,
    printer: &mut Printer,
    questions: &mut Questions,
    signals: &mut Signals,
    cancelled_by_user: &mut bool,
) -> Result<Box<Response>, Failure> {
    let mut frames = interval_at(Instant::now() + FRAME, FRAME);
    frames.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        let mut next = events.next().now_or_never();
        let mut idle_since = None;
        while next.is_none() {
            let hold = if printer.is_worth_waiting() { LONGEST_HOLD } else { SHORTEST_HOLD };
            let release_at = *idle_since.get_or_insert_with(Instant::now) + hold;
            // Writes are batched for only as long as events are ready.
            printer.flush()?;
            let cancel = tokio::select! {
                biased;
                () = signals.next() => true,
                event = events.next() => {
                    next = Some(event);
                    false
                }
                question = questions.next() => {
                    printer.make_room()?;
                    question.put(signals).await == Some(Decision::Cancel)
                }
                () = sleep_until(release_at), if printer.holds_words() => {
                    printer.release_words()?;
                    false
                }
                _ = frames.tick(), if printer.is_live() => {
                    printer.draw();
                    false
                }
            };
            if cancel {
                *cancelled_by_user = true;
                events.cancel();
            }
        }
        match next.flatten().ok_or(Failure::Incomplete(FinishReason::Cancelled))?? {
            Event::Finished(response) => return Ok(response),
            event => printer.print(&event)?,
        }
    }
}
