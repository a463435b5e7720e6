//! Differential tests against bash. Each script calls `mark`, a program that logs its arguments.
#![expect(clippy::disallowed_types, reason = "this test runs bash")]

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

/// Script templates: `@` is replaced by a script verbatim, and `§` by the script as one quoted
/// word. Bash executes the script in only some of them.
const TEMPLATES: &[&str] = &[
    "@",
    "true && @",
    "false || @",
    "! { @\n}",
    ":; time { @\n}",
    "( @\n)",
    "( (@\n) )",
    "{ @\n} 2>&1",
    "{ @\n} | cat",
    "{ @\n} &\nwait",
    "if true; then @\nfi",
    "if false; then :; elif @\nthen :; fi",
    "for i in 1; do @\ndone",
    "for ((i = 0; i < 1; i++)) do @\ndone",
    "while :; do @\nbreak; done",
    "case a in b) ;; (a|c) @\n;; esac",
    "case a in a) : ;& b) @\nesac",
    "f() { @\n}; f",
    "function g { @\n}\ng",
    "h() ( @\n); h",
    "unused() { @\n}",
    ": $( @\n)",
    ": \"a $( @\n) b\"",
    "x=$( @\n)",
    "x=(a \"$( @\n)\")",
    ": ${no:-$( @\n)}",
    ": \"${no:-'$(mark quoted)'}\"; @",
    ": ${HOME#$( @\n)}",
    ": $(( 1 $( { @\n} >&2) ))",
    "[[ -n $( @\n) ]]",
    "case $( @\n) in *) ;; esac",
    "cat <( @\n)",
    "cat <<< \"$( @\n)\"",
    ": $(case a in a) @\n;; esac)",
    ": $(# it's )\n@\n)",
    "echo $((1 << 2)); @",
    "cat <<A%\n  $( @\n)\nA%",
    "cat <<'B%'\n$( @\n)\nB%",
    "cat <<C%; {\nit's\nC%\n@\n}",
    "cat <<-\\D% | cat\n\t)'\n\tD%\n@",
    "bash <<'E%'\n@\nE%",
    "cat <<\"F%\" | bash\n@\nF%",
    ": \"$(cat <<'G%'\n1) don't\nG%\n)\"; @",
    "cat <<H%\na\\\nH%\nH%\n@",
    "echo a#b; @",
    ": \\\n; @",
    "eval §",
    "bash -c §",
    "env A=1 bash -ec §",
    "timeout 9 bash -c §",
    "bash <<< §",
    "echo § | bash",
    "printf '%s\\n' § | bash -s",
    "s=§; eval \"$s\"",
    "echo x | xargs bash -c §",
    "(trap § EXIT)",
    "echo § > s%; . ./s%",
    "source <(echo §)",
    "command bash -c §",
    "echo §",
    ": § # $(mark no)",
    "bash -n -c §",
    "s=§",
    "echo \"\\$(mark no) \\`mark no\\`\"; @",
    ": `mark tick`; @",
    "grep -e § /dev/null; :",
];

/// Fragments from which random words are built.
const WORD_FRAGMENTS: &[&str] = &[
    " ",
    " ",
    " ",
    "a",
    "é",
    "/",
    "''",
    "\"\"",
    "'b  c'",
    "\"d $v\"",
    "\\ ",
    "\\$v",
    "\"\\a\\\"\"",
    "${v}",
    "\"$v\"",
    "${e}",
    "\"$e\"",
    "${e:-x y}",
    "\"${no-z}\"",
    "${v:+w}",
    "${p%/*}",
    "${p##*/}",
    "${p/b/X}",
    "$'\\x41\\t'",
    "{1,2}",
    "{,k}",
    "{a..c}",
    "{x}",
    "{m,{n,o}}",
    "\"${l[@]}\"",
    "${l[1]}",
    "\"${l[*]}\"",
    "$(echo q r)",
    "\"$(echo s)\"",
    "`echo t`",
    " ~/",
    "\\\n",
    "=",
];

