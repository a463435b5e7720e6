//! Evaluates the expressions and variables of an inline script.

use super::tokens::{Language, Token, tokenize};
use super::{ScriptEvaluator, Value, calls, is_environment};
use crate::Word;
use crate::budget::Result;

type Tokens<'t, 'a> = &'t [Token<'a>];

fn eat_punctuation(tokens: &mut Tokens, punctuation: char) -> bool {
    tokens.first() == Some(&Token::Punctuation(punctuation)) && tokens.split_off_first().is_some()
}

impl ScriptEvaluator<'_, '_> {
    /// Evaluates `code` and returns the value of its first expression.
    pub(super) fn evaluate_code(&mut self, code: &str) -> Result<Value> {
        self.walker.budget.spend(code.len())?;
        let tokens = tokenize(code, self.language);
        let (mut remaining_tokens, mut values) = (&tokens[..], Vec::new());
        while !remaining_tokens.is_empty() {
            values.extend(self.evaluate_sequence(&mut remaining_tokens)?.into_iter().take(1));
        }
        Ok(values.into_iter().next().unwrap_or_else(Value::unknown))
    }

    /// Evaluates expressions up to and including a closing bracket.
    fn evaluate_sequence(&mut self, tokens: &mut Tokens) -> Result<Vec<Value>> {
        self.walker.budget.enter()?;
        let (initial_tokens, mut values) = (*tokens, Vec::new());
        while !(tokens.is_empty()
            || [')', ']', '}'].into_iter().any(|bracket| eat_punctuation(tokens, bracket)))
        {
            let preceding_tokens = &initial_tokens[..initial_tokens.len() - tokens.len()];
            if self.evaluate_statement(preceding_tokens, tokens)? {
                continue;
            }
            match *tokens {
                [
                    Token::Name(name),
                    Token::Punctuation('=' | ':') | Token::Name("in" | "of"),
                    rest @ ..,
                ] => {
                    let is_field = tokens[1] == Token::Punctuation(':');
                    *tokens = rest;
                    let Some(value) = self.evaluate_expression(tokens)? else { continue };
                    if !is_field {
                        self.variables.insert((*name).to_owned(), value.clone());
                    }
                    values.push(Value::Field(
                        (*name).to_owned(),
                        Value::Text(value.to_word()).into(),
                    ));
                }
                [Token::Text { text, .. }, Token::Punctuation(':'), rest @ ..] => {
                    *tokens = rest;
                    values.push(Value::Field(text.clone(), Value::unknown().into()));
                }
                [Token::Name(name), Token::Name("as"), Token::Name(alias), rest @ ..] => {
                    *tokens = rest;
                    self.variables.insert((*alias).to_owned(), Value::Name((*name).to_owned()));
                }
                _ => match self.evaluate_expression(tokens)? {
                    Some(value) => values.push(value),
                    None => *tokens = &tokens[1..],
                },
            }
        }
        self.walker.budget.leave();
        Ok(values)
    }

