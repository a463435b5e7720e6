//! Infers the files that an inline script may write from its string literals.

use spine_shell::Word;

#[rustfmt::skip]
const WRITE_MARKERS: &[&str] = &[
    "write_text", "write_bytes", "writeFile", "writeTextFile", "appendFile", "File.write",
    "file_put_contents", "'w'", "\"w\"", "'wb'", "\"wb\"", "'a'", "\"a\"", "'r+'", "\"r+\"",
    "unlink", "remove(", "rename", "copyFile", "shutil.", "rmSync",
];

pub(super) fn list_written_paths(code: &str) -> Vec<Word> {
    if !WRITE_MARKERS.iter().any(|marker| code.contains(marker)) {
        return Vec::new();
    }
    let is_path = |text: &str| text.contains('.') && !text.contains([' ', '\n', '(', ')']);
    let parts: Vec<_> = code.split(['\'', '"']).collect();
    let written_windows =
        parts.windows(3).filter(|window| is_path(window[1]) && !is_read_only(window[0], window[2]));
    written_windows.map(|window| Word::literal(window[1])).collect()
}

/// Returns `true` if `code_before` and `code_after`, which surround a path literal, only read the
/// file.
fn is_read_only(code_before: &str, code_after: &str) -> bool {
    code_before.ends_with("open(") && code_after.starts_with(')')
        || ["readFileSync(", "readFile(", "require("].iter().any(|call| code_before.ends_with(call))
        || code_after.starts_with(").read")
}
