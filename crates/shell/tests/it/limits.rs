use spine_shell::{MAX_SCRIPT_BYTES, TooComplexError};

use crate::{parse_commands, try_parse_commands};

#[test]
fn deep_nesting_is_rejected_before_stack_overflow() {
    let opening_tokens = [
        "$(",
        "( ",
        "((",
        "{ ",
        "${a:-",
        "\"$(",
        "<(",
        "if ",
        "while ",
        "case a in a) ",
        "f() ",
        "coproc ",
        "@(",
        "eval ",
        "sudo ",
        "ssh a ",
        "a{",
    ];
    for opening_token in opening_tokens {
        assert_eq!(
            try_parse_commands(&opening_token.repeat(500)).err(),
            Some(TooComplexError::Depth),
            "{opening_token}"
        );
    }
    let script = format!("python -c 'rm{}'", "([".repeat(5_000));
    assert_eq!(try_parse_commands(&script).err(), Some(TooComplexError::Depth));
    assert_eq!(
        parse_commands(&format!("{}a{}", "$(".repeat(25), ")".repeat(25)))[0].program(),
        "a"
    );
}

#[test]
fn exponential_expansion_is_rejected() {
    let calls: String =
        (0..25).map(|index| format!("f{}() {{ f{index}; f{index}; }}\n", index + 1)).collect();
    for text in [
        format!("echo {}", "{a,b}".repeat(40)),
        format!("a=x; {}", "a=$a$a; ".repeat(60)),
        format!("{}:{}", "for a in {a..z}; do ".repeat(8), "; done".repeat(8)),
        format!("f0() {{ :; }}\n{calls}f25"),
        format!("python -c 'rm = \"x\"\n{}'", "rm = rm + rm\n".repeat(60)),
    ] {
        assert_eq!(try_parse_commands(&text).err(), Some(TooComplexError::Expansion), "{text}");
    }
}

/// The budget is proportional to the script's length, so any script within the budget takes linear
/// time.
#[test]
fn long_scripts_stay_within_budget() {
    for line in [
        "make test && ",
        "cat a | ",
        "name=value\n",
        "word ",
        "echo \"$(pwd)\" >> log\n",
        "cd /tmp; ",
    ] {
        let text = format!("{}\nlast", line.repeat(MAX_SCRIPT_BYTES / 8 / line.len()));
        assert_eq!(parse_commands(&text).last().unwrap().program(), "last", "{line}");
    }
    assert_eq!(
        try_parse_commands(&" ".repeat(MAX_SCRIPT_BYTES + 1)).err(),
        Some(TooComplexError::Length)
    );
}
