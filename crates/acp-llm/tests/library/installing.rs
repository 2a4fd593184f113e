use std::path::PathBuf;

use crate::support::*;

/// A machine with a stand-in Node, on which `managers` each "install" the scripted agent.
struct Machine {
    agent: ScriptedAgent,
    bin: PathBuf,
}

impl Machine {
    fn new(node: &str, managers: &[&str], before_installing: &str) -> Self {
        let agent = ScriptedAgent::new();
        let (bin, root) = (agent.dir().join("bin"), agent.dir().display());
        write_script(&bin.join("node"), &format!("echo {node}"));
        for manager in managers {
            let program = &agent.command()[0];
            let script = format!(
                "PATH=/usr/bin:/bin; echo \"{manager} $*\" >> '{root}/installs'; mkdir -p node_modules/.bin
                 {before_installing}
                 ln -s '{program}' node_modules/.bin/packaged-agent"
            );
            write_script(&bin.join(manager), &script);
        }
        Self { agent, bin }
    }

    fn builder(&self) -> ClientBuilder {
        self.with("")
    }

    fn with(&self, keys: &str) -> ClientBuilder {
        let profile = &format!(
            "command = ['packaged-agent']\ninstall.npm = ['some-agent@1.2.3']\ninstall.node = 22\n{keys}"
        );
        Client::builder(Agent::with_profile("packaged", Profile::from_toml(profile).unwrap()))
            .env("PATH", self.bin.to_str().unwrap())
            .cache_dir(self.agent.dir().join("cache"))
            // These tests are to pass without Landlock too.
            .sandbox(acp_llm::Sandbox::Off)
    }

    fn client(&self) -> Client {
        self.builder().build().unwrap()
    }

    fn installs(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.agent.dir().join("installs")).unwrap_or_default();
        log.lines().map(Into::into).collect()
    }
}

#[tokio::test]
async fn first_uses_at_once_make_one_pinned_install_and_later_ones_need_no_manager() {
    let machine = Machine::new("v22.1.0", &["npm", "pnpm"], "");
    let (one, other) = (machine.client(), machine.client());
    assert_eq!(tokio::join!(text(&one, "hi"), text(&other, "hi")), ("ok".into(), "ok".into()));
    let [install] = &machine.installs()[..] else { panic!("{:?}", machine.installs()) };
    assert!(install.starts_with("pnpm ") && install.ends_with(" some-agent@1.2.3"), "{install}");
    std::fs::remove_dir_all(&machine.bin).unwrap();
    assert_eq!(text(&machine.client(), "hi").await, "ok");
}

#[tokio::test]
async fn an_interrupted_install_counts_for_nothing_and_is_done_again() {
    let fail_once =
        "[ -e ../../tried ] || { touch ../../tried node_modules/.bin/packaged-agent; kill -9 $$; }";
    let machine = Machine::new("v24.0.0", &["bun"], fail_once);
    let client = machine.client();
    assert_error(&failure(&client, "hi").await, ErrorKind::AgentNotFound, &["bun failed"]);
    assert_eq!(client.program(), None);
    let events = all_events(client.stream("hi")).await;
    assert_eq!(events[0], Event::Notice("installing some-agent@1.2.3 with bun".into()));
}

#[tokio::test]
async fn a_program_on_path_wins_over_an_install() {
    let machine = Machine::new("v22.1.0", &["npm"], "");
    std::os::unix::fs::symlink(&machine.agent.command()[0], machine.bin.join("packaged-agent"))
        .unwrap();
    assert_eq!(text(&machine.client(), "hi").await, "ok");
    assert!(machine.installs().is_empty());
}

#[tokio::test]
async fn what_an_install_lacks_is_named() {
    for (machine, words) in [
        (Machine::new("v22.1.0", &[], ""), "no package manager"),
        (Machine::new("v18.2.0", &["npm"], ""), "Node.js 18.2.0 is too old"),
        (
            Machine::new("v22.1.0", &["npm"], "echo 'npm error code ENOTFOUND' >&2; exit 1"),
            "check the network",
        ),
    ] {
        assert_error(&failure(&machine.client(), "hi").await, ErrorKind::AgentNotFound, &[words]);
    }
    let machine = Machine::new("v22.1.0", &["npm"], "");
    let client = machine.builder().install(false).build().unwrap();
    assert_error(
        &failure(&client, "hi").await,
        ErrorKind::AgentNotFound,
        &["acp-llm install packaged"],
    );
}

#[tokio::test]
async fn package_scripts_run_only_where_the_profile_needs_them() {
    for manager in ["bun", "pnpm", "npm"] {
        for needed in [false, true] {
            let machine = Machine::new("v22.1.0", &[manager], "");
            let client = machine.with(&format!("install.scripts = {needed}")).build().unwrap();
            client.install(drop).await.unwrap();
            let install = &machine.installs()[0];
            assert_eq!(install.contains(" --ignore-scripts "), !needed, "{install}");
            assert_eq!(install.contains(" --trust "), needed && manager == "bun", "{install}");
        }
    }
}

