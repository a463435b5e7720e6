//! Parses words and quoting.

use std::rc::Rc;

use super::tree::{Parameter, WordPart, WordParts};
use super::{Parser, is_word_boundary};
use crate::budget::Result;

impl WordPart {
    pub(super) fn from_parameter_name(name: &str, is_quoted: bool) -> Self {
        let parameter = Parameter { name: name.to_owned(), ..Parameter::default() };
        Self::Parameter { parameter: Rc::new(parameter), is_quoted }
    }

    /// Appends this part to `parts`, merging it with the last one if both are the same kind of
    /// text.
    pub(crate) fn append_to(self, parts: &mut WordParts) {
        match (parts.last_mut(), self) {
            (Some(Self::Unquoted(text)), Self::Unquoted(suffix))
            | (Some(Self::Quoted(text)), Self::Quoted(suffix)) => text.push_str(&suffix),
            (None, part) => *parts = vec![part],
            (_, part) => parts.push(part),
        }
    }
}

fn is_special(byte: u8) -> bool {
    matches!(byte, b'\\' | b'\'' | b'"' | b'$' | b'`')
}

impl Parser<'_> {
    pub(super) fn parse_word(&mut self) -> Result<Option<WordParts>> {
        let mut parts = Vec::new();
        loop {
            self.parse_unquoted(&mut parts, is_word_boundary)?;
            if self.eat("<(") || self.eat(">(") {
                parts.push(WordPart::ProcessSubstitution(self.parse_substitution()?));
            } else if !self.parse_extended_glob(&mut parts)? {
                return Ok((!parts.is_empty()).then_some(parts));
            }
        }
    }

    /// Parses an extended glob. `!(a|b)` is treated as `*`, and the other forms as `{a,b}`.
    fn parse_extended_glob(&mut self, parts: &mut WordParts) -> Result<bool> {
        let Some(WordPart::Unquoted(text)) = parts.last_mut() else { return Ok(false) };
        let is_opening =
            text.ends_with(['!', '@', '?', '*', '+']) && !self.rest().starts_with("()");
        if !is_opening || !self.eat("(") {
            return Ok(false);
        }
        let is_negated = text.pop() == Some('!');
        self.budget.enter()?;
        let alternatives = self.parse_words_until(")")?;
        self.budget.leave();
        let is_text = |part: &WordPart| matches!(part, WordPart::Unquoted(_) | WordPart::Quoted(_));
        if is_negated && alternatives.iter().flatten().all(is_text) {
            WordPart::Unquoted("*".into()).append_to(parts);
            return Ok(true);
        }
        let braces = if alternatives.len() > 1 { ["{", "}"] } else { ["", ""] };
        let alternatives = alternatives.join(&WordPart::Unquoted(",".into()));
        let [opening_brace, closing_brace] = braces.map(|brace| WordPart::Unquoted(brace.into()));
        std::iter::once(opening_brace)
            .chain(alternatives)
            .chain([closing_brace])
            .for_each(|part| part.append_to(parts));
        Ok(true)
    }

    /// Parses into `parts` up to the first unquoted byte that satisfies `is_terminator`.
    pub(super) fn parse_unquoted(
        &mut self,
        parts: &mut WordParts,
        is_terminator: fn(u8) -> bool,
    ) -> Result {
        while let Some(byte) = self.peek().filter(|byte| !is_terminator(*byte)) {
            let part = match byte {
                b'\\' if self.eat("\\\n") => continue,
                b'\\' => {
                    self.position += 1;
                    WordPart::Quoted(self.take_character().into())
                }
                b'\'' => {
                    self.position += 1;
                    let text = self.take_until(|byte| byte == b'\'');
                    self.eat("'");
                    WordPart::Quoted(text.into())
                }
                b'"' | b'$' if self.eat("\"") || self.eat("$\"") => {
                    self.parse_double_quoted(parts)?;
                    continue;
                }
                b'$' => self.parse_dollar(false)?,
                b'`' => self.parse_backticks(false, false)?,
                _ => WordPart::Unquoted(
                    self.take_until(|byte| is_special(byte) || is_terminator(byte)).into(),
                ),
            };
            part.append_to(parts);
        }
        Ok(())
    }

    fn parse_double_quoted(&mut self, parts: &mut WordParts) -> Result {
        if self.peek() == Some(b'"') {
            WordPart::Quoted(String::new()).append_to(parts);
        }
        self.parse_quoted(parts, Some(b'"'))?;
        self.eat("\"");
        Ok(())
    }

    /// Parses text in which only `$`, backticks and backslashes are special, up to `terminator`.
    pub(super) fn parse_quoted(&mut self, parts: &mut WordParts, terminator: Option<u8>) -> Result {
        let is_literal = |byte| !matches!(byte, b'\\' | b'$' | b'`') && Some(byte) != terminator;
        while let Some(byte) = self.peek().filter(|byte| Some(*byte) != terminator) {
            let part = match byte {
                b'\\' if self.eat("\\\n") => continue,
                b'\\' => {
                    self.position += 1;
                    let is_escape = self.peek().is_some_and(|next_byte| !is_literal(next_byte));
                    WordPart::Quoted(if is_escape { self.take_character() } else { "\\" }.into())
                }
                b'$' => self.parse_dollar(true)?,
                b'`' => self.parse_backticks(true, terminator.is_some())?,
                _ => WordPart::Quoted(self.take_until(|byte| !is_literal(byte)).into()),
            };
            part.append_to(parts);
        }
        Ok(())
    }

    /// Parses `text`, a heredoc body or an arithmetic expression, into word parts.
    pub(super) fn parse_expandable_text(&mut self, text: &str) -> Result<WordParts> {
        let mut parts = Vec::new();
        self.budget.enter()?;
        self.budget.spend(text.len())?;
        Parser::new(text, self.budget).parse_quoted(&mut parts, None)?;
        self.budget.leave();
        Ok(parts)
    }

    fn parse_backticks(&mut self, is_quoted: bool, is_in_double_quotes: bool) -> Result<WordPart> {
        let mut script = String::new();
        self.position += 1;
        loop {
            script.push_str(self.take_until(|byte| byte == b'`' || byte == b'\\'));
            if !self.eat("\\") {
                break;
            }
            let escaped_character = self.take_character();
            if !(matches!(escaped_character, "`" | "\\" | "$")
                || is_in_double_quotes && escaped_character == "\"")
            {
                script.push('\\');
            }
            script.push_str(escaped_character);
        }
        self.eat("`");
        Ok(WordPart::Substitution {
            body: Rc::new(super::parse_script(&script, self.budget)?),
            is_quoted,
        })
    }
}
