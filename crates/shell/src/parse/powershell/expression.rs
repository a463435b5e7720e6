//! Expressions: operators, literals and member access.

use super::tree::{Accessor, Expression};
use super::{DASHES, DOUBLE_QUOTES, Parser, SINGLE_QUOTES, is_line_break, is_name_character};
use crate::budget::Result;

/// Casts that do not change the text of a path or a command.
#[rustfmt::skip]
const TRANSPARENT_TYPES: &[&str] = &[
    "string", "string[]", "array", "object[]", "io.directoryinfo", "io.fileinfo", "ordered",
    "hashtable", "pscustomobject", "scriptblock",
];

impl Parser<'_> {
    /// Parses an expression and the spaces after it. A comma ends it unless `allows_list`.
    pub(super) fn parse_expression(&mut self, allows_list: bool) -> Result<Expression> {
        let parse_term = |parser: &mut Self| {
            parser.skip_lines();
            let item = parser.parse_unary()?;
            if allows_list { parser.parse_list_tail(item, Self::parse_unary) } else { Ok(item) }
        };
        let first_term = parse_term(self)?;
        let mut operations = Vec::new();
        while let Some(operator) = self.parse_binary_operator() {
            operations.push((operator, parse_term(self)?));
        }
        Ok(match operations.is_empty() {
            true => first_term,
            false => Expression::Operation(first_term.into(), operations),
        })
    }

    /// Parses the items that follow `first_item` after commas.
    pub(super) fn parse_list_tail(
        &mut self,
        first_item: Expression,
        parse_item: fn(&mut Self) -> Result<Expression>,
    ) -> Result<Expression> {
        self.skip_spaces();
        if self.peek() != Some(',') {
            return Ok(first_item);
        }
        let mut items = vec![first_item];
        while self.consume(",") {
            self.skip_lines();
            items.push(parse_item(self)?);
            self.skip_spaces();
        }
        Ok(Expression::List(items))
    }

    fn parse_binary_operator(&mut self) -> Option<String> {
        self.skip_spaces();
        while self.consume("++") || self.consume("--") {
            self.skip_spaces();
        }
        match self.rest.as_bytes() {
            [b'+' | b'-' | b'*' | b'/' | b'%', b'=', ..] | [b'?', b'?', b'=', ..] => None,
            [b'*', b'>', ..] => None,
            [b'.', b'.', ..] | [b'?', b'?', ..] => Some(self.advance(2).into()),
            [b'+' | b'*' | b'/' | b'%' | b'?' | b':', ..] => Some(self.advance(1).into()),
            _ => self.parse_dash_operator(),
        }
    }

    fn parse_dash_operator(&mut self) -> Option<String> {
        self.consume_any(&DASHES)
            .then(|| format!("-{}", self.take_while(char::is_alphabetic).to_lowercase()))
    }

    fn parse_unary(&mut self) -> Result<Expression> {
        let mut is_transparent = true;
        loop {
            let start = self.rest;
            if self.peek() == Some('[') {
                let name = self.parse_type_name();
                self.skip_spaces();
                if !self
                    .rest
                    .starts_with(|next: char| "$(@[{'\"".contains(next) || next.is_numeric())
                {
                    self.rest = start;
                    break;
                }
                is_transparent &= TRANSPARENT_TYPES.contains(&name.as_str());
            } else if self.consume_any(&['!', '+']) || self.parse_dash_operator().is_some() {
                is_transparent = false;
            } else if !self.consume(",") {
                break;
            }
            self.skip_spaces();
        }
        let operand = self.parse_operand()?;
        // A variable stays assignable under a type constraint.
        let is_assigned = self.rest.trim_start_matches(' ').starts_with('=');
        Ok(if is_transparent || is_assigned { operand } else { Expression::Unary(operand.into()) })
    }

    /// Parses a literal, a variable or a group, and the members and indices after it.
    pub(super) fn parse_operand(&mut self) -> Result<Expression> {
        self.parse_nested(|parser| {
            let base = parser.parse_primary()?;
            let mut accessors = Vec::new();
            while let Some(accessor) = parser.parse_accessor()? {
                accessors.push(accessor);
            }
            Ok(if accessors.is_empty() { base } else { Expression::Access(base.into(), accessors) })
        })
    }

    fn parse_primary(&mut self) -> Result<Expression> {
        Ok(if self.consume("(") || self.consume("$(") {
            Expression::Group(self.parse_block(Some(')'))?)
        } else if self.consume("@(") {
            Expression::List(vec![Expression::Group(self.parse_block(Some(')'))?)])
        } else if self.consume("{") {
            Expression::ScriptBlock(self.parse_block(Some('}'))?)
        } else if self.consume("@{") {
            self.parse_table()?
        } else if self.consume("$") {
            Expression::Variable(self.parse_variable_name().into())
        } else if self.consume("@") {
            self.parse_here_string()?
        } else if self.consume_any(&SINGLE_QUOTES) {
            Expression::Text(self.parse_single_quoted())
        } else if self.consume_any(&DOUBLE_QUOTES) {
            self.parse_double_quoted()?
        } else if self.peek() == Some('[') {
            Expression::Type(self.parse_type_name())
        } else {
            Expression::Text(self.take_while(is_name_character).into())
        })
    }

    fn parse_accessor(&mut self) -> Result<Option<Accessor>> {
        if self.consume("[") {
            return Ok(Some(Accessor::Index(self.parse_block(Some(']'))?)));
        }
        if self.rest.starts_with("..") || !["::", "?.", "."].iter().any(|text| self.consume(text)) {
            return Ok(None);
        }
        let name = match self.parse_primary()? {
            Expression::Text(name) => name.to_lowercase(),
            Expression::Group(block) => return Ok(Some(Accessor::Index(block))),
            _ => String::new(),
        };
        let arguments = if self.peek() == Some('{') {
            Some(vec![self.parse_primary()?])
        } else {
            self.consume("(").then(|| self.parse_method_arguments()).transpose()?
        };
        Ok(Some(Accessor::Member { name, arguments }))
    }

    fn parse_method_arguments(&mut self) -> Result<Vec<Expression>> {
        let mut arguments = Vec::new();
        self.skip_lines();
        while !self.consume(")") && (arguments.is_empty() || self.consume(",")) {
            arguments.push(self.parse_expression(false)?);
            self.skip_lines();
        }
        Ok(arguments)
    }

    fn parse_table(&mut self) -> Result<Expression> {
        let mut entries = Vec::new();
        while self.advance_to_item(Some('}')) {
            let key = self.parse_operand()?;
            self.skip_spaces();
            if !self.consume("=") {
                break;
            }
            self.skip_lines();
            entries.push((key, self.parse_optional_statement()?));
        }
        Ok(Expression::Table(entries))
    }

    /// Parses `[Name]`, which may contain brackets, and normalizes the name.
    pub(super) fn parse_type_name(&mut self) -> String {
        let mut depth = 0_usize;
        let end = self.rest.find(|character| {
            depth += usize::from(character == '[');
            depth -= usize::from(character == ']');
            depth == 0 || is_line_break(character)
        });
        let name = self.advance(end.unwrap_or(self.rest.len()))[1..].to_lowercase();
        self.consume("]");
        name.trim().trim_start_matches("system.").to_owned()
    }
}
