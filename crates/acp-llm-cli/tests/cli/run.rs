//! `acp-llm run`, with shell scripts as its programs.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use acp_llm_testkit::process_is_gone;
use serde_json::{Value, json};

use crate::plans::user_with_key_rule;
use crate::pty::Terminal;
use crate::user::{Outcome, Run, User, first_line, send_signal};

const TIME_TO_END: Duration = Duration::from_secs(10);

/// `post BODY` prints the gateway's reply, and `ask MODEL PROMPT` the answer in it.
const CLIENT: &str = r#"
post() {
  address=${OPENAI_BASE_URL#http://} address=${address%/v1}
  exec 3<>"/dev/tcp/${address/://}"
  printf '%s\r\n' 'POST /v1/chat/completions HTTP/1.0' 'host: localhost' "content-length: ${#1}" \
    'content-type: application/json' "authorization: Bearer $OPENAI_API_KEY" '' >&3
  printf %s "$1" >&3
  cat <&3
}
ask() {
  reply=$(post '{"model": "'"$1"'", "messages": [{"role": "user", "content": "'"$2"'"}]}')
  printf '%s\n' "$reply" | sed -nE 's/.*"(content|message)":"(([^"\\]|\\.)*)".*/\2/p'
}
"#;

fn run_script(user: &User, flags: &[&str], script: &str) -> Command {
    user.write("client", CLIENT);
    let script = format!(". ./client\n{script}");
    let mut command = user.command(&[&["run"], flags, &["--", "bash", "-c", &script]].concat());
    restore_signals(&mut command);
    command
}

/// Tests that run as a background job, or under `nohup`, ignore these, and children inherit that.
#[expect(unsafe_code, reason = "std has no safe way to set a child's signal actions")]
fn restore_signals(command: &mut Command) {
    // SAFETY: `signal` may be called between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
                libc::signal(signal, libc::SIG_DFL);
            }
            Ok(())
        });
    }
}

