//! Redirections and heredocs.

use std::cell::OnceCell;
use std::rc::Rc;

use super::tree::{Redirection, WordPart, WordParts};
use super::{Parser, measure_name_length};
use crate::RedirectKind::{Append, Read, Write};
use crate::budget::Result;

const OPERATORS: [&str; 12] =
    ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];

pub(super) struct Heredoc {
    delimiter: String,
    strips_tabs: bool,
    is_expanded: bool,
    text: Rc<OnceCell<WordParts>>,
}

impl<'a> Parser<'a> {
    /// Parses one redirection into `redirections`, and returns whether there was one. A file
    /// descriptor duplication is consumed but not added.
    pub(super) fn parse_redirection(
        &mut self,
        redirections: &mut Vec<Redirection>,
    ) -> Result<bool> {
        let start = self.position;
        let descriptor = self.parse_descriptor();
        let is_process_substitution = matches!(self.rest().as_bytes(), [b'<' | b'>', b'(', ..]);
        let may_be_redirection =
            matches!(self.peek(), Some(b'<' | b'>' | b'&')) && !is_process_substitution;
        let Some(operator) = may_be_redirection
            .then(|| OPERATORS.into_iter().find(|candidate| self.eat(candidate)))
            .flatten()
        else {
            self.position = start;
            return Ok(false);
        };
        self.skip_whitespace();
        let start = self.position;
        let mut target = self.parse_word()?.unwrap_or_default();
        let raw_word = &self.text[start..self.position];
        let kind = match operator {
            "<<" | "<<-" => {
                redirections.push(self.open_heredoc(raw_word, operator == "<<-"));
                return Ok(true);
            }
            "<<<" => {
                target.push(WordPart::Quoted("\n".into()));
                redirections.push(Redirection::Text(Rc::new(target.into())));
                return Ok(true);
            }
            "<&" | ">&" if raw_word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => {
                return Ok(true);
            }
            "<" | "<&" => Read,
            ">>" | "&>>" => Append,
            _ => Write,
        };
        redirections.push(Redirection::File {
            kind,
            is_standard_stream: matches!(descriptor, "" | "0" | "1"),
            target,
        });
        Ok(true)
    }

    /// Parses the `2` of `2>`, or the `{name}` of `{name}>`.
    fn parse_descriptor(&mut self) -> &'a str {
        if let Some(rest) = self.rest().strip_prefix('{')
            && rest[measure_name_length(rest)..].starts_with('}')
        {
            return self.take(measure_name_length(rest) + 2);
        }
        let digit_count = self.rest().bytes().take_while(u8::is_ascii_digit).count();
        self.take(if self.rest()[digit_count..].starts_with('&') { 0 } else { digit_count })
    }

    fn open_heredoc(&mut self, raw_word: &str, strips_tabs: bool) -> Redirection {
        let text = Rc::new(OnceCell::new());
        let raw_word = raw_word.replace("\\\n", "");
        let is_expanded = !raw_word.contains(['\'', '"', '\\']);
        let delimiter = remove_quotes(&raw_word);
        self.heredocs.push(Heredoc { delimiter, strips_tabs, is_expanded, text: text.clone() });
        Redirection::Text(text)
    }

    pub(super) fn read_heredocs(&mut self) -> Result {
        for heredoc in std::mem::take(&mut self.heredocs) {
            let body = self.read_heredoc_body(&heredoc);
            let parts = if heredoc.is_expanded {
                self.parse_expandable_text(&body)?
            } else {
                vec![WordPart::Quoted(body)]
            };
            heredoc.text.get_or_init(|| parts);
        }
        Ok(())
    }

    fn read_heredoc_body(&mut self, heredoc: &Heredoc) -> String {
        let mut body = String::new();
        let mut line_start = 0;
        while self.peek().is_some() {
            while heredoc.strips_tabs && body.len() == line_start && self.eat("\t") {}
            let after_delimiter = self.rest().strip_prefix(heredoc.delimiter.as_str());
            if self.is_in_substitution && after_delimiter.is_some_and(|rest| rest.starts_with(')'))
            {
                self.position += heredoc.delimiter.len();
                break;
            }
            let rest = self.rest().as_bytes();
            let line = self.take(memchr::memchr(b'\n', rest).unwrap_or(rest.len()));
            self.eat("\n");
            body.push_str(line);
            if heredoc.is_expanded
                && line.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1
            {
                body.pop();
            } else if body[line_start..] == heredoc.delimiter {
                body.truncate(line_start);
                break;
            } else {
                body.push('\n');
                line_start = body.len();
            }
        }
        body
    }
}

fn remove_quotes(raw_word: &str) -> String {
    let (mut text, mut open_quote) = (String::new(), None);
    let mut characters = raw_word.chars();
    while let Some(character) = characters.next() {
        match (character, open_quote) {
            ('$', None) if characters.as_str().starts_with(['\'', '"']) => {}
            ('\'' | '"', None) => open_quote = Some(character),
            _ if open_quote == Some(character) => open_quote = None,
            ('\\', None) => text.extend(characters.next()),
            ('\\', Some('"')) if characters.as_str().starts_with(['"', '\\', '$', '`']) => {
                text.extend(characters.next());
            }
            _ => text.push(character),
        }
    }
    text
}
