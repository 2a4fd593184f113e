//! How requests are judged. What needs git is in `interop/agents`.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;

use acp_llm::{ClientBuilder, Decision, McpServer};

use crate::support::*;

/// Checks that each of `allowed` is approved, and each of `refused` is not. Gives the notices.
async fn judge(client: &Client, allowed: &[Value], refused: &[Value]) -> String {
    let calls = || allowed.iter().chain(refused);
    let script: String =
        calls().map(|it| format!("@@permit {}\n", json!({"toolCall": it}))).collect();
    let response = client.generate(script).await.unwrap();
    let verdicts: Vec<_> = response.text.split_whitespace().collect();
    assert_eq!(verdicts.len(), calls().count());
    for (index, (call, verdict)) in calls().zip(verdicts).enumerate() {
        let expected = if index < allowed.len() { "allow_once" } else { "reject_once" };
        assert_eq!(verdict, expected, "{call}: {:#?}", response.notices);
    }
    response.notices.join("\n")
}

fn call(kind: &str, input: Value) -> Value {
    json!({"kind": kind, "rawInput": input})
}

fn run(command: &str) -> Value {
    call("execute", json!({"command": command, "description": "Runs /it"}))
}

fn edit(path: &str) -> Value {
    call("edit", json!({"file_path": path, "content": "/etc/passwd"}))
}

#[tokio::test]
async fn what_cannot_be_shown_to_stay_inside_is_not_read() {
    let (agent, client) = scripted();
    fs::create_dir(agent.dir().join("odd")).unwrap();
    symlink("/etc/hosts", agent.dir().join("odd/it’s")).unwrap();
    let allowed = [
        call("read", json!({"target": "src/a.rs", "limit": 5})),
        call("read", json!("notes.txt")),
        call("read", json!({"command": "view", "path": "a"})),
        call("search", json!({"query": "/api/users"})),
        call("search", json!({"pattern": "src/{a,b}/**/*.rs"})),
        call("search", json!({"command": "grep -rn x ."})),
    ];
    let refused = [
        call("read", json!({})),
        call("read", json!({"target": "/etc/hosts"})),
        call("read", json!("/etc/hosts")),
        call("read", json!(["a", "../b"])),
        call("read", json!({"path": "a", "also": {"what": ["/etc/hosts"]}})),
        call("read", json!({"path": "a", "/etc/hosts": true})),
        call("read", json!({"path": "@/etc/hosts"})),
        call("read", json!({"path": "a", "args": "-n /etc/hosts"})),
        call("read", json!({"path": "odd/it's"})),
        call("search", json!({"queries": ["--pre=./tool"]})),
        call("search", json!({})),
        call("search", json!({"pattern": "{src,/etc}/*"})),
        call("search", json!({"path": ".", "command": "touch x"})),
    ];
    judge(&client, &allowed, &refused).await;
}

#[tokio::test]
async fn a_command_may_list_and_search_by_default() {
    let (agent, client) = scripted();
    symlink("/etc", agent.dir().join("link")).unwrap();
    let here = format!("cd {} && ls", agent.dir().display());
    let allowed = [
        "ls -la src",
        "cat a | head -n 5; wc -l b || true",
        "grep -rnE --include=*.rs -A3 'fn (a|b)$' .",
        "grep \"end$\" a",
        "grep -r /api/users",
        "find . -name '*.rs' -not -path './target/*'",
        "bash -lc 'ls -l'",
        "sed -n '1,20p;$p' a 2>/dev/null | nl -ba",
        "wc -l src/*.rs",
        &here,
    ];
    let refused = [
        "touch a",
        "ls /etc",
        "ls link/",
        "cat link/hosts",
        "cat ~/a",
        "cat *",
        "cat .*/a",
        "cat l?nk/hosts",
        "sed -n 'w b' a",
        "sed -n 1p -i a",
        "cat {a,../b}",
        "grep -R x .",
        "grep -f/etc/hosts a",
        "grep --file=/etc/hosts a",
        "rg --pre ./a x",
        "find . -delete",
        "find . -exec rm a ';'",
        "find -L .",
        "sort -o a b",
        "tail -f a",
        "cd src && ls",
        "A=b ls",
        "./ls",
        "./bash -c ls",
        "bash -c 'ls; touch a'",
        "",
    ];
    judge(&client, &allowed.map(run), &refused.map(run)).await;
    let elsewhere = call("execute", json!({"command": "ls", "workdir": "/etc"}));
    let with_variables = call("execute", json!({"command": "ls", "env": {"PATH": "."}}));
    let below = call("execute", json!({"command": "ls", "workdir": "src"}));
    let words = call("execute", json!({"command": ["ls", "-l"]}));
    judge(&client, &[words], &[elsewhere, below, with_variables]).await;
}

