//! What Windows does in its own way: jobs, batch files and paths.

use std::fs;
use std::time::Duration;

use acp_llm_testkit::{ScriptedAgent, agent_program, process_is_gone};
use serde_json::{Value, json};

use crate::user::{Run, User, first_line, permit};

const TIME_TO_END: Duration = Duration::from_secs(30);

/// The ends of the batch files that npm and pnpm write, for a script and for a program.
const SHIMS: [&str; 4] = [
    r#"IF EXIST "%dp0%\node.exe" (
  SET "_prog=%dp0%\node.exe"
) ELSE (
  SET "_prog=node"
)

endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & set PATHEXT=%PATHEXT:;.JS;=;% & "%_prog%" -- "%dp0%\..\cli.js" %*"#,
    r#"@IF NOT DEFINED NODE_PATH (
  @SET "NODE_PATH=C:\modules"
) ELSE (
  @SET "NODE_PATH=C:\modules;%NODE_PATH%"
)
@IF EXIST "%~dp0\node.exe" (
  "%~dp0\node.exe" -- "%~dp0\..\cli.js" %*
) ELSE (
  @SET PATHEXT=%PATHEXT:;.JS;=;%
  node -- "%~dp0\..\cli.js" %*
)"#,
    r#""%dp0%\..\bin\node.exe"   %*"#,
    r#"@"%~dp0\..\bin\node.exe"   %*"#,
];

/// The scripted agent stands in for Node, and `text` is the batch file that starts it.
fn user_with_batch_file(text: &str, argument: &str) -> User {
    let user = User::new();
    fs::copy(agent_program(), user.path("../bin/node.exe")).unwrap();
    fs::create_dir(user.path("../with space")).unwrap();
    user.write("../with space/agent.cmd", format!("@SETLOCAL\n{text}\n").replace('\n', "\r\n"));
    let command = json!([user.path("../with space/agent.cmd"), "--", argument]);
    user.configure(&format!("agents.batch = {{ command = {command} }}"));
    user
}

fn last_argument(user: &User) -> Value {
    let state = user.run(&["ask", "--agent", "batch", "--sandbox", "off", "@@state"]).json();
    state["args"].as_array().unwrap().last().unwrap().clone()
}

#[test]
fn a_package_managers_batch_file_passes_on_any_argument() {
    let argument = format!("two\nlines, \"100%\" & %PATH% ^ é {}", "x".repeat(9000));
    for shim in SHIMS {
        let user = user_with_batch_file(shim, &argument);
        user.write("node.cmd", "@exit 9\r\n");
        assert_eq!(last_argument(&user), argument, "{shim}");
    }
}

#[test]
fn a_batch_file_that_does_more_runs_whole_and_refuses_a_line_break() {
    let text = format!("@SET OWN=set\n{}", SHIMS[3]);
    let ask = ["ask", "--agent", "batch", "--sandbox", "off", "@@env OWN"];
    assert_eq!(user_with_batch_file(&text, "one line").run(&ask).answer(), "set");
    user_with_batch_file(&text, "two\nlines").run(&ask).fails(4, "is a batch file");
}

#[test]
fn a_killed_host_leaves_no_agent_and_no_grandchild() {
    let user = User::with(ScriptedAgent::new().ignore_eof());
    let script = "@@child detached\n@@chunk \"\\n\"\n@@hang";
    let mut child = user.command(&["ask", script]).spawn().unwrap();
    let grandchild = first_line(&mut child.stdout).parse().unwrap();
    let processes = [user.agent.pids()[0], grandchild];
    assert!(!processes.iter().any(|pid| process_is_gone(*pid, Duration::ZERO)));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(processes.iter().all(|pid| process_is_gone(*pid, TIME_TO_END)));
}

#[test]
fn run_gives_its_program_a_gateway_and_ends_with_its_status() {
    let user = User::new();
    let shell = format!(r"{}\system32\cmd.exe", std::env::var("SystemRoot").unwrap());
    user.write("program.cmd", "@echo %OPENAI_BASE_URL% 1>&2\r\n@exit 7\r\n");
    user.command(&["run", "--", &shell, "/c", "program.cmd"]).outcome().fails(7, "127.0.0.1");
}

#[test]
fn serve_answers_and_its_agent_ends_with_it() {
    let user = User::new();
    let mut serve = user.command(&["serve", "--port", "0", "--agent", "scripted"]);
    let mut child = serve.env("ACP_LLM_API_KEY", "a-key-for-tests").spawn().unwrap();
    let mut lines = std::iter::repeat_with(|| first_line(&mut child.stderr)).take(20);
    let line = lines.find(|line| line.contains("listening on ")).unwrap();
    let url = format!("{}/chat/completions", line.split_whitespace().last().unwrap());
    let body = json!({"model": "scripted", "messages": [{"role": "user", "content": "@@echo hi"}]});
    let post = ureq::config::Config::builder().proxy(None).build().new_agent().post(url);
    let post = post.header("x-api-key", "a-key-for-tests").content_type("application/json");
    let reply = post.send(body.to_string()).and_then(|it| it.into_body().read_to_string());
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(reply.unwrap().contains(r#""content":"hi""#));
    assert!(process_is_gone(user.agent.pids()[0], TIME_TO_END));
}

#[test]
fn a_variable_is_the_same_in_any_letter_case() {
    let user = User::new();
    fs::copy(agent_program(), user.path("scripted-agent.exe")).unwrap();
    let path = format!("Path={}", user.path("").display());
    let ask = ["ask", "--command", "scripted-agent", "--env", &path, "--env", "No_Proxy=own"];
    assert!(user.run(&[&ask[..], &["@@env NO_PROXY"]].concat()).answer().starts_with("own,"));
}

#[test]
fn an_edit_stays_inside_however_its_path_is_spelled() {
    let user = User::new();
    user.write("../outside", "");
    fs::hard_link(user.path("../outside"), user.path("linked")).unwrap();
    let inside = user.path("new.txt").display().to_string();
    let outside = user.path(r"..\outside").display().to_string();
    let allowed = [r"src\new.txt", &inside, &inside.replace('\\', "/"), &inside.to_uppercase()];
    let refused = [r"..\outside", &outside, r"\outside", "linked", r".GIT\config", ".envrc::$DATA"];
    for (paths, verdict) in [(&allowed[..], "allow_once"), (&refused, "reject_once")] {
        for path in paths {
            let edit = permit(json!({"kind": "edit", "rawInput": {"file_path": path}}));
            let outcome = user.run(&["ask", "--permissions", "approve-edits", &edit]);
            assert_eq!(outcome.stdout.trim(), verdict, "{path}: {outcome:?}");
        }
    }
}
