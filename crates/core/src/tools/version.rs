//! Compares the version numbers of agent tools.

/// Returns the first number with at least two components, such as `1.2.3`, in `output` of a tool's
/// `--version`.
pub fn find_version(output: &str) -> Option<&str> {
    let numbers = output.split(|character: char| !character.is_ascii_digit() && character != '.');
    numbers
        .map(|number| number.trim_matches('.'))
        .find(|number| parse_components(number).is_some_and(|components| components.len() > 1))
}

/// Returns `true` if `version` is later than `other_version`.
pub fn is_newer(version: &str, other_version: &str) -> bool {
    parse_components(version) > parse_components(other_version)
}

fn parse_components(version: &str) -> Option<Vec<u64>> {
    version.split('.').map(|component| component.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_version_skips_surrounding_text() {
        assert_eq!(find_version("2.1.361 (Claude Code)"), Some("2.1.361"));
        assert_eq!(find_version("x86 CLI v1.0.102.\nRun 2.0"), Some("1.0.102"));
        assert_eq!(find_version("0.5.0-beta.2"), Some("0.5.0"));
        assert_eq!(find_version("unknown option... 7"), None);
    }

    #[test]
    fn is_newer_compares_components_numerically() {
        assert!(is_newer("3.2.10", "3.2.9") && is_newer("4.0", "3.2.9"));
        assert!(!is_newer("3.2.9", "3.2.9") && !is_newer("3.2.9", "3.10.0"));
    }
}
