//! Which command lines may run: those made of allowed commands and of commands that only look.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::flags::{self, Shows};
use super::{Input, Judge, Objection, Verdict, globs};
use crate::util::offload;
use crate::util::shell::{self, Word};

const MAX_DIRECTORIES: usize = 8;
const SHELLS: [&str; 4] = ["sh", "bash", "zsh", "dash"];
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];

impl Judge<'_> {
    pub(super) async fn command(&self, given: &Value, input: &Input<'_>) -> Verdict {
        if input.has_extras {
            return Err(Objection::Line("it chooses its own variables or shell".into()));
        }
        let directory = self.workspace.target(input.directory.unwrap_or("."))?;
        if directory != self.workspace.root && !self.settings.profile().policy.forgets_directory {
            return Err(Objection::Line("it changes its directory".into()));
        }
        let commands = commands_in(given).map_err(|fault| Objection::Line(fault.into()))?;
        if commands.is_empty() {
            return Err(Objection::OtherKind);
        }
        // A `cd` may fail or run in a pipe, so what follows it is judged for each place.
        let mut directories = vec![directory];
        for words in &commands {
            for directory in directories.clone() {
                match words.as_slice() {
                    [program, args @ ..] if program.text == "cd" => {
                        let next = self.change_of_directory(args, &directory)?;
                        directories.extend(next.filter(|it| !directories.contains(it)));
                    }
                    _ => self.simple_command(words, &directory).await?,
                }
            }
            if directories.len() > MAX_DIRECTORIES {
                return Err(Objection::Line("it changes its directory too often".into()));
            }
        }
        Ok(())
    }

    /// Where `cd` leads, if anywhere.
    fn change_of_directory(
        &self,
        args: &[Word],
        from: &Path,
    ) -> Result<Option<PathBuf>, Objection> {
        let refused = || Objection::Line("it changes its directory".into());
        let to = match args {
            [to] if !to.is_pattern && !to.text.starts_with(['-', '+']) => &to.text,
            _ => return Err(refused()),
        };
        let real = self.workspace.resolve(from, to)?;
        // Some shells stay there for the next command, whose paths would then be misread.
        let may_move = self.settings.profile().policy.forgets_directory
            && !self.settings.has_variable("CDPATH");
        match real == from || may_move {
            true => Ok(real.is_dir().then_some(real)),
            false => Err(refused()),
        }
    }

    /// Any other key could be what the agent runs instead.
    pub(super) async fn command_list(&self, input: &Value, key: &str) -> Verdict {
        let is_alone = input.as_object().is_some_and(|fields| fields.len() == 1);
        let lines = input[key].as_array().map_or(std::slice::from_ref(&input[key]), Vec::as_slice);
        if !is_alone || !lines.iter().all(Value::is_string) {
            return Err(Objection::Line("it is no list of command lines".into()));
        }
        for line in lines {
            self.command(line, &Input::default()).await?;
        }
        Ok(())
    }

    async fn simple_command(&self, words: &[Word], directory: &Path) -> Verdict {
        let begins_with = |prefix: &Vec<String>| {
            let is_same =
                |(word, wanted): (&Word, &String)| !word.is_pattern && word.text == *wanted;
            words.len() >= prefix.len() && words.iter().zip(prefix).all(is_same)
        };
        let is_allowed = self.settings.session.allowed_commands.iter().any(begins_with);
        let expanded = offload::blocking(|| globs::expand(words, directory));
        // Git reads a pattern that the shell has left, in its own way, and its arguments have places.
        let is_git = words.first().is_some_and(|it| it.text == "git");
        let words = if is_git { words } else { &expanded };
        self.check_ban(words.iter().map(|word| word.text.as_str()))?;
        match self.looking(words, directory).await {
            // A rule that forbids outranks the caller's leave.
            Err(guarded @ (Objection::Guarded(_) | Objection::Unchecked(_))) => Err(guarded),
            Err(_) if is_allowed => expanded.iter().try_for_each(|word| {
                match self.workspace.resolve(directory, &word.text) {
                    Err(guarded @ Objection::Guarded(_)) => Err(guarded),
                    _ => Ok(()),
                }
            }),
            verdict => verdict,
        }
    }

    pub(super) fn check_ban<'w>(&self, words: impl Iterator<Item = &'w str>) -> Verdict {
        let line = words.collect::<Vec<_>>().join(" ");
        if self.workspace.guarded.bans(&line) { Err(Objection::Guarded(line)) } else { Ok(()) }
    }

    async fn looking(&self, words: &[Word], directory: &Path) -> Verdict {
        let Some((Word { text: program, .. }, args)) = words.split_first() else { return Ok(()) };
        let reader = flags::reader(program, args);
        if (reader.is_some() || program == "git") && self.is_projects_own(program, directory) {
            return Err(refusal(words, Some(format!("the project has a {program} of its own"))));
        }
        match (program.as_str(), reader) {
            ("git", _) => self.git_command(words, directory).await,
            ("echo", _) if args.iter().all(|word| !word.is_pattern) => Ok(()),
            (_, Some((flags, shows))) => {
                let operands = flags.operands(args).map_err(|word| {
                    match shows == Shows::Names || self.workspace.guarded.is_empty() {
                        true => unknown_word(words, word),
                        false => unlisted(program, word),
                    }
                })?;
                let mut outside = Ok(());
                for operand in &operands {
                    match self.operand(directory, operand) {
                        Err(Objection::Guarded(_)) if shows == Shows::Names => {}
                        Err(guarded @ Objection::Guarded(_)) => return Err(guarded),
                        verdict => outside = outside.and(verdict),
                    }
                }
                if shows == Shows::Trees {
                    let named =
                        operands.iter().filter_map(|it| self.workspace.resolve(directory, it).ok());
                    let here = (!flags.names_a_path(args)).then(|| directory.to_owned());
                    offload::blocking(|| self.workspace.all_readable(named.chain(here).collect()))?;
                }
                outside
            }
            _ => Err(refusal(words, None)),
        }
    }

    /// An argument that may be a path, or else text such as the pattern `/api/users`.
    pub(super) fn operand(&self, directory: &Path, word: &str) -> Verdict {
        let path = Path::new(word);
        let top = path.ancestors().take_while(|it| it.parent().is_some()).last();
        if path.has_root()
            && !word.contains("..")
            && top.is_some_and(|top| top.symlink_metadata().is_err())
        {
            return Ok(());
        }
        self.workspace.resolve(directory, word).map(drop)
    }

    fn is_projects_own(&self, program: &str, directory: &Path) -> bool {
        // Windows looks in the directory first.
        let here = cfg!(windows).then(|| directory.to_owned());
        let path = self.settings.variable("PATH").unwrap_or_default();
        let folders = here.into_iter().chain(std::env::split_paths(&path));
        let mut found =
            folders.filter_map(|it| which::which(directory.join(it).join(program)).ok());
        let real = found.next().and_then(|it| dunce::canonicalize(it).ok());
        real.is_some_and(|it| it.starts_with(self.workspace.root))
    }
}

