//! Fault injection. `scripts/fault-sweep` selects the two modes that are slow or need elevated
//! privileges.

use super::harness::FaultHarness;
use super::jobs::Job;

/// A git wrapper that counts Spine's direct git calls, and kills Spine after call number
/// `KILL_AFTER`.
const COUNTING_GIT_SCRIPT: &str = r#"#!/bin/sh
ulimit -S -f "$(ulimit -H -f)"
PATH=${PATH#*:} git "$@"
code=$?
[ "$PPID" = "$SPINE_PROCESS" ] || exit $code
echo $$ >> ~/../calls
[ "$(grep -nx $$ ~/../calls | cut -d: -f1)" != "$KILL_AFTER" ] || kill -9 "$SPINE_PROCESS"
exit $code
"#;

const ENABLE_CALL_COUNTING: &str =
    ": > ~/../calls; export PATH=~/../counting:$PATH SPINE_PROCESS=$$";

/// The maximum number of git calls per job after which a kill is injected.
const MAX_KILL_POINT_COUNT: usize = 3;

/// File size limits in bytes: 0 fails the first write, and 120 fails a later one.
const FILE_SIZE_LIMITS: [usize; 2] = [0, 120];

/// The system calls that modify a file, spawn a process or send a request. A `?` prefix marks those
/// that some architectures lack.
const MUTATING_SYSCALLS: &str = "write ?rename ?renameat renameat2 ?unlink unlinkat ?mkdir mkdirat ?rmdir \
                       ?symlink symlinkat ?chmod fchmodat ?vfork clone clone3 sendto";

#[expect(clippy::disallowed_methods, reason = "only tests read this environment variable")]
pub(super) fn assert_recovers_from_faults(job: &'static Job) {
    let harness = &mut FaultHarness::new(job);
    let git_call_count = run_without_fault(harness);
    match std::env::var("SPINE_FAULT_SWEEP").as_deref() {
        Ok("kills") => kill_at_each_syscall(harness),
        Ok("disk") => inject_full_disk(harness),
        _ => {
            inject_kills(harness, git_call_count);
            inject_write_errors(harness);
            inject_read_only_directories(harness);
            run_concurrently(harness);
        }
    }
}

/// Runs the job without a fault, and returns the number of git calls.
fn run_without_fault(harness: &mut FaultHarness) -> usize {
    let base_sandbox = harness.sandbox.with_directory(&harness.sandbox.base);
    base_sandbox.write_executable("counting/git", COUNTING_GIT_SCRIPT);
    harness.run_with_fault(&format!(r#"{ENABLE_CALL_COUNTING}; exec "$@""#)).assert_success();
    base_sandbox.read("calls").lines().count()
}

/// Kills the job after git calls and during writes. Exceeding the file size limit terminates a
/// process like `kill -9`, partway through a write.
fn inject_kills(harness: &mut FaultHarness, git_call_count: usize) {
    for call_number in
        (1..=git_call_count).rev().step_by(git_call_count.div_ceil(MAX_KILL_POINT_COUNT).max(1))
    {
        harness.run_with_fault(&format!(
            r#"{ENABLE_CALL_COUNTING} KILL_AFTER={call_number}; exec "$@""#
        ));
    }
    for size in FILE_SIZE_LIMITS {
        harness.run_with_fault(&format!(
            r#"{ENABLE_CALL_COUNTING}; exec prlimit --core=0 --fsize={size}: "$@""#
        ));
    }
}

fn inject_write_errors(harness: &mut FaultHarness) {
    for size in FILE_SIZE_LIMITS {
        harness.run_with_fault(&format!(r#"trap '' XFSZ; exec prlimit --fsize={size} "$@""#));
    }
}

/// Makes the git directory read-only, and then every other directory. Root must drop
/// `CAP_DAC_OVERRIDE` for the permissions to apply.
fn inject_read_only_directories(harness: &mut FaultHarness) {
    for find_arguments in [".git", "~ -name .git -prune -o"] {
        harness.run_with_fault(&format!(
            r#"find {find_arguments} -type d -exec chmod u-w {{}} +; trap 'chmod -R u+w ~' EXIT
            [ $UID != 0 ] || set -- setpriv --bounding-set=-dac_override "$@"
            run_and_wait "$@""#
        ));
    }
}

/// Runs two instances of the job concurrently. One may fail because the other has already completed
/// it.
fn run_concurrently(harness: &mut FaultHarness) {
    harness
        .run_with_fault(r#""$@" < ~/../input & "$@" || { wait $!; exit; }; wait"#)
        .assert_success();
}

fn kill_at_each_syscall(harness: &mut FaultHarness) {
    let strace_command =
        format!("strace -qq -o ~/../trace -e trace={}", MUTATING_SYSCALLS.replace(' ', ","));
    harness.run_with_fault(&format!(r#"exec {strace_command} "$@""#)).assert_success();
    let trace_log = harness.sandbox.read(harness.sandbox.base.join("trace"));
    let is_output = |line: &str| line.starts_with("write(1,") || line.starts_with("write(2,");
    for syscall in MUTATING_SYSCALLS.split(' ').map(|syscall| syscall.trim_start_matches('?')) {
        let invocations = trace_log.lines().filter(|line| line.starts_with(&format!("{syscall}(")));
        for (_, occurrence) in invocations.zip(1..).filter(|(line, _)| !is_output(line)) {
            harness.run_with_fault(&format!(
                r#"exec {strace_command} -e inject={syscall}:signal=KILL:when={occurrence} "$@""#
            ));
        }
    }
}

/// Fills the disk, with one more free page on each iteration, until the job succeeds.
fn inject_full_disk(harness: &mut FaultHarness) {
    let build_fill_script = |free_page_count: usize| {
        format!(
            r#"read -r kind free size < <(stat --file-system --format '%T %a %S' ~)
            [ "$kind" = tmpfs ] && [ $((free * size >> 20)) -le 16 ] || exit 99
            fallocate --length $(((free - {free_page_count}) * size)) ~/../filler; trap 'rm ~/../filler' EXIT
            run_and_wait "$@""#
        )
    };
    let mut has_enough_space = |free_page_count| {
        let output = harness.run_with_fault(&build_fill_script(free_page_count));
        free_page_count >= 4 && output.code == Some(0) && !output.to_string().contains("space")
    };
    assert!((0..200).any(&mut has_enough_space), "the job still fails with 199 free pages");
}
