//! The PowerShell equivalent of the POSIX hook command.
//!
//! It uses only the syntax of Windows PowerShell 5.1, and contains no `$NAME`, which some tools
//! expand or reject.

use super::HookConfig;
use super::command::{DISABLE_VARIABLE, FallbackReplies, NATIVE_BINARY_DIRECTORY};
use crate::hook::Stage;
use crate::tools::Hooks;
use crate::tools::protocol::Reply;

impl HookConfig<'_> {
    pub fn build_powershell_command(&self, hooks: &Hooks, stage: Stage) -> String {
        let invocation = format!(
            "Set-Item Env:PATH ((Convert-Path ~) + '{}' + [IO.Path]::PathSeparator + (Get-Content Env:PATH)); {}",
            NATIVE_BINARY_DIRECTORY.trim_start_matches('~'),
            self.format_invocation(stage)
        );
        let forward_exit_code =
            |code| format!("if ((Get-Variable LASTEXITCODE).Value -eq {code}) {{ exit {code} }}");
        match stage {
            Stage::PreTool => {}
            Stage::PreCompact => {
                return format!(
                    "try {{ {invocation}; {} }} catch {{}}; exit 0",
                    forward_exit_code(2)
                );
            }
            _ => return format!("try {{ {invocation} }} catch {{}}; exit 0"),
        }

        let FallbackReplies { on_crash, on_missing, on_missing_exempt } =
            self.build_fallback_replies(hooks);
        let mut try_statements = vec![invocation, forward_exit_code(0)];
        try_statements
            .extend((on_crash.exit_code != 0).then(|| forward_exit_code(on_crash.exit_code)));
        try_statements.push(render_reply(&on_crash));
        let exemption = on_missing_exempt.map(|reply| {
            let cloud_condition = self.tool.variables.cloud.map(|name| format!(" -or (Test-Path Env:{name})"));
            format!(
                "if ([Environment]::GetEnvironmentVariable('{DISABLE_VARIABLE}') -eq 'off'{}) {{ {} }}; ",
                cloud_condition.unwrap_or_default(),
                render_reply(&reply)
            )
        });
        format!(
            "try {{ {} }} catch {{ {}{} }}",
            try_statements.join("; "),
            exemption.unwrap_or_default(),
            render_reply(&on_missing)
        )
    }
}

/// Returns statements that print `reply` and exit with its code.
fn render_reply(reply: &Reply) -> String {
    let streams = [("Out", &reply.stdout), ("Error", &reply.stderr)];
    let statements = streams
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(stream, text)| format!("[Console]::{stream}.Write({}); ", quote_string(text)));
    format!("{}exit {}", statements.collect::<String>(), reply.exit_code)
}

/// Returns an expression whose value is `text`. A line break would end the POSIX comment that
/// contains the expression, and PowerShell treats typographic quotes as quotes.
fn quote_string(text: &str) -> String {
    let escape_character = |character: char| match character {
        '\'' | '\u{2018}'..='\u{201b}' | '$' | '\n' | '\r' => {
            format!("' + [char]{} + '", u32::from(character))
        }
        _ => character.to_string(),
    };
    format!("'{}'", text.chars().map(escape_character).collect::<String>())
}
