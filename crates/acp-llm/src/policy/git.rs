//! Which git commands only look.

use std::path::Path;

use super::commands::{refusal, unknown_word, unlisted};
use super::git_content::{Content, shows_content};
use super::{Judge, Objection, Verdict, flags};
use crate::agent::Git;
use crate::util::repository;
use crate::util::shell::Word;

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
        let texts: Vec<_> = args.iter().map(|word| word.text.as_str()).collect();
        self.check_ban(["git", subcommand].into_iter().chain(texts.iter().copied()))?;
        let Some((flags, git)) = flags::of_git(subcommand, args).zip(self.git.as_ref()) else {
            return Err(refusal(words, None));
        };
        let root = self.repository(git, &directory).await?;
        let is_shown = shows_content(subcommand, &texts);
        let operands = flags.operands(args).map_err(|word| {
            match is_shown && !self.workspace.guarded.is_empty() {
                true => unlisted("git", word),
                false => unknown_word(words, word),
            }
        })?;
        let content = Content { git, workspace: &self.workspace, root, directory: &directory };
        content.check(subcommand, &texts).await?;
        operands.into_iter().try_for_each(|operand| match self.operand(&directory, operand) {
            Err(Objection::Guarded(_)) if !is_shown => Ok(()),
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
        repository::top_of(directory)
            .filter(|root| Some(*root) == top.as_deref())
            .ok_or_else(|| Objection::Line("it is not run in a git work tree".into()))
    }
}
