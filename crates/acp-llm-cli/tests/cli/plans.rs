//! Quota, who pays, and fallbacks.

use std::time::{Duration, SystemTime};

use acp_llm_testkit::ScriptedAgent;
use serde_json::{Value, json};

use crate::user::{Run, User};

/// A plan that resets in an hour.
pub(crate) fn plan(used: u32) -> Value {
    let reset = humantime::format_rfc3339_seconds(SystemTime::now() + Duration::from_secs(3600));
    let status = if used == 100 { "exceeded" } else { "ok" };
    let meter = json!({
        "meterId": "five_hour", "window": "PT5H", "usedPercent": used, "status": status,
        "resetsAt": reset.to_string(),
    });
    let mut account =
        json!({"label": "A subscription", "pools": [{"poolId": "plan", "meters": [meter]}]});
    if used == 100 {
        account["error"] = json!({"code": -32003, "message": "Quota exceeded"});
    }
    account
}

pub(crate) fn user_with(account: &Value) -> User {
    User::with(ScriptedAgent::new().account(account))
}

/// One whose agent lets `SOME_API_KEY` replace its login.
pub(crate) fn user_with_key_rule(account: &Value) -> User {
    let user = user_with(account);
    let config = std::fs::read_to_string(user.path("../config.toml")).unwrap();
    let rules =
        "overrides-subscription = ['SOME_API_KEY']\nbilling.login-files = ['~/config.toml']";
    user.write("../config.toml", config + rules);
    user
}

#[test]
fn quota_shows_each_window_and_says_when_it_is_unknown() {
    let user = user_with(&plan(41));
    let table = user.run(&["quota"]);
    assert!(
        ["5-hour limit", "41%", "UTC", "ago"].iter().all(|it| table.answer().contains(it)),
        "{table:?}"
    );
    assert_eq!(
        user.run(&["quota", "scripted", "--json"]).json()["windows"][0]["used_percent"],
        41.0
    );
    assert!(User::new().run(&["quota"]).answer().contains("unknown"));
}

#[test]
fn a_spent_plan_has_its_own_status_and_later_commands_fail_without_the_agent() {
    let user = user_with(&plan(100));
    assert_eq!(user.run(&["ask", "hi"]).fails(6, "--wait or --fallback").stdout, "");
    let error = &user.run(&["ask", "--format", "json", "hi"]).fails(6, "resets in").json()["error"];
    assert!(error["kind"] == "rate_limited" && error["resets_at"].is_string(), "{error}");
    user.run(&["ask", "--wait", "5m", "hi"]).fails(6, "lasts longer");
    assert_eq!(user.agent.received_method("initialize").len(), 1);

    let moved = user.run(&["ask", "--fallback", "demo", "--format", "json", "hi"]);
    assert!(moved.json()["agent"] == "demo" && moved.stderr.contains("in place of scripted"));
    user.configure(
        "defaults.agent = 'work'\naliases.work = { agent = 'scripted', fallback = ['demo'] }",
    );
    user.run(&["ask", "hi"]).answer();
    user.run(&["ask", "--fallback", "", "hi"]).fails(6, "spent");
}

#[test]
fn a_share_of_the_plan_is_a_percentage() {
    let user = user_with(&plan(85));
    for share in ["80%", "80", "85 %"] {
        user.run(&["ask", "--max-quota", share, "hi"]).fails(6, "--max-quota");
    }
    for share in ["0.8", "0%", "120%", "most"] {
        user.run(&["ask", "--max-quota", share, "hi"]).fails(2, "like 80%");
    }
    user.configure(
        "defaults = { agent = 'scripted', max-quota = '90%', wait = '1h', billing = 'api' }",
    );
    user.run(&["ask", "hi"]).answer();
}

#[cfg(unix)]
#[test]
fn a_wait_counts_down_on_a_terminal_and_ctrl_c_ends_it() {
    let user = user_with(&plan(100));
    let mut terminal = crate::pty::Terminal::run(&user.command(&["ask", "--wait", "5h", "hi"]));
    terminal.wait_for("Trying again in 0:59:5").press("\x03");
    assert_eq!(terminal.finish(), 130);
}

#[test]
fn an_inherited_key_replaces_a_login_only_for_a_reason_and_never_in_silence() {
    let user = user_with_key_rule(&plan(1));
    let ask = |flags: &[&str], variables: &[(&str, &str)]| {
        let mut command = user.command(&[&["ask", "@@env SOME_API_KEY"], flags].concat());
        command.env("SOME_API_KEY", "inherited").envs(variables.iter().copied()).outcome()
    };
    let elsewhere = [("SOME_BASE_URL", "http://proxy.test")];
    for (outcome, key, notice) in [
        (ask(&[], &[]), "(unset)", "SOME_API_KEY was withheld"),
        (ask(&["--billing", "subscription"], &[]), "(unset)", "SOME_API_KEY was withheld"),
        (ask(&["--billing", "api"], &[]), "inherited", "SOME_API_KEY from the environment pays"),
        (ask(&[], &[("ACP_LLM_BILLING", "api")]), "inherited", "pays in place"),
        (ask(&[], &elsewhere), "inherited", "because SOME_BASE_URL"),
        (ask(&["--env", "SOME_API_KEY=given"], &[]), "given", ""),
    ] {
        assert!(outcome.answer() == key && outcome.stderr.contains(notice), "{outcome:?}");
        assert_eq!(outcome.stderr.is_empty(), notice.is_empty(), "{outcome:?}");
    }
    ask(&["--billing", "subscription"], &elsewhere).fails(2, "unset that and SOME_API_KEY");
    ask(&["--billing", "subscription", "--env", "SOME_BASE_URL=elsewhere"], &[]).fails(2, "login");

    let mut expired = plan(1);
    expired["error"] = json!({"code": -32000, "message": "Authentication required"});
    user.agent.change_account(&expired);
    ask(&[], &[]).fails(5, "to pay with a key, use --billing api");

    user.agent.change_account(&json!({}));
    let without_login = ask(&[], &[]);
    assert_eq!((without_login.answer(), &*without_login.stderr), ("inherited", ""));
}

#[test]
fn a_charge_is_told_even_when_quiet_and_a_wait_of_zero_fails_at_once() {
    let mut account = plan(100);
    let user = user_with(&account);
    user.run(&["ask", "--wait", "0", "hi"]).fails(6, "rate limited");
    account.as_object_mut().unwrap().remove("error");
    account["pools"]
        .as_array_mut()
        .unwrap()
        .push(json!({"poolId": "extra_usage", "state": "available"}));
    let charged = user_with(&account).run(&["ask", "--quiet", "hi"]);
    assert!(charged.stderr.contains("paid extra usage"), "{charged:?}");
}
