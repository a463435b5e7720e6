//! SHA-256, the only hash function used for stored data.

use sha2::{Digest, Sha256};

/// Returns the SHA-256 digest of `bytes` as 64 lowercase hex digits.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Returns a short hash of `text` that is safe to use as a file name.
pub fn hash_to_file_name(text: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}
