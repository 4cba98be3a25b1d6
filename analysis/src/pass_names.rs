//! Names for the render passes that the program has not named.

use rustc_hash::FxHashMap;
use serde::Deserialize;
use std::fmt::Write;
use tickline_capture::model::{Category, Span, SpanName, Submission};
use tickline_capture::read::Context;
use xxhash_rust::xxh3::xxh3_64;

const MOST_SIZES: usize = 4096;

/// Such a pass goes by its size, and by how many of that size came before it in its frame on its
/// queue. So a pass that comes and goes shifts the names of few others.
#[derive(Default)]
pub struct PassNames {
    /// By the hash of the pass's detail.
    sizes: FxHashMap<u64, Option<Size>>,
    /// By device and queue.
    frames: FxHashMap<(u32, u32), PassesOfFrame>,
    name: String,
}

#[derive(Default)]
struct PassesOfFrame {
    frame: u64,
    by_size: FxHashMap<Option<Size>, u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
struct Size {
    width: u32,
    height: u32,
}

impl PassNames {
    /// Of any span. It must be asked once for each pass, in order.
    pub fn name<'a>(
        &'a mut self,
        context: &'a Context,
        submission: &Submission,
        span: &'a Span,
    ) -> &'a str {
        let (Category::Pass, SpanName::Fixed(kind)) = (span.category, &span.name) else {
            return context.span_name(span);
        };
        if self.sizes.len() == MOST_SIZES {
            self.sizes.clear();
        }
        let detail = span.detail.as_deref().unwrap_or_default();
        let size = *self
            .sizes
            .entry(xxh3_64(detail.as_bytes()))
            .or_insert_with(|| serde_json::from_str(detail).ok());
        let passes = self
            .frames
            .entry((submission.device, submission.batch.queue))
            .or_default();
        if std::mem::replace(&mut passes.frame, submission.batch.frame) != submission.batch.frame {
            passes.by_size.clear();
        }
        let number = passes
            .by_size
            .entry(size)
            .and_modify(|number| *number += 1)
            .or_insert(1);
        self.name.replace_range(.., kind);
        if let Some(Size { width, height }) = size {
            let _ = write!(self.name, " {width}x{height}");
        }
        if *number > 1 {
            let _ = write!(self.name, " ({number})");
        }
        &self.name
    }
}
