//! A Windows process receives one command line, which it splits into arguments itself.

use crate::Word;

/// Joins `arguments` as PowerShell does for `cmd`: those with whitespace are quoted, and quotes in
/// them are not escaped.
pub(in crate::walk) fn join_command_line(arguments: &[Word]) -> Word {
    let quote = Word::literal("\"");
    let quote_argument = |argument: &Word| {
        let mut unquoted_parts = argument.as_str().split('"').step_by(2);
        let needs_quotes =
            argument == "" || unquoted_parts.any(|part| part.contains(char::is_whitespace));
        if needs_quotes { Word::join([&quote, argument, &quote], "") } else { argument.clone() }
    };
    Word::join(&arguments.iter().map(quote_argument).collect::<Vec<_>>(), " ")
}

/// Splits `line` at unquoted `separators` and removes its quotes. If `has_escapes`, a backslash
/// escapes a quote, as in the C runtime.
pub(in crate::walk) fn split_command_line(
    line: &Word,
    separators: &str,
    has_escapes: bool,
) -> Vec<Word> {
    let (mut arguments, mut current_argument) = (Vec::new(), None::<String>);
    let (mut is_quoted, mut backslash_count) = (false, 0);
    for character in line.as_str().chars() {
        if !is_quoted && (character.is_whitespace() || separators.contains(character)) {
            arguments.extend(current_argument.take());
        } else if character == '"' {
            let argument = current_argument.get_or_insert_default();
            argument.truncate(argument.len() - usize::div_ceil(backslash_count, 2));
            if backslash_count % 2 == 1 {
                argument.push('"');
            } else {
                is_quoted = !is_quoted;
            }
        } else {
            current_argument.get_or_insert_default().push(character);
        }
        backslash_count = if has_escapes && character == '\\' { backslash_count + 1 } else { 0 };
    }
    let to_word = |text: String| {
        let source = line.source.filter(|_| !Word::is_known(&text));
        let mut word = Word::literal(text);
        word.source = source;
        word
    };
    arguments.into_iter().chain(current_argument).map(to_word).collect()
}
