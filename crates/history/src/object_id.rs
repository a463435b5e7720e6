//! Content addresses. They are git's blob ids, so one id finds content in the store or in git.

use std::{fmt, io};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::Digest;

const MAX_ID_BYTES: usize = 32;

/// A repository's object format.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum HashAlgorithm {
    Sha1,
    Sha256,
}

#[derive(Clone, Copy, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct ObjectId {
    bytes: [u8; MAX_ID_BYTES],
    length: u8,
}

impl ObjectId {
    pub fn for_blob(algorithm: HashAlgorithm, content: &[u8]) -> Self {
        let mut hasher = BlobHasher::new(algorithm, content.len() as u64);
        hasher.update(content);
        hasher.finish()
    }

    pub fn from_hex(text: &str) -> Option<Self> {
        let (mut bytes, length) = ([0; MAX_ID_BYTES], text.len() / 2);
        hex::decode_to_slice(text, bytes.get_mut(..length)?).ok()?;
        Some(Self { bytes, length: length as u8 })
    }

    /// Returns the algorithm that produces ids of this length.
    pub fn algorithm(&self) -> HashAlgorithm {
        if self.as_bytes().len() == MAX_ID_BYTES {
            HashAlgorithm::Sha256
        } else {
            HashAlgorithm::Sha1
        }
    }

    fn from_bytes(id_bytes: &[u8]) -> Option<Self> {
        let mut bytes = [0; MAX_ID_BYTES];
        bytes.get_mut(..id_bytes.len())?.copy_from_slice(id_bytes);
        Some(Self { bytes, length: id_bytes.len() as u8 })
    }

    fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&hex::encode(self.as_bytes()))
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for ObjectId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_bytes(self.as_bytes())
        }
    }
}

impl<'de> Deserialize<'de> for ObjectId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = if deserializer.is_human_readable() {
            Self::from_hex(Deserialize::deserialize(deserializer)?)
        } else {
            Self::from_bytes(Deserialize::deserialize(deserializer)?)
        };
        id.ok_or_else(|| D::Error::custom("invalid object id"))
    }
}

/// Computes a blob's id from a stream.
pub enum BlobHasher {
    Sha1(sha1::Sha1),
    Sha256(sha2::Sha256),
}

impl BlobHasher {
    /// Creates a hasher for a blob of `size` bytes.
    pub fn new(algorithm: HashAlgorithm, size: u64) -> Self {
        let mut hasher = match algorithm {
            HashAlgorithm::Sha1 => Self::Sha1(Digest::new()),
            HashAlgorithm::Sha256 => Self::Sha256(Digest::new()),
        };
        hasher.update(format!("blob {size}\0").as_bytes());
        hasher
    }

    pub fn finish(self) -> ObjectId {
        let id = match self {
            Self::Sha1(hasher) => ObjectId::from_bytes(&hasher.finalize()),
            Self::Sha256(hasher) => ObjectId::from_bytes(&hasher.finalize()),
        };
        id.unwrap_or_default()
    }

    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
    }
}

impl io::Write for BlobHasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_blob_has_gits_id_in_both_formats() {
        for (algorithm, expected) in [
            (HashAlgorithm::Sha1, "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"),
            (
                HashAlgorithm::Sha256,
                "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
            ),
        ] {
            let id = ObjectId::for_blob(algorithm, b"");
            assert_eq!((id.to_string().as_str(), id.algorithm()), (expected, algorithm));
            assert_eq!(ObjectId::from_hex(expected), Some(id));
        }
    }
}
