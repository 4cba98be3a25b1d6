//! Follows each allocation and resource for as long as it is alive.

use super::coverage::Coverage;
use super::groups::{Groups, Home, kind_of};
use super::history::{Fallback, Full, HeapHistory, MemoryHistory};
use super::series::Level;
use crate::report::ResourceKind;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::ops::Range;
use tickline_capture::format::detail::{self, Decoded};
use tickline_capture::model::{
    Allocation, Backing, Device, MemoryChange, MemoryChanges, MemoryFact, Resource, StoredDetail,
};

/// A heap is at its budget from this share of it on.
const FULL_FROM: f64 = 0.98;
/// A program that falls back does so at once, and may ask for less.
const MOST_OBJECTS_BEFORE_FALLBACK: u64 = 8;
const MOST_USES: usize = 1 << 16;

#[derive(Default)]
pub struct Memory {
    devices: BTreeMap<u32, Alive>,
    heaps: BTreeMap<(u32, u32), HeapHistory>,
    groups: Groups,
    own_bytes: BTreeMap<u32, u64>,
    fallbacks: Vec<Fallback>,
    /// These are the descriptor sets that each pipeline has had since the latest changes, by their hashes.
    seen_sets: FxHashSet<(u32, u32, u64)>,
}

#[derive(Default)]
struct Alive {
    allocations: FxHashMap<u64, LiveAllocation>,
    resources: FxHashMap<u64, LiveResource>,
    /// A resource may be used in a chunk before it is described there. Each has its number and a pipeline's.
    uses: FxHashSet<(u64, u32)>,
    latest_frame: u64,
    refusal: Option<Allocation>,
    /// A restatement repeats the refusals up to this number.
    latest_refused: u64,
    /// For each heap, this is the frame of its latest allocation since its budget was sampled.
    grown_in: BTreeMap<u32, u64>,
}

struct LiveAllocation {
    allocation: Allocation,
    heap: u32,
    coverage: Coverage,
    bound: Level,
    fell_back: bool,
}

struct LiveResource {
    resource: Resource,
    kind: ResourceKind,
    home: Home,
    group: usize,
    frame: u64,
    is_aliased: bool,
}

impl LiveAllocation {
    fn range_of(&self, resource: &Resource, offset: u64) -> Range<u64> {
        offset
            ..offset
                .saturating_add(resource.bytes)
                .min(self.allocation.bytes)
    }
}

impl Memory {
    pub fn history(&self) -> MemoryHistory {
        let groups = self
            .groups
            .all
            .iter()
            .filter(|it| it.series.peak(None).is_some_and(|it| it.count > 0));
        MemoryHistory {
            heaps: self.heaps.clone(),
            groups: groups.cloned().collect(),
            own_bytes: self.own_bytes.clone(),
            fallbacks: self.fallbacks.clone(),
        }
    }

    /// Only what lies across the bus is of interest, so the caller passes nothing else.
    pub fn note_use(&mut self, device: u32, resource: u64, pipeline: u32) {
        let alive = self.devices.entry(device).or_default();
        match alive.resources.get(&resource) {
            Some(live) => self.groups.all[live.group].add_user(pipeline),
            None if alive.uses.len() < MOST_USES => drop(alive.uses.insert((resource, pipeline))),
            None => {}
        }
    }

    /// Takes a command's inputs, which the verbose level has.
    pub fn note_inputs(&mut self, device: &Device, pipeline: u32, inputs: &StoredDetail) {
        let Some(Decoded::Inputs { sets, .. }) = inputs.decoded() else {
            return;
        };
        for set in sets
            .iter()
            .filter_map(|it| inputs.descriptor_set(it.index?))
        {
            if self.seen_sets.len() >= MOST_USES {
                self.seen_sets.clear();
            }
            if !self
                .seen_sets
                .insert((device.id, pipeline, xxhash_rust::xxh3::xxh3_64(set)))
            {
                continue;
            }
            let (_, descriptors) = detail::decode_descriptor_set(set).unwrap_or_default();
            let resources = descriptors.iter().filter_map(|it| it.resource);
            for resource in
                resources.filter(|it| it.memory_type.is_some_and(|it| device.is_across_bus(it)))
            {
                self.note_use(device.id, resource.number, pipeline);
            }
        }
    }

