//! Finds the agent's use of its own tools in what Rig hands back.

use acp_llm::Activity;
use rig_core::message::AssistantContent;
use rig_core::streaming::{Item, StreamEvent};
use serde::Deserialize;
use serde_json::Value;

/// The state of an activity, if this item of a stream says that it began or changed.
pub fn activity_update(item: &Item<StreamEvent>) -> Option<Activity> {
    match item {
        Item::Unknown(payload) => read(payload.value()),
        Item::Event(_) => None,
    }
}

/// The last state of an activity, if this block of an answer records one.
pub fn activity_record(block: &AssistantContent) -> Option<Activity> {
    match block {
        AssistantContent::Opaque(opaque) => read(&opaque.item),
        _ => None,
    }
}

fn read(event: &Value) -> Option<Activity> {
    Activity::deserialize(event.get("activity").filter(|_| event["type"] == "activity")?).ok()
}
