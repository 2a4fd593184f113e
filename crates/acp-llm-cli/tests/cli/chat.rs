use std::io::Write;
use std::process::Stdio;

use acp_llm_testkit::ScriptedAgent;

use crate::pty::Terminal;
use crate::user::{Outcome, User, first_line, permit_command, send_signal};

const CTRL_C: &str = "\u{3}";
const CTRL_D: &str = "\u{4}";
const UP: &str = "\u{1b}[A";
const ALT_ENTER: &str = "\u{1b}\r";

fn chat(user: &User, flags: &[&str]) -> Terminal {
    let mut terminal = Terminal::run(user.command(&["chat"]).args(flags));
    wait_for_prompt(&mut terminal, "Chatting with");
    terminal
}

#[track_caller]
fn wait_for_prompt<'a>(terminal: &'a mut Terminal, after: &str) -> &'a mut Terminal {
    terminal.wait_until(|text| text.contains(after) && text.trim_end().ends_with("\n>"))
}

#[test]
fn a_piped_chat_is_one_conversation_with_commands_between_its_turns() {
    let user = User::new();
    let lines = "@@echo one\n\n/model large\n/effort high\n/mode plan\n/option style long\n\
                 /status now\n/etc/hosts\n@@state\n/quit\n@@echo never\n";
    let outcome = user.pipe(lines, &["chat"]);
    let answers: Vec<_> = outcome.answer().lines().collect();
    assert_eq!(answers[..3], ["one", "ran command status now", "ok"]);
    let state: serde_json::Value = serde_json::from_str(answers.last().unwrap()).unwrap();
    let options = ["model", "effort", "mode", "style"].map(|id| &state["options"][id]);
    assert_eq!(options, ["large", "high", "plan", "long"]);
    assert_eq!(user.agent.received_method("session/new").len(), 1);
}

#[test]
fn a_piped_chat_stops_at_its_first_failure() {
    let outcome = User::new().pipe("/model larg\n@@echo never\n", &["chat"]);
    assert_eq!(outcome.fails(2, "did you mean").stdout, "");
}

