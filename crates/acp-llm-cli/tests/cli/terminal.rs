use serde_json::json;
use vt100::Color;

use crate::pty::Terminal;
use crate::user::{User, permit, permit_command};

const MARKDOWN: &str = "# Title\n\nSome **bold `code`** and *more*: [site](http://a.example)\n\
    2*3*4, a_b_c, src/*.rs, **open, a[i](x), é😀\n- one\n  - two\n> quote\n\n\n\
    ```diff\n-old\n+new *kept*\n```\n---\nend `open";
const RENDERED: &str = "Title\n\nSome bold code and more: site (http://a.example)\n\
    2*3*4, a_b_c, src/*.rs, **open, a[i](x), é😀\n• one\n  • two\n│ quote\n\n\
    ```diff\n-old\n+new *kept*\n```\n---\nend `open";
/// Sets the title, clears the screen in both spellings, rings and overwrites.
const HOSTILE: &str = "<\u{1b}]0;title\u{7}\u{1b}[2J\u{9b}2J\u{8}\u{202e}>";

fn chunks(text: &str, characters: usize) -> String {
    let text: Vec<_> = text.chars().collect();
    text.chunks(characters)
        .map(|it| format!("@@chunk {}\n", json!(String::from_iter(it))))
        .collect()
}

fn ask(args: &[&str]) -> Terminal {
    let user = User::new();
    let mut terminal = Terminal::run(user.command(&["ask"]).args(args));
    assert_eq!(terminal.finish(), 0, "{}", terminal.text());
    terminal
}

#[test]
fn markdown_is_rendered_alike_however_it_is_cut() {
    for characters in [1, 2, 3, 7, 1000] {
        let terminal = ask(&["--quiet", &chunks(MARKDOWN, characters)]);
        assert_eq!(terminal.text(), RENDERED, "in chunks of {characters}");
        assert!(terminal.cell("bold").bold() && terminal.cell("more").italic());
        assert_eq!(terminal.cell("-old").fgcolor(), Color::Idx(1));
        assert_eq!(terminal.cell("+new").fgcolor(), Color::Idx(2));
    }
}

#[test]
fn a_line_is_shown_before_it_ends() {
    let user = User::new();
    let long = format!("**never closed {}last", "word ".repeat(50));
    for text in [&*long, "char *last", "see [1 last", "`last`"] {
        let script = format!("@@chunk {text}\n@@hang");
        let mut terminal = Terminal::run(&user.command(&["ask", &script]));
        assert_eq!(terminal.wait_for("last").press("\u{3}").finish(), 130);
    }
}

#[test]
fn an_open_span_is_given_up_although_the_agent_never_pauses() {
    let user = User::new();
    let mut terminal = Terminal::run(&user.command(&["ask", "@@chunk **open\n@@slow 100000 5"]));
    assert_eq!(terminal.wait_for("w99").press("\u{3}").finish(), 130);
}

#[test]
fn no_color_leaves_the_markup_and_uses_no_colour() {
    let user = User::new();
    let mut command = user.command(&["ask", "@@activity\n@@chunk **a**"]);
    let mut terminal = Terminal::run(command.env("NO_COLOR", "1"));
    terminal.finish();
    assert!(terminal.text().contains("**a**"));
    assert!(!String::from_utf8_lossy(&terminal.bytes).contains("\u{1b}[0m"));
}

#[test]
fn live_lines_show_what_is_running_and_leave_no_trace() {
    let user = User::new();
    let running = json!({"sessionUpdate": "tool_call", "toolCallId": "t", "title": "Build it"});
    let script = format!("@@plan\n@@update {running}\n@@hang");
    let mut terminal = Terminal::run(&user.command(&["ask", &script]));
    terminal.wait_for("▸ 2/3 Write the fix").wait_for("· Build it").wait_for("Working (");
    assert_eq!(terminal.press("\u{3}").finish(), 130);
    assert!(terminal.text().ends_with("3. Run the tests\ninterrupted"), "{}", terminal.text());
}

#[test]
fn a_finished_turn_shows_its_diffs_tokens_and_time() {
    let text = ask(&["@@activity\n@@echo done"]).text();
    assert!(
        text.starts_with("✓ Read notes.txt\n") && text.contains("-old\n  +new\ndone\n"),
        "{text}"
    );
    assert!(text.contains("small · 11 tokens in (3 cached) · 7 out · "), "{text}");
}

