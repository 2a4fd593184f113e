use acp_llm_testkit::{agent_program, has_landlock, without_landlock};

use crate::pty::Terminal;
use crate::user::{User, permit_command};

/// An unknown agent that fails unless it can write in the user's folder `bin`.
pub(crate) fn needy_agent(user: &User) -> String {
    let words = [&user.path("../bin/lock"), &agent_program()].map(|it| it.display().to_string());
    shlex::try_join(["sh", "-c", r#"echo > "$0" && exec "$1""#, &words[0], &words[1]]).unwrap()
}

/// On a machine without Landlock, the refusal is all that a test of confinement can check.
pub(crate) fn is_refused_here(user: &User) -> bool {
    let is_refused = !has_landlock();
    if is_refused {
        assert_refused(user, &["--command", &needy_agent(user)]);
    }
    is_refused
}

fn assert_refused(user: &User, flags: &[&str]) {
    user.run(&[&["ask", "hi"], flags].concat()).fails(2, "no Landlock").fails(2, "--sandbox off");
}

#[test]
fn flags_and_keys_open_the_sandbox() {
    let user = User::new();
    if is_refused_here(&user) {
        return;
    }
    let agent = needy_agent(&user);
    let ask = |flags: &[&str]| user.run(&[&["ask", "--command", &agent, "hi"], flags].concat());
    ask(&[]).fails(1, "--writable DIR").fails(1, "--sandbox off");
    ask(&["--writable", "missing"]).fails(2, "create it");
    ask(&["--sandbox", "on"]).fails(2, "always");
    assert_eq!(ask(&["--writable", "../bin"]).answer(), "ok");
    assert_eq!(ask(&["--sandbox", "off"]).answer(), "ok");
    for key in ["defaults.writable = ['bin']", "defaults.sandbox = 'off'"] {
        user.configure(key);
        assert_eq!(ask(&[]).answer(), "ok");
    }
    ask(&["--sandbox", "auto"]).fails(1, "--writable DIR");
}

#[test]
fn the_doctor_says_what_holds_the_policy() {
    let user = User::new();
    let agent = needy_agent(&user);
    let doctor = |flags: &[&str]| user.run(&[&["doctor"], flags].concat()).answer().to_owned();
    assert!(doctor(&["demo"]).contains("approve-reads, held by its profile"));
    assert!(doctor(&["--command", &agent, "--sandbox", "off"]).contains("warning: neither"));
    if is_refused_here(&user) {
        return;
    }
    let confined = doctor(&["--command", &agent, "--writable", "../bin"]);
    assert!(
        confined.contains("held by the sandbox") && confined.contains("/bin, a temporary"),
        "{confined}"
    );
    let always = user.run(&["doctor", "demo", "--sandbox", "always", "--plain", "--json"]);
    assert_eq!((always.status, &always.json()["held_by"]), (Some(0), &"sandbox".into()));
}

#[test]
fn a_yes_that_the_kernel_would_defeat_is_an_error() {
    let user = User::new();
    if is_refused_here(&user) {
        return;
    }
    let mut terminal =
        Terminal::run(&user.command(&["ask", "--sandbox", "always", &permit_command()]));
    assert_eq!(terminal.wait_for("Allow?").press("y\r").finish(), 1, "{}", terminal.text());
    let text = terminal.text().replace('\n', "");
    assert!(text.contains("--writable") && text.contains("--sandbox"), "{text}");
}

#[test]
fn without_landlock_the_demo_and_the_scripted_agent_still_work() {
    let (user, scripted) = (User::new(), agent_program());
    let agent = needy_agent(&user);
    without_landlock(|| {
        assert_refused(&user, &["--command", &agent]);
        assert_refused(&user, &["--agent", "demo", "--sandbox", "always"]);
        assert!(!user.path("../bin/lock").exists());
        assert!(user.run(&["ask", "--agent", "demo", "hi"]).answer().contains("demo agent"));
        let recipe = user.run(&["ask", "--command", scripted.to_str().unwrap(), "@@echo hello"]);
        assert_eq!(recipe.answer(), "hello");
        assert_eq!(
            user.run(&["ask", "--command", &agent, "--sandbox", "off", "hi"]).answer(),
            "ok"
        );
    });
}
