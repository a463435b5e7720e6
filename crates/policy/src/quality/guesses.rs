//! Finds and enables the guessed commands that are commented out in `quality.toml`.

use super::Step;

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Guess {
    pub step: Step,
    pub command: String,
    /// The gate's `dir` value, verbatim.
    pub dir: String,
    /// The indices of the lines to uncomment: the command's line and those that define its gate.
    lines_to_uncomment: Vec<usize>,
    /// The index of the line that sets the same key to an empty string.
    placeholder_line: Option<usize>,
}

/// A `key = "value"` line, or a gate's header, which has no key.
struct Line {
    index: usize,
    is_comment: bool,
    key: String,
    value: String,
}

fn strip_comment_marker(line: &str) -> &str {
    line.trim_start().strip_prefix('#').map_or(line, |rest| rest.trim_start_matches([' ', '\t']))
}

fn parse_line((index, line): (usize, &str)) -> Option<Line> {
    let table: toml::Table = super::to_valid_toml(strip_comment_marker(line)).parse().ok()?;
    let (key, value) = match table.into_iter().next()? {
        (key, toml::Value::String(value)) => (key, value.trim().to_owned()),
        (key, toml::Value::Array(_)) if key == "gate" => Default::default(),
        _ => return None,
    };
    Some(Line { index, is_comment: line.trim_start().starts_with('#'), key, value })
}

pub fn find_guesses(source: &str) -> Vec<Guess> {
    let lines: Vec<_> = source.lines().enumerate().filter_map(parse_line).collect();
    let gates = lines.chunk_by(|_, next_line| !next_line.key.is_empty());
    gates
        .filter(|gate| gate[0].key.is_empty())
        .flat_map(|gate| Step::ALL.into_iter().filter_map(|step| find_step_guess(gate, step)))
        .collect()
}

fn find_step_guess(gate: &[Line], step: Step) -> Option<Guess> {
    let find_line = |key: &str, is_comment| {
        gate.iter().find(|line| line.key == key && line.is_comment == is_comment)
    };
    let guessed_line = find_line(step.key(), true).filter(|line| !line.value.is_empty())?;
    let active_line = find_line(step.key(), false);
    if active_line.is_some_and(|line| !line.value.is_empty()) {
        return None;
    }
    let is_disabled = gate[0].is_comment;
    let definition_lines =
        ["", "paths", "files", "dir"].into_iter().filter_map(|key| find_line(key, true));
    Some(Guess {
        step,
        command: guessed_line.value.clone(),
        dir: find_line("dir", is_disabled).map(|line| line.value.clone()).unwrap_or_default(),
        lines_to_uncomment: definition_lines
            .filter(|_| is_disabled)
            .chain([guessed_line])
            .map(|line| line.index)
            .collect(),
        placeholder_line: active_line.map(|line| line.index),
    })
}

/// Returns `source` with `selected_guesses` uncommented. All other bytes are preserved.
pub fn enable_guesses(source: &str, selected_guesses: &[Guess]) -> String {
    let edit_line = |(line_index, line)| {
        if selected_guesses.iter().any(|guess| guess.placeholder_line == Some(line_index)) {
            ""
        } else if selected_guesses
            .iter()
            .any(|guess| guess.lines_to_uncomment.contains(&line_index))
        {
            strip_comment_marker(line)
        } else {
            line
        }
    };
    source.split_inclusive('\n').enumerate().map(edit_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn enable_changes_only_selected_line() {
        let source = "# lint = 'no gate'\r\n[[gate]]\r\n# lint = 'a'\r\n#typecheck = 'b' # why";
        let guesses = find_guesses(source);
        assert_eq!(guesses.iter().map(|guess| &guess.command).collect::<Vec<_>>(), ["a", "b"]);
        assert_eq!(
            enable_guesses(source, &guesses[1..]),
            source.replace("#typecheck", "typecheck")
        );
    }

    #[test]
    fn enable_uncomments_gate_definition() {
        let source = "# [[gate]]\n# files = \"\\.py$\"\n# lint = 'a'\n# typecheck = 'b'\n";
        assert_eq!(
            enable_guesses(source, &find_guesses(source)[..1]),
            "[[gate]]\nfiles = \"\\.py$\"\nlint = 'a'\n# typecheck = 'b'\n"
        );
    }

    #[test]
    fn enable_never_duplicates_key() {
        assert_eq!(find_guesses("[[gate]]\nlint = 'mine'\n# lint = 'a'\n"), []);
        let source = "[[gate]]\nlint = ''\n# lint = 'a'\n";
        assert_eq!(enable_guesses(source, &find_guesses(source)), "[[gate]]\nlint = 'a'\n");
    }
}
