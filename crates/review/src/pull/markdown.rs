//! Sanitizes untrusted text for GitHub's Markdown. The result can contain code, but no links,
//! images, mentions, hidden content or suggestions.

use spine_core::markdown::{format_code_block, format_code_span};
use spine_core::text;

/// Prevents GitHub from detecting mentions and URLs, which backslash escapes do not.
const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// Sanitizes multi-line `untrusted_text`, preserving fenced code blocks.
pub(super) fn sanitize_block(untrusted_text: &str) -> String {
    let is_fence = |line: &&str| line.trim_start().starts_with("```");
    let lines: Vec<_> = untrusted_text.split(['\n', '\r']).collect();
    let format_part = |(index, lines): (usize, &[&str])| match index % 2 {
        0 => lines.iter().map(|text| sanitize_line(text)).collect::<Vec<_>>().join("\n"),
        _ => format_code_block("", &lines.join("\n")),
    };
    lines
        .split(is_fence)
        .enumerate()
        .map(format_part)
        .collect::<Vec<_>>()
        .join("\n")
        .trim()
        .to_owned()
}

/// Sanitizes `untrusted_text` into a single line, preserving code spans.
pub(super) fn sanitize_line(untrusted_text: &str) -> String {
    let single_line = text::replace_control_characters(untrusted_text.trim());
    let parts: Vec<_> = single_line.split('`').collect();
    if parts.len() % 2 == 0 || single_line.contains("``") {
        return escape_markdown(&single_line);
    }
    let format_part = |(index, part): (usize, &&str)| {
        if index % 2 == 0 { escape_markdown(part) } else { sanitize_code_span(part) }
    };
    parts.iter().enumerate().map(format_part).collect()
}

pub(super) fn sanitize_code_span(untrusted_text: &str) -> String {
    format_code_span(&text::replace_control_characters(untrusted_text))
}

fn escape_markdown(untrusted_text: &str) -> String {
    let mut escaped_text = String::new();
    for character in untrusted_text
        .replace("://", &format!(":{ZERO_WIDTH_SPACE}//"))
        .replace("www.", &format!("www{ZERO_WIDTH_SPACE}."))
        .chars()
    {
        escaped_text.extend(r"\`*_[]<>&#!|~$=+-".contains(character).then_some('\\'));
        escaped_text.push(character);
        escaped_text.extend("@#".contains(character).then_some(ZERO_WIDTH_SPACE));
    }
    escaped_text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

    use super::*;

    const FRAGMENTS: &[&str] = &[
        "`",
        "``",
        "```",
        "```suggestion",
        "~~~",
        "\n",
        "\r",
        " ",
        "    ",
        "\\",
        "a",
        "<pre>",
        "<!--",
        "</details>",
        "![a](b)",
        "[a]: b",
        "# ",
        "> ",
        "1. ",
        "- ",
        "---",
        "|",
        "<http://a>",
    ];

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn sanitized_output_contains_only_text_and_code(fragments in prop::collection::vec(prop::sample::select(FRAGMENTS), 0..12)) {
            let document = format!("{}\n\n*end*", sanitize_block(&fragments.concat()));
            let mut has_end = false;
            for event in Parser::new_ext(&document, Options::ENABLE_TABLES) {
                match event {
                    Event::Start(Tag::Emphasis) => has_end = true,
                    Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => prop_assert!(language.is_empty()),
                    Event::Start(Tag::Paragraph | Tag::List(_) | Tag::Item) | Event::End(_) => {}
                    Event::Text(_) | Event::Code(_) | Event::SoftBreak | Event::HardBreak => {}
                    Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => {}
                    other => prop_assert!(false, "{other:?} in {document:?}"),
                }
            }
            prop_assert!(has_end, "{document:?}");
        }
    }

    #[test]
    fn sanitize_line_preserves_code_and_disables_mentions() {
        assert_eq!(sanitize_line("`a<b>_c` tells @all"), "`a<b>_c` tells @\u{200b}all");
        assert!(!sanitize_line("see https://a.example/?k=1 and #12").contains("://"));
    }
}
