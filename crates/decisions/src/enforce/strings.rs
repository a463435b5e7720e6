//! Recognises the string forms of particular languages: docstrings, raw strings, templates and
//! regular expressions.

use memchr::memmem;

/// A position in a file, outside any comment or string.
pub(super) struct Cursor<'a> {
    /// The text before the position, up to the last byte of code.
    pub(super) code: &'a [u8],
    /// The whitespace and comments between `code` and the position.
    pub(super) gap: &'a [u8],
    pub(super) rest: &'a [u8],
}

/// Returns `true` if a string at the cursor is the first statement of a module, class or function.
pub(super) fn is_docstring(Cursor { code, gap, .. }: &Cursor) -> bool {
    let follows_definition_header = || {
        let line = code.rsplit(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii();
        let prefixes = ["def ", "async def ", "class ", ")"];
        line.ends_with(b"):") || prefixes.iter().any(|prefix| line.starts_with(prefix.as_bytes()))
    };
    code.is_empty() || code.ends_with(b":") && gap.contains(&b'\n') && follows_definition_header()
}

/// Returns the length of the JavaScript regex literal at the cursor. A slash starts one where an
/// expression is expected, and is the division operator elsewhere.
pub(super) fn scan_regex_literal(Cursor { code, rest, .. }: &Cursor) -> Option<usize> {
    const MAX_REGEX_LENGTH: usize = 1000;
    let expects_expression = code.last().is_none_or(|byte| b"(,=:[!&|?;{".contains(byte))
        || code.ends_with(b"=>")
        || code.ends_with(b"return");
    let content = rest.strip_prefix(b"/").filter(|_| expects_expression)?;
    let (mut is_escaped, mut in_class) = (false, false);
    let mut line = content.iter().take(MAX_REGEX_LENGTH).take_while(|byte| **byte != b'\n');
    let length = line.position(|byte| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'[' | b']' => in_class = *byte == b'[',
            _ => return *byte == b'/' && !in_class,
        }
        false
    });
    length.map(|length| length + 2)
}

/// Returns the length of the template literal text at the start of `rest`, up to its end or next
/// interpolation. `brace_stack` records whether each open brace starts an interpolation.
pub(super) fn scan_template_text(rest: &[u8], brace_stack: &mut Vec<bool>) -> Option<usize> {
    brace_stack.extend(rest.starts_with(b"{").then_some(false));
    let is_text = rest.starts_with(b"`") || rest.starts_with(b"}") && brace_stack.pop()?;
    let mut offset = is_text.then_some(1)?;
    loop {
        match &rest[offset..] {
            [] => return Some(offset),
            [b'`', ..] => return Some(offset + 1),
            [b'$', b'{', ..] => {
                brace_stack.push(true);
                return Some(offset + 2);
            }
            [b'\\', _, ..] => offset += 2,
            _ => offset += 1,
        }
    }
}

pub(super) fn scan_go_raw_string(cursor: &Cursor) -> Option<usize> {
    Some(memchr::memchr(b'`', cursor.rest.strip_prefix(b"`")?)? + 2)
}

pub(super) fn scan_rust_raw_string(Cursor { code, gap, rest }: &Cursor) -> Option<usize> {
    let content = rest.strip_prefix(b"\"").filter(|_| gap.is_empty())?;
    let hash_count = code.iter().rev().take_while(|byte| **byte == b'#').count();
    let (prefix, hashes) = code.split_at(code.len() - hash_count);
    let closer = prefix.ends_with(b"r").then(|| [b"\"", hashes].concat())?;
    Some(memmem::find(content, &closer).map_or(rest.len(), |length| 1 + length + closer.len()))
}
