//! The index as bytes: a magic number, the capture's fingerprint, the list of chunks, all else, and a checksum.
//!
//! The report omits fields, and so needs CBOR's names. Those would be most of a long list of chunks, which is in
//! Postcard's format instead.

use super::Index;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::SystemTime;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

const MAGIC: [u8; 8] = *b"\x89TKLIDX\n";
/// Goes up whenever the same capture would give another index.
const REVISION: u32 = 22;
/// Hashing all of a long capture would take longer than the answer that the index is there to speed
/// up.
const HASHED_AT_EACH_END: u64 = 16 << 20;

/// Of a capture's length, its time of change, both its ends, and the version of the code that reads
/// it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint([u8; 16]);

impl Fingerprint {
    /// `outside` stands for whatever else has gone into the report.
    pub fn of(
        mut capture: impl Read + Seek,
        length: u64,
        modified: SystemTime,
        outside: &[u8],
    ) -> io::Result<Self> {
        let mut hasher = Checksummed(io::sink(), Xxh3Default::new());
        write!(
            hasher,
            "{} {REVISION} {length} {modified:?}",
            env!("CARGO_PKG_VERSION")
        )?;
        hasher.write_all(outside)?;
        let head = length.min(HASHED_AT_EACH_END);
        for part in [
            0..head,
            length.saturating_sub(HASHED_AT_EACH_END).max(head)..length,
        ] {
            capture.seek(SeekFrom::Start(part.start))?;
            let part = capture.by_ref().take(part.end - part.start);
            io::copy(
                &mut io::BufReader::with_capacity(1 << 18, part),
                &mut hasher,
            )?;
        }
        Ok(Self(hasher.1.digest128().to_le_bytes()))
    }
}

impl Index {
    pub fn write(&self, fingerprint: Fingerprint, out: &mut dyn Write) -> io::Result<()> {
        let mut out = io::BufWriter::with_capacity(1 << 18, Checksummed(out, Xxh3Default::new()));
        out.write_all(&[&MAGIC[..], &fingerprint.0].concat())?;
        postcard::to_io(&self.chunks, &mut out).map_err(io::Error::other)?;
        cbor4ii::serde::to_writer(
            &mut out,
            &(self, &self.report.tables, &self.report.block_counts),
        )
        .map_err(io::Error::other)?;
        let Checksummed(out, checksum) =
            out.into_inner().map_err(io::IntoInnerError::into_error)?;
        out.write_all(&checksum.digest().to_le_bytes())
    }

    /// `None` if it is stale or damaged.
    pub fn read(fingerprint: Fingerprint, bytes: &[u8]) -> Option<Self> {
        let (checked, checksum) = bytes.split_last_chunk()?;
        let body = checked.strip_prefix(&MAGIC)?.strip_prefix(&fingerprint.0)?;
        if xxh3_64(checked) != u64::from_le_bytes(*checksum) {
            return None;
        }
        let (chunks, rest) = postcard::take_from_bytes(body).ok()?;
        let (mut index, tables, block_counts): (Self, _, _) =
            cbor4ii::serde::from_slice(rest).ok()?;
        index.chunks = chunks;
        index.report.tables = tables;
        index.report.block_counts = block_counts;
        Some(index)
    }
}

struct Checksummed<W>(W, Xxh3Default);

impl<W: Write> Write for Checksummed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.0.write(bytes)?;
        self.1.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
