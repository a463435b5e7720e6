//! Replaces a file's comments with spaces, using its language's comment and string delimiters.

use memchr::memmem;

use super::strings::{
    Cursor, is_docstring, scan_go_raw_string, scan_regex_literal, scan_rust_raw_string,
    scan_template_text,
};

pub(super) struct Syntax {
    /// Space-separated, lowercase file extensions or whole file names.
    extensions: &'static str,
    /// The opening and closing delimiters of comments, longer opening delimiters first.
    comment_delimiters: &'static [(&'static str, &'static str)],
    /// The delimiters of single-line strings.
    quotes: &'static [&'static str],
    /// The delimiters of strings that may span lines.
    multiline_quotes: &'static [&'static str],
    /// Returns the length of a raw string or regex literal at the cursor, which may contain any
    /// delimiter.
    scan_raw_literal: fn(&Cursor) -> Option<usize>,
    /// Whether backticks delimit template literals, with code between `${` and `}`.
    has_templates: bool,
}

const C_STYLE_COMMENTS: &[(&str, &str)] = &[("//", "\n"), ("/*", "*/")];
const HASH_COMMENTS: &[(&str, &str)] = &[("#", "\n")];
const TRIPLE_QUOTES: &[&str] = &["\"\"\"", "'''"];
const DEFAULT_SYNTAX: Syntax = Syntax {
    extensions: "",
    comment_delimiters: &[],
    quotes: &["\"", "'"],
    multiline_quotes: &[],
    scan_raw_literal: |_| None,
    has_templates: false,
};

const SYNTAXES: &[Syntax] = &[
    Syntax {
        extensions: "js jsx mjs cjs ts tsx mts cts",
        comment_delimiters: C_STYLE_COMMENTS,
        scan_raw_literal: scan_regex_literal,
        has_templates: true,
        ..DEFAULT_SYNTAX
    },
    Syntax {
        extensions: "go",
        comment_delimiters: C_STYLE_COMMENTS,
        multiline_quotes: &["`"],
        scan_raw_literal: scan_go_raw_string,
        ..DEFAULT_SYNTAX
    },
    Syntax {
        extensions: "c h cc cpp cxx hh hpp m mm cs java kt kts scala swift dart groovy gradle zig sol \
                proto scss less jsonc json5",
        comment_delimiters: C_STYLE_COMMENTS,
        multiline_quotes: TRIPLE_QUOTES,
        ..DEFAULT_SYNTAX
    },
    Syntax {
        extensions: "rs",
        comment_delimiters: C_STYLE_COMMENTS,
        quotes: &[],
        multiline_quotes: &["\""],
        scan_raw_literal: scan_rust_raw_string,
        ..DEFAULT_SYNTAX
    },
    Syntax { extensions: "css", comment_delimiters: &[("/*", "*/")], ..DEFAULT_SYNTAX },
    Syntax {
        extensions: "py pyi bzl",
        comment_delimiters: &[("\"\"\"", "\"\"\""), ("'''", "'''"), ("#", "\n")],
        multiline_quotes: TRIPLE_QUOTES,
        ..DEFAULT_SYNTAX
    },
    Syntax {
        extensions: "toml ex exs jl graphql",
        comment_delimiters: HASH_COMMENTS,
        multiline_quotes: TRIPLE_QUOTES,
        ..DEFAULT_SYNTAX
    },
    Syntax {
        extensions: "sh bash zsh fish rb pl pm r ps1 yml yaml nix cmake mk conf cfg makefile dockerfile \
                justfile gemfile",
        comment_delimiters: HASH_COMMENTS,
        ..DEFAULT_SYNTAX
    },
    Syntax {
        extensions: "php tf hcl",
        comment_delimiters: &[("//", "\n"), ("/*", "*/"), ("#", "\n")],
        ..DEFAULT_SYNTAX
    },
    Syntax {
        extensions: "sql",
        comment_delimiters: &[("--", "\n"), ("/*", "*/")],
        ..DEFAULT_SYNTAX
    },
    Syntax {
        extensions: "lua",
        comment_delimiters: &[("--[[", "]]"), ("--", "\n")],
        ..DEFAULT_SYNTAX
    },
    Syntax {
        extensions: "hs elm",
        comment_delimiters: &[("{- ", "-}"), ("--", "\n")],
        quotes: &["\""],
        ..DEFAULT_SYNTAX
    },
    Syntax {
        extensions: "clj cljs el lisp scm",
        comment_delimiters: &[(";", "\n")],
        quotes: &["\""],
        ..DEFAULT_SYNTAX
    },
    Syntax {
        extensions: "erl hrl tex",
        comment_delimiters: &[("%", "\n")],
        quotes: &["\""],
        ..DEFAULT_SYNTAX
    },
    Syntax {
        extensions: "html htm xml svg md",
        comment_delimiters: &[("<!--", "-->")],
        quotes: &[],
        ..DEFAULT_SYNTAX
    },
    Syntax {
        extensions: "vue svelte astro",
        comment_delimiters: &[("<!--", "-->"), ("//", "\n"), ("/*", "*/")],
        scan_raw_literal: scan_regex_literal,
        has_templates: true,
        ..DEFAULT_SYNTAX
    },
];

