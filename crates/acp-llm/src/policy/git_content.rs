//! Finds out which files a git command would show. None may be guarded, or outside a workspace that
//! is only a part of its repository.

use std::path::Path;

use super::commands::unlisted;
use super::flags::GIT_HISTORY;
use super::workspace::{Workspace, without_dots};
use super::{Objection, Verdict};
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

pub(super) struct Content<'a> {
    pub git: &'a Git<'a>,
    pub workspace: &'a Workspace<'a>,
    /// The top of the work tree.
    pub root: &'a Path,
    pub directory: &'a Path,
}

impl Content<'_> {
    pub(super) async fn check(&self, subcommand: &str, args: &[&str]) -> Verdict {
        let has_guards = !self.workspace.guarded.is_empty();
        if !has_guards && self.root.starts_with(self.workspace.root) {
            return Ok(());
        }
        match subcommand {
            "grep" => self.check_matches(args).await?,
            "log" | "diff" | "show" if shows_content(subcommand, args) => {
                // With these, the names that git lists would not be those of the files.
                let hides_names =
                    |it: &&&str| it.starts_with("--relative=") || short_flags(it).contains('L');
                args.iter().find(hides_names).map_or(Ok(()), |word| Err(unlisted("git", word)))?;
                // In a part of a repository, our settings keep a patch to the directory.
                if has_guards {
                    self.check_changes(subcommand, args).await?;
                }
            }
            "log" | "diff" | "show" | "blame" => {}
            _ => return Ok(()),
        }
        let revisions = args.iter().take_while(|it| **it != "--").filter(|it| !it.starts_with('-'));
        for word in revisions {
            let ends = word.split("..").map(|it| it.trim_start_matches('.'));
            for name in [*word].into_iter().chain(ends.filter(|_| word.contains(".."))) {
                self.check_object(name).await?;
            }
        }
        Ok(())
    }

    /// A file's content can be named as `REVISION:PATH`, or by an id that tells nothing.
    async fn check_object(&self, name: &str) -> Verdict {
        let Some(kind) = self.kind_of(name).await? else { return Ok(()) };
        let is_placed = match name.split_once(':') {
            _ if kind == "commit" => return Ok(()),
            // Two trees would be compared under names that are not their files' own.
            _ if kind != "blob" => false,
            Some(("", _)) => true,
            Some((revision, _)) => self.kind_of(revision).await?.is_some_and(|it| it == "commit"),
            None => false,
        };
        if !is_placed {
            return Err(unlisted("git", name));
        }
        // Any colon may be the one, as in `:0:path`.
        name.match_indices(':').try_for_each(|(at, _)| {
            let path = &name[at + 1..];
            let is_relative = path.starts_with("./") || path.starts_with("../");
            self.check_file(if is_relative { self.directory } else { self.root }, path)
        })
    }

    async fn kind_of(&self, name: &str) -> Result<Option<String>, Objection> {
        let id =
            self.git.output(self.directory, &["rev-parse", "--verify", "--quiet", name]).await?;
        let Some(id) = id else { return Ok(None) };
        let peeled = id.trim().trim_start_matches('^').to_owned() + "^{}";
        let kind = self.git.output(self.directory, &["cat-file", "-t", &peeled]).await?;
        Ok(Some(kind.unwrap_or_default().trim().into()))
    }

    /// Runs the command for names only. Its own flags stay, as they may decide which commits are shown.
    async fn check_changes(&self, subcommand: &str, args: &[&str]) -> Verdict {
        let format = (subcommand != "diff").then_some("--format=");
        let line = [subcommand, "--name-status", "-z"].into_iter().chain(format);
        let line: Vec<_> = line.chain(args.iter().copied()).collect();
        let listing = self.git.output(self.directory, &line).await?;
        let listing = listing.filter(|it| !it.contains("diff --")).ok_or_else(|| {
            Objection::Unchecked("git could not list the files that it would show".into())
        })?;
        // With `--relative`, the names begin at the directory.
        let is_guarded = |name: &&str| {
            [self.root, self.directory]
                .iter()
                .any(|base| self.workspace.guarded.covers(&base.join(name)))
        };
        let guarded = changed_files(&listing).into_iter().find(is_guarded);
        guarded.map_or(Ok(()), |name| Err(Objection::Guarded(name.into())))
    }

    /// The files that have a match, each perhaps after its revision.
    async fn check_matches(&self, args: &[&str]) -> Verdict {
        let line = [&["-c", "grep.fullName=false", "grep", "-l", "-z"], args].concat();
        let listing = self.git.output(self.directory, &line).await?.unwrap_or_default();
        let names = listing.split('\0').filter(|name| !name.is_empty());
        let mut readings =
            names.flat_map(|name| [name, name.split_once(':').map_or(name, |it| it.1)]);
        readings.try_for_each(|name| self.check_file(self.directory, name))
    }

    fn check_file(&self, base: &Path, name: &str) -> Verdict {
        let path = without_dots(&base.join(name));
        if self.workspace.guarded.covers(&path) {
            Err(Objection::Guarded(name.into()))
        } else if !path.starts_with(self.workspace.root) {
            Err(Objection::Outside(name.into()))
        } else {
            Ok(())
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

pub(super) fn shows_content(subcommand: &str, args: &[&str]) -> bool {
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
        "blame" | "grep" => true,
        "branch" | "ls-files" | "rev-parse" => false,
        _ if options.iter().any(is_content_flag) || !options.iter().all(is_listed) => true,
        "log" => false,
        _ => !first_flag.is_some_and(|flag| SUMMARY_FLAGS.contains(&flag)),
    }
}

/// The letters of a word such as `-pw`.
fn short_flags(arg: &str) -> &str {
    arg.strip_prefix('-').filter(|rest| !rest.starts_with('-')).unwrap_or_default()
}
