//! What agents have and the model APIs lack: it goes into reasoning and into our own field.

use acp_llm::{
    Activity, Continuity, FinishReason, Part, PassedOver, Payer, Response, TranscriptReason,
};
use serde::Serialize;
use serde_json::Value;

use super::Fields;
use crate::error::{ApiError, Result};
use crate::usage::ReplyUsage;

pub(super) const EXTENSION_FIELD: &str = "acp_llm";
/// Between thoughts, plans and lines of activity, where they share one text.
pub(super) const GAP: &str = "\n\n";

/// Our field on a reply, a message or an event.
#[derive(Serialize)]
pub(super) struct Extension<'a> {
    #[serde(flatten)]
    summary: Option<Summary<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    activity: Option<&'a [Activity]>,
}

#[derive(Serialize)]
struct Summary<'a> {
    agent: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    passed_over: &'a [PassedOver],
    paid_by: Option<Payer>,
    model: Option<&'a str>,
    continuity: Continuity,
    #[serde(skip_serializing_if = "Option::is_none")]
    transcript_reason: Option<TranscriptReason>,
    finish_reason: &'a FinishReason,
    notices: &'a [String],
}

impl<'a> Extension<'a> {
    pub(super) fn summary(response: &'a Response) -> Self {
        let summary = Some(Summary {
            agent: response.agent.as_deref(),
            passed_over: &response.passed_over,
            paid_by: response.paid_by,
            model: response.model.as_deref(),
            continuity: response.continuity,
            transcript_reason: response.transcript_reason,
            finish_reason: &response.finish_reason,
            notices: &response.notices,
        });
        Self { summary, activity: None }
    }

    pub(super) fn activity(activity: &'a [Activity]) -> Self {
        Self { summary: None, activity: Some(activity) }
    }

    pub(super) fn summary_and_activity(response: &'a Response) -> Self {
        Self { activity: Some(&response.activity), ..Self::summary(response) }
    }
}

/// An API's `usage` object, which says so if the agent did not tell all of it.
pub(super) fn marked(mut figures: Value, usage: &ReplyUsage) -> Value {
    if usage.is_estimated {
        figures["estimated"] = true.into();
    }
    figures
}

/// The activity in our field of an echoed message.
pub(super) fn echoed_activity(message: &mut Fields) -> Result<Vec<Part>> {
    let records = message.object(EXTENSION_FIELD, |mut ours| {
        let records = ours.take("activity").map(serde_json::from_value::<Vec<Box<Activity>>>);
        records
            .transpose()
            .map_err(|_| ApiError::field("activity", "must be as the gateway sent it"))
    })?;
    Ok(records.flatten().into_iter().flatten().map(Part::Activity).collect())
}

/// The reasoning of an unstreamed reply, in blocks: the thoughts, the plan, the activity.
pub(super) fn reasoning_blocks(response: &mut Response) -> Vec<String> {
    let lines: Vec<_> = response.activity.iter().map(Activity::to_string).collect();
    let plan = response.plan.as_ref().map(ToString::to_string).unwrap_or_default();
    let blocks = [std::mem::take(&mut response.reasoning), plan, lines.join(GAP)];
    blocks.into_iter().filter(|block| !block.is_empty()).collect()
}
