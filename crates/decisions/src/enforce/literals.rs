//! A prefilter that checks for the literal substrings that a pattern requires.
//!
//! Compiling one pattern takes as long as the rest of a hook call, and even parsing a few hundred
//! with the regex library would double its duration. Unsupported syntax requires no literal, so
//! there are no false negatives.

const MAX_GROUP_DEPTH: usize = 16;

/// Returns `false` only if `pattern` requires a literal for which `is_present` returns `false`.
pub(super) fn may_match(pattern: &str, is_present: impl FnMut(&mut [u8]) -> bool) -> bool {
    let literal = Vec::with_capacity(pattern.len());
    let mut parser = PatternParser { rest: pattern.as_bytes(), literal, is_present };
    parser.parse_alternatives(0).filter(|_| parser.rest.is_empty()).unwrap_or(true)
}

/// Each parsing method returns `None` for unsupported syntax.
struct PatternParser<'a, F> {
    rest: &'a [u8],
    /// The current sequence of literal bytes.
    literal: Vec<u8>,
    is_present: F,
}

impl<F: FnMut(&mut [u8]) -> bool> PatternParser<'_, F> {
    fn parse_alternatives(&mut self, depth: usize) -> Option<bool> {
        let mut can_match = self.parse_sequence(depth)?;
        while self.consume_prefix(b"|") {
            can_match |= self.parse_sequence(depth)?;
        }
        Some(can_match)
    }

    fn parse_sequence(&mut self, depth: usize) -> Option<bool> {
        let mut can_match = true;
        loop {
            while let Some(byte) = self.parse_literal_byte() {
                if self.is_repeated() {
                    break;
                }
                self.literal.push(byte);
            }
            can_match =
                can_match && (self.literal.is_empty() || (self.is_present)(&mut self.literal));
            self.literal.clear();
            match self.rest {
                [] | [b'|' | b')', ..] => return Some(can_match),
                [b'(', ..] => can_match &= self.parse_group(depth)? || self.is_repeated(),
                special => self.rest = skip_special_token(special)?,
            }
        }
    }

    fn parse_group(&mut self, depth: usize) -> Option<bool> {
        // After `(?`, flags can change what any later character means.
        let is_supported_group =
            self.consume_prefix(b"(?:") || !self.consume_prefix(b"(?") && self.consume_prefix(b"(");
        let can_match = (is_supported_group && depth < MAX_GROUP_DEPTH)
            .then(|| self.parse_alternatives(depth + 1))?;
        can_match.filter(|_| self.consume_prefix(b")"))
    }

    fn parse_literal_byte(&mut self) -> Option<u8> {
        let (byte, remainder) = match self.rest {
            [b'\\', b'<' | b'>', ..] => return None,
            [b'\\', byte, remainder @ ..] if byte.is_ascii_punctuation() => (byte, remainder),
            [b'\\' | b'(' | b')' | b'[' | b'{' | b'|' | b'.' | b'^' | b'$', ..] => return None,
            [b'?' | b'*' | b'+', ..] => return None,
            [byte, remainder @ ..] if byte.is_ascii() => (byte, remainder),
            _ => return None,
        };
        self.rest = remainder;
        Some(*byte)
    }

    fn is_repeated(&self) -> bool {
        matches!(self.rest, [b'?' | b'*' | b'+' | b'{', ..])
    }

    fn consume_prefix(&mut self, prefix: &[u8]) -> bool {
        self.rest.strip_prefix(prefix).map(|remainder| self.rest = remainder).is_some()
    }
}

/// Skips a character class, an anchor, a repetition or a non-ASCII byte.
fn skip_special_token(rest: &[u8]) -> Option<&[u8]> {
    match rest {
        [b'\\', byte, remainder @ ..] if b"bBdDsSwWAznrt<>".contains(byte) => Some(remainder),
        [b'\\', ..] | [] => None,
        [b'[', remainder @ ..] => skip_character_class(remainder),
        [b'{', remainder @ ..] => Some(&remainder[memchr::memchr(b'}', remainder)? + 1..]),
        [_, remainder @ ..] => Some(remainder),
    }
}

fn skip_character_class(class: &[u8]) -> Option<&[u8]> {
    let class = class.strip_prefix(b"^").unwrap_or(class);
    let mut rest = class.strip_prefix(b"]").unwrap_or(class);
    loop {
        rest = match rest {
            [b']', remainder @ ..] => return Some(remainder),
            [b'[', ..] | [] => return None,
            [b'\\', _, remainder @ ..] | [_, remainder @ ..] => remainder,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn may_match_rejects_text_missing_required_literal() {
        for (pattern, text, expected) in [
            (r"process\.env", "process env", false),
            (r"\bchalk\.\w+\(", "chalk.red", false),
            (r#"from ['"]lodash"#, "from lodash", true),
            (r"\.(unwrap|expect)\(", "a.map(b)", false),
            (r"\.(unwrap|expect)\(", "a.expect(b)", true),
            (r"(optional)?colou?r", "color", true),
            (r"one|\d+", "", true),
            (r"a(?i)b", "", true),
            (r"\x41bc", "", true),
        ] {
            let is_present = |literal: &mut [u8]| text.contains(str::from_utf8(literal).unwrap());
            assert_eq!(may_match(pattern, is_present), expected, "{pattern}");
        }
    }
}
