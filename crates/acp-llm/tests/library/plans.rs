//! Accounts for the scripted agent.

use std::time::{Duration, SystemTime};

use crate::support::*;

pub(crate) fn in_seconds(seconds: u64) -> SystemTime {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    SystemTime::UNIX_EPOCH + Duration::from_secs(now + seconds)
}

/// A pool with one window of five hours.
pub(crate) fn pool(id: &str, used: u32, resets_at: SystemTime) -> Value {
    let (state, status) = match used {
        100.. => ("exhausted", "exceeded"),
        90.. => ("available", "warning"),
        _ => ("available", "ok"),
    };
    let resets_at = humantime::format_rfc3339_millis(resets_at).to_string();
    json!({"poolId": id, "state": state, "meters": [{
        "meterId": "five_hour", "usedPercent": used, "window": "PT5H", "resetsAt": resets_at, "status": status,
    }]})
}

pub(crate) fn subscription(pools: impl IntoIterator<Item = Value>) -> Value {
    json!({"label": "A subscription", "pools": Vec::from_iter(pools)})
}

/// As Claude fails: with a kind, and with the time only in its status.
pub(crate) fn spent(pool_id: &str, resets_at: SystemTime) -> Value {
    let mut account = subscription([pool(pool_id, 100, resets_at)]);
    account["error"] =
        json!({"code": -32603, "message": "Limit", "data": {"errorKind": "rate_limit"}});
    account
}

pub(crate) fn on_extra_usage(resets_at: SystemTime) -> Value {
    let extra = json!({"poolId": "extra_usage", "state": "available", "meters": []});
    subscription([pool("plan", 100, resets_at), extra])
}
