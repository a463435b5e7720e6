//! Parses the arguments of `find` and `fd` into a `Search`.

use std::rc::Rc;

use spine_shell::{Command, MAX_NESTING_DEPTH, Syntax, TooComplexError, Word};

pub(super) use super::search::MatchResult;
use super::search::{Predicate, Search};
use super::targets::Target;
use crate::GuardResult;
use crate::context::GuardContext;

const LEADING_OPTIONS: &[&str] =
    &["-H", "-L", "-P", "-E", "-x", "-s", "-d", "-O1", "-O2", "-O3", "--"];
/// Tests that take one value and match most files.
const BROAD_TESTS: &[&str] = &["-user", "-group", "-uid", "-gid", "-fstype"];
const TIME_TESTS: &[&str] = &["-mtime", "-atime", "-ctime", "-mmin", "-amin", "-cmin"];
/// Tests that take one value, and that depend on more than a file's path.
#[rustfmt::skip]
const NARROW_TESTS: &[&str] = &[
    "-size", "-perm", "-newer", "-anewer", "-cnewer", "-newermt", "-newerat", "-newerct", "-regex",
    "-iregex", "-links", "-inum", "-samefile", "-lname", "-ilname", "-used", "-xtype",
];
#[rustfmt::skip]
const ALWAYS_TRUE_TESTS: &[&str] = &[
    "-depth", "-d", "-xdev", "-mount", "-follow", "-true", "-noleaf", "-daystart", "-nowarn",
    "-ignore_readdir_race", "-ls", "-readable", "-writable",
];

const ANY_DEPTH: (usize, usize) = (0, usize::MAX);

struct FindParser<'a> {
    words: &'a [Word],
    /// `-delete`, `-print`, or the program of an `-exec`.
    action: &'a str,
    has_action: bool,
    /// The minimum and maximum depth.
    depth_range: (usize, usize),
}

impl<'a> FindParser<'a> {
    fn next_if(&mut self, predicate: impl Fn(&str) -> bool) -> Option<&'a Word> {
        self.words.first().filter(|word| predicate(word.as_str()))?;
        self.words.split_off_first()
    }

    fn next_value(&mut self) -> &'a str {
        self.next_if(|_| true).map_or("", Word::as_str)
    }

    fn parse_expression(&mut self, depth: usize) -> GuardResult<Predicate> {
        let mut alternatives = Vec::new();
        loop {
            let mut conjuncts = Vec::new();
            while let Some(word) = self.next_if(|word| !matches!(word, "-o" | "-or" | "," | ")")) {
                conjuncts.push(self.parse_predicate(word, depth)?);
            }
            alternatives.push(Predicate::All(conjuncts));
            if self.next_if(|word| word != ")").is_none() {
                self.next_value();
                return Ok(Predicate::Any(alternatives));
            }
        }
    }

    fn parse_predicate(&mut self, word: &'a Word, depth: usize) -> GuardResult<Predicate> {
        if depth > MAX_NESTING_DEPTH {
            return Err(TooComplexError::Depth.into());
        }
        Ok(match word.as_str() {
            "(" => self.parse_expression(depth + 1)?,
            "!" | "-not" if let Some(next_word) = self.next_if(|_| true) => {
                Predicate::Not(self.parse_predicate(next_word, depth + 1)?.into())
            }
            name @ ("-name" | "-iname" | "-path" | "-ipath" | "-wholename" | "-iwholename") => {
                let (is_path, ignores_case) =
                    (!matches!(name, "-name" | "-iname"), name.starts_with("-i"));
                match self.next_value() {
                    pattern if Word::is_known(pattern) => {
                        Predicate::Name { pattern: pattern.into(), is_path, ignores_case }
                    }
                    _ => Predicate::Constant(MatchResult::Maybe),
                }
            }
            "-type" => {
                let types = self.next_value();
                Predicate::Type {
                    matches_files: types.contains('f'),
                    matches_directories: types.contains('d'),
                }
            }
            name @ ("-mindepth" | "-maxdepth") => {
                let limit = self.next_value().parse().ok();
                let bound = if name == "-mindepth" {
                    &mut self.depth_range.0
                } else {
                    &mut self.depth_range.1
                };
                *bound = limit.unwrap_or(*bound);
                Predicate::Constant(MatchResult::Yes)
            }
            "-prune" => Predicate::Prune,
            "-delete" => self.record_action(self.action == "-delete"),
            "-print" | "-print0" => self.record_action(self.action == "-print"),
            "-exec" | "-execdir" | "-ok" | "-okdir" => self.parse_exec(),
            name => Predicate::Constant(self.parse_other_test(name)),
        })
    }

    fn parse_exec(&mut self) -> Predicate {
        let mut is_checked_action = false;
        while let Some(word) = self.next_if(|word| word != ";" && word != "+") {
            is_checked_action |= self.action != "-delete" && word.as_str().contains(self.action);
        }
        self.next_value();
        // Another program, such as `grep -q`, acts as a test.
        if is_checked_action {
            self.record_action(true)
        } else {
            Predicate::Constant(MatchResult::Maybe)
        }
    }

    fn record_action(&mut self, is_checked_action: bool) -> Predicate {
        self.has_action |= is_checked_action;
        if is_checked_action { Predicate::Action } else { Predicate::Constant(MatchResult::Yes) }
    }

    fn parse_other_test(&mut self, name: &str) -> MatchResult {
        let takes_value = [BROAD_TESTS, TIME_TESTS, NARROW_TESTS, &["-printf", "-regextype"]]
            .iter()
            .any(|tests| tests.contains(&name));
        let value = if takes_value { self.next_value() } else { "" };
        let matches_most_files = TIME_TESTS.contains(&name) && value.starts_with('+')
            || [BROAD_TESTS, ALWAYS_TRUE_TESTS, &["-a", "-and", "-printf", "-regextype"]]
                .iter()
                .any(|tests| tests.contains(&name))
            || name == "-size" && value == "+0"
            || name.ends_with("regex") && value == ".*";
        match name {
            _ if matches_most_files => MatchResult::Yes,
            // Deleting empty files loses no data.
            "-empty" | "-false" => MatchResult::No,
            _ => MatchResult::Maybe,
        }
    }
}