#[tokio::test]
async fn an_agent_from_pypi_is_installed_from_wheels_by_a_python_that_runs_it() {
    let machine = Machine::new("v22.1.0", &[], "");
    let (root, program) = (machine.agent.dir().display(), &machine.agent.command()[0]);
    let python = format!(
        r#"PATH=/usr/bin:/bin
        case $2 in
          venv) mkdir -p venv/bin venv/lib/python3.13/site-packages && cp "$0" venv/bin/python;;
          pip) echo "$*" >> '{root}/installs'; mkdir venv/lib/python3.13/site-packages/some_agent-1.2.dist-info
            printf '#!/bin/sh\nexec {program}' > venv/bin/packaged-agent; chmod +x venv/bin/packaged-agent;;
          *) echo Python 3.13.1;;
        esac"#
    );
    write_script(&machine.bin.join("python3.12"), "exit 127");
    write_script(&machine.bin.join("python3"), "echo Python 3.9.2");
    let source = "install.pypi = ['some-agent[acp]==1.2']\ninstall.python = ['3.12', '3.13']";
    let client = machine.with(source).build().unwrap();
    let error = failure(&client, "hi").await;
    assert_error(&error, ErrorKind::AgentNotFound, &["neither uv nor Python 3.12 or 3.13"]);

    write_script(&machine.bin.join("python"), &python);
    client.install(drop).await.unwrap();
    assert!(machine.installs()[0].ends_with(" --only-binary :all: some-agent[acp]==1.2"));
    assert_eq!(client.installed_version().as_deref(), Some("1.2"));

    let unpinned = machine.with("install.pypi = ['some-agent>=1']").build().unwrap();
    assert_error(&failure(&unpinned, "hi").await, ErrorKind::AgentNotFound, &["NAME==1.2.3"]);
}

#[tokio::test]
async fn a_package_that_is_too_old_is_never_started() {
    for (version, is_safe) in
        [("0.85.0", false), ("0.100.0-nightly.1", false), ("0.100.0", true), ("1.0.0", true)]
    {
        let machine = Machine::new("v22.1.0", &["npm"], "");
        let package = machine.agent.dir().join("node_modules/some-agent");
        write_script(&package.join("cli"), "exit 1");
        let manifest = json!({"name": "some-agent", "version": version});
        std::fs::write(package.join("package.json"), manifest.to_string()).unwrap();
        let on_path = machine.bin.join("packaged-agent");
        std::os::unix::fs::symlink(package.join("cli"), &on_path).unwrap();
        let builder = machine.with("oldest-safe = '0.100.0'");
        let offline = builder.clone().install(false).build().unwrap();
        assert_eq!(offline.program(), is_safe.then_some(on_path), "{version}");
        if !is_safe {
            let words = [version, "from 0.100.0 on", "acp-llm install packaged"];
            assert_error(&failure(&offline, "hi").await, ErrorKind::AgentNotFound, &words);
            assert_eq!(text(&builder.build().unwrap(), "hi").await, "ok");
            assert_eq!(text(&offline, "hi").await, "ok");
            assert_eq!(machine.installs().len(), 1);
        }
    }
}

#[tokio::test]
async fn a_program_without_a_package_is_judged_by_what_it_says() {
    let machine = Machine::new("v22.1.0", &["npm"], "");
    let on_path = machine.bin.join("packaged-agent");
    let offline = |profile| machine.with(profile).install(false).build().unwrap();
    std::os::unix::fs::symlink(&machine.agent.command()[0], &on_path).unwrap();
    assert_eq!(text(&offline("oldest-safe = '0.0.1'"), "hi").await, "ok");
    let error = failure(&offline("oldest-safe = '900.0'"), "hi").await;
    assert_error(&error, ErrorKind::AgentNotFound, &["is version", "from 900.0 on"]);

    // It starts, and names no version anywhere.
    std::fs::remove_file(&on_path).unwrap();
    let reply = r#"{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":1}}\n"#;
    let silent = format!(
        r#"read -r line || exit; id=${{line#*\"id\":}}; printf '{reply}' "${{id%%[!0-9]*}}"; read -r line"#
    );
    write_script(&on_path, &silent);
    let error = failure(&offline("oldest-safe = '0.0.1'"), "hi").await;
    assert_error(&error, ErrorKind::AgentNotFound, &["does not tell its version"]);

    // It is so old that it does not know its arguments.
    std::fs::remove_file(&on_path).unwrap();
    write_script(&on_path, "[ \"$1\" = --version ] && echo agent v0.32.1");
    assert_eq!(text(&machine.with("oldest-safe = '0.33.0'").build().unwrap(), "hi").await, "ok");
    assert_eq!(machine.installs().len(), 1);
}

#[tokio::test]
async fn a_profile_can_extend_another_under_other_names() {
    let machine = Machine::new("v22.1.0", &[], "");
    let fork = "extends = 'codex'\nrenamed = { codex-acp = 'fork-acp', Codex = 'Fork' }";
    let fork = Profile::from_toml(fork).unwrap();
    assert_eq!((fork.title(), fork.verified().is_some()), (Some("Fork"), true));
    write_script(&machine.bin.join("fork-acp"), "");
    let builder = Client::builder(Agent::with_profile("fork", fork));
    let client = builder.env("PATH", machine.bin.to_str().unwrap()).build().unwrap();
    assert_eq!(client.program(), Some(machine.bin.join("fork-acp")));

    let unknown = Agent::with_profile("fork", Profile::from_toml("extends = 'codx'").unwrap());
    let error = Client::builder(unknown).build().unwrap_err();
    assert_error(&error, ErrorKind::InvalidInput, &["cannot extend \"codx\"", "codex"]);
}

#[tokio::test]
async fn a_variable_that_is_kept_from_the_agent_is_kept_from_its_install() {
    // Cargo gives a test both of these.
    let note = "echo \"[$CARGO_PKG_NAME|$CARGO_PKG_VERSION]\" >> ../../../installs";
    let machine = Machine::new("v22.1.0", &["npm"], note);
    let client = machine.builder().env_remove("CARGO_PKG_NAME").build().unwrap();
    assert_eq!(text(&client, "hi").await, "ok");
    assert_eq!(machine.installs()[1], concat!("[|", env!("CARGO_PKG_VERSION"), "]"));
}
