//! A parser for the command language of `cmd.exe`. Variables are left unexpanded.

use super::tree::LogicalOperator;
use crate::RedirectKind;
use crate::budget::{Budget, ITEM_COST, Result};

const COMPARISON_OPERATORS: [&str; 7] = ["==", "equ", "neq", "lss", "leq", "gtr", "geq"];

pub(crate) enum Node {
    /// A command with its quotes, but without its carets and redirections.
    Simple(String),
    /// Nodes separated by `&` or line breaks.
    Sequence(Vec<Node>),
    /// Nodes joined by `&&` and `||`.
    Chain(Vec<(Node, Option<LogicalOperator>)>),
    Pipeline(Vec<Node>),
    Redirected(Box<Node>, Vec<Redirection>),
    /// The body of an `if`, and that of its `else`.
    Conditional(Vec<Node>),
    For(Box<ForLoop>),
}

pub(crate) struct Redirection {
    pub(crate) kind: RedirectKind,
    pub(crate) is_standard_output: bool,
    pub(crate) target: String,
}

pub(crate) struct ForLoop {
    /// The words between `for` and the variable, such as `/d` and `/r`.
    pub(crate) options: Vec<String>,
    pub(crate) variable: char,
    /// The text between the parentheses.
    pub(crate) items: String,
    pub(crate) body: Node,
}

/// Returns each line of `text` with its tree. A line includes the groups that it opens.
pub(crate) fn parse_script<'a>(text: &'a str, budget: &mut Budget) -> Result<Vec<(&'a str, Node)>> {
    budget.spend(text.len())?;
    let mut parser = Parser { rest: text, budget, group_depth: 0 };
    let mut lines = Vec::new();
    while !parser.rest.is_empty() {
        let start = parser.rest;
        let node = parser.parse_line()?;
        parser.next_character();
        lines.push((&start[..start.len() - parser.rest.len()], node));
    }
    Ok(lines)
}

struct Parser<'a, 'b> {
    rest: &'a str,
    budget: &'b mut Budget,
    /// The number of open groups. Outside a group, `)` is an ordinary character.
    group_depth: usize,
}