impl GuardContext<'_> {
    /// Returns the targets that `search` passes to `consumer`. For `-delete`, `consumer` is
    /// `search` itself.
    pub(crate) fn find_search_targets(
        &self,
        search: &Command,
        consumer: &Command,
    ) -> GuardResult<Vec<Target>> {
        let translated_arguments =
            search.program().starts_with("fd").then(|| to_find_arguments(search));
        let words = translated_arguments.as_deref().unwrap_or(search.arguments());
        let action = if std::ptr::eq(search, consumer) { "-delete" } else { consumer.program() };
        let mut parser = FindParser { words, action, has_action: false, depth_range: ANY_DEPTH };
        while parser.next_if(|word| LEADING_OPTIONS.contains(&word)).is_some() {}
        let is_start_path = |word: &str| !word.starts_with('-') && !matches!(word, "(" | "!");
        let mut start_paths: Vec<_> =
            std::iter::from_fn(|| parser.next_if(is_start_path)).cloned().collect();
        if start_paths.is_empty() {
            start_paths.push(Word::literal("."));
        }
        let expression = parser.words;
        let mut predicate = parser.parse_expression(0)?;
        // If no action runs `consumer`, it receives the printed paths, which by default are all
        // matches.
        if !parser.has_action && action != "-delete" {
            (parser.words, parser.action) = (expression, "-print");
            predicate = parser.parse_expression(0)?;
            if !parser.has_action {
                predicate = Predicate::All(vec![predicate, Predicate::Action]);
            }
        }
        let (predicate, mut targets) = (Rc::new(predicate), Vec::new());
        for start in start_paths {
            for target in self.expand_word(search.cwd.as_deref(), &start)? {
                self.consume_steps(64 * expression.len())?;
                let (Target::Path(path) | Target::Contents(path)) = &target else { continue };
                let start = if start.has_wildcard() {
                    path.to_string_lossy().into()
                } else {
                    start.to_string()
                };
                let depth_offset = usize::from(matches!(target, Target::Contents(_)));
                let depth_range = (
                    parser.depth_range.0 + depth_offset,
                    parser.depth_range.1.saturating_add(depth_offset),
                );
                targets.push(Target::SearchResults(
                    path.clone(),
                    Rc::new(Search {
                        start_path: start,
                        predicate: predicate.clone(),
                        depth_range,
                    }),
                ));
            }
        }
        Ok(targets)
    }
}

/// Returns the `find` arguments that are equivalent to the command `fd`.
fn to_find_arguments(fd: &Command) -> Vec<Word> {
    let fd_arguments = fd
        .arguments()
        .split(|argument| matches!(argument.as_str(), "-x" | "-X" | "--exec" | "--exec-batch"))
        .next();
    let arguments = Syntax::new("-e -t -d -E -S --extension --type --max-depth --exclude --size --changed-within --changed-before")
        .parse(fd_arguments.unwrap_or_default());
    let mut tests = vec!["-mindepth".to_owned(), "1".to_owned()];
    let mut add_test = |name: &str, value: String| tests.extend([name.to_owned(), value]);
    match arguments.get_operand(0) {
        "" | "." | ".*" | "*" => {}
        glob if arguments.has_option("-g --glob") => add_test("-name", glob.into()),
        regex => {
            let get_wildcard = |is_anchored| if is_anchored { "" } else { "*" };
            let text = regex.trim_matches(['^', '$']).replace('\\', "");
            add_test(
                "-name",
                format!(
                    "{}{text}{}",
                    get_wildcard(regex.starts_with('^')),
                    get_wildcard(regex.ends_with('$'))
                ),
            );
        }
    }
    arguments
        .get_value("-e --extension")
        .into_iter()
        .for_each(|extension| add_test("-name", format!("*.{extension}")));
    arguments
        .get_values("-d --max-depth")
        .for_each(|depth| add_test("-maxdepth", depth.to_string()));
    arguments
        .get_values("-t --type")
        .for_each(|file_type| add_test("-type", file_type.as_str().chars().take(1).collect()));
    arguments
        .get_values("-S --size --changed-within")
        .for_each(|value| add_test("-size", value.to_string()));
    let start_paths = arguments.operands.iter().skip(1).map(|word| (*word).clone());
    start_paths.chain(tests.into_iter().map(Word::literal)).collect()
}
