use sha2::{Digest, Sha256};

/// The SHA-256 of a list of parts, in hex. Parts are length-prefixed, so `["ab", "c"]` is not `["a", "bc"]`.
pub fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        let part = part.as_ref();
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(hasher.finalize())
}

/// The first 12 digits of [`digest`], for ids that people read and type.
pub fn short_digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hex = digest(parts);
    hex.truncate(12);
    hex
}
