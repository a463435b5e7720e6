//! Valid seed inputs, which together cover most of each format.

type Seeds = &'static [&'static str];

pub(super) const FRONT_MATTER: Seeds = &[
    "---\nname: ship # why\ndescription: Use when: asked\nglobs: *.{ts,tsx}, a\nn: 12\n---\nBody\n",
    "---\na: \"x\\u00e9\\n\"\nb: 'it''s'\nc: [1, \"b\", {d: e}]\nf: >-\n  one\n  two\ng: |2\n   x\n---\n",
    "---\ntools:\n  - Read\n  - name: a\n    on: true\nmeta:\n  deep:\n    key: ~\n---\n# Title\n",
];

pub(super) const BLOCKS: Seeds = &[
    "# Mine\n\n<!-- spine:start -->\nOld\n<!-- spine:end -->\n\n```md\n<!-- spine:start -->\n```\n",
    "target/\n# spine:start\n.spine/\n# spine:end\n*.log",
];

pub(super) const JSON: Seeds = &[
    "{\n  // Why\n  \"a\": {\"b\": 1, \"c\": null}, /* x */\n  \"hooks\": {\"Stop\": [\n    1, // one\n    {\"é\": 2.5},\n  ]}\n}\n",
    r#"{"a":{},"hooks":{"Stop":[]},"s":"\u00e9"}"#,
    "{}\n",
];

pub(super) const TOML: Seeds = &[
    "# Why\nmodel = 'x'\n\n[a]\nb = 1 # one\nc = \"\"\"\nx\"\"\"\n\n[[hooks.Stop]]\nn = 2\n[hooks.Stop.x]\nd = 2026-01-02\n",
    "a = { b = 1, c = 2.5 }\nhooks.Stop = [\n  1, # one\n  { x = 2 },\n]\n",
    "a.c = 1\n[hooks]\nStop = []\n[a.b.d]\n",
];

pub(super) const COMMANDS: Seeds = &[
    ".agents/commands/fix.md\n---\nargument-hint: [a] [b]\n---\nFix $1 $ARGUMENTS[0] on !`git branch` @a.md ${2:-x} $ARGUMENTS\n",
    ".agents/rules/ts.md\n---\ndescription: TS\nglobs: src/**/*.{ts,tsx}\n---\nNo any.\n",
    ".agents/agents/a.md\n---\ndescription: Reviews\ntier: deep\naccess: [read]\n---\nReview \"it\".\n",
    ".agents/skills/a/SKILL.md\n---\nname: a\ndescription: A\ndisable-model-invocation: true\n---\nGo.\n",
];

pub(super) const IMPORTS: Seeds = &[
    ".agents/worktree.env\n# it's shell\nWORKTREE_INSTALL=\"npm ci\"\nWORKTREE_BRANCH_PREFIX=feat\n",
    "CLAUDE.md\nMine\n<!-- agentspine:start -->\n@AGENTS.md\n<!-- agentspine:end -->\n",
    ".gemini/commands/a.toml\ndescription = 'A'\nprompt = 'Do {{args}} !{git log {a}} @{a.md}'\n",
    ".github/prompts/a.prompt.md\n---\ndescription: A\n---\nDo ${input:name:hint} $1\n",
    ".cursor/rules/a.mdc\n---\nglobs: *.ts,*.{a,b}\nalwaysApply: false\n---\nRule\n",
    ".claude/agents/a.md\n---\nname: a\ndescription: A\ntools: Read, Bash(ls:*)\nmodel: opus\n---\nAgent",
    ".mcp.json\n{\"mcpServers\":{\"a\":{\"command\":\"x\",\"args\":[\"${A:-b}\"],\"env\":{\"K\":\"${K}\"}}}}",
];

pub(super) const ADDRESSES: Seeds = &[
    "acme/skills/tools/ship@v1",
    "https://example.com/acme/skills/tree/main/a#v2",
    "git@example.com:acme/skills.git",
];

pub(super) const LOCKS: Seeds = &[
    r#"{"version": 1, "entries": [
<<<<<<< ours
{"path":"a","kind":"file","topic":"pack","hash":"1"}
||||||| base
=======
{"path":"b","kind":"element","key":["x"],"name":"n","topic":"pack","hash":"2"}
>>>>>>> theirs
]}"#,
    include_str!("../../../../setup/fixtures/lock-1.json"),
    include_str!("../../../../setup/fixtures/lock-1-skills.json"),
    include_str!("../../../../setup/fixtures/journal-1.json"),
];

pub(super) const GATES: Seeds = &[
    "[[gate]]\npaths = \"web/\"\nfiles = '\\.tsx?$'\ndir = \"web\"\nlint = \"eslint\" # why\n# typecheck = \"tsc\"\n",
];

pub(super) const PATCHES: Seeds = &[
    "*** Begin Patch\n*** Update File: a.rs\n*** Move to: b.rs\n@@ fn é() {\n-old\n+new\n kept\n*** End of File\n\
     *** Add File: c\n+one\n*** Delete File: d\n*** End Patch\n",
];

pub(super) const PAYLOADS: Seeds = &[
    r#"{"session_id":"s","cwd":"/repo","tool_name":"Bash","tool_input":{"command":"ls \ud83d"},"tool_response":"Exit code: 1\nOutput:\nx"}"#,
    r#"{"cwd":"/repo","tool_name":"Read","tool_input":{"file_path":"~/a","offset":1,"limit":20}}"#,
    r#"{"cwd":"/repo","tool_name":"Edit","tool_input":{"file_path":"../a","old_string":"a","new_string":"b"}}"#,
    r#"{"cwd":"/repo","toolName":"bash","toolArgs":"{\"command\":\"ls\"}","toolResult":{"textResultForLlm":"<exited with exit code 2>"}}"#,
    r#"{"cwd":"/repo","tool_name":"apply_patch","tool_input":{"command":"*** Begin Patch\n*** Add File: c\n+one\n*** End Patch"}}"#,
];