    /// Evaluates a loop, test or declaration that affects variables. Returns `false` if `tokens`
    /// does not start with one.
    fn evaluate_statement(
        &mut self,
        preceding_tokens: Tokens,
        tokens: &mut Tokens,
    ) -> Result<bool> {
        match *tokens {
            [Token::Punctuation('='), Token::Text { .. }, rest @ ..]
                if is_name_filter(preceding_tokens, rest) =>
            {
                *tokens = rest;
                self.narrow_wildcards()?;
            }
            // `for directory, directories, files in os.walk(top)`
            [
                Token::Name(directory),
                Token::Punctuation(','),
                Token::Name(_),
                Token::Punctuation(','),
                Token::Name(files),
                Token::Name("in"),
                Token::Name("os"),
                Token::Punctuation('.'),
                Token::Name("walk"),
                rest @ ..,
            ] => {
                *tokens = rest;
                let walk_root = self
                    .evaluate_operand(tokens)?
                    .and_then(|value| value.into_items().into_iter().next());
                self.variables
                    .insert((*directory).to_owned(), walk_root.unwrap_or_else(Value::unknown));
                self.variables.insert((*files).to_owned(), Value::Text(Word::unquoted("*")));
            }
            // In a comprehension, the call precedes the loop that supplies its arguments.
            [Token::Name("for"), Token::Name(name), Token::Name("in"), rest @ ..]
                if self.language == Language::Python
                    && preceding_tokens.last() == Some(&Token::Punctuation(')')) =>
            {
                *tokens = rest;
                let items = self
                    .evaluate_expression(tokens)?
                    .filter(|_| tokens.first() != Some(&Token::Name("if")));
                self.variables.insert((*name).to_owned(), items.unwrap_or_else(Value::unknown));
                self.walker.budget.spend(preceding_tokens.len())?;
                self.evaluate_sequence(&mut { preceding_tokens })?;
            }
            [
                Token::Name("def" | "function"),
                Token::Name(name),
                Token::Punctuation('('),
                Token::Name(parameter),
                ..,
            ] => {
                let argument_values =
                    flatten_values(self.functions.entry((*name).to_owned()).or_default().clone());
                self.walker.budget.spend(argument_values.compute_size())?;
                self.variables.insert((*parameter).to_owned(), argument_values);
                *tokens = &tokens[3..];
                self.evaluate_sequence(tokens)?;
            }
            [
                Token::Name(name),
                Token::Punctuation(operator @ ('+' | '/')),
                Token::Punctuation('='),
                rest @ ..,
            ] => {
                *tokens = rest;
                let left = self.variables.get(*name).map_or_else(Word::unknown, Value::to_word);
                let right = self
                    .evaluate_expression(tokens)?
                    .map_or_else(Word::unknown, |value| value.to_word());
                let value = self.apply_operator(left, *operator, right)?;
                self.variables.insert((*name).to_owned(), value);
            }
            [
                Token::Name(name),
                Token::Punctuation(':'),
                Token::Name("Path" | "str" | "string"),
                Token::Punctuation('='),
                rest @ ..,
            ] => {
                *tokens = rest;
                let value = self.evaluate_expression(tokens)?.unwrap_or_else(Value::unknown);
                self.variables.insert((*name).to_owned(), value);
            }
            [
                Token::Name("recursive"),
                Token::Punctuation(':'),
                Token::Name("false"),
                rest @ ..,
            ] => *tokens = rest,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn evaluate_expression(&mut self, tokens: &mut Tokens) -> Result<Option<Value>> {
        let Some(mut value) = self.evaluate_operand(tokens)? else { return Ok(None) };
        while let [Token::Punctuation(operator @ ('+' | '/' | '%')), rest @ ..] = *tokens {
            *tokens = rest;
            let (left, right) = (
                value.to_word(),
                self.evaluate_operand(tokens)?.map_or_else(Word::unknown, |value| value.to_word()),
            );
            value = self.apply_operator(left, *operator, right)?;
        }
        Ok(Some(value))
    }

    fn apply_operator(&mut self, left: Word, operator: char, right: Word) -> Result<Value> {
        let value = Value::Text(match operator {
            '+' => Word::join([&left, &right], ""),
            '/' => calls::join_paths([left, right]),
            _ if left.as_str().matches("%s").count() == 1 => left.replace("%s", &right),
            _ => Word::unknown(),
        });
        self.walker.budget.spend(value.compute_size())?;
        Ok(value)
    }

    fn evaluate_operand(&mut self, tokens: &mut Tokens) -> Result<Option<Value>> {
        let mut value = match tokens.first() {
            Some(Token::Punctuation('(' | '[' | '{')) => {
                let is_group = tokens.split_off_first() == Some(&Token::Punctuation('('));
                match <[Value; 1]>::try_from(self.evaluate_sequence(tokens)?) {
                    Ok([value]) if is_group => value,
                    Ok(single_value) => flatten_values(single_value.into()),
                    Err(values) => flatten_values(values),
                }
            }
            Some(Token::Text { text, interpolation_start }) => {
                tokens.split_off_first();
                Value::Text(self.interpolate(text, *interpolation_start)?)
            }
            Some(Token::Name(_)) => self.evaluate_member(None, tokens)?,
            _ => return Ok(None),
        };
        loop {
            self.walker.budget.spend(value.compute_size())?;
            value = match *tokens {
                [Token::Punctuation('.'), Token::Name(_), ..] => {
                    tokens.split_off_first();
                    self.evaluate_member(Some(value), tokens)?
                }
                [
                    Token::Punctuation('['),
                    Token::Name(index),
                    Token::Punctuation(']'),
                    rest @ ..,
                ] => {
                    *tokens = rest;
                    index
                        .parse()
                        .ok()
                        .and_then(|position| value.into_items().into_iter().nth(position))
                        .unwrap_or_else(Value::unknown)
                }
                [Token::Punctuation('[' | '{'), key, Token::Punctuation(']' | '}'), rest @ ..]
                    if is_environment(&value) =>
                {
                    *tokens = rest;
                    match key {
                        Token::Text { text, .. } => self.get_env_variable(text),
                        Token::Name(name) => self.get_env_variable(name),
                        Token::Punctuation(_) => Value::unknown(),
                    }
                }
                _ => return Ok(Some(value)),
            };
        }
    }

    /// Evaluates a name or a call. `receiver` is the value before the dot.
    fn evaluate_member(&mut self, receiver: Option<Value>, tokens: &mut Tokens) -> Result<Value> {
        let Some(Token::Name(name)) = tokens.split_off_first() else { return Ok(Value::unknown()) };
        let allows_bare_call = self.language == Language::Scripting && calls::has_side_effect(name);
        if eat_punctuation(tokens, '(') {
            if let (
                "forEach" | "map",
                Some(items),
                [Token::Name(item), ..] | [Token::Punctuation('('), Token::Name(item), ..],
            ) = (*name, &receiver, *tokens)
            {
                self.variables.insert((*item).to_owned(), items.clone());
            }
            let arguments = self.evaluate_sequence(tokens)?;
            // Resolves an import alias, as in `from shutil import rmtree as wipe`.
            let name = match self.variables.get(*name) {
                Some(Value::Name(original_name)) if receiver.is_none() => original_name.clone(),
                _ => (*name).to_owned(),
            };
            return self.evaluate_call(receiver, &name, arguments);
        } else if allows_bare_call {
            self.walker.budget.enter()?;
            let argument = self.evaluate_expression(tokens)?;
            self.walker.budget.leave();
            return self.evaluate_call(receiver, name, Vec::from_iter(argument));
        }
        Ok(match (&receiver, *name) {
            (Some(receiver), _) if is_environment(receiver) => self.get_env_variable(name),
            (Some(Value::Text(path)), "parent") => {
                Value::Text(calls::join_paths([path.clone(), Word::literal("..")]))
            }
            (Some(Value::Name(_)), "curdir") | (None, "__dirname") => {
                Value::Text(Word::literal("."))
            }
            (Some(Value::Name(_)), "pardir") => Value::Text(Word::literal("..")),
            (Some(Value::Name(_)), "sep") => Value::Text(Word::literal("/")),
            (Some(_), "home" | "pwd") => self.evaluate_call(receiver, name, Vec::new())?,
            (None, _) | (_, "argv") if let Some(value) = self.variables.get(*name) => value.clone(),
            _ => Value::Name((*name).to_owned()),
        })
    }

    pub(super) fn get_env_variable(&self, name: &str) -> Value {
        let value = self
            .process
            .get_variable(name)
            .cloned()
            .or_else(|| self.walker.lookup_variable(name)?.first().cloned());
        Value::Text(value.unwrap_or_else(Word::unknown))
    }

    fn interpolate(&mut self, mut text: &str, interpolation_start: Option<&str>) -> Result<Word> {
        let mut word = Word::default();
        while let Some((prefix, remainder)) =
            interpolation_start.and_then(|interpolation_start| text.split_once(interpolation_start))
            && let Some((code, remainder)) = remainder.split_once('}')
        {
            word.push_quoted(prefix);
            word.push(&self.evaluate_code(code)?.to_word());
            text = remainder;
        }
        word.push_quoted(text);
        Ok(word)
    }
}

/// Returns `true` if the `=` and string between `preceding_tokens` and `following_tokens` complete
/// an `==` comparison that selects one name.
fn is_name_filter(preceding_tokens: Tokens, following_tokens: Tokens) -> bool {
    preceding_tokens.last() == Some(&Token::Punctuation('='))
        && !preceding_tokens.ends_with(&[Token::Punctuation('!'), Token::Punctuation('=')])
        && !following_tokens.iter().take(3).any(|token| *token == Token::Name("continue"))
}

fn flatten_values(values: Vec<Value>) -> Value {
    Value::List(values.into_iter().flat_map(Value::into_items).collect())
}
