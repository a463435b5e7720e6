//! Extracts code from Markdown documents.

use std::path::Path;

use clap::error::ErrorKind;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

pub(crate) struct CodeBlock {
    pub(crate) language: String,
    pub(crate) text: String,
}

pub(crate) fn extract_fenced_blocks(markdown: &str) -> Vec<CodeBlock> {
    let mut events = Parser::new(markdown);
    let mut blocks = Vec::new();
    while let Some(event) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event {
            let extract_text =
                |event| if let Event::Text(text) = event { Some(text.into_string()) } else { None };
            let text = events.by_ref().map_while(extract_text).collect();
            blocks.push(CodeBlock { language: language.into_string(), text });
        }
    }
    blocks
}

/// Returns the text of each fenced block in `markdown` that is tagged with `language`.
pub(crate) fn extract_code_blocks(markdown: &str, language: &str) -> Vec<String> {
    let blocks = extract_fenced_blocks(markdown).into_iter();
    blocks.filter(|block| block.language == language).map(|block| block.text).collect()
}

fn extract_shell_snippets(markdown: &str) -> impl Iterator<Item = String> {
    let inline_snippets = Parser::new(markdown).filter_map(|event| match event {
        Event::Code(text) if text.starts_with("spine ") => Some(text.into_string()),
        _ => None,
    });
    inline_snippets.chain(extract_code_blocks(markdown, "sh"))
}

/// Parses each `spine` command in `markdown` with the real argument parser, and returns the command
/// count.
///
/// Documentation omits arguments and uses placeholders for values, so only unknown commands,
/// unknown options and conflicting options are errors.
#[track_caller]
pub(crate) fn assert_commands_parse(path: &str, markdown: &str) -> usize {
    let mut command_count = 0;
    let mut command_line = spine_agents::build_cli_command();
    for text in extract_shell_snippets(markdown) {
        let text = text.replace(['[', ']', '…'], "");
        for command in
            spine_shell::extract_commands(&text, Path::new("/"), &[("HOME", "/home")]).unwrap()
        {
            if command.program() != "spine" {
                continue;
            }
            let arguments = command.words.iter().map(|word| word.as_str().to_owned());
            let parse_error =
                command_line.try_get_matches_from_mut(arguments).err().filter(|error| {
                    matches!(
                        error.kind(),
                        ErrorKind::UnknownArgument
                            | ErrorKind::InvalidSubcommand
                            | ErrorKind::ArgumentConflict
                    )
                });
            assert!(parse_error.is_none(), "{path}: {text}\n{}", parse_error.unwrap());
            command_count += 1;
        }
    }
    command_count
}