/// Directives that are meaningful only inside a comment.
const DIRECTIVES: &str = "TODO FIXME XXX HACK @ts- eslint- biome-ignore prettier-ignore noqa nolint \
                          NOLINT pylint: rubocop: pyright: shellcheck";

impl Syntax {
    pub(super) fn for_path(path: &str) -> Option<&'static Self> {
        let extension = path.rsplit(['/', '.']).next()?;
        let matches_extension = |syntax: &&Self| {
            syntax.extensions.split(' ').any(|name| name.eq_ignore_ascii_case(extension))
        };
        SYNTAXES.iter().find(matches_extension)
    }

    /// Returns `true` if `pattern` starts with a comment delimiter or contains a directive, so it
    /// can match only in comments.
    pub(super) fn targets_comments(&self, pattern: &str) -> bool {
        let literal_text = pattern.replace(r"\s*", " ").replace(r"\s+", " ").replace('\\', "");
        let start = literal_text.trim_start_matches("(?i)").trim_start_matches(['^', ' ', '(']);
        self.comment_delimiters.iter().any(|(opener, _)| start.starts_with(opener))
            || DIRECTIVES.split(' ').chain(["type: ignore"]).any(|word| literal_text.contains(word))
    }

    /// Returns `text` with comments replaced by spaces, which preserves line and column numbers.
    pub(super) fn blank_comments(&self, text: &[u8]) -> Vec<u8> {
        let mut is_delimiter = [false; 256];
        let openers = self.comment_delimiters.iter().map(|(opener, _)| opener);
        for delimiter in openers
            .chain(self.quotes)
            .chain(self.multiline_quotes)
            .chain(&["\\", "'", "`", "{", "}"])
        {
            is_delimiter[usize::from(delimiter.as_bytes()[0])] = true;
        }
        let (mut code, mut offset, mut code_end) = (text.to_owned(), 0, 0);
        let mut brace_stack = Vec::new();
        while let Some(byte) = text.get(offset) {
            if !is_delimiter[usize::from(*byte)] {
                offset += 1;
                code_end = if byte.is_ascii_whitespace() { code_end } else { offset };
                continue;
            }
            let cursor = Cursor {
                code: &text[..code_end],
                gap: &text[code_end..offset],
                rest: &text[offset..],
            };
            if let Some(length) = self.scan_comment(&cursor) {
                let comment_bytes = code[offset..offset + length].iter_mut();
                comment_bytes.filter(|byte| !b"\r\n".contains(byte)).for_each(|byte| *byte = b' ');
                offset += length;
            } else {
                let template_length =
                    self.has_templates.then(|| scan_template_text(cursor.rest, &mut brace_stack));
                offset += template_length
                    .flatten()
                    .or_else(|| (self.scan_raw_literal)(&cursor))
                    .unwrap_or_else(|| self.scan_literal(cursor.rest));
                code_end = offset;
            }
        }
        code
    }

    /// Returns the length of the comment that starts at `cursor`, if any.
    fn scan_comment(&self, cursor: &Cursor) -> Option<usize> {
        let rest = cursor.rest;
        let previous_byte = cursor.code.last().filter(|_| cursor.gap.is_empty());
        let (opener, closer) = self
            .comment_delimiters
            .iter()
            .find(|delimiters| rest.starts_with(delimiters.0.as_bytes()))?;
        let is_code = match *opener {
            // As in `$#`, `${#name}`, `page#part` and the attribute `#[…]`.
            "#" => previous_byte.is_some() || rest.starts_with(b"#["),
            // As in an unquoted URL.
            "//" => previous_byte == Some(&b':'),
            // As in the glob `src/*` in markup text.
            "/*" => previous_byte.is_some_and(u8::is_ascii_alphanumeric),
            "\"\"\"" | "'''" => !is_docstring(cursor),
            _ => false,
        };
        if is_code {
            return None;
        }
        let content_length = memmem::find(&rest[opener.len()..], closer.as_bytes());
        Some(content_length.map_or(rest.len(), |length| opener.len() + length + closer.len()))
    }

    /// Returns the length of the string, character literal or escape sequence at the start of
    /// `rest`, or 1 if there is none.
    fn scan_literal(&self, rest: &[u8]) -> usize {
        let is_prefix = |quote: &&&str| rest.starts_with(quote.as_bytes());
        let multiline_quote = self.multiline_quotes.iter().find(is_prefix);
        let Some(quote) = multiline_quote.or_else(|| self.quotes.iter().find(is_prefix)) else {
            return match rest {
                [b'\'', b'"', b'\'', ..] => 3,
                [b'\\', ..] => 2,
                _ => 1,
            };
        };
        let mut offset = quote.len();
        while let Some(byte) =
            rest.get(offset).filter(|byte| multiline_quote.is_some() || **byte != b'\n')
        {
            if rest[offset..].starts_with(quote.as_bytes()) {
                return offset + quote.len();
            }
            offset += if *byte == b'\\' { 2 } else { 1 };
        }
        offset
    }
}
