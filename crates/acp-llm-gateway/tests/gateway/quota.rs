//! A plan's limits, as callers and operators see them.

use std::time::SystemTime;

use acp_llm_testkit::ScriptedAgent;
use serde_json::{Value, json};

use super::dialects::{ALL, streamed};
use super::server::Server;

/// A plan, and when it resets.
fn plan(used: u32, status: &str) -> (Value, u64) {
    let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3600;
    let meter =
        json!({"meterId": "five\"hour", "usedPercent": used, "status": status, "resetsAt": reset});
    (json!({"pools": [{"poolId": "plan", "meters": [meter, {"meterId": "week"}]}]}), reset)
}

#[test]
fn a_spent_plan_is_a_429_with_its_time_also_when_streamed() {
    let (mut account, _) = plan(100, "exceeded");
    account["error"] = json!({"code": -32003, "message": "Quota exceeded"});
    let server = Server::of(ScriptedAgent::new().account(&account));
    for api in ALL {
        for more in [streamed(), json!({})] {
            let reply = api.ask(&server, "hi", more);
            let wait: u64 = reply.header("retry-after").unwrap().parse().unwrap();
            assert!((3000..=3601).contains(&wait) && reply.header("x-should-retry").is_none());
            reply.fails(429, "resets in");
        }
    }
    assert_eq!(server.agent.received_method("session/prompt").len(), 1);
}

#[test]
fn the_endpoint_and_the_metrics_show_each_window_and_nothing_that_is_unknown() {
    let (account, reset) = plan(41, "ok");
    let server = Server::of(ScriptedAgent::new().account(&account));
    assert!(!server.get("/metrics").text().contains("quota_used_ratio{"));
    let served = &server.get("/v1/quota").json()["data"][0];
    assert_eq!(
        (&served["model"], &served["windows"][0]["used_percent"]),
        (&json!("scripted"), &json!(41.0))
    );
    assert!(
        served["windows"][0]["resets_at"].is_string()
            && served["windows"][1]["used_percent"].is_null()
    );

    let (metrics, labels) =
        (server.get("/metrics").text(), r#"{model="scripted",pool="plan",window="five_hour"}"#);
    assert!(metrics.contains(&format!("acp_llm_quota_used_ratio{labels} 0.41\n")), "{metrics}");
    assert!(metrics.contains(&format!("acp_llm_quota_reset_timestamp_seconds{labels} {reset}")));
    assert!(!metrics.contains(r#"quota_used_ratio{model="scripted",pool="plan",window="week"}"#));
}
