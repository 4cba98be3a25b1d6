//! Gathers the trees of some frames from the reader's events.

use super::{FrameTree, Node, QueueTree, ThreadTree, gpu_spans, states};
use crate::passes::PassNames;
use crate::tallies::intervals::join_overlaps;
use crate::units::first_few;
use std::collections::BTreeMap;
use tickline_capture::model::{
    Category, CpuActivity, CpuSpan, Created, Creation, Interval, Submission, Watch,
};
use tickline_capture::read::{Context, Event};

/// A program may queue thousands of frames, and then each runs during all the rest.
const MOST_OF_OTHER_FRAMES: usize = 100;
const MOST_WATCHES: usize = 2000;

/// A device and one of its queues.
type QueueKey = (u32, u32);

/// What is kept of an event that may have happened during some of the frames.
pub enum Nearby {
    Call(CpuSpan),
    Watch(Box<Watch>),
    Creation(Box<Creation>),
    Batch {
        queue: QueueKey,
        frame: u64,
        time: Interval,
    },
}

impl Nearby {
    pub fn of(event: Event<'_>) -> Option<Self> {
        Some(match event {
            Event::Cpu(span) => Self::Call(span),
            Event::Watch(watch) => Self::Watch(watch.clone().into()),
            Event::Creation(creation) => Self::Creation(creation.clone().into()),
            Event::Submission(submission) => Self::Batch {
                queue: (submission.device, submission.batch.queue),
                frame: submission.batch.frame,
                time: submission.busy_intervals().reduce(Interval::hull)?,
            },
            _ => return None,
        })
    }
}

#[derive(Default)]
struct Parts {
    time: Option<Interval>,
    /// From its start to the end of its GPU work.
    window: Option<Interval>,
    batches: Vec<Submission>,
    other_frames: BTreeMap<QueueKey, Vec<Node<'static>>>,
    threads: BTreeMap<u32, Vec<CpuSpan>>,
    /// These go by the thread and the start of their calls.
    created: BTreeMap<(u32, u64), Vec<Created>>,
    watches: Vec<Watch>,
    later_calls: usize,
}

impl Parts {
    fn widen(&mut self, time: Interval) {
        self.window = Some(self.window.map_or(time, |window| window.hull(time)));
    }

    fn add_call(&mut self, call: CpuSpan) {
        let is_later = self.time.is_some_and(|own| call.start_ns >= own.end_ns);
        self.later_calls += usize::from(is_later);
        if !is_later || self.later_calls <= MOST_OF_OTHER_FRAMES || call.activity.waits_for_gpu() {
            self.threads.entry(call.thread).or_default().push(call);
        }
    }

    fn add_other_batch(&mut self, queue: QueueKey, frame: u64, time: Interval) {
        let batches = self.other_frames.entry(queue).or_default();
        if let Some(last) = batches.get_mut(MOST_OF_OTHER_FRAMES) {
            last.name = "more frames".into();
            last.duration_ns = last
                .at_ns
                .map(|start_ns| time.end_ns.saturating_sub(start_ns as u64));
        } else {
            batches.push(Node::new(
                format!("frame {frame}"),
                Category::CommandBuffer.key(),
                Ok(time),
            ));
        }
    }
}

/// Takes the frames' own events. Only then is it known what else ran during them.
pub struct TreeBuilder {
    frames: BTreeMap<u64, Parts>,
}

impl TreeBuilder {
    pub fn new(frames: &[u64]) -> Self {
        Self {
            frames: frames
                .iter()
                .map(|&frame| (frame, Parts::default()))
                .collect(),
        }
    }

    /// Returns whether it wants any frame from the first to the last.
    pub fn wants(&self, [first, last]: [u64; 2]) -> bool {
        self.frames
            .range(first..)
            .next()
            .is_some_and(|(&frame, _)| frame <= last)
    }

    pub fn add_own(&mut self, event: Event<'_>) {
        match event {
            Event::Frame(frame) => {
                let Some(parts) = self.frames.get_mut(&frame.index) else {
                    return;
                };
                parts.time = Some(frame.time());
                parts.widen(frame.time());
            }
            Event::Submission(submission) | Event::OpenLabels(submission) => {
                let Some(parts) = self.frames.get_mut(&submission.batch.frame) else {
                    return;
                };
                if matches!(event, Event::Submission(_)) {
                    let submitted_ns = submission.batch.submitted_ns;
                    parts.widen(Interval {
                        start_ns: submitted_ns,
                        end_ns: submitted_ns,
                    });
                    for time in submission.busy_intervals() {
                        parts.widen(time);
                    }
                }
                parts.batches.push(submission.clone());
            }
            _ => {}
        }
    }

    pub fn with_surroundings(self) -> Surroundings {
        let frames = self
            .frames
            .into_iter()
            .filter_map(|(frame, parts)| Some((frame, parts.window?, parts)));
        let mut frames: Vec<_> = frames.collect();
        frames.sort_by_key(|(_, window, _)| window.start_ns);
        let latest_ends = frames.iter().scan(0, |latest, (_, window, _)| {
            *latest = window.end_ns.max(*latest);
            Some(*latest)
        });
        Surroundings {
            latest_ends: latest_ends.collect(),
            frames,
        }
    }
}

/// Takes the events that may have happened during the frames.
pub struct Surroundings {
    /// In the order of their windows' starts.
    frames: Vec<(u64, Interval, Parts)>,
    /// For each, the latest end of its window and those before it.
    latest_ends: Vec<u64>,
}

impl Surroundings {
    pub fn windows(&self) -> Vec<Interval> {
        let mut windows = self.frames.iter().map(|&(_, window, _)| window).collect();
        join_overlaps(&mut windows);
        windows
    }

