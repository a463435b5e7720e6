//! Splits a diff into shards that each fit in one agent's context, without omitting any part.

use crate::diff::FileDiff;
use crate::relevance::FileKind;

/// About 30,000 tokens, which leaves any model enough context to read the surrounding code.
pub(crate) const MAX_SHARD_BYTES: usize = 120_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Shard {
    pub(crate) files: Vec<String>,
    pub(crate) text: String,
}

/// Splits `files` into about `desired_count` shards of similar size, or more if `MAX_SHARD_BYTES`
/// requires it. File order is preserved, so adjacent files stay together.
pub(crate) fn split_into_shards(files: &[&FileDiff], desired_count: usize) -> Vec<Shard> {
    let chunks: Vec<_> = files.iter().flat_map(|file| split_into_chunks(file)).collect();
    let total_bytes: usize = chunks.iter().map(|(_, text)| text.len()).sum();
    let target_bytes =
        total_bytes.div_ceil(desired_count.max(total_bytes.div_ceil(MAX_SHARD_BYTES)).max(1));
    let (mut shards, mut assigned_bytes) = (Vec::<Shard>::new(), 0);
    for (path, text) in chunks {
        let should_start_shard = assigned_bytes + text.len() / 2 > target_bytes * shards.len();
        if shards.last().is_none_or(|last_shard| {
            should_start_shard || last_shard.text.len() + text.len() > MAX_SHARD_BYTES
        }) {
            shards.push(Shard::default());
        }
        let last_index = shards.len() - 1;
        shards[last_index].files.push(path.to_owned());
        shards[last_index].text += &text;
        assigned_bytes += text.len();
    }
    shards
}

/// Returns the text of `file`, split into several chunks if it exceeds `MAX_SHARD_BYTES`.
pub(crate) fn split_into_chunks<'a>(file: &'a FileDiff) -> Vec<(&'a str, String)> {
    let (path, heading) = (file.path.as_str(), file.format_heading());
    if FileKind::from_path(path) == FileKind::Generated {
        return vec![(path, heading + "generated: its changes are left out here\n")];
    }
    let (mut chunks, mut text) = (Vec::new(), heading.clone());
    for line in file.format_numbered_lines() {
        if text.len() + line.len() > MAX_SHARD_BYTES {
            chunks.push((path, std::mem::replace(&mut text, heading.clone())));
        }
        text += &line;
    }
    chunks.push((path, text));
    chunks
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::diff::{self, Diff};

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(24))]

        #[test]
        fn shards_cover_all_lines_within_size_limit(
            line_counts in prop::collection::vec(0..400_usize, 1..8),
            desired_count in 1..4_usize,
        ) {
            let line = "x".repeat(500) + "\n";
            let build_patch = |(index, line_count): (usize, &usize)| diff::build_addition_patch(&[(&format!("{index}.rs"), &line.repeat(*line_count))]);
            let patch: String = line_counts.iter().enumerate().map(build_patch).collect();
            let diff = Diff::parse(&patch);
            let shards = split_into_shards(&diff.files.iter().collect::<Vec<_>>(), desired_count);

            let added_line_count: usize = shards.iter().map(|shard| shard.text.matches("+x").count()).sum();
            prop_assert_eq!(added_line_count, line_counts.iter().sum::<usize>());
            prop_assert!(shards.iter().all(|shard| shard.text.len() <= MAX_SHARD_BYTES));
            for file in &diff.files {
                prop_assert!(shards.iter().any(|shard| shard.files.contains(&file.path)));
            }
        }
    }
}
