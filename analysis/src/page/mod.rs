//! The large parts that a page holds, which it unpacks when it needs them.
//!
//! They are serialised here, since the crate of the commands is not optimised.

mod compact;
mod frames;
mod series;

pub use frames::{MOST_SPANS_PER_FRAME, WantedFrames};
pub use series::Series;

use crate::summary::Summary;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;
use std::io::Write;
use tickline_capture::read::Context;

/// Returns its JSON, gzipped, in Base64.
pub fn pack(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("a page's parts have only text keys");
    let mut gzip = GzEncoder::new(Vec::new(), Compression::new(3));
    let packed = gzip.write_all(&json).and_then(|()| gzip.finish());
    STANDARD.encode(packed.expect("a vector grows to fit"))
}

pub fn packed_series(summary: &mut Summary) -> String {
    pack(&Series::of(summary, 0))
}

pub fn packed_account(summary: &Summary, context: &Context) -> String {
    pack(&summary.timeline(context))
}