    pub fn add(&mut self, device: &Device, news: &MemoryChanges) {
        let mut alive = self.devices.remove(&device.id).unwrap_or_default();
        let mut follower = Follower {
            device,
            alive: &mut alive,
            memory: self,
        };
        if news.is_restatement {
            follower.remove_unmentioned(&news.changes);
        }
        for (frame, change) in &news.changes {
            follower.apply(*frame, change);
        }
        let uses = std::mem::take(&mut alive.uses);
        for (live, pipeline) in uses
            .into_iter()
            .filter_map(|(number, pipeline)| Some((alive.resources.get(&number)?, pipeline)))
        {
            self.groups.all[live.group].add_user(pipeline);
        }
        self.devices.insert(device.id, alive);
    }
}

/// Applies one device's changes. A restatement repeats some, which then do nothing.
struct Follower<'a> {
    device: &'a Device,
    alive: &'a mut Alive,
    memory: &'a mut Memory,
}

impl Follower<'_> {
    fn heap(&mut self, heap: u32) -> &mut HeapHistory {
        self.memory.heaps.entry((self.device.id, heap)).or_default()
    }

    fn remove_unmentioned(&mut self, changes: &[(u64, MemoryChange)]) {
        let mentioned =
            FxHashSet::from_iter(changes.iter().filter_map(|(_, change)| match change {
                MemoryChange::Allocated(it) => Some(it.number),
                MemoryChange::Made(it) => Some(it.number),
                _ => None,
            }));
        let known = self
            .alive
            .resources
            .keys()
            .chain(self.alive.allocations.keys());
        // They went at some time since the latest change, and going first keeps any false peak away.
        for number in Vec::from_iter(known.copied().filter(|it| !mentioned.contains(it))) {
            self.remove(self.alive.latest_frame, number);
        }
    }

    fn apply(&mut self, frame: u64, change: &MemoryChange) -> Option<()> {
        self.alive.latest_frame = self.alive.latest_frame.max(frame);
        match *change {
            MemoryChange::Allocated(allocation)
                if !self.alive.allocations.contains_key(&allocation.number) =>
            {
                self.allocate(frame, allocation)?
            }
            MemoryChange::Refused(refused) if refused.number > self.alive.latest_refused => {
                self.alive.latest_refused = refused.number;
                self.alive.refusal = Some(refused);
            }
            MemoryChange::Made(resource) => self.make(frame, resource, kind_of(&resource))?,
            MemoryChange::Named { number, ref name } => self.rename(number, name)?,
            MemoryChange::Noted { number, fact } => self.note(frame, number, fact)?,
            MemoryChange::Gone { number } => self.remove(frame, number),
            MemoryChange::Budget {
                heap,
                budget,
                usage,
            } if (heap as usize) < self.device.heaps.len() => {
                self.heap(heap).budget.set(frame, Level::of(budget));
                self.heap(heap).usage.set(frame, Level::of(usage));
                // A sample comes some time after the allocation that has filled the heap.
                let from = self.alive.grown_in.remove(&heap).unwrap_or(frame);
                self.judge_fullness(from, heap, usage);
            }
            MemoryChange::Own { bytes } => {
                let own = self.memory.own_bytes.entry(self.device.id).or_default();
                *own = bytes.max(*own);
            }
            _ => {}
        }
        Some(())
    }

    fn allocate(&mut self, frame: u64, allocation: Allocation) -> Option<()> {
        let heap = self.device.memory_type(allocation.memory_type)?.heap;
        let fell_back = self.note_fallback(frame, allocation, heap).is_some();
        self.alive.allocations.insert(
            allocation.number,
            LiveAllocation {
                allocation,
                heap,
                coverage: Coverage::default(),
                bound: Level::default(),
                fell_back,
            },
        );
        if allocation.is_imported {
            self.heap(heap)
                .imported
                .add(frame, Level::of(allocation.bytes));
        } else {
            self.heap(heap)
                .allocated
                .add(frame, Level::of(allocation.bytes));
            self.alive.grown_in.insert(heap, frame);
            if self.heap(heap).full.is_none_or(|it| it.until.is_some()) {
                self.judge_fullness(frame, heap, 0);
            }
        }
        Some(())
    }

    fn note_fallback(&mut self, frame: u64, allocation: Allocation, heap: u32) -> Option<()> {
        let refused = self.alive.refusal.take()?;
        let heaps = [self.device.memory_type(refused.memory_type)?.heap, heap];
        let is_at_once =
            allocation.number.checked_sub(refused.number)? <= MOST_OBJECTS_BEFORE_FALLBACK;
        (is_at_once && heaps[0] != heap && allocation.bytes >= refused.bytes / 8).then_some(())?;
        let device = self.device.id;
        match self
            .memory
            .fallbacks
            .iter_mut()
            .find(|it| (it.device, it.heaps) == (device, heaps))
        {
            Some(known) => {
                (known.count, known.bytes) = (
                    known.count + 1,
                    known.bytes.saturating_add(allocation.bytes),
                )
            }
            None => self.memory.fallbacks.push(Fallback {
                device,
                heaps,
                frame,
                count: 1,
                bytes: allocation.bytes,
            }),
        }
        Some(())
    }

    /// `usage` is the driver's figure if it has just given one. Without a budget, the limit is the heap's size.
    fn judge_fullness(&mut self, frame: u64, heap: u32, usage: u64) {
        let size = self
            .device
            .heaps
            .get(heap as usize)
            .map_or(0, |it| it.bytes);
        let history = self.heap(heap);
        let limit_bytes = Some(history.budget.latest().bytes)
            .filter(|&it| it > 0)
            .unwrap_or(size);
        let used_bytes = usage.max(history.allocated.latest().bytes);
        let is_full = limit_bytes > 0 && used_bytes as f64 >= FULL_FROM * limit_bytes as f64;
        let now = Full {
            from: frame,
            until: None,
            used_bytes,
            limit_bytes,
        };
        match &mut history.full {
            None => history.full = is_full.then_some(now),
            Some(full) if full.until.is_some() => {}
            Some(full) if is_full => {
                if used_bytes.saturating_sub(limit_bytes)
                    > full.used_bytes.saturating_sub(full.limit_bytes)
                {
                    *full = Full {
                        from: full.from,
                        ..now
                    };
                }
            }
            // What comes and goes within one frame, such as staging, leaves the frames alone.
            Some(full) if frame <= full.from => history.full = None,
            Some(full) => full.until = Some(frame),
        }
    }

    fn make(&mut self, frame: u64, resource: Resource, kind: ResourceKind) -> Option<()> {
        (!self.alive.resources.contains_key(&resource.number)).then_some(())?;
        let mut home = Home {
            device: self.device.id,
            heap: None,
            memory_type: None,
        };
        let mut is_aliased = false;
        if let Backing::Memory { allocation, offset } = resource.backing {
            let live = self.alive.allocations.get_mut(&allocation)?;
            let range = live.range_of(&resource, offset);
            let covered = Level::of(live.coverage.add(range.clone()));
            is_aliased = covered.bytes < range.end.saturating_sub(range.start);
            (home.heap, home.memory_type) = (Some(live.heap), Some(live.allocation.memory_type));
            if !live.allocation.is_imported {
                live.bound = live.bound.plus(covered);
                let heap = live.heap;
                self.heap(heap).bound.add(frame, covered);
            }
        }
        let mut live = LiveResource {
            resource,
            kind,
            home,
            group: 0,
            frame,
            is_aliased,
        };
        self.join_group(&mut live, None);
        self.alive.resources.insert(resource.number, live);
        Some(())
    }

    fn join_group(&mut self, live: &mut LiveResource, name: Option<&str>) {
        live.group =
            self.memory
                .groups
                .find(live.home, live.kind, &live.resource, name, live.frame);
        let group = &mut self.memory.groups.all[live.group];
        group.series.add(live.frame, Level::of(live.resource.bytes));
        group.is_aliased |= live.is_aliased;
        if let Backing::Memory { allocation, .. } = live.resource.backing
            && let Some(allocation) = self.alive.allocations.get(&allocation)
        {
            group.is_imported |= allocation.allocation.is_imported;
            group.fell_back |= allocation.fell_back;
        }
    }

    /// Most programs name a resource once it is bound, and it must then leave no trace among the nameless.
    fn rename(&mut self, number: u64, name: &str) -> Option<()> {
        let live = self.alive.resources.get(&number)?;
        if self
            .memory
            .groups
            .find(live.home, live.kind, &live.resource, Some(name), live.frame)
            == live.group
        {
            return None;
        }
        let mut live = self.alive.resources.remove(&number)?;
        self.memory.groups.all[live.group]
            .series
            .retract(live.frame, Level::of(live.resource.bytes));
        self.join_group(&mut live, Some(name));
        self.alive.resources.insert(number, live);
        Some(())
    }

    fn note(&mut self, frame: u64, number: u64, fact: MemoryFact) -> Option<()> {
        if fact == MemoryFact::HoldsSparsePages {
            // Its pages are not followed one by one, so all of it counts as bound.
            let bytes = self.alive.allocations.get(&number)?.allocation.bytes;
            let pages = Resource {
                number,
                bytes,
                usage: 0,
                image: None,
                backing: Backing::Memory {
                    allocation: number,
                    offset: 0,
                },
            };
            return self.make(frame, pages, ResourceKind::SparsePages);
        }
        let group = &mut self.memory.groups.all[self.alive.resources.get(&number)?.group];
        group.is_in_descriptor |= fact == MemoryFact::InStorageDescriptor;
        group.is_staging |= fact == MemoryFact::CopiedAcrossBus;
        Some(())
    }

    fn remove(&mut self, frame: u64, number: u64) {
        if let Some(live) = self.alive.resources.remove(&number) {
            let group = &mut self.memory.groups.all[live.group];
            group.series.subtract(frame, Level::of(live.resource.bytes));
            group.last_frame = group.last_frame.max(Some(frame.max(live.frame)));
            if live
                .home
                .memory_type
                .is_some_and(|it| self.device.is_across_bus(it))
            {
                self.alive
                    .uses
                    .iter()
                    .filter(|it| it.0 == number)
                    .for_each(|it| group.add_user(it.1));
            }
            self.unbind(frame, &live.resource);
        }
        if let Some(LiveAllocation {
            allocation,
            heap,
            bound,
            ..
        }) = self.alive.allocations.remove(&number)
        {
            let history = self.heap(heap);
            history.bound.subtract(frame, bound);
            if allocation.is_imported {
                history
                    .imported
                    .subtract(frame, Level::of(allocation.bytes));
            } else {
                history
                    .allocated
                    .subtract(frame, Level::of(allocation.bytes));
                let usage = history
                    .usage
                    .latest()
                    .bytes
                    .saturating_sub(allocation.bytes);
                if history.full.is_some() {
                    self.judge_fullness(frame, heap, usage);
                }
            }
        }
    }

    /// Its memory may have been freed first.
    fn unbind(&mut self, frame: u64, resource: &Resource) {
        if let Backing::Memory { allocation, offset } = resource.backing
            && let Some(live) = self.alive.allocations.get_mut(&allocation)
        {
            let uncovered = Level::of(live.coverage.remove(live.range_of(resource, offset)));
            if !live.allocation.is_imported {
                live.bound = live.bound.minus(uncovered);
                let heap = live.heap;
                self.heap(heap).bound.subtract(frame, uncovered);
            }
        }
    }
}
