//! Parses a script into a syntax tree. Syntax errors are never rejected: bash runs the lines before
//! an error, and other shells accept what bash does not, so the parser skips unexpected tokens and
//! continues.

pub(crate) mod cmd;
mod compound;
mod dollar;
pub(crate) mod powershell;
mod redirect;
pub(crate) mod tree;
mod word;

use crate::budget::{Budget, Result};
use redirect::Heredoc;
use tree::{Assignment, AssignmentValue, LogicalOperator, Node, SimpleCommand, WordPart};

pub(crate) use dollar::unescape;

const CLOSING_KEYWORDS: [&str; 8] = ["}", "then", "elif", "else", "fi", "do", "done", "esac"];

pub(crate) fn parse_script(text: &str, budget: &mut Budget) -> Result<Node> {
    budget.spend(text.len())?;
    Parser::new(text, budget).parse_until(None)
}

struct Parser<'a> {
    text: &'a str,
    position: usize,
    budget: &'a mut Budget,
    /// The heredocs opened on the current line. Their bodies start on the next line.
    heredocs: Vec<Heredoc>,
    is_in_substitution: bool,
}

fn is_word_boundary(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

/// Returns the length of the variable name at the start of `text`.
pub(crate) fn measure_name_length(text: &str) -> usize {
    let length =
        text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
    if text.starts_with(|first_character: char| first_character.is_ascii_digit()) {
        0
    } else {
        length
    }
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, budget: &'a mut Budget) -> Self {
        Self { text, position: 0, budget, heredocs: Vec::new(), is_in_substitution: false }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.position).copied()
    }

    fn take_character(&mut self) -> &'a str {
        self.take(self.rest().chars().next().map_or(0, char::len_utf8))
    }

    fn take(&mut self, length: usize) -> &'a str {
        let text = &self.rest()[..length];
        self.position += length;
        text
    }

    /// Consumes text up to the first byte that satisfies `is_delimiter`. To split at a character
    /// boundary, the predicate must accept either no non-ASCII byte or all of them.
    fn take_until(&mut self, is_delimiter: impl Fn(u8) -> bool) -> &'a str {
        self.take(self.rest().bytes().position(is_delimiter).unwrap_or(self.rest().len()))
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.rest().starts_with(token);
        self.position += if is_next { token.len() } else { 0 };
        is_next
    }

    fn is_at_keyword(&self, keyword: &str) -> bool {
        self.rest()
            .strip_prefix(keyword)
            .is_some_and(|rest| rest.bytes().next().is_none_or(is_word_boundary))
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.is_at_keyword(keyword) && self.eat(keyword)
    }

    /// Skips spaces, tabs and a comment, up to the end of the line.
    fn skip_whitespace(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.peek() == Some(b'#') {
            self.take_until(|byte| byte == b'\n');
        }
    }

    fn skip_blank_lines(&mut self) -> Result {
        self.skip_whitespace();
        while self.eat("\n") {
            self.read_heredocs()?;
            self.skip_whitespace();
        }
        Ok(())
    }

    /// Parses commands up to and including `terminator`, or up to the end of the text.
    fn parse_until(&mut self, terminator: Option<&str>) -> Result<Node> {
        let mut lists = vec![self.parse_list()?];
        while self.peek().is_some() && !terminator.is_some_and(|terminator| self.eat(terminator)) {
            if !CLOSING_KEYWORDS.iter().any(|keyword| self.eat_keyword(keyword)) {
                self.take_character();
            }
            lists.push(self.parse_list()?);
        }
        Ok(unwrap_single_or(lists, Node::Sequence))
    }

    /// Parses commands up to any token that closes a construct.
    fn parse_list(&mut self) -> Result<Node> {
        self.budget.enter()?;
        let mut nodes = Vec::new();
        loop {
            self.skip_blank_lines()?;
            match self.rest().as_bytes() {
                [] | [b')', ..] | [b';', b';' | b'&', ..] => break,
                [b';' | b'|', ..] => self.position += 1,
                _ if CLOSING_KEYWORDS.iter().any(|terminator| self.is_at_keyword(terminator)) => {
                    break;
                }
                _ => {
                    let node = self.parse_and_or_list()?;
                    nodes.push(if self.eat("&") { Node::Background(node.into()) } else { node });
                }
            }
        }
        self.budget.leave();
        Ok(unwrap_single_or(nodes, Node::Sequence))
    }

    fn parse_and_or_list(&mut self) -> Result<Node> {
        let mut elements = Vec::new();
        loop {
            let node = self.parse_pipeline()?;
            let operator = if self.eat("&&") {
                Some(LogicalOperator::And)
            } else {
                self.eat("||").then_some(LogicalOperator::Or)
            };
            if operator.is_none() && elements.is_empty() {
                return Ok(node);
            }
            elements.push((node, operator));
            if operator.is_none() {
                return Ok(Node::AndOrList(elements));
            }
            self.skip_blank_lines()?;
        }
    }

    fn parse_pipeline(&mut self) -> Result<Node> {
        let first_stage = self.parse_stage()?;
        let mut stages = Vec::new();
        while !self.rest().starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_blank_lines()?;
            stages.push(self.parse_stage()?);
        }
        if stages.is_empty() {
            return Ok(first_stage);
        }
        stages.insert(0, first_stage);
        Ok(Node::Pipeline(stages))
    }

    fn parse_stage(&mut self) -> Result<Node> {
        self.skip_prefixes();
        let node = match self.parse_compound()? {
            Some(node) => self.parse_trailing_redirections(node)?,
            None => self.parse_simple_command()?,
        };
        self.skip_whitespace();
        Ok(node)
    }

    /// Skips `!` and the `time` keyword. If `time` has other options than `-p`, it is the external
    /// program, which is a wrapper.
    fn skip_prefixes(&mut self) {
        loop {
            self.skip_whitespace();
            let start = self.position;
            if self.eat_keyword("time") {
                self.skip_whitespace();
                if !self.eat_keyword("-p") && self.peek() == Some(b'-') {
                    self.position = start;
                    return;
                }
            } else if !self.eat_keyword("!") {
                return;
            }
        }
    }

    fn parse_trailing_redirections(&mut self, node: Node) -> Result<Node> {
        let mut redirections = Vec::new();
        self.skip_whitespace();
        while self.parse_redirection(&mut redirections)? {
            self.skip_whitespace();
        }
        Ok(if redirections.is_empty() { node } else { Node::Redirected(node.into(), redirections) })
    }

    fn parse_simple_command(&mut self) -> Result<Node> {
        let mut command = SimpleCommand::default();
        loop {
            self.skip_whitespace();
            if self.parse_redirection(&mut command.redirections)? {
                continue;
            }
            if (command.words.is_empty() || command.is_declaration())
                && let Some(assignment) = self.parse_assignment()?
            {
                command.assignments.push(assignment);
                continue;
            }
            let Some(word) = self.parse_word()? else { break };
            if command.words.is_empty() {
                command.words.reserve_exact(1);
            }
            command.words.push(word);
        }
        match command.literal_program() {
            Some(name) if command.words.len() == 1 && self.eat_empty_parentheses() => {
                self.parse_function(name)
            }
            _ => Ok(Node::Simple(command)),
        }
    }

    fn parse_assignment(&mut self) -> Result<Option<Assignment>> {
        let start = self.position;
        let name = self.take(measure_name_length(self.rest()));
        let is_element = self.peek() == Some(b'[');
        if is_element {
            self.take_until(|byte| byte == b']' || byte == b'`' || is_word_boundary(byte));
            self.eat("]");
        }
        let is_append = self.eat("+");
        if name.is_empty() || !self.eat("=") {
            self.position = start;
            return Ok(None);
        }
        let value = if self.eat("(") {
            AssignmentValue::Array(self.parse_words_until(")")?)
        } else if is_element {
            AssignmentValue::Array(Vec::from_iter(self.parse_word()?))
        } else {
            AssignmentValue::Scalar(self.parse_word()?.unwrap_or_default())
        };
        Ok(Some(Assignment { name: name.to_owned(), is_append: is_append || is_element, value }))
    }

    /// Parses words up to and including `terminator`, skipping any operators between them.
    fn parse_words_until(&mut self, terminator: &str) -> Result<Vec<Vec<WordPart>>> {
        let mut words = Vec::new();
        loop {
            self.skip_blank_lines()?;
            if self.peek().is_none() || self.eat(terminator) {
                return Ok(words);
            }
            match self.parse_word()? {
                Some(word) => words.push(word),
                None => self.position += usize::from(self.peek().is_some()),
            }
        }
    }
}

fn unwrap_single_or(nodes: Vec<Node>, combine: fn(Vec<Node>) -> Node) -> Node {
    <[Node; 1]>::try_from(nodes).map_or_else(combine, |[node]| node)
}
