//! Parses groups, conditionals, loops and functions.

use std::rc::Rc;

use super::tree::{Arm, Node, WordPart};
use super::{Parser, is_word_boundary, measure_name_length};
use crate::budget::Result;

impl Parser<'_> {
    pub(super) fn parse_compound(&mut self) -> Result<Option<Node>> {
        if let Some(arithmetic) = self.parse_arithmetic()? {
            return Ok(Some(Node::ExpansionOnly(vec![arithmetic])));
        }
        if self.eat("(") {
            return Ok(Some(Node::Subshell(self.parse_until(Some(")"))?.into())));
        }
        let start = self.position;
        Ok(Some(match self.take_until(is_word_boundary) {
            "{" => self.parse_list_until("}")?,
            "[[" => Node::ExpansionOnly(self.parse_words_until("]]")?.concat()),
            "if" => self.parse_if()?,
            "while" | "until" => Node::While {
                condition: self.parse_list()?.into(),
                body: self.parse_loop_body()?.into(),
            },
            "for" | "select" => self.parse_for_loop()?,
            "case" => self.parse_case()?,
            "coproc" => self.parse_coprocess()?,
            "function" => {
                self.skip_whitespace();
                let name = self.take_until(is_word_boundary);
                self.skip_whitespace();
                self.eat_empty_parentheses();
                self.parse_function(name)?
            }
            _ => {
                self.position = start;
                return Ok(None);
            }
        }))
    }

    fn parse_list_until(&mut self, keyword: &str) -> Result<Node> {
        let body = self.parse_list()?;
        self.eat_keyword(keyword);
        Ok(body)
    }

    fn parse_if(&mut self) -> Result<Node> {
        let mut arms = Vec::new();
        while arms.is_empty() || self.eat_keyword("elif") {
            let test = self.parse_list()?;
            self.eat_keyword("then");
            arms.push(Arm { test, body: self.parse_list()? });
        }
        let is_exhaustive = self.eat_keyword("else");
        if is_exhaustive {
            arms.push(Arm { test: Node::Sequence(Vec::new()), body: self.parse_list()? });
        }
        self.eat_keyword("fi");
        Ok(Node::Conditional { arms, is_exhaustive })
    }

    fn parse_loop_body(&mut self) -> Result<Node> {
        self.skip_whitespace();
        self.eat(";");
        self.skip_blank_lines()?;
        if self.eat_keyword("{") {
            return self.parse_list_until("}");
        }
        self.eat_keyword("do");
        self.parse_list_until("done")
    }

    fn parse_for_loop(&mut self) -> Result<Node> {
        self.skip_whitespace();
        if let Some(arithmetic) = self.parse_arithmetic()? {
            return Ok(Node::Sequence(vec![
                Node::ExpansionOnly(vec![arithmetic]),
                self.parse_loop_body()?,
            ]));
        }
        let name = self.take_until(is_word_boundary).to_owned();
        self.skip_blank_lines()?;
        let mut items = Vec::new();
        if self.eat_keyword("in") {
            self.skip_whitespace();
            while let Some(item) = self.parse_word()? {
                items.push(item);
                self.skip_whitespace();
            }
        } else {
            items.push(vec![WordPart::from_parameter_name("@", true)]);
        }
        Ok(Node::For { name, items, body: self.parse_loop_body()?.into() })
    }

    fn parse_case(&mut self) -> Result<Node> {
        self.skip_whitespace();
        let subject = self.parse_word()?.unwrap_or_default();
        let variable =
            subject.iter().find(|part| matches!(part, WordPart::Parameter { .. })).cloned();
        let (mut arms, mut is_exhaustive) = (Vec::new(), false);
        self.skip_blank_lines()?;
        self.eat_keyword("in");
        loop {
            self.skip_blank_lines()?;
            if self.peek().is_none() || self.eat_keyword("esac") {
                return Ok(Node::Sequence(vec![
                    Node::ExpansionOnly(subject),
                    Node::Conditional { arms, is_exhaustive },
                ]));
            }
            let is_catch_all = self.rest().starts_with("*)");
            is_exhaustive |= is_catch_all;
            // An arm's test is equivalent to `[[ $name == pattern ]]`.
            let comparison_parts = variable.iter().filter(|_| !is_catch_all);
            let comparison_parts =
                comparison_parts.flat_map(|part| [part.clone(), WordPart::Unquoted("==".into())]);
            let test = Node::ExpansionOnly(
                comparison_parts.chain(self.parse_words_until(")")?.concat()).collect(),
            );
            arms.push(Arm { test, body: self.parse_list()? });
            let _ = self.eat(";;&") || self.eat(";;") || self.eat(";&");
        }
    }

    fn parse_coprocess(&mut self) -> Result<Node> {
        self.skip_whitespace();
        let start = self.position;
        self.take(measure_name_length(self.rest()));
        self.skip_whitespace();
        if !self.is_at_keyword("{") && self.peek() != Some(b'(') {
            self.position = start;
        }
        Ok(Node::Background(self.parse_nested_stage()?.into()))
    }

    pub(super) fn eat_empty_parentheses(&mut self) -> bool {
        let inner_text =
            self.rest().strip_prefix('(').map(|rest| rest.trim_start_matches([' ', '\t']));
        let Some(remainder) = inner_text.and_then(|rest| rest.strip_prefix(')')) else {
            return false;
        };
        self.position = self.text.len() - remainder.len();
        true
    }

    pub(super) fn parse_function(&mut self, name: &str) -> Result<Node> {
        self.skip_blank_lines()?;
        // Zsh does not require whitespace after the brace.
        let body = if self.eat("{") {
            let body = self.parse_list_until("}")?;
            self.parse_trailing_redirections(body)?
        } else {
            self.parse_nested_stage()?
        };
        Ok(Node::Function { name: name.to_owned(), body: Rc::new(body) })
    }

    fn parse_nested_stage(&mut self) -> Result<Node> {
        self.budget.enter()?;
        let node = self.parse_stage()?;
        self.budget.leave();
        Ok(node)
    }
}