/// A command is a line, or a list of words. Either may only hand a line to a shell.
fn commands_in(given: &Value) -> Result<Vec<Vec<Word>>, &'static str> {
    let word = |it: &Value| Some(Word { text: it.as_str()?.into(), is_pattern: false });
    let commands = match given {
        Value::String(line) => shell::commands(line)?,
        Value::Array(items) => {
            let words: Option<Vec<_>> = items.iter().map(word).collect();
            match words.ok_or("it is no command line")? {
                // These are lines, and not the words of one.
                lines if lines.first().is_some_and(|first| first.text.contains(' ')) => {
                    let lines: Vec<_> = lines.into_iter().map(|line| line.text).collect();
                    shell::commands(&lines.join("\n"))?
                }
                words => vec![words],
            }
        }
        _ => return Err("it is no command line"),
    };
    match commands.as_slice() {
        [words] => match words.as_slice() {
            [program, flag, line]
                if is_shell(&program.text)
                    && matches!(flag.text.as_str(), "-c" | "-lc")
                    && !line.is_pattern =>
            {
                shell::commands(&line.text)
            }
            [] => Ok(Vec::new()),
            _ => Ok(commands),
        },
        _ => Ok(commands),
    }
}

fn is_shell(program: &str) -> bool {
    match program.rsplit_once('/') {
        Some((folder, name)) => SYSTEM_FOLDERS.contains(&folder) && SHELLS.contains(&name),
        None => SHELLS.contains(&program),
    }
}

/// It offers the program with its subcommand, such as `cargo test`.
pub(super) fn refusal(words: &[Word], reason: Option<String>) -> Objection {
    let is_subcommand = |text: &&str| {
        text.starts_with(char::is_alphabetic)
            && text.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
    };
    let mut texts = words.iter().map(|word| word.text.as_str());
    let prefix: Vec<_> =
        texts.next().into_iter().chain(texts.next().filter(is_subcommand)).collect();
    Objection::Command { prefix: shlex::try_join(prefix).unwrap_or_default(), reason }
}

pub(super) fn unknown_word(words: &[Word], word: &str) -> Objection {
    refusal(words, Some(format!("with {word:?} it may do more than look")))
}

/// Not even an allowed command may show what the model must not see.
pub(super) fn unlisted(program: &str, word: &str) -> Objection {
    Objection::Unchecked(format!(
        "with {word:?}, {program} could show a file that is guarded or outside"
    ))
}