#[tokio::test]
async fn an_allowed_command_allows_nothing_beside_it() {
    let agent = ScriptedAgent::new();
    let client = builder(&agent).allow_command("cargo test").allow_command("CI=1 'my tool'");
    let allowed = [
        "cargo test",
        "cargo test 2>&1 | tail",
        "cargo  'test' -p x -- \"a b\" 'c; $(d) > e'",
        "cargo test && cargo test tests/*.rs | tail -5",
        "CI=1 my\\ tool run",
    ];
    let deep = format!("cargo test {}", "$(".repeat(5000));
    let refused = [
        "cargo",
        "cargo testx",
        "cargo tes?",
        "cargo build",
        "cargo test; rm x",
        "cargo test\nrm x",
        "cargo test\rrm x",
        "cargo test || rm x",
        "cargo test | sh",
        "cargo test &",
        "(cargo test)",
        "cargo test $(rm x)",
        "cargo test \"$(rm x)\"",
        "cargo test `rm x`",
        "cargo test \"`rm x`\"",
        "cargo test $HOME",
        "cargo test $'a'",
        "cargo test <(rm x)",
        "cargo test > x",
        "cargo test 2>x",
        "cargo test 2 >&1",
        "cargo test >&2",
        "cargo test <<E\nx\nE",
        "cargo test 'a\\' ' ; rm x #'",
        "cargo test 'open",
        "cargo test #; rm x",
        "cargo test !rm",
        "LD_PRELOAD=x cargo test",
        &deep,
    ];
    let notices = judge(&client.build().unwrap(), &allowed.map(run), &refused.map(run)).await;
    assert!(notices.contains(r#"allow_command("cargo build")"#), "{notices}");
    assert!(notices.contains("it has a redirection"), "{notices}");
}

#[tokio::test]
async fn edits_stay_inside_and_spare_what_would_run_later() {
    let agent = ScriptedAgent::new();
    let dir = agent.dir();
    symlink("/tmp", dir.join("out")).unwrap();
    fs::create_dir(dir.join("shared")).unwrap();
    symlink("shared", dir.join(".claude")).unwrap();
    fs::write(dir.join("one"), "").unwrap();
    fs::hard_link(dir.join("one"), dir.join("two")).unwrap();
    let patch = |line| {
        call("edit", json!({"patchText": format!("*** Begin Patch\n*** Update File: a\n{line}")}))
    };
    let allowed = [
        edit("src/new/a.rs"),
        edit(".gitignore"),
        edit("AGENTS.md"),
        call("delete", json!({"path": "a"})),
        call("move", json!({"source": "a", "destination": "b"})),
        patch("*** Move to: b"),
    ];
    let names = [
        "../a",
        "out/a",
        ".git/config",
        "sub/.GIT/hooks/x",
        ".git./config",
        ".gemini/settings.json",
        "opencode.json",
        ".mcp.json",
        ".github/hooks/a.json",
        ".envrc",
        "shared/settings.json",
        "two",
    ];
    let others = [
        call("edit", json!({"content": "a"})),
        call("move", json!({"source": ".", "destination": "b"})),
        call("move", json!({"source": "/etc/hosts", "destination": "b"})),
        call("edit", json!({"path": "a", "command": "rm b"})),
        patch("*** Move to: .git/config"),
        json!({"kind": "edit", "content": [{"type": "diff", "path": "/a", "newText": ""}]}),
    ];
    let client = builder(&agent).permissions(Policy::ApproveEdits).build().unwrap();
    judge(&client, &allowed, &[&names.map(edit)[..], &others].concat()).await;

    let notices = judge(&builder(&agent).build().unwrap(), &[], &allowed[..1]).await;
    assert!(notices.contains("Policy::ApproveEdits"), "{notices}");
}

#[tokio::test]
async fn an_mcp_tool_is_allowed_by_its_name() {
    let agent = ScriptedAgent::new();
    let server = McpServer::Stdio { command: "true".into(), args: vec![], env: Default::default() };
    let builder = builder(&agent).mcp_server("db", server);
    let client = builder.allow_tool("db/query").allow_tool("mcp__docs").build().unwrap();
    let tool = |name: &str| json!({"kind": "other", "name": name});
    let posing =
        json!({"kind": "execute", "name": "mcp__docs__a", "rawInput": {"command": "rm a"}});
    let allowed = ["mcp__db__query", "mcp__docs__any"].map(tool);
    let notices = judge(&client, &allowed, &[tool("mcp__db__drop"), tool("query"), posing]).await;
    assert!(notices.contains(r#"allow_tool("db/drop")"#), "{notices}");
}

#[tokio::test]
async fn the_agents_own_rules_guard_files_from_every_request() {
    let agent = ScriptedAgent::new();
    let rules = json!({"deny": ["Read(./.env)", "Read(keys/**)", "Read(*.pem)", "Bash(rm:*)"]});
    fs::write(agent.dir().join("own.json"), format!("\u{feff}// Ours\r\n{rules}")).unwrap();
    fs::write(agent.dir().join(".env"), "").unwrap();
    symlink(".env", agent.dir().join("alias")).unwrap();
    let profile = r#"
        [[policy.forbids]]
        name = "deny"
        source = { from = ["{project}/own.json"], key = "deny" }
        commands = '^Bash\((.*)\)$'
        guards = '^Read\((.*)\)$'
    "#;
    let builder = with_profile(&agent, profile).permissions(Policy::ApproveEdits);
    let client =
        builder.allow_command("xxd").allow_command("grep").allow_command("rm").build().unwrap();
    let read = |path| call("read", json!({"path": path}));
    let allowed =
        [read(".envoy"), read("src/keys.rs"), run("ls .env"), run("xxd a"), run("grep -rn x src")];
    let reads = [".env", "./a/../.env", "alias", ".ENV", "keys/a/b", "deep/a.pem"].map(read);
    let others = [
        run("cat alias"),
        run("grep -r -A 3 src"),
        run("grep -R x"),
        run("xxd .e*"),
        run("xxd .env"),
        run("bash -c 'rm a'"),
        edit(".env"),
    ];
    let notices = judge(&client, &allowed, &[&reads[..], &others].concat()).await;
    assert!(notices.contains(r#"the agent's own rules guard ".env""#), "{notices}");

    let asking = with_profile(&agent, profile).on_permission(|request| async move {
        Ok(Some(if request.guard.is_some() { Decision::RejectOnce } else { Decision::AllowAlways }))
    });
    judge(&asking.build().unwrap(), &[run("touch a")], &[run("cat .env")]).await;

    fs::write(agent.dir().join("own.json"), "{\"deny\": [").unwrap();
    assert_error(&failure(&client, "hello").await, ErrorKind::InvalidInput, &["own.json"]);
}

#[tokio::test]
async fn rule_files_are_sent_once_with_their_imports_from_inside() {
    let agent = ScriptedAgent::new();
    let write = |name: &str, text: &str| fs::write(agent.dir().join(name), text).unwrap();
    write("RULES.md", "Be brief. See @style.md, @/etc/hosts and\n```\n@code.md\n```");
    write("style.md", "Use tabs. @RULES.md");
    write("code.md", "Not wanted.");
    let profile = "policy = { rule-files = ['MINE.md|RULES.md'], rule-imports = true }";
    let client = with_profile(&agent, profile).build().unwrap();
    let mut messages = Vec::new();
    let first = talk(&client, &mut messages, "@@echo one").await;
    talk(&client, &mut messages, "@@echo two").await;
    let sent = json!(agent.received_method("session/prompt")).to_string();
    let counts =
        ["Be brief", "Use tabs", "Not wanted", "localhost"].map(|it| sent.matches(it).count());
    assert_eq!(counts, [1, 1, 0, 0]);
    assert!(first.notices.concat().contains("/etc/hosts was left out"), "{first:?}");
}

#[tokio::test]
async fn a_narrower_setting_is_never_lost_beside_a_wider_one() {
    let agent = ScriptedAgent::new();
    let all = || builder(&agent).permissions(Policy::ApproveAll);
    let cases: [(ClientBuilder, &str); 8] = [
        (all().trust(false), "trust is turned off"),
        (builder(&agent).plain().on_permission(|_| async { Ok(None) }), "never be called"),
        (builder(&agent).permissions(Policy::DenyAll).allow_command("ls"), "approve-reads"),
        (builder(&agent).allow_command("make; ls"), "not one plain command"),
        (builder(&agent).allow_command("make > a"), "redirection"),
        (builder(&agent).allow_tool("query"), "SERVER/TOOL"),
        (all().allowed_tools(["Bash(python3 test.py:*)"]), r#"allow_command("python3 test.py")"#),
        (all().allowed_tools(["Edit(src/**)"]), "Policy::ApproveEdits"),
    ];
    for (builder, words) in cases {
        assert_error(&builder.build().unwrap_err(), ErrorKind::InvalidInput, &[words]);
    }
    let planning = all().mode("plan").build().unwrap();
    assert_error(&failure(&planning, "hello").await, ErrorKind::InvalidInput, &["approve-reads"]);
}

#[tokio::test]
async fn a_line_may_enter_a_folder_where_the_next_command_begins_afresh() {
    let agent = ScriptedAgent::new();
    fs::create_dir(agent.dir().join("sub")).unwrap();
    symlink("/etc/hosts", agent.dir().join("sub/link")).unwrap();
    let builder = with_profile(&agent, "policy.forgets-directory = true");
    let client = builder.allow_command("make").allow_command("cd").build().unwrap();
    let refused = ["cd sub && cat link", "cd .. && ls", "cd && ls", "cd -", "cd sub | cat ../a"];
    judge(&client, &["cd sub && make", "cd sub; ls"].map(run), &refused.map(run)).await;
}

#[tokio::test]
async fn a_file_cannot_pass_for_an_mcp_tool_by_its_title() {
    let agent = ScriptedAgent::new();
    let profile = "policy.mcp-names = [{ at = ['/title'], is = '{server}_{tool}' }]";
    let client = with_profile(&agent, profile).allow_tool("db/*").build().unwrap();
    let titled = |kind| json!({"kind": kind, "title": "db_a", "rawInput": {"path": "db_a"}});
    judge(&client, &[titled("other")], &[titled("edit")]).await;
}

#[tokio::test]
async fn a_read_that_asks_before_it_gives_its_input_is_judged_by_that_input() {
    for (path, expected) in [("notes.txt", "yes"), ("../outside", "no")] {
        let (agent, client) = scripted();
        let options = [("yes", "allow_once"), ("no", "reject_once")]
            .map(|(id, kind)| json!({"optionId": id, "name": id, "kind": kind}));
        let params =
            json!({"sessionId": "$SESSION", "toolCall": {"toolCallId": "1"}, "options": options});
        let script = format!(
            "@@update {}\n@@raw {}\n@@sleep 100\n@@update {}\n@@hang",
            json!({"sessionUpdate": "tool_call", "toolCallId": "1", "kind": "read", "rawInput": {}}),
            json!({"jsonrpc": "2.0", "id": "early", "method": "session/request_permission", "params": params}),
            json!({"sessionUpdate": "tool_call_update", "toolCallId": "1", "rawInput": {"path": path}}),
        );
        let reply = tokio::select! {
            reply = agent.wait_for_async(|frame| frame["id"] == "early") => reply,
            ended = client.generate(script) => panic!("{ended:?}"),
        };
        assert_eq!(reply["result"]["outcome"]["optionId"], expected, "{path}");
    }
}