fn install(user: &User, name: &str, script: &str) {
    let path = format!("../bin/{name}");
    user.write(&path, format!("#!/bin/sh\n{script}"));
    std::fs::set_permissions(user.path(path), PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn the_program_has_our_streams_and_status_and_everything_ends_with_it() {
    let user = User::new();
    let script = "read -r prompt; ask scripted \"$prompt\"; echo own >&2; exit 7";
    let mut child = run_script(&user, &[], script);
    let mut child = child.stdin(std::process::Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"@@echo hello\n").unwrap();
    let Outcome { status, stdout, stderr } = Outcome::of(child);
    assert_eq!((status, &*stdout, &*stderr), (Some(7), "hello\n", "own\n"));
    assert!(process_is_gone(user.agent.pids()[0], Duration::ZERO));
}

#[test]
fn each_run_has_its_own_key_which_is_in_no_argument_or_log() {
    let user = User::new();
    let script = "echo $OPENAI_API_KEY; ask scripted hi; echo $ANTHROPIC_API_KEY
        OPENAI_API_KEY=stored ask scripted hi";
    let outputs = [(); 2].map(|()| run_script(&user, &["--log", "log"], script).outcome());
    let [first, second] = outputs.each_ref().map(|it| it.answer().lines().collect::<Vec<_>>());
    assert!(first[0] == first[2] && first[0] != second[0] && first[3].contains("key"), "{first:?}");
    let log = std::fs::read_to_string(user.path("log")).unwrap();
    assert!(log.matches("completions 200").count() == 2 && !log.contains(first[0]), "{log}");

    for name in ["codex", "claude", "opencode", "pi", "aider", "llm"] {
        install(&user, name, "echo $ANTHROPIC_AUTH_TOKEN \"$@\"");
        let said = user.run(&["run", name, "first"]);
        let (key, arguments) = said.answer().split_once(' ').unwrap();
        assert!(arguments.starts_with("first") && !arguments.contains(key), "{said:?}");
    }
}

#[test]
fn each_notice_is_shown_once_when_the_program_has_ended() {
    let user = User::new();
    let script = "for model in first second first; do ask $model hi; done; echo last >&2";
    for flags in [&[][..], &["--log", "log"]] {
        let Outcome { stdout, stderr, .. } = run_script(&user, flags, script).outcome();
        let lines: Vec<_> = stderr.lines().collect();
        assert_eq!((&*stdout, lines.len(), lines[0]), ("ok\nok\nok\n", 3, "last"), "{stderr}");
        assert!(lines[1].contains("first") && lines[2].contains("second"), "{stderr}");
    }
    let many = run_script(&user, &[], "for name in {1..60}; do ask $name hi; done").outcome();
    assert!(many.stderr.lines().count() == 51 && many.stderr.contains("more notices"), "{many:?}");
}

#[test]
fn the_agent_is_a_plain_model_and_a_model_that_was_chosen_stays() {
    let user = User::new();
    user.configure(
        "defaults = { agent = 'scripted', cwd = 'work', permissions = 'approve-all' }\n\
         aliases.big = { agent = 'scripted', model = 'large' }",
    );
    let state = |flags: &[&str], model: &str| -> Value {
        let said = run_script(&user, flags, &format!("ask {model} @@state")).outcome();
        let text: String = serde_json::from_str(&format!("\"{}\"", said.answer().trim())).unwrap();
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("{said:?}"))
    };
    let work = json!(user.path("").canonicalize().unwrap());
    assert_ne!(state(&[], "scripted")["cwd"], work);
    assert_eq!(state(&["--cwd", "."], "scripted")["cwd"], work);
    for (flags, asked, model) in [
        (&[][..], "scripted/large", "large"),
        (&[], "big", "large"),
        (&["--agent", "big"], "big", "large"),
        (&[], "unheard-of", "small"),
        (&["--agent", "big"], "unheard-of", "large"),
        (&["--model", "large"], "openai/unheard-of", "large"),
    ] {
        assert_eq!(state(flags, asked)["options"]["model"], model, "{flags:?} {asked}");
    }
}

#[test]
fn an_inherited_key_does_not_replace_a_subscription() {
    let user = user_with_key_rule(&json!({"label": "A subscription"}));
    for (flags, key) in [(&[][..], "(unset)\n"), (&["--billing", "api"], "inherited\n")] {
        let mut run = run_script(&user, flags, "ask scripted '@@env SOME_API_KEY'");
        assert_eq!(run.env("SOME_API_KEY", "inherited").outcome().answer(), key);
    }
}

#[test]
fn agents_have_the_users_own_variables_also_under_another_run() {
    let user = User::new();
    user.write(
        "asks",
        ". ./client; ask scripted '@@env OPENAI_BASE_URL'; ask scripted '@@env OPENAI_API_KEY'",
    );
    let script = r#"bash asks; "$CLI" run -- "$CLI" run -- bash asks
        OPENAI_API_KEY=changed "$CLI" ask '@@env OPENAI_API_KEY'"#;
    let mut run = run_script(&user, &[], script);
    run.env("CLI", env!("CARGO_BIN_EXE_acp-llm")).env("OPENAI_API_KEY", "mine");
    assert_eq!(run.outcome().answer(), "(unset)\nmine\n(unset)\nmine\nchanged");
}

#[cfg(target_os = "linux")]
#[test]
fn a_call_like_an_agents_is_served_for_the_program_and_refused_for_an_agent() {
    let user = User::new();
    let call = |prompt: &str| {
        let system = json!({"role": "system", "content": "Be brief."});
        let messages = json!([system, {"role": "user", "content": prompt}]);
        format!("post '{}'", json!({"model": "scripted", "stream": true, "messages": messages}))
    };
    let launcher = format!("cd \"${{0%/*}}\"; . ./client; . ./leaked; ({}) >reply", call("hi"));
    user.write("launcher", format!("{launcher}; exec \"$@\""));
    let launcher = ["bash".to_owned(), user.path("launcher").display().to_string()];
    let command = Value::from([&launcher[..], &user.agent.command()].concat());
    user.write("../config.toml", format!("agents.scripted.command = {command}"));
    let script = format!(
        "declare -p OPENAI_BASE_URL OPENAI_API_KEY >leaked
        exec 4< <({}); grep -q begun <&4
        {}",
        call("@@chunk begun\n@@hang"),
        call("hi"),
    );
    let said = run_script(&user, &["-a", "scripted", "--sandbox", "off"], &script).outcome();
    assert!(said.answer().contains("[DONE]"), "{said:?}");
    assert!(std::fs::read_to_string(user.path("reply")).unwrap().contains("loop_detected"));
}

#[test]
fn signals_reach_the_program_and_its_gateway_goes_on() {
    for signal in ["INT", "TERM", "HUP", "QUIT", "USR1"] {
        let user = User::new();
        let script = format!(
            "trap 'ask scripted hi; exit 9' {signal}; ask scripted hi
            while [ $SECONDS -lt 60 ]; do sleep 0.02; done"
        );
        let mut child = run_script(&user, &[], &script).spawn().unwrap();
        assert_eq!(first_line(&mut child.stdout), "ok");
        send_signal(child.id(), signal);
        let Outcome { status, stdout, .. } = Outcome::of(child);
        assert_eq!((status, &*stdout, user.agent.pids().len()), (Some(9), "ok\n", 1), "{signal}");
    }
}

#[test]
fn death_by_a_signal_is_passed_on_and_an_ignored_signal_stays_ignored() {
    let user = User::new();
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL, libc::SIGPIPE] {
        let status = run_script(&user, &[], &format!("kill -{signal} $$")).status().unwrap();
        assert_eq!(status.signal(), Some(signal));
    }
    let run = run_script(&user, &[], "kill -HUP $PPID $$; ask scripted '@@echo alive'");
    assert_eq!(Terminal::in_shell(&run, "trap '' HUP; exec \"$@\"").wait_for("alive").finish(), 0);
}

