//! What one pass over a capture leaves behind, so that no later question needs another.

mod file;
mod seek;

pub use file::Fingerprint;
pub use seek::Seeker;

use crate::FrameRange;
use crate::passes::PassNames;
use crate::report::Report;
use crate::summary::{Summary, Timeline, Whole};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{BufRead, Read, Seek};
use tickline_capture::model::{Device, Interval, MemoryUse, Names, OwnCpu, Peaks, QueueMark};
use tickline_capture::read::{Context, Ending, Event, ReadError, Reader};

#[derive(Serialize, Deserialize)]
pub struct Index {
    /// Of the whole capture.
    pub report: Report,
    /// Left packed, since only a range of frames needs it.
    #[serde(with = "serde_bytes")]
    whole: Vec<u8>,
    pub context: Context,
    pub pass_names: PassNames,
    pub ending: Ending,
    /// The file has these apart from the rest.
    #[serde(skip)]
    pub chunks: Vec<Chunk>,
}

impl Summary {
    /// This is for a caller that brings only the events of those frames, from the capture with that
    /// index.
    pub fn of_range(range: FrameRange, index: &Index) -> Self {
        Self::of_frames(
            range,
            has_work_after(&index.chunks, range),
            &index.whole(),
            &index.pass_names,
        )
    }
}

impl Index {
    pub fn seeker<R: Read + Seek>(&self, capture: R) -> Seeker<'_, R> {
        Seeker::new(capture, &self.context, &self.pass_names, &self.chunks)
    }

    pub(crate) fn whole(&self) -> Whole {
        cbor4ii::serde::from_slice(&self.whole)
            .expect("an index has a checksum, and is of this version")
    }

    /// This is of the frames that have ended.
    pub fn time_of_frames(&self) -> Option<Interval> {
        self.chunks
            .iter()
            .filter_map(|chunk| chunk.frame_time)
            .reduce(Interval::hull)
    }
}

fn has_work_after(chunks: &[Chunk], range: FrameRange) -> bool {
    let mut lasts = chunks.iter().filter_map(|chunk| Some(chunk.work?[1]));
    range
        .last
        .is_some_and(|frame| lasts.any(|last| last > frame))
}

/// What a chunk holds. Ranges of frames have their first and their last.
#[derive(Default, Serialize, Deserialize)]
pub struct Chunk {
    /// The frames that its GPU work belongs to.
    work: Option<[u64; 2]>,
    /// The frames that end in it.
    ends: Option<[u64; 2]>,
    /// This is the time that those frames cover.
    frame_time: Option<Interval>,
    gpu_time: Option<Interval>,
    /// Of its CPU spans and its changes of memory.
    host_time: Option<Interval>,
    /// The latest of each heap before it.
    memory: Vec<MemoryUse>,
    /// These are the hashes of the code that it holds.
    code: Vec<u64>,
    /// Left packed, since most questions need few of them.
    #[serde(with = "serde_bytes")]
    bookmark: Vec<u8>,
}

impl Chunk {
    /// The earliest frame whose row it adds to.
    pub fn first_frame(&self) -> Option<u64> {
        self.work
            .into_iter()
            .chain(self.ends)
            .map(|[first, _]| first)
            .min()
    }
}

/// Summarises a capture, finished or still growing, and lists its chunks on the way.
pub struct Indexer {
    reader: Reader,
    pub summary: Summary,
    list: ChunkList,
}

#[derive(Default)]
struct ChunkList {
    chunks: Vec<Chunk>,
    current: Chunk,
    /// By device and heap.
    memory: BTreeMap<(u32, u32), MemoryUse>,
}

impl Default for Indexer {
    fn default() -> Self {
        Self {
            reader: Reader::with_bookmarks(),
            summary: Summary::default(),
            list: ChunkList::default(),
        }
    }
}

impl Indexer {
    /// Takes the next bytes of the capture.
    pub fn feed(&mut self, input: impl BufRead) -> Result<(), ReadError> {
        self.reader.feed_from(input, &mut |context, event| {
            self.summary.add(context, event);
            self.list.add(event);
        })
    }

    /// This is the same on that many threads, for a large input.
    pub fn feed_in_parallel(
        &mut self,
        input: &mut (dyn BufRead + Send),
        threads: usize,
    ) -> Result<(), ReadError> {
        let stages = self.summary.stages().behind(|event| {
            self.list.add(event);
            true
        });
        self.reader
            .feed_in_stages(input, stages.on_threads(threads))
    }

    /// Takes names that were found outside the capture.
    pub fn add_names(&mut self, names: Names) {
        self.reader.add_names(names);
    }

