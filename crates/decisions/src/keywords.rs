//! Detects near-duplicate decisions by comparing their keywords.

use std::collections::{BTreeSet, HashMap};

const STOP_WORDS: [&str; 27] = [
    "a", "all", "always", "an", "and", "any", "are", "be", "by", "do", "don", "every", "for", "in",
    "is", "it", "must", "never", "no", "not", "of", "on", "should", "t", "the", "to", "we",
];

/// The stemmed words of a text, without stop words. Negations are stop words, because one rule is
/// often stated twice: once as an invariant and once as a rejected pattern.
#[derive(Debug)]
pub struct Keywords(BTreeSet<String>);

impl Keywords {
    pub fn from_text(text: &str) -> Self {
        let text = text.to_lowercase();
        let words = text.split(|character: char| !character.is_alphanumeric());
        Self(
            words
                .filter(|word| !word.is_empty() && !STOP_WORDS.contains(word))
                .map(stem_word)
                .collect(),
        )
    }

    /// Returns `true` if the Dice coefficient of the two keyword sets exceeds 0.8.
    pub fn is_similar_to(&self, other: &Self) -> bool {
        let shared_count = self.0.intersection(&other.0).count();
        2 * shared_count * 5 > (self.0.len() + other.0.len()) * 4
    }

    /// Returns, for each of `keyword_sets`, the index of the first earlier set that is similar to
    /// it.
    pub(crate) fn find_earlier_duplicates(keyword_sets: &[Self]) -> Vec<Option<usize>> {
        let mut inverted_index: HashMap<&str, Vec<usize>> = HashMap::new();
        let mut duplicates = Vec::new();
        for (index, keywords) in keyword_sets.iter().enumerate() {
            let get_postings =
                |word: &String| inverted_index.get(word.as_str()).map_or(&[][..], Vec::as_slice);
            let mut posting_lists: Vec<_> = keywords.0.iter().map(get_postings).collect();
            posting_lists.sort_by_key(|postings| postings.len());
            // A similar set has more than two thirds of these words, so it has at least one of the
            // rarest third.
            let shortest_lists = posting_lists.iter().take(keywords.0.len().div_ceil(3));
            let find_first_similar = |postings: &&[usize]| {
                postings
                    .iter()
                    .copied()
                    .find(|candidate| keyword_sets[*candidate].is_similar_to(keywords))
            };
            duplicates.push(shortest_lists.filter_map(find_first_similar).min());
            keywords.0.iter().for_each(|word| inverted_index.entry(word).or_default().push(index));
        }
        duplicates
    }
}

fn stem_word(word: &str) -> String {
    let suffixes = ["ing", "ed", "es", "e", "s"].into_iter();
    suffixes.filter_map(|it| word.strip_suffix(it)).find(|it| it.len() > 1).unwrap_or(word).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn are_similar(left: &str, right: &str) -> bool {
        Keywords::from_text(left).is_similar_to(&Keywords::from_text(right))
    }

    #[test]
    fn indexed_duplicate_search_matches_brute_force() {
        let build_text = |bits: u32| {
            (0..9).filter(|n| bits >> n & 1 == 1).map(|n| format!("w{n} ")).collect::<String>()
        };
        let keyword_sets: Vec<_> =
            (0..600).map(|n| Keywords::from_text(&build_text(n * 37))).collect();
        let find_duplicate = |index: usize| {
            keyword_sets[..index]
                .iter()
                .position(|candidate| candidate.is_similar_to(&keyword_sets[index]))
        };
        assert_eq!(
            Keywords::find_earlier_duplicates(&keyword_sets),
            Vec::from_iter((0..keyword_sets.len()).map(find_duplicate))
        );
    }

    #[test]
    fn similarity_matches_paraphrase_but_not_different_subject() {
        let rule = "No raw process.env reads outside src/config/env.ts";
        assert!(are_similar(rule, "Never read `process.env` outside of src/config/env.ts."));
        assert!(!are_similar(rule, "No raw chalk calls outside src/cli/palette.ts"));
        assert!(!are_similar("Use pnpm", "Use vitest"));
        assert!(!are_similar("Handlers in api validate input", "Handlers in web validate input"));
    }
}
