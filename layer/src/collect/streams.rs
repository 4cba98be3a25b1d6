//! A device's streams, of which there is one for each capture that is open. Nothing here calls the
//! driver.

use super::Context;
use super::labels::LabelStack;
use super::stream::Stream;
use super::walk::FinishedBatch;
use crate::capture::Lease;
use crate::twins::TwinCalls;
use std::collections::VecDeque;
use std::sync::Arc;
use tickline_capture::clock::{Sample, Window};
use tickline_capture::model::BlockCounts;
use tickline_capture::model::OwnTime;

const KEPT_SAMPLES: usize = 32;

/// Passes each finished batch to the stream of its capture, and starts that stream if it is the
/// first.
pub struct Streams {
    context: Arc<Context>,
    /// There is more than one only while an earlier capture drains.
    all: Vec<Stream>,
    /// A new segment starts with these, so that it has a sample from before its first tick.
    recent_samples: VecDeque<Sample>,
}

impl Streams {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            all: Vec::new(),
            recent_samples: VecDeque::new(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Stream> {
        self.all.iter()
    }

    /// Returns what the reader's clock will be told of the batch.
    pub fn add(
        &mut self,
        lease: &Lease,
        batch: FinishedBatch<'_>,
        own_time: Option<OwnTime>,
        counts: &[(&TwinCalls, BlockCounts)],
        labels: &LabelStack,
    ) -> Option<Window> {
        self.stream_of(lease).add(batch, own_time, counts, labels)
    }

    pub fn add_pictures(&mut self, lease: &Lease, batch: FinishedBatch<'_>) {
        self.stream_of(lease).add_pictures(batch);
    }

    /// Tells the capture of the device and of those pipelines at once, ahead of any work with them.
    pub fn introduce(&mut self, lease: &Lease, pipelines: impl Iterator<Item = u32>) {
        let stream = self.stream_of(lease);
        pipelines.for_each(|number| stream.describe_pipeline(number));
        self.flush(|_| false);
    }

    fn stream_of(&mut self, lease: &Lease) -> &mut Stream {
        let known = self.all.iter().position(|stream| stream.lease == *lease);
        let index = known.unwrap_or_else(|| {
            self.all.push(Stream::new(
                self.context.clone(),
                lease.clone(),
                &self.recent_samples,
            ));
            self.all.len() - 1
        });
        self.all[index].start_segment_if_due(&self.recent_samples);
        &mut self.all[index]
    }

    pub fn add_sample(&mut self, sample: Sample) {
        for stream in &mut self.all {
            stream.add_sample(sample);
        }
        if self.recent_samples.len() == KEPT_SAMPLES {
            self.recent_samples.pop_front();
        }
        self.recent_samples.push_back(sample);
    }

    /// Hands each stream's chunk to its capture, and ends the streams that `ends` picks out.
    pub fn flush(&mut self, ends: impl Fn(&Lease) -> bool) {
        let memory = self.context.objects.resources.change(|it| it.take_news());
        self.all.retain_mut(|stream| {
            let is_last = ends(&stream.lease);
            stream.flush(&memory, is_last);
            !is_last
        });
    }

    /// Drops all streams after a panic, when what they hold may be half written.
    pub fn abandon(&mut self) {
        self.all.drain(..).for_each(Stream::abandon);
    }
}
