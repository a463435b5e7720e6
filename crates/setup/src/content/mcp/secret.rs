//! Detects literal credentials in a server definition.

use serde_json::Value;
use spine_core::secrets;

use super::{InterpolatedString, Server};

/// Suffixes of names whose value is a credential, as in `STRIPE_KEY` or `clientSecret`.
const SECRET_NAME_SUFFIXES: [&str; 11] = [
    "key",
    "token",
    "secret",
    "password",
    "passwd",
    "_pass",
    "_pat",
    "auth",
    "authorization",
    "cookie",
    "credentials",
];
/// A shorter value is assumed to be a flag or a placeholder.
const MIN_SECRET_LENGTH: usize = 8;
const MIN_RANDOM_TOKEN_LENGTH: usize = 16;

impl Server {
    /// Returns the name of the first value that is very likely a credential.
    pub(crate) fn find_secret_key(&self) -> Option<String> {
        let values = self.collect_named_values();
        let is_secret = |(name, value): &&(String, String)| {
            let text = InterpolatedString::parse_shared(value);
            let has_secret_name =
                SECRET_NAME_SUFFIXES.iter().any(|suffix| name.to_lowercase().ends_with(suffix));
            let literal_value =
                extract_literal_value(value).filter(|_| text.variables().next().is_none());
            !secrets::find_secrets(format!("{name}: {}", text.to_literal_text()).as_bytes())
                .is_empty()
                || has_secret_name
                    && literal_value.is_some_and(|literal| literal.len() >= MIN_SECRET_LENGTH)
        };
        values.iter().find(is_secret).map(|(name, _)| name.clone())
    }

    /// Returns `true` if any value may be a credential. Matches more than
    /// [`Self::find_secret_key`], because it is used for import, where a false positive only skips
    /// the server.
    pub(crate) fn may_contain_secret(&self) -> bool {
        self.find_secret_key().is_some()
            || self.collect_named_values().iter().any(|(name, value)| {
                let (assignment, literal) = (
                    format!("{name}: {value}"),
                    InterpolatedString::parse_shared(value).to_literal_text(),
                );
                let assignments = literal.split(' ').filter_map(|word| word.split_once('='));
                assignments.chain([(&**name, &*literal)]).any(is_secret_assignment)
                    || has_url_password(&literal)
                    || secrets::redact_secrets(&assignment.replace("{env:", "${"))
                        .contains(secrets::REDACTED)
                    || literal
                        .split(|c: char| !c.is_alphanumeric() && c != '-')
                        .any(is_random_token)
            })
    }

    /// Returns every string in the definition, paired with its key or flag name.
    fn collect_named_values(&self) -> Vec<(String, String)> {
        let mut values: Vec<_> = self.env.clone().into_iter().chain(self.headers.clone()).collect();
        let mut add_value =
            |name: &str, value: &str| values.push((name.to_owned(), value.to_owned()));
        self.command.iter().for_each(|command| add_value("command", command));
        self.url.iter().for_each(|url| add_value("url", url));
        add_value("args", &self.args.join(" "));
        for (flag, value) in self.args.iter().zip(self.args.iter().skip(1)) {
            if flag.starts_with('-') && !flag.contains('=') && !value.starts_with('-') {
                add_value(flag, value);
            }
        }
        let parts = self.args.iter().chain(&self.url).flat_map(|text| text.split(['?', '&']));
        parts
            .filter_map(|part| part.split_once('='))
            .for_each(|(name, value)| add_value(name, value));
        let mut pending_options: Vec<_> = self.options.values().flatten().collect();
        while let Some((name, value)) = pending_options.pop() {
            match value {
                Value::Object(nested_options) => pending_options.extend(nested_options),
                Value::String(text) => add_value(name, text),
                Value::Array(_) => add_value("options", &value.to_string()),
                _ => {}
            }
        }
        values
    }
}

/// Returns `true` if `value` is a literal of any length, under a name for secrets.
fn is_secret_assignment((name, value): (&str, &str)) -> bool {
    let name = name.to_lowercase().replace("_path", "");
    SECRET_NAME_SUFFIXES.iter().any(|suffix| name.contains(suffix))
        && extract_literal_value(value).is_some()
}

/// Returns `true` if `text` has a URL with a password of any length.
fn has_url_password(text: &str) -> bool {
    let user_info = text.split_once("://").and_then(|(_, rest)| rest.split_once('@'));
    user_info.and_then(|(user_info, _)| user_info.split_once(':')).is_some_and(|(_, password)| {
        password.starts_with(char::is_alphanumeric) && !password.contains('/')
    })
}

/// Returns `value` without its authentication scheme, or `None` if it is empty or only references a
/// credential (a path, URL, variable or placeholder).
fn extract_literal_value(value: &str) -> Option<&str> {
    let schemes = ["Bearer", "Basic", "token"];
    let value =
        schemes.iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value).trim();
    let is_reference = value.starts_with(['/', '.', '~', '$', '<']) || value.contains("://");
    (!is_reference && !value.is_empty()).then_some(value)
}

/// Returns `true` if `token` appears random. Digits and letters alternate far more often in a key
/// than in a versioned name.
fn is_random_token(token: &str) -> bool {
    let pairs = token.chars().zip(token.chars().skip(1));
    let transition_count = pairs
        .filter(|(current_char, next_char)| {
            current_char.is_ascii_digit() && next_char.is_alphabetic()
        })
        .count();
    token.len() >= MIN_RANDOM_TOKEN_LENGTH && transition_count >= 3
}
