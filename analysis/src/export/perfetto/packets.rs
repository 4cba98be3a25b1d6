//! A run of a trace's packets, and its compression.

use super::schema::Packet;
use flate2::{Compression, write::ZlibEncoder};
use prost::Message;
use std::io::Write;

/// The number of `Trace.packet`, with the wire type of a message.
const PACKET_TAG: u8 = 1 << 3 | 2;
/// Perfetto wants a compressed packet to stay under 512 KB.
const BYTES_PER_COMPRESSION: usize = 400_000;

#[derive(Default)]
pub struct Packets {
    pub bytes: Vec<u8>,
    /// Each stretch between two of these offsets is compressed by itself.
    cuts: Vec<usize>,
}

impl Packets {
    pub fn push(&mut self, packet: &Packet) {
        append(&mut self.bytes, packet);
        self.end_packet();
    }

    /// This is for a packet that was written straight to the bytes.
    pub fn end_packet(&mut self) {
        if self.bytes.len() >= self.cuts.last().unwrap_or(&0) + BYTES_PER_COMPRESSION {
            self.cuts.push(self.bytes.len());
        }
    }

    /// This keeps memory low where slices are large, as they are with their descriptors.
    pub fn move_out_if_full(&mut self, out: &mut Vec<u8>) {
        if let Some(&end) = self.cuts.last() {
            let rest = self.bytes.split_off(end);
            self.compress_into(out);
            self.cuts.clear();
            self.bytes.clone_from(&rest);
        }
    }

    pub fn compress_into(&self, out: &mut Vec<u8>) {
        let mut start = 0;
        for &end in self.cuts.iter().chain([&self.bytes.len()]) {
            if end > start {
                append(out, &compressed(&self.bytes[start..end]));
            }
            start = end;
        }
    }
}

pub fn append(bytes: &mut Vec<u8>, packet: &Packet) {
    bytes.push(PACKET_TAG);
    packet
        .encode_length_delimited(bytes)
        .expect("a vector grows to fit");
}

fn compressed(packets: &[u8]) -> Packet {
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::new(2));
    let compressed = zlib.write_all(packets).and_then(|()| zlib.finish());
    Packet {
        compressed_packets: Some(compressed.expect("a vector grows to fit")),
        ..Packet::default()
    }
}
