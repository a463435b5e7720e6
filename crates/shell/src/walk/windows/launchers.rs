//! `pwsh`, `cmd` and `wsl`, which run a script given on their command line.

use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{join_command_line, normalize_path};
use crate::budget::Result;
use crate::walk::Walker;
use crate::{Command, Syntax, Word};

/// The options of `pwsh` that take a value, each with its shortest abbreviation.
#[rustfmt::skip]
const POWERSHELL_VALUE_OPTIONS: &[(&str, &str)] = &[
    ("command", "c"), ("commandwithargs", "commandw"), ("cwa", "cwa"), ("file", "f"),
    ("encodedcommand", "e"), ("ec", "ec"), ("workingdirectory", "wo"), ("wd", "wd"),
    ("executionpolicy", "ex"), ("ep", "ep"), ("windowstyle", "w"), ("inputformat", "inp"),
    ("if", "if"), ("outputformat", "o"), ("of", "of"), ("configurationname", "config"),
    ("configurationfile", "configurationf"), ("settingsfile", "settings"), ("version", "v"),
    ("custompipename", "cus"), ("psconsolefile", "psc"),
];
const WSL_SYNTAX: Syntax =
    Syntax::with_leading_options("-d -u --distribution --distribution-id --user --cd --shell-type");
/// The options with which `wsl` runs no command.
const WSL_MANAGEMENT_OPTIONS: &str = "-l -s -t --list --status --shutdown --terminate --install \
    --unregister --update --export --import --set-default --set-version --mount --unmount --manage";

impl Walker<'_> {
    /// Lists the commands that the Windows program `command` runs, or is equivalent to. Returns
    /// `false` if there are none.
    pub(in crate::walk) fn walk_windows_program(&mut self, command: &Command) -> Result<bool> {
        let file_name = command.program().rsplit('\\').next().unwrap_or_default().to_lowercase();
        match file_name.trim_end_matches(".exe") {
            name @ ("pwsh" | "pwsh-preview" | "powershell") => {
                self.walk_powershell_invocation(command, name == "powershell")
            }
            "cmd" => self.walk_cmd_invocation(command),
            "wsl" => self.walk_wsl_invocation(command),
            name => self.walk_windows_utility(name, command),
        }
    }

    /// Walks the script of `pwsh`. The first operand is a file, or a command if
    /// `is_windows_powershell`.
    fn walk_powershell_invocation(
        &mut self,
        command: &Command,
        is_windows_powershell: bool,
    ) -> Result<bool> {
        let (mut process, mut rest) = (command.create_child(Vec::new()), command.arguments());
        let script = loop {
            let Some((argument, remainder)) = rest.split_first() else { break None };
            let text = argument.as_str().to_lowercase();
            let name = text.trim_start_matches(['-', '/', '–']);
            let is_option = name.len() < text.len() && !name.contains(['/', '.']);
            let full_name = POWERSHELL_VALUE_OPTIONS.iter().find(|(full_name, prefix)| {
                full_name.starts_with(name) && name.starts_with(prefix)
            });
            let (option, values) = match full_name {
                _ if !is_option => (if is_windows_powershell { "command" } else { "file" }, rest),
                Some((full_name, _)) => (*full_name, remainder),
                None => {
                    rest = remainder;
                    continue;
                }
            };
            let Some((value, remainder)) = values.split_first() else { return Ok(false) };
            match option {
                "command" | "file" if value == "-" => break None,
                "command" => break Some(Word::join(values, " ")),
                "commandwithargs" | "cwa" => break Some(value.clone()),
                "encodedcommand" | "ec" => break decode_command(value).or(Some(Word::unknown())),
                "file" => match self.read_written_file(&process, &normalize_path(value))? {
                    None => return Ok(false),
                    script => break script,
                },
                "workingdirectory" | "wd" => {
                    process.cwd = command.resolve_path(&normalize_path(value)).map(Rc::from);
                }
                _ => {}
            }
            rest = remainder;
        };
        let Some(script) = script.or_else(|| command.input.as_deref().cloned()) else {
            return Ok(false);
        };
        self.walk_in_new_process(&process, &script, Self::walk_powershell_session)?;
        Ok(true)
    }

    fn walk_cmd_invocation(&mut self, command: &Command) -> Result<bool> {
        let script = find_cmd_script(command.arguments());
        let Some(script) = script.or_else(|| command.input.as_deref().cloned()) else {
            return Ok(false);
        };
        self.walk_in_new_process(command, &script, Self::walk_cmd_script)?;
        Ok(true)
    }

    fn walk_wsl_invocation(&mut self, command: &Command) -> Result<bool> {
        let (mut process, mut arguments) = (command.create_child(Vec::new()), command.arguments());
        let home = Word::literal(self.environment.get_variable("HOME").unwrap_or("/root".into()));
        let is_home = |word: &Word| word == "~" || word.as_str() == home.as_str();
        let first_directory = arguments.first().filter(|word| is_home(word));
        arguments = &arguments[usize::from(first_directory.is_some())..];
        let parsed_args = WSL_SYNTAX.parse(arguments);
        if parsed_args.has_option(WSL_MANAGEMENT_OPTIONS) {
            return Ok(false);
        }
        if let Some(directory) = parsed_args.get_value("--cd").or(first_directory) {
            let directory = normalize_path(directory).replace("~", &home);
            process.cwd = command.resolve_path(&directory).map(Rc::from);
        }
        let script = match parsed_args.rest {
            [] => command.input.as_deref().cloned(),
            words if parsed_args.has_option("-e --exec") => {
                process.words = words.to_vec();
                return self.walk_in_subshell(|walker| walker.walk_command(process)).map(|()| true);
            }
            [script] => Some(script.clone()),
            words => Some(join_command_line(words)),
        };
        let Some(script) = script else { return Ok(false) };
        self.walk_in_new_shell(&process, &script, &[]).map(|()| true)
    }
}

/// Decodes the value of `-EncodedCommand`: UTF-16LE text in Base64.
fn decode_command(value: &Word) -> Option<Word> {
    let bytes = BASE64_STANDARD.decode(value.as_str().replace(char::is_whitespace, "")).ok()?;
    let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
    Some(Word::literal(String::from_utf16_lossy(&units)))
}

/// Returns the script after `/c` or `/k` in the `arguments` of `cmd`.
fn find_cmd_script(arguments: &[Word]) -> Option<Word> {
    let line = join_command_line(arguments);
    let is_script_option = |pair: &[u8]| matches!(pair, [b'/', b'c' | b'C' | b'k' | b'K']);
    let start = line.as_str().as_bytes().windows(2).position(is_script_option)? + 2;
    let text = line.as_str()[start..].trim_start();
    let script = line.slice(line.as_str().len() - text.len()..line.as_str().len());
    // `cmd` removes a leading quote and the last quote, unless they enclose a program's path.
    let Some((quoted_text, suffix)) = text.strip_prefix('"').and_then(|rest| rest.rsplit_once('"'))
    else {
        return Some(script);
    };
    let is_program_path = quoted_text.get(1..3) == Some(r":\")
        && !quoted_text.contains(['"', '&', '|'])
        && [".exe", ".bat", ".cmd"].iter().any(|extension| quoted_text.ends_with(extension));
    if is_program_path {
        return Some(script);
    }
    let suffix = script.slice(text.len() - suffix.len()..text.len());
    Some(Word::join([&script.slice(1..1 + quoted_text.len()), &suffix], ""))
}
