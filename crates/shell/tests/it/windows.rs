//! The translation of PowerShell and cmd scripts, and their limits.

use std::path::Path;

use spine_shell::Dialect::{Cmd, PowerShell};
use spine_shell::{Command, Dialect, MAX_SCRIPT_BYTES, TooComplexError};

pub(crate) fn extract_commands(
    dialect: Dialect,
    text: &str,
) -> Result<Vec<Command>, TooComplexError> {
    spine_shell::extract_commands_as(dialect, text, Path::new("/repo"), &[("HOME", "/home/user")])
}

#[track_caller]
fn assert_translations(dialect: Dialect, cases: &[(&str, &str)]) {
    let format_command = |command: &Command| {
        let targets: String =
            command.write_targets().map(|target| format!(" > {target}")).collect();
        format!("{command}{targets}").trim().to_owned()
    };
    for (text, expected) in cases {
        let commands: Vec<_> =
            extract_commands(dialect, text).unwrap().iter().map(format_command).collect();
        assert_eq!(commands.join("; "), *expected, "{text}");
    }
}

#[test]
fn cmdlets_become_posix_commands() {
    assert_translations(
        PowerShell,
        &[
            (r"ri a\b, ~\c -r -fo", "rm -r -- a/b /home/user/c"),
            (r"Remove-Item -LiteralPath C:\a", "rm -- /mnt/c/a"),
            ("Set-Content -Value text a", "cat > a"),
            ("'text' | Out-File a -Append", "cat > a"),
            ("git log > a 2>$null", "> a > /dev/null; git log"),
            ("Copy-Item -Destination b a", "cp -- a b"),
            (r"Rename-Item a\b c", "mv -- a/b a/c"),
            ("New-Item a -ItemType Directory", "mkdir -p -- a"),
            ("gc a -Tail 3", "cat a"),
            ("gci a -File | ri", "find a -mindepth 1 -maxdepth 1 -type f; rm -- …"),
            ("$HOME = 'a'; rm -rf $home", "rm -rf /home/user"),
        ],
    );
}

#[test]
fn untranslated_powershell_stays_visible() {
    assert_translations(
        PowerShell,
        &[
            ("Compress-Archive a b", "compress-archive a b"),
            ("[Some.Type]::Write('a')", "[some.type]::write a"),
            ("$stream.Flush()", ".flush()"),
            ("$file.IsReadOnly = $true", "…"),
            ("& $program a", "… a"),
            ("iex $text", "…"),
            (r".\build.ps1", "./build.ps1"),
            ("Set-Content Env:A b", "set-content Env:A b"),
        ],
    );
}

#[test]
fn cmd_builtins_become_posix_commands() {
    assert_translations(
        Cmd,
        &[
            (r#"RD /S/Q "a b\c""#, "rm -r -- 'a b/c'"),
            (r"del /s a\*.log", "find a -type f -iname *.log -delete"),
            ("copy /y a b && move b c", "cp -- a b; mv -- b c"),
            ("type a 2>nul >b", "> /dev/null > b; cat a"),
            ("set A=b\nNPM.cmd run %a%", "npm run b"),
            ("mklink a b", "mklink a b"),
        ],
    );
}

#[test]
fn deep_nesting_is_rejected_before_stack_overflow() {
    let powershell_tokens = [
        "(", "$(", "{", "& {", "\"$(", "@{a=", "$a[", "$a.b(", "$a=", "if (", "try {", "return ",
        "iex (",
    ];
    let cmd_tokens = ["(", "if a==a ", "for %a in (b) do ", "call ", "cmd /c ", "start "];
    for (dialect, tokens) in [(PowerShell, &powershell_tokens[..]), (Cmd, &cmd_tokens)] {
        for token in tokens {
            let error = extract_commands(dialect, &token.repeat(500)).err();
            assert_eq!(error, Some(TooComplexError::Depth), "{token}");
        }
    }
}

#[test]
fn exponential_expansion_is_rejected() {
    for (dialect, text) in [
        (PowerShell, format!("$a = 'x'; {}", "$a += $a; ".repeat(60))),
        (PowerShell, format!("$a = 'x'; {}", "$a = $a, $a; ".repeat(60))),
        (Cmd, format!("set a=x\n{}", "set a=%a%%a%\n".repeat(60))),
    ] {
        assert_eq!(
            extract_commands(dialect, &text).err(),
            Some(TooComplexError::Expansion),
            "{text}"
        );
    }
}

#[test]
fn long_scripts_stay_within_budget() {
    for dialect in [PowerShell, Cmd] {
        for line in ["make test && ", "type a | ", "word ", "echo \"a\" >> log\n"] {
            let text = format!("{}a\nlast", line.repeat(MAX_SCRIPT_BYTES / 32 / line.len()));
            let commands = extract_commands(dialect, &text).unwrap();
            assert_eq!(commands.last().unwrap().program(), "last", "{line}");
        }
    }
}

#[test]
fn random_text_never_panics_or_hides_earlier_commands() {
    let fragments: Vec<_> =
        "( ) { } [ ] @ $ $a ' \" ` ^ % ! , ; | & > < # . :: = - -r --% \\ / * ~ é “ – 1 if else \
        for foreach in do switch param function set call start cmd /c pwsh wsl ri gci del C: @' '@"
            .split(' ')
            .chain([" ", " ", " ", "\n", "\r\n"])
            .collect();
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..10_000 {
        let text: String =
            (0..rng.usize(..14)).map(|_| fragments[rng.usize(..fragments.len())]).collect();
        for dialect in [PowerShell, Cmd] {
            let commands = extract_commands(dialect, &format!("first\n{text}")).unwrap();
            assert_eq!(commands[0].program(), "first", "{text}");
        }
    }
}
