//! The file's format version, which is 1 unless an HTML comment specifies another. Other programs
//! that edit the file preserve comments, and rendered Markdown hides them.

use spine_core::{format, text};

use super::Diagnostic;

const VERSION: u32 = 1;
const VERSION_MARKER: &str = "<!-- spine-format:";

pub fn check_version(source: &str) -> Result<(), Diagnostic> {
    let source = source.trim_start_matches('\u{feff}');
    memchr::memmem::find_iter(source.as_bytes(), VERSION_MARKER).try_for_each(|offset| {
        let starts_line = offset == 0 || source[..offset].ends_with('\n');
        let version_text = source[offset + VERSION_MARKER.len()..].trim_start();
        let digit_count = version_text.bytes().take_while(u8::is_ascii_digit).count();
        let version = version_text[..digit_count].parse::<u64>().ok().filter(|_| starts_line);
        format::check_version(version.unwrap_or(1), VERSION).map_err(|error| Diagnostic {
            line: text::get_line_number(source, offset),
            message: error.to_string(),
        })
    })
}
