//! Statements that begin with a keyword.

use super::tree::{Block, Expression, Statement};
use super::{DASHES, Parser, is_delimiter, is_name_character};
use crate::budget::Result;

impl Parser<'_> {
    pub(super) fn parse_statement(&mut self) -> Result<Statement> {
        self.parse_nested(|parser| {
            if parser.consume(":") {
                // A loop label.
                parser.take_while(is_name_character);
                parser.skip_spaces();
            }
            let start = parser.rest;
            match parser.parse_keyword_statement()? {
                Some(statement) => Ok(statement),
                None => {
                    parser.rest = start;
                    parser.parse_chain()
                }
            }
        })
    }

    /// Parses the statement after an operator or a keyword, if there is one on this line.
    pub(super) fn parse_optional_statement(&mut self) -> Result<Block> {
        self.skip_spaces();
        let is_absent = self.peek().is_none_or(|character| "\r\n;)}".contains(character));
        Ok(if is_absent { Vec::new() } else { vec![self.parse_statement()?] })
    }

    fn parse_keyword_statement(&mut self) -> Result<Option<Statement>> {
        let keyword = self.take_while(|character| character.is_ascii_alphabetic());
        if keyword.is_empty() || !self.peek().is_none_or(is_delimiter) {
            return Ok(None);
        }
        let keyword = keyword.to_ascii_lowercase();
        let next_character = self.rest.trim_start().chars().next();
        self.has_bash_syntax |= ["if", "for", "while"].contains(&&*keyword)
            && !matches!(next_character, Some('(' | '#' | '<' | '`'));
        Ok(Some(match keyword.as_str() {
            "if" => self.parse_if()?,
            "foreach" => self.parse_foreach()?,
            "switch" => self.parse_switch()?,
            "try" => self.parse_try()?,
            "function" | "filter" => self.parse_function()?,
            "param" => self.parse_parameters()?,
            "for" | "while" => {
                let mut statements = self.parse_delimited('(', ')')?;
                statements.extend(self.parse_delimited('{', '}')?);
                Statement::Sequence(statements)
            }
            "do" => {
                let mut statements = self.parse_delimited('{', '}')?;
                if self.consume_keyword("while") || self.consume_keyword("until") {
                    statements.extend(self.parse_delimited('(', ')')?);
                }
                Statement::Sequence(statements)
            }
            "begin" | "process" | "end" | "clean" | "trap"
                if matches!(next_character, Some('{' | '[')) =>
            {
                self.skip_types();
                Statement::Sequence(self.parse_delimited('{', '}')?)
            }
            "return" => Statement::Sequence(self.parse_optional_statement()?),
            "exit" | "throw" => Statement::Exit(self.parse_optional_statement()?),
            "break" | "continue" => Statement::Sequence(Vec::new()),
            _ => return Ok(None),
        }))
    }

    /// Consumes `keyword` if it is the next token, on this line or a later one.
    fn consume_keyword(&mut self, keyword: &str) -> bool {
        let start = self.rest;
        self.skip_lines();
        let word = self.take_while(|character| is_name_character(character) || character == '-');
        let is_match = word.eq_ignore_ascii_case(keyword);
        if !is_match {
            self.rest = start;
        }
        is_match
    }

    /// Skips type constraints and attributes, and the commas between them.
    fn skip_types(&mut self) {
        self.skip_lines();
        while self.peek() == Some('[') {
            self.parse_type_name();
            self.consume(",");
            self.skip_lines();
        }
    }

    fn parse_if(&mut self) -> Result<Statement> {
        let mut arms = Vec::new();
        while arms.is_empty() || self.consume_keyword("elseif") {
            arms.push((self.parse_delimited('(', ')')?, self.parse_delimited('{', '}')?));
        }
        let is_exhaustive = self.consume_keyword("else");
        if is_exhaustive {
            arms.push((Vec::new(), self.parse_delimited('{', '}')?));
        }
        Ok(Statement::Conditional { arms, is_exhaustive })
    }

    fn parse_foreach(&mut self) -> Result<Statement> {
        self.skip_lines();
        self.consume("(");
        self.skip_types();
        self.consume("$");
        let name = self.parse_variable_name().to_owned();
        self.consume_keyword("in");
        let items = self.parse_block(Some(')'))?;
        Ok(Statement::ForEach { name, items, body: self.parse_delimited('{', '}')? })
    }

    fn parse_switch(&mut self) -> Result<Statement> {
        self.skip_lines();
        while self.consume_any(&DASHES) {
            self.take_while(is_name_character);
            self.skip_lines();
        }
        let items = match self.peek() {
            Some('(') => self.parse_delimited('(', ')')?,
            // The operand of `-File`.
            _ => vec![Expression::Unary(self.parse_argument_item()?.into()).into_statement()],
        };
        let mut arms = Vec::new();
        self.skip_lines();
        let has_body = self.consume("{");
        while has_body && self.advance_to_item(Some('}')) {
            let remaining_length = self.rest.len();
            let test = vec![self.parse_argument_item()?.into_statement()];
            arms.push((test, self.parse_delimited('{', '}')?));
            if self.rest.len() == remaining_length {
                break;
            }
        }
        let body = vec![Statement::Conditional { arms, is_exhaustive: false }];
        Ok(Statement::ForEach { name: "_".into(), items, body })
    }

    fn parse_try(&mut self) -> Result<Statement> {
        let mut statements = self.parse_delimited('{', '}')?;
        let mut arms = Vec::new();
        while self.consume_keyword("catch") {
            self.skip_types();
            arms.push((Vec::new(), self.parse_delimited('{', '}')?));
        }
        statements.push(Statement::Conditional { arms, is_exhaustive: false });
        if self.consume_keyword("finally") {
            statements.extend(self.parse_delimited('{', '}')?);
        }
        Ok(Statement::Sequence(statements))
    }

    fn parse_function(&mut self) -> Result<Statement> {
        self.skip_lines();
        let name = self.take_while(|character| !is_delimiter(character));
        let name = name.rsplit(':').next().unwrap_or(name).to_lowercase();
        let mut body = vec![self.parse_parameters()?];
        body.extend(self.parse_delimited('{', '}')?);
        Ok(Statement::Function { name, body: body.into() })
    }

    fn parse_parameters(&mut self) -> Result<Statement> {
        let mut parameters = Vec::new();
        self.skip_lines();
        let mut has_next = self.consume("(");
        while has_next {
            self.skip_types();
            if self.consume("$") {
                let name = self.parse_variable_name().to_lowercase();
                self.skip_lines();
                let default = self.consume("=").then(|| self.parse_expression(false));
                parameters.push((name, default.transpose()?));
                self.skip_lines();
            }
            has_next = !self.consume(")") && self.consume(",");
        }
        Ok(Statement::Parameters(parameters))
    }
}
