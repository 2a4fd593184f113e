use std::io::Write;
use std::process::Stdio;

use acp_llm_testkit::{ScriptedAgent, agent_program};
use serde_json::{Value, json};

use crate::user::{Outcome, Run, User, first_line, permit_command};

const SCHEMA: &str = r#"{"type": "object", "required": ["n"]}"#;

fn events(outcome: &Outcome) -> Vec<Value> {
    outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_pipe_gets_the_exact_text_and_stderr_the_activity() {
    let text = "# **a**\r\n\u{1b}[31m😀 ";
    let outcome = User::new().run(&["ask", &format!("@@activity\n@@chunk {}", json!(text))]);
    assert_eq!(outcome.answer(), text);
    assert_eq!(outcome.stderr, "✓ Read notes.txt\n");
}

#[test]
fn quiet_leaves_stderr_empty() {
    let outcome = User::new().run(&["ask", "-q", "@@plan\n@@activity\n@@echo hi"]);
    assert_eq!((outcome.answer(), outcome.stderr.as_str()), ("hi", ""));
}

#[test]
fn a_long_stream_arrives_whole() {
    assert_eq!(User::new().run(&["ask", "@@chunks 20000 32"]).answer(), "x".repeat(640_000));
}

#[test]
fn json_is_one_object_with_the_whole_response() {
    let script = "@@think hm\n@@activity\n@@echo hi";
    let json = User::new().run(&["ask", "--format", "json", script]).json();
    assert_eq!([&json["text"], &json["reasoning"], &json["model"]], ["hi", "hm", "small"]);
    assert_eq!(json["finish_reason"], "end_turn");
    assert_eq!(json["activity"][0]["input"], json!({"path": "notes.txt"}));
    assert_eq!(json["usage"]["output_tokens"], 7);
    assert!(json["session_id"].is_string() && json.get("error").is_none());
}

#[test]
fn events_come_one_a_line_and_end_with_the_response() {
    let events = events(&User::new().run(&["ask", "--format", "events", "@@plan\n@@chunk hi"]));
    let types: Vec<_> = events.iter().map(|event| &event["type"]).collect();
    assert_eq!(types, ["plan", "text", "usage", "finished"]);
    assert_eq!(events[3]["response"]["text"], "hi");
}

#[test]
fn a_crash_shows_the_agents_stderr_in_every_format() {
    let (user, script) = (User::new(), "@@chunk half\n@@log out of memory\n@@exit 9");
    assert_eq!(user.run(&["ask", script]).fails(1, "out of memory").stdout, "half");
    let json = user.run(&["ask", "--format", "json", script]).fails(1, "out of memory").json();
    assert_eq!([&json["text"], &json["error"]["kind"]], ["half", "agent_exited"]);
    let last = events(&user.run(&["ask", "--format", "events", script])).pop().unwrap();
    assert_eq!([&last["type"], &last["error"]["stderr"]], ["error", "out of memory"]);
}

#[test]
fn each_way_to_fail_has_its_exit_status() {
    let user = User::new();
    user.run(&["ask", "@@error -32603 broken"]).fails(1, "broken");
    user.run(&["ask", "--no-such-flag"]).fails(2, "--no-such-flag");
    user.run(&["ask"]).fails(2, "there is no prompt");
    user.run(&["ask", "--model", "larg", "hi"]).fails(2, "did you mean \"large\"");
    user.run(&["ask", "--timeout", "200ms", "@@hang"]).fails(3, "200ms");
    user.run(&["ask", "--agent", "claud", "hi"]).fails(4, "did you mean \"claude\"");
    user.run(&["ask", "--command", "no-such-program", "hi"]).fails(4, "no-such-program");
    let logged_out = User::with(ScriptedAgent::new().needs_auth("open"));
    logged_out.run(&["ask", "hi"]).fails(5, "not logged in");
}

#[test]
fn a_failure_before_the_turn_is_machine_readable_too() {
    let outcome = User::new().run(&["ask", "--format", "json", "--agent", "nobody", "hi"]);
    assert_eq!(outcome.json()["error"]["kind"], "agent_not_found");
}

#[test]
fn an_answer_that_was_cut_or_refused_fails_but_is_printed() {
    let user = User::new();
    for reason in ["max_tokens", "max_turn_requests", "refusal"] {
        let script = format!("@@chunk half\n@@stop {reason}");
        assert_eq!(user.run(&["ask", &script]).fails(1, reason).stdout, "half");
        let json = user.run(&["ask", "--format", "json", &script]).json();
        assert_eq!([&json["finish_reason"], &json["error"]["kind"]], [reason, "incomplete"]);
    }
}

#[test]
fn piped_input_follows_the_prompt_or_is_the_prompt() {
    let user = User::new();
    user.pipe("\u{feff}+ line\n", &["ask", "review", "this"]).answer();
    assert_eq!(user.last_prompt()[0]["text"], "review this\n\n+ line\n");
    assert_eq!(user.pipe("@@echo alone", &["ask"]).answer(), "alone");
    user.pipe(b"\x89PNG\0", &["ask", "what?"]).fails(2, "--attach");
    assert!(user.pipe(b"caf\xe9", &["ask"]).stderr.contains("not UTF-8"));
}

#[test]
fn a_silent_pipe_is_waited_for_with_a_hint_or_skipped_on_request() {
    let user = User::new();
    let mut waiting = user.command(&["ask", "hi"]).stdin(Stdio::piped()).spawn().unwrap();
    assert!(first_line(&mut waiting.stderr).contains("--no-stdin"));
    waiting.stdin.take().unwrap().write_all(b"@@echo late").unwrap();
    assert_eq!(Outcome::of(waiting).answer(), "late");

    let mut skipping = user.command(&["ask", "-n", "hi"]).stdin(Stdio::piped()).spawn().unwrap();
    let _held_open = skipping.stdin.take();
    assert_eq!(Outcome::of(skipping).answer(), "ok");
}

#[test]
fn a_closed_pipe_ends_the_turn_quietly() {
    let user = User::new();
    let mut child = user.command(&["ask", "@@chunk \"a\\n\"\n@@slow 100000 5"]).spawn().unwrap();
    assert_eq!(first_line(&mut child.stdout.take()), "a");
    let outcome = Outcome::of(child);
    assert_eq!((outcome.status, outcome.stderr.as_str()), (Some(0), ""));
    assert_eq!(user.agent.received_method("session/cancel").len(), 1);
}

#[test]
fn a_schema_gives_valid_json_alone_after_a_second_try() {
    let user = User::new();
    user.write("schema.json", SCHEMA);
    let script = "@@next @@chunk \"```json\\n{\\\"n\\\": 1}\\n```\"\n@@chunk {}";
    assert_eq!(user.run(&["ask", "--schema", "schema.json", script]).json(), json!({"n": 1}));
}

#[test]
fn a_schema_that_is_not_met_leaves_stdout_empty_in_every_format() {
    let user = User::new();
    user.write("schema.json", SCHEMA);
    for format in ["text", "json", "events"] {
        let args = ["ask", "--schema", "schema.json", "--format", format, "@@plan\n@@chunk {}"];
        assert_eq!(user.run(&args).fails(1, "the agent's answer").stdout, "");
    }
}

#[test]
fn attachments_settings_and_mcp_servers_reach_the_agent() {
    let user = User::new();
    user.write("dot.png", b"\x89PNG\0");
    user.write("mcp.json", r#"{"mcpServers": {"db": {"command": "/bin/db"}}}"#);
    let flags = "ask --attach dot.png --mcp-config mcp.json --model large --effort high \
                 --mode plan --option style=long --cwd ../bin @@state";
    let state = user.run(&flags.split(' ').collect::<Vec<_>>()).json();
    let options = ["model", "effort", "mode", "style"].map(|id| &state["options"][id]);
    assert_eq!(options, ["large", "high", "plan", "long"]);
    assert_eq!(state["params"]["mcpServers"][0]["name"], "db");
    assert!(state["cwd"].as_str().unwrap().ends_with("bin"));
    assert_eq!(user.last_prompt()[1]["mimeType"], "image/png");
    assert_eq!(user.agent.received_method("session/new").len(), 1, "no spare session");
}

#[test]
fn a_limit_that_the_agent_cannot_keep_is_an_error() {
    let user = User::new();
    user.run(&["ask", "--max-turns", "2", "hi"]).fails(2, "turns");
    user.run(&["ask", "--allowed-tools", "Read,Grep", "hi"]).fails(2, "tools");
}

#[test]
fn without_a_terminal_the_policy_decides() {
    let (user, script) = (User::new(), permit_command());
    assert_eq!(user.run(&["ask", &script]).answer(), "reject_once ");
    assert_eq!(user.run(&["ask", "--permissions", "approve-all", &script]).answer(), "allow_once ");
    user.run(&["ask", "--fail-on-refusal", &script]).fails(1, "approve-all");
}

#[test]
fn the_agent_inherits_neither_the_gateways_key_nor_the_mark_of_a_host_agent() {
    let user = User::new();
    let script = "@@env CLAUDECODE\n@@env ACP_LLM_API_KEY\n@@env KEPT\n@@env GIVEN";
    let variables = [("CLAUDECODE", "1"), ("ACP_LLM_API_KEY", "key"), ("KEPT", "kept")];
    let outcome = user.command(&["ask", "--env", "GIVEN=a=b", script]).envs(variables).outcome();
    assert_eq!(outcome.answer(), "(unset)(unset)kepta=b");
}

#[test]
fn a_command_may_have_quotes_and_spaces_in_its_path() {
    let user = User::new();
    let program = user.path(format!("Bob's $own agent{}", std::env::consts::EXE_SUFFIX));
    std::fs::hard_link(agent_program(), &program)
        .or_else(|_| std::fs::copy(agent_program(), &program).map(drop))
        .unwrap();
    let line = format!("{} -- 'a \"b\"'", shlex::try_quote(program.to_str().unwrap()).unwrap());
    let state = user.run(&["ask", "--command", &line, "--sandbox", "off", "@@state"]).json();
    assert_eq!(state["args"].as_array().unwrap().last().unwrap(), "a \"b\"");
}

#[test]
fn a_record_has_the_exchange_and_no_secret() {
    let (user, secret) = (User::new(), "sk-0123456789abcdef");
    let variable = format!("MY_API_KEY={secret}");
    let outcome = user.run(&["ask", "--record", "log", "--env", &variable, "@@env MY_API_KEY"]);
    assert_eq!(outcome.answer(), secret);
    let record = std::fs::read_to_string(user.path("log")).unwrap();
    assert!(record.contains("session/prompt") && !record.contains(secret), "{record}");
    assert!(
        !user.run(&["ask", "--env", secret, "hi"]).fails(2, "KEY=VALUE").stderr.contains(secret)
    );
}

#[test]
fn the_demo_says_that_it_is_no_model_and_reports_on_the_directory() {
    let user = User::new();
    user.write("a.rs", "12345");
    let json = user.run(&["ask", "--agent", "demo", "--format", "json", "hi"]).json();
    let text = json["text"].as_str().unwrap();
    assert!(text.contains("no language model") && text.contains("1 `.rs`), 5 bytes"), "{text}");
    assert_eq!(json["activity"][0]["output"], json!({"folders": 0, "files": 1}));
    assert_eq!(json["plan"]["entries"][1]["status"], "completed");
}

#[test]
fn an_error_that_explains_itself_is_not_buried_in_the_agents_log() {
    let user = User::new();
    let script = "@@log chatter\n@@sleep 200\n@@error -32000 expired";
    assert!(!user.run(&["ask", script]).fails(5, "expired").stderr.contains("chatter"));
    user.run(&["ask", "@@log chatter\n@@exit 3"]).fails(1, "chatter");
}

#[test]
fn an_exceeded_context_is_a_failed_turn() {
    let outcome =
        User::new().run(&["ask", "--format", "json", "@@error -32603 prompt is too long"]);
    assert_eq!(outcome.status, Some(1));
    assert_eq!(outcome.json()["error"]["kind"], "context_exceeded");
}

#[test]
fn piped_utf16_is_read() {
    let outcome = User::new().pipe(crate::user::utf16("@@echo René 😀"), &["ask"]);
    assert_eq!((outcome.answer(), &*outcome.stderr), ("René 😀", ""));
}

#[test]
fn a_key_of_an_mcp_file_that_has_no_effect_is_named() {
    let user = User::new();
    user.write("mcp.json", r#"{"mcpServers": {"s": {"command": "x", "timeout": 5}}}"#);
    user.run(&["ask", "--mcp-config", "mcp.json", "hi"]).fails(0, "no effect here: \"timeout\"");
}

#[test]
fn final_leaves_out_what_the_agent_said_while_it_worked() {
    let user = User::new();
    let narrated = "@@chunk Let me look.\n@@activity\n@@echo \"Two\\n\\nparagraphs\"";
    assert_eq!(user.run(&["ask", narrated]).answer(), "Let me look.\n\nTwo\n\nparagraphs");
    assert_eq!(user.run(&["ask", "--final", narrated]).answer(), "Two\n\nparagraphs");
    assert_eq!(
        user.run(&["ask", "--final", "--json", narrated]).json()["text"],
        "Two\n\nparagraphs"
    );
    let by_ids = "@@message a First.\n@@message b La\n@@message b st.\n@@activity";
    assert_eq!(user.run(&["ask", "--final", by_ids]).answer(), "Last.");
    let crash = "@@chunk Let me look.\n@@activity\n@@exit 1";
    assert_eq!(user.run(&["ask", "--final", crash]).fails(1, "exited").stdout, "");

    assert_eq!(user.run(&["ask", "--final", "-s", "s", narrated]).answer(), "Two\n\nparagraphs");
    assert!(user.run(&["sessions", "show", "s"]).answer().contains("\nLet me look.\n\nTwo\n"));
}

#[test]
fn json_is_one_line_with_its_numbers_and_strings_as_they_were_written() {
    let user = User::new();
    let pretty =
        "{\r\n  \"n\": 12345678901234567890123,\n\t\"a b\": [\"\\\\\", \" \\\" \u{9b}\", 1.10]\n}";
    let script = format!("@@chunk {}", json!(pretty));
    assert_eq!(
        user.run(&["ask", "--schema", SCHEMA, &script]).answer(),
        "{\"n\":12345678901234567890123,\"a b\":[\"\\\\\",\" \\\" \\u009b\",1.10]}\n"
    );
    let whole = user.command(&["ask", "--json", &script]).env("ACP_LLM_FORMAT", "events").outcome();
    assert_eq!(whole.answer().find('\n'), Some(whole.stdout.len() - 1));
    assert_eq!(whole.json()["text"], pretty);
    user.run(&["ask", "--json", "--format", "text", "hi"]).fails(2, "cannot be used with");
}

#[test]
fn a_schema_is_inline_unless_a_file_has_that_name() {
    let user = User::new();
    user.run(&["ask", "--schema", SCHEMA, "@@chunk {}"]).fails(1, "required");
    user.run(&["ask", "--schema", " {type: object}", "hi"]).fails(2, "the schema is not JSON");
    user.run(&["ask", "--schema", "absent.json", "hi"]).fails(2, "cannot read absent.json");
    user.write("{odd}.json", SCHEMA);
    let outcome = user.run(&["ask", "--schema", "{odd}.json", r#"@@chunk {"n": 1}"#]);
    assert_eq!(outcome.answer(), "{\"n\":1}\n");
}

#[test]
fn a_system_prompt_can_be_a_file() {
    let user = User::new();
    user.write("first.md", "\u{feff}Be brief.");
    user.write("more.md", crate::user::utf16("Say René."));
    let files = ["--system-file", "first.md", "--append-system-file", "more.md"];
    user.run(&[&["ask", "-s", "s", "hi"], &files[..]].concat()).answer();
    let sent = user.last_prompt().to_string();
    assert!(sent.contains("Be brief.") && sent.contains("Say René."), "{sent}");
    let stored = user.run(&["sessions", "show", "s", "--json"]).json();
    assert_eq!(stored["system"], "Be brief.\n\nSay René.");
    user.write("old.md", b"Ren\xe9");
    user.run(&["ask", "--system-file", "old.md", "hi"]).fails(2, "UTF-8");
    user.run(&["ask", "--system-file", "absent.md", "hi"]).fails(2, "cannot read absent.md");
    user.run(&["ask", "--system-file", "first.md", "--system", "x", "hi"]).fails(2, "--system");
}

#[test]
fn the_timeout_covers_the_wait_for_piped_input() {
    let user = User::new();
    let ask = |args| user.command(args).stdin(Stdio::piped()).spawn().unwrap();
    let mut silent = ask(&["ask", "--timeout", "200ms", "--json", "hi"]);
    let _held_open = silent.stdin.take();
    let error = Outcome::of(silent).fails(3, "--no-stdin").json()["error"].take();
    assert_eq!(error["kind"], "timed_out");
    assert!(user.agent.pids().is_empty());

    let mut slow = ask(&["ask", "--timeout", "5s", "@@hang"]);
    assert!(first_line(&mut slow.stderr).contains("waiting for piped input"));
    let outcome = Outcome::of(slow);
    assert!(!outcome.fails(3, "within").stderr.contains("within 5s"), "{outcome:?}");
}
