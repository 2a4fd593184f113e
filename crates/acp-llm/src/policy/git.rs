//! Which git commands only look, and show no guarded file.

use std::path::Path;

use super::commands::{refusal, unknown_word};
use super::flags::{GIT_HISTORY, GIT_STATUS};
use super::workspace::without_dots;
use super::{Judge, Objection, Verdict};
use crate::agent::Git;
use crate::util::shell::Word;

/// With these, `log` shows or tests what is in files.
const CONTENT_FLAGS: [&str; 6] =
    ["--patch", "--unified", "--word-diff", "--color-words", "--check", "--function-context"];
const CONTENT_LETTERS: [char; 7] = ['p', 'u', 'G', 'L', 'S', 'U', 'W'];

impl Judge<'_> {
    pub(super) async fn git_command(&self, words: &[Word], directory: &Path) -> Verdict {
        let (mut directory, mut rest) = (directory.to_owned(), &words[1..]);
        let (subcommand, args) = loop {
            rest = match rest {
                [flag, rest @ ..] if matches!(&*flag.text, "--no-pager" | "-P") => rest,
                [flag, to, rest @ ..] if flag.text == "-C" && !to.is_pattern => {
                    directory = self.workspace.resolve(&directory, &to.text)?;
                    rest
                }
                [subcommand, args @ ..] => break (subcommand.text.as_str(), args),
                [] => return Err(refusal(words, None)),
            };
        };
        let (flags, git) = match (subcommand, &self.git) {
            ("status", Some(git)) => (GIT_STATUS, git),
            ("log" | "diff" | "show", Some(git)) => (GIT_HISTORY, git),
            _ => return Err(refusal(words, None)),
        };
        let root = self.repository(git, &directory).await?;
        let texts: Vec<_> = args.iter().map(|word| word.text.as_str()).collect();
        let operands = flags.operands(args).map_err(|word| unknown_word(words, word));
        if !self.workspace.guarded.is_empty() && shows_content(subcommand, &texts) {
            let unlisted = |word| {
                Objection::Unchecked(format!(
                    "with {word:?}, git could show a file that the agent's own rules guard"
                ))
            };
            flags.operands(args).map_err(unlisted)?;
            // They follow a file through its other names.
            let follows = |it: &&&str| **it == "--follow" || short_flags(it).contains('L');
            texts.iter().find(follows).map_or(Ok(()), |word| Err(unlisted(word)))?;
            self.check_objects(git, &directory, root, &texts).await?;
            self.check_changes(git, &directory, root, subcommand, &texts).await?;
        }
        operands?.into_iter().try_for_each(|operand| match self.operand(&directory, operand) {
            Err(Objection::Guarded(_)) if !shows_content(subcommand, &texts) => Ok(()),
            verdict => verdict,
        })
    }

    /// The top of the work tree. Outside one, `git diff` compares any two files, and the setting
    /// `core.worktree` can put it anywhere.
    async fn repository<'a>(
        &self,
        git: &Git<'_>,
        directory: &'a Path,
    ) -> Result<&'a Path, Objection> {
        git.disarm(directory).await?;
        let top = git.output(directory, &["rev-parse", "--show-toplevel"]).await?;
        let top = top.and_then(|line| dunce::canonicalize(line.trim_end_matches('\n')).ok());
        let root = directory.ancestors().find(|it| it.join(".git").exists());
        root.filter(|root| Some(*root) == top.as_deref())
            .ok_or_else(|| Objection::Line("it is not run in a git work tree".into()))
    }

    /// A file's content can be named as `REVISION:PATH`, or by an id that tells nothing.
    async fn check_objects(
        &self,
        git: &Git<'_>,
        directory: &Path,
        root: &Path,
        args: &[&str],
    ) -> Verdict {
        let revisions = args.iter().take_while(|it| **it != "--").filter(|it| !it.starts_with('-'));
        for word in revisions {
            for name in
                [*word].into_iter().chain(word.split("..").map(|it| it.trim_start_matches('.')))
            {
                // Any colon may be the one, as in `:0:path` or `HEAD@{12:00}:path`.
                for (at, _) in name.match_indices(':') {
                    let path = &name[at + 1..];
                    self.check_file(
                        &if path.starts_with("./") || path.starts_with("../") {
                            directory
                        } else {
                            root
                        }
                        .join(path),
                        path,
                    )?;
                }
                let id = git.output(directory, &["rev-parse", "--verify", "--quiet", name]).await?;
                let Some(id) = id.map(|id| id.trim().trim_start_matches('^').to_owned() + "^{}")
                else {
                    continue;
                };
                let kind = git.output(directory, &["cat-file", "-t", &id]).await?;
                let is_placed = |kind: &str| match kind.trim() {
                    "commit" => true,
                    // Two trees would be compared under names that are not their files' own.
                    kind => kind == "blob" && name.contains(':'),
                };
                if !kind.is_some_and(|kind| is_placed(&kind)) {
                    return Err(Objection::Guarded(name.into()));
                }
                if let Some((revision, _)) = name.split_once(':').filter(|it| !it.0.is_empty()) {
                    let commit = format!("{revision}^{{commit}}");
                    git.output(directory, &["rev-parse", "--verify", "--quiet", &commit])
                        .await?
                        .ok_or_else(|| Objection::Guarded(name.into()))?;
                }
            }
        }
        Ok(())
    }

    /// Runs the command for names only, to learn which files it would show.
    async fn check_changes(
        &self,
        git: &Git<'_>,
        directory: &Path,
        root: &Path,
        subcommand: &str,
        args: &[&str],
    ) -> Verdict {
        const FOR_NAMES: [&str; 5] =
            ["--name-only", "--no-renames", "--no-relative", "--no-color", "-z"];
        // These would hide a name, change how it is printed, or make the command fail.
        const LEFT_OUT: [&str; 9] = [
            "--graph",
            "--name-status",
            "--check",
            "--exit-code",
            "--quiet",
            "--no-patch",
            "-s",
            "--diff-filter",
            "--relative",
        ];
        let is_kept = |arg: &&&str| !LEFT_OUT.contains(&arg.split('=').next().unwrap_or(arg));
        let (options, paths) =
            args.split_at(args.iter().position(|it| *it == "--").unwrap_or(args.len()));
        let flags_end = options.iter().rposition(|it| it.starts_with('-')).map_or(0, |at| at + 1);
        let is_path = |word: &&str| directory.join(word).symlink_metadata().is_ok();
        let at = options[flags_end..]
            .iter()
            .position(is_path)
            .map_or(options.len(), |at| flags_end + at);
        let mut line = vec![subcommand];
        line.extend(options[..at].iter().filter(is_kept));
        line.extend(FOR_NAMES.into_iter().chain((subcommand != "diff").then_some("--format=")));
        line.extend(options[at..].iter().chain(paths));
        let names = git.output(directory, &line).await?.ok_or_else(|| {
            Objection::Unchecked("git could not list the files that it would show".into())
        })?;
        let names = names.split('\0').map(|name| name.trim_start_matches('\n'));
        names
            .filter(|name| !name.is_empty())
            .try_for_each(|name| self.check_file(&root.join(name), name))
    }

    fn check_file(&self, path: &Path, name: &str) -> Verdict {
        match self.workspace.guarded.covers(&without_dots(path)) {
            true => Err(Objection::Guarded(name.into())),
            false => Ok(()),
        }
    }
}

fn shows_content(subcommand: &str, args: &[&str]) -> bool {
    let is_content_flag = |arg: &&str| {
        CONTENT_FLAGS.iter().any(|flag| arg.starts_with(flag))
            || short_flags(arg).contains(CONTENT_LETTERS)
    };
    let is_listed = |arg: &&str| {
        GIT_HISTORY.operands(&[Word { text: (*arg).into(), is_pattern: false }]).is_ok()
    };
    let is_summary = |arg: &&str| {
        ["--stat", "--name-only", "--name-status", "--numstat", "--shortstat"].contains(arg)
    };
    let options: Vec<_> = args.iter().copied().take_while(|it| *it != "--").collect();
    match subcommand {
        "status" => args.iter().any(|arg| arg.starts_with("--v") || short_flags(arg).contains('v')),
        _ if options.iter().any(is_content_flag) || !options.iter().all(is_listed) => true,
        "diff" => !options.first().is_some_and(is_summary),
        subcommand => subcommand == "show",
    }
}

/// The letters of a word such as `-pw`.
fn short_flags(arg: &str) -> &str {
    arg.strip_prefix('-').filter(|rest| !rest.starts_with('-')).unwrap_or_default()
}
