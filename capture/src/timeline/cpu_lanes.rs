//! Keeps a thread's spans nested.
//!
//! Calls nest by nature, but a thread may alternate between two command buffers, or end one that
//! another thread began. A span that would cross an earlier one goes to the next lane.

use crate::model::Interval;
use std::collections::VecDeque;

const REMEMBERED_SPANS: usize = 256;

#[derive(Default)]
pub struct CpuLanes {
    lanes: Vec<CpuLane>,
}

#[derive(Default)]
struct CpuLane {
    /// The outermost spans so far, in order.
    outermost: VecDeque<Interval>,
    /// The end of the latest span that is no longer remembered.
    forgotten_until_ns: u64,
}

impl CpuLanes {
    /// Spans must come in the order of their ends.
    pub fn assign(&mut self, span: Interval) -> usize {
        self.lanes
            .iter_mut()
            .position(|lane| lane.take(span))
            .unwrap_or_else(|| {
                self.lanes.push(CpuLane {
                    outermost: [span].into(),
                    forgotten_until_ns: 0,
                });
                self.lanes.len() - 1
            })
    }
}

impl CpuLane {
    fn take(&mut self, span: Interval) -> bool {
        let enclosed_from = self
            .outermost
            .partition_point(|earlier| earlier.start_ns <= span.start_ns);
        let busy_until_ns = enclosed_from
            .checked_sub(1)
            .map_or(self.forgotten_until_ns, |at| self.outermost[at].end_ns);
        if span.start_ns < busy_until_ns {
            return false;
        }
        self.outermost.truncate(enclosed_from);
        self.outermost.push_back(span);
        if self.outermost.len() > REMEMBERED_SPANS {
            self.forgotten_until_ns = self.outermost.pop_front().map_or(0, |oldest| oldest.end_ns);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_crossing_spans_leave_the_first_lane() {
        let mut lanes = CpuLanes::default();
        let spans = [
            (12, 14),
            (10, 20),
            (15, 30),
            (20, 31),
            (5, 40),
            (25, 41),
            (41, 42),
        ];
        let assigned = spans.map(|(start_ns, end_ns)| lanes.assign(Interval { start_ns, end_ns }));
        assert_eq!(assigned, [0, 0, 1, 0, 0, 2, 0]);
    }
}
