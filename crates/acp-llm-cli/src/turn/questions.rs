//! Puts to the user the permission requests that the policy does not grant.

use std::io::{self, IsTerminal, Write};

use acp_llm::{Activity, ClientBuilder, Decision, PermissionRequest, Policy, Preset};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::progress::title;
use crate::signals::Signals;
use crate::terminal::{Keyboard, Paint, diff, style, tell, typing};

pub(crate) struct Questions(mpsc::Receiver<Question>);

pub(super) struct Question {
    request: PermissionRequest,
    answer: oneshot::Sender<Option<Decision>>,
}

impl Questions {
    /// Has the client ask, if a person is there and has not settled it all beforehand.
    pub(crate) fn attach(builder: ClientBuilder, preset: &Preset) -> (ClientBuilder, Self) {
        let (sender, receiver) = mpsc::channel(1);
        let is_watched = io::stderr().is_terminal() && Keyboard::open().is_ok();
        let is_settled = matches!(preset.permissions, Some(Policy::DenyAll | Policy::ApproveAll));
        if is_settled || preset.plain == Some(true) || !is_watched {
            return (builder, Self(receiver));
        }
        let builder = builder.on_permission(move |request| {
            let sender = sender.clone();
            async move {
                if request.approved_by_policy {
                    return Ok(None);
                }
                let (answer, answered) = oneshot::channel();
                sender.send(Question { request, answer }).await?;
                Ok(answered.await?)
            }
        });
        (builder, Self(receiver))
    }

    pub(super) async fn next(&mut self) -> Question {
        loop {
            match self.0.recv().await {
                Some(question) if question.request.signal.has_fired() => {}
                Some(question) => return question,
                None => std::future::pending().await,
            }
        }
    }
}

impl Question {
    /// Asks, and passes the decision on. Without one the policy refuses.
    pub(super) async fn put(self, signals: &mut Signals) -> Option<Decision> {
        let decision = tokio::select! {
            decision = ask(&self.request) => Ok(decision.ok()),
            () = signals.next() => Err(Some(Decision::Cancel)),
            () = self.request.signal.fired() => Err(None),
        };
        let decision = decision.inspect_err(|_| tell("")).unwrap_or_else(|unanswered| unanswered);
        let _ = self.answer.send(decision);
        decision
    }
}

async fn ask(request: &PermissionRequest) -> io::Result<Decision> {
    let activity = &request.activity;
    let mut keyboard = Keyboard::open()?;
    let _echoing = typing::lend();
    // What was typed before the question was shown is no answer to it.
    keyboard.discard_typed_keys()?;
    let (paint, kind) = (Paint::for_stderr(), &activity.kind);
    let heading = format!("The agent asks for permission ({kind}):");
    tell(&format!("{} {}", paint.with(style::WARNING, &heading), paint.plain(title(activity))));
    details(activity, paint).iter().for_each(|line| tell(line));
    request.guard.iter().for_each(|guard| tell(&paint.with(style::WARNING, guard)));
    let choices = format!("Allow? [y]es, [N]o, [a]ll \"{kind}\" in this turn, [c]ancel the turn: ");
    loop {
        io::stderr().write_all(paint.with(style::STRONG, &choices).as_bytes())?;
        match keyboard.read_line().await?.trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(Decision::AllowOnce),
            "" | "n" | "no" => return Ok(Decision::RejectOnce),
            "a" | "all" => return Ok(Decision::AllowAlways),
            "c" | "cancel" => return Ok(Decision::Cancel),
            _ => {}
        }
    }
}

/// All that would be allowed, uncut: the diff, else the command, else the tool's input.
fn details(activity: &Activity, paint: Paint) -> Vec<String> {
    let mut lines = diff::lines(activity, paint);
    let text = match &activity.input["command"] {
        Value::String(command) => format!("$ {command}"),
        words @ Value::Array(_) => format!("$ {words}"),
        _ if !lines.is_empty() => String::new(),
        _ if activity.input.as_object().is_some_and(|fields| fields.is_empty()) => {
            let paths = activity.locations.iter().map(|it| format!("{}\n", it.path));
            paths.chain([activity.output_text()]).collect()
        }
        _ => format!("{:#}", activity.input),
    };
    lines.extend(text.lines().map(|line| format!("  {}", paint.with(style::CODE, line))));
    lines
}