    /// `find` gives the peaks that have been measured of a device. They matter only under `--counts`.
    pub fn add_peaks(&mut self, find: impl Fn(&Device) -> Option<Peaks>) {
        let context = self.reader.context();
        let devices = context
            .devices
            .values()
            .filter(|_| context.process.settings.counts.is_some());
        let lacking = devices.filter(|it| !context.peaks.contains_key(&it.id));
        for (device, peaks) in Vec::from_iter(lacking.filter_map(|it| Some((it.id, find(it)?)))) {
            self.reader.set_peaks(device, peaks);
        }
    }

    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    pub fn chunks(&self) -> &[Chunk] {
        &self.list.chunks
    }

    pub fn seeker<R: Read + Seek>(&self, capture: R) -> Seeker<'_, R> {
        Seeker::new(
            capture,
            self.reader.context(),
            self.summary.pass_names(),
            self.chunks(),
        )
    }

    pub fn report_so_far(&mut self) -> Report {
        let labels = self.summary.labels_of_pipelines(self.reader.context());
        self.reader.set_labels(labels);
        self.summary
            .report(self.reader.context(), &self.reader.ending())
    }

    pub fn timeline(&self) -> Timeline {
        self.summary.timeline(self.reader.context())
    }

    /// Returns a summary for the events of those frames, by what the latest report has concluded.
    pub fn summary_of_range(&self, range: FrameRange) -> Summary {
        Summary::of_frames(
            range,
            has_work_after(self.chunks(), range),
            &self.summary.whole,
            self.summary.pass_names(),
        )
    }

    pub fn finish(self) -> Result<(Index, Summary), ReadError> {
        let Self {
            reader,
            mut summary,
            mut list,
        } = self;
        let (mut context, ending) = reader.finish(&mut |context, event| {
            summary.add(context, event);
            list.add(event);
        })?;
        context.set_labels(summary.labels_of_pipelines(&context));
        Ok((
            Index {
                report: summary.report(&context, &ending),
                whole: cbor4ii::serde::to_vec(Vec::new(), &summary.whole)
                    .expect("it has only plain data"),
                context,
                pass_names: summary.pass_names().clone(),
                ending,
                chunks: list.chunks,
            },
            summary,
        ))
    }
}

impl ChunkList {
    fn add(&mut self, event: Event<'_>) {
        let chunk = &mut self.current;
        let widen = |frames: &mut Option<[u64; 2]>, frame: u64| {
            *frames = Some(frames.map_or([frame; 2], |[first, last]| {
                [first.min(frame), last.max(frame)]
            }));
        };
        let stretch = |all: &mut Option<Interval>, time: Interval| {
            *all = Some(all.map_or(time, |all| all.hull(time)))
        };
        let moment = |start_ns: u64| Interval {
            start_ns,
            end_ns: start_ns + 1,
        };
        match event {
            Event::Submission(submission) | Event::OpenLabels(submission) => {
                widen(&mut chunk.work, submission.batch.frame);
                let start_ns = submission.batch.submitted_ns;
                let end_ns = submission.batch.seen_ns;
                if matches!(event, Event::Submission(_)) {
                    stretch(&mut chunk.gpu_time, Interval { start_ns, end_ns });
                }
            }
            Event::Frame(frame) => {
                widen(&mut chunk.ends, frame.index);
                stretch(&mut chunk.frame_time, frame.time());
            }
            Event::Cpu(span) => stretch(&mut chunk.host_time, span.time()),
            Event::Code(code) => chunk.code.push(code.hash),
            Event::Watch(watch) => stretch(&mut chunk.host_time, watch.time),
            Event::QueueMark(&QueueMark { time_ns, .. })
            | Event::OwnCpu(OwnCpu { time_ns, .. }) => {
                stretch(&mut chunk.host_time, moment(time_ns))
            }
            Event::Creation(_) | Event::BlockCounts(_) | Event::MemoryChanges(_) => {}
            Event::Memory(memory) => {
                stretch(&mut chunk.host_time, moment(memory.time_ns));
                self.memory.insert((memory.device, memory.heap), memory);
            }
            Event::Bookmark(bookmark) => {
                chunk.bookmark =
                    postcard::to_stdvec(bookmark).expect("only labels stay open between chunks");
                chunk.bookmark.shrink_to_fit();
                let next = Chunk {
                    memory: self.memory.values().copied().collect(),
                    ..Chunk::default()
                };
                self.chunks.push(std::mem::replace(chunk, next));
            }
        }
    }
}
