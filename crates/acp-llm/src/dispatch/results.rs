//! Hands a waiting turn its tool results, and whatever else the model must hear with them.

use agent_client_protocol_schema::v1::ContentBlock;
use serde_json::json;

use super::job::Job;
use crate::conversation::{Amendment, Prompt, Seen};
use crate::session::AgentSession;
use crate::turn::Turn;
use crate::types::{Media, Part, Result, ToolResult};
use crate::util::{offload, patient_timeout};

/// The result of a call that the caller's history has only as text.
const STAND_IN: &str = "Any result of this call is in the user's next message.";

/// False if they must go by transcript. The session is then of no more use.
pub(super) async fn hand_over(
    job: &Job,
    session: &mut AgentSession,
    turn: &mut Turn,
    seen: &Seen,
    amendments: &[Amendment],
) -> bool {
    let (mut results, messages) = (job.conversation.results(), job.conversation.beside_results());
    let written_out = seen.last_calls().iter().filter(|_| results.is_empty());
    let stand_ins: Vec<_> = written_out.map(|id| ToolResult::new(id, STAND_IN)).collect();
    results.extend(&stand_ins);
    if session.check_attachments(&job.conversation).await.is_err() {
        return false;
    }
    let (spec, can) = (session.spec.clone(), session.agent.info.capabilities);
    let write = |fill: &dyn Fn(&mut Prompt<'_>) -> Result<()>| {
        Prompt::write(&spec.settings, can, spec.tools(), fill).ok()
    };
    let steering = spec.settings.profile().tools.steering.as_ref().filter(|_| !messages.is_empty());
    let in_result = if steering.is_some() { &[][..] } else { &messages };
    let mut longer = None;
    if !(amendments.is_empty() && in_result.is_empty()) {
        let blocks = write(&|prompt| {
            prompt.amendments(amendments);
            prompt.after_results(in_result)
        });
        let parts =
            blocks.and_then(|blocks| blocks.into_iter().map(part).collect::<Option<Vec<_>>>());
        let Some((parts, last)) = parts.zip(results.pop()) else { return false };
        let last = longer.insert(last.clone());
        last.content.extend(parts);
        results.push(last);
    }
    if let Some(method) = steering {
        let blocks = write(&|prompt| prompt.new_messages(&messages));
        let Some(blocks) = blocks.filter(|_| turn.can_resume(session, &results)) else {
            return false;
        };
        if !blocks.is_empty() && !Box::pin(steer(session, method, blocks)).await {
            return false;
        }
    }
    offload::sized(job.size, || turn.resume(session, &results))
}

/// Adds a user's message to the running turn, for the model to get with the results.
async fn steer(session: &mut AgentSession, method: &str, mut blocks: Vec<ContentBlock>) -> bool {
    session.defuse_mentions(&mut blocks).await;
    let settings = &session.spec.settings;
    // Without this, an agent whose turn has ended would begin another.
    let meta = json!({"steering": {"idleBehavior": "promptRequired"}});
    let params = json!({"sessionId": session.id(), "prompt": blocks, "_meta": meta});
    let call = session.agent.call(settings, method, &params);
    let reply = patient_timeout(settings.call.deadlines.cancel, call).await;
    reply.is_ok_and(|reply| reply.is_ok_and(|reply| reply["outcome"] == "injected"))
}

fn part(block: ContentBlock) -> Option<Part> {
    match block {
        ContentBlock::Text(text) => Some(Part::Text(text.text)),
        ContentBlock::Image(image) => {
            Some(Part::Image(Media { mime_type: image.mime_type, base64: image.data }))
        }
        _ => None,
    }
}
