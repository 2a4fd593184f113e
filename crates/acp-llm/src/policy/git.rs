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

/// With one of these in place of a patch, only names and counts are shown.
const SUMMARY_FLAGS: [&str; 7] =
    ["--stat", "--name-only", "--name-status", "--numstat", "--shortstat", "--no-patch", "-s"];
const STAGE_FLAGS: [&str; 2] = ["--cached", "--staged"];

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
            // With these, the names that git lists would not be those of the files.
            let hides_names =
                |it: &&&str| it.starts_with("--relative=") || short_flags(it).contains('L');
            texts.iter().find(hides_names).map_or(Ok(()), |word| Err(unlisted(word)))?;
            self.check_changes(git, &directory, root, subcommand, &texts).await?;
        }
        // Whatever its flags, `show` prints a file that it is given.
        if !self.workspace.guarded.is_empty() && subcommand != "status" {
            self.check_objects(git, &directory, root, &texts).await?;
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
        // Its own flags stay, as any of them may decide which commits are shown.
        let format = (subcommand != "diff").then_some("--format=");
        let line = [subcommand, "--name-status", "-z"].into_iter().chain(format);
        let line: Vec<_> = line.chain(args.iter().copied()).collect();
        let listing = git.output(directory, &line).await?;
        let is_patch =
            |listing: &String| listing.split(['\n', '\0']).any(|it| it.contains("diff --"));
        let listing = listing.filter(|it| !is_patch(it)).ok_or_else(|| {
            Objection::Unchecked("git could not list the files that it would show".into())
        })?;
        // With `--relative`, the names begin at the directory.
        changed_files(&listing).into_iter().try_for_each(|name| {
            [root, directory].iter().try_for_each(|base| self.check_file(&base.join(name), name))
        })
    }

    fn check_file(&self, path: &Path, name: &str) -> Verdict {
        match self.workspace.guarded.covers(&without_dots(path)) {
            true => Err(Objection::Guarded(name.into())),
            false => Ok(()),
        }
    }
}

/// The names that follow each status, such as `M` or `R100`, in a listing by `--name-status -z`.
fn changed_files(listing: &str) -> Vec<&str> {
    let fields: Vec<_> = listing.split('\0').collect();
    let names_after = |(at, field): (usize, &&str)| {
        let count = match field.trim_end_matches(|c: char| c.is_ascii_digit()).chars().last() {
            Some('R' | 'C') => 2,
            Some('A'..='Z') => 1,
            _ => 0,
        };
        fields.iter().skip(at + 1).take(count).copied()
    };
    fields.iter().enumerate().flat_map(names_after).filter(|name| !name.is_empty()).collect()
}

fn shows_content(subcommand: &str, args: &[&str]) -> bool {
    let is_content_flag = |arg: &&str| {
        CONTENT_FLAGS.iter().any(|flag| arg.starts_with(flag))
            || short_flags(arg).contains(CONTENT_LETTERS)
    };
    let is_listed = |arg: &&str| {
        GIT_HISTORY.operands(&[Word { text: (*arg).into(), is_pattern: false }]).is_ok()
    };
    let options: Vec<_> = args.iter().copied().take_while(|it| *it != "--").collect();
    // Further on, such a word may be the value of another flag.
    let first_flag =
        options.iter().copied().find(|it| it.starts_with('-') && !STAGE_FLAGS.contains(it));
    match subcommand {
        "status" => args.iter().any(|arg| arg.starts_with("--v") || short_flags(arg).contains('v')),
        _ if options.iter().any(is_content_flag) || !options.iter().all(is_listed) => true,
        "log" => false,
        _ => !first_flag.is_some_and(|flag| SUMMARY_FLAGS.contains(&flag)),
    }
}

/// The letters of a word such as `-pw`.
fn short_flags(arg: &str) -> &str {
    arg.strip_prefix('-').filter(|rest| !rest.starts_with('-')).unwrap_or_default()
}
