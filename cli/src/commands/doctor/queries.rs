//! What a driver does with queries, as measured without the layer.

use crate::output::text::duration;
use anyhow::Result;
use serde::Serialize;
use tickline_shaders::overlap::DISPATCHES;
use tickline_shaders::query_behaviour::Measurements;

/// Dispatches count as overlapping if barriers between them make them this many times slower.
const LEAST_OVERLAP: f64 = 1.5;
/// At this cost, reading the timestamps of a frame of 10,000 draws takes 5 ms.
const SLOW_HOST_READ_NS: f64 = 500.0;

/// A figure is `None` where the device cannot give it.
#[derive(Default, Serialize)]
pub struct QueryFindings {
    /// Whether `vkGetQueryPoolResults` waits for unrelated work, even when it is not asked to wait.
    host_read_blocks: Option<bool>,
    /// What that call takes for each timestamp.
    host_read_ns: Option<f64>,
    /// The time of independent dispatches with a barrier after each, over their time with nothing.
    overlap_ratio: Option<f64>,
    /// Their time with a timestamp after each, over their time with nothing.
    timed_overlap_ratio: Option<f64>,
    /// `None` also where the dispatches do not overlap in the first place.
    timestamps_prevent_overlap: Option<bool>,
}

impl QueryFindings {
    pub fn measure(device: usize) -> Result<Self> {
        let measured = super::measure_apart("query-behaviour", device)?;
        Ok(measured.map(Self::of).unwrap_or_default())
    }

    fn of(measured: Measurements) -> Self {
        let times = measured.dispatch_ticks.filter(|it| it.alone > 0);
        let with_barriers = times.map(|it| it.with_barriers as f64 / it.alone as f64);
        let with_timestamps = times.map(|it| it.with_timestamps as f64 / it.alone as f64);
        let overlapping = with_barriers.filter(|&ratio| ratio >= LEAST_OVERLAP);
        Self {
            host_read_blocks: measured.host_read_blocks,
            host_read_ns: measured.host_read_ns,
            overlap_ratio: with_barriers,
            timed_overlap_ratio: with_timestamps,
            timestamps_prevent_overlap: (overlapping.zip(with_timestamps))
                .map(|(serial, timed)| timed > serial.midpoint(1.0)),
        }
    }

    pub fn describe_overlap(&self) -> Option<String> {
        let timed = self.timed_overlap_ratio?;
        let dispatches = format!("{DISPATCHES} independent dispatches");
        Some(match self.timestamps_prevent_overlap {
            None => format!("{dispatches} do not overlap here, so timestamps take none away"),
            Some(false) => format!(
                "kept: {dispatches} take {timed:.1} times as long with a timestamp after each"
            ),
            Some(true) => format!(
                "LOST: {dispatches} take {timed:.1} times as long with a timestamp after each. \
                 An estimated overhead leaves that out; --every 4 measures it"
            ),
        })
    }

    /// `is_copied` says that the layer has the GPU copy its results on this device.
    pub fn describe_reading(&self, is_copied: bool) -> Option<String> {
        let slow = self.host_read_ns.filter(|&ns| ns >= SLOW_HOST_READ_NS);
        let slow = slow.map(|ns| format!("a host read takes {} a timestamp", duration(ns as u64)));
        Some(match (self.host_read_blocks?, slow, is_copied) {
            (true, _, true) => "a host read blocks, so the GPU copies the results".into(),
            (true, _, false) => {
                "a host read BLOCKS, which may hold up the program: use --readback copy".into()
            }
            (false, Some(slow), true) => format!("{slow}, so the GPU copies the results"),
            (false, Some(slow), false) => format!("{slow}, which is SLOW: use --readback copy"),
            (false, None, true) => {
                "a host read does not block, but the GPU has to copy the results here".into()
            }
            (false, None, false) => {
                "a host read does not block, so the GPU is asked for nothing but the queries".into()
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tickline_shaders::query_behaviour::DispatchTicks;

    #[test]
    fn overlap_is_lost_only_where_there_was_some() {
        let is_lost = |alone, with_timestamps, with_barriers| {
            let measured = Measurements {
                dispatch_ticks: Some(DispatchTicks {
                    alone,
                    with_timestamps,
                    with_barriers,
                }),
                ..Measurements::default()
            };
            QueryFindings::of(measured).timestamps_prevent_overlap
        };
        assert_eq!(is_lost(100, 1550, 1600), Some(true));
        assert_eq!(is_lost(100, 130, 1600), Some(false));
        assert_eq!(is_lost(1500, 1700, 1600), None);
        assert_eq!(is_lost(0, 0, 0), None);
    }
}
