//! The `[guard]` section of `spine.toml`.

use std::path::Path;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use spine_core::text;
use spine_shell::Command;

use crate::rules::{self, Rule};
use crate::{Denial, GuardResult, command_pattern};

/// The guard on shell commands.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GuardSettings {
    /// Whether the guard is enabled.
    pub enabled: bool,
    /// Branches that may not be force-pushed or deleted; `*` is a wildcard. By default `main`,
    /// `master` and the trunk.
    pub protected_branches: Option<Vec<String>>,
    /// The enabled rule sets, which ask the user where the tool can. By default all of them.
    pub rule_sets: Vec<RuleSet>,
    /// Built-in rules to disable, by id. `spine explain --rules` lists them.
    #[serde(deserialize_with = "deserialize_rule_ids")]
    pub off: Vec<String>,
    /// Whether agents' calls are journaled, and files are saved before each call that may write. `spine undo` needs this.
    pub rescue: bool,
    /// Project-defined rules.
    #[serde(deserialize_with = "deserialize_rules")]
    pub rules: Vec<UserRule>,
    /// Additional protected branches from the user's settings.
    #[serde(skip)]
    pub also_protected: Vec<String>,
}

impl Default for GuardSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            protected_branches: None,
            rule_sets: RuleSet::ALL.into(),
            off: Vec::new(),
            rescue: true,
            rules: Vec::new(),
            also_protected: Vec::new(),
        }
    }
}

impl GuardSettings {
    /// Resets the settings that are more permissive than the defaults, and keeps the stricter ones.
    pub fn enforce_defaults(&mut self) {
        (self.enabled, self.rescue) = (true, true);
        self.rule_sets = RuleSet::ALL.into();
        self.off.clear();
        if let Some(branches) = &mut self.protected_branches {
            branches.extend(["main", "master"].map(String::from));
        }
    }

    /// Merges `other` into these settings, so that the result denies everything that either denies.
    pub fn merge_stricter(&mut self, other: &Self) {
        if !self.enabled {
            *self = other.clone();
        } else if other.enabled {
            let own_branches = self.protected_branches.take();
            let lists = [&own_branches, &other.protected_branches];
            self.also_protected.extend(lists.into_iter().flatten().flatten().cloned());
            self.protected_branches = own_branches.filter(|_| other.protected_branches.is_some());
            self.rule_sets.extend(&other.rule_sets);
            self.off.retain(|id| other.off.contains(id));
            self.rescue |= other.rescue;
            self.rules.extend(other.rules.iter().cloned());
        }
    }

    /// Returns `true` if these settings may allow something that `other` stops.
    pub fn is_weaker_than(&self, other: &Self) -> bool {
        let protects_fewer_branches = match (&self.protected_branches, &other.protected_branches) {
            (Some(branches), Some(other_branches)) => {
                other_branches.iter().any(|branch| !branches.contains(branch))
            }
            (branches, other_branches) => branches != other_branches,
        };
        let has_rule = |other_rule: &UserRule| {
            self.rules.iter().any(|rule| {
                rule.command == other_rule.command
                    && rule.unless.iter().all(|argument| other_rule.unless.contains(argument))
            })
        };
        other.rescue && !self.rescue
            || other.enabled
                && (!self.enabled
                    || protects_fewer_branches
                    || rules::list_rules()
                        .any(|rule| other.is_enabled(rule) && !self.is_enabled(rule))
                    || !other.rules.iter().all(has_rule))
    }

    pub fn is_enabled(&self, rule: &Rule) -> bool {
        rule.set.is_none_or(|set| self.rule_sets.contains(&set))
            && !self.off.iter().any(|id| id == rule.id)
    }
}

/// A group of rules that a project can enable or disable together.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleSet {
    Databases,
    Kubernetes,
    Terraform,
    Docker,
    Aws,
    Gcp,
    Azure,
    Hosting,
    Backups,
    Packages,
    Secrets,
}

