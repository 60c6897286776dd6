//! Names for content.

use sha2::{Digest, Sha256};

/// 32 hexadecimal digits that identify a sequence of parts.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part.as_ref().len().to_le_bytes());
        hash.update(part);
    }
    hex::encode(&hash.finalize()[..16])
}