#[test]
fn no_control_character_of_an_agents_reaches_the_terminal() {
    let user = User::new();
    let diff = json!({"type": "diff", "path": HOSTILE, "newText": HOSTILE});
    let options = json!([{"id": "model", "name": HOSTILE, "category": "model", "type": "select",
        "currentValue": HOSTILE, "options": [{"value": HOSTILE, "name": HOSTILE}]}]);
    let updates = [
        json!({"sessionUpdate": "plan", "entries": [{"content": HOSTILE, "status": "in_progress"}]}),
        json!({"sessionUpdate": "tool_call", "toolCallId": "a", "title": HOSTILE, "kind": HOSTILE,
            "status": "completed", "content": [diff]}),
        json!({"sessionUpdate": "config_option_update", "configOptions": options}),
    ];
    let mut script: String = updates.iter().map(|update| format!("@@update {update}\n")).collect();
    script += &chunks(
        &format!("{HOSTILE} `{HOSTILE}`\n|{HOSTILE}|\n|-|\n\n|{HOSTILE}\n```\n{HOSTILE}"),
        1,
    );
    let crash = format!("@@log {}\n@@exit 1", json!(HOSTILE));
    let error = format!("@@error -32603 {HOSTILE}");
    let input = json!({"command": HOSTILE});
    let question = permit(json!({"toolCallId": "q", "title": HOSTILE, "kind": HOSTILE,
        "rawInput": input, "content": [diff]}));
    let commands: [&[&str]; 10] = [
        &["ask", "--session", HOSTILE, &script],
        &["ask", "--format", "json", &script],
        &["ask", "--format", "events", &script],
        &["ask", &crash],
        &["ask", &error],
        &["ask", &question],
        &["sessions", "list"],
        &["sessions", "show", HOSTILE],
        &["sessions", "export", HOSTILE],
        &["sessions", "show", HOSTILE, "--json"],
    ];
    for args in commands {
        let mut terminal = Terminal::run(&user.command(args));
        if args.contains(&question.as_str()) {
            terminal.wait_for("Allow?").press("n\r");
        }
        terminal.finish();
        let written = String::from_utf8_lossy(&terminal.bytes);
        assert!(written.contains('<'), "{args:?} shows nothing of it: {written:?}");
        for command in ["\u{1b}]", "\u{1b}[2J", "\u{7}", "\u{8}", "\u{9b}", "\u{202e}"] {
            assert!(!written.contains(command), "{args:?} wrote {written:?}");
        }
    }
}

#[test]
fn a_permission_prompt_shows_the_command_and_passes_the_answer_on() {
    let user = User::new();
    for (keys, chosen) in
        [("y\r", "allow_once"), ("\r", "reject_once"), ("what\rno\r", "reject_once")]
    {
        let mut terminal = Terminal::run(&user.command(&["ask", &permit_command()]));
        terminal.wait_for("$ touch made").wait_for("Allow?").press(keys).wait_for(chosen);
        assert_eq!(terminal.finish(), 0);
    }
}

#[test]
fn a_permission_prompt_shows_the_diff_and_all_covers_the_turn() {
    let user = User::new();
    let diff = json!({"type": "diff", "path": "a.txt", "oldText": "old\n", "newText": "new\n"});
    let edit = |id| permit(json!({"toolCallId": id, "kind": "edit", "content": [diff]}));
    let mut terminal = Terminal::run(&user.command(&["ask", &[edit("a"), edit("b")].join("\n")]));
    terminal.wait_for("-old\n  +new\nAllow?").press("a\r");
    assert_eq!((terminal.finish(), terminal.text().matches("allow_once").count()), (0, 2));
}

#[test]
fn a_permission_prompt_reads_the_terminal_while_stdin_and_stdout_are_redirected() {
    let user = User::new();
    let command = user.command(&["ask", &permit_command()]);
    let mut terminal = Terminal::in_shell(&command, "echo n | \"$@\" > answer");
    assert_eq!(terminal.wait_for("Allow?").press("y\r").finish(), 0);
    assert_eq!(std::fs::read_to_string(user.path("answer")).unwrap(), "allow_once ");
}

#[test]
fn what_was_typed_ahead_is_no_answer_and_ctrl_c_cancels() {
    let user = User::new();
    let command = user.command(&["ask", &permit_command()]);
    let mut terminal = Terminal::in_shell(&command, "read go; exec \"$@\"");
    terminal.press("go\ry\r").wait_for("Allow?").press("\u{3}");
    assert_eq!(terminal.finish(), 130);
    assert!(!terminal.text().contains("allow_once"));
}