#[test]
fn ctrl_c_reaches_the_program_once_and_ends_no_agent() {
    let user = User::new();
    // The USR1 is passed on after any second SIGINT would have been.
    let script = "trap 'count=$((count + 1)); kill -USR1 $PPID' INT; trap 'done=1' USR1
        ask scripted '@@echo ready'; until [ $done ]; do :; done
        ask scripted \"@@echo heard $count.\"";
    let mut terminal = Terminal::run(&run_script(&user, &[], script));
    terminal.wait_for("bash uses scripted; who pays").wait_for("ready").press("\x03");
    assert_eq!((terminal.wait_for("heard 1.").finish(), user.agent.pids().len()), (0, 1));
}

#[test]
fn a_program_that_is_suspended_gives_the_terminal_back_until_fg() {
    // An editor reads Ctrl-Z as a key, and then stops itself.
    for (stops_itself, keys) in [("", "\x1a"), ("kill -STOP $$", "")] {
        let user = User::new();
        let script = format!("echo ready\n{stops_itself}\nread -r word; ask scripted \"$word\"");
        let shell = "set -m; \"$@\"; echo at the shell; fg >/dev/null";
        let mut terminal = Terminal::in_shell(&run_script(&user, &[], &script), shell);
        terminal.wait_for("ready").press(keys).wait_for("at the shell").press("@@env TERM\n");
        assert_eq!(terminal.wait_for("xterm").finish(), 0);
    }
}

#[test]
fn killing_acp_llm_ends_the_program_and_the_agent_and_removes_the_files() {
    let user = User::new();
    let script = "trap '' TERM; ask scripted hi; echo $$; echo $AIDER_ENV_FILE; exec sleep 600";
    let mut child = run_script(&user, &[], script).spawn().unwrap();
    let [_, program, file] = [(); 3].map(|()| first_line(&mut child.stdout));
    let files = Path::new(&file).parent().unwrap();
    assert_eq!(files.metadata().unwrap().permissions().mode() & 0o077, 0);
    child.kill().and_then(|()| child.wait()).unwrap();
    let processes = [program.parse().unwrap(), user.agent.pids()[0]];
    assert!(processes.iter().all(|pid| process_is_gone(*pid, TIME_TO_END)));
    assert!(!files.exists());
}

