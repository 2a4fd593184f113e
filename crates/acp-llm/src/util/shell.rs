//! Reads a shell's command line, as far as its meaning is the same in every shell.

use brush_parser::word::{self, WordPiece};
use brush_parser::{ParserOptions, Token, TokenizerOptions, uncached_tokenize_str};

const MAX_LINE_BYTES: usize = 16 << 10;
/// The parser recurses at each, and none may stand outside single quotes anyway.
const MAX_EXPANSIONS: usize = 4;
const SUBSTITUTION: &str = "it has a substitution or a variable";
const UNREADABLE: &str = "shells would not all read it alike";

/// An argument, without its quotes.
#[derive(Clone)]
pub(crate) struct Word {
    pub text: String,
    /// The shell may put the names of files, or a list, in its place.
    pub is_pattern: bool,
}

/// The commands of a line that only joins them with `&&`, `||`, `;`, `|` or line breaks, and has
/// only literal words. It may also merge or drop their error output. Otherwise the error says what
/// else it has.
pub(crate) fn commands(line: &str) -> Result<Vec<Vec<Word>>, &'static str> {
    check_characters(line)?;
    let options = TokenizerOptions { enable_extended_globbing: false, ..Default::default() };
    let (mut commands, mut words) = (Vec::new(), Vec::new());
    let tokens = uncached_tokenize_str(line, &options).map_err(|_| UNREADABLE)?;
    // An interactive zsh runs what the others take for a comment.
    let in_words: usize = tokens.iter().map(|it| it.to_str().matches('#').count()).sum();
    if in_words < line.matches('#').count() {
        return Err("it has a comment");
    }
    let mut rest = tokens.as_slice();
    while let Some(token) = rest.first() {
        if let Some(after) = after_quiet_errors(rest) {
            rest = after;
            continue;
        }
        rest = &rest[1..];
        match token {
            Token::Word(text, _) => words.push(literal(text)?),
            Token::Operator(operator, _) => match operator.as_str() {
                "&&" | "||" | ";" | "|" | "\n" => commands.push(std::mem::take(&mut words)),
                operator if operator.contains(['<', '>']) => return Err("it has a redirection"),
                _ => return Err("it has a subshell or a background job"),
            },
        }
    }
    commands.push(words);
    commands.retain(|words| !words.is_empty());
    Ok(commands)
}

/// What follows `2>&1` or `2>/dev/null`, if the tokens begin so. These touch no file.
fn after_quiet_errors(tokens: &[Token]) -> Option<&[Token]> {
    let [number, operator, target, after @ ..] = tokens else { return None };
    let is_joined = number.location().end.index == operator.location().start.index;
    let texts = [number, operator, target].map(Token::to_str);
    (is_joined && matches!(texts, ["2", ">&", "1"] | ["2", ">", "/dev/null"])).then_some(after)
}

fn check_characters(line: &str) -> Result<(), &'static str> {
    if line.len() > MAX_LINE_BYTES {
        return Err("it is longer than 16 KiB");
    }
    let expansions: usize = ["$(", "${", "$["].iter().map(|it| line.matches(it).count()).sum();
    if expansions > MAX_EXPANSIONS {
        return Err(SUBSTITUTION);
    }
    let is_odd_space = |c: char| (c.is_control() || c.is_whitespace()) && !" \t\n".contains(c);
    // PowerShell and cmd quote in other ways, and fish takes `\'` for a quote inside quotes.
    let is_odd_on_windows = |c: char| !c.is_ascii_alphanumeric() && !" -_./:=~&|".contains(c);
    let is_odd = line.contains(is_odd_space)
        || ["\\'", "\\\n"].iter().any(|it| line.contains(it))
        || (cfg!(windows) && line.contains(is_odd_on_windows));
    if is_odd { Err(UNREADABLE) } else { Ok(()) }
}

fn literal(source: &str) -> Result<Word, &'static str> {
    let options = ParserOptions { enable_extended_globbing: false, ..Default::default() };
    // zsh puts a program's path in place of `=name`.
    let mut word = Word { text: String::new(), is_pattern: source.starts_with('=') };
    let has_list = source.contains(',') || source.contains("..");
    for found in word::parse(source, &options).map_err(|_| UNREADABLE)? {
        if let WordPiece::Text(text) = &found.piece {
            word.is_pattern |= text.contains(['*', '?', '[']) || (has_list && text.contains('{'));
            if text.contains('$') {
                return Err(SUBSTITUTION);
            }
        }
        add_piece(&mut word.text, found.piece)?;
    }
    Ok(word)
}

fn add_piece(text: &mut String, piece: WordPiece) -> Result<(), &'static str> {
    match piece {
        WordPiece::SingleQuotedText(more) => text.push_str(&more),
        // An interactive shell would put an earlier command there.
        WordPiece::Text(more)
            if more.split('!').skip(1).any(|it| it.starts_with(|c| c != ' ' && c != '='))
                || more.contains("!!") =>
        {
            return Err(SUBSTITUTION);
        }
        // Only a `$` that nothing can follow, as at the end of a regular expression, is literal.
        WordPiece::Text(more)
            if !more.contains('`') && !more.trim_end_matches('$').contains('$') =>
        {
            text.push_str(&more);
        }
        WordPiece::EscapeSequence(escape) => text.push_str(&escape[1..]),
        WordPiece::DoubleQuotedSequence(pieces) => {
            pieces.into_iter().try_for_each(|inner| add_piece(text, inner.piece))?;
        }
        _ => return Err(SUBSTITUTION),
    }
    Ok(())
}
