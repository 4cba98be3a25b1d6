//! What stays of the changes to memory, and the report that is made of it.

use super::groups::Group;
use super::series::Series;
use crate::FrameRange;
use crate::report::{HeapReport, Place, ResourceReport, heap_in_words};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tickline_capture::model::Device;
use tickline_capture::read::Context;

const MOST_REPORTED: usize = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct MemoryHistory {
    /// These go by the device and the heap.
    pub heaps: BTreeMap<(u32, u32), HeapHistory>,
    pub groups: Vec<Group>,
    /// This goes by the device.
    pub own_bytes: BTreeMap<u32, u64>,
    /// There is at most one for each pair of heaps.
    pub fallbacks: Vec<Fallback>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HeapHistory {
    pub allocated: Series<1024>,
    /// Its count is that of the resources.
    pub bound: Series<1024>,
    pub imported: Series<64>,
    pub budget: Series<256>,
    pub usage: Series<256>,
    /// This is the first time that it stayed full beyond a frame.
    pub full: Option<Full>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Full {
    pub from: u64,
    pub until: Option<u64>,
    /// These are of when it was furthest over.
    pub used_bytes: u64,
    pub limit_bytes: u64,
}

/// The driver refused allocations in one heap, and the program then made them in another.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Fallback {
    pub device: u32,
    pub heaps: [u32; 2],
    /// This is of the first.
    pub frame: u64,
    pub count: u64,
    pub bytes: u64,
}

/// One heap for the page. Each step is a frame, and the bytes from then on.
#[derive(Clone, Serialize)]
pub struct HeapChart {
    name: String,
    allocated: Vec<[u64; 2]>,
    bound: Vec<[u64; 2]>,
    budget: Vec<[u64; 2]>,
}

fn place_of(device: &Device, heap: u32) -> Option<Place> {
    Some(
        match (
            device.has_own_memory(),
            device.heaps.get(heap as usize)?.device_local,
        ) {
            (false, _) => Place::Shared,
            (true, true) => Place::Video,
            (true, false) => Place::System,
        },
    )
}

impl MemoryHistory {
    pub fn place(context: &Context, device: u32, heap: u32) -> Option<Place> {
        place_of(context.devices.get(&device)?, heap)
    }

    /// Reads "heap 1 (system memory)", and names the device if several have memory.
    pub fn heap_title(&self, context: &Context, device: u32, heap: u32) -> String {
        let title = heap_in_words(
            heap,
            Self::place(context, device, heap).unwrap_or(Place::Shared),
        );
        if self.heaps.keys().all(|it| it.0 == device) {
            title
        } else {
            format!("{title} of device {device}")
        }
    }

    /// `peaks` has the most that was allocated in each, which every format knows to the byte.
    pub fn heap_reports(
        &self,
        context: &Context,
        peaks: &BTreeMap<(u32, u32), u64>,
        range: Option<FrameRange>,
    ) -> Vec<HeapReport> {
        let of_device = |device: &Device| {
            let is_followed = !device.memory_types.is_empty();
            Vec::from_iter((0..).zip(&device.heaps).filter_map(|(heap, described)| {
                let history = self.heaps.get(&(device.id, heap));
                let peak = |pick: &dyn Fn(&HeapHistory) -> Option<super::Level>| {
                    history.and_then(pick).map(|it| it.bytes)
                };
                let or_none = |bytes: Option<u64>| is_followed.then_some(bytes.unwrap_or(0));
                Some(HeapReport {
                    device: device.id,
                    heap,
                    place: place_of(device, heap)?,
                    size_bytes: described.bytes,
                    allocated_bytes: peaks.get(&(device.id, heap)).copied().unwrap_or(0),
                    bound_bytes: or_none(peak(&|it| it.bound.peak(range))),
                    imported_bytes: or_none(peak(&|it| it.imported.peak(range))),
                    budget_bytes: peak(&|it| it.budget.levels(range).min()),
                    usage_bytes: peak(&|it| it.usage.peak(range)),
                })
            }))
        };
        context.devices.values().flat_map(of_device).collect()
    }

    pub fn resource_reports(
        &self,
        context: &Context,
        range: Option<FrameRange>,
    ) -> Vec<ResourceReport> {
        let mut peaks = Vec::from_iter(
            self.groups
                .iter()
                .filter_map(|it| Some((it.series.peak(range).filter(|it| it.count > 0)?, it))),
        );
        // A sparse resource may be far larger than any memory.
        peaks.sort_by_key(|(peak, group)| (group.heap.is_none(), Reverse(peak.bytes)));
        let report = |(peak, group): (super::Level, &Group)| ResourceReport {
            name: group.title(),
            kind: group.kind,
            bytes: peak.bytes,
            count: peak.count,
            device: group.device,
            heap: group.heap,
            place: group
                .heap
                .and_then(|heap| Self::place(context, group.device, heap)),
            memory_type: group.memory_type,
            usage: group.usage.clone(),
            format: group.format.clone(),
            is_aliased: group.is_aliased,
            is_imported: group.is_imported,
            first_frame: group.first_frame,
            last_frame: group
                .last_frame
                .filter(|_| group.series.latest().count == 0),
        };
        peaks.into_iter().take(MOST_REPORTED).map(report).collect()
    }

    pub fn charts(&self, heaps: &[HeapReport]) -> Vec<HeapChart> {
        let chart = |heap: &HeapReport| {
            let history = self
                .heaps
                .get(&(heap.device, heap.heap))
                .filter(|_| heap.allocated_bytes > 0)?;
            Some(HeapChart {
                name: heap_in_words(heap.heap, heap.place),
                allocated: history.allocated.steps(),
                bound: history.bound.steps(),
                budget: history.budget.steps(),
            })
        };
        heaps.iter().filter_map(chart).collect()
    }
}
