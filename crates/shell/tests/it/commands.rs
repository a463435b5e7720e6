use crate::parse_commands;

/// Asserts that each script in `cases` yields the expected `rm` calls.
#[track_caller]
fn assert_rm_calls(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let parsed_commands = parse_commands(text);
        let calls = parsed_commands
            .iter()
            .filter(|command| command.program() == "rm")
            .map(ToString::to_string);
        assert_eq!(calls.collect::<Vec<_>>().join("; "), *expected, "{text}");
    }
}

#[test]
fn word_expansion_matches_bash() {
    assert_rm_calls(&[
        (r#"\rm 'a b' "c"d $'\x65' ~ ~/f "~""#, "rm 'a b' cd e /home/user /home/user/f ~"),
        ("rm /{a,b{1..2}}/c {x} {y", "rm /a/c /b1/c /b2/c {x} {y"),
        ("a='x y'; rm $a \"$a\" ${b:-z} ${a% *} $(date)", "rm x y 'x y' z x …"),
        ("a=(x 'y z'); a+=(w); rm \"${a[@]}\" ${a[2]}", "rm x 'y z' w w"),
        ("for f in a b; do rm $f; done", "rm a; rm b"),
        ("f() { rm \"$2\"; }; g() { rm never; }; f a b", "rm b"),
        ("a=1; (a=2); a=3 true; rm $a", "rm 1"),
        ("cd /a/b; rm $(dirname \"$(pwd)\") `echo c`", "rm /a c"),
        ("printf '%s\\n' a b | while read -r f; do rm $f; done", "rm a; rm b"),
    ]);
}

#[test]
fn variable_keeps_values_from_all_branches() {
    assert_rm_calls(&[
        ("if x; then d=a; elif y; then d=b; else d=c; fi; rm $d", "rm c; rm a; rm b"),
        ("d=old; case $1 in x) d=a;; *) d=b;; esac; rm $d", "rm b; rm a"),
        ("d=old; if x; then d=a; else rm $d; fi", "rm old"),
        ("d=old; x && d=a; e=$(echo $d)/f; rm $e", "rm a/f; rm old/f"),
        ("x && d=a || d=b; echo $d | xargs rm", "rm b; rm a"),
        ("x && d=a || d=b; for f in $d; do rm $f; done", "rm b; rm a"),
        ("d=old; x && d=a && rm $d", "rm a"),
        ("d=old; x && d=a || exit; rm $d", "rm a"),
        ("d=old; if x; then d=a; else exit 1; fi; rm $d", "rm a"),
        ("d=; if [ -z $d ]; then d=a; fi; rm $d", "rm a"),
        ("x && d=a || d=b; d=c; rm $d", "rm c"),
        ("if x; then cd a; else cd b; fi; rm $PWD", "rm /repo/a; rm /repo/b"),
    ]);
    assert!(parse_commands("for f in {a..z}{1..3}; do x && all=$all,$f; done").len() < 100);
}

#[test]
fn wrapped_commands_are_extracted() {
    assert_rm_calls(&[
        ("sudo -u root env A=1 timeout -s KILL 5 nice -n 3 rm a", "rm a"),
        ("bash -euo pipefail -c 'rm \"$1\"' sh a", "rm a"),
        ("echo a b | xargs rm; echo c | xargs -I{} sh -c 'rm {}/d'", "rm a b; rm c/d"),
        ("find . -exec rm {} +", "rm …"),
        ("cat <<E | sudo sh\nrm a\nE", "rm a"),
        ("echo 'rm a' > s.sh; chmod +x s.sh; ./s.sh", "rm a"),
        ("su - root -c 'rm a'; env -S 'rm b'; uv run --with x rm c", "rm a; rm b; rm c"),
        ("git -c alias.x='!rm a' x b", "rm a b"),
        ("command -v rm; bash -n -c 'rm a'; ssh host rm a; echo rm a", ""),
    ]);
}

#[test]
fn package_runner_commands_are_extracted() {
    let format_last_command = |text: &str| parse_commands(text).last().unwrap().to_string();
    for runner in [
        "npx -y tool@1.2",
        "npm exec -- tool",
        "pnpm tool",
        "pnpm -w --filter web exec tool",
        "pnpm dlx tool@latest",
        "corepack pnpm@9 tool",
        "yarn tool",
        "yarn run -T tool",
        "yarn workspace web tool",
        "bun run --bun tool",
        "bun x tool",
        "uvx --from other tool",
        "uv tool run tool@1",
        "uv run --with a tool",
        "pipx run tool==1",
        "cargo run -q --bin tool --",
        "mise x node@22 -- tool",
    ] {
        assert_eq!(format_last_command(&format!("{runner} a -b")), "tool a -b", "{runner}");
    }
    assert_eq!(format_last_command("npx @scope/tool@1"), "@scope/tool");
    for text in ["pnpm rm -r a", "yarn workspace web add a", "bun install a", "cargo run -- rm a"] {
        assert_eq!(format_last_command(text), text);
    }
}

#[test]
fn multiplexer_and_scheduler_commands_are_extracted() {
    assert_rm_calls(&[
        ("tmux new -d -s a 'x; rm a'; tmux neww sh -c 'rm b'", "rm a; rm b"),
        ("tmux send-keys -t a C-c 'rm a' Enter", "rm a"),
        ("screen -dmS a rm a; echo rm b | at now + 1 hour", "rm a; rm b"),
        ("concurrently -n 'rm,b' 'rm a' 'rm b'", "rm a; rm b"),
        ("tmux kill-session -t rm; screen -r rm", ""),
    ]);
}

#[test]
fn remote_commands_are_listed_separately() {
    for text in [
        "docker compose -f a.yml exec -T -e A=1 db rm a",
        "docker run --rm -v b:/b alpine sh -c 'rm a'",
        "kubectl -n b exec deploy/c -c d -- rm a",
        "ssh -p 22 host 'cd b; rm a'",
        "ssh host <<E\nrm a\nE",
    ] {
        let [wrapper] = &parse_commands(text)[..] else { panic!("{text}") };
        let last_command = wrapper.remote_commands.last().unwrap();
        assert_eq!(
            (last_command.to_string().as_str(), &last_command.cwd),
            ("rm a", &None),
            "{text}"
        );
    }
}

#[test]
fn command_records_cwd_env_and_redirects() {
    let parsed_commands = parse_commands(
        "export A=1; cd ../tmp && B=2 git -C x -c a.B=c commit -F - >log <<E\nhi $A\nE",
    );
    let command = parsed_commands.last().unwrap();
    let git = command.as_git_call().unwrap();
    assert_eq!((git.subcommand, git.cwd.as_deref()), ("commit", Some("/tmp/x".as_ref())));
    assert_eq!(git.get_config("a.b").unwrap(), "c");
    assert_eq!(command.get_variable("A").unwrap(), "1");
    assert_eq!(command.get_variable("B").unwrap(), "2");
    assert_eq!(command.input.as_deref().unwrap(), "hi 1\n");
    assert_eq!(command.write_targets().next().unwrap(), "log");
    assert!(command.is_captured);
}

#[test]
fn only_unquoted_wildcards_are_active() {
    assert_eq!(parse_commands("rm '*'/*")[0].words[1].to_pattern(), r"\*/*");
}

#[test]
fn unknown_output_records_source_index() {
    let parsed_commands = parse_commands("ls -A | xargs rm");
    assert_eq!(parsed_commands[parsed_commands[2].words[1].source().unwrap()].program(), "ls");
}
