//! What a row sends, and what its line holds.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::user::User;

#[test]
fn rows_share_a_process_but_no_session_and_sessions_are_closed() {
    let user = User::new();
    user.write_prompts((0..30).map(|row| format!("row {row}\n@@history")));
    let outcome = user.batch(&[]);
    assert!(outcome.answer().is_empty() && outcome.stderr.contains("30 of 30 rows"), "{outcome:?}");
    let lines = user.lines();
    assert_eq!(lines.len(), 30);
    for line in lines.values() {
        let history: Vec<Value> = serde_json::from_str(line["text"].as_str().unwrap()).unwrap();
        let own = format!("row {}\n@@history", line["id"].as_u64().unwrap() - 1);
        assert!(history.len() == 1 && history[0]["text"] == own, "{line}");
        assert_eq!(
            (&line["usage"]["output_tokens"], &line["agent"]),
            (&json!(7), &json!("scripted"))
        );
    }
    assert_eq!(user.agent.pids().len(), 1);
    assert_eq!(user.agent.received_method("session/new").len(), 30);
    assert!(user.agent.received_method("session/close").len() >= 22);
}

#[test]
fn a_template_takes_values_as_text() {
    let user = User::new();
    user.write(
        "in",
        r#"{"ID": 12345678901234567890123, "a": "{{b}} $(x) \\{{ \u001b", "b": 1.10, "c": null, "d": [1, "x"]}"#,
    );
    user.write("template", "\u{feff}{{ a }}|{{B}}|{{c}}|{{{d}}}|{\"k\": {\"l\": 1}}|\\{{a}}\r\n");
    user.batch(&["--template-file", "template"]).answer();
    let expected = "{{b}} $(x) \\{{ \x1b|1.10||{[1, \"x\"]}|{\"k\": {\"l\": 1}}|{{a}}";
    assert_eq!(user.prompts(), [expected]);
    assert!(user.output().starts_with(r#"{"id":12345678901234567890123,"text":"ok""#));

    user.batch(&["--template", "Say {a}"]).fails(2, "double braces");
    user.batch(&["--template", "Say {{a"]).fails(2, "without a field's name");
    user.batch(&["--template", "Say {{e}}"]).fails(2, r#"has no field "e", only "ID", "a""#);
}

#[test]
fn a_schema_gives_an_object_or_an_error() {
    let user = User::new();
    user.write_prompts([r#"@@echo "{\n\"n\": 1}""#, "@@echo prose"]);
    user.batch(&["--schema", r#"{"required": ["n"], "type": "object"}"#])
        .fails(1, "1 of 2 rows failed");
    let lines = user.lines();
    assert_eq!(lines["1"]["object"], json!({"n": 1}));
    assert!(lines["2"]["error"]["kind"] == "invalid_output" && lines["2"].get("text").is_none());
}

#[test]
fn files_go_with_every_row_or_with_their_own() {
    let user = User::new();
    user.write("in", "id,page\n1,a\n2,absent\n");
    user.write("a.txt", "own-words");
    user.write("all.txt", "common-words");
    let flags = ["--template", "Sum up", "--attach", "{{page}}.txt", "--attach", "all.txt"];
    user.batch(&flags).fails(1, "cannot attach absent.txt");
    let sent = user.last_prompt().to_string();
    assert!(sent.contains("own-words") && sent.contains("common-words"), "{sent}");

    user.write("absent.txt", "found");
    user.batch(&flags).answer();
    assert_eq!((user.results(), user.prompts().len()), (vec!["ok".into(); 2], 2));
    user.write("a.txt", "other words");
    user.batch(&flags).fails(2, "--changed redo");
}

#[test]
fn a_bad_row_fails_alone() {
    let user = User::new();
    let rows: [&[u8]; 8] = [
        br#"[1]"#,
        br#"{"id": "a", "prompt": "@@error 1 broken"}"#,
        br#"{"id": "b", "prompt": "@@chunk half\n@@stop max_tokens"}"#,
        br#"{"id": "c", "prompt": " "}"#,
        br#"{"id": "d"}"#,
        b"{\"id\": \"e\", \"prompt\": \"caf\xe9\"}",
        br#"{"id": "f", "prompt": "#,
        br#"{"prompt": "@@echo fine"}"#,
    ];
    user.write("in", rows.join(&b'\n'));
    user.batch(&[]).fails(1, "7 of 8 rows failed");
    let lines = user.lines();
    for (id, words) in [
        ("row-1", "line 1 is not a JSON object"),
        ("a", "broken"),
        ("b", "incomplete"),
        ("c", "line 4 has nothing"),
        ("d", "line 5 has no field"),
        ("row-6", "--encoding"),
        ("row-7", "line 7 is not valid JSON"),
    ] {
        assert!(lines[id]["error"]["message"].as_str().unwrap().contains(words), "{}", lines[id]);
    }
    assert_eq!(lines["b"]["error"]["partial_text"], "half");
    assert_eq!(lines["row-8"]["text"], "fine");
}

#[test]
fn a_row_that_crashes_the_agent_takes_no_other_with_it() {
    let user = User::new();
    let (slow, crash) = ("@@sleep 300\n@@echo fine", "@@exit 1");
    user.write_prompts([slow, slow, crash, slow, crash, slow]);
    user.batch(&[]).fails(1, "2 of 6 rows failed");
    let crashed = "(agent_exited)";
    assert_eq!(user.results(), ["fine", "fine", crashed, "fine", crashed, "fine"]);
}

#[test]
fn a_row_that_has_changed_something_is_not_asked_again_after_a_crash() {
    let user = User::new();
    let edit =
        json!({"sessionUpdate": "tool_call", "toolCallId": "t", "title": "Edit", "kind": "edit"});
    let script = format!("@@update {edit}\n@@exit 1");
    user.write_prompts([&script, "@@sleep 300\n@@echo fine"]);
    user.batch(&["--permissions", "approve-all"]).fails(1, "1 of 2 rows failed");
    assert_eq!(user.prompts().iter().filter(|it| **it == script).count(), 1);
}

#[test]
fn ids_are_given_or_counted_and_never_shared() {
    let user = User::new();
    user.write("in", "id,sku,prompt\n7,a,x\n\n7,b,y\n");
    user.batch(&[]).fails(2, r#"lines 2 and 4 of in have the same id, "7""#);
    user.batch(&["--id-field", "key"]).fails(2, "--id-field \"key\"");
    assert!(user.agent.pids().is_empty() && !user.path("out").exists());
    user.batch(&["--id-field", "sku"]).answer();
    assert!(user.lines().keys().eq(["a", "b"]));
    let numbered = user.batch(&["--id-field", ""]);
    assert!(numbered.stderr.contains("no row for 2 of the lines"), "{numbered:?}");
    assert!(user.lines().keys().eq(["1", "2", "a", "b"]));
}

#[test]
fn rows_can_be_piped_in_and_out() {
    let rows = "{\"prompt\": \"@@echo a\"}\n{\"prompt\": \"@@echo b\"}\n";
    let outcome = User::new().pipe(rows, &["batch", "-q", "--input", "-", "--output", "-"]);
    let text = |line| serde_json::from_str::<Value>(line).unwrap()["text"].to_string();
    let texts: HashSet<_> = outcome.answer().lines().map(text).collect();
    assert_eq!((texts, &*outcome.stderr), (["\"a\"".into(), "\"b\"".into()].into(), ""));
}

#[cfg(target_os = "linux")]
#[test]
fn memory_does_not_grow_with_the_input() {
    let peak_kilobytes = |rows: usize| {
        let user = User::new();
        user.write_prompts(std::iter::repeat_n(format!("{:400}\n@@hang", ""), rows));
        let mut child = user.batch_command(&[]).spawn().unwrap();
        user.agent.wait_for(|frame| frame["method"] == "session/prompt");
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        child.kill().and_then(|()| child.wait()).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap()
    };
    let (small, large) = (peak_kilobytes(4), peak_kilobytes(20_000));
    assert!(large < small + 4096, "{small} kB, and {large} kB for 8 MB of rows");
}
