//! Writes many small blobs as one pack.
//!
//! Git writes each new object to a file of its own, which for 20,000 untracked files takes seconds. Its own ways
//! to write a pack set up a compressor for each object, and are little faster. The objects here are small and
//! private, so they are stored as they are: a pack of version 2, with an index of version 1.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use aq_core::os::{PRIVATE, write_atomic};
use sha2::Digest;
use tempfile::NamedTempFile;

/// The largest blob that fits one block of an uncompressed zlib stream.
pub(crate) const MAX_BLOB_BYTES: u64 = u16::MAX as u64;

/// An index of version 1 has 32 bits for an offset.
const MAX_PACK_BYTES: u32 = 1 << 30;

const HEADER_BYTES: u32 = 12;
const FAN_OUT_BYTES: usize = 256 * 4;
const BLOB: u8 = 3;

/// A pack that is being written.
pub(crate) struct PackWriter {
    file: BufWriter<NamedTempFile>,
    /// Each object's offset, by its id.
    offsets: BTreeMap<Vec<u8>, u32>,
    length: u32,
    uses_sha256: bool,
}

impl PackWriter {
    /// Starts one in `folder`, the `pack` folder of an object directory.
    pub(crate) fn new(folder: &Path, uses_sha256: bool) -> io::Result<Self> {
        std::fs::create_dir_all(folder)?;
        let mut file =
            BufWriter::with_capacity(1 << 18, NamedTempFile::with_prefix_in("tmp_pack_", folder)?);
        file.write_all(&header(0))?;
        Ok(Self {
            file,
            offsets: BTreeMap::new(),
            length: HEADER_BYTES,
            uses_sha256,
        })
    }

    /// Adds a blob and gives its id. `None` if it is too large, or the pack is full.
    pub(crate) fn add(&mut self, content: &[u8]) -> io::Result<Option<String>> {
        let (Ok(size), ..MAX_PACK_BYTES) = (u16::try_from(content.len()), self.length) else {
            return Ok(None);
        };
        let id = self.hash(&[format!("blob {size}\0").as_bytes(), content]);
        let name = hex::encode(&id);
        if self.offsets.contains_key(&id) {
            return Ok(Some(name));
        }
        // The type and the size, seven bits at a time after the first four.
        let mut start = vec![BLOB << 4 | (size & 0xf) as u8];
        for shift in [4, 11].into_iter().filter(|shift| size >> shift > 0) {
            *start.last_mut().expect("it has the first byte") |= 0x80;
            start.push((size >> shift & 0x7f) as u8);
        }
        // A zlib header, and the last block, which is not compressed.
        start.extend([0x78, 0x01, 0x01]);
        start.extend(size.to_le_bytes());
        start.extend((!size).to_le_bytes());
        let checksum = adler2::adler32_slice(content).to_be_bytes();

        self.offsets.insert(id, self.length);
        for part in [&start, content, &checksum] {
            self.file.write_all(part)?;
            self.length += part.len() as u32;
        }
        Ok(Some(name))
    }

    /// Puts the pack and then its index in `folder`, from when on git finds the blobs.
    pub(crate) fn finish(self, folder: &Path) -> io::Result<()> {
        if self.offsets.is_empty() {
            return Ok(());
        }
        let mut index = Vec::new();
        // For each byte, how many ids start with it or with a lower one.
        let ids: Vec<&Vec<u8>> = self.offsets.keys().collect();
        for byte in 0..=u8::MAX {
            let count = ids.partition_point(|id| id[0] <= byte);
            index.extend((count as u32).to_be_bytes());
        }
        for (id, offset) in &self.offsets {
            index.extend(offset.to_be_bytes());
            index.extend(id);
        }
        // Git matches a pack with its index by this, and computes it only to verify a pack, as nobody does here.
        let name = self.hash(&[&index]);
        index.extend(&name);
        index.extend(self.hash(&[&index]));

        let mut file = self.file.into_inner()?;
        file.write_all(&name)?;
        file.rewind()?;
        file.write_all(&header(self.offsets.len() as u32))?;
        let path = folder.join(format!("pack-{}.pack", hex::encode(name)));
        let _: File = file.persist(&path)?;
        write_atomic(&path.with_extension("idx"), &index, PRIVATE)
    }

    fn hash(&self, parts: &[&[u8]]) -> Vec<u8> {
        fn of<D: Digest>(parts: &[&[u8]]) -> Vec<u8> {
            parts
                .iter()
                .fold(D::new(), D::chain_update)
                .finalize()
                .to_vec()
        }
        if self.uses_sha256 {
            of::<sha2::Sha256>(parts)
        } else {
            of::<sha1::Sha1>(parts)
        }
    }
}

/// The ids in an index that a [`PackWriter`] wrote, each of `id_bytes`.
pub(crate) fn ids_in(index: &[u8], id_bytes: usize) -> impl Iterator<Item = String> {
    let entries = index.get(FAN_OUT_BYTES..index.len().saturating_sub(2 * id_bytes));
    entries
        .unwrap_or_default()
        .chunks_exact(4 + id_bytes)
        .map(|entry| hex::encode(&entry[4..]))
}

fn header(objects: u32) -> Vec<u8> {
    [*b"PACK", 2_u32.to_be_bytes(), objects.to_be_bytes()].concat()
}
