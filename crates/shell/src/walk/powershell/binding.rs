//! Binds the arguments of a call to the parameters of a cmdlet.

use std::collections::BTreeMap;

use super::Value;
use super::table::{COMMON_SWITCHES, COMMON_VALUE_PARAMETERS, Cmdlet};
use crate::Word;

/// An evaluated argument.
pub(super) enum CallArgument {
    /// `-name`, or `-name:value`.
    Parameter(String, Option<Value>),
    /// A value that was not quoted, so that an external program receives it with `~` and wildcards
    /// expanded.
    Bare(Word),
    Value(Value),
}

impl CallArgument {
    /// Converts `word`, an entry of a splatted variable.
    pub(super) fn from_entry(word: &Word) -> Self {
        let text = word.as_str().strip_prefix('-').unwrap_or_default();
        let (name, value) = text.split_once(':').map_or((text, None), |(name, _)| {
            (name, word.strip_prefix(&format!("-{name}:")).map(|value| vec![value]))
        });
        if name.is_empty() || !name.chars().all(char::is_alphabetic) {
            return Self::Value(vec![word.clone()]);
        }
        Self::Parameter(name.into(), value)
    }

    /// Returns the words that an external program receives.
    pub(super) fn to_words(&self) -> Value {
        match self {
            Self::Parameter(name, None) => vec![Word::literal(format!("-{name}"))],
            Self::Parameter(name, Some(value)) => {
                vec![Word::join([&Word::literal(format!("-{name}")), &Word::join(value, ",")], ":")]
            }
            Self::Bare(word) => vec![word.clone()],
            Self::Value(value) => value.clone(),
        }
    }
}

#[derive(Default)]
pub(super) struct BoundArguments {
    values: BTreeMap<&'static str, Value>,
    /// The operands after the positional parameters.
    pub(super) extra_operands: Value,
    /// Whether an option is unknown, or is more likely that of a POSIX program, as in `rm -i`.
    pub(super) has_posix_option: bool,
}

impl BoundArguments {
    pub(super) fn bind(cmdlet: &Cmdlet, arguments: &[CallArgument]) -> Self {
        let (mut bound, mut operands) = (Self::default(), Vec::new());
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            match argument {
                CallArgument::Parameter(name, value) => {
                    let Some((parameter, is_switch)) = resolve_parameter(cmdlet, name) else {
                        bound.has_posix_option = true;
                        continue;
                    };
                    bound.has_posix_option |= name.len() == 1 && !is_switch;
                    let value = match value {
                        Some(value) => value.clone(),
                        None if is_switch => vec![Word::literal("True")],
                        None => arguments.next().map(CallArgument::to_words).unwrap_or_default(),
                    };
                    bound.values.entry(parameter).or_default().extend(value);
                }
                CallArgument::Bare(word) if word == "--" => {
                    operands.extend(arguments.by_ref().map(CallArgument::to_words));
                }
                CallArgument::Bare(word)
                    if word.as_str().len() > 1 && word.as_str().starts_with('-') =>
                {
                    bound.has_posix_option = true;
                }
                _ => operands.push(argument.to_words()),
            }
        }
        let mut operands = operands.into_iter();
        for parameter in cmdlet.positional_parameters.split_whitespace() {
            let is_named = bound.has(parameter)
                || parameter.ends_with("path")
                    && parameter != "destinationpath"
                    && bound.has("literalpath");
            if !is_named && let Some(operand) = operands.next() {
                bound.values.insert(parameter, operand);
            }
        }
        bound.extra_operands = operands.flatten().collect();
        bound
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// Returns the values of the parameters in the space-separated `names`.
    pub(super) fn get(&self, names: &str) -> Value {
        names.split(' ').filter_map(|name| self.values.get(name)).flatten().cloned().collect()
    }

    /// Returns `true` if one of the switches in `names` is given and is not false.
    pub(super) fn is_set(&self, names: &str) -> bool {
        self.get(names).iter().any(|value| value != "False" && value != "0")
    }
}

/// Returns the parameter that `name` abbreviates, and whether it is a switch. PowerShell rejects an
/// ambiguous name; here it selects the first match.
fn resolve_parameter(cmdlet: &Cmdlet, name: &str) -> Option<(&'static str, bool)> {
    let name = match &*name.to_lowercase() {
        "lp" | "pspath" => "literalpath".to_owned(),
        "s" if cmdlet.name() == "get-childitem" => "recurse".to_owned(),
        name => name.to_owned(),
    };
    let groups = [
        (cmdlet.switches, true),
        (cmdlet.positional_parameters, false),
        (cmdlet.value_parameters, false),
        (COMMON_SWITCHES, true),
        (COMMON_VALUE_PARAMETERS, false),
    ];
    let mut parameters = groups.into_iter().flat_map(|(names, is_switch)| {
        names.split_whitespace().map(move |parameter| (parameter, is_switch))
    });
    let exact_match = parameters.clone().find(|(parameter, _)| *parameter == name);
    exact_match.or_else(|| parameters.find(|(parameter, _)| parameter.starts_with(&name)))
}
