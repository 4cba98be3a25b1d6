//! The file's header, and the framing of the chunks that follow it.

use super::{MAJOR_VERSION, MINOR_VERSION, Malformed, limits};

/// The line endings and the high bit show at once when a transfer has treated the file as text.
pub const FILE_MAGIC: [u8; 8] = *b"\x89TKL\r\n\x1a\n";
pub const FILE_HEADER_BYTES: usize = 12;

const CHUNK_MAGIC: [u8; 4] = *b"TKCH";
pub const CHUNK_HEADER_BYTES: usize = 16;
/// LZ4 cannot compress further than this, so a chunk that claims more is damaged.
const BEST_RATIO: usize = 255;

pub fn file_header() -> Vec<u8> {
    [
        &FILE_MAGIC[..],
        &MAJOR_VERSION.to_le_bytes(),
        &MINOR_VERSION.to_le_bytes(),
    ]
    .concat()
}

/// The major and the minor version.
pub fn version(header: &[u8; FILE_HEADER_BYTES]) -> (u16, u16) {
    (
        u16::from_le_bytes([header[8], header[9]]),
        u16::from_le_bytes([header[10], header[11]]),
    )
}

pub fn encode(records: &[u8]) -> Vec<u8> {
    let stored = lz4_flex::block::compress(records);
    let lengths = [
        (stored.len() as u32).to_le_bytes(),
        (records.len() as u32).to_le_bytes(),
    ]
    .concat();
    [
        &CHUNK_MAGIC[..],
        &lengths,
        &checksum(&lengths, &stored).to_le_bytes(),
        &stored,
    ]
    .concat()
}

/// How many bytes a chunk claims to have after its header.
pub fn stored_length(header: &[u8; CHUNK_HEADER_BYTES]) -> u32 {
    u32::from_le_bytes([header[4], header[5], header[6], header[7]])
}

/// Unpacks the chunk at the start of `bytes` into `records`, and returns its length. `None` if it
/// is not all there yet.
pub fn decode(bytes: &[u8], records: &mut Vec<u8>) -> Result<Option<usize>, Malformed> {
    let Some((header, rest)) = bytes.split_first_chunk::<CHUNK_HEADER_BYTES>() else {
        return Ok(None);
    };
    let word = |at: usize| {
        u32::from_le_bytes([header[at], header[at + 1], header[at + 2], header[at + 3]])
    };
    let stored_length = stored_length(header) as usize;
    let length = word(8) as usize;
    if header[..4] != CHUNK_MAGIC {
        return Err(Malformed("no chunk starts where one should"));
    }
    if length > limits::CHUNK_BYTES.min(stored_length.saturating_mul(BEST_RATIO))
        || stored_length > lz4_flex::block::get_maximum_output_size(length)
    {
        return Err(Malformed("a chunk claims an impossible size"));
    }
    let Some(stored) = rest.get(..stored_length) else {
        return Ok(None);
    };
    if checksum(&header[4..12], stored) != word(12) {
        return Err(Malformed("a chunk's checksum is wrong"));
    }
    records.resize(length, 0);
    match lz4_flex::block::decompress_into(stored, records) {
        Ok(unpacked) if unpacked == length => Ok(Some(CHUNK_HEADER_BYTES + stored_length)),
        _ => Err(Malformed("a chunk does not decompress")),
    }
}

fn checksum(lengths: &[u8], stored: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(lengths);
    hasher.update(stored);
    hasher.finalize()
}