impl RuleSet {
    pub const ALL: [Self; 11] = [
        Self::Databases,
        Self::Kubernetes,
        Self::Terraform,
        Self::Docker,
        Self::Aws,
        Self::Gcp,
        Self::Azure,
        Self::Hosting,
        Self::Backups,
        Self::Packages,
        Self::Secrets,
    ];
}

/// A command that agents may not run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UserRule {
    /// The rule id shown in denials and in the log.
    pub id: String,
    /// The program, its leading operands, and any required options: `npm publish`.
    pub command: String,
    /// Arguments that exempt the command from the rule, such as `--dry-run`.
    #[serde(default)]
    pub unless: Vec<String>,
    /// The denial reason shown to the agent.
    pub reason: String,
    /// An alternative command to suggest.
    #[serde(default)]
    pub instead: String,
    /// Examples that the rule must deny. They are tested whenever the file is read.
    #[serde(default)]
    pub denies: Vec<String>,
    /// Examples that the rule must not deny.
    #[serde(default)]
    pub allows: Vec<String>,
}

impl UserRule {
    pub(crate) fn check_command(&self, command: &Command) -> GuardResult {
        if !command_pattern::matches_command(&self.command, command)
            || self.unless.iter().any(|pattern| command_pattern::has_argument(pattern, command))
        {
            return Ok(());
        }
        Err(Box::new(Denial {
            rule: self.id.clone(),
            command: String::new(),
            reason: self.reason.trim().trim_end_matches('.').to_owned(),
            advice: "This is a rule of the project.".into(),
            alternative: self.instead.clone(),
            is_confirmable: false,
        }))
    }

    /// Validates the rule against its examples, and returns the first error.
    fn find_validation_error(&self) -> Option<String> {
        let is_denied = |example: &&String| {
            let commands =
                spine_shell::extract_commands(example, Path::new("/"), &[]).unwrap_or_default();
            commands.iter().any(|command| self.check_command(command).is_err())
        };
        if self.command.trim().is_empty() {
            return Some("has an empty `command`".into());
        }
        let missed_example = self.denies.iter().find(|example| !is_denied(example));
        let missed_example =
            missed_example.map(|example| format!("does not deny its example `{example}`"));
        let find_denied_example = || self.allows.iter().chain([&self.instead]).find(is_denied);
        missed_example.or_else(|| {
            find_denied_example().map(|example| format!("denies `{example}`, which it must allow"))
        })
    }
}

fn deserialize_rules<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<UserRule>, D::Error> {
    /// Validating each rule during deserialization makes the error report that rule's line.
    #[derive(Deserialize)]
    #[serde(try_from = "UserRule")]
    struct ValidatedRule(UserRule);

    impl TryFrom<UserRule> for ValidatedRule {
        type Error = String;

        fn try_from(rule: UserRule) -> Result<Self, String> {
            match rule.find_validation_error() {
                Some(error) => Err(format!("the guard rule `{}` {error}", rule.id)),
                None => Ok(Self(rule)),
            }
        }
    }
    Ok(Vec::<ValidatedRule>::deserialize(deserializer)?
        .into_iter()
        .map(|validated_rule| validated_rule.0)
        .collect())
}

fn deserialize_rule_ids<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<String>, D::Error> {
    let ids: Vec<_> = Vec::<String>::deserialize(deserializer)?
        .iter()
        .map(|id| id.trim().to_lowercase())
        .collect();
    let list_known_ids =
        || rules::list_rules().filter(|rule| rule.can_be_disabled()).map(|rule| rule.id);
    let Some(unknown_id) = ids.iter().find(|id| !list_known_ids().any(|known_id| known_id == *id))
    else {
        return Ok(ids);
    };
    let suggestion = text::find_closest_match(unknown_id, list_known_ids())
        .map(|id| format!("; did you mean `{id}`?"));
    Err(D::Error::custom(format!(
        "`{unknown_id}` is not a rule that can be disabled{}",
        suggestion.unwrap_or_default()
    )))
}
