//! The flags with which a program only looks. No I/O.
//!
//! None of them names a file, runs a program, follows links or never ends. They are listed in full,
//! as programs also take the start of a long flag for that flag.

use crate::util::shell::Word;

pub(super) struct Flags {
    /// Letters that can be joined, as in `-la`.
    pub letters: &'static str,
    /// Letters that the rest of their word belongs to, as in `-A3`.
    pub valued_letters: &'static str,
    /// Whole flags, with spaces between. Those with two dashes may have `=VALUE`.
    pub words: &'static str,
}

impl Flags {
    const NONE: Self = Self { letters: "", valued_letters: "", words: "" };

    /// The arguments, any of which may be a path, or else the first that is not known to be harmless.
    pub(super) fn operands<'a>(&self, args: &'a [Word]) -> Result<Vec<&'a str>, &'a str> {
        let mut operands = Vec::new();
        for Word { text, is_pattern } in args {
            // What such a pattern expands to is still that flag.
            let (name, is_fixed) = match text.split_once('=') {
                Some((name, _)) if text.starts_with("--") => (name, true),
                _ => (text.as_str(), !is_pattern),
            };
            match name.strip_prefix('-') {
                _ if !is_fixed => return Err(text),
                Some(rest) if !self.has(name, rest) => return Err(text),
                // After `--`, a program takes even a flag for a file.
                _ => operands.push(text.as_str()),
            }
        }
        Ok(operands)
    }

    /// Whether a search is surely given a path after its pattern, and so looks nowhere else.
    pub(super) fn names_a_path(&self, args: &[Word]) -> bool {
        let may_take_value = |flag: &str| match flag.strip_prefix("--") {
            Some(name) => !name.is_empty() && !name.contains('='),
            None => flag.starts_with('-') && flag.ends_with(|c| self.valued_letters.contains(c)),
        };
        let before = [""].into_iter().chain(args.iter().map(|word| word.text.as_str()));
        let is_operand =
            |(word, before): &(&Word, &str)| !word.text.starts_with('-') && !may_take_value(before);
        args.iter().zip(before).filter(is_operand).count() > 1
    }

    fn has(&self, flag: &str, undashed: &str) -> bool {
        let rest = undashed.trim_start_matches(|c| self.letters.contains(c));
        flag == "--"
            || self.words.split_whitespace().any(|word| word == flag)
            || rest.bytes().all(|byte| byte.is_ascii_digit())
            || rest.starts_with(|c| self.valued_letters.contains(c))
    }
}

/// What a program shows of the files that it is given.
#[derive(PartialEq)]
pub(super) enum Shows {
    Names,
    Content,
    /// The content of all that is in a directory, too.
    Trees,
}

pub(super) fn reader(program: &str, args: &[Word]) -> Option<(Flags, Shows)> {
    let flags = |letters, valued_letters, words| Flags { letters, valued_letters, words };
    let is_recursive = |word: &Word| match word.text.strip_prefix('-') {
        Some(letters) if !letters.starts_with('-') => letters.contains('r'),
        rest => rest == Some("-recursive"),
    };
    Some(match program {
        "pwd" | "true" => (Flags::NONE, Shows::Names),
        "ls" => (flags("1aAdFhilprRsSt", "", "--all --color --almost-all"), Shows::Names),
        "find" => (flags("", "", FIND), Shows::Names),
        "cat" => (flags("Abns", "", "--number"), Shows::Content),
        "head" | "tail" => (flags("cnq", "", "--bytes --lines"), Shows::Content),
        "wc" => (flags("clmw", "", "--bytes --chars --lines --words"), Shows::Content),
        "sort" => (flags("fhnru", "k", "--reverse --unique"), Shows::Content),
        "nl" => (flags("", "bnsvw", ""), Shows::Content),
        "cut" => (flags("s", "bcdf", ""), Shows::Content),
        "sed" if prints_lines(args) => (flags("n", "", ""), Shows::Content),
        "rg" if args.first().is_some_and(|it| it.text == "--files") => {
            (flags("u", "gtT", SEARCH), Shows::Names)
        }
        "grep" => {
            let shows = if args.iter().any(is_recursive) { Shows::Trees } else { Shows::Content };
            (flags("acEFhHiIlLnoPqrsvwx", "ABCem", SEARCH), shows)
        }
        "rg" => (flags("cFHiIlnNoqsSuUvwx", "ABCegmtT", SEARCH), Shows::Trees),
        _ => return None,
    })
}

