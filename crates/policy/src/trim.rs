//! Truncates long output to its head and tail, which contain the results and errors.

use spine_core::text;

pub const DEFAULT_MAX_BYTES: usize = 8_000;

/// Truncates `output` to about `max_bytes`, replacing the middle with a note that names
/// `full_output_path`. Returns `None` if the result would not be shorter.
pub fn truncate_output(output: &str, max_bytes: usize, full_output_path: &str) -> Option<String> {
    let tail_start = output.len().checked_sub(max_bytes - max_bytes / 3)?;
    let head = &output[..output.floor_char_boundary(max_bytes / 3)];
    let tail = &output[output.ceil_char_boundary(tail_start)..];
    let head = head.rsplit_once('\n').map_or(head, |(lines, _)| lines);
    let tail = tail
        .split_once('\n')
        .map(|(_, lines)| lines)
        .filter(|lines| !lines.is_empty())
        .unwrap_or(tail);
    let omitted_bytes = output.len().checked_sub(head.len() + tail.len())?;
    let truncated_output = format!(
        "{head}\n[Spine omitted {} after line {}. The full output is in {full_output_path}: search it, or \
         read a range.]\n{tail}",
        text::format_count(omitted_bytes, "byte"),
        text::get_line_number(output, head.len()),
    );
    (output.len() > max_bytes && truncated_output.len() < output.len()).then_some(truncated_output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncate_output_keeps_whole_lines_at_both_ends() {
        let output: String = (1..=100).map(|number| format!("line {number}\n")).collect();
        assert_eq!(
            truncate_output(&output, 45, "FILE").unwrap(),
            "line 1\nline 2\n[Spine omitted 754 bytes after line 2. The full output is in FILE: \
             search it, or read a range.]\nline 98\nline 99\nline 100\n"
        );
        assert_eq!(truncate_output(&output, output.len(), "FILE"), None);
    }

    proptest::proptest! {
        #[test]
        fn truncate_output_never_increases_length(output in "[aö😀\n]{0,400}", max_bytes in 1..300usize) {
            let length = truncate_output(&output, max_bytes, "FILE").map(|text| text.len());
            assert!(length.is_none_or(|length| length < output.len() && length < max_bytes + 120));
        }
    }
}
