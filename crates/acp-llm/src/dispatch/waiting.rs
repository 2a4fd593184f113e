//! Waits for a limit to reset, and asks again.

use std::time::{Duration, SystemTime};

use super::context::Context;
use super::route;
use crate::output::Output;
use crate::types::{Error, Event, Request, Result, roughly, upcoming};

/// The first wait after a limit whose reset is not known. Each is twice as long as the last.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
/// A timer does not run while the machine sleeps, so the clock is looked at this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(15);

pub(super) async fn until_answered(
    context: &Context,
    request: &Request,
    output: &mut Output,
) -> Result<()> {
    let (began, mut context) = (SystemTime::now(), context.clone());
    let (patience, recheck) =
        (context.settings.call.wait, context.settings.profile().quota.recheck);
    let (mut pause, mut told) = (FIRST_PAUSE, None);
    loop {
        let Err(unanswered) = route::ask_each(&context, request, told.is_some(), output).await
        else {
            return Ok(());
        };
        // A cancel that comes during a new try ends the wait as one between two tries does.
        let is_untouched = !unanswered.errors.iter().any(Error::may_have_acted);
        if told.is_some() && is_untouched && context.cancel.is_cancelled() {
            output.end_unsent();
            return Ok(());
        }
        let limit = unanswered.soonest_limit().filter(|_| !unanswered.is_final);
        let Some((patience, limit)) = patience.zip(limit) else {
            return Err(unanswered.into_error());
        };
        let now = SystemTime::now();
        let until = limit.resets_at().unwrap_or(now + pause.min(recheck));
        if until.duration_since(began).is_ok_and(|wait| wait > patience) {
            let (patience, hint) = (roughly(patience), context.settings.call.hints.wait);
            let remark = format!("It lasts longer than the {patience} that {hint} allows");
            return Err(unanswered.into_error().with_remark(&remark));
        }
        if told.replace(limit.resets_at()) != Some(limit.resets_at()) {
            let notice = format!("waiting to try again {}: {limit}", upcoming(until));
            output.publish(Event::Notice(notice))?;
        }
        output.publish(Event::Waiting(until))?;
        let sleep = context.pool.while_open(sleep_until(until.min(now + recheck)));
        if context.cancel.run_until_cancelled(sleep).await.transpose()?.is_none() {
            output.end_unsent();
            return Ok(());
        }
        (context, pause) = (context.after_waiting(), pause.saturating_mul(2));
    }
}

async fn sleep_until(time: SystemTime) -> Result<()> {
    while let Ok(left) = time.duration_since(SystemTime::now()) {
        tokio::time::sleep(left.min(LONGEST_SLEEP)).await;
    }
    Ok(())
}
