//! Differential tests against `pwsh`. Each script calls `mark`, a program that logs its arguments.
#![expect(clippy::disallowed_types, clippy::disallowed_methods, reason = "this test runs pwsh")]

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use spine_shell::Dialect;

/// Script templates: `¤` is replaced by a script verbatim, and `§` by the script as one quoted
/// string. PowerShell executes the script in only some of them.
const TEMPLATES: &[&str] = &[
    "¤",
    "true && & { ¤\n}",
    "false || . { ¤\n}",
    "if ($true) { ¤\n}",
    "if ($false) { }\nelseif (1 -eq 2) { }\nelse { ¤\n}",
    "if ($(¤\n)) { }",
    "foreach ($i in 1) { ¤\n}",
    "while ($true) { ¤\nbreak }",
    "do { ¤\n} until ($true)",
    "switch -Regex ('a') { 'a' { ¤\n} }",
    "try { ¤\n} catch [System.Exception] { } finally { }",
    "try { } finally { ¤\n}",
    "function f¶([string]$a = 'b', $c) { ¤\n}; f¶",
    "function unused { ¤\n}",
    "1 | ForEach-Object { ¤\n}",
    "1 | % { ¤\n} |\nOut-Null",
    "1 | Where-Object { ¤\n}",
    "$x = $(¤\n)",
    "$x = @{ a = 1; b = @(¤\n) }",
    "$x = \"a $(¤\n) b\"",
    "$x = $true ? $(¤\n) : 2",
    "[void]'a'.Contains(\"$(¤\n)\")",
    "Invoke-Command -ScriptBlock { ¤\n}",
    "<# ; mark comment #> ¤",
    "echo a#b `\n c; ¤",
    "$x = @'\n$(mark no)\n'@\n¤",
    "$x = @\"\n\"$(mark here)'\n\"@\n¤",
    "Invoke-Expression §",
    "§ | iex",
    "$s = §; iex -Command $S",
    "Set-Content s¶.ps1 §; ./s¶.ps1",
    "Write-Output § # ; mark no",
];

/// Scripts whose only subject is the arguments of `mark`.
const ARGUMENT_SCRIPTS: &[&str] = &[
    "mark a,b --format=c,d -e:f -- -g",
    "mark \"a\"b 'c'd e\"f g\"h i'j''k'",
    "mark \"a`\"b\" \"c\"\"d\" e` f “g h” ‘i’",
    "$v = 'a b'; mark $v $V/c \"${v}d\" e$v '$v' `$v",
    "$l = 'a', 'b'; mark $l \"$l\" @l $l[1]",
    "mark $null $unset '' $(echo a)/b",
    "try { $home = 'a' } catch { }; mark $home ~/b",
    "$env:NAME = 'a'; mark $env:NAME/b",
    "mark (Join-Path a b) (Split-Path a/b/c -Leaf) ('a' + 'b') ('{0}-{1}' -f 'c', 'd')",
    "mark (('a', 'b') -join '/') ([IO.Path]::Combine('c', 'd'))",
    "function g { param($First, $Second) mark $first $second }; g -Sec a b",
    "& 'mark' a; & ('ma' + 'rk') b; mar`k c",
    "Set-Alias other mark; other a",
    "'a', 'b'\n| % { mark $_ }",
    "mark a 2>&1 b > $null",
    "pwsh -NoProfile -c 'mark a; mark' b",
    "pwsh -nop -enc bQBhAHIAawAgAGEA",
    "bash -c 'mark a'",
];

/// Asserts that each of `scripts` calls `mark` with the same arguments in `pwsh` and in the walker.
fn assert_same_commands(scripts: &[String]) {
    let directory = tempfile::tempdir().unwrap();
    let [mark_path, log_path] = ["mark", "log"].map(|name| directory.path().join(name));
    let mark =
        format!("#!/bin/sh\nIFS='|'\nprintf '%s\\n' \"$#|$*\" >> '{}'\n", log_path.display());
    fs_err::write(&mark_path, mark).unwrap();
    fs_err::set_permissions(&mark_path, PermissionsExt::from_mode(0o755)).unwrap();
    let mut driver = String::new();
    for script in scripts {
        driver += &format!(
            "try {{ & {{ iex {} }} }} catch {{ mark error \"$_\" }}; mark END\n",
            quote(script)
        );
    }
    fs_err::write(directory.path().join("driver.ps1"), driver).unwrap();
    let pwsh_directory = std::env::var("SPINE_PWSH_DIRECTORY").unwrap();
    let home = directory.path().canonicalize().unwrap();
    let output = Command::new(format!("{pwsh_directory}/pwsh"))
        .args(["-NoProfile", "-NonInteractive", "-File", "driver.ps1"])
        .env_clear()
        .env("PATH", format!("{}:{pwsh_directory}:/usr/bin:/bin", home.display()))
        .env("HOME", &home)
        .env("POWERSHELL_TELEMETRY_OPTOUT", "1")
        .current_dir(&home)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let log =
        fs_err::read_to_string(log_path).unwrap().replace(home.to_str().unwrap(), "/home/user");
    let logs: Vec<_> = log.split_terminator("1|END\n").collect();
    assert_eq!(logs.len(), scripts.len());
    let mut mismatches = Vec::new();
    for (script, log) in scripts.iter().zip(logs) {
        let commands = crate::windows::extract_commands(Dialect::PowerShell, script).unwrap();
        let calls = commands.iter().filter(|command| command.program() == "mark").map(|command| {
            let words: Vec<_> = command.arguments().iter().map(ToString::to_string).collect();
            format!("{}|{}\n", words.len(), words.join("|"))
        });
        let actual: String = calls.collect();
        if actual != log {
            mismatches.push(format!("{script}\nexpected {log:?}, actual {actual:?}"));
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n\n"));
}

fn quote(script: &str) -> String {
    format!("'{}'", script.replace('\'', "''").replace('‘', "‘‘").replace('’', "’’"))
}

/// Inserts `script` into `template`. `level` makes the names of functions and files unique.
fn fill_template(script: &str, template: &str, level: usize) -> String {
    template.replace('¶', &level.to_string()).replace('¤', script).replace('§', &quote(script))
}

#[test]
#[ignore = "needs pwsh; run scripts/powershell-tests"]
fn extracted_commands_match_pwsh() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut scripts: Vec<_> =
        TEMPLATES.iter().map(|template| fill_template("mark a", template, 0)).collect();
    scripts.extend((0..300).map(|_| {
        (0..3).fold("mark a".to_owned(), |script, level| {
            fill_template(&script, TEMPLATES[rng.usize(..TEMPLATES.len())], level)
        })
    }));
    assert_same_commands(&scripts);
}

#[test]
#[ignore = "needs pwsh; run scripts/powershell-tests"]
fn arguments_match_pwsh() {
    assert_same_commands(&ARGUMENT_SCRIPTS.iter().map(ToString::to_string).collect::<Vec<_>>());
}
