//! Builds the tool calls of a scripted model from an agent tool's templates.

use serde_json::Value;

use super::Step;
use crate::tools::launch::{PlaceholderValues, fill_template};

/// A tool's name as the model sees it, and its arguments as JSON whose strings have placeholders.
pub type CallTemplate = (&'static str, &'static str);

/// The calls with which a model runs a command or accesses a file in one agent tool.
#[derive(Clone, Copy, Debug)]
pub struct CallTemplates {
    /// Has the placeholder `{command}`.
    pub shell: CallTemplate,
    /// Has `{path}`. `None` if the model reads files only through the shell.
    pub read: Option<CallTemplate>,
    /// Has `{path}`, and the content as `{new}` or, in a patch, as `{added_lines}`.
    pub write: CallTemplate,
    /// Has the placeholders of `write`, and `{old}` or `{removed_lines}`.
    pub edit: CallTemplate,
}

impl CallTemplates {
    pub fn build_shell_call(&self, command: &str) -> Step {
        build_call(self.shell, &[("command", Some(command))])
    }

    pub fn build_read_call(&self, path: &str) -> Option<Step> {
        Some(build_call(self.read?, &[("path", Some(path))]))
    }

    pub fn build_write_call(&self, path: &str, text: &str) -> Step {
        build_change_call(self.write, path, "", text)
    }

    /// `old_text` must consist of whole lines. Some tools require a prior read of `path`.
    pub fn build_edit_call(&self, path: &str, old_text: &str, new_text: &str) -> Step {
        build_change_call(self.edit, path, old_text, new_text)
    }

    pub fn list_tool_names(&self) -> impl Iterator<Item = &'static str> {
        [self.shell, self.write, self.edit].into_iter().chain(self.read).map(|(name, _)| name)
    }
}

fn build_change_call(template: CallTemplate, path: &str, old_text: &str, new_text: &str) -> Step {
    let prefix_lines = |prefix: char, text: &str| -> String {
        text.lines().map(|line| format!("{prefix}{line}\n")).collect()
    };
    let (removed_lines, added_lines) = (prefix_lines('-', old_text), prefix_lines('+', new_text));
    let values = [
        ("path", path),
        ("old", old_text),
        ("new", new_text),
        ("removed_lines", &removed_lines),
        ("added_lines", &added_lines),
    ];
    build_call(template, &values.map(|(name, value)| (name, Some(value))))
}

fn build_call((tool, template): CallTemplate, values: &PlaceholderValues) -> Step {
    let mut arguments = template.parse().expect("a test parses every template");
    fill_strings(&mut arguments, values);
    Step::Call { tool: tool.to_owned(), arguments }
}

fn fill_strings(value: &mut Value, values: &PlaceholderValues) {
    match value {
        Value::String(text) => {
            *text = fill_template(text, values).expect("a test fills every template");
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill_strings(item, values)),
        Value::Object(fields) => fields.values_mut().for_each(|field| fill_strings(field, values)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_inserted_verbatim_into_nested_strings_and_patches() {
        let templates = CallTemplates {
            shell: ("run", r#"{"commands":["{command}"],"login":false}"#),
            read: None,
            write: ("patch", r#""{path}\n{added_lines}""#),
            edit: ("patch", r#""{path}\n{removed_lines}{added_lines}""#),
        };
        let make_call = |tool: &str, arguments| Step::Call { tool: tool.into(), arguments };
        assert_eq!(
            templates.build_shell_call("echo \"{path}\""),
            make_call("run", json!({ "commands": ["echo \"{path}\""], "login": false }))
        );
        assert_eq!(
            templates.build_edit_call("C:\\a", "1\n2", "3\n"),
            make_call("patch", json!("C:\\a\n-1\n-2\n+3\n"))
        );
    }
}
