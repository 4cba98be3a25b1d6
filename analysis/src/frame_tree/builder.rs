//! Gathers the trees of some frames from the reader's events.

use super::{FrameTree, Node, QueueTree, ThreadTree, states};
use crate::nesting::Nesting;
use crate::passes::PassNames;
use crate::tallies::intervals::join_overlaps;
use crate::units::first_few;
use std::collections::BTreeMap;
use tickline_capture::model::{
    Category, CpuActivity, CpuSpan, Created, Interval, Lane, Span, Submission, Watch,
};
use tickline_capture::read::{Context, Event};

/// A program may queue thousands of frames, and then each runs during all the rest.
const MOST_OF_OTHER_FRAMES: usize = 100;
const MOST_WATCHES: usize = 2000;

#[derive(Default)]
struct Parts {
    time: Option<Interval>,
    /// From its start to the end of its GPU work.
    window: Option<Interval>,
    /// By device and queue.
    queues: BTreeMap<(u32, u32), QueueTree>,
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

    fn add_other_batch(&mut self, submission: &Submission, time: Interval) {
        let batches = &mut self.queue(submission).other_frames;
        if let Some(last) = batches.get_mut(MOST_OF_OTHER_FRAMES) {
            last.name.replace_range(.., "more frames");
            last.duration_ns = last
                .at_ns
                .map(|start_ns| time.end_ns.saturating_sub(start_ns as u64));
        } else {
            batches.push(Node::new(
                &format!("frame {}", submission.batch.frame),
                Category::CommandBuffer.key(),
                Ok(time),
            ));
        }
    }

    fn queue(&mut self, submission: &Submission) -> &mut QueueTree {
        let device = submission.device;
        let queue = submission.batch.queue;
        let (name, spans, crossing, other_frames) = Default::default();
        self.queues.entry((device, queue)).or_insert(QueueTree {
            device,
            queue,
            name,
            spans,
            crossing,
            other_frames,
        })
    }
}

/// Takes the frames' own events. Only then is it known what else ran during them.
pub struct TreeBuilder {
    frames: BTreeMap<u64, Parts>,
    pass_names: PassNames,
}

impl TreeBuilder {
    pub fn new(frames: impl IntoIterator<Item = u64>, pass_names: PassNames) -> Self {
        Self {
            frames: frames
                .into_iter()
                .map(|frame| (frame, Parts::default()))
                .collect(),
            pass_names,
        }
    }

    pub fn frames(&self) -> Vec<u64> {
        self.frames.keys().copied().collect()
    }

    pub fn add_own(&mut self, context: &Context, event: Event<'_>) {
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
                add_spans(
                    parts.queue(submission),
                    &mut self.pass_names,
                    context,
                    submission,
                );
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

fn add_spans(
    queue: &mut QueueTree,
    pass_names: &mut PassNames,
    context: &Context,
    submission: &Submission,
) {
    let mut depths = Nesting::<usize>::default();
    for (index, span) in submission.spans.iter().enumerate() {
        let depth = depths.around(index, span).copied().unwrap_or(0);
        depths.enter(index, span, depth + 1);
        let mut siblings = if span.lane == Lane::Main {
            &mut queue.spans
        } else {
            &mut queue.crossing
        };
        for _ in 0..depth {
            siblings = &mut siblings
                .last_mut()
                .expect("its scope came before it")
                .children;
        }
        siblings.push(node(
            pass_names.of_span(context, submission, index),
            context,
            submission,
            span,
        ));
    }
}

fn node(name: &str, context: &Context, submission: &Submission, span: &Span) -> Node {
    let pipeline = context.pipeline(submission.device, span.pipeline);
    // Collecting would sort them in a list of its own first.
    let mut statistics = BTreeMap::new();
    statistics.extend(
        submission
            .statistics(span)
            .into_iter()
            .flat_map(|it| it.iter()),
    );
    Node {
        commands: (!span.category.is_scope()).then_some(span.count.into()),
        draws: (span.held != span.count).then_some(span.held.into()),
        pipeline: pipeline.map(|pipeline| pipeline.name_or_id().into()),
        pipeline_id: pipeline.map(|pipeline| pipeline.id.clone()),
        title: context
            .title(submission.device, span.pipeline)
            .map(Into::into),
        statistics,
        ..Node::new(name, span.category.key(), span.time)
    }
}

fn call_node(call: &CpuSpan, created: Option<&Vec<Created>>, context: &Context) -> Node {
    let mut node = Node::new(call.activity.key(), "cpu", Ok(call.time()));
    if let Some(created) = created.filter(|_| call.activity == CpuActivity::CreatePipelines) {
        let titles = created.iter().map(|it| context.title_of_created(it));
        node.title = Some(first_few(titles));
        let hits: Option<Vec<bool>> = created.iter().map(|it| it.cache_hit).collect();
        node.cache_hit = hits.map(|hits| !hits.contains(&false));
    }
    node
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

    pub fn add(&mut self, event: Event<'_>) {
        match event {
            Event::Cpu(span) => self
                .during(span.time())
                .for_each(|(_, parts)| parts.add_call(span)),
            Event::Watch(watch) => {
                for (_, parts) in self
                    .during(watch.time)
                    .filter(|(_, it)| it.watches.len() < MOST_WATCHES)
                {
                    parts.watches.push(watch.clone());
                }
            }
            Event::Creation(creation) => {
                for (_, parts) in self.during(creation.time()) {
                    let call = (creation.thread, creation.start_ns);
                    parts.created.insert(call, creation.pipelines.clone());
                }
            }
            Event::Submission(submission) => {
                let Some(time) = submission.busy_intervals().reduce(Interval::hull) else {
                    return;
                };
                let others = self
                    .during(time)
                    .filter(|&(frame, _)| frame != submission.batch.frame);
                for (_, parts) in others {
                    parts.add_other_batch(submission, time);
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
                let nodes = [
                    &mut queue.spans,
                    &mut queue.crossing,
                    &mut queue.other_frames,
                ]
                .into_iter()
                .flatten();
                for node in nodes {
                    node.count_from(start_ns);
                }
            }
            let thread = |(id, mut calls): (u32, Vec<CpuSpan>)| {
                calls.sort_by_key(|call| (call.start_ns, std::cmp::Reverse(call.end_ns)));
                let mut spans =
                    Vec::from_iter(calls.iter().map(|call| {
                        call_node(call, parts.created.get(&(id, call.start_ns)), context)
                    }));
                for node in spans.iter_mut() {
                    node.count_from(start_ns);
                }
                ThreadTree {
                    id,
                    name: context.thread_name(id).into(),
                    spans,
                }
            };
            let mut thread_states = states::of(&parts.watches, context, |id| {
                parts.threads.contains_key(&id)
            });
            for node in thread_states.iter_mut().flat_map(|it| &mut it.spans) {
                node.count_from(start_ns);
            }
            let threads = parts.threads.into_iter().map(thread).collect();
            FrameTree {
                frame,
                start_ns,
                interval_ns: parts.time.map(Interval::duration_ns),
                queues,
                threads,
                thread_states,
            }
        };
        self.frames.into_iter().map(tree).collect()
    }
}
