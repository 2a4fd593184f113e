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
        let profile =
            "command = ['packaged-agent']\ninstall = { npm = ['some-agent@1.2.3'], node = 22 }";
        Client::builder(Agent::with_profile("packaged", Profile::from_toml(profile).unwrap()))
            .env("PATH", self.bin.to_str().unwrap())
            .cache_dir(self.agent.dir().join("cache"))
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
async fn gemini_before_0_33_gets_its_older_flag() {
    let machine = Machine::new("v22.1.0", &[], "");
    let program = &machine.agent.command()[0];
    let old = format!(
        "case $1 in --version) echo 0.32.1;; --experimental-acp) exec '{program}' -- \"$@\";; *) exit 1;; esac"
    );
    write_script(&machine.bin.join("gemini"), &old);
    let builder = Client::builder("gemini").config(Config::default());
    let builder = builder.env("HOME", machine.agent.dir().to_str().unwrap());
    let client = builder.env("PATH", machine.bin.to_str().unwrap()).build().unwrap();
    assert_eq!(report(&client, "@@state").await["args"][1], "--experimental-acp");
}
