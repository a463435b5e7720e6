//! A minimal tokenizer for Python, JavaScript, Perl and Ruby that separates code from strings and
//! comments.

use crate::parse::unescape;

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Language {
    Python,
    JavaScript,
    /// Perl, Ruby and similar languages, in which a call needs no parentheses and backticks run a
    /// shell.
    Scripting,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// A string literal. `interpolation_start` is the delimiter that opens an embedded expression,
    /// if any.
    Text {
        text: String,
        interpolation_start: Option<&'static str>,
    },
    Punctuation(char),
}

pub(super) fn tokenize(mut code: &str, language: Language) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let is_javascript = language == Language::JavaScript;
    let is_name_character =
        |character: char| character.is_alphanumeric() || character == '_' || character == '$';
    while let Some(first_character) = code.chars().next() {
        let (name, rest) = code
            .split_at(code.find(|character| !is_name_character(character)).unwrap_or(code.len()));
        let is_prefix =
            name.len() <= 2 && name.chars().all(|character| "rbfRBF".contains(character));
        if is_prefix && rest.starts_with(['\'', '"', '`']) {
            let text;
            (text, code) = split_string_literal(rest);
            let text = if name.contains(['r', 'R']) { text.to_owned() } else { unescape(text) };
            let interpolation_start = match language {
                Language::Python => name.contains(['f', 'F']).then_some("{"),
                Language::JavaScript => rest.starts_with('`').then_some("${"),
                Language::Scripting => Some("#{"),
            };
            if language == Language::Scripting && rest.starts_with('`') {
                tokens.push(Token::Name("system"));
            }
            tokens.push(Token::Text { text, interpolation_start });
        } else if !name.is_empty() {
            tokens.push(Token::Name(name));
            // In Elixir and Ruby, a function name can end with `!`.
            code = if rest.starts_with("!(") { &rest[1..] } else { rest };
        } else if code.starts_with(if is_javascript { "//" } else { "#" }) {
            code = &code[code.find('\n').unwrap_or(code.len())..];
        } else if is_javascript && code.starts_with("/*") {
            code = code.split_once("*/").map_or("", |(_, remainder)| remainder);
        } else {
            tokens.extend(
                (first_character == '\n' || !first_character.is_whitespace())
                    .then_some(Token::Punctuation(first_character)),
            );
            code = &code[first_character.len_utf8()..];
        }
    }
    tokens
}

/// Returns the body of the string literal at the start of `code`, and the code after it.
fn split_string_literal(code: &str) -> (&str, &str) {
    let is_triple_quoted = code.starts_with("'''") || code.starts_with("\"\"\"");
    let (quote, body) = code.split_at(if is_triple_quoted { 3 } else { 1 });
    let mut characters = body.char_indices();
    while let Some((offset, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            // A quote in a regular expression does not open a string, and must not consume the
            // following lines.
            '\n' if !is_triple_quoted && quote != "`" => return body.split_at(offset),
            _ if body[offset..].starts_with(quote) => {
                return (&body[..offset], &body[offset + quote.len()..]);
            }
            _ => {}
        }
    }
    (body, "")
}
