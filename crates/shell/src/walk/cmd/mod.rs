//! Walks a script for `cmd.exe`.

mod builtins;
mod variables;

use super::Walker;
use super::branches::Branches;
use super::windows::{normalize_path, split_command_line};
use crate::budget::{ITEM_COST, Result};
use crate::parse::cmd::{self, ForLoop, Node};
use crate::{Redirect, Word};
use variables::{LineVariables, make_loop_key};

impl Walker<'_> {
    pub(super) fn walk_cmd_script(&mut self, text: &Word) -> Result {
        let lines = cmd::parse_script(text.as_str(), &mut self.budget)?;
        self.walk_nested(|walker| {
            walker.walk_sequence(&lines, |walker, (line, node)| {
                let variables = walker.read_line_variables(line)?;
                walker.walk_cmd_node(node, &variables)
            })
        })
    }

    fn walk_cmd_node(&mut self, node: &Node, variables: &LineVariables) -> Result {
        self.budget.spend(ITEM_COST / 4)?;
        let walk = |walker: &mut Self, node: &Node| walker.walk_cmd_node(node, variables);
        match node {
            Node::Simple(text) => self.for_each_value(|walker| {
                let line = walker.expand_cmd_text(text, variables)?;
                walker.walk_cmd_command(&line)
            }),
            Node::Sequence(nodes) => self.walk_nested(|walker| walker.walk_sequence(nodes, walk)),
            Node::Chain(elements) => self.walk_chain(elements, walk),
            Node::Pipeline(stages) => self.walk_stages(stages, walk),
            Node::Redirected(body, redirections) => self.for_each_value(|walker| {
                let mut redirects = Vec::new();
                for redirection in redirections {
                    let target = walker.expand_cmd_text(&redirection.target, variables)?;
                    let redirect = Redirect { kind: redirection.kind, target };
                    redirects.push((redirect, redirection.is_standard_output));
                }
                walker.walk_under_redirects(redirects, |walker| walk(walker, body))
            }),
            Node::Conditional(arms) => {
                let mut branches = Branches::default();
                for arm in arms {
                    self.walk_branch(&mut branches, false, |walker| walk(walker, arm))?;
                }
                self.merge_branches(branches, arms.len() > 1)
            }
            Node::For(for_loop) => self.for_each_value(|walker| {
                for item in walker.list_loop_items(for_loop, variables)? {
                    walker.variables.set(&make_loop_key(for_loop.variable), [item]);
                    walk(walker, &for_loop.body)?;
                }
                Ok(())
            }),
        }
    }

    fn list_loop_items(
        &mut self,
        for_loop: &ForLoop,
        variables: &LineVariables,
    ) -> Result<Vec<Word>> {
        let find_option =
            |name| for_loop.options.iter().position(|option| option.eq_ignore_ascii_case(name));
        let text = self.expand_cmd_text(for_loop.items.trim(), variables)?;
        let items = split_command_line(&text, ",;", false);
        let output = if find_option("/f").is_some() {
            let script = text.as_str().strip_prefix(['\'', '`']);
            let Some(script) = script.and_then(|rest| rest.strip_suffix(['\'', '`'])) else {
                return Ok(vec![Word::unknown()]);
            };
            self.capture_output(|walker| {
                walker.walk_in_subshell(|walker| walker.walk_cmd_script(&Word::literal(script)))
            })?
        } else if let Some(index) = find_option("/r") {
            let root = for_loop.options.get(index + 1).filter(|word| !word.starts_with('/'));
            let root = self.expand_cmd_text(root.map_or(".", String::as_str), variables)?;
            let file_type = if find_option("/d").is_some() { "d" } else { "f" };
            self.capture_output(|walker| {
                items.iter().try_for_each(|pattern| {
                    let tests = ["-mindepth", "1", "-type", file_type, "-iname"].map(Word::literal);
                    let operands = [normalize_path(&root)].into_iter().chain(tests);
                    walker.walk_posix_command("find", operands.chain([pattern.clone()]))?;
                    walker.append_output(&Word::literal("\n"))
                })
            })?
        } else {
            return Ok(items);
        };
        let lines = output.split(|character| character == '\n');
        Ok(if lines.is_empty() { vec![Word::unknown()] } else { lines })
    }
}
