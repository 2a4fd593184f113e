//! Running again on an output that is there.

#[cfg(unix)]
use acp_llm_testkit::ScriptedAgent;

use crate::user::User;

#[cfg(unix)]
#[test]
fn after_a_signal_only_the_missing_rows_are_done() {
    for signal in ["INT", "TERM", "KILL"] {
        let folder = tempfile::tempdir().unwrap();
        let replies = folder.path().join("replies.json");
        std::fs::write(&replies, r#"[{"when": "third", "script": "@@hang"}]"#).unwrap();
        let user = User::with(ScriptedAgent::new().replies(&replies));
        user.write_prompts(["first", "second", "third", "fourth"]);
        let mut child = user.batch_command(&["--jobs", "1"]).spawn().unwrap();
        user.agent.wait_for(|frame| frame["params"]["prompt"][0]["text"] == "third");
        user.batch(&[]).fails(2, "another batch is writing to out");
        crate::user::send_signal(child.id(), signal);
        assert!(!child.wait().unwrap().success());
        assert_eq!(user.results(), ["ok"; 2]);

        std::fs::write(&replies, "[]").unwrap();
        user.batch(&["--jobs", "1"]).answer();
        assert_eq!(user.prompts(), ["first", "second", "third", "third", "fourth"]);
        assert_eq!(user.results(), ["ok"; 4]);
    }
}

#[test]
fn a_torn_last_line_is_done_again_wherever_it_was_torn() {
    let user = User::new();
    user.write_prompts(["@@echo é", "@@echo é"]);
    user.batch(&["--jobs", "1"]).answer();
    let whole = user.output().into_bytes();
    let second = whole.len() / 2;
    let zeros = [&whole[..second + 9], &[0; 30]].concat();
    for (torn, again) in [
        (&whole[..3], 2),
        (&whole[..17], 2),
        (&whole[..second - 2], 2),
        (&whole[..second - 1], 1),
        (&whole[..second + 17], 1),
        (&zeros, 1),
        (&whole[..whole.len() - 1], 0),
    ] {
        let before = user.prompts().len();
        user.write("out", torn);
        user.batch(&["--jobs", "1"]).answer();
        assert_eq!((user.output().as_bytes(), user.prompts().len() - before), (&*whole, again));
    }
    let started = user.agent.pids().len();
    user.batch(&[]).answer();
    assert_eq!(user.agent.pids().len(), started);
}

#[test]
fn a_failed_row_is_asked_again_on_request_or_once_it_is_mended() {
    let user = User::new();
    user.write_prompts(["fine", "@@error 1 broken", ""]);
    user.batch(&[]).fails(1, "2 of 3 rows failed");
    user.batch(&[]).fails(1, "--retry-failed");
    assert_eq!(user.prompts().len(), 2);
    user.batch(&["--retry-failed"]).fails(1, "2 of 3 rows failed");
    assert_eq!(user.prompts().len(), 3);
    assert_eq!(user.results(), ["ok", "(agent)", "(invalid_input)"]);

    user.write_prompts(["fine", "mended", "filled in", "added"]);
    user.batch(&[]).answer();
    assert_eq!((user.results(), user.prompts().len()), (vec!["ok".into(); 4], 6));
}

#[test]
fn answers_to_another_question_are_neither_kept_nor_dropped_unasked() {
    let user = User::new();
    user.write_prompts(["@@echo a", "@@echo b"]);
    user.batch(&[]).answer();
    let before = user.output();
    user.write("schema", "{}");
    for flags in
        [["--template", "Do: {{prompt}}"], ["--system", "Be brief"], ["--schema", "schema"]]
    {
        user.batch(&flags).fails(2, "has changed for 2 of the answers");
    }
    user.batch(&["--final"]).fails(2, "has changed for 2 of the answers");
    user.batch(&["--model", "large"]).answer();
    user.write_prompts(["@@echo a", "@@echo c"]);
    user.batch(&[]).fails(2, "the id \"2\" on line 2");
    user.batch(&["--changed", "keep"]).answer();
    assert_eq!(user.output(), before);
    user.batch(&["--changed", "redo"]).answer();
    assert_eq!((user.results(), user.prompts().len()), (vec!["a".into(), "c".into()], 3));
}

#[test]
fn an_old_answer_gives_way_only_to_a_new_answer() {
    let user = User::new();
    user.write_prompts(["@@echo a", "@@echo b", "@@echo c"]);
    user.batch(&[]).answer();
    let before = user.output();
    user.write_prompts(["@@echo x", "@@error 1 broken", "@@echo z"]);
    let redo = |flags: &[&str]| user.batch(&[&["--changed", "redo"], flags].concat());
    redo(&["--command", "/nowhere/agent", "--sandbox", "off"]).fails(4, "/nowhere/agent");
    redo(&["--model", "huge"]).fails(2, "huge");
    assert_eq!(user.output(), before);
    redo(&[]).fails(1, "broken").fails(1, "1 of them keep their old answers");
    assert_eq!(user.results(), ["x", "b", "z"]);
    user.batch(&[]).fails(2, "has changed for 1 of the answers");
    user.write_prompts(["@@echo x", "@@echo y", "@@echo z"]);
    redo(&[]).answer();
    assert_eq!(user.results(), ["x", "y", "z"]);
}

#[cfg(unix)]
#[test]
fn a_signal_during_a_redo_loses_no_answer() {
    for (signal, lines) in [("INT", 2), ("KILL", 3)] {
        for (then, second) in [("redo", "y"), ("keep", "b")] {
            let user = User::new();
            user.write_prompts(["@@echo a", "@@echo b"]);
            user.batch(&[]).answer();
            user.write_prompts(["@@echo x", "@@hang"]);
            let mut child =
                user.batch_command(&["--jobs", "1", "--changed", "redo"]).spawn().unwrap();
            user.agent.wait_for(|frame| frame["params"]["prompt"][0]["text"] == "@@hang");
            crate::user::send_signal(child.id(), signal);
            assert!(!child.wait().unwrap().success());
            assert_eq!(user.output().lines().count(), lines);

            user.write_prompts(["@@echo x", "@@echo y"]);
            user.batch(&["--changed", then]).fails(0, "2 of 2 rows answered");
            assert_eq!(user.results(), ["x", second]);
            assert_eq!(user.prompts().iter().filter(|it| *it == "@@echo x").count(), 1);
        }
    }
}

#[test]
fn a_file_that_is_not_a_batchs_output_is_left_as_it_is() {
    let user = User::new();
    user.write_prompts(["a"]);
    user.run(&["batch", "--input", "in", "--output", "./in"]).fails(2, "is the input");
    user.batch(&[]).answer();
    let with_a_note = format!("{}my notes", user.output());
    for content in [
        "notes",
        "a,b\n",
        "{\"id\":1,\"text\":\"data\"}",
        "{\"id\":1,\"name\":\"cut",
        "{\n}\n",
        &with_a_note,
    ] {
        user.write("out", content);
        user.batch(&[]).fails(2, "left as it is");
        assert_eq!(user.output(), content);
    }
    assert_eq!(user.prompts().len(), 1);
}

#[cfg(unix)]
#[test]
fn mending_an_output_keeps_its_link_and_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let user = User::new();
    user.write_prompts(["a"]);
    user.write("real", "{\"id\":1,\"te");
    std::fs::set_permissions(user.path("real"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("real", user.path("out")).unwrap();
    user.batch(&[]).answer();
    assert!(user.path("out").is_symlink() && user.results() == ["ok"]);
    assert_eq!(user.path("real").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[cfg(unix)]
#[test]
fn an_output_that_is_edited_meanwhile_stops_the_run_and_no_answer_is_lost() {
    type Edit = fn(&std::path::Path);
    let save_anew: Edit = |out| {
        std::fs::copy(out, out.with_extension("new")).unwrap();
        std::fs::rename(out.with_extension("new"), out).unwrap();
    };
    let remove: Edit = |out| std::fs::remove_file(out).unwrap();
    let empty: Edit = |out| std::fs::write(out, "").unwrap();
    for (edit, words, saved_lines) in [
        (save_anew, "out was replaced or removed", vec![2]),
        (remove, "out was replaced or removed", vec![2]),
        (empty, "out was changed", vec![]),
    ] {
        let user = User::new();
        user.write_prompts(["first", "@@hang", "third"]);
        let mut command = user.batch_command(&["--jobs", "1"]);
        let child = command.stderr(std::process::Stdio::piped()).spawn().unwrap();
        user.agent.wait_for(|frame| frame["params"]["prompt"][0]["text"] == "@@hang");
        edit(&user.path("out"));
        // That ends the second row, which then gets its line.
        crate::user::send_signal(user.agent.pids()[0], "KILL");
        let ended = child.wait_with_output().unwrap();
        let stderr = String::from_utf8(ended.stderr).unwrap();
        assert!(ended.status.code() == Some(1) && stderr.contains(words), "{stderr}");
        let files = std::fs::read_dir(user.path(".")).unwrap().map(|it| it.unwrap().path());
        let saved = files.filter(|path| path.display().to_string().contains("out.saved-"));
        let lines = saved.map(|path| std::fs::read_to_string(path).unwrap().lines().count());
        assert_eq!(lines.collect::<Vec<_>>(), saved_lines);

        user.write_prompts(["first", "second", "third"]);
        user.batch(&[]).answer();
        assert_eq!(user.results(), ["ok"; 3]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_device_that_is_full_is_named() {
    let user = User::new();
    user.write_prompts(["first"]);
    let mut command = user.command(&["batch", "--input", "in", "--output", "/dev/full"]);
    crate::user::Run::outcome(&mut command).fails(1, "cannot read or write /dev/full");
}