#[test]
fn ctrl_c_ends_a_piped_chat_that_waits_for_input() {
    let user = User::new();
    let mut child = user.command(&["chat"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut held_open = child.stdin.take().unwrap();
    held_open.write_all(b"@@echo one\n").unwrap();
    assert_eq!(first_line(&mut child.stdout), "one");
    send_signal(child.id(), "INT");
    Outcome::of(child).fails(130, "interrupted");
}

#[test]
fn a_chat_can_be_continued_and_an_empty_one_is_not_kept() {
    let user = User::with(ScriptedAgent::new().store());
    user.pipe("", &["chat"]).answer();
    assert_eq!(user.run(&["sessions", "--json"]).answer(), "[]\n");
    let farewell = user.pipe("@@echo earlier\n", &["chat"]).stderr;
    let name = farewell.split_whitespace().last().unwrap();
    assert!(user.pipe("@@history\n", &["chat", "--session", name]).answer().contains("earlier"));
}

#[test]
fn ctrl_c_cancels_the_turn_and_not_the_chat() {
    let user = User::new();
    let mut terminal = chat(&user, &[]);
    terminal.press("@@slow 1000 50\r").wait_for("w1").press(CTRL_C);
    wait_for_prompt(&mut terminal, "interrupted")
        .press("dropped")
        .wait_for("dropped")
        .press(CTRL_C);
    wait_for_prompt(&mut terminal, "/quit leaves").press("/model larg\r");
    wait_for_prompt(&mut terminal, "did you mean").press("@@echo alive\r");
    assert_eq!(wait_for_prompt(&mut terminal, "\nalive\n").press(CTRL_D).finish(), 0);
}

#[test]
fn messages_span_lines_and_come_back_in_a_later_chat() {
    let user = User::new();
    let mut terminal = chat(&user, &[]);
    terminal.press("@@echo a\\\r").wait_for("\n.").press(&format!("@@echo b{ALT_ENTER}@@echo c\r"));
    wait_for_prompt(&mut terminal, "\nabc\n").press(CTRL_D).finish();
    chat(&user, &[]).press(UP).wait_for("@@echo c").press("\r").wait_for("\nabc\n");
}

#[test]
fn a_chat_goes_on_after_a_permission_prompt() {
    let user = User::new();
    let mut terminal = chat(&user, &[]);
    terminal.press(&format!("{}\r", permit_command())).wait_for("Allow?").press("y\r");
    assert_eq!(wait_for_prompt(&mut terminal, "allow_once").press("/quit\r").finish(), 0);
}

#[test]
fn sigterm_ends_a_waiting_chat_and_restores_the_terminal() {
    let user = User::new();
    let mut terminal = chat(&user, &[]);
    let while_editing = terminal.master.get_termios().unwrap().local_flags;
    send_signal(terminal.pid(), "TERM");
    assert_eq!(terminal.finish(), 130);
    assert_ne!(terminal.master.get_termios().unwrap().local_flags, while_editing);
}

#[test]
fn the_way_to_continue_repeats_the_flags_but_no_variables_value() {
    let user = User::new();
    let command = shlex::try_join(user.agent.command().iter().map(String::as_str)).unwrap();
    let flags = ["chat", "--command", &command, "--permissions", "deny-all", "--plain"];
    let farewell = user.pipe("hi\n", &[&flags[..], &["--env", "TOKEN=private"]].concat()).stderr;
    assert!(farewell.contains("--env for TOKEN") && !farewell.contains("private"), "{farewell}");
    let words = shlex::split(farewell.split_once(": acp-llm ").unwrap().1).unwrap();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    assert_eq!(words[..flags.len()], flags);
    assert_eq!(user.pipe("@@echo again\n", &words).answer(), "again\n");
}

#[test]
fn a_piped_chat_replaces_bytes_that_are_not_utf8() {
    let outcome = User::new().pipe(b"@@echo caf\xe9\r\n@@echo on", &["chat"]);
    assert_eq!(outcome.answer(), "caf\u{fffd}\non\n");
}

#[test]
fn a_piped_chat_reads_utf16() {
    // One byte of U+010A is that of a line break.
    let outcome = User::new().pipe(crate::user::utf16("@@echo é\u{10a}\r\n@@echo 😀"), &["chat"]);
    assert_eq!(outcome.answer(), "é\u{10a}\n😀\n");
    User::new().pipe(b"h\0i\0\n\0", &["chat"]).fails(2, "not UTF-8");
}

#[test]
fn attached_files_go_with_the_next_message_alone() {
    let user = User::new();
    user.write("Bob's notes.txt", "first file");
    user.write("a b.txt", "second file");
    user.write("../dot.png", b"\x89PNG\0");
    let lines = "/attach Bob's notes.txt\n/attach a\\ b.txt '~/dot.png'\nlook\nagain\n\
                 /attach a b.txt\n/detach\nlast\n/attach a b.txt\n";
    user.pipe(lines, &["chat"]).fails(0, "not sent");
    let prompts = user.agent.received_method("session/prompt");
    let blocks = prompts.iter().map(|it| it["params"]["prompt"].as_array().unwrap().len());
    assert_eq!(blocks.collect::<Vec<_>>(), [3, 1, 1], "the text, the text files, the image");
    let first = prompts[0].to_string();
    assert!(["first file", "second file", "image/png"].iter().all(|it| first.contains(it)));
    user.pipe("/attach absent\nhi\n", &["chat"]).fails(2, "cannot attach absent");
}

#[test]
fn attached_files_outlast_a_turn_that_fails() {
    let user = User::new();
    user.write("a.txt", "the file");
    let mut terminal = chat(&user, &[]);
    wait_for_prompt(terminal.press("/attach a.txt\r@@error -32603 broken\r"), "still attached");
    wait_for_prompt(terminal.press("@@echo sent\r"), "\nsent\n");
    assert!(user.last_prompt().to_string().contains("the file"));
}

#[test]
fn new_forgets_the_conversation_and_keeps_the_settings() {
    let user = User::with(ScriptedAgent::new().store());
    user.run(&["ask", "-s", "old", "--system", "Be brief", "earlier"]).answer();
    let lines = "/model large\n/mode plan\n/new\n/new\n@@history\n@@state\n";
    let outcome = user.pipe(lines, &["chat", "-s", "old"]);
    let (history, state) = outcome.answer().split_once('\n').unwrap();
    assert!(history.contains("Be brief") && !history.contains("earlier"), "{history}");
    let state: serde_json::Value = serde_json::from_str(state).unwrap();
    assert_eq!([&state["options"]["model"], &state["options"]["mode"]], ["large", "plan"]);
    let sessions = user.run(&["sessions", "--json"]).json();
    let mut turns: Vec<_> =
        sessions.as_array().unwrap().iter().map(|it| it["turns"].as_u64()).collect();
    turns.sort();
    assert_eq!(turns, [Some(1), Some(2)]);
    assert!(!user.run(&["ask", "-c", "@@history"]).answer().contains("earlier"));
}

#[test]
fn what_is_typed_during_an_answer_stays_out_of_it_and_waits_at_the_prompt() {
    let user = User::new();
    let mut terminal = chat(&user, &["--session", "s"]);
    // The turn lasts for as long as another command has the session.
    let mut other = user.command(&["ask", "-s", "s", "@@chunk \"a\\n\"\n@@hang"]).spawn().unwrap();
    assert_eq!(first_line(&mut other.stdout), "a");
    terminal.press("@@echo first\r").wait_for("waiting for another user");
    terminal.press("@@echo secoX\u{7f}nd\r").paste("@@echo thi\r@@echo rd").press("\runfinished");
    send_signal(other.id(), "TERM");
    other.wait().unwrap();
    terminal.wait_for("\nthird\n").wait_for("> unfinished");
    let written = String::from_utf8_lossy(&terminal.bytes).into_owned();
    let (until_answer, _) = written.rsplit_once("first").unwrap();
    assert!(!until_answer.contains("seco"), "{written:?}");
    assert!(terminal.text().contains("> @@echo second\nsecond\n"), "{}", terminal.text());
}

#[test]
fn a_permission_prompt_echoes_and_the_terminal_is_left_as_it_was() {
    let user = User::new();
    let script = "before=$(stty -g); \"$@\"; [ $before = $(stty -g) ] && echo as it was";
    let mut terminal = Terminal::in_shell(&user.command(&["chat"]), script);
    wait_for_prompt(&mut terminal, "Chatting with").press(&format!("{}\r", permit_command()));
    terminal.wait_for("Allow?").press("yes").wait_for("turn: yes").press("\r");
    wait_for_prompt(&mut terminal, "allow_once").press("/quit\r").wait_for("as it was");
}
