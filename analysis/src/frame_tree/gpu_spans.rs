//! Makes nodes of the spans of a frame's batches.

use super::{Node, QueueTree};
use crate::latest_pipeline::LatestPipeline;
use crate::nesting::Nesting;
use crate::passes::PassNames;
use std::borrow::Cow;
use tickline_capture::model::{Lane, Span, SpanName, Submission};
use tickline_capture::read::Context;

/// Returns how long a run of neighbouring commands may be, if those have to be joined for about `most` spans to be
/// left. Scopes all stay.
pub fn longest_run_ns(batches: &[Submission], most: usize) -> Option<u64> {
    let spans: usize = batches.iter().map(|it| it.spans.len()).sum();
    let busy = batches.iter().flat_map(Submission::busy_intervals);
    let busy_ns = busy.map(|it| it.duration_ns()).fold(0, u64::saturating_add);
    (spans > most).then(|| (busy_ns / most as u64).saturating_mul(2))
}

pub fn add<'a>(
    queue: &mut QueueTree<'a>,
    pass_names: &mut PassNames,
    context: &'a Context,
    submission: &Submission,
    longest_run_ns: Option<u64>,
) {
    let mut depths = Nesting::<usize>::default();
    let mut latest = LatestPipeline::new(context, submission);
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
        let name = match span.name {
            SpanName::Command(command) => Cow::from(context.command_name(command)),
            _ => pass_names
                .of_span(context, submission, index)
                .to_owned()
                .into(),
        };
        latest.move_to(span);
        let node = node(name, &latest, span);
        match siblings.last_mut().zip(longest_run_ns) {
            Some((run, longest_ns)) if joins(run, &node, longest_ns) => run.absorb(&node),
            _ => siblings.push(node),
        }
        // They are added in place, since they are the largest part of a node.
        if let Some((node, statistics)) = siblings.last_mut().zip(submission.statistics(span)) {
            node.statistics.add(statistics);
        }
    }
}

#[inline(always)]
fn node<'a>(name: Cow<'a, str>, latest: &LatestPipeline<'a>, span: &Span) -> Node<'a> {
    let mut node = Node::new(name, span.category.key(), span.time);
    node.commands = (!span.category.is_scope()).then_some(span.count.into());
    node.draws = (span.held != span.count).then_some(span.held.into());
    node.pipeline = latest.pipeline.map(|it| it.name_or_id());
    node.pipeline_id = latest.pipeline.map(|it| it.id.as_str());
    node.title = latest.title.map(Cow::from);
    node
}

fn joins(run: &Node<'_>, next: &Node<'_>, longest_ns: u64) -> bool {
    let [run_ns, next_ns] = [run, next].map(|it| it.duration_ns.unwrap_or(0));
    run.commands.and(next.commands).is_some()
        && run.untimed == next.untimed
        && run_ns.saturating_add(next_ns) <= longest_ns
}
