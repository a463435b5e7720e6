//! Strings that contain references to environment variables.

use spine_core::tools::content::VariableSyntax;

#[derive(Clone, Debug, PartialEq)]
enum Segment {
    Literal(String),
    Variable { name: String, default: Option<String> },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct InterpolatedString(Vec<Segment>);

impl InterpolatedString {
    pub(crate) fn parse_shared(text: &str) -> Self {
        Self::parse(text, &["${env:", "${", "{env:"])
    }

    fn parse(mut text: &str, opening_delimiters: &[&str]) -> Self {
        let (mut segments, mut literal) = (Vec::new(), String::new());
        while let Some(next_char) = text.chars().next() {
            match opening_delimiters
                .iter()
                .find_map(|opening_delimiter| parse_variable(text.strip_prefix(opening_delimiter)?))
            {
                Some((segment, rest)) => {
                    segments.extend([Segment::Literal(std::mem::take(&mut literal)), segment]);
                    text = rest;
                }
                None => {
                    literal.push(next_char);
                    text = &text[next_char.len_utf8()..];
                }
            }
        }
        segments.push(Segment::Literal(literal));
        segments.retain(|segment| !matches!(segment, Segment::Literal(text) if text.is_empty()));
        Self(segments)
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|segment| match segment {
            Segment::Variable { name, .. } => Some(name.as_str()),
            Segment::Literal(_) => None,
        })
    }

    /// Returns the concatenated literal segments and default values.
    pub(crate) fn to_literal_text(&self) -> String {
        self.render_segments(
            |text| text.to_owned(),
            |_, default| Some(default.unwrap_or_default().to_owned()),
        )
        .unwrap_or_default()
    }

    /// Returns the prefix and the variable name if the string is an optional literal followed by
    /// one variable without a default.
    pub(super) fn as_prefixed_variable(&self) -> Option<(&str, &str)> {
        match &self.0[..] {
            [Segment::Variable { name, default: None }] => Some(("", name)),
            [Segment::Literal(prefix), Segment::Variable { name, default: None }] => {
                Some((prefix, name))
            }
            _ => None,
        }
    }

    /// Renders the string in `syntax`, or returns `None` if `syntax` cannot express one of its
    /// references.
    pub(crate) fn to_tool_syntax(&self, syntax: &VariableSyntax) -> Option<String> {
        self.render_segments(str::to_owned, |name, default| match default {
            None => Some(format!("{}{name}}}", syntax.prefix?)),
            Some(default) if syntax.supports_defaults => {
                Some(format!("{}{name}:-{default}}}", syntax.prefix?))
            }
            Some(_) => None,
        })
    }

    /// Renders the string as one `sh` word in which only the variables are expanded. Every
    /// reference gets `:-`, which prevents a tool that recognizes only `${NAME}` from substituting
    /// a value into the script.
    pub(super) fn to_shell_word(&self) -> String {
        let quote_literal = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
        let format_variable = |name: &str, default: Option<&str>| {
            let escape_char = |c| if "\\\"$`".contains(c) { vec!['\\', c] } else { vec![c] };
            let default: String =
                default.unwrap_or_default().chars().flat_map(escape_char).collect();
            Some(format!("\"${{{name}:-{default}}}\""))
        };
        self.render_segments(quote_literal, format_variable)
            .filter(|word| !word.is_empty())
            .unwrap_or_else(|| quote_literal(""))
    }

    fn render_segments(
        &self,
        format_literal: impl Fn(&str) -> String,
        format_variable: impl Fn(&str, Option<&str>) -> Option<String>,
    ) -> Option<String> {
        let render_segment = |segment: &Segment| match segment {
            Segment::Literal(text) => Some(format_literal(text)),
            Segment::Variable { name, default } => format_variable(name, default.as_deref()),
        };
        self.0.iter().map(render_segment).collect()
    }
}

fn parse_variable(text: &str) -> Option<(Segment, &str)> {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
    let (name, rest) = text.split_at(end);
    if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let (default, rest) = match rest.strip_prefix(":-") {
        Some(rest) => {
            rest.split_once('}').map(|(default, rest)| (Some(default.to_owned()), rest))?
        }
        None => (None, rest.strip_prefix('}')?),
    };
    Some((Segment::Variable { name: name.to_owned(), default }, rest))
}
