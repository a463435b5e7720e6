use crate::support::Sandbox;

const POLICY_SCRIPT_PATH: &str = ".agents/hooks/policies/own.sh";

fn create_project_with_policy_script(script: &str) -> Sandbox {
    let sandbox = Sandbox::with_config("");
    sandbox.write_executable(POLICY_SCRIPT_PATH, &format!("#!/bin/sh\n{script}\n"));
    sandbox
}

#[test]
fn script_without_shebang_is_enforced() {
    let sandbox = Sandbox::with_config("");
    sandbox.write_executable(POLICY_SCRIPT_PATH, "echo no >&2; exit 2\n");
    assert_eq!(sandbox.assert_denied("ls"), "no");
}

#[test]
fn script_receives_environment_for_each_event() {
    let sandbox = create_project_with_policy_script(
        r#"echo "$AGENT_EVENT|$AGENT_TOOL|$AGENT_COMMAND|$AGENT_FILES|$AGENT_PROJECT_DIR|$AGENT_CWD" >&2; exit 2"#,
    );
    let (root, subdirectory) = (sandbox.dir.display(), sandbox.with_directory("sub"));
    let expected_directories = format!("{root}|{root}/sub");
    assert_eq!(
        subdirectory.assert_denied("echo '$(a)'"),
        format!("pre-tool:bash|claude-code|echo '$(a)'||{expected_directories}")
    );
    assert_eq!(
        subdirectory.send_after_write("a.rs").get_additional_context().unwrap(),
        format!("post-edit|claude-code||{root}/sub/a.rs|{expected_directories}")
    );
    assert_eq!(
        subdirectory.send_turn_end("").get_denial_reason().unwrap(),
        format!("turn-end|claude-code|||{expected_directories}")
    );
}

#[test]
fn only_exit_code_2_blocks() {
    create_project_with_policy_script("echo chatter; exit 0").assert_allowed("ls");
    assert_eq!(
        create_project_with_policy_script("exit 2").assert_denied("ls"),
        format!("Blocked by {POLICY_SCRIPT_PATH}.")
    );
    let output = create_project_with_policy_script("echo oops >&2; exit 1").run_shell_hook("ls");
    assert_eq!(
        output.get_system_message().unwrap(),
        format!("Spine: {POLICY_SCRIPT_PATH} is not enforced: it exited with 1. oops")
    );
    assert_eq!(output.get_denial_reason(), None);
}

#[test]
fn spawn_failure_reports_cause() {
    let get_notice = |create_script: &dyn Fn(&Sandbox) -> &Sandbox| {
        create_script(&Sandbox::with_config("")).run_shell_hook("ls").get_system_message().unwrap()
    };
    insta::assert_snapshot!(get_notice(&|sandbox| sandbox.write(POLICY_SCRIPT_PATH, "#!/bin/sh\n")), @"Spine: .agents/hooks/policies/own.sh is not enforced: it is not executable; run `chmod +x` on it.");
    insta::assert_snapshot!(get_notice(&|sandbox| sandbox.write_executable(POLICY_SCRIPT_PATH, "#!/bin/sh\r\n")), @"Spine: .agents/hooks/policies/own.sh is not enforced: it has CRLF line endings; save it with LF.");
    insta::assert_snapshot!(get_notice(&|sandbox| sandbox.write_executable(POLICY_SCRIPT_PATH, "\u{feff}#!/bin/sh\n")), @"Spine: .agents/hooks/policies/own.sh is not enforced: it starts with a byte-order mark; save it without one.");
    insta::assert_snapshot!(get_notice(&|sandbox| sandbox.write(POLICY_SCRIPT_PATH, "\u{feff}#!/bin/sh\n")), @"Spine: .agents/hooks/policies/own.sh is not enforced: it is not executable; run `chmod +x` on it.");
    insta::assert_snapshot!(get_notice(&|sandbox| sandbox.create_symlink(POLICY_SCRIPT_PATH, "/bin/true")), @"Spine: .agents/hooks/policies/own.sh is not enforced: it is a symlink to a path outside the repository.");
}

#[test]
fn command_over_environment_size_limit_is_denied() {
    let denial = create_project_with_policy_script("exit 0")
        .assert_denied(&format!("echo {}", "a".repeat(200_000)));
    insta::assert_snapshot!(denial, @"Spine could not check this call, so it is blocked: executables: a command of over 127 KiB, or with a NUL byte, cannot be passed to .agents/hooks/policies; split it. Tell the user.");
}

#[test]
fn modified_script_or_helper_requires_approval() {
    let sandbox = create_project_with_policy_script("exit 2");
    sandbox.assert_denied("ls");
    sandbox.write(".agents/hooks/policies/__pycache__/a.pyc", "").assert_denied("ls");
    for (file, text) in [
        (POLICY_SCRIPT_PATH, "#!/bin/sh\nexit 2 # new\n"),
        (".agents/hooks/policies/words", "a"),
        (".agents/hooks/policies/lib/shared.sh", "#!/bin/sh\n"),
    ] {
        let output = sandbox.write(file, text).run_shell_hook("ls");
        assert_eq!(output.get_denial_reason(), None);
        insta::allow_duplicates! { insta::assert_snapshot!(output.get_system_message().unwrap(), @"
        Spine: not run until approved on this machine: 1 command that this repository configures
          .agents/hooks/policies/own.sh (policy, in .agents/hooks/policies)
        The user can approve with `spine trust`, in their own terminal.
        "); }
        sandbox.assert_allowed("ls");
        sandbox.grant_trust().assert_denied("ls");
    }
}
