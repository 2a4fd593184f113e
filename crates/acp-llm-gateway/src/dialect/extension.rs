//! What agents have and the model APIs lack: it goes into reasoning and into our own field.

use acp_llm::{Activity, Part, Response};
use serde::Serialize;
use serde_json::{Value, json};

use super::Fields;
use crate::error::{ApiError, Result};

pub(super) const EXTENSION_FIELD: &str = "acp_llm";
/// Between thoughts, plans and lines of activity, where they share one text.
pub(super) const GAP: &str = "\n\n";

/// Our field on a reply, or on its last event.
pub(super) fn summary(response: &Response) -> Value {
    let Response { model, continuity, finish_reason, notices, .. } = response;
    json!({"model": model, "continuity": continuity, "finish_reason": finish_reason, "notices": notices})
}

/// Our field on a message or a chunk.
#[derive(Serialize)]
pub(super) struct ActivityRecords<'a> {
    pub activity: &'a [Activity],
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
