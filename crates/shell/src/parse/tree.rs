//! The subset of bash's grammar that determines which commands run, and with which arguments.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::RedirectKind;

pub(crate) enum Node {
    Simple(SimpleCommand),
    Sequence(Vec<Node>),
    /// Each node with the operator that follows it.
    AndOrList(Vec<(Node, Option<LogicalOperator>)>),
    Pipeline(Vec<Node>),
    Subshell(Box<Node>),
    Background(Box<Node>),
    /// An `if` or a `case`.
    Conditional {
        arms: Vec<Arm>,
        /// One of the arms is always taken.
        is_exhaustive: bool,
    },
    Redirected(Box<Node>, Vec<Redirection>),
    While {
        condition: Box<Node>,
        body: Box<Node>,
    },
    For {
        name: String,
        items: Vec<WordParts>,
        body: Box<Node>,
    },
    Function {
        name: String,
        body: Rc<Node>,
    },
    /// Words that are expanded but not run, as in `[[ ]]`, `(( ))` and the patterns of `case`.
    ExpansionOnly(WordParts),
}

pub(crate) struct Arm {
    pub(crate) test: Node,
    pub(crate) body: Node,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum LogicalOperator {
    And,
    Or,
}

#[derive(Default)]
pub(crate) struct SimpleCommand {
    pub(crate) assignments: Vec<Assignment>,
    pub(crate) words: Vec<WordParts>,
    pub(crate) redirections: Vec<Redirection>,
}

impl SimpleCommand {
    /// Returns the program name if it is an unquoted literal.
    pub(crate) fn literal_program(&self) -> Option<&str> {
        match self.words.first()?.as_slice() {
            [WordPart::Unquoted(name)] => Some(name),
            _ => None,
        }
    }

    /// Returns `true` for a declaration builtin, whose arguments are also assignments.
    pub(crate) fn is_declaration(&self) -> bool {
        matches!(
            self.literal_program(),
            Some("export" | "local" | "declare" | "typeset" | "readonly")
        )
    }
}

pub(crate) struct Assignment {
    pub(crate) name: String,
    pub(crate) is_append: bool,
    pub(crate) value: AssignmentValue,
}

pub(crate) enum AssignmentValue {
    Scalar(WordParts),
    Array(Vec<WordParts>),
}

pub(crate) enum Redirection {
    File {
        kind: RedirectKind,
        is_standard_stream: bool,
        target: WordParts,
    },
    /// A heredoc, whose text is read after the line that opens it, or a here-string.
    Text(Rc<OnceCell<WordParts>>),
}

/// A word before expansion.
pub(crate) type WordParts = Vec<WordPart>;

#[derive(Clone)]
pub(crate) enum WordPart {
    Unquoted(String),
    Quoted(String),
    Parameter {
        parameter: Rc<Parameter>,
        is_quoted: bool,
    },
    Substitution {
        body: Rc<Node>,
        is_quoted: bool,
    },
    /// `<(…)` or `>(…)`.
    ProcessSubstitution(Rc<Node>),
    /// An expansion whose value is not computed, such as arithmetic, with its nested parts.
    Opaque(Rc<WordParts>),
}

#[derive(Default)]
pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) subscript: Option<String>,
    /// Such as `:-` or `%%`.
    pub(crate) operator: &'static str,
    pub(crate) argument: WordParts,
}
