//! Extracts the visible text of Markdown, excluding code and HTML comments.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

/// Returns the text of `markdown` without markup, preserving lines. Code is replaced by a line
/// break.
pub(crate) fn extract_text(markdown: &str) -> String {
    let (mut plain_text, mut is_in_code_block) = (String::new(), false);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_code_block = true,
            Event::End(TagEnd::CodeBlock) => is_in_code_block = false,
            Event::Text(text) if !is_in_code_block => plain_text += &text,
            Event::Html(html) | Event::InlineHtml(html) => plain_text += &html,
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Link { .. })
            | Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link) => {}
            _ => plain_text.push('\n'),
        }
    }
    // The parser emits HTML verbatim, including its comments.
    let mut parts = plain_text.split("<!--");
    let first_part = parts.next();
    first_part.into_iter().chain(parts.filter_map(|part| Some(part.split_once("-->")?.1))).collect()
}
