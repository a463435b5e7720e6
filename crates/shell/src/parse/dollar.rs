//! Parses expansions and quotes that start with `$`.

use std::rc::Rc;

use super::tree::{Node, Parameter, WordPart};
use super::{Parser, measure_name_length};
use crate::budget::Result;

const OPERATORS: [&str; 14] =
    [":-", ":=", ":?", ":+", "-", "=", "?", "+", "%%", "%", "##", "#", "//", "/"];

impl<'a> Parser<'a> {
    pub(super) fn parse_dollar(&mut self, is_quoted: bool) -> Result<WordPart> {
        self.position += 1;
        while self.eat("\\\n") {}
        if let Some(arithmetic) = self.parse_arithmetic()? {
            return Ok(arithmetic);
        }
        if self.eat("(") {
            return Ok(WordPart::Substitution { body: self.parse_substitution()?, is_quoted });
        }
        if self.eat("{") {
            return self.parse_braced_parameter(is_quoted);
        }
        if !is_quoted && self.eat("'") {
            return Ok(WordPart::Quoted(unescape(self.parse_ansi_c_string())));
        }
        Ok(match self.parse_parameter_name() {
            "" => WordPart::Quoted("$".into()),
            name => WordPart::from_parameter_name(name, is_quoted),
        })
    }

    fn parse_parameter_name(&mut self) -> &'a str {
        let is_special = self.peek().is_some_and(|byte| b"@*#?$!-0123456789".contains(&byte));
        self.take(if is_special { 1 } else { measure_name_length(self.rest()) })
    }

    /// Parses the commands after `$(`, `<(` or `>(`. Heredocs opened earlier stay pending until the
    /// end of the line.
    pub(super) fn parse_substitution(&mut self) -> Result<Rc<Node>> {
        let outer_heredocs = std::mem::take(&mut self.heredocs);
        let was_in_substitution = std::mem::replace(&mut self.is_in_substitution, true);
        let body = self.parse_until(Some(")"))?;
        self.is_in_substitution = was_in_substitution;
        let pending_heredocs = std::mem::replace(&mut self.heredocs, outer_heredocs);
        self.heredocs.extend(pending_heredocs);
        Ok(Rc::new(body))
    }

    /// Parses `((…))`. Returns `None` if the closing parentheses are not adjacent, which means two
    /// subshells.
    pub(super) fn parse_arithmetic(&mut self) -> Result<Option<WordPart>> {
        let Some(inner_text) = self.rest().strip_prefix("((") else { return Ok(None) };
        let (mut depth, mut quote) = (1, None);
        let end = inner_text.bytes().position(|byte| {
            match (byte, quote) {
                (b'\'' | b'"', None) => quote = Some(byte),
                (b'(', None) => depth += 1,
                (b')', None) => depth -= 1,
                _ if quote == Some(byte) => quote = None,
                _ => {}
            }
            depth == 0
        });
        self.budget.spend(end.unwrap_or(inner_text.len()))?;
        let Some(end) = end.filter(|end| inner_text[*end..].starts_with("))")) else {
            return Ok(None);
        };
        self.position += end + 4;
        Ok(Some(WordPart::Opaque(Rc::new(self.parse_expandable_text(&inner_text[..end])?))))
    }

    fn parse_braced_parameter(&mut self, is_quoted: bool) -> Result<WordPart> {
        self.budget.enter()?;
        let name = self.parse_parameter_name().to_owned();
        let subscript = self.parse_simple_subscript();
        let operator =
            OPERATORS.into_iter().find(|candidate| self.eat(candidate)).unwrap_or_default();
        let mut argument = Vec::new();
        let start = self.position;
        self.parse_unquoted(&mut argument, |byte| byte == b'}')?;
        let raw_text = &self.text[start..self.position];
        // Inside double quotes, single quotes escape a brace in a default value but are otherwise
        // literal.
        if is_quoted && operator.ends_with(['-', '=', '+']) && raw_text.starts_with('\'') {
            argument = self.parse_expandable_text(raw_text)?;
        }
        self.eat("}");
        self.budget.leave();
        if operator.is_empty() && !argument.is_empty() {
            return Ok(WordPart::Opaque(Rc::new(argument)));
        }
        let parameter = Rc::new(Parameter { name, subscript, operator, argument });
        Ok(WordPart::Parameter { parameter, is_quoted })
    }

    fn parse_simple_subscript(&mut self) -> Option<String> {
        let inner_text = self.rest().strip_prefix('[')?;
        let length = inner_text
            .bytes()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"@*$-_".contains(byte))
            .count();
        inner_text[length..].starts_with(']').then(|| {
            self.position += length + 2;
            inner_text[..length].to_owned()
        })
    }

    fn parse_ansi_c_string(&mut self) -> &'a str {
        let start = self.position;
        self.take_until(|byte| byte == b'\'' || byte == b'\\');
        while self.eat("\\") {
            self.take_character();
            self.take_until(|byte| byte == b'\'' || byte == b'\\');
        }
        let text = &self.text[start..self.position];
        self.eat("'");
        text
    }
}

/// Resolves the backslash escapes of `$'…'`, `printf` and `echo -e`.
pub(crate) fn unescape(mut text: &str) -> String {
    let mut output = String::with_capacity(text.len());
    while let Some((prefix, remainder)) = text.split_once('\\') {
        output.push_str(prefix);
        let (marker_length, radix, max_digit_count) = match remainder.bytes().next() {
            Some(b'x') => (1, 16, 2),
            Some(b'u') => (1, 16, 4),
            Some(b'U') => (1, 16, 8),
            _ => (0, 8, 3),
        };
        let digit_count = remainder[marker_length..]
            .chars()
            .take(max_digit_count)
            .take_while(|character| character.is_digit(radix))
            .count();
        let code_point =
            u32::from_str_radix(&remainder[marker_length..marker_length + digit_count], radix).ok();
        let find_named_escape = || "ntrabefv\\'\"".find(remainder.chars().next()?);
        let (character, length) = match (code_point.and_then(char::from_u32), find_named_escape()) {
            (Some(character), _) => (character, marker_length + digit_count),
            (None, Some(index)) => (char::from(b"\n\t\r\x07\x08\x1b\x0c\x0b\\'\""[index]), 1),
            (None, None) => ('\\', 0),
        };
        output.push(character);
        text = &remainder[length..];
    }
    output + text
}
