//! Reads just the chunks that some frames lie in.

use super::Chunk;
use crate::FrameRange;
use crate::frame_tree::{Nearby, TreeBuilder, Trees};
use crate::passes::PassNames;
use crate::tallies::intervals::Times;
use std::collections::BTreeMap;
use std::io::{Read, Seek};
use tickline_capture::model::{Interval, MemoryUse, Picture};
use tickline_capture::read::{Bookmark, Context, Event, ReadError, Replay, Stages};

pub struct Seeker<'a, R> {
    replay: Replay<R>,
    context: &'a Context,
    pass_names: &'a PassNames,
    chunks: &'a [Chunk],
}

impl<'a, R: Read + Seek> Seeker<'a, R> {
    pub(super) fn new(
        capture: R,
        context: &'a Context,
        pass_names: &'a PassNames,
        chunks: &'a [Chunk],
    ) -> Self {
        Self {
            replay: Replay::new(capture),
            context,
            pass_names,
            chunks,
        }
    }

    fn read(
        &mut self,
        is_wanted: impl Fn(&Chunk) -> bool,
        mut visit: impl FnMut(&Context, Event<'_>),
    ) -> Result<(), ReadError> {
        self.chunks
            .iter()
            .filter(|chunk| is_wanted(chunk))
            .try_for_each(|chunk| self.read_chunk(chunk, &mut visit))
    }

    fn read_chunk(
        &mut self,
        chunk: &Chunk,
        mut visit: impl FnMut(&Context, Event<'_>),
    ) -> Result<(), ReadError> {
        self.replay
            .chunk(self.context, bookmark_of(chunk)?, &mut visit)
    }

    /// The GPU work and the ends of those frames, and what the CPU did during them.
    pub fn events<'b, Note: 'b>(
        &mut self,
        range: FrameRange,
        mut stages: Stages<'b, Note>,
    ) -> Result<(), ReadError>
    where
        R: Send,
    {
        let window = self.time_of(range)?;
        let meets =
            |time: Interval| time.start_ns < window.end_ns && time.end_ns >= window.start_ns;
        let is_wanted = |chunk: &Chunk| {
            chunk
                .work
                .into_iter()
                .chain(chunk.ends)
                .any(|frames| range.meets(frames))
                || chunk.host_time.is_some_and(meets)
        };
        let mut memory_before = BTreeMap::<(u32, u32), MemoryUse>::new();
        let mut note_memory = |memory: MemoryUse| {
            let latest = memory_before
                .entry((memory.device, memory.heap))
                .or_insert(memory);
            *latest = std::cmp::max_by_key(*latest, memory, |memory| memory.time_ns);
        };
        let noted = self
            .chunks
            .iter()
            .filter(|chunk| is_wanted(chunk))
            .flat_map(|chunk| &chunk.memory);
        for &memory in noted.filter(|memory| memory.time_ns < window.start_ns) {
            note_memory(memory);
        }
        let is_inside = |time_ns| (window.start_ns..window.end_ns).contains(&time_ns);
        let admits = |event: Event<'_>| match event {
            Event::Submission(work) | Event::OpenLabels(work) => range.contains(work.batch.frame),
            Event::Frame(frame) => range.contains(frame.index),
            Event::BlockCounts(counts) => range.contains(counts.frame),
            Event::Cpu(span) => meets(span.time()),
            Event::Creation(creation) => meets(creation.time()),
            Event::Watch(watch) => watch.time.overlap(window).is_some(),
            Event::QueueMark(mark) => is_inside(mark.time_ns),
            Event::OwnCpu(own) => is_inside(own.time_ns),
            Event::Memory(memory) => {
                if memory.time_ns < window.start_ns {
                    note_memory(memory);
                }
                is_inside(memory.time_ns)
            }
            Event::Code(_) | Event::MemoryChanges(_) | Event::Bookmark(_) => true,
        };
        let wanted = self.chunks.iter().filter(|chunk| is_wanted(chunk));
        self.replay.chunks(
            self.context,
            wanted.map(bookmark_of),
            stages.by_ref().behind(admits),
        )?;
        for memory in memory_before.into_values() {
            stages.add_host_event(
                self.context,
                Event::Memory(MemoryUse {
                    time_ns: window.start_ns,
                    ..memory
                }),
            );
        }
        Ok(())
    }

    /// Returns the frames that were under way at some moment of that time.
    pub fn frames_in(&mut self, time: Interval) -> Result<Option<FrameRange>, ReadError> {
        let meets = |other: Interval| other.start_ns <= time.end_ns && other.end_ns > time.start_ns;
        let mut first = u64::MAX;
        let mut last = None;
        self.read(
            |chunk| chunk.frame_time.is_some_and(meets),
            |_, event| match event {
                Event::Frame(frame) if meets(frame.time()) => {
                    (first, last) = (first.min(frame.index), last.max(Some(frame.index)))
                }
                _ => {}
            },
        )?;
        Ok(last.map(|_| FrameRange { first, last }))
    }

    /// Returns the module or the listing with that hash, if the capture has it.
    pub fn code(&mut self, hash: &str) -> Result<Option<Vec<u8>>, ReadError> {
        let hash = u64::from_str_radix(hash, 16).ok();
        let mut found = None;
        self.read(
            |chunk| hash.is_some_and(|hash| chunk.code.contains(&hash)),
            |_, event| match event {
                Event::Code(code) if Some(code.hash) == hash => found = Some(code.bytes.into()),
                _ => {}
            },
        )?;
        Ok(found)
    }

    /// Returns the picture as a PNG file, unless the capture lacks its texels.
    pub fn png(&mut self, picture: &Picture) -> Result<Option<Vec<u8>>, ReadError> {
        let Some(texels) = &picture.texels else {
            return Ok(None);
        };
        let bytes = self.code(&texels.hash)?;
        Ok(bytes.and_then(|bytes| crate::picture::png(&picture.format, texels, &bytes)))
    }

    /// From the end of the frame before them to the end of their last, or without bound where there
    /// is none.
    fn time_of(&mut self, range: FrameRange) -> Result<Interval, ReadError> {
        let edges = [range.first.checked_sub(1), Some(range.first), range.last]
            .map(|frame| frame.map(FrameRange::of));
        let has_edge = |chunk: &Chunk| {
            chunk
                .ends
                .is_some_and(|ends| edges.iter().flatten().any(|edge| edge.meets(ends)))
        };
        let mut start_ns = 0;
        let mut end_ns = u64::MAX;
        self.read(has_edge, |_, event| {
            let Event::Frame(frame) = event else { return };
            if frame.index <= range.first {
                start_ns = if frame.index == range.first {
                    frame.start_ns
                } else {
                    frame.end_ns
                };
            }
            if Some(frame.index) == range.last {
                end_ns = frame.end_ns;
            }
        })?;
        Ok(Interval {
            start_ns,
            end_ns: end_ns.max(start_ns),
        })
    }

    /// Of those of the frames that the capture has, in order.
    pub fn trees(&mut self, frames: &[u64]) -> Result<Trees<'a>, ReadError> {
        let mut builder = TreeBuilder::new(frames);
        // Most of what ran during the frames is in their own chunks, which are read only once.
        let mut nearby_in = BTreeMap::<usize, Vec<Nearby>>::new();
        for (position, chunk) in self.chunks.iter().enumerate() {
            if chunk
                .work
                .into_iter()
                .chain(chunk.ends)
                .any(|it| builder.wants(it))
            {
                let nearby = nearby_in.entry(position).or_default();
                self.read_chunk(chunk, |_, event| {
                    builder.add_own(event);
                    nearby.extend(Nearby::of(event));
                })?;
            }
        }
        let mut builder = builder.with_surroundings();
        let windows = builder.windows();
        let is_near = |time| Times(&windows).within(time).next().is_some();
        for (position, chunk) in self.chunks.iter().enumerate() {
            if !chunk
                .host_time
                .into_iter()
                .chain(chunk.gpu_time)
                .any(is_near)
            {
                continue;
            }
            match nearby_in.remove(&position) {
                Some(nearby) => nearby.into_iter().for_each(|it| builder.add(it)),
                None => self.read_chunk(chunk, |_, event| {
                    Nearby::of(event).into_iter().for_each(|it| builder.add(it))
                })?,
            }
        }
        Ok(builder.finish(self.context, self.pass_names.clone()))
    }
}

fn bookmark_of(chunk: &Chunk) -> Result<Bookmark, ReadError> {
    postcard::from_bytes(&chunk.bookmark).map_err(|_| ReadError::Changed)
}
