//! Quoted strings, here-strings and unquoted words.

use super::tree::Expression;
use super::{DOUBLE_QUOTES, Parser, SINGLE_QUOTES, is_delimiter, is_line_break, is_name_character};
use crate::budget::Result;

/// The parts of a string that may contain variables and subexpressions.
#[derive(Default)]
struct StringBuilder {
    parts: Vec<Expression>,
    text: String,
}

impl StringBuilder {
    fn push_expression(&mut self, expression: Expression) {
        self.parts.extend([Expression::Text(std::mem::take(&mut self.text)), expression]);
    }

    fn finish(mut self) -> Expression {
        if self.parts.is_empty() {
            return Expression::Text(self.text);
        }
        self.parts.push(Expression::Text(self.text));
        Expression::Interpolation(self.parts)
    }
}

impl<'a> Parser<'a> {
    /// Parses the name after a `$`, with its scope or drive. It is empty if there is none.
    pub(super) fn parse_variable_name(&mut self) -> &'a str {
        if self.consume("{") {
            let name = self.take_while(|character| character != '}');
            self.consume("}");
            return name;
        }
        let start = self.rest;
        if !self.consume_any(&['?', '$', '^']) {
            self.take_while(is_name_character);
            if self.rest.strip_prefix(':').is_some_and(|rest| rest.starts_with(is_name_character)) {
                self.advance(1);
                self.take_while(is_name_character);
            }
        }
        &start[..start.len() - self.rest.len()]
    }

    /// Parses the text after an opening single quote.
    pub(super) fn parse_single_quoted(&mut self) -> String {
        let mut text = String::new();
        loop {
            text.push_str(self.take_while(|character| !SINGLE_QUOTES.contains(&character)));
            self.next_character();
            if !self.rest.starts_with(SINGLE_QUOTES) {
                return text;
            }
            text.extend(self.next_character());
        }
    }

    /// Parses the text after an opening double quote.
    pub(super) fn parse_double_quoted(&mut self) -> Result<Expression> {
        let mut builder = StringBuilder::default();
        self.append_double_quoted(&mut builder)?;
        Ok(builder.finish())
    }

    fn append_double_quoted(&mut self, builder: &mut StringBuilder) -> Result {
        while !self.rest.is_empty() {
            if self.consume_any(&DOUBLE_QUOTES) && !self.rest.starts_with(DOUBLE_QUOTES) {
                break;
            }
            self.append_expandable(builder)?;
        }
        Ok(())
    }

    /// Parses the text after the `@` of `@'` or `@"`.
    pub(super) fn parse_here_string(&mut self) -> Result<Expression> {
        let is_expandable = self.consume_any(&DOUBLE_QUOTES);
        let mut builder = StringBuilder::default();
        if !is_expandable && !self.consume_any(&SINGLE_QUOTES) {
            return Ok(builder.finish());
        }
        let quotes = if is_expandable { &DOUBLE_QUOTES[..] } else { &SINGLE_QUOTES };
        self.take_while(|character| character == ' ' || character == '\t');
        let mut is_first_line = true;
        while !self.rest.is_empty() {
            if self.rest.starts_with(is_line_break) {
                let length = if self.rest.starts_with("\r\n") { 2 } else { 1 };
                let line_break = self.advance(length);
                if let Some(rest) =
                    self.rest.strip_prefix(quotes).and_then(|rest| rest.strip_prefix('@'))
                {
                    self.rest = rest;
                    break;
                }
                if !std::mem::take(&mut is_first_line) {
                    builder.text.push_str(line_break);
                }
            } else if is_expandable {
                self.append_expandable(&mut builder)?;
            } else {
                builder.text.extend(self.next_character());
            }
        }
        Ok(builder.finish())
    }

    /// Parses an argument that does not begin with a quote, but may contain quoted parts.
    pub(super) fn parse_bare_word(&mut self) -> Result<Expression> {
        let mut builder = StringBuilder::default();
        while !self.peek().is_none_or(is_delimiter) {
            if self.consume_any(&SINGLE_QUOTES) {
                builder.text.push_str(&self.parse_single_quoted());
            } else if self.consume_any(&DOUBLE_QUOTES) {
                self.append_double_quoted(&mut builder)?;
            } else {
                self.append_expandable(&mut builder)?;
            }
        }
        Ok(match builder.finish() {
            Expression::Text(text) => Expression::Bare(text),
            expression => expression,
        })
    }

    /// Appends one character, escape sequence, variable or subexpression to `builder`.
    fn append_expandable(&mut self, builder: &mut StringBuilder) -> Result {
        match self.next_character() {
            Some('`') => builder.text.extend(self.parse_escape()),
            Some('$') if self.consume("(") => {
                let block = self.parse_nested(|parser| parser.parse_block(Some(')')))?;
                builder.push_expression(Expression::Group(block));
            }
            Some('$') => match self.parse_variable_name() {
                "" => builder.text.push('$'),
                name => builder.push_expression(Expression::Variable(name.into())),
            },
            character => builder.text.extend(character),
        }
        Ok(())
    }

    fn parse_escape(&mut self) -> Option<char> {
        Some(match self.next_character()? {
            '0' => '\0',
            'a' => '\x07',
            'b' => '\x08',
            'e' => '\x1b',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            'u' if self.consume("{") => {
                let digits = self.take_while(|character| character.is_ascii_hexdigit());
                self.consume("}");
                char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
            }
            character => character,
        })
    }
}
