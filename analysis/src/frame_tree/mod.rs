//! Single frames as trees of spans. The field names are those of `frame` in `tickline report
//! --json`.

mod builder;
mod gpu_spans;
mod states;

pub use builder::Trees;
pub(crate) use builder::{Nearby, TreeBuilder};

use serde::{Serialize, Serializer};
use std::borrow::Cow;
use tickline_capture::model::{Category, CounterSums, Interval, Reason};

#[derive(Clone, Debug, Serialize)]
pub struct FrameTree<'a> {
    pub frame: u64,
    /// When it began on the CPU. Every time in the tree counts from here.
    pub start_ns: u64,
    pub interval_ns: Option<u64>,
    pub queues: Vec<QueueTree<'a>>,
    /// What ran from the frame's start until it and its GPU work had both ended.
    pub threads: Vec<ThreadTree<'a>>,
    /// This is what the threads were doing in that time, as far as they were watched.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub thread_states: Vec<ThreadTree<'a>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct QueueTree<'a> {
    pub device: u32,
    pub queue: u32,
    pub name: String,
    pub spans: Vec<Node<'a>>,
    /// Passes and labels that cross the edge of another scope, and so have no place in the tree.
    pub crossing: Vec<Node<'a>>,
    /// The batches of other frames that ran in that time.
    pub other_frames: Vec<Node<'a>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ThreadTree<'a> {
    pub id: u32,
    pub name: String,
    pub spans: Vec<Node<'a>>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Node<'a> {
    pub name: Cow<'a, str>,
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
    pub pipeline: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pipeline_id: Option<&'a str>,
    /// This is the title of its pipeline, or the titles of those that a call created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<Cow<'a, str>>,
    /// This is how many draws its commands hold, where one is a multi-draw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draws: Option<u64>,
    /// Whether all the pipelines that a call created were in the program's cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_hit: Option<bool>,
    #[serde(skip_serializing_if = "has_none", serialize_with = "by_name")]
    pub statistics: CounterSums,
    /// For a thread's state, this is where it mostly was, from the innermost function on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node<'a>>,
}

impl<'a> Node<'a> {
    #[inline]
    fn new(
        name: impl Into<Cow<'a, str>>,
        category: &'static str,
        time: Result<Interval, Reason>,
    ) -> Self {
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

    /// Makes it stand for another command too.
    #[inline]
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
        self.statistics.add(other.statistics.statistics());
    }

    fn count_from(&mut self, start_ns: u64) {
        self.at_ns = self.at_ns.map(|ns| ns.wrapping_sub(start_ns as i64));
        for child in self.children.iter_mut() {
            child.count_from(start_ns);
        }
    }
}

fn has_none(sums: &CounterSums) -> bool {
    sums.statistics().set.is_empty()
}

fn by_name<S: Serializer>(sums: &CounterSums, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(sums.statistics().iter())
}