#[test]
fn the_users_proxy_list_and_inline_settings_are_added_to() {
    let user = User::new();
    let mut run = run_script(&user, &[], "echo $no_proxy; echo \"$OPENCODE_CONFIG_CONTENT\"");
    run.env("HTTP_PROXY", "http://proxy.test").env("NO_PROXY", "corp.test");
    let said = run.env("OPENCODE_CONFIG_CONTENT", r#"{"share": "disabled"}"#).outcome();
    let (hosts, settings) = said.answer().split_once('\n').unwrap();
    assert!(hosts.starts_with("corp.test,") && hosts.contains("127.0.0.1"), "{hosts}");
    let settings: Value = serde_json::from_str(settings).unwrap();
    assert!(settings["share"] == "disabled" && settings["model"] == "acp-llm/scripted");
    run.env("OPENCODE_CONFIG_CONTENT", "{").outcome().fails(2, "OPENCODE_CONFIG_CONTENT must");
}

#[test]
fn a_users_recipe_applies_also_behind_a_launcher() {
    let user = User::new();
    let recipe = "[programs.mine]\nfirst-args = ['--model={model}']\nlast-args = ['--last']\n\
                  env.SETTINGS = '{files}/it.json'\nfiles.'it.json'.name = '{model}'";
    user.write("../programs.toml", recipe);
    for name in ["mine", "npx", "other"] {
        install(&user, name, "echo \"$@\" $(cat ${SETTINGS:-/dev/null})");
    }
    for (line, arguments) in [
        ("mine a -- b", r#"--model=scripted a --last -- b {"name":"scripted"}"#),
        ("npx -y @me/mine@2 a", r#"-y @me/mine@2 --model=scripted a --last {"name":"scripted"}"#),
        ("npx other mine", "other mine"),
        ("other mine --agent", "mine --agent"),
    ] {
        let words: Vec<_> = ["run"].into_iter().chain(line.split(' ')).collect();
        assert_eq!(user.run(&words).answer().trim(), arguments);
    }
}

#[test]
fn bad_input_is_refused_before_the_program_starts() {
    let user = User::new();
    user.run(&["run"]).fails(2, "PROGRAM");
    user.run(&["run", "--", "no-such-program"]).fails(127, "no-such-program");
    user.run(&["run", "--agent", "nobody", "true"]).fails(4, "nobody");
    user.run(&["run", "--command", "/no/such/agent", "true"]).fails(4, "/no/such/agent");
    user.run(&["run", "--permissions", "approve-all", "true"]).fails(2, "--cwd");
    user.run(&["run", "--log", "missing/log", "true"]).fails(2, "--log");
    install(&user, "broken", "");
    user.write("../bin/broken", "#!/no/such/interpreter");
    user.run(&["run", "broken"]).fails(126, "cannot start broken");
    for (recipe, fault) in [
        ("last-args = ['--key={key}']", "other users could read it"),
        ("files.'../out' = ''", "plain name"),
        ("unset = ['A=B']", "name alone"),
        ("arguments = []", "programs.toml, line 2"),
    ] {
        user.write("../programs.toml", format!("[programs.mine]\n{recipe}"));
        user.run(&["run", "true"]).fails(2, fault);
    }
}

#[test]
fn a_program_that_never_calls_its_gateway_is_pointed_out() {
    let user = User::new();
    for (script, is_told) in [("true", true), ("ask scripted hi", false)] {
        let outcome = Outcome::of(run_script(&user, &[], script).spawn().unwrap());
        assert_eq!(outcome.stderr.contains("never called its gateway"), is_told, "{outcome:?}");
    }
}
