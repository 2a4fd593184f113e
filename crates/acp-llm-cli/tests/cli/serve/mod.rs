mod log;

use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, ChildStderr, Command};
use std::time::Duration;

use acp_llm_testkit::process_is_gone;
use serde_json::{Value, json};

use crate::pty::Terminal;
use crate::user::{User, send_signal};

const KEY: &str = "a-key-for-tests";

struct Serving {
    child: Child,
    log: BufReader<ChildStderr>,
    /// What it said before it listened.
    start: String,
    url: String,
    key: String,
}

fn serve(user: &User, args: &[&str]) -> Command {
    let mut command = user.command(&[&["serve", "--port", "0"], args].concat());
    command.env("ACP_LLM_API_KEY", KEY);
    command
}

impl Serving {
    fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (mut log, mut start) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        while !start.contains("listening on ") {
            assert_ne!(log.read_line(&mut start).unwrap(), 0, "{start}");
        }
        let url = start.split_whitespace().last().unwrap().into();
        Self { child, log, start, url, key: KEY.into() }
    }

    fn post(&self, body: &Value) -> impl Read + use<> {
        let config = ureq::config::Config::builder().proxy(None).http_status_as_error(false);
        let request = config.build().new_agent().post(format!("{}/chat/completions", self.url));
        let request = request.header("x-api-key", &self.key).content_type("application/json");
        request.send(body.to_string()).unwrap().into_body().into_reader()
    }

    /// The answer, or else the error's message.
    fn ask(&self, model: &str, prompt: &str) -> String {
        let reply: Value = serde_json::from_reader(self.post(&body(model, prompt))).unwrap();
        let answer = reply["choices"][0]["message"]["content"].as_str();
        answer.or(reply["error"]["message"].as_str()).unwrap().into()
    }

    fn stream(&self, prompt: &str) -> impl Read + use<> {
        let mut body = body("scripted", prompt);
        body["stream"] = true.into();
        self.post(&body)
    }

    /// The exit status, and the log.
    fn end(&mut self, signal: &str) -> (Option<i32>, String) {
        send_signal(self.child.id(), signal);
        (
            crate::user::shell_status(self.child.wait().unwrap()),
            std::io::read_to_string(&mut self.log).unwrap(),
        )
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn body(model: &str, prompt: &str) -> Value {
    let messages =
        json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": prompt}]);
    json!({"model": model, "messages": messages})
}

#[test]
fn with_no_settings_it_serves_the_installed_verified_agents() {
    let user = User::new();
    user.run(&["serve", "--port", "0"]).fails(4, "acp-llm install");
    user.run(&["serve", "--port", "0", "--agent", "codex"]).fails(4, "acp-llm install codex");
    user.configure(&format!("agents.claude.command = {}", Value::from(user.agent.command())));
    let serving = Serving::start(&mut serve(&user, &[]));
    assert!(serving.start.contains("serving claude,") && serving.url.contains("//127.0.0.1:"));
    assert!(serving.ask("codex", "hi").ends_with("serves: claude"));
}

#[test]
fn an_agent_is_a_plain_model_unless_it_is_given_a_directory() {
    let user = User::new();
    user.configure(
        "defaults.cwd = 'work'\ngateway.agents = ['scripted']\n\
         aliases.coder = { agent = 'scripted', model = 'large', cwd = 'work' }\n\
         aliases.missing.agent = 'codex'",
    );
    let work = json!(user.path("").canonicalize().unwrap()).to_string();
    let serving = Serving::start(&mut serve(&user, &[]));
    assert!(!serving.ask("scripted", "@@state").contains(&work));
    let state = serving.ask("coder", "@@state");
    assert!(state.contains(&work) && state.contains(r#""model":"large""#), "{state}");
    assert!(serving.ask("missing", "hi").contains("acp-llm install codex"));

    let command = shlex::try_join(user.agent.command().iter().map(String::as_str)).unwrap();
    let serving = Serving::start(&mut serve(&user, &["--command", &command, "--cwd", "."]));
    assert!(serving.ask("custom", "@@state").contains(&work));
    user.run(&["serve", "--permissions", "approve-all"]).fails(2, "--cwd");
}

#[cfg(target_os = "linux")]
#[test]
fn the_sandbox_follows_flags_and_aliases() {
    let user = User::new();
    if crate::sandbox::is_refused_here(&user) {
        return;
    }
    let agent = crate::sandbox::needy_agent(&user);
    user.configure(&format!(
        "aliases.opened = {{ command = {0}, writable = ['bin'] }}\naliases.closed.command = {0}",
        json!(agent)
    ));
    let serving = Serving::start(&mut serve(&user, &["--command", &agent]));
    for model in ["custom", "closed"] {
        let message = serving.ask(model, "hi");
        assert!(message.contains("`writable`") && message.contains("`sandbox = "), "{message}");
    }
    assert_eq!(serving.ask("opened", "hi"), "ok");
    let serving = Serving::start(&mut serve(&user, &["--command", &agent, "--writable", "../bin"]));
    assert_eq!(serving.ask("custom", "hi"), "ok");
    let serving = Serving::start(&mut serve(&user, &["--command", &agent, "--sandbox", "off"]));
    assert_eq!([serving.ask("custom", "hi"), serving.ask("closed", "hi")], ["ok", "ok"]);
}

#[test]
fn the_first_start_makes_a_private_key_that_later_starts_keep() {
    let (user, mut keys) = (User::new(), Vec::new());
    let (args, file) =
        (["serve", "--port", "0", "-a", "scripted"], user.path("../state/gateway-key"));
    for _ in 0..2 {
        let mut serving = Serving::start(&mut user.command(&args));
        assert!(serving.ask("scripted", "hi").contains("key is missing or wrong"));
        serving.key = std::fs::read_to_string(&file).unwrap().trim().into();
        assert_eq!(serving.ask("scripted", "hi"), "ok");
        assert!(!serving.start.contains(&serving.key));
        keys.push(serving.key.clone());
    }
    assert_eq!(keys[0], keys[1]);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let mut terminal = Terminal::run(&user.command(&args));
    terminal.wait_until(|screen| {
        screen.replace('\n', "").contains(&format!("OPENAI_API_KEY={}", keys[0]))
    });
    terminal.press("\x03").finish();
}

#[test]
fn a_port_in_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    User::new().run(&["serve", "-a", "scripted", "--port", &port]).fails(2, &port);
}

#[test]
fn sigterm_lets_turns_finish_and_ctrl_c_does_not() {
    for (signal, script, status) in
        [("TERM", "@@slow 3 200", 0), ("INT", "@@chunk so\n@@hang", 130)]
    {
        let user = User::new();
        let mut serving = Serving::start(&mut serve(&user, &["-a", "scripted"]));
        let stream = serving.stream(script);
        assert_eq!(serving.end(signal).0, Some(status));
        let rest = std::io::read_to_string(stream).unwrap_or_default();
        assert_eq!(rest.ends_with("[DONE]\n\n"), signal == "TERM");
        assert!(process_is_gone(user.agent.pids()[0], Duration::from_secs(3)));
    }
}

#[test]
fn agents_get_no_variable_that_leads_back_to_the_gateway() {
    let user = User::new();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let withheld = [
        ("OPENAI_BASE_URL", format!("http://127.0.0.1:{port}/v1")),
        ("ANTHROPIC_BASE_URL", format!("http://LOCALHOST:{port}")),
        ("AGENT_CONFIG", format!(r#"{{"url": "http://[::1]:{port}"}}"#)),
        ("OPENAI_API_KEY", KEY.into()),
        ("ACP_LLM_API_KEY", KEY.into()),
    ];
    let other = format!("http://127.0.0.1:{port}0");
    let own = Value::from(user.agent.command());
    user.configure(&format!("agents.own = {{ command = {own}, env.OPENAI_BASE_URL = '{other}' }}"));
    let mut command = user.command(&["serve", "-a", "scripted,own", "--port", &port]);
    let serving = Serving::start(command.envs(withheld.clone()).env("OTHER_BASE_URL", &other));
    for (name, _) in withheld {
        assert_eq!(serving.ask("scripted", &format!("@@env {name}")), "(unset)");
    }
    assert_eq!(serving.ask("scripted", "@@env OTHER_BASE_URL"), other);
    assert_eq!(serving.ask("own", "@@env OPENAI_BASE_URL"), other);
    assert!(serving.start.contains("OPENAI_BASE_URL"));
}

#[cfg(target_os = "linux")]
#[test]
fn an_agent_with_the_address_and_key_in_its_own_settings_is_refused() {
    // The agent's launcher makes the call that the agent would make to its model.
    const LAUNCHER: &str = r#"cd "$(dirname "$0")"; exec 3<>"/dev/tcp/127.0.0.1/$(cat port)"
        cat request >&3; cat <&3 >reply; exec "$@""#;
    let user = User::new();
    user.write("launcher", LAUNCHER);
    let launcher = ["bash".to_owned(), user.path("launcher").display().to_string()];
    let command = Value::from([&launcher[..], &user.agent.command()].concat());
    user.configure(&format!("agents.looping.command = {command}"));
    let serving =
        Serving::start(&mut serve(&user, &["-a", "looping,scripted", "--sandbox", "off"]));
    let mut call = body("scripted", "hi");
    call["stream"] = true.into();
    let head = format!("POST /chat/completions HTTP/1.0\r\nhost: localhost\r\nx-api-key: {KEY}");
    let length = call.to_string().len();
    user.write(
        "request",
        format!(
            "{head}\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n{call}"
        ),
    );
    user.write("port", serving.url.rsplit(':').next().unwrap());

    assert_eq!(serving.ask("looping", "hi"), "ok");
    let reply = std::fs::read_to_string(user.path("reply")).unwrap();
    assert!(reply.contains("loop_detected"), "{reply}");
    let _running = serving.stream("@@chunk so\n@@hang");
    assert!(std::io::read_to_string(serving.stream("hi")).unwrap().ends_with("[DONE]\n\n"));
}

#[test]
fn an_alias_gets_the_default_agent_and_the_timeout_but_no_other_default() {
    let user = User::new();
    user.configure(
        "defaults = { agent = 'scripted', model = 'large' }\naliases.bare.effort = 'high'",
    );
    let serving = Serving::start(&mut serve(&user, &["-a", "scripted"]));
    let state = serving.ask("bare", "@@state");
    assert!(
        state.contains(r#""model":"small""#) && state.contains(r#""effort":"high""#),
        "{state}"
    );
    let serving = Serving::start(&mut serve(&user, &["-a", "scripted", "--timeout", "200ms"]));
    let reply: Value =
        serde_json::from_reader(serving.post(&body("bare", "@@sleep 20000"))).unwrap();
    assert_eq!(reply["error"]["code"], "timed_out");
}

#[test]
fn an_alias_of_the_file_can_be_a_pattern_and_notices_can_be_logged() {
    let user = User::new();
    user.configure("aliases.'gpt-4*' = { agent = 'scripted', model = 'large' }");
    let mut command = serve(&user, &["-a", "scripted"]);
    let mut serving = Serving::start(command.env("ACP_LLM_LOG", "acp_llm_gateway::notice=debug"));
    assert!(serving.ask("gpt-4o", "@@state").contains(r#""model":"large""#));
    let mut body = body("scripted", "hi");
    body["tools"] = json!([{"type": "web_search"}]);
    std::io::read_to_string(serving.post(&body)).unwrap();
    let (_, log) = serving.end("TERM");
    assert!(log.contains("the hosted tool web_search was left out"), "{log}");
}

#[test]
fn no_wider_level_logs_notices() {
    for levels in ["acp_llm=debug,info", "acp_llm_gateway=trace", "trace"] {
        let user = User::new();
        let mut command = serve(&user, &["-a", "scripted"]);
        let mut serving = Serving::start(command.env("ACP_LLM_LOG", levels));
        let mut body = body("scripted", "@@echo Private words: {}");
        body["response_format"] = json!({"type": "json_object"});
        let reply = std::io::read_to_string(serving.post(&body)).unwrap();
        let (_, log) = serving.end("TERM");
        assert!(reply.contains("Private words") && !log.contains("Private words"), "{reply} {log}");
    }
}

#[test]
fn too_few_descriptors_are_announced() {
    let user = User::new();
    let plain = serve(&user, &["-a", "scripted"]);
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -n 256; exec "$0" "$@""#]).arg(plain.get_program());
    command.args(plain.get_args()).stderr(std::process::Stdio::piped());
    command.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    assert!(Serving::start(&mut command).start.contains("only 256 files"));
}

#[test]
fn a_limit_that_would_refuse_everything_is_refused() {
    let user = User::new();
    for key in ["gateway.max-request-bytes", "gateway.max-messages", "agents.codex.retire-after"] {
        user.configure(&format!("{key} = 0"));
        user.run(&["serve", "--port", "0"]).fails(2, "must be at least 1");
    }
}

#[test]
fn a_size_with_a_unit_is_explained() {
    let user = User::new();
    user.configure("gateway.max-request-bytes = '64MiB'");
    user.run(&["serve", "--port", "0"]).fails(2, "a number of bytes");
}

#[cfg(target_os = "linux")]
#[test]
fn effort_is_ignored_by_a_model_with_one_level() {
    const ONLY_MEDIUM: &str =
        r#""$@" | sed -uE 's/\{[^{}]*"low"[^{}]*\},//; s/,\{[^{}]*"high"[^{}]*\}//'"#;
    let user = User::new();
    let filter = ["sh", "-c", ONLY_MEDIUM, "sh"].map(String::from);
    let command = Value::from([&filter[..], &user.agent.command()].concat());
    user.configure(&format!("agents.fixed.command = {command}"));
    let serving = Serving::start(&mut serve(&user, &["-a", "fixed", "--sandbox", "off"]));
    let mut call = body("fixed", "@@state");
    call["reasoning_effort"] = "high".into();
    let reply: Value = serde_json::from_reader(serving.post(&call)).unwrap();
    let state = reply["choices"][0]["message"]["content"].as_str().unwrap_or_default();
    assert!(state.contains(r#""effort":"medium""#), "{reply}");
}

/// The agent `picky` runs `check` before it starts, with the level of effort in `$1`.
fn serve_picky(user: &User, check: &str) -> Serving {
    let script = format!(r#"{check} && exec "$0" --legacy-models -- "$@""#);
    let command = json!(["sh", "-c", script, user.agent.command()[0]]);
    let rule = "{ when = ['effort'], args = ['{effort}'] }";
    user.configure(&format!("[agents.picky]\ncommand = {command}\nsetup = [{rule}]"));
    Serving::start(&mut serve(user, &["--agent", "picky", "--sandbox", "off"]))
}

#[test]
fn one_requests_effort_changes_nothing_for_another() {
    let user = User::new();
    let serving = serve_picky(&user, r#"[ "$1" != bogus ]"#);
    for (level, is_taken) in [("bogus", false), ("high", true), ("bogus", false), ("low", true)] {
        let mut body = body("picky", "@@state");
        body["reasoning_effort"] = level.into();
        let reply: Value = serde_json::from_reader(serving.post(&body)).unwrap();
        let state = reply["choices"][0]["message"]["content"].as_str().unwrap();
        let state: Value = serde_json::from_str(state).unwrap();
        assert_eq!(state["args"].as_array().unwrap().contains(&level.into()), is_taken, "{level}");
    }
}

#[test]
fn a_failure_to_list_models_is_told_and_not_remembered() {
    let user = User::new();
    let serving = serve_picky(&user, r#"[ -e "$HOME/mended" ]"#);
    let status = || {
        let config = ureq::config::Config::builder().proxy(None).http_status_as_error(false);
        let request = config.build().new_agent().get(format!("{}/models/picky/large", serving.url));
        request.header("x-api-key", KEY).call().unwrap().status()
    };
    assert_eq!(status(), 502);
    user.write("../mended", "");
    assert_eq!(status(), 200);
}

#[test]
fn a_key_file_of_utf16_is_read() {
    let (user, private) = (User::new(), std::fs::Permissions::from_mode(0o600));
    std::fs::create_dir(user.path("../state")).unwrap();
    user.write("../state/gateway-key", crate::user::utf16(&format!("{KEY}\r\n")));
    std::fs::set_permissions(user.path("../state/gateway-key"), private).unwrap();
    let serving = Serving::start(&mut user.command(&["serve", "--port", "0", "-a", "scripted"]));
    assert_eq!(serving.ask("scripted", "hi"), "ok");
}

#[test]
fn it_keeps_an_inherited_key_and_says_who_pays() {
    let user = crate::plans::user_with_key_rule(&json!({"label": "A subscription"}));
    let mut command = serve(&user, &["--agent", "scripted"]);
    let serving = Serving::start(command.env("SOME_API_KEY", "inherited"));
    assert!(serving.start.contains("who pays: for scripted, SOME_API_KEY."), "{}", serving.start);
    for notices in [1, 0] {
        let reply = serving.post(&body("scripted", "@@env SOME_API_KEY"));
        let reply: Value = serde_json::from_reader(reply).unwrap();
        assert_eq!(reply["choices"][0]["message"]["content"], "inherited");
        assert_eq!(reply["acp_llm"]["paid_by"], "api_key");
        assert_eq!(reply["acp_llm"]["notices"].as_array().unwrap().len(), notices, "{reply}");
    }
}
