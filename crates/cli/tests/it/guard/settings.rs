use serde_json::json;

use super::get_denying_rule;
use crate::support::{Sandbox, bind_snapshot_filters};

const NO_PUBLISH_CONFIG: &str = r#"
[[guard.rules]]
id = "no-publish"
command = "npm|pnpm publish"
unless = ["--dry-run"]
reason = "releases come from CI"
instead = "npm pack"
denies = ["cd web && sudo pnpm --filter web publish"]
allows = ["npm run publish", "npm publish --dry-run"]
"#;

#[test]
fn custom_rule_denies_with_configured_reason() {
    let _filters = bind_snapshot_filters();
    let project = Sandbox::with_config(NO_PUBLISH_CONFIG);
    let denial = project.run_shell_hook("bash -c 'npm publish'").get_denial_reason().unwrap();
    insta::assert_snapshot!(denial, @"Spine blocked `npm publish` (rule no-publish): releases come from CI. This is a rule of the project. For example: `npm pack`. If the user does want exactly this, they can run `spine allow-once [CODE]` in their own terminal; then repeat the command unchanged.");
    let report = project.run_spine(["explain", "--rules", "--json"]).assert_success().parse_json();
    assert_eq!(report["rules"].as_array().unwrap().last().unwrap()["id"], "no-publish");
}

#[test]
fn settings_error_includes_line_number() {
    let configs = [
        NO_PUBLISH_CONFIG.replace("|pnpm", ""),
        NO_PUBLISH_CONFIG.replace("npm pack", "npm publish"),
        "[guard]\noff = ['no-verfy']".into(),
        "[guard]\nrule_sets = ['k8s']".into(),
    ];
    let outputs = configs
        .map(|config| Sandbox::with_config(&config).run_spine(["explain", "ls"]).to_string());
    insta::assert_snapshot!(outputs.join("\n"), @"
    exit: 1
    --- stderr
    error: [DIR]/.agents/spine.toml:2: the guard rule `no-publish` does not deny its example `cd web && sudo pnpm --filter web publish`

    exit: 1
    --- stderr
    error: [DIR]/.agents/spine.toml:2: the guard rule `no-publish` denies `npm publish`, which it must allow

    exit: 1
    --- stderr
    error: [DIR]/.agents/spine.toml:2: `no-verfy` is not a rule that can be disabled; did you mean `no-verify`?

    exit: 1
    --- stderr
    error: [DIR]/.agents/spine.toml:2: unknown variant `k8s`, expected one of `databases`, `kubernetes`, `terraform`, `docker`, `aws`, `gcp`, `azure`, `hosting`, `backups`, `packages`, `secrets`
    ");
}

#[test]
fn explain_reports_suggestion_denied_by_another_rule() {
    let project = Sandbox::with_config(&NO_PUBLISH_CONFIG.replace("npm pack", "git push --mirror"));
    insta::assert_snapshot!(project.run_spine(["explain", "--rules"]), @"
    exit: 1
    --- stderr
    error: the rule `no-publish` allows or suggests `git push --mirror`, but the rule `force-push-all` denies it
    hint: change it in .agents/spine.toml
    ");
}

#[test]
fn disabled_rule_does_not_mask_other_rules() {
    let project = Sandbox::with_config("[guard]\noff = ['no-verify', 'remove-home']");
    assert_eq!(get_denying_rule(&project, "git commit -n; rm -rf ~/Documents"), None);
    assert_eq!(
        get_denying_rule(&project, "git push --no-verify -f origin main").unwrap(),
        "force-push"
    );
    assert_eq!(get_denying_rule(&project, "rm -rf ~").unwrap(), "remove-repository");
}

#[test]
fn protected_branches_default_to_trunk_and_are_configurable() {
    let default_project = Sandbox::with_config("trunk = 'develop'");
    assert_eq!(
        get_denying_rule(&default_project, "git push -f origin develop").unwrap(),
        "force-push"
    );
    let configured_project = Sandbox::with_config("[guard]\nprotected_branches = ['release/*']");
    assert_eq!(
        get_denying_rule(&configured_project, "git push origin :release/1.2").unwrap(),
        "delete-branch"
    );
    assert_eq!(get_denying_rule(&configured_project, "git push -f origin main"), None);
}

#[test]
fn untrusted_repository_cannot_disable_guard_rules() {
    let _filters = bind_snapshot_filters();
    let permissive_config =
        "[guard]\nenabled = false\noff = ['force-push']\nprotected_branches = []";
    let project = Sandbox::with_config(permissive_config);
    assert_eq!(get_denying_rule(&project, "git push -f origin main"), None);
    let event =
        json!({ "tool_name": "Bash", "tool_input": { "command": "git push -f origin main" } });
    let mut hook_command = project.build_command("spine");
    let output = project
        .run(hook_command.args(["hook", "claude-code", "pre-tool", "--user"]), event.to_string());
    insta::assert_snapshot!(output.get_denial_reason().unwrap(), @"Spine blocked `git push -f origin main` (rule force-push): it would rewrite the protected branch main on the remote. Push to another branch and open a pull request, or revert with a new commit. For example: `git revert HEAD`. If the user does want exactly this, they can run `spine allow-once [CODE]` in their own terminal; then repeat the command unchanged.");
}

#[test]
fn secrets_rule_set_applies_to_read_tool() {
    let _filters = bind_snapshot_filters();
    let read_event = json!({ "tool_name": "Read", "tool_input": { "file_path": ".env" } });
    let run =
        Sandbox::with_config("[guard]\nrule_sets = []").run_hook("pre-tool", read_event.clone());
    assert_eq!((run.get_denial_reason(), run.get_ask_reason()), (None, None));
    let run = Sandbox::with_config("").run_hook("pre-tool", read_event);
    insta::assert_snapshot!(run.get_ask_reason().unwrap(), @"Spine requires approval for this call (rule secret-read): it would print the credentials in [BASE]/home/my project/.env.");
}

#[test]
fn rule_set_asks_if_tool_can_ask_and_otherwise_denies() {
    let _filters = bind_snapshot_filters();
    let project = Sandbox::with_config("");
    let command = "name=shop; dropdb \"$name\"";
    insta::assert_snapshot!(project.run_shell_hook(command).get_ask_reason().unwrap(), @r#"Spine requires approval for `name=shop; dropdb "$name"` (rule database-drop): it would erase a database."#);
    let event = json!({ "tool_name": "Bash", "tool_input": { "command": "dropdb shop" } });
    let mut hook_command = project.build_command("spine");
    let run = project.run(hook_command.args(["hook", "codex", "pre-tool"]), event.to_string());
    insta::assert_snapshot!(run.get_denial_reason().unwrap(), @"Spine blocked `dropdb shop` (rule database-drop): it would erase a database. Dump the database first, and ask the user to run the reset. For example: `pg_dump --file backup.sql`. If the user does want exactly this, they can run `spine allow-once [CODE]` in their own terminal; then repeat the command unchanged.");
    insta::assert_snapshot!(project.run_spine(["explain", "dropdb shop"]), @"
    exit: 0
    --- stdout
    verdict  ask
    rule     database-drop
    command  dropdb shop
    reason   it would erase a database
    advice   Dump the database first, and ask the user to run the reset.
    instead  pg_dump --file backup.sql
    ");
}
