//! Decides which files fit in the store, and which objects to evict.

use std::time::Duration;

/// A file occupies at least this much of the disk.
pub const BLOCK_BYTES: u64 = 4096;

/// Returns the disk space that a file of `size` bytes occupies.
pub fn round_to_blocks(size: u64) -> u64 {
    size.max(1).next_multiple_of(BLOCK_BYTES)
}

/// Returns how many of `sorted_sizes`, which are in ascending order, fit in `max_total_bytes`.
pub fn count_fitting(sorted_sizes: impl IntoIterator<Item = u64>, max_total_bytes: u64) -> usize {
    let mut total_bytes = 0;
    let is_within_limit = |size: &u64| {
        total_bytes += round_to_blocks(*size);
        total_bytes <= max_total_bytes
    };
    sorted_sizes.into_iter().take_while(is_within_limit).count()
}

/// A stored object that no current file has as its content.
#[derive(Clone, Debug, PartialEq)]
pub struct EvictionCandidate<T> {
    pub object: T,
    pub size: u64,
    /// The time since a file last had this content.
    pub age: Duration,
}

/// Returns the `candidates` to evict: all that are older than `max_age`, and then those with the
/// largest product of size and age, until the rest fit in `max_total_bytes`.
pub fn select_evictions<T>(
    mut candidates: Vec<EvictionCandidate<T>>,
    max_age: Duration,
    max_total_bytes: u64,
) -> Vec<EvictionCandidate<T>> {
    candidates.sort_by_key(|candidate| {
        let cost =
            u128::from(round_to_blocks(candidate.size)) * u128::from(candidate.age.as_secs() + 1);
        (candidate.age > max_age, cost)
    });
    let unexpired_candidates = candidates.iter().take_while(|candidate| candidate.age <= max_age);
    let retained_count =
        count_fitting(unexpired_candidates.map(|candidate| candidate.size), max_total_bytes);
    candidates.split_off(retained_count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expired_and_large_old_objects_are_evicted_first() {
        let candidates = [
            ("small recent", 1, 1),
            ("large old", 100, 9),
            ("small old", 1, 9),
            ("large recent", 100, 1),
            ("expired", 1, 11),
        ]
        .map(|(object, block_count, seconds)| EvictionCandidate {
            object,
            size: block_count * BLOCK_BYTES,
            age: Duration::from_secs(seconds),
        });
        let list_evictions = |block_count| {
            let evictions = select_evictions(
                candidates.to_vec(),
                Duration::from_secs(10),
                block_count * BLOCK_BYTES,
            );
            evictions.into_iter().map(|candidate| candidate.object).collect::<Vec<_>>()
        };
        assert_eq!(list_evictions(1000), ["expired"]);
        assert_eq!(list_evictions(150), ["large old", "expired"]);
        assert_eq!(list_evictions(1), ["small old", "large recent", "large old", "expired"]);
    }
}
