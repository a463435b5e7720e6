//! Shell glob patterns, as `case`, `find -path` and git's pathspecs match them.

/// Returns `true` if `pattern` matches all of `text`. A slash and a leading dot are not special.
pub fn matches(pattern: &str, text: &str) -> bool {
    if is_literal(pattern) {
        return pattern == text;
    }
    // `fast_glob` treats slashes, braces and a leading `!` as special, so they are masked.
    let mask_special_characters = |text: &str| -> String {
        let mask_character = |character| {
            "/{}".find(character).map_or(character, |index| char::from(index as u8 + 1))
        };
        std::iter::once('^').chain(text.chars().map(mask_character)).collect()
    };
    fast_glob::glob_match(mask_special_characters(pattern), mask_special_characters(text))
}

/// Returns `true` if `pattern`, one component of a path pattern, matches the file `name` under
/// bash's pathname expansion rules.
pub fn matches_name(pattern: &str, name: &str) -> bool {
    (pattern.starts_with('.') || !name.starts_with('.')) && matches(pattern, name)
}

fn is_literal(pattern: &str) -> bool {
    !pattern.contains(['*', '?', '[', '\\'])
}

/// Returns the only string that `pattern` matches, or `None` if it has a wildcard.
pub fn to_literal(pattern: &str) -> Option<String> {
    let (mut text, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => text.extend(characters.next()),
            '*' | '?' => return None,
            '[' if characters.as_str().contains(']') => return None,
            _ => text.push(character),
        }
    }
    Some(text)
}

/// Returns the pattern that matches only `text`.
pub fn escape(text: &str) -> String {
    crate::Word::literal(text).to_pattern()
}
