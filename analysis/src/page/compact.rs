//! A frame's tree as an offline page holds it. `source.js` makes the tree of it again.
//!
//! Most of a tree's JSON is the same few keys and names, and writing and compressing those took longer than reading
//! the capture. So the spans of the queues become rows of numbers, which refer to a list of their kinds.

use crate::frame_tree::{FrameTree, Node};
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use tickline_capture::model::{Counter, CounterSet};

pub fn pack(mut tree: FrameTree<'_>) -> String {
    let spans = Vec::from_iter(
        tree.queues
            .iter_mut()
            .map(|queue| std::mem::take(&mut queue.spans)),
    );
    let mut kinds = Kinds::default();
    let rows = Vec::from_iter(spans.iter().map(|nodes| rows_of(nodes, 0, &mut kinds)));
    super::pack(&(tree, kinds.list, rows))
}

/// This is a name, a category, a title, a pipeline's id, and which statistics the span has.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
struct Kind<'a>(
    &'a str,
    &'a str,
    Option<&'a str>,
    Option<&'a str>,
    #[serde(serialize_with = "counter_names")] u16,
);

fn counter_names<S: Serializer>(set: &u16, serializer: S) -> Result<S::Ok, S::Error> {
    let bits = CounterSet(*set).bits();
    serializer.collect_seq(bits.filter_map(|bit| Counter::from_code(bit as u8)))
}

#[derive(Default)]
struct Kinds<'a> {
    list: Vec<Kind<'a>>,
    indices: FxHashMap<Kind<'a>, usize>,
    /// Draws come in runs of one kind.
    latest: usize,
}

impl<'a> Kinds<'a> {
    fn index_of(&mut self, node: &'a Node<'_>) -> usize {
        let kind = Kind(
            &node.name,
            node.category,
            node.title.as_deref(),
            node.pipeline_id,
            node.statistics.statistics().set.0,
        );
        if self.list.get(self.latest) != Some(&kind) {
            self.latest = *self.indices.entry(kind).or_insert_with(|| {
                self.list.push(kind);
                self.list.len() - 1
            });
        }
        self.latest
    }
}

/// This is a span's kind, the gap before it, its duration, commands, draws and statistics, and the spans inside it.
#[derive(Serialize)]
struct Row<'a>(
    usize,
    Option<i64>,
    Option<u64>,
    Option<u64>,
    Option<u64>,
    &'a [u64],
    Vec<Row<'a>>,
);

/// A gap counts from the end of the timed span before, or from `start_ns`. Most are 0.
fn rows_of<'a>(nodes: &'a [Node<'_>], start_ns: i64, kinds: &mut Kinds<'a>) -> Vec<Row<'a>> {
    let mut end_ns = start_ns;
    let row = |node: &'a Node<'_>| {
        let gap_ns = node.at_ns.map(|ns| ns.wrapping_sub(end_ns));
        let at_ns = node.at_ns.unwrap_or(end_ns);
        end_ns = at_ns.wrapping_add_unsigned(node.duration_ns.unwrap_or(0));
        Row(
            kinds.index_of(node),
            gap_ns,
            node.duration_ns,
            node.commands,
            node.draws,
            node.statistics.statistics().values,
            rows_of(&node.children, at_ns, kinds),
        )
    };
    nodes.iter().map(row).collect()
}
