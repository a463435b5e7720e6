//! The syntax tree of a PowerShell script. Chains are flat, so that its depth is the nesting depth.

use std::rc::Rc;

use crate::RedirectKind;
use crate::parse::tree::LogicalOperator;

pub(crate) type Block = Vec<Statement>;

pub(crate) enum Statement {
    Pipeline(Vec<Stage>),
    /// Pipelines joined by `&&` and `||`.
    Chain(Vec<(Statement, Option<LogicalOperator>)>),
    Assignment {
        target: Expression,
        is_append: bool,
        value: Block,
    },
    /// The test and the body of each arm of an `if`, a `switch` or a `catch`.
    Conditional {
        arms: Vec<(Block, Block)>,
        is_exhaustive: bool,
    },
    /// A `foreach`, or a `switch`, which sets `$_`.
    ForEach {
        name: String,
        items: Block,
        body: Block,
    },
    /// Statements that are walked once, in order, such as the condition and the body of a loop.
    Sequence(Block),
    Function {
        name: String,
        body: Rc<[Statement]>,
    },
    /// The names and default values of a `param` block.
    Parameters(Vec<(String, Option<Expression>)>),
    /// `exit` or `throw`, with its operand.
    Exit(Block),
    /// Text that the parser does not recognize.
    Unparsed,
}

pub(crate) struct Stage {
    pub(crate) element: Element,
    pub(crate) redirections: Vec<Redirection>,
}

pub(crate) enum Element {
    Command { name: Expression, arguments: Vec<Argument> },
    Expression(Expression),
}

pub(crate) struct Redirection {
    pub(crate) kind: RedirectKind,
    pub(crate) is_standard_output: bool,
    pub(crate) target: Expression,
}

pub(crate) enum Argument {
    /// `-Name`, or `-Name:value`. The name excludes the dash.
    Parameter(String, Option<Expression>),
    Value(Expression),
    /// `@name`, which passes the entries of a variable as arguments.
    Splat(String),
    /// The text after `--%`.
    Verbatim(String),
}

pub(crate) enum Expression {
    /// An unquoted argument without variables.
    Bare(String),
    Text(String),
    Interpolation(Vec<Expression>),
    Variable(String),
    /// Items separated by commas, or `@(…)`.
    List(Vec<Expression>),
    /// `(…)` or `$(…)`.
    Group(Block),
    ScriptBlock(Block),
    /// The keys and values of a hash table.
    Table(Vec<(Expression, Block)>),
    /// A type name in lowercase, without `System.`.
    Type(String),
    Access(Box<Expression>, Vec<Accessor>),
    /// The first operand, then each binary operator in lowercase with its right operand. Precedence
    /// is not represented.
    Operation(Box<Expression>, Vec<(String, Expression)>),
    /// An operand under unary operators whose result is not computed.
    Unary(Box<Expression>),
}

pub(crate) enum Accessor {
    /// A property, or a method if it has `arguments`. The name is in lowercase.
    Member {
        name: String,
        arguments: Option<Vec<Expression>>,
    },
    Index(Block),
}

impl Expression {
    pub(crate) fn into_statement(self) -> Statement {
        let stage = Stage { element: Element::Expression(self), redirections: Vec::new() };
        Statement::Pipeline(vec![stage])
    }
}

/// Returns the expression that `block` consists of, if it has nothing else.
pub(crate) fn get_sole_expression(block: &[Statement]) -> Option<&Expression> {
    let [Statement::Pipeline(stages)] = block else { return None };
    match &stages[..] {
        [Stage { element: Element::Expression(expression), redirections }] => {
            redirections.is_empty().then_some(expression)
        }
        _ => None,
    }
}