impl Parser<'_, '_> {
    fn next_character(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn skip_spaces(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
    }

    /// Skips spaces, and consumes `prefix` in any letter case.
    fn consume(&mut self, prefix: &str) -> bool {
        self.skip_spaces();
        let start = self.rest.get(..prefix.len());
        let is_match = start.is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        if is_match {
            self.rest = &self.rest[prefix.len()..];
        }
        is_match
    }

    fn consume_keyword(&mut self, keyword: &str) -> bool {
        let start = self.rest;
        let is_match = self.consume(keyword) && self.rest.starts_with([' ', '\t', '(']);
        if !is_match {
            self.rest = start;
        }
        is_match
    }

    /// Reads up to the end of the line, an unquoted operator, or one of `delimiters`.
    fn read_text(&mut self, delimiters: &str) -> String {
        let (mut text, mut is_quoted) = (String::new(), false);
        while let Some(character) = self.rest.chars().next() {
            let is_end = "&|<>".contains(character)
                || delimiters.contains(character)
                || character == ')' && self.group_depth > 0;
            if character == '\n' || is_end && !is_quoted {
                break;
            }
            self.next_character();
            is_quoted ^= character == '"';
            if character == '^' && !is_quoted {
                self.rest = self.rest.trim_start_matches('\r');
                text.extend(self.next_character().filter(|escaped| *escaped != '\n'));
            } else if character != '\r' {
                text.push(character);
            }
        }
        text
    }

    fn read_word(&mut self) -> String {
        self.skip_spaces();
        self.read_text(" \t=")
    }

    fn parse_line(&mut self) -> Result<Node> {
        let mut nodes = vec![self.parse_chain()?];
        while self.consume("&") {
            nodes.push(self.parse_chain()?);
        }
        Ok(Node::Sequence(nodes))
    }

    fn parse_chain(&mut self) -> Result<Node> {
        let mut elements = Vec::new();
        loop {
            let mut stages = vec![self.parse_command()?];
            let operator = loop {
                if self.consume("&&") {
                    break Some(LogicalOperator::And);
                } else if self.consume("||") {
                    break Some(LogicalOperator::Or);
                } else if !self.consume("|") {
                    break None;
                }
                stages.push(self.parse_command()?);
            };
            let is_last = operator.is_none();
            elements.push((Node::Pipeline(stages), operator));
            if is_last {
                return Ok(Node::Chain(elements));
            }
        }
    }

    fn parse_command(&mut self) -> Result<Node> {
        self.budget.spend(ITEM_COST)?;
        self.budget.enter()?;
        self.rest = self.rest.trim_start_matches([' ', '\t', '@', ',', ';']);
        let node = if self.consume(":") || self.consume_keyword("rem") {
            self.rest = self.rest.trim_start_matches(|character| character != '\n');
            Node::Sequence(Vec::new())
        } else if self.consume_keyword("if") {
            self.parse_if()?
        } else if self.consume_keyword("for") {
            self.parse_for()?
        } else {
            self.parse_redirected()?
        };
        self.budget.leave();
        Ok(node)
    }

    fn parse_redirected(&mut self) -> Result<Node> {
        let group = self.consume("(").then(|| self.parse_group()).transpose()?;
        let (mut text, mut redirections) = (String::new(), Vec::new());
        loop {
            self.skip_spaces();
            if group.is_none() || self.rest.starts_with(['1', '2']) {
                text.push_str(&self.read_text(""));
            }
            let operators = [
                (">>", RedirectKind::Append),
                (">", RedirectKind::Write),
                ("<", RedirectKind::Read),
            ];
            let Some((_, kind)) = operators.into_iter().find(|(text, _)| self.consume(text)) else {
                break;
            };
            let has_descriptor = matches!(text.as_bytes(), [.., b' ', b'0'..=b'9'] | [b'0'..=b'9']);
            let descriptor = if has_descriptor { text.pop() } else { None };
            let is_standard_output = kind != RedirectKind::Read && descriptor.unwrap_or('1') == '1';
            let is_duplication = self.consume("&");
            let target = self.read_word().replace('"', "");
            if !is_duplication {
                redirections.push(Redirection { kind, is_standard_output, target });
            }
            text.push(' ');
        }
        let node = group.unwrap_or(Node::Simple(text));
        Ok(if redirections.is_empty() { node } else { Node::Redirected(node.into(), redirections) })
    }

    fn parse_group(&mut self) -> Result<Node> {
        self.budget.enter()?;
        self.group_depth += 1;
        let mut lines = vec![self.parse_line()?];
        while !self.rest.is_empty() && !self.consume(")") {
            let remaining_length = self.rest.len();
            lines.push(self.parse_line()?);
            if self.rest.len() == remaining_length {
                self.next_character();
            }
        }
        self.group_depth -= 1;
        self.budget.leave();
        Ok(Node::Sequence(lines))
    }

    fn parse_if(&mut self) -> Result<Node> {
        self.consume_keyword("/i");
        self.consume_keyword("not");
        let is_unary =
            ["exist", "defined", "errorlevel"].iter().any(|keyword| self.consume_keyword(keyword));
        self.read_word();
        if !is_unary && COMPARISON_OPERATORS.iter().any(|operator| self.consume(operator)) {
            self.read_word();
        }
        let mut arms = vec![self.parse_body()?];
        if self.consume_keyword("else") {
            arms.push(self.parse_body()?);
        }
        Ok(Node::Conditional(arms))
    }

    fn parse_for(&mut self) -> Result<Node> {
        let mut options = Vec::new();
        while !self.consume_keyword("in")
            && let word = self.read_word()
            && !word.is_empty()
        {
            options.push(word.replace('"', ""));
        }
        let variable = options.pop().and_then(|word| word.chars().last()).unwrap_or_default();
        self.consume("(");
        let items = self.read_text(")");
        self.consume(")");
        self.consume_keyword("do");
        Ok(Node::For(ForLoop { options, variable, items, body: self.parse_body()? }.into()))
    }

    /// Parses the body of an `if` or a `for`, which extends to the end of the line.
    fn parse_body(&mut self) -> Result<Node> {
        self.budget.enter()?;
        let body = self.parse_line()?;
        self.budget.leave();
        Ok(body)
    }
}
