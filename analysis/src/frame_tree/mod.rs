//! Single frames as trees of spans. The field names are those of `frame` in `tickline report
//! --json`.

mod builder;
mod states;

pub(crate) use builder::TreeBuilder;

use serde::Serialize;
use std::collections::BTreeMap;
use tickline_capture::model::{Category, Counter, Interval, Reason};

#[derive(Clone, Debug, Serialize)]
pub struct FrameTree {
    pub frame: u64,
    /// When it began on the CPU. Every time in the tree counts from here.
    pub start_ns: u64,
    pub interval_ns: Option<u64>,
    pub queues: Vec<QueueTree>,
    /// What ran from the frame's start until it and its GPU work had both ended.
    pub threads: Vec<ThreadTree>,
    /// This is what the threads were doing in that time, as far as they were watched.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub thread_states: Vec<ThreadTree>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pipeline_id: Option<String>,
    /// This is the title of its pipeline, or the titles of those that a call created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// This is how many draws its commands hold, where one is a multi-draw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draws: Option<u64>,
    /// Whether all the pipelines that a call created were in the program's cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_hit: Option<bool>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub statistics: BTreeMap<Counter, u64>,
    /// For a thread's state, this is where it mostly was, from the innermost function on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<String>,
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
        self.title.as_ref().unwrap_or(&self.name)
    }

    /// With all that is inside it.
    pub fn size(&self) -> usize {
        1 + self.children.iter().map(Self::size).sum::<usize>()
    }

    /// Makes it stand for another command too.
    pub fn absorb(&mut self, other: &Self) {
        if (&self.name, &self.title) != (&other.name, &other.title) {
            self.name = "several commands".into();
            (self.pipeline, self.pipeline_id, self.title) = (None, None, None);
        }
        if self.draws.or(other.draws).is_some() {
            let draws = |node: &Self| match node.draws {
                None if node.category != Category::Draw.key() => 0,
                draws => draws.or(node.commands).unwrap_or(0),
            };
            self.draws = Some(draws(self) + draws(other));
        }
        self.commands = self
            .commands
            .zip(other.commands)
            .map(|(own, theirs)| own + theirs);
        self.duration_ns = self
            .duration_ns
            .zip(other.duration_ns)
            .map(|(own, theirs)| own.saturating_add(theirs));
        for (&counter, &value) in &other.statistics {
            let sum = self.statistics.entry(counter).or_default();
            *sum = sum.saturating_add(value);
        }
    }

    fn count_from(&mut self, start_ns: u64) {
        self.at_ns = self.at_ns.map(|ns| ns.wrapping_sub(start_ns as i64));
        for child in self.children.iter_mut() {
            child.count_from(start_ns);
        }
    }
}

impl FrameTree {
    /// Joins runs of neighbouring commands, shortest first, until about `most` spans are left.
    /// Scopes all stay.
    pub fn fold(&mut self, most: usize) {
        let size = |tree: &Self| {
            tree.queues
                .iter()
                .flat_map(|queue| &queue.spans)
                .map(Node::size)
                .sum::<usize>()
        };
        let total_ns = self
            .queues
            .iter()
            .flat_map(|queue| &queue.spans)
            .filter_map(|span| span.duration_ns);
        let total_ns = total_ns.fold(0, u64::saturating_add);
        if size(self) > most {
            for queue in self.queues.iter_mut() {
                fold(&mut queue.spans, 2 * (total_ns / most as u64));
            }
        }
    }
}

fn fold(nodes: &mut Vec<Node>, longest_ns: u64) {
    for node in nodes.iter_mut() {
        fold(&mut node.children, longest_ns);
    }
    nodes.dedup_by(|next, run| {
        let is_short = run
            .duration_ns
            .unwrap_or(0)
            .saturating_add(next.duration_ns.unwrap_or(0))
            <= longest_ns;
        let joins =
            run.commands.and(next.commands).is_some() && run.untimed == next.untimed && is_short;
        joins.then(|| run.absorb(next)).is_some()
    });
}
