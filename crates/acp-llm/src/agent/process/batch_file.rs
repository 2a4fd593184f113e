//! On Windows, npm and pnpm put a batch file in the place of a link to a program. cmd.exe would run
//! it, but that passes on no line break, cuts a line at 8,191 characters, and takes a `node` in the
//! working directory before the one on PATH. So we start what the file would start.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::command::Command;

/// The lines that only serve to find Node and the file's own folder.
const PLUMBING: [&str; 16] = [
    "",
    "ECHO off",
    "GOTO start",
    ":find_dp0",
    "SET dp0=%dp0%",
    "EXIT /b",
    ":start",
    "SETLOCAL",
    "CALL :find_dp0",
    r#"IF EXIST "%dp0%\node.exe" ("#,
    r#"SET "_prog=%dp0%\node.exe""#,
    r#"SET "_prog=node""#,
    "SET PATHEXT=%PATHEXT:;.JS;=;%",
    "IF NOT DEFINED NODE_PATH (",
    ") ELSE (",
    ")",
];

static MODULES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^SET "NODE_PATH=([^"%]+)(?:;%NODE_PATH%)?"$"#));

static CALL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:endLocal & goto #_undefined_# 2>NUL \|\| title %COMSPEC% & )?",
        r"(?:set PATHEXT=%PATHEXT:;\.JS;=;% & )?",
        r#"(?:(?:"%_prog%"|"%dp0%\\node\.exe"|node) (?<options>[-\w=. ]*))?"#,
        r#""(?:%dp0%\\)?(?<target>[^"%]+)" +%\*$"#,
    ))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// What a package manager's batch file does.
struct Shim {
    /// None if the target is a program of its own.
    node_options: Option<String>,
    target: String,
    /// Put in front of NODE_PATH.
    modules: Option<String>,
}

impl Shim {
    /// None if the file does anything more, as one that a person wrote may.
    fn parse(text: &str) -> Option<Self> {
        let text = text.replace("%~dp0", "%dp0%");
        let lines = text.lines().map(|line| line.trim().trim_start_matches('@'));
        let (mut calls, mut modules) = (Vec::new(), None);
        for line in lines.filter(|line| !PLUMBING.contains(line)) {
            match MODULES.captures(line) {
                Some(found) => modules = Some(found[1].to_owned()),
                None => {
                    let call = CALL.captures(line)?;
                    let options = call.name("options").map(|it| it.as_str().to_owned());
                    calls.push((options, call["target"].to_owned()));
                }
            }
        }
        // pnpm writes the call once for each place where Node may be.
        calls.dedup();
        let [(node_options, target)] = calls.try_into().ok()?;
        Some(Self { node_options, target, modules })
    }

    fn stand_in_for(self, command: &Command) -> Option<Command> {
        let folder = command.program().parent()?;
        let target = std::path::absolute(folder.join(self.target)).ok()?;
        let mut direct = match self.node_options {
            Some(options) => {
                let search_path = command.variable("PATH");
                let on_path = || which::which_in_global("node", search_path).ok()?.next();
                let node = Some(folder.join("node.exe")).filter(|it| it.is_file());
                let options = options.split_whitespace().map(OsString::from);
                command.through(node.or_else(on_path)?, options.chain([target.into()]))
            }
            None if has_extension(&target, &["exe"]) => command.through(target, []),
            None => return None,
        };
        if let Some(modules) = self.modules {
            let users = command.variable("NODE_PATH").map(|it| format!(";{it}"));
            direct.env("NODE_PATH", modules + &users.unwrap_or_default());
        }
        Some(direct)
    }
}

/// The command that does what `command` does, without a batch file if that can be.
pub(super) fn bypass(command: &Command) -> io::Result<Command> {
    let is_batch_file = |command: &Command| has_extension(command.program(), &["cmd", "bat"]);
    let text = is_batch_file(command).then(|| std::fs::read_to_string(command.program()).ok());
    let direct = text.flatten().and_then(|text| Shim::parse(&text)?.stand_in_for(command));
    let command = direct.unwrap_or_else(|| command.clone());
    let has_line_break = |word: &OsString| word.to_string_lossy().contains(['\r', '\n']);
    if is_batch_file(&command) && command.arguments().iter().any(has_line_break) {
        let message = format!(
            "{} is a batch file, which cannot be given an argument with a line break; name the \
             program that it starts instead",
            command.program().display()
        );
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    Ok(command)
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|it| extensions.iter().any(|one| it.eq_ignore_ascii_case(one)))
}