/// Such as `-n 1,20p`. Any other script could write a file or run a program.
fn prints_lines(args: &[Word]) -> bool {
    let is_range = |part: &str| {
        part.strip_suffix('p')
            .is_some_and(|it| it.chars().all(|c| c.is_ascii_digit() || ",$".contains(c)))
    };
    matches!(args, [flag, script, ..] if flag.text == "-n" && script.text.split(';').all(is_range))
}

const FIND: &str = "-a -and -empty -iname -ipath -iregex -maxdepth -mindepth -mmin -mtime -name \
    -not -o -or -path -print -print0 -prune -regex -size -type";

const SEARCH: &str = "--after-context --before-context --color --context --count --exclude \
    --exclude-dir --extended-regexp --files --files-with-matches --files-without-match \
    --fixed-strings --glob --heading --hidden --ignore-case --include --invert-match \
    --line-number --max-count --max-depth --no-filename --no-heading --no-ignore --only-matching \
    --recursive --regexp --smart-case --type --type-not --with-filename --word-regexp";

const GIT_STATUS: Flags = Flags {
    letters: "bsz",
    valued_letters: "u",
    words: "--ahead-behind --branch --ignored --long --no-ahead-behind --no-renames --porcelain \
        --renames --short --show-stash --untracked-files",
};

/// The flags of a subcommand of git that only looks.
pub(super) fn of_git(subcommand: &str, args: &[Word]) -> Option<Flags> {
    let flags = |letters, valued_letters, words| Flags { letters, valued_letters, words };
    let is_flag =
        |word: &Word| word.text.starts_with('-') && word.text.ends_with(char::is_alphabetic);
    Some(match subcommand {
        "log" | "diff" | "show" => GIT_HISTORY,
        "status" => GIT_STATUS,
        "blame" => flags("elsw", "L", "--date --line-porcelain --porcelain"),
        "grep" => {
            flags("cEFiIlnPvw", "ABCe", "--count --files-with-matches --ignore-case --line-number")
        }
        "ls-files" => {
            flags("cdmosz", "", "--cached --deleted --exclude-standard --modified --others")
        }
        "rev-parse" => {
            flags("q", "", "--abbrev-ref --is-inside-work-tree --short --show-toplevel --verify")
        }
        // With a name, it would make that branch.
        "branch" if args.iter().all(is_flag) => {
            flags("arv", "", "--all --list --merged --no-merged --remotes --show-current")
        }
        _ => return None,
    })
}

/// For `log`, `diff` and `show`.
pub(super) const GIT_HISTORY: Flags = Flags {
    letters: "bEFimpRsuwWz",
    valued_letters: "GLMnSU",
    words: "--abbrev --abbrev-commit --after --all --all-match --ancestry-path --author \
        --author-date-order --before --branches --cached --check --cherry-pick --color \
        --color-words --committer --compact-summary --date --date-order --decorate \
        --diff-algorithm --diff-filter --dirstat --exit-code --extended-regexp --find-renames \
        --first-parent --fixed-strings --follow --format --full-history --function-context \
        --graph --grep --histogram --ignore-all-space --ignore-blank-lines --ignore-cr-at-eol \
        --ignore-space-at-eol --ignore-space-change --invert-grep --left-right --max-count \
        --merge-base --merges --minimal --name-only --name-status --no-abbrev --no-color \
        --no-decorate --no-ext-diff --no-merges --no-notes --no-patch --no-prefix --no-renames \
        --no-textconv --no-walk --numstat --oneline --parents --patch --patience --pretty --quiet \
        --raw --regexp-ignore-case --relative --relative-date --remotes --reverse --shortstat \
        --simplify-by-decoration --since --skip --source --staged --stat --summary --tags \
        --topo-order --unified --until --word-diff",
};
