mod context_limits;
mod conventions;
mod executables;
mod gate;
mod protection;
mod session_gates;
mod setup;
mod trust;
mod worktree;

use serde_json::{Value, json};

use crate::support::{CommandOutput, SPINE, Sandbox};

/// Creates a repository with `lines` in its `[policies]` table.
fn create_project_with_policies(lines: &str) -> Sandbox {
    Sandbox::with_config(&format!("[policies]\n{lines}\n"))
}

impl Sandbox {
    fn grant_trust(&self) -> &Self {
        self.run_spine(["trust", "--yes"]).assert_success();
        self
    }

    fn run_hook_with_arguments(&self, arguments: &[&str], mut payload: Value) -> CommandOutput {
        payload["cwd"] = json!(self.dir);
        self.run(self.build_command(SPINE).arg("hook").args(arguments), payload.to_string())
    }

    fn send_turn_end(&self, message: &str) -> CommandOutput {
        self.run_hook("turn-end", json!({ "last_assistant_message": message }))
    }

    fn send_after_shell(&self, command: &str, output: &str) -> CommandOutput {
        let (input, response) = (json!({ "command": command }), json!({ "stdout": output }));
        self.run_hook(
            "post-tool",
            json!({ "tool_name": "Bash", "tool_input": input, "tool_response": response }),
        )
    }

    fn send_after_write(&self, path: &str) -> CommandOutput {
        let input = json!({ "file_path": path, "content": "" });
        self.run_hook("post-tool", json!({ "tool_name": "Write", "tool_input": input }))
    }

    #[track_caller]
    fn assert_allowed(&self, command: &str) {
        assert_eq!(self.run_shell_hook(command).assert_success().stdout, "", "{command}");
    }

    #[track_caller]
    fn assert_denied(&self, command: &str) -> String {
        self.run_shell_hook(command)
            .get_denial_reason()
            .unwrap_or_else(|| panic!("expected a denial of `{command}`"))
    }
}
