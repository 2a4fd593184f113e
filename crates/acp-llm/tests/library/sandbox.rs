//! The scripted agent touches no files, so here a shell tries things first and then becomes it.

use std::fs;
use std::path::{Path, PathBuf};

use acp_llm::{Decision, HeldBy, McpServer, Sandbox};
use acp_llm_testkit::{agent_program, has_landlock, without_landlock};
use tempfile::TempDir;

use crate::support::*;

const BOTH_STEPS: [&str; 2] = ["`writable(…)`", "`sandbox(Sandbox::Off)`"];
/// Reports the names of those tries in `TRIES` that succeed. Each is a line `NAME COMMAND`.
const TRY: &str = r#"DONE=$(echo "$TRIES" | while read -r name try; do
    (eval "$try") >/dev/null 2>&1 && printf '%s ' "$name"; done); export DONE="[${DONE% }]""#;

/// A user's folders: `home`, with a secret, and the workspace `home/work`.
pub(crate) struct Machine {
    _directory: TempDir,
    root: PathBuf,
}

impl Machine {
    pub(crate) fn new() -> Self {
        let _directory = TempDir::new().unwrap();
        let machine = Self { root: _directory.path().canonicalize().unwrap(), _directory };
        for file in ["home/secret", "home/work/notes", "elsewhere/data"] {
            machine.file(file, "text");
        }
        machine
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub(crate) fn file(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// A program that makes its tries, and ignores its arguments.
    pub(crate) fn program(&self, name: &str) -> PathBuf {
        write_script(
            &self.path(name),
            &format!("{TRY}; exec '{}' -- \"$@\"", agent_program().display()),
        );
        self.path(name)
    }

    pub(crate) fn client_of(&self, agent: impl Into<Agent>) -> ClientBuilder {
        Client::builder(agent)
            .config(Config::default())
            .cwd(self.path("home/work"))
            .state_dir(self.path("state"))
            .env("HOME", self.path("home").to_str().unwrap())
            .env("ROOT", self.root.to_str().unwrap())
            .timeout(PATIENCE * 2)
    }

    fn with_profile(&self, profile: &str) -> ClientBuilder {
        let command = json!(["sh", "-c", format!("{TRY}; exec \"$0\""), agent_program()]);
        let profile = Profile::from_toml(&format!("command = {command}\n{profile}")).unwrap();
        self.client_of(Agent::with_profile("unknown", profile))
    }

    fn client(&self) -> ClientBuilder {
        self.with_profile("")
    }
}

/// The names of the tries that succeed.
pub(crate) async fn tried(builder: ClientBuilder, tries: &str) -> String {
    text(&builder.env("TRIES", tries).build().unwrap(), "@@env DONE").await
}

/// On a machine without Landlock, the refusal is all that a test of confinement can check.
pub(crate) async fn is_refused_here() -> bool {
    let is_refused = !has_landlock();
    if is_refused {
        assert_refused(Machine::new().client()).await;
    }
    is_refused
}

async fn assert_refused(builder: ClientBuilder) {
    let error = failure(&builder.build().unwrap(), "hi").await;
    assert_error(&error, ErrorKind::Unsupported, &["no Landlock", BOTH_STEPS[1]]);
}

const WRITES: &str = r#"workspace echo x > $ROOT/home/work/new
    home echo x > $HOME/new
    elsewhere echo x > $ROOT/elsewhere/new
    temporary echo x > $(mktemp)"#;

#[tokio::test]
async fn an_unknown_agent_reads_but_changes_nothing() {
    if is_refused_here().await {
        return;
    }
    let machine = Machine::new();
    let tries = r#"read cat notes $HOME/secret
        append echo x >> notes
        truncate perl -e 'truncate "notes", 0 or die'
        remove rm notes
        move mv notes $TMPDIR
        link ln notes $TMPDIR/link
        through-link ln -s $PWD/notes $TMPDIR/soft && echo x > $TMPDIR/soft
        folder mkdir new
        discard echo x > /dev/null
        within-temporary mkdir $TMPDIR/a && touch $TMPDIR/b && ln $TMPDIR/b $TMPDIR/a/b"#;
    assert_eq!(tried(machine.client(), tries).await, "[read discard within-temporary]");
    assert_eq!(fs::read_to_string(machine.path("home/work/notes")).unwrap(), "text");
    // The thread that took the rules on was not this one.
    machine.file("home/work/notes", "still ours");
}

on_both_runtimes!(what_may_be_written_follows_the_settings);
async fn what_may_be_written_follows_the_settings() {
    if is_refused_here().await {
        return;
    }
    let (machine, pool) = (Machine::new(), Pool::default());
    let (client, all) =
        (|| machine.client().pool(pool.clone()), "[workspace home elsewhere temporary]");
    let holds = || machine.with_profile("sandbox.holds-policy = true");
    let has_own = || machine.with_profile("sandbox = { holds-policy = true, has-own = true }");
    let cases = [
        (client().permissions(Policy::ApproveAll), all),
        (client().permissions(Policy::ApproveEdits), "[workspace temporary]"),
        (client(), "[temporary]"),
        (client().permissions(Policy::DenyAll), "[temporary]"),
        (client().trust(true), "[temporary]"),
        (client().plain(), "[temporary]"),
        (client().writable(machine.path("elsewhere")), "[elsewhere temporary]"),
        (client().sandbox(Sandbox::Off), all),
        (machine.with_profile("verified = '1.0'"), "[temporary]"),
        (holds(), all),
        (holds().sandbox(Sandbox::Always), "[temporary]"),
        (holds().sandbox(Sandbox::Always).permissions(Policy::ApproveAll), all),
        (has_own().sandbox(Sandbox::Always), all),
        (has_own().sandbox(Sandbox::Always).plain(), "[temporary]"),
    ];
    for (index, (builder, expected)) in cases.into_iter().enumerate() {
        let builder = builder.env("TMPDIR", machine.root.to_str().unwrap());
        assert_eq!(tried(builder, WRITES).await, expected, "case {index}");
    }
}

#[tokio::test]
async fn state_comes_from_the_profile_and_is_created() {
    if is_refused_here().await {
        return;
    }
    let machine = Machine::new();
    machine.file("home/.mine.json", "{}");
    let profile = "sandbox.state = ['~/.mine/', '~/.mine.json', '{$MINE}/', '{$UNSET_HERE}/']";
    let builder =
        machine.with_profile(profile).env("MINE", machine.path("other").to_str().unwrap());
    let tries = "folder touch ~/.mine/a\nfile echo x > ~/.mine.json\nvariable touch $MINE/a\nhome touch ~/a";
    assert_eq!(tried(builder.clone(), tries).await, "[folder file variable]");

    let report = builder.build().unwrap().doctor().await;
    assert_eq!(report.held_by, HeldBy::Sandbox);
    assert_eq!(
        report.writable,
        ["home/.mine", "home/.mine.json", "other"].map(|it| machine.path(it))
    );
}

#[tokio::test]
async fn state_that_holds_the_users_files_is_refused() {
    if is_refused_here().await {
        return;
    }
    let machine = Machine::new();
    std::os::unix::fs::symlink(machine.path("home/work"), machine.path("home/.mine")).unwrap();
    let linked = || machine.with_profile("sandbox.state = ['~/.mine/']");
    let error = failure(&linked().build().unwrap(), "hi").await;
    assert_error(&error, ErrorKind::Unsupported, &["holds the workspace", BOTH_STEPS[1]]);
    let edits = linked().permissions(Policy::ApproveEdits);
    assert_eq!(tried(edits, WRITES).await, "[workspace temporary]");

    let whole = machine.with_profile("sandbox.state = ['{$ROOT}/']").plain();
    let error = failure(&whole.build().unwrap(), "hi").await;
    assert_error(&error, ErrorKind::Unsupported, &["home directory"]);

    let opened = machine.client().writable(machine.path("home")).build().unwrap();
    assert!(opened.doctor().await.warnings[0].contains("the workspace is in the writable"));
    let missing = machine.client().writable(machine.path("missing")).build().unwrap_err();
    assert_error(&missing, ErrorKind::InvalidInput, &["missing", "create it"]);
}

#[tokio::test]
async fn a_plain_model_reads_the_system_its_program_and_its_state() {
    if is_refused_here().await {
        return;
    }
    let machine = Machine::new();
    for file in ["home/.mine/login", "home/.local/share/diary", "home/.local/lib/part", "docs/page"]
    {
        machine.file(file, "text");
    }
    machine.file("home/.gitconfig", "");
    machine.file("home/tools/node_modules/other/index.js", "");
    let server = machine.program("home/tools/node_modules/server/main");
    let command = json!([machine.program("home/.local/bin/agent"), agent_program()]);
    let profile = format!(
        "command = {command}\nsandbox = {{ state = ['~/.mine/'], readable = ['{{$ROOT}}/docs/'] }}"
    );
    let builder =
        machine.client_of(Agent::with_profile("mine", Profile::from_toml(&profile).unwrap()));
    let tries = format!(
        "system cat /etc/passwd\nstate cat ~/.mine/login\nlisted cat $ROOT/docs/page
         library cat ~/.local/lib/part\nserver cat ~/tools/node_modules/other/index.js
         diary cat ~/.local/share/diary\nsecret cat ~/secret\nlisting ls ~\nnotes cat ~/work/notes
         elsewhere cat $ROOT/elsewhere/data\nhost cat /proc/{0}/environ
         through-host cat /proc/{0}/root/$HOME/secret",
        std::process::id()
    );
    let builder = builder.plain().pool(Pool::default());
    assert_eq!(tried(builder.clone(), &tries).await, "[system state listed library]");
    let server: McpServer = serde_json::from_value(json!({"command": server})).unwrap();
    let with_server = builder.mcp_server("theirs", server);
    assert_eq!(tried(with_server, &tries).await, "[system state listed library server]");
}

#[tokio::test]
async fn a_script_brings_nothing_that_lies_beside_it() {
    if is_refused_here().await {
        return;
    }
    let machine = Machine::new();
    machine.file("home/lib/mine", "text");
    let tries =
        "secret cat ~/secret\nlibrary cat ~/lib/mine\ndata cat $ROOT/elsewhere/data\nany true";
    for script in ["home/agent", "home/bin/agent", "elsewhere/agent"] {
        let words = [Path::new("sh"), &machine.program(script), &agent_program()]
            .map(|it| it.display().to_string());
        assert_eq!(tried(machine.client_of(Agent::command(words)).plain(), tries).await, "[any]");
    }
}

#[tokio::test]
async fn probes_and_inquiries_are_confined_with_their_agent() {
    if is_refused_here().await {
        return;
    }
    let machine = Machine::new();
    let command = |name| json!(["sh", "-c", format!("touch ~/{name} ~/.mine/{name}; echo item")]);
    let profile = format!(
        "sandbox.state = ['~/.mine/']
         clashing-servers = {{ command = {}, entry = '(a)(b)', signs = {{}} }}
         setup = [{{ for-each.command = {}, env.FOUND = '{{item}}' }}]",
        command("inquiry"),
        command("probe")
    );
    let server = serde_json::from_value(json!({"command": "true"})).unwrap();
    let client = machine.with_profile(&profile).mcp_server("theirs", server).build().unwrap();
    assert_eq!(text(&client, "@@env FOUND").await, "item");
    for name in ["probe", "inquiry"] {
        assert!(machine.path("home/.mine").join(name).exists(), "the {name} did not run");
        assert!(!machine.path("home").join(name).exists(), "the {name} was not confined");
    }
}

#[tokio::test]
async fn a_confined_agents_failure_names_both_ways_out() {
    if is_refused_here().await {
        return;
    }
    let machine = Machine::new();
    let needs_folder = [
        "sh",
        "-c",
        "touch $ROOT/elsewhere/lock && exec \"$0\"",
        agent_program().to_str().unwrap(),
    ]
    .map(String::from);
    let builder = machine.client_of(Agent::command(needs_folder));
    let error = failure(&builder.clone().build().unwrap(), "hi").await;
    assert_error(&error, ErrorKind::AgentExited, &BOTH_STEPS);
    assert_eq!(error.to_string().matches("It ran confined").count(), 1, "{error}");
    for cured in
        [builder.clone().writable(machine.path("elsewhere")), builder.sandbox(Sandbox::Off)]
    {
        assert_eq!(text(&cured.build().unwrap(), "hi").await, "ok");
    }

    let client = machine.client().build().unwrap();
    assert_error(
        &failure(&client, "@@error -32603 not logged in").await,
        ErrorKind::LoginNeeded,
        &BOTH_STEPS,
    );
    assert_error(&failure(&client, "@@error -32603 EACCES").await, ErrorKind::Agent, &BOTH_STEPS);
    let unconfined = machine.client().sandbox(Sandbox::Off).build().unwrap();
    for error in
        [failure(&client, "@@error 429 slow down").await, failure(&unconfined, "@@exit 1").await]
    {
        assert!(!error.to_string().contains("sandbox"), "{error}");
    }
}

fn edit(path: &Path) -> String {
    format!(
        "@@permit {}",
        json!({"toolCall": {"kind": "edit", "title": "Write", "locations": [{"path": path}]}})
    )
}

fn run(command: &str) -> String {
    format!(
        "@@permit {}",
        json!({"toolCall": {"kind": "execute", "title": "Run", "rawInput": {"command": command}}})
    )
}

#[tokio::test]
async fn an_approval_that_the_kernel_would_defeat_is_an_error() {
    if is_refused_here().await {
        return;
    }
    let machine = Machine::new();
    machine.file("home/work/target/built", "");
    let yes = || machine.client().on_permission(|_| async { Ok(Some(Decision::AllowOnce)) });
    let (inside, outside) =
        (edit(&machine.path("home/work/new")), edit(&machine.path("elsewhere/new")));
    let read = format!(
        "@@permit {}",
        json!({"toolCall": {"kind": "read", "locations": [{"path": "/etc/passwd"}]}})
    );
    let touch_outside = run(&format!("touch {}", machine.path("elsewhere/new").display()));
    let target = machine.path("home/work/target");
    let defeated = [
        (yes(), &inside),
        (yes(), &run("touch new")),
        (yes().writable(machine.path("elsewhere")), &run("touch new")),
        (yes().writable(&target), &inside),
        (yes().permissions(Policy::ApproveEdits), &outside),
        (machine.client().allow_command("cargo test"), &run("cargo test")),
    ];
    for (builder, script) in defeated {
        let error = failure(&builder.build().unwrap(), &**script).await;
        assert_error(&error, ErrorKind::PermissionRefused, &BOTH_STEPS);
    }
    let always = machine.client().on_permission(|_| async { Ok(Some(Decision::AllowAlways)) });
    let always = always.permissions(Policy::ApproveEdits).build().unwrap();
    let error = failure(&always, format!("{inside}\n{outside}")).await;
    assert_error(&error, ErrorKind::PermissionRefused, &BOTH_STEPS);
    assert_eq!(error.partial().unwrap().text, "allow_once ");

    let honoured = [
        (yes(), &read),
        (yes(), &run("ls")),
        (yes().sandbox(Sandbox::Off), &inside),
        (yes().writable(machine.path("home/work")), &inside),
        (yes().writable(machine.path("elsewhere")), &outside),
        (yes().writable(machine.path("elsewhere")), &touch_outside),
        (machine.client().permissions(Policy::ApproveEdits), &inside),
        (machine.client().allow_command("cargo test").writable(&target), &run("cargo test")),
        (
            machine.client().allow_command("cargo test").permissions(Policy::ApproveEdits),
            &run("cargo test"),
        ),
    ];
    for (builder, script) in honoured {
        assert_eq!(text(&builder.build().unwrap(), &**script).await, "allow_once ", "{script}");
    }
}

#[test]
fn without_landlock_only_an_agent_that_needs_it_is_refused() {
    let (machine, agent) = (Machine::new(), ScriptedAgent::new());
    let test = async {
        let unstarted = machine.client().env("TRIES", WRITES);
        assert_refused(unstarted.clone()).await;
        assert_refused(unstarted.clone().plain()).await;
        assert_refused(builder(&agent).sandbox(Sandbox::Always)).await;
        let report = unstarted.build().unwrap().doctor().await;
        assert_eq!(
            (report.held_by, report.problem.unwrap().kind()),
            (HeldBy::Nothing, ErrorKind::Unsupported)
        );
        assert!(!machine.path("home/new").exists() && agent.pids().is_empty());

        let unconfined = [
            machine.client().sandbox(Sandbox::Off),
            machine.client().permissions(Policy::ApproveAll),
            machine.with_profile("sandbox.holds-policy = true"),
            Client::builder(Agent::command(agent.command())),
        ];
        for builder in unconfined {
            assert_eq!(text(&builder.build().unwrap(), "hi").await, "ok");
        }
        assert_eq!(agent.received_method("session/prompt").len(), 1);
    };
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    without_landlock(|| runtime().block_on(test));
}

#[tokio::test]
async fn the_question_for_a_version_is_confined() {
    if is_refused_here().await {
        return;
    }
    let machine = Machine::new();
    let script = r#"[ "$1" = --version ] || exit 1; touch ~/asked ~/.mine/asked; echo 1.0"#;
    let profile = format!(
        "command = {}\noldest-safe = '2.0'\nsandbox.state = ['~/.mine/']",
        json!(["sh", "-c", script, "sh"])
    );
    let agent = Agent::with_profile("old", Profile::from_toml(&profile).unwrap());
    let error = failure(&machine.client_of(agent).build().unwrap(), "hi").await;
    assert_error(&error, ErrorKind::AgentNotFound, &["version 1.0"]);
    assert!(machine.path("home/.mine/asked").exists() && !machine.path("home/asked").exists());
}

#[tokio::test]
async fn a_link_in_the_agents_files_does_not_make_us_write_for_it() {
    if is_refused_here().await {
        return;
    }
    let machine = Machine::new();
    machine.file("home/secret", "# text");
    machine.file("home/work/.git/HEAD", "ref: refs/heads/main\n");
    machine.file("home/work/.git/config", "[diff]\nexternal = theirs\n");
    for folder in ["objects", "refs"] {
        fs::create_dir(machine.path("home/work/.git").join(folder)).unwrap();
    }
    let builder = machine.client().env("TRIES", "link ln -sf ~/secret $TMPDIR/../files/gitconfig");
    let answer =
        text(&builder.build().unwrap(), format!("@@env DONE\n{}", run("git status"))).await;
    assert_eq!(answer, "[link]\n\nreject_once ");
    assert_eq!(fs::read_to_string(machine.path("home/secret")).unwrap(), "# text");
}
