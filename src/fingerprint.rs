//! Fingerprints of models, by XXH3. They are stored, so the bytes that are hashed never change.

use xxhash_rust::xxh3::Xxh3;

/// A 64-bit hash of a sequence of values, the same on every machine and in every release.
#[derive(Default, Clone)]
pub struct Fingerprint(Xxh3);

impl Fingerprint {
    /// Adds eight little-endian bytes.
    pub fn integer(&mut self, value: u64) -> &mut Self {
        self.0.update(&value.to_le_bytes());
        self
    }

    /// Adds a text's length in bytes, and its UTF-8.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.integer(text.len() as u64).0.update(text.as_bytes());
        self
    }

    /// Adds a vector's length, and the little-endian bytes of each element, with -0 as 0.
    pub fn vector(&mut self, vector: ndarray::ArrayView1<f32>) -> &mut Self {
        let bytes = vector.iter().flat_map(|it| (it + 0.0).to_le_bytes());
        let bytes: Vec<u8> = bytes.collect();
        self.integer(vector.len() as u64).0.update(&bytes);
        self
    }

    /// The hash of what has been added.
    pub fn finish(&self) -> u64 {
        self.0.digest()
    }
}
