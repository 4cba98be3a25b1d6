//! Single frames as trees of spans. The field names are those of `frame` in `tickline report --json`.

use crate::nesting::Nesting;
use crate::pass_names::PassNames;
use crate::summary::intervals::join_overlaps;
use serde::Serialize;
use std::collections::BTreeMap;
use tickline_capture::model::{Category, Counter, CpuSpan, Interval, Lane, Reason, Span, Submission};
use tickline_capture::read::{Context, Event};

#[derive(Clone, Debug, Serialize)]
pub struct FrameTree {
    pub frame: u64,
    /// When it began on the CPU. Every time in the tree counts from here.
    pub start_ns: u64,
    pub interval_ns: Option<u64>,
    pub queues: Vec<QueueTree>,
    /// What ran from the frame's start until it and its GPU work had both ended.
    pub threads: Vec<ThreadTree>,
}

#[derive(Clone, Debug, Serialize)]
pub struct QueueTree {
    pub device: u32,
    pub queue: u32,
    pub name: String,
    pub spans: Vec<Node>,
    /// Passes and labels that cross the edge of another scope, and so have no place in the tree.
    pub crossing: Vec<Node>,
    /// The batches of other frames that ran in that time.
    pub other_frames: Vec<Node>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ThreadTree {
    pub id: u32,
    pub name: String,
    pub spans: Vec<Node>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Node {
    pub name: String,
    pub category: &'static str,
    /// Absent without a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_ns: Option<i64>,
    pub duration_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untimed: Option<Reason>,
    /// How many commands it stands for. Absent for a scope or a call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commands: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub statistics: BTreeMap<Counter, u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node>,
}

impl Node {
    fn new(name: &str, category: &'static str, time: Result<Interval, Reason>) -> Self {
        Self {
            name: name.into(),
            category,
            at_ns: time.ok().map(|time| time.start_ns as i64),
            duration_ns: time.ok().map(Interval::duration_ns),
            untimed: time.err(),
            ..Self::default()
        }
    }

    pub fn title(&self) -> &str {
        self.pipeline.as_ref().unwrap_or(&self.name)
    }

    /// With all that is inside it.
    pub fn size(&self) -> usize {
        1 + self.children.iter().map(Self::size).sum::<usize>()
    }

    /// Makes it stand for another command too.
    pub fn absorb(&mut self, other: &Self) {
        if (&self.name, &self.pipeline) != (&other.name, &other.pipeline) {
            (self.name, self.pipeline) = ("several commands".into(), None);
        }
        self.commands = self.commands.zip(other.commands).map(|(own, theirs)| own + theirs);
        self.duration_ns = self.duration_ns.zip(other.duration_ns).map(|(own, theirs)| own.saturating_add(theirs));
        for (&counter, &value) in &other.statistics {
            let sum = self.statistics.entry(counter).or_default();
            *sum = sum.saturating_add(value);
        }
    }

    fn count_from(&mut self, start_ns: u64) {
        self.at_ns = self.at_ns.map(|ns| ns.wrapping_sub(start_ns as i64));
        self.children.iter_mut().for_each(|child| child.count_from(start_ns));
    }
}

impl FrameTree {
    /// Joins runs of neighbouring commands, shortest first, until about `most` spans are left. Scopes all stay.
    pub fn fold(&mut self, most: usize) {
        let size = |tree: &Self| tree.queues.iter().flat_map(|queue| &queue.spans).map(Node::size).sum::<usize>();
        let total_ns = self.queues.iter().flat_map(|queue| &queue.spans).filter_map(|span| span.duration_ns);
        let total_ns = total_ns.fold(0, u64::saturating_add);
        if size(self) > most {
            self.queues.iter_mut().for_each(|queue| fold(&mut queue.spans, 2 * (total_ns / most as u64)));
        }
    }
}

fn fold(nodes: &mut Vec<Node>, longest_ns: u64) {
    nodes.iter_mut().for_each(|node| fold(&mut node.children, longest_ns));
    nodes.dedup_by(|next, run| {
        let is_short = run.duration_ns.unwrap_or(0).saturating_add(next.duration_ns.unwrap_or(0)) <= longest_ns;
        let joins = run.commands.and(next.commands).is_some() && run.untimed == next.untimed && is_short;
        joins.then(|| run.absorb(next)).is_some()
    });
}

#[derive(Default)]
struct Parts {
    time: Option<Interval>,
    /// From its start to the end of its GPU work.
    window: Option<Interval>,
    /// By device and queue.
    queues: BTreeMap<(u32, u32), QueueTree>,
    threads: BTreeMap<u32, Vec<CpuSpan>>,
}

impl Parts {
    fn widen(&mut self, time: Interval) {
        self.window = Some(self.window.map_or(time, |window| window.hull(time)));
    }

    fn queue(&mut self, submission: &Submission) -> &mut QueueTree {
        let (device, queue) = (submission.device, submission.batch.queue);
        let (name, spans, crossing, other_frames) = Default::default();
        self.queues.entry((device, queue)).or_insert(QueueTree { device, queue, name, spans, crossing, other_frames })
    }
}

/// Takes the frames' own events. Only then is it known what else ran during them.
pub(crate) struct TreeBuilder {
    frames: BTreeMap<u64, Parts>,
    pass_names: PassNames,
}

impl TreeBuilder {
    pub fn new(frames: impl IntoIterator<Item = u64>) -> Self {
        Self {
            frames: frames.into_iter().map(|frame| (frame, Parts::default())).collect(),
            pass_names: PassNames::default(),
        }
    }

    pub fn frames(&self) -> Vec<u64> {
        self.frames.keys().copied().collect()
    }

    pub fn add_own(&mut self, context: &Context, event: Event<'_>) {
        match event {
            Event::Frame(frame) => {
                let Some(parts) = self.frames.get_mut(&frame.index) else { return };
                parts.time = Some(frame.time());
                parts.widen(frame.time());
            }
            Event::Submission(submission) | Event::OpenLabels(submission) => {
                let Some(parts) = self.frames.get_mut(&submission.batch.frame) else { return };
                if matches!(event, Event::Submission(_)) {
                    let submitted_ns = submission.batch.submitted_ns;
                    parts.widen(Interval { start_ns: submitted_ns, end_ns: submitted_ns });
                    submission.busy_intervals().for_each(|time| parts.widen(time));
                }
                add_spans(parts.queue(submission), &mut self.pass_names, context, submission);
            }
            _ => {}
        }
    }

    pub fn with_surroundings(self) -> Surroundings {
        let frames = self.frames.into_iter().filter_map(|(frame, parts)| Some((frame, parts.window?, parts)));
        let mut frames: Vec<_> = frames.collect();
        frames.sort_by_key(|(_, window, _)| window.start_ns);
        let latest_ends = frames.iter().scan(0, |latest, (_, window, _)| {
            *latest = window.end_ns.max(*latest);
            Some(*latest)
        });
        Surroundings { latest_ends: latest_ends.collect(), frames }
    }
}

fn add_spans(queue: &mut QueueTree, pass_names: &mut PassNames, context: &Context, submission: &Submission) {
    let mut depths = Nesting::<usize>::default();
    for (index, span) in submission.spans.iter().enumerate() {
        let depth = depths.around(index, span).copied().unwrap_or(0);
        depths.enter(index, span, depth + 1);
        let mut siblings = if span.lane == Lane::Main { &mut queue.spans } else { &mut queue.crossing };
        for _ in 0..depth {
            siblings = &mut siblings.last_mut().expect("its scope came before it").children;
        }
        siblings.push(node(pass_names.name(context, submission, span), context, submission, span));
    }
}

fn node(name: &str, context: &Context, submission: &Submission, span: &Span) -> Node {
    Node {
        commands: (!span.category.is_scope()).then_some(span.count.into()),
        pipeline: context.pipeline(submission.device, span.pipeline).map(|pipeline| pipeline.title().into()),
        statistics: submission.statistics(span).into_iter().flat_map(|statistics| statistics.iter()).collect(),
        ..Node::new(name, span.category.key(), span.time)
    }
}

/// Takes the events that may have happened during the frames.
pub(crate) struct Surroundings {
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
        let from = self.latest_ends.partition_point(|&end_ns| end_ns <= time.start_ns);
        let near = self.frames[from..].iter_mut().take_while(move |(_, window, _)| window.start_ns < time.end_ns);
        near.filter(move |(_, window, _)| window.end_ns > time.start_ns).map(|(frame, _, parts)| (*frame, parts))
    }

    pub fn add(&mut self, event: Event<'_>) {
        match event {
            Event::Cpu(span) => {
                self.during(span.time()).for_each(|(_, parts)| parts.threads.entry(span.thread).or_default().push(span))
            }
            Event::Submission(submission) => {
                let (own, Some(time)) = (submission.batch.frame, submission.busy_intervals().reduce(Interval::hull))
                else {
                    return;
                };
                for (_, parts) in self.during(time).filter(|&(frame, _)| frame != own) {
                    let batch = Node::new(&format!("frame {own}"), Category::CommandBuffer.key(), Ok(time));
                    parts.queue(submission).other_frames.push(batch);
                }
            }
            _ => {}
        }
    }

    pub fn finish(mut self, context: &Context) -> Vec<FrameTree> {
        self.frames.sort_by_key(|&(frame, ..)| frame);
        let tree = |(frame, window, parts): (u64, Interval, Parts)| {
            let start_ns = parts.time.unwrap_or(window).start_ns;
            let mut queues = Vec::from_iter(parts.queues.into_values());
            for queue in &mut queues {
                queue.name = context.queue_title(queue.device, queue.queue);
                let nodes = [&mut queue.spans, &mut queue.crossing, &mut queue.other_frames].into_iter().flatten();
                nodes.for_each(|node| node.count_from(start_ns));
            }
            let thread = |(id, mut calls): (u32, Vec<CpuSpan>)| {
                calls.sort_by_key(|call| (call.start_ns, std::cmp::Reverse(call.end_ns)));
                let mut spans =
                    Vec::from_iter(calls.iter().map(|call| Node::new(call.activity.key(), "cpu", Ok(call.time()))));
                spans.iter_mut().for_each(|node| node.count_from(start_ns));
                ThreadTree { id, name: context.thread_name(id).into(), spans }
            };
            let threads = parts.threads.into_iter().map(thread).collect();
            FrameTree { frame, start_ns, interval_ns: parts.time.map(Interval::duration_ns), queues, threads }
        };
        self.frames.into_iter().map(tree).collect()
    }
}
