//! Chooses the agent: the client's own, or the first of its fallbacks that can answer.

use std::sync::Arc;

use super::context::Context;
use super::{retry, run};
use crate::account::Account;
use crate::config::Settings;
use crate::conversation::{History, before_last_answer};
use crate::output::Output;
use crate::types::{Error, ErrorKind, Event, PassedOver, Request, Result};
use crate::util::{Digest, offload};

/// An agent that answers where a client's own cannot.
#[derive(Clone)]
pub(crate) struct Fallback {
    /// As the user has named it, such as `gemini/flash`.
    pub label: String,
    pub settings: Arc<Settings>,
    pub account: Arc<Account>,
    /// Stands for this fallback of this client.
    pub key: Digest,
}

/// Why each agent that was asked did not answer, and whether another try could do harm.
pub(super) struct Unanswered {
    pub errors: Vec<Error>,
    pub is_final: bool,
}

impl From<Error> for Unanswered {
    fn from(error: Error) -> Self {
        Self { errors: vec![error], is_final: true }
    }
}

/// Asks each agent in turn, until one answers or has acted. A repeat does not tell of them again.
pub(super) async fn ask_each(
    first: &Context,
    request: &Request,
    is_repeat: bool,
    output: &mut Output,
) -> Result<(), Unanswered> {
    let tell = |output: &mut Output, notice| match is_repeat {
        true => Ok(()),
        false => output.publish(Event::Notice(notice)),
    };
    output.response.passed_over.clear();
    let moved = moved_to(first, request).await;
    if let Some(at) = moved {
        let (agent, label) = (first.label(), &first.fallbacks[at].label);
        let mut message = format!("this conversation has moved from {agent} to {label} before");
        if let Some(model) = request.get_model().or(first.settings.call.tuning.model.as_deref()) {
            message += &format!("; the model {model} was chosen for {agent}, and does not apply");
        }
        tell(output, message.clone())?;
        output.response.passed_over.push(PassedOver { agent: agent.into(), kind: None, message });
    }
    let all = [None].into_iter().chain((0..first.fallbacks.len()).map(Some));
    let order = [moved].into_iter().chain(all.filter(|at| *at != moved));
    // A slash command is one agent's own.
    let mut order = order.take(if request.command.is_some() { 1 } else { usize::MAX }).peekable();
    let mut errors = Vec::new();
    while let Some(at) = order.next() {
        let context = at.map_or_else(|| first.clone(), |at| first.via(&first.fallbacks[at]));
        output.response.passed_over.retain(|it| it.agent != context.label());
        let Err(error) = ask(first, &context, request, output).await else {
            if is_repeat && at.is_some() {
                let notice = format!("after the wait, {} has answered", context.label());
                output.publish(Event::Notice(notice))?;
            }
            return Ok(());
        };
        let has_begun = error.may_have_acted() || !output.can_begin_again();
        let is_final = has_begun
            || first.cancel.is_cancelled()
            || first.is_overdue()
            || !retry::leaves_it_to_another(&error, at.is_some());
        if let Some(next) = order.peek().filter(|_| !is_final) {
            let next = next.map_or(first.label(), |at| &first.fallbacks[at].label);
            let (agent, message) = (context.label(), error.to_string());
            tell(output, format!("trying {next} in place of {agent}: {message}"))?;
            let passed = PassedOver { agent: agent.into(), kind: Some(error.kind()), message };
            output.response.passed_over.push(passed);
        }
        let error =
            match has_begun && order.peek().is_some() && error.kind() == ErrorKind::RateLimited {
                true => {
                    error.with_remark("No fallback was asked, as it could do the turn's work twice")
                }
                false => error,
            };
        // Two aliases or models of one agent would read the same.
        let is_renamed = context.label() != context.settings.agent() && !first.fallbacks.is_empty();
        errors.push(if is_renamed { error.context(context.label()) } else { error });
        if is_final {
            return Err(Unanswered { errors, is_final });
        }
    }
    Err(Unanswered { errors, is_final: false })
}

async fn ask(
    first: &Context,
    context: &Context,
    request: &Request,
    output: &mut Output,
) -> Result<()> {
    // Before the request is copied, so that an agent which is known to be spent costs nothing.
    let admission = super::admit(context, request)?;
    let mut request = offload::sized(request.size(), || request.clone());
    let mut dropped = Vec::new();
    if let Some(fallback) = &context.fallback {
        let is_same_agent = fallback.settings.agent() == first.settings.agent();
        dropped = request.drop_choices(is_same_agent);
        let (asked, kept) = (&first.settings.call.tuning, &fallback.settings.call.tuning);
        dropped.extend((asked.mode.is_some() && kept.mode.is_none()).then(|| "mode".into()));
        dropped.extend(asked.options.keys().filter(|id| !kept.options.contains_key(*id)).cloned());
    }
    output.hand_over(context.settings.clone(), &request)?;
    if !dropped.is_empty() {
        let (label, agent, dropped) = (context.label(), first.label(), dropped.join(", "));
        output
            .publish(Event::Notice(format!("{label} goes without {agent}'s options: {dropped}")))?;
    }
    run(context, request, admission, output).await
}

/// The fallback that answered this conversation last, if its session still lives.
pub(super) async fn moved_to(context: &Context, request: &Request) -> Option<usize> {
    let fallbacks = &context.fallbacks;
    if fallbacks.is_empty() {
        return None;
    }
    if let Some(name) = &context.name {
        let label = name.last_fallback().await?;
        return fallbacks.iter().position(|fallback| fallback.label == label);
    }
    let moved = context.pool.moved_conversations();
    if moved.is_empty() {
        return None;
    }
    let mut history = History::default();
    offload::sized(request.size(), || history.add(before_last_answer(&request.messages)));
    let history = history.digest(None);
    fallbacks.iter().position(|fallback| moved.contains(&(fallback.key, history)))
}

impl Unanswered {
    /// The limit that resets first.
    pub(super) fn soonest_limit(&self) -> Option<&Error> {
        let limits = self.errors.iter().filter(|error| error.kind() == ErrorKind::RateLimited);
        limits.min_by_key(|error| (error.resets_at().is_none(), error.resets_at()))
    }

    /// One error that names each cause. Its kind is that of the one to act on.
    pub(super) fn into_error(self) -> Error {
        let causes: Vec<_> = self.errors.iter().map(Error::to_string).collect();
        let chosen = match (self.is_final, &self.errors[..]) {
            (_, [only]) => return only.clone(),
            (false, [first, ..]) if first.kind() != ErrorKind::RateLimited => Some(first),
            (false, _) => self.soonest_limit(),
            (true, errors) => errors.last(),
        };
        let numbered = causes.iter().zip(1..).map(|(cause, number)| format!("({number}) {cause}"));
        let message = format!("no agent could answer: {}", numbered.collect::<Vec<_>>().join(" "));
        chosen.map_or_else(|| Error::new(ErrorKind::Agent, ""), Error::clone).reworded(message)
    }
}
