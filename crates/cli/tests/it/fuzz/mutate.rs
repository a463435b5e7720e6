//! Mutates valid inputs in ways that commonly break hand-written parsers.

use std::ops::Range;

use fastrand::Rng;

/// Multibyte characters, characters whose byte length changes with case, and invisible characters.
const SPECIAL_CHARACTERS: &str = "é€😀İẞ\u{212a}\u{301}\u{a0}\u{2028}\u{85}\u{feff}\r\n\t\0 ";
const PUNCTUATION: &str = "\"'`\\()[]{}<>,.:;=#*-_|/$@!%&?+~";
const BOUNDARY_NUMBERS: [&str; 7] = [
    "0",
    "-1",
    "4294967295",
    "9223372036854775807",
    "18446744073709551615",
    "99999999999999999999999999",
    "1e999",
];
const OPENING_DELIMITERS: [&str; 10] =
    ["[", "{", "(", "{\"a\":", "{a=", "a.", "- ", "> ", "${", "{a,"];
const NESTING_DEPTH: usize = 3000;

pub(super) struct Mutator<'a> {
    pub(super) rng: Rng,
    pub(super) seeds: &'a [&'a str],
}

impl Mutator<'_> {
    pub(super) fn generate_input(&mut self) -> String {
        let seed = self.choose_item(self.seeds);
        self.mutate_seed(seed)
    }

    pub(super) fn mutate_seed(&mut self, seed: &str) -> String {
        let mut text = seed.to_owned();
        for _ in 0..self.rng.usize(1..=4) {
            self.apply_mutation(&mut text);
        }
        text
    }

    fn apply_mutation(&mut self, text: &mut String) {
        let span = self.choose_span(text);
        let offset = span.start;
        match self.rng.u8(..32) {
            0..6 => text.insert(offset, self.choose_character(SPECIAL_CHARACTERS)),
            6..11 => text.insert(offset, self.choose_character(PUNCTUATION)),
            11..15 => text.replace_range(span, ""),
            15..17 => text.truncate(offset),
            17..20 => {
                let other_seed = self.choose_item(self.seeds);
                text.replace_range(span, &other_seed[self.choose_span(other_seed)]);
            }
            20..25 => {
                let other_seed = self.choose_item(self.seeds);
                let lines: Vec<_> = other_seed.split_inclusive('\n').collect();
                let start = text[..offset].rfind('\n').map_or(0, |end| end + 1);
                text.insert_str(start, self.choose_item(&lines));
            }
            25..28 => {
                let start = text[offset..]
                    .find(|c: char| c.is_ascii_digit())
                    .map_or(offset, |relative_offset| offset + relative_offset);
                let digit_count = text[start..].bytes().take_while(u8::is_ascii_digit).count();
                text.replace_range(start..start + digit_count, self.choose_item(&BOUNDARY_NUMBERS));
            }
            28 => *text = text.replace('\n', self.choose_item(&["\r\n", "\r", "\n\n", " \n"])),
            29 => text.insert(0, '\u{feff}'),
            30 => text
                .insert_str(offset, &self.choose_item(&OPENING_DELIMITERS).repeat(NESTING_DEPTH)),
            _ => text.insert_str(offset, &text[span].repeat(self.rng.usize(..100))),
        }
    }

    fn choose_span(&mut self, text: &str) -> Range<usize> {
        let floor_char_boundary =
            |offset: usize| (0..=offset).rfind(|&offset| text.is_char_boundary(offset)).unwrap();
        let start = self.rng.usize(..=text.len());
        let max_length = self.choose_item(&[2, 8, 60]);
        floor_char_boundary(start)..floor_char_boundary(start + self.rng.usize(..=max_length))
    }

    fn choose_character(&mut self, candidates: &str) -> char {
        self.choose_item(&candidates.chars().collect::<Vec<_>>())
    }

    fn choose_item<T: Copy>(&mut self, candidates: &[T]) -> T {
        candidates[self.rng.usize(..candidates.len())]
    }
}

/// Returns one copy of `text` per character offset, with a multibyte character inserted there.
pub(super) fn insert_multibyte_characters(text: &str) -> impl Iterator<Item = String> {
    text.char_indices().map(|(offset, _)| format!("{}€{}", &text[..offset], &text[offset..]))
}

/// Removes chunks from `text` while `is_failing` still returns `true`, and returns the result.
pub(super) fn shrink_input(text: &str, is_failing: impl Fn(&str) -> bool) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    let mut chunk_length = characters.len() / 2;
    while chunk_length > 0 {
        let mut offset = 0;
        while offset + chunk_length <= characters.len() {
            if is_failing(
                &characters[..offset]
                    .iter()
                    .chain(&characters[offset + chunk_length..])
                    .collect::<String>(),
            ) {
                characters.drain(offset..offset + chunk_length);
            } else {
                offset += chunk_length;
            }
        }
        chunk_length /= 2;
    }
    characters.into_iter().collect()
}
