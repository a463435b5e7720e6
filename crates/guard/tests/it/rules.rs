//! Checks each rule's examples, and the content of denials.

use spine_guard::{Denial, GuardSettings, RuleSet, rules};

use crate::fake_system::FakeSystem;
use crate::verdicts::check_script;

fn find_denial(script: &str, settings: &GuardSettings) -> Option<Box<Denial>> {
    check_script(script, settings, &FakeSystem::new()).err()
}

#[test]
fn rules_match_their_examples() {
    let find_rule =
        |script| find_denial(script, &GuardSettings::default()).map(|denial| denial.rule);
    for rule in rules::list_rules() {
        for script in rule.denied_examples {
            assert_eq!(find_rule(script).as_deref(), Some(rule.id), "{script}");
        }
        for script in rule.allowed_examples.iter().chain([&rule.alternative]) {
            assert_eq!(find_rule(script), None, "{script}");
        }
    }
}

#[test]
fn explicit_rule_set_list_enables_exactly_those_sets() {
    for set in RuleSet::ALL {
        let settings = GuardSettings { rule_sets: vec![set], ..GuardSettings::default() };
        for rule in rules::list_rules() {
            let is_enabled = rule.set.is_none_or(|rule_set| rule_set == set);
            for script in rule.denied_examples {
                assert_eq!(
                    find_denial(script, &settings).is_some(),
                    is_enabled,
                    "{set:?}: {script}"
                );
            }
        }
    }
}

#[test]
fn confirmable_denial_does_not_mask_unconfirmable_denial() {
    for (script, expected_rule, is_confirmable) in [
        ("dropdb shop; terraform destroy", "database-drop", true),
        ("dropdb shop; rm -rf ~", "remove-home", false),
        ("docker run -v data:/a -v ~:/b alpine rm -rf /a /b", "remove-home", false),
    ] {
        let denial = find_denial(script, &GuardSettings::default()).unwrap();
        assert_eq!((denial.rule.as_str(), denial.is_confirmable), (expected_rule, is_confirmable));
    }
}

#[test]
fn denial_quotes_source_text() {
    let long_line = format!("{} && rm -rf \"$HOME\" && ls", "true ".repeat(50));
    for (script, expected_quotation) in [
        ("cd src && git restore .", "git restore ."),
        ("rm -rf ~", "rm -rf ~"),
        ("branch=main\ngit push -f origin \"$branch\"\nls", "git push -f origin \"$branch\""),
        ("python3 - <<E\nimport shutil\nshutil.rmtree('.git')\nE", "shutil.rmtree('.git')"),
        (&long_line, "rm -rf \"$HOME\""),
    ] {
        let denial = find_denial(script, &GuardSettings::default()).unwrap();
        assert_eq!(denial.with_source_text(script).command, expected_quotation);
    }
}