pub(super) const SECRETS: Seeds = &[
    "export API_TOKEN=\"a1B2c3D4e5f6G7h8\" --password x9Y8 postgres://me:pa55word@db/a\nAuthorization: Bearer a1B2c3D4e5f6G7h8i9",
    concat!("-----BEGIN RSA ", "PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----\n.env.local"),
];

pub(super) const SPECS: Seeds = &[
    "# Coupons\n## Acceptance Criteria\n- [ ] AC-01: Refused\n- [x] **AC-US1-02**: Named\n## Tasks\n\
     ### T-01 Check\n- AC: AC-01 | Files: `a.ts`, b/ | Test: npm test | cat\n\
     ### T-02: Word\n**Dependencies**: T-01, T-01..T-03\n**Status**: [x] completed\n",
    "---\ntitle: A\n---\n<!-- ### T-09 No\n-->\n```\n### T-08 No\n```\n## T-001a Do\n**Files**:\n  - a.rs (new)\n1. [ ] T-3 Stray\n",
];

pub(super) const LEDGERS: Seeds = &[include_str!("../../../../work/fixtures/ledger-1.jsonl")];

pub(super) const HANDOFFS: Seeds = &[
    include_str!("../../../../work/fixtures/handoff-1.txt"),
    "# Handoff\n\n## Next steps\n\nGo\n\n- `a.env`: a secret\n<!-- keep -->\nMine\n<!-- /keep -->\n",
];

pub(super) const DECISIONS: Seeds = &[
    include_str!("../decisions/fixtures/rules.md"),
    "## Invariants\n\n_(none yet)_\n\n<!-- a\n-->\n```\n## Checks\n```\n## Taste Calls Made\n\
     - **TST-001** (2026-09-17, a): One\n- **TST-001** (2026-09-18, b): Two\n## Checks\n### TST-001: One\n\
     - paths: `src/**/*.{ts,js}`\n- require: ``a`(?i)\\bb{2}``\n- passes: `a`\n- together: `a`, `b`\n",
];

pub(super) const CODE: Seeds = &[
    "// INVARIANT: never bad\n/* bad /* x */ */ bad(\"//\\\"\", '\\'', `a${bad}`, /\\/[/]bad/, r#\"bad\"#)\n",
    "# NEVER: be bad\n'''bad''' \"\"\"a\"\"\" $# -- bad\n--[[ bad ]] {- bad -} <!-- bad --> <a href='//'>bad\n",
];

pub(super) const CLASSIFIER_RESPONSES: Seeds = &[
    r#"See [1]: [{"label":"new-addition","prefix":"REJ","description":"No <b>raw</b> `env` [a](b)\nreads","rationale":"Why","paths":["src"],"forbid":"env\\."},
{"label":"weakens","existingId":"inv-001","description":"Less so"}]"#,
];

pub(super) const DIFFS: Seeds = &[
    "diff --git a/a b/b c\nrename from a\nrename to b c\n--- a/a\n+++ b/b c\t\n@@ -10,2 +10,3 @@ fn\n kept\n-old\n+new\n+more\n\
     \\ No newline at end of file\n@@ -40 +41,0 @@\n-gone\n",
    "diff --git \"a/\\303\\251\" \"b/\\303\\251\"\nnew file mode 100644\n--- /dev/null\n+++ \"b/\\303\\251\"\n@@ -0,0 +1 @@\n+a\n\
     diff --git a/x b/x\nBinary files a/x and b/x differ\n",
];

pub(super) const REVIEW_RESPONSES: Seeds = &[
    r#"{"findings":[{"file":"./a.rs","line":3,"end_line":5,"severity":"important","confidence":"high","title":"@me <!-- a","body":"```\nb\n``` ![a](b)","suggestion":"c"}],"unfinished":null}"#,
];

pub(super) const REVIEW_COMMENTS: Seeds = &[
    "/spine review deep security, docs: look at a\n> quoted\nFixes #12, closes acme/shop#3\n",
    "@spine review full\n",
    include_str!("../../../../review/tests/fixtures/marker-1.md"),
];

pub(super) const MESSAGES: Seeds = &[
    "feat(api)!: add it\n\nBody\n# comment\n",
    "commit (amend): fixup! Revert \"fix: a\"",
    "All tests pass. I'm **done**, but it isn't `fixed`. The review is complete!\nspine verify 1",
];

pub(super) const SCRIPTS: Seeds = &[
    "import os, shutil as s\np = os.path.join(os.environ['HOME'], f\"{a}/b\", r'\\x')\nfor x in [p]: s.rmtree(x + \"\"\"c\"\"\") # c\nsubprocess.run(['ls', '-l'], cwd=Path('a') / 'b')",
    "const {rmSync} = require('fs'); /* c */ rmSync(`${process.env.HOME}/a\\u00e9`, {recursive: true}); execSync(\"ls\")",
    "FileUtils.rm_rf \"#{ENV['HOME']}/a\"; system(%w[ls -l]); `ls`; unlink glob(\"$ENV{HOME}/*\"); qx{ls}",
];
