//! Feeds mutated input to each of Spine's parsers, which must terminate, not panic, and uphold its
//! invariant.
//!
//! The inputs are deterministic. `SPINE_FUZZ_ROUNDS` sets the number of inputs per parser, and
//! `SPINE_FUZZ_SEED` sets the random seed. The Bash parser is fuzzed in `spine-shell`.

mod content;
mod invariants;
mod mutate;
#[cfg(target_os = "linux")]
mod program;
mod regressions;
mod seeds;

use std::panic::catch_unwind;

use mutate::Mutator;

const DEFAULT_ITERATION_COUNT: u64 = 200;

macro_rules! parsers {
    ($($name:ident: $seeds:expr => $invariant:path,)*) => {
        $(#[test]
        fn $name() {
            run_fuzzer($seeds, $invariant);
        })*
    };
}

parsers! {
    front_matter: seeds::FRONT_MATTER => invariants::check_front_matter,
    marked_blocks: seeds::BLOCKS => invariants::check_block,
    json_splicing: seeds::JSON => invariants::check_json,
    toml_splicing: seeds::TOML => invariants::check_toml,
    commands_and_rules: seeds::COMMANDS => content::check_render,
    imported_files: seeds::IMPORTS => content::check_import,
    skill_addresses: seeds::ADDRESSES => invariants::check_address,
    lock_and_journal: seeds::LOCKS => invariants::check_lock,
    gates: seeds::GATES => invariants::check_gates,
    patches: seeds::PATCHES => invariants::check_patch,
    hook_payloads: seeds::PAYLOADS => invariants::check_payload,
    secrets: seeds::SECRETS => invariants::check_secrets,
    specs: seeds::SPECS => invariants::check_spec,
    ledgers: seeds::LEDGERS => invariants::check_ledger,
    handoffs: seeds::HANDOFFS => invariants::check_handoff,
    decisions: seeds::DECISIONS => invariants::check_decisions,
    comments_in_code: seeds::CODE => invariants::check_comments,
    classifier_responses: seeds::CLASSIFIER_RESPONSES => invariants::check_classifier_response,
    diffs: seeds::DIFFS => invariants::check_diff,
    review_responses: seeds::REVIEW_RESPONSES => invariants::check_review_response,
    review_comments: seeds::REVIEW_COMMENTS => invariants::check_review_comment,
    messages: seeds::MESSAGES => invariants::check_message,
    inline_scripts: seeds::SCRIPTS => invariants::check_script,
}

fn run_fuzzer(seeds: &[&str], invariant: fn(&str)) {
    let (iteration_count, rng) = (get_iteration_count(), create_rng());
    let mut mutator = Mutator { rng, seeds };
    let multibyte_inputs = seeds
        .iter()
        .flat_map(|seed| mutate::insert_multibyte_characters(seed))
        .take(iteration_count as usize);
    let mut inputs = multibyte_inputs.chain((0..iteration_count).map(|_| mutator.generate_input()));

    seeds.iter().copied().for_each(invariant);
    let is_failing = |text: &str| catch_unwind(|| invariant(text)).is_err();
    if let Some(text) = inputs.find(|text| is_failing(text)) {
        panic!(
            "fix this input, and add it to regressions.rs: {:?}",
            mutate::shrink_input(&text, is_failing)
        );
    }
}

fn get_iteration_count() -> u64 {
    read_env_number("SPINE_FUZZ_ROUNDS").unwrap_or(DEFAULT_ITERATION_COUNT)
}

fn create_rng() -> fastrand::Rng {
    fastrand::Rng::with_seed(read_env_number("SPINE_FUZZ_SEED").unwrap_or_default())
}

#[expect(clippy::disallowed_methods, reason = "only tests read these environment variables")]
fn read_env_number(variable: &str) -> Option<u64> {
    Some(std::env::var(variable).ok()?.parse().expect("the variable must be an unsigned integer"))
}