/// The working directory, and the number of scripts that bash has rejected.
struct BashRunner(tempfile::TempDir, std::cell::Cell<usize>);

impl BashRunner {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let mark_path = directory.path().join("mark");
        fs_err::write(&mark_path, "#!/bin/sh\nIFS='|'; printf '%s\\n' \"$#|$*\" >> \"$0.log\"\n")
            .unwrap();
        fs_err::set_permissions(&mark_path, PermissionsExt::from_mode(0o755)).unwrap();
        Self(directory, 0.into())
    }

    #[track_caller]
    fn assert_same_commands(&self, text: &str) {
        let log_path = self.0.path().join("mark.log");
        fs_err::write(&log_path, "").unwrap();
        let mut bash = Command::new("bash");
        bash.args(["-c", text]).current_dir(self.0.path()).stdin(Stdio::null()).env_clear();
        bash.env("PATH", format!("{}:/usr/bin:/bin", self.0.path().display()));
        let output = bash.env("HOME", "/home/user").output().unwrap();
        let mut expected: Vec<_> =
            fs_err::read_to_string(log_path).unwrap().lines().map(String::from).collect();

        let commands = crate::parse_commands(text);
        let mark_invocations =
            commands.iter().filter(|command| command.program() == "mark").map(|command| {
                let words: Vec<_> = command.arguments().iter().map(ToString::to_string).collect();
                format!("{}|{}", words.len(), words.join("|"))
            });
        let mut actual: Vec<_> = mark_invocations.collect();
        expected.sort();
        actual.sort();
        let stderr = String::from_utf8_lossy(&output.stderr);
        // Bash fails to parse a few valid nestings, such as `case` inside arithmetic, and then runs
        // fewer commands.
        if stderr.contains("syntax error") || stderr.contains("unexpected EOF") {
            actual.retain(|invocation| expected.contains(invocation));
            self.1.set(self.1.get() + 1);
        }
        assert_eq!(actual, expected, "{text}\n{stderr}");
        assert!(
            self.1.get() < 25,
            "bash rejected 25 or more scripts, so the comparison is not meaningful"
        );
    }
}

/// Inserts `script` into `template`. `level` makes the names of nested heredocs and files unique.
fn fill_template(script: &str, template: &str, level: usize) -> String {
    let template = ["A", "B", "C", "D", "E", "F", "G", "H", "s"]
        .iter()
        .fold(template.to_owned(), |template, name| {
            template.replace(&format!("{name}%"), &format!("{name}{level}"))
        });
    let quoted_script = format!("'{}'", script.replace('\'', r"'\''"));
    template.replace('@', script).replace('§', &quoted_script)
}

#[test]
fn extracted_commands_match_bash() {
    let (bash, mut rng) = (BashRunner::new(), fastrand::Rng::with_seed(1));
    for template in TEMPLATES {
        bash.assert_same_commands(&fill_template("mark a", template, 0));
    }
    for _ in 0..500 {
        let templates = rng.choose_multiple(TEMPLATES, 3);
        let templates = templates.iter().enumerate().cycle().skip(rng.usize(..3)).take(3);
        bash.assert_same_commands(
            &templates.fold("mark a".to_owned(), |script, (level, template)| {
                fill_template(&script, template, level)
            }),
        );
    }
}

#[test]
fn expanded_words_match_bash() {
    let (bash, mut rng) = (BashRunner::new(), fastrand::Rng::with_seed(2));
    for _ in 0..60 {
        let mut generate_line = || {
            (0..6).map(|_| WORD_FRAGMENTS[rng.usize(..WORD_FRAGMENTS.len())]).collect::<String>()
        };
        let calls: String = (0..10).map(|_| format!("mark {} ;\n", generate_line())).collect();
        bash.assert_same_commands(&format!("v=' f  g'; e=; p=/a/b/c; l=(h 'i j')\n{calls}"));
    }
}
