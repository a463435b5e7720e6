//! `xargs`, `parallel`, `find` and `fd`, which run a command for each item of a list.

use crate::budget::Result;
use crate::walk::Walker;
use crate::{Command, Syntax, Word};

const XARGS_SYNTAX: Syntax = Syntax::with_leading_options(
    "-I -J -n -P -L -d -s -E -a -j -i? -l? -e? --max-args --max-procs --delimiter --arg-file --jobs",
);

impl Walker<'_> {
    pub(super) fn walk_xargs(&mut self, command: &Command) -> Result<bool> {
        let parsed_args = command.parse_arguments(XARGS_SYNTAX);
        let mut sections = parsed_args.rest.splitn(2, |word| word == ":::");
        let (template, explicit_items) = (sections.next().unwrap_or_default(), sections.next());
        let is_parallel = command.program() == "parallel";
        let has_braces = is_parallel && template.iter().any(|word| word.as_str().contains("{}"));
        let placeholder = parsed_args
            .get_value("-I -J -i --replace")
            .map(Word::as_str)
            .filter(|text| !text.is_empty());
        let placeholder =
            placeholder.or((has_braces || parsed_args.has_option("-i --replace")).then_some("{}"));
        let splits_by_line = placeholder.is_some()
            || is_parallel
            || parsed_args.has_option("-0 -d --null --delimiter");
        let input = command.input.as_deref().cloned().unwrap_or_else(Word::unknown);
        self.budget.spend(input.as_str().len())?;
        let items = match explicit_items {
            Some(items) => items.to_vec(),
            None => input.split(|character| {
                matches!(character, '\n' | '\0') || !splits_by_line && character.is_whitespace()
            }),
        };
        let mut walk_invocation = |words: Vec<Word>| {
            let inner_command = Command { input: None, ..command.create_child(words) };
            match &inner_command.words[..] {
                [script, rest @ ..] if is_parallel && script.as_str().contains(' ') => self
                    .walk_in_new_shell(
                        &inner_command,
                        &Word::join([script].into_iter().chain(rest), " "),
                        &[],
                    ),
                _ => self.walk_in_subshell(|walker| walker.walk_command(inner_command)),
            }
        };
        match placeholder {
            _ if template.is_empty() => return Ok(false),
            Some(placeholder) => {
                for item in &items {
                    walk_invocation(fill_template(template, placeholder, item)?)?;
                }
            }
            None if parsed_args.get_value("-n -L --max-args").is_some_and(|count| count == "1") => {
                for item in items {
                    walk_invocation([template, &[item]].concat())?;
                }
            }
            None => walk_invocation([template, &items].concat())?,
        }
        Ok(true)
    }

    pub(super) fn walk_find(&mut self, command: &Command, index: usize) -> Result {
        let is_fd = command.program().starts_with("fd");
        let is_exec_option = |word: &Word| match word.as_str() {
            "-exec" | "-execdir" | "-ok" | "-okdir" => true,
            option => is_fd && matches!(option, "-x" | "-X" | "--exec" | "--exec-batch"),
        };
        let matched_path = Word::from_output(index);
        let mut rest = command.arguments();
        while let Some(action_index) = rest.iter().position(is_exec_option) {
            let action = &rest[action_index + 1..];
            let end =
                action.iter().position(|word| word == ";" || word == "+").unwrap_or(action.len());
            let mut inner_command =
                command.create_child(fill_template(&action[..end], "{}", &matched_path)?);
            if is_fd && inner_command.words.iter().all(|word| word.source() != Some(index)) {
                inner_command.words.push(matched_path.clone());
            }
            if rest[action_index].as_str().ends_with("dir") {
                inner_command.cwd = None;
            }
            self.walk_in_subshell(|walker| walker.walk_command(inner_command))?;
            rest = &action[end..];
        }
        Ok(())
    }
}

fn fill_template(template: &[Word], placeholder: &str, item: &Word) -> Result<Vec<Word>> {
    let placeholder_count: usize =
        template.iter().map(|word| word.as_str().matches(placeholder).count()).sum();
    if placeholder_count.saturating_mul(item.as_str().len()) > crate::MAX_SCRIPT_BYTES {
        return Err(crate::TooComplexError::Expansion);
    }
    Ok(template.iter().map(|word| word.replace(placeholder, item)).collect())
}
