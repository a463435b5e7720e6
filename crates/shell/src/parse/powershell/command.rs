//! Pipelines, and the arguments and redirections of a command.

use super::tree::{Argument, Element, Expression, Redirection, Stage, Statement};
use super::{
    DASHES, DOUBLE_QUOTES, Parser, SINGLE_QUOTES, is_delimiter, is_line_break, is_name_character,
};
use crate::RedirectKind;
use crate::budget::Result;
use crate::parse::tree::LogicalOperator;

const ASSIGNMENT_OPERATORS: [&str; 7] = ["=", "+=", "-=", "*=", "/=", "%=", "??="];

impl Parser<'_> {
    pub(super) fn parse_chain(&mut self) -> Result<Statement> {
        let mut elements = Vec::new();
        loop {
            let pipeline = self.parse_pipeline()?;
            let operator = if self.consume("&&") {
                LogicalOperator::And
            } else if self.consume("||") {
                LogicalOperator::Or
            } else {
                // A trailing `&` starts a background job.
                self.consume("&");
                if elements.is_empty() {
                    return Ok(pipeline);
                }
                elements.push((pipeline, None));
                return Ok(Statement::Chain(elements));
            };
            elements.push((pipeline, Some(operator)));
            self.skip_lines();
        }
    }

    fn parse_pipeline(&mut self) -> Result<Statement> {
        let mut stages = Vec::new();
        loop {
            let mut redirections = Vec::new();
            let element = if self.is_at_expression() {
                let expression = self.parse_expression(true)?;
                if let Some(operator) = ASSIGNMENT_OPERATORS.iter().find(|text| self.consume(text))
                    && stages.is_empty()
                {
                    self.skip_lines();
                    let (is_append, value) = (*operator != "=", self.parse_optional_statement()?);
                    return Ok(Statement::Assignment { target: expression, is_append, value });
                }
                while self.parse_redirection(&mut redirections)? {}
                Element::Expression(expression)
            } else {
                self.parse_command(&mut redirections)?
            };
            stages.push(Stage { element, redirections });
            // A `|` may begin the next line.
            let end = self.rest;
            self.skip_lines();
            if self.rest.starts_with("||") || !self.consume("|") {
                self.rest = end;
                return Ok(Statement::Pipeline(stages));
            }
            self.skip_lines();
        }
    }

    fn is_at_expression(&self) -> bool {
        let Some(character) = self.peek() else { return false };
        if character.is_ascii_digit() {
            // `7z` is a command.
            let rest = self.rest.trim_start_matches(|character: char| character.is_ascii_digit());
            let has_unit = rest.get(1..2).is_some_and(|letter| letter.eq_ignore_ascii_case("b"));
            return has_unit || !rest.starts_with(char::is_alphabetic);
        }
        "$(@[{+!,".contains(character)
            || [&SINGLE_QUOTES[..], &DOUBLE_QUOTES, &DASHES].concat().contains(&character)
    }

    fn parse_command(&mut self, redirections: &mut Vec<Redirection>) -> Result<Element> {
        let is_dot_source = self.rest.strip_prefix('.').is_some_and(|rest| {
            rest.starts_with(|character| is_delimiter(character) || "$'\"".contains(character))
        });
        if is_dot_source || self.rest.starts_with('&') {
            self.advance(1);
            self.skip_spaces();
        }
        let name = self.parse_argument_item()?;
        let mut arguments = Vec::new();
        loop {
            if self.parse_redirection(redirections)? {
                continue;
            }
            if self.peek().is_none_or(|character| "\r\n;|&)}".contains(character)) {
                return Ok(Element::Command { name, arguments });
            }
            arguments.push(self.parse_argument()?);
        }
    }

    /// Skips spaces, and parses a redirection into `redirections`. Returns `false` if there is none.
    fn parse_redirection(&mut self, redirections: &mut Vec<Redirection>) -> Result<bool> {
        self.skip_spaces();
        self.has_bash_syntax |= self.rest.starts_with("<<");
        let is_standard_output = match self.rest.as_bytes() {
            [b'>', ..] => true,
            [b'1'..=b'6' | b'*', b'>', ..] => matches!(self.advance(1), "1" | "*"),
            _ => return Ok(false),
        };
        self.advance(1);
        let kind = if self.consume(">") { RedirectKind::Append } else { RedirectKind::Write };
        if !self.consume("&1") && !self.consume("&2") {
            self.skip_spaces();
            let target = self.parse_argument_item()?;
            redirections.push(Redirection { kind, is_standard_output, target });
        }
        Ok(true)
    }

    fn parse_argument(&mut self) -> Result<Argument> {
        let start = self.rest;
        if self.consume("--% ") {
            let text = self.take_while(|character| character != '|' && !is_line_break(character));
            return Ok(Argument::Verbatim(text.into()));
        }
        if self.consume("@") && self.rest.starts_with(is_name_character) {
            return Ok(Argument::Splat(self.parse_variable_name().into()));
        }
        self.rest = start;
        if self.consume_any(&DASHES) && self.rest.starts_with(char::is_alphabetic) {
            let name = self.take_while(is_name_character).to_owned();
            if self.consume(":") {
                self.skip_spaces();
                return Ok(Argument::Parameter(name, Some(self.parse_argument_list()?)));
            }
            if self.peek().is_none_or(is_delimiter) {
                return Ok(Argument::Parameter(name, None));
            }
        }
        self.rest = start;
        self.parse_argument_list().map(Argument::Value)
    }

    fn parse_argument_list(&mut self) -> Result<Expression> {
        let first_item = self.parse_argument_item()?;
        self.parse_list_tail(first_item, Self::parse_argument_item)
    }

    /// Parses one argument without commas. An argument that begins with a quote or a bracket ends at
    /// the matching one, so `"a\"b` is two arguments.
    pub(super) fn parse_argument_item(&mut self) -> Result<Expression> {
        let start = self.rest;
        let is_expression = match self.next_character() {
            Some('(' | '{') => true,
            Some('@') => self.rest.starts_with(['(', '{', '\'', '"']),
            Some('$') if self.rest.starts_with('(') => true,
            Some('$') => {
                !self.parse_variable_name().is_empty()
                    && self.peek().is_none_or(|next| is_delimiter(next) || ".[".contains(next))
            }
            Some(quote) => SINGLE_QUOTES.contains(&quote) || DOUBLE_QUOTES.contains(&quote),
            None => false,
        };
        self.rest = start;
        if is_expression { self.parse_operand() } else { self.parse_bare_word() }
    }
}