#[test]
fn nothing_is_asked_that_the_policy_settles() {
    let read = permit(json!({"toolCallId": "r", "kind": "read", "locations": [{"path": "a.txt"}]}));
    assert!(ask(&[&read]).text().contains("allow_once"));
    assert!(
        ask(&["--permissions", "approve-all", &permit_command()]).text().contains("allow_once")
    );
    assert!(ask(&["--permissions", "deny-all", &permit_command()]).text().contains("reject_once"));
    assert!(ask(&["--plain", &permit_command()]).text().contains("reject_once"));
}

/// The screen of a terminal that is 30 columns wide.
fn narrow(text: &str, characters: usize, variables: &[(&str, &str)]) -> Terminal {
    let user = User::new();
    let mut command = user.command(&["ask", "--quiet", &chunks(text, characters)]);
    let script = "stty cols 30; exec \"$@\"";
    let mut terminal = Terminal::in_shell(command.envs(variables.iter().copied()), script);
    assert_eq!(terminal.finish(), 0, "{}", terminal.text());
    terminal
}

#[test]
fn prose_is_wrapped_at_words_and_code_is_not() {
    let text = "The quick brown fox jumps over **the lazy dog and then runs on and away** home.\n\
        - an item that is too long for one line\n12. a step that is too long for one line\n\
        > a quotation that is too long for it\n\
        一二三四五六七八九十一二三四五，六七\nsee http://a.example/a/path/longer/than/a/line\n\
        ```\nlet code = \"stays on its one long line\";\n```";
    let wrapped = "The quick brown fox jumps over\nthe lazy dog and then runs on\nand away home.\n\
        • an item that is too long for\n  one line\n12. a step that is too long\n    for one line\n\
        │ a quotation that is too long\n│ for it\n\
        一二三四五六七八九十一二三四\n五，六七\nsee\nhttp://a.example/a/path/longer/than/a/line\n\
        ```\nlet code = \"stays on its one long line\";\n```";
    for characters in [1, 5, 1000] {
        let terminal = narrow(text, characters, &[]);
        assert_eq!(terminal.text(), wrapped, "in chunks of {characters}");
        assert!(terminal.cell("and away").bold() && !terminal.cell("home").bold());
    }
    let plain = narrow(text, 5, &[("NO_COLOR", "1")]).text();
    assert!(plain.contains("over\n**the lazy") && plain.contains("long\n> for it\n"), "{plain}");
}

#[test]
fn tables_are_aligned_by_the_width_of_their_characters() {
    let text = "|Name|n|Mid|\n|---|--:|:-:|\n| 日本語 | 1 | **b** |\n| e\u{301}😀 \\| x | 200 |\n\
        | a | 3 | c | more\nafter\n| no table\n| at all";
    let aligned = "Name    │   n │ Mid │ \n────────┼─────┼─────┼─────\n日本語  │   1 │  b  │ \n\
        e\u{301}😀 | x │ 200 │     │ \na       │   3 │  c  │ more\nafter\n| no table\n| at all";
    for characters in [1, 4, 1000] {
        assert_eq!(narrow(text, characters, &[]).text(), aligned, "in chunks of {characters}");
    }
    let plain = narrow("|a|`b`|\n|-|-|\n|one|2|", 3, &[("NO_COLOR", "1")]).text();
    assert_eq!(plain, "a   | `b`\n----|----\none | 2");
}

#[test]
fn a_wide_table_wraps_its_cells_and_loses_nothing() {
    let text = "|id|what|\n|-|-|\n|1|*a cell with many more words than fit* abcdefghijklmnopqrstuvwxyz0123|";
    let terminal = narrow(text, 7, &[]);
    let wrapped = "id │ what\n───┼──────────────────────────\n1  │ a cell with many more\n   │ words than fit\n   \
        │ abcdefghijklmnopqrstuvwxy\n   │ z0123";
    assert_eq!(terminal.text(), wrapped);
    assert!(terminal.cell("words").italic() && !terminal.cell("│ words").italic());
    let crowded = format!("{}|\n{}|", "|cell".repeat(9), "|-".repeat(9));
    assert_eq!(narrow(&crowded, 7, &[]).text(), crowded);
}

#[test]
fn a_long_table_is_shown_in_parts_and_the_rest_when_it_is_cancelled() {
    let user = User::new();
    let rows: String = (1..=250).map(|row| format!("|row {row}|x|\n")).collect();
    let script = format!("@@chunk {}\n@@hang", json!(format!("|a|b|\n|-|-|\n{rows}")));
    let mut terminal = Terminal::run(&user.command(&["ask", &script]));
    assert_eq!(terminal.wait_for("row 198 │ x").press("\u{3}").finish(), 130);
    assert!(terminal.text().ends_with("row 250 │ x\ninterrupted"), "{}", terminal.text());
}