    fn during(&mut self, time: Interval) -> impl Iterator<Item = (u64, &mut Parts)> {
        let from = self
            .latest_ends
            .partition_point(|&end_ns| end_ns <= time.start_ns);
        let near = self.frames[from..]
            .iter_mut()
            .take_while(move |(_, window, _)| window.start_ns < time.end_ns);
        near.filter(move |(_, window, _)| window.end_ns > time.start_ns)
            .map(|(frame, _, parts)| (*frame, parts))
    }

    pub fn add(&mut self, event: Nearby) {
        match event {
            Nearby::Call(span) => self
                .during(span.time())
                .for_each(|(_, parts)| parts.add_call(span)),
            Nearby::Watch(watch) => {
                for (_, parts) in self
                    .during(watch.time)
                    .filter(|(_, it)| it.watches.len() < MOST_WATCHES)
                {
                    parts.watches.push((*watch).clone());
                }
            }
            Nearby::Creation(creation) => {
                for (_, parts) in self.during(creation.time()) {
                    let call = (creation.thread, creation.start_ns);
                    parts.created.insert(call, creation.pipelines.clone());
                }
            }
            Nearby::Batch { queue, frame, time } => {
                for (_, parts) in self.during(time).filter(|&(other, _)| other != frame) {
                    parts.add_other_batch(queue, frame, time);
                }
            }
        }
    }

    pub fn finish(mut self, context: &Context, pass_names: PassNames) -> Trees<'_> {
        self.frames.sort_by_key(|&(frame, ..)| frame);
        Trees {
            frames: self.frames.into_iter(),
            context,
            pass_names,
        }
    }
}

/// Makes the trees one at a time, in the order of their frames. A node takes several times the memory of its span.
pub struct Trees<'a> {
    frames: std::vec::IntoIter<(u64, Interval, Parts)>,
    context: &'a Context,
    pass_names: PassNames,
}

impl<'a> Iterator for Trees<'a> {
    type Item = FrameTree<'a>;

    fn next(&mut self) -> Option<FrameTree<'a>> {
        self.next_with(|_| usize::MAX)
    }
}

impl<'a> Trees<'a> {
    /// `most_spans` is given each frame. Where that has more than about so many, runs of its short commands are joined.
    pub fn joined(
        mut self,
        most_spans: impl Fn(u64) -> usize,
    ) -> impl Iterator<Item = FrameTree<'a>> {
        std::iter::from_fn(move || self.next_with(&most_spans))
    }

    fn next_with(&mut self, most_spans: impl FnOnce(u64) -> usize) -> Option<FrameTree<'a>> {
        let (frame, window, parts) = self.frames.next()?;
        let context = self.context;
        let start_ns = parts.time.unwrap_or(window).start_ns;
        let mut queues = self.queues(&parts.batches, parts.other_frames, most_spans(frame));
        let mut thread_states = states::of(&parts.watches, context, |id| {
            parts.threads.contains_key(&id)
        });
        let thread = |(id, mut calls): (u32, Vec<CpuSpan>)| {
            calls.sort_by_key(|call| (call.start_ns, std::cmp::Reverse(call.end_ns)));
            let node =
                |call: &CpuSpan| call_node(call, parts.created.get(&(id, call.start_ns)), context);
            ThreadTree {
                id,
                name: context.thread_name(id).into(),
                spans: calls.iter().map(node).collect(),
            }
        };
        let mut threads = Vec::from_iter(parts.threads.into_iter().map(thread));
        let of_queues = queues
            .iter_mut()
            .flat_map(|it| [&mut it.spans, &mut it.crossing, &mut it.other_frames]);
        for node in of_queues.flatten() {
            node.count_from(start_ns);
        }
        for node in threads
            .iter_mut()
            .chain(&mut thread_states)
            .flat_map(|it| &mut it.spans)
        {
            node.count_from(start_ns);
        }
        Some(FrameTree {
            frame,
            start_ns,
            interval_ns: parts.time.map(Interval::duration_ns),
            queues,
            threads,
            thread_states,
        })
    }

    fn queues(
        &mut self,
        batches: &[Submission],
        other_frames: BTreeMap<QueueKey, Vec<Node<'a>>>,
        most_spans: usize,
    ) -> Vec<QueueTree<'a>> {
        let context = self.context;
        let empty = |&(device, queue): &QueueKey| QueueTree {
            device,
            queue,
            name: context.queue_title(device, queue),
            spans: Vec::new(),
            crossing: Vec::new(),
            other_frames: Vec::new(),
        };
        let mut queues = BTreeMap::new();
        for (key, nodes) in other_frames {
            queues.entry(key).or_insert_with_key(empty).other_frames = nodes;
        }
        let longest_run_ns = gpu_spans::longest_run_ns(batches, most_spans);
        for batch in batches {
            let queue = queues
                .entry((batch.device, batch.batch.queue))
                .or_insert_with_key(empty);
            gpu_spans::add(queue, &mut self.pass_names, context, batch, longest_run_ns);
        }
        queues.into_values().collect()
    }
}

fn call_node(call: &CpuSpan, created: Option<&Vec<Created>>, context: &Context) -> Node<'static> {
    let mut node = Node::new(call.activity.key(), "cpu", Ok(call.time()));
    if let Some(created) = created.filter(|_| call.activity == CpuActivity::CreatePipelines) {
        let titles = created.iter().map(|it| context.title_of_created(it));
        node.title = Some(first_few(titles).into());
        let hits: Option<Vec<bool>> = created.iter().map(|it| it.cache_hit).collect();
        node.cache_hit = hits.map(|hits| !hits.contains(&false));
    }
    node
}
