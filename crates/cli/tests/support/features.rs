//! The features of the support page, and the live tests that verify them.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Feature {
    Instructions,
    ScopedRules,
    Skills,
    ManualSkills,
    Commands,
    Subagents,
    Servers,
    Prompt,
    BeforeTool,
    AfterTool,
    TurnEnd,
    SessionStart,
    SessionEnd,
    Compaction,
    Undo,
}

/// Passes each live test function to the macro `$expand`, with the features that it must observe in
/// all of its programs, and then the further ones for each program. The live tests expand every row
/// to a test and the support page to data, so the page cannot call a feature proven without a test.
macro_rules! with_feature_tests {
    ($expand:ident) => {
        $expand! {
            content::content_is_loaded_once_and_guard_blocks [Instructions, Skills, BeforeTool, AfterTool] {
                Claude: [ScopedRules, ManualSkills, Commands, Subagents, Servers, TurnEnd, SessionStart, SessionEnd],
                Codex: [ManualSkills, Commands, Subagents, Servers, TurnEnd, SessionStart, SessionEnd],
                Opencode1: [ManualSkills, Commands, Subagents, Servers, TurnEnd, SessionStart, SessionEnd],
                Opencode2: [ManualSkills, Subagents, Servers, TurnEnd, SessionStart, SessionEnd],
                Vibe: [ManualSkills, Commands, Subagents, Servers, TurnEnd],
                Gemini: [Commands, Subagents, Servers, TurnEnd, SessionStart, SessionEnd],
                Copilot: [ScopedRules, ManualSkills, Subagents, Servers, TurnEnd, SessionStart, SessionEnd],
                Qwen: [ScopedRules, ManualSkills, Commands, Subagents, Servers, TurnEnd, SessionStart],
                Pi: [ManualSkills, Commands, Servers, TurnEnd, SessionStart, SessionEnd],
                Grok: [ManualSkills, Commands, Servers, TurnEnd, SessionStart, SessionEnd],
                Factory: [ManualSkills, Commands, Subagents, Servers, TurnEnd, SessionStart, SessionEnd],
                Kilo: [Commands, Subagents, Servers, TurnEnd, SessionStart, SessionEnd],
                Cline: [Commands, SessionStart],
                Kimi: [ManualSkills, Subagents, Servers, SessionStart],
            }
            undo::undo_reverts_changes_made_by_script [Undo] {
                Claude: [Prompt], Codex: [Prompt], Opencode1: [Prompt], Opencode2: [Prompt], Vibe: [],
                Gemini: [Prompt], Copilot: [Prompt], Qwen: [Prompt], Pi: [Prompt], Grok: [Prompt],
                Factory: [], Kilo: [Prompt], Cline: [], Kimi: [Prompt],
            }
            policy::compaction_is_deferred_until_commit [Compaction] { Claude: [], Pi: [], }
        }
    };
}
pub(crate) use with_feature_tests;
