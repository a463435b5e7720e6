//! Conventional Commits 1.0.0, for the subject line.

use spine_core::text;

pub const TYPES: &[&str] =
    &["build", "chore", "ci", "docs", "feat", "fix", "perf", "refactor", "revert", "style", "test"];

/// Prefixes of subjects that git generates.
const GENERATED_PREFIXES: &[&str] =
    &["Merge ", "Revert \"", "Reapply \"", "fixup! ", "squash! ", "amend! "];

/// Returns an error message if the subject of `message` is not a Conventional Commit with one of
/// `types`.
pub fn find_message_error(types: &[&str], message: &str) -> Option<String> {
    let subject = message.lines().map(str::trim).find(|line| !line.is_empty())?;
    let is_valid = GENERATED_PREFIXES.iter().any(|prefix| subject.starts_with(prefix))
        || is_conventional(types, subject)
        || has_increment_prefix(types, subject);
    (!is_valid).then(|| {
        format!(
            "The commit subject `{}` must have the format `type(scope): description`, as in Conventional \
             Commits. The scope is optional, and the types are {}.",
            text::truncate(subject, 100),
            types.join(", ")
        )
    })
}

fn is_conventional(types: &[&str], subject: &str) -> bool {
    let Some((header, _description)) = subject.split_once(": ") else { return false };
    let header = header.strip_suffix('!').unwrap_or(header);
    let commit_type = match header.strip_suffix(')').and_then(|header| header.split_once('(')) {
        Some((_, scope)) if scope.trim().is_empty() || scope.contains(['(', ')']) => return false,
        Some((commit_type, _)) => commit_type,
        None => header,
    };
    types.iter().any(|allowed_type| allowed_type.eq_ignore_ascii_case(commit_type))
}

/// Returns `true` if `subject` has the form `0042: description` or `0042 feat: description`.
fn has_increment_prefix(types: &[&str], subject: &str) -> bool {
    let rest = subject.trim_start_matches(|character: char| character.is_ascii_digit());
    subject.len() - rest.len() >= 4
        && (rest.starts_with(": ")
            || rest.strip_prefix(' ').is_some_and(|rest| is_conventional(types, rest)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_valid_subjects() {
        for message in [
            "feat: add login",
            "fix(api/v2)!: drop: this\r\n\r\nBody",
            "\nDocs: größe",
            "0042: add login",
            "0042 feat: add login",
            "Merge branch 'a'",
            "fixup! anything",
        ] {
            assert_eq!(find_message_error(TYPES, message), None);
        }
    }

    #[test]
    fn rejects_invalid_subjects() {
        for message in [
            "add login",
            "feat:add",
            "feat: ",
            "feat(): a",
            "feature: a",
            "feat (a): b",
            "42: a",
            "2027 was a year",
            "wip\n\nfeat: a",
        ] {
            assert!(find_message_error(TYPES, message).is_some(), "{message}");
        }
    }
}
