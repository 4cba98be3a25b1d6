//! Turns the watches around a frame into a row of states for each thread that did anything.

use super::{Node, ThreadTree};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tickline_capture::model::{ThreadState, ThreadTime, Watch};
use tickline_capture::read::{Context, heaviest_chain};

const MOST_THREADS: usize = 12;

/// `leads` says whether a thread made calls in the frame, which keeps it even if it did little.
pub fn of(
    watches: &[Watch],
    context: &Context,
    leads: impl Fn(u32) -> bool,
) -> Vec<ThreadTree<'static>> {
    let mut threads = BTreeMap::<u32, (u64, Vec<Node<'_>>)>::new();
    for watch in watches {
        let mut add = |time: &ThreadTime, state: ThreadState, name: String, category| {
            let chain = heaviest_chain(context, watch.stacks_of(time.thread, state));
            let node = Node {
                stack: chain.map_or(Vec::new(), |it| it.functions),
                ..Node::new(name, category, Ok(watch.time))
            };
            let (weight_ns, nodes) = threads.entry(time.thread).or_default();
            *weight_ns = weight_ns.saturating_add(if state == ThreadState::Events {
                0
            } else {
                time.times[state]
            });
            append(nodes, node);
        };
        for (time, state) in watch.notable_states() {
            let holder = time.lock_holder.filter(|_| state == ThreadState::Lock);
            let holder = holder.map_or(String::new(), |id| {
                format!(", held by {} {id}", context.thread_name(id))
            });
            add(time, state, format!("{}{holder}", state.key()), "thread");
        }
        for time in watch.busy_threads() {
            add(
                time,
                ThreadState::Running,
                time.times.in_words(),
                "thread.usual",
            );
        }
    }
    let mut threads = Vec::from_iter(
        threads
            .into_iter()
            .filter(|(id, (weight_ns, _))| leads(*id) || *weight_ns > 0),
    );
    threads.sort_by_key(|&(id, (weight_ns, _))| Reverse((leads(id), weight_ns)));
    let tree = |(id, (_, spans))| ThreadTree {
        id,
        name: context.thread_name(id).into(),
        spans,
    };
    threads.into_iter().take(MOST_THREADS).map(tree).collect()
}

/// A stall is watched many times, and is one span for as long as nothing changes.
fn append<'a>(nodes: &mut Vec<Node<'a>>, node: Node<'a>) {
    let end = |node: &Node<'_>| Some(node.at_ns?.saturating_add_unsigned(node.duration_ns?));
    match nodes.last_mut() {
        Some(last)
            if (&last.name, &last.stack, end(last)) == (&node.name, &node.stack, node.at_ns) =>
        {
            last.absorb(&node)
        }
        _ => nodes.push(node),
    }
}
