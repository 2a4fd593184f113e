//! What stops a batch, where it would meet every row.

use acp_llm_testkit::ScriptedAgent;
use serde_json::json;

use crate::plans::{plan, user_with};
use crate::user::User;

#[test]
fn a_spent_plan_or_a_lost_login_leaves_the_rows_for_the_next_run() {
    let logged_out = json!({"error": {"code": -32000, "message": "Authentication required"}});
    for (account, status, words) in [(plan(100), 6, "resets in"), (logged_out, 5, "login")] {
        let user = user_with(&account);
        user.write_prompts(["a"; 50]);
        user.batch(&[]).fails(status, words).fails(status, "50 missing");
        assert!(user.output().is_empty() && user.prompts().len() <= 8);
    }
}

#[test]
fn a_fallback_takes_the_rows_and_is_told_of_once() {
    let user = user_with(&plan(100));
    let other = ScriptedAgent::new();
    user.configure(&format!(
        "defaults.agent = 'scripted'\nagents.other.command = {}",
        json!(other.command())
    ));
    user.write_prompts(["a"; 20]);
    let outcome = user.batch(&["--fallback", "other"]);
    outcome.answer();
    assert!((1..=2).contains(&outcome.stderr.matches("in place of").count()), "{outcome:?}");
    assert_eq!(user.lines().values().filter(|line| line["agent"] == "other").count(), 20);
}

#[test]
fn no_row_starts_past_the_share_of_the_plan_however_many_begin_at_once() {
    let user = user_with(&plan(85));
    user.write_prompts(["a"; 20]);
    user.batch(&["--max-quota", "80%", "--jobs", "8"]).fails(6, "--max-quota");
    assert_eq!(user.prompts().len(), 0);
    user.batch(&["--max-quota", "90%"]).fails(0, "5-hour limit 85% used");
}

#[test]
fn no_row_is_charged_as_extra_usage_unless_that_is_allowed() {
    let mut account = plan(100);
    account.as_object_mut().unwrap().remove("error");
    let extra_usage = json!({"poolId": "extra_usage", "state": "available"});
    account["pools"].as_array_mut().unwrap().push(extra_usage);
    let user = user_with(&account);
    user.write_prompts(["a"; 9]);
    user.batch(&[]).fails(6, "--allow-extra-usage");
    assert_eq!(user.prompts().len(), 0);
    user.batch(&["--allow-extra-usage", "--quiet"]).fails(0, "charged for 9 of the rows");
    assert_eq!(user.lines()["1"]["paid_by"], "extra_usage");
}

#[test]
fn a_passing_rate_limit_skips_a_row_and_a_lasting_one_stops() {
    let (user, limited) = (User::new(), "@@error 429 slow");
    user.write_prompts([limited, "a", limited, limited, limited, "b"]);
    user.batch(&["--jobs", "1"]).fails(6, "5 missing");
    assert!(user.lines().keys().eq(["2"]) && user.prompts().len() == 5);
}

#[test]
fn a_series_of_failures_stops_it_and_does_not_block_the_next_run() {
    let user = User::new();
    user.write_prompts(["@@error 1 broken", "@@error 1 broken", "@@error 1 broken", "a"]);
    let flags = ["--jobs", "1", "--max-failures", "2"];
    user.batch(&flags).fails(1, "--max-failures");
    assert_eq!(user.lines().len(), 2);
    user.batch(&flags).fails(1, "3 of 4 rows failed");
    assert_eq!(user.lines()["4"]["text"], "ok");
}

#[test]
fn a_wrong_setting_has_its_own_status_and_costs_no_row() {
    for rows in [2, 100] {
        let user = User::new();
        user.write_prompts(vec!["a"; rows]);
        user.batch(&["--command", "/nowhere/agent", "--sandbox", "off"]).fails(4, "/nowhere/agent");
        user.batch(&["--model", "huge"]).fails(2, "huge");
        user.batch(&["--effort", "huge"]).fails(2, "huge");
        assert_eq!(user.output(), "");
        user.batch(&[]).answer();
        assert_eq!(user.results(), vec!["ok"; rows]);
    }
}

#[cfg(unix)]
#[test]
fn a_terminal_shows_the_time_left_the_quota_and_a_wait() {
    use crate::pty::Terminal;
    let user = user_with(&plan(41));
    user.write_prompts(["a", "@@error 1 \"\\u001b[2Jbroken\"", "@@hang"]);
    let mut terminal = Terminal::run(&user.batch_command(&[]));
    terminal.wait_for("2/3").wait_for("left · 1 failed · 5-hour limit 41% used").press("\x03");
    terminal.finish();
    assert!(
        ["␛[2Jbroken", "1 missing"].iter().all(|it| terminal.text().contains(it)),
        "{}",
        terminal.text()
    );

    let user = user_with(&plan(100));
    user.write_prompts(["a"; 9]);
    let mut terminal = Terminal::run(&user.batch_command(&["--wait", "5h"]));
    terminal.wait_for("0/9 trying again in 59m").press("\x03").wait_for("interrupted");
    assert_eq!(user.output(), "");
}
