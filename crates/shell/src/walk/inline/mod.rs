//! Inline scripts that are passed to Python, Node, Perl, Ruby, PHP, R, Julia, Lua, Elixir, Groovy
//! or awk.
//!
//! A deletion is listed as the equivalent `rm`, a database call as the equivalent client command, and
//! a spawned program as its own command. Paths are tracked only
//! through literals, variables and common path functions.

mod calls;
mod expressions;
mod tokens;

use std::collections::BTreeMap;

use super::Walker;
use crate::budget::{ITEM_COST, Result};
use crate::{Command, Syntax, Word};
use tokens::Language;

/// A script that contains none of these keywords yields no commands.
#[rustfmt::skip]
const TRIGGER_KEYWORDS: &[&str] = &[
    "rm", "remove", "unlink", "rimraf", "emptyDir", "system", "popen", "process", "exec", "fork",
    "`", "delete", "query", "drop", "flush", "cmd",
];

#[derive(Clone)]
enum Value {
    Text(Word),
    List(Vec<Value>),
    /// An identifier that the script has not assigned, such as a module name.
    Name(String),
    /// A keyword argument, or an object's field.
    Field(String, Box<Value>),
}

impl Value {
    fn unknown() -> Self {
        Self::Text(Word::unknown())
    }

    fn to_word(&self) -> Word {
        match self {
            Self::Text(word) => word.clone(),
            Self::List(items) if let [item] = &items[..] => item.to_word(),
            _ => Word::unknown(),
        }
    }

    fn compute_size(&self) -> usize {
        ITEM_COST
            + match self {
                Self::Text(word) => word.as_str().len(),
                Self::Name(name) => name.len(),
                Self::List(items) => items.iter().map(Self::compute_size).sum(),
                Self::Field(_, value) => value.compute_size(),
            }
    }

    /// Converts the value to a list of items. Lists are never nested, which bounds the depth of a
    /// value.
    fn into_items(self) -> Vec<Self> {
        if let Self::List(items) = self { items } else { vec![self] }
    }
}

struct ScriptEvaluator<'w, 'm> {
    walker: &'w mut Walker<'m>,
    /// The interpreter's command, with the script's current working directory.
    process: Command,
    language: Language,
    can_spawn_processes: bool,
    uses_in_memory_database: bool,
    expands_tildes: bool,
    variables: BTreeMap<String, Value>,
    /// The functions that the script defines, each with the first argument of every call.
    functions: BTreeMap<String, Vec<Value>>,
}

impl Walker<'_> {
    /// Lists the commands of the inline script, if `command` is a supported interpreter.
    pub(super) fn walk_interpreter(&mut self, command: &Command) -> Result {
        let name = command
            .program()
            .trim_end_matches(|character: char| character.is_ascii_digit() || character == '.');
        let (language, value_options, code_options) = match name {
            "python" | "pypy" | "py" => (Language::Python, "-c -m -W -X", "-c"),
            "node" | "nodejs" | "bun" | "deno" | "tsx" | "ts-node" => (
                Language::JavaScript,
                "-e -p -r --eval --print --require --import --input-type",
                "-e -p --eval --print",
            ),
            "perl" | "ruby" => (Language::Scripting, "-e -E -r -I -M? -m? -i? -F?", "-e -E"),
            "Rscript" | "R" | "julia" | "lua" | "luajit" | "elixir" | "groovy" | "raku" => {
                (Language::Scripting, "-e --eval", "-e --eval")
            }
            "php" => (Language::Scripting, "-r -d", "-r"),
            "awk" | "gawk" | "mawk" => (Language::Scripting, "-F -v -f", ""),
            _ => return Ok(()),
        };
        let parsed_args = command.parse_arguments(Syntax::with_leading_options(value_options));
        let (code, arguments) =
            match (parsed_args.get_values(code_options).next(), parsed_args.rest) {
                // Node's `-pe` is one option, not `-p` with a value.
                (Some(code), [actual_code, rest @ ..]) if code == "e" => {
                    (Some(actual_code.clone()), rest)
                }
                (Some(_), rest) => {
                    (Some(Word::join(parsed_args.get_values(code_options), "\n")), rest)
                }
                _ if language == Language::Python && parsed_args.has_option("-m") => return Ok(()),
                (_, [code, ..]) if code_options.is_empty() => (Some(code.clone()), &[][..]),
                (_, [subcommand, code, rest @ ..]) if subcommand == "eval" => {
                    (Some(code.clone()), rest)
                }
                (_, [file, rest @ ..]) => (self.read_script_file(command, file)?, rest),
                (_, []) => (command.input.as_deref().cloned(), &[][..]),
            };
        let Some(code) = code
            .filter(|code| TRIGGER_KEYWORDS.iter().any(|keyword| code.as_str().contains(keyword)))
        else {
            return Ok(());
        };
        if is_fork_bomb(code.as_str()) {
            self.record_command(Command { is_fork_bomb: true, ..command.clone() })?;
        }
        let argv = [Word::unknown()].into_iter().chain(arguments.iter().cloned()).map(Value::Text);
        let mut evaluator = ScriptEvaluator {
            walker: self,
            process: Command { input: None, ..command.create_child(Vec::new()) },
            language,
            can_spawn_processes: ["subprocess", "child_process"]
                .iter()
                .any(|module| code.as_str().contains(module)),
            uses_in_memory_database: code.as_str().contains(":memory:"),
            expands_tildes: matches!(name, "Rscript" | "R"),
            variables: BTreeMap::from([("argv".to_owned(), Value::List(argv.collect()))]),
            functions: BTreeMap::new(),
        };
        let (variables, cwd) = (evaluator.variables.clone(), evaluator.process.cwd.clone());
        evaluator.evaluate_code(code.as_str())?;
        // A function is defined before its calls, so its arguments are only known in a second pass.
        if evaluator.functions.values().any(|call_arguments| !call_arguments.is_empty()) {
            (evaluator.variables, evaluator.process.cwd) = (variables, cwd);
            evaluator.evaluate_code(code.as_str())?;
        }
        Ok(())
    }
}

fn is_fork_bomb(code: &str) -> bool {
    const FORK_LOOPS: [&str; 6] = [
        "forkwhilefork",
        "forkwhile1",
        "whileTrue:os.fork()",
        "while1:os.fork()",
        "loop{fork",
        "while(1){fork",
    ];
    // A longer script is more likely to contain these patterns as data.
    code.len() < 100
        && FORK_LOOPS
            .iter()
            .any(|pattern| code.split_whitespace().collect::<String>().contains(pattern))
}

fn is_environment(value: &Value) -> bool {
    matches!(value, Value::Name(name) if matches!(name.as_str(), "environ" | "env" | "ENV" | "$ENV"))
}
