//! What one start keeps for the next, and what an exit waits for.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use acp_llm::Sandbox;
use acp_llm_testkit::has_landlock;

use crate::support::*;

const PROFILE: &str = r#"
    command = ["packaged"]
    install.npm = ["adapter@1.0.0", "engine@1.0.0"]
    sandbox.holds-policy = true
    [[setup]]
    compile-cache = true
    [[setup]]
    env.FOUND = "{item}"
    [setup.for-each]
    command = ["packaged", "list"]
    each = ""
    value = "/name"
    [setup.for-each.cache]
    files = ["{$ROOT}/settings", "{$ROOT}/more-settings"]
    variables = ["PACKAGED_"]
    unless-set = ["OTHER_ENGINE"]
    unless-found = ["{$ROOT}/managed"]
"#;

/// The scripted agent as an npm package, with a probe that prints its settings and counts its runs.
struct Package(ScriptedAgent);

impl Package {
    fn new() -> Self {
        let package = Self(ScriptedAgent::new());
        let script = format!(
            r#"[ "$1" = list ] || exec '{}'
            echo >> "$ROOT/log/runs"; cat "$ROOT/settings"; eval "$AFTERWARDS""#,
            package.0.command()[0]
        );
        write_script(&package.path("node_modules/adapter/main"), &script);
        package
            .write("node_modules/adapter/package.json", r#"{"name":"adapter","version":"1.0.0"}"#);
        package.write("node_modules/engine/package.json", r#"{"name":"engine","version":"1.0.0"}"#);
        package.write("settings", r#"[{"name": "one", "token": "not-for-the-cache"}]"#);
        package.write("log/runs", "");
        fs::create_dir(package.path("bin")).unwrap();
        std::os::unix::fs::symlink("../node_modules/adapter/main", package.path("bin/packaged"))
            .unwrap();
        package
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.dir().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn builder(&self) -> ClientBuilder {
        Client::builder(Agent::with_profile("packaged", Profile::from_toml(PROFILE).unwrap()))
            .env("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display()))
            .env("ROOT", self.0.dir().to_str().unwrap())
            .cwd(self.path("log"))
            .cache_dir(self.path("cache"))
            .state_dir(self.path("state"))
            .install(false)
    }

    /// What the agent was told of the probe's answer, and whether the probe ran for that.
    async fn start(&self, builder: ClientBuilder) -> (String, bool) {
        let runs = || fs::read(self.path("log/runs")).unwrap().len();
        let before = runs();
        (text(&builder.build().unwrap(), "@@env FOUND").await, runs() > before)
    }

    async fn probes(&self, builder: ClientBuilder) -> bool {
        self.start(builder).await.1
    }

    fn answers(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path("cache/starts/probes")).into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).collect()
    }
}

async fn compile_cache(builder: ClientBuilder) -> String {
    text(&builder.build().unwrap(), "@@env ACP_LLM_COMPILE_CACHE").await
}

#[tokio::test]
async fn a_probe_runs_again_only_when_what_it_depends_on_has_changed() {
    let package = Package::new();
    assert_eq!(package.start(package.builder()).await, ("one".into(), true));
    assert_eq!(package.start(package.builder().env("OTHER", "x")).await, ("one".into(), false));

    // The same size and the same time of change, as `cp -p` can leave it.
    let modified = fs::metadata(package.path("settings")).unwrap().modified().unwrap();
    package.write("settings", r#"[{"name": "two", "token": "not-for-the-cache"}]"#);
    fs::File::open(package.path("settings")).unwrap().set_modified(modified).unwrap();
    assert_eq!(package.start(package.builder()).await, ("two".into(), true));

    for file in ["more-settings", "node_modules/engine/package.json"] {
        package.write(file, "{}");
        assert!(package.probes(package.builder()).await, "{file}");
        assert!(!package.probes(package.builder()).await, "{file}");
    }
    let program = package.path("node_modules/adapter/main");
    write_script(&program, &fs::read_to_string(&program).unwrap());
    assert!(package.probes(package.builder()).await);
    assert!(package.probes(package.builder().env("PACKAGED_MODE", "x")).await);

    package.answers().iter().for_each(|file| fs::write(file, "[\"tw").unwrap());
    assert_eq!(package.start(package.builder()).await, ("two".into(), true));
    let long_ago = std::time::SystemTime::now() - ms(25 * 3_600_000);
    for file in package.answers() {
        fs::File::open(file).unwrap().set_modified(long_ago).unwrap();
    }
    assert!(package.probes(package.builder()).await);
}

#[tokio::test]
async fn an_answer_that_is_in_doubt_is_neither_used_nor_kept() {
    let package = Package::new();
    let changing = package.builder().env("AFTERWARDS", r#"echo >> "$ROOT/settings""#);
    assert!(package.probes(changing).await);
    let failing = package.builder().env("AFTERWARDS", "exit 1").build().unwrap();
    assert_error(&failure(&failing, "hi").await, ErrorKind::Agent, &["packaged list"]);
    assert_eq!(package.answers().len(), 0);

    assert!(package.probes(package.builder()).await);
    assert!(package.probes(package.builder().env("OTHER_ENGINE", "x")).await);
    package.write("managed", "");
    assert!(package.probes(package.builder()).await);
    fs::remove_file(package.path("managed")).unwrap();

    // What a shim runs can change while the shim does not.
    fs::remove_file(package.path("bin/packaged")).unwrap();
    write_script(&package.path("bin/packaged"), r#"exec "$ROOT/node_modules/adapter/main" "$@""#);
    assert!(package.probes(package.builder()).await && package.probes(package.builder()).await);
    assert_eq!(package.answers().len(), 1);
}

#[tokio::test]
async fn the_cache_holds_no_secret() {
    let package = Package::new();
    package.start(package.builder()).await;
    package.write("settings", r#"[{"name": "sk-0123456789"}]"#);
    let keyed = package.builder().env("PACKAGED_API_KEY", "sk-0123456789");
    assert!(package.probes(keyed).await);
    let kept: Vec<_> = package.answers().iter().map(|it| fs::read_to_string(it).unwrap()).collect();
    assert_eq!(kept, [r#"["one"]"#]);
}

#[tokio::test]
async fn a_cache_that_others_can_change_or_that_cannot_be_made_is_done_without() {
    let package = Package::new();
    let compiled = package.path("cache/starts/node");
    assert_eq!(compile_cache(package.builder()).await, compiled.to_str().unwrap());
    for folder in ["cache/starts", "cache"] {
        let set_mode =
            |mode| fs::set_permissions(package.path(folder), PermissionsExt::from_mode(mode));
        set_mode(0o777).unwrap();
        assert!(package.probes(package.builder()).await, "{folder}");
        assert_eq!(compile_cache(package.builder()).await, "(unset)");
        set_mode(0o700).unwrap();
    }
    let nowhere = package.builder().cache_dir(package.path("settings/cache"));
    assert_eq!(package.start(nowhere).await, ("one".into(), true));
}

#[tokio::test]
async fn a_confined_agent_has_no_part_in_the_cache() {
    let package = Package::new();
    let confined = || package.builder().sandbox(Sandbox::Always).writable(package.path("log"));
    assert!(package.probes(package.builder()).await);
    if !has_landlock() {
        let error = failure(&confined().build().unwrap(), "hi").await;
        return assert_error(&error, ErrorKind::Unsupported, &["sandbox"]);
    }
    let writing = confined().env("AFTERWARDS", r#"! touch "$ROOT/cache/starts/probes/mine""#);
    assert!(package.probes(writing).await);
    assert_eq!(compile_cache(confined()).await, "(unset)");
    assert!(!package.probes(package.builder()).await);

    // Once it could write there, nothing there is trusted again.
    package.start(confined().writable(package.path("cache"))).await;
    assert!(package.probes(package.builder()).await && package.probes(package.builder()).await);
    assert_eq!(compile_cache(package.builder()).await, "(unset)");
}

#[tokio::test]
async fn the_cache_loses_what_is_old_or_too_much() {
    let package = Package::new();
    acp_llm::internal::places::create_private_dir(&package.path("cache/starts/node")).unwrap();
    let files =
        [("new", 0, 200), ("too-much", 1, 200), ("old", 31, 0)].map(|(name, days, megabytes)| {
            let path = package.path("cache/starts/node").join(name);
            let file = fs::File::create(&path).unwrap();
            file.set_len(megabytes << 20).unwrap();
            file.set_modified(std::time::SystemTime::now() - ms(days * 86_400_000)).unwrap();
            path
        });
    package.start(package.builder()).await;
    until(|| package.path("cache/starts/trimmed").exists()).await;
    assert_eq!(files.map(|file| file.exists()), [true, false, false]);
}

/// Whether an agent that ignores SIGTERM is still there after `close_before_exit`.
async fn is_left_behind(profile: &str, script: &str, name: Option<&str>, trust: bool) -> bool {
    let agent = ScriptedAgent::new().store().ignore_eof();
    let profile = format!("sandbox.holds-policy = true\n{profile}");
    let client = with_profile(&agent, &profile).trust(trust).build().unwrap();
    let outcome = match name {
        Some(name) => client.session(name).generate(script).await,
        None => client.generate(script).await,
    };
    assert_eq!(outcome.is_err(), script.starts_with("@@error"), "{outcome:?}");
    let pid = agent.pids()[0];
    client.close_before_exit().await;
    let is_left = !process_is_gone_async(pid, ms(0)).await;
    client.close().await;
    assert!(process_is_gone_async(pid, ms(0)).await);
    is_left
}

#[tokio::test]
async fn an_exit_waits_for_an_agent_unless_it_has_only_answered_and_has_nothing_to_save() {
    let (verified, saves) = ("verified = '1'", "verified = '1'\nsaves-before-reply = true");
    let cases = [
        (verified, "hi", None, false, true),
        (saves, "hi", Some("name"), false, true),
        (verified, "hi", Some("name"), false, false),
        (saves, "@@error -32603 broken", Some("name"), false, false),
        (verified, "@@activity", None, false, false),
        (verified, "hi", None, true, false),
        ("", "hi", None, false, false),
    ];
    let checks = cases.map(async |case @ (profile, script, name, trust, is_left)| {
        assert_eq!(is_left_behind(profile, script, name, trust).await, is_left, "{case:?}");
    });
    futures_util::future::join_all(checks).await;
}
