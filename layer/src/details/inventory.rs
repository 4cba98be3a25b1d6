//! The allocations, buffers and images that are alive on a device, and a log of how that has changed.
//!
//! The log is bounded. A capture that has missed a part of it, or that starts late, is told all that is
//! alive instead. So memory follows what is alive, and not what has ever been.

use super::targets::Image;
use crate::platform;
use ash::vk::{self, Handle};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::Arc;
use tickline_capture::model::{
    Allocation, Backing, MemoryChange, MemoryFact, MemoryType, MemoryUse, Resource,
};

/// The log may also be twice as long as the list of what is alive, which keeps restating cheap.
const LOGGED_CHANGES: usize = 1 << 14;
/// How many totals are kept until the next chunk is written. Each stands by itself, so older ones can go.
const KEPT_TOTALS: usize = 4096;
const KEPT_REFUSALS: usize = 64;

/// Handles of different types may be equal.
pub type Key = (vk::ObjectType, u64);

pub fn key<H: Handle>(handle: H) -> Key {
    (H::TYPE, handle.as_raw())
}

pub struct Item {
    /// Handles differ from run to run, and may be addresses, so a capture has this instead.
    pub number: u64,
    pub name: Option<Arc<str>>,
    pub memory_type: Option<u8>,
    pub bytes: u64,
    pub kind: Kind,
    /// A resource has none until it is bound, and no capture hears of it before.
    backing: Option<Backing>,
    frame: u64,
    /// This has a bit for each [`MemoryFact`].
    facts: u8,
    /// It is a large storage buffer across the bus, so it matters how it is used.
    is_watched: bool,
}

pub enum Kind {
    Allocation { is_imported: bool },
    Buffer { usage: u64 },
    Image(Box<Image>),
}

/// What has happened since the previous call of [`Inventory::take_news`].
pub struct News {
    /// This many changes have come before these.
    pub first: u64,
    pub changes: Vec<(u64, MemoryChange)>,
    pub totals: VecDeque<MemoryUse>,
}

pub struct Inventory {
    device: u32,
    memory_types: Vec<MemoryType>,
    has_own_memory: bool,
    items: FxHashMap<Key, Item>,
    made: u64,
    heap_bytes: Vec<u64>,
    totals: VecDeque<MemoryUse>,
    refusals: Vec<(u64, Allocation)>,
    /// These are the latest figures of the collector's, by their place in its list.
    samples: Vec<MemoryChange>,
    /// Nothing is logged until some capture has wanted to know.
    log: Option<Vec<(u64, MemoryChange)>>,
    changes: u64,
    /// How many watched buffers have not been seen in a descriptor yet.
    pub awaited_in_descriptors: usize,
}

impl Item {
    pub fn image(&self) -> Option<&Image> {
        match &self.kind {
            Kind::Image(image) => Some(image),
            _ => None,
        }
    }

    pub fn buffer_usage(&self) -> Option<u64> {
        match self.kind {
            Kind::Buffer { usage } => Some(usage),
            _ => None,
        }
    }

    /// Whether it would be news that this is true of it.
    pub fn awaits(&self, fact: MemoryFact) -> bool {
        (self.is_watched || fact == MemoryFact::HoldsSparsePages)
            && self.facts & 1 << fact as u8 == 0
    }

    /// Returns the change by which a capture comes to know of it.
    fn arrival(&self) -> Option<MemoryChange> {
        let Self { number, bytes, .. } = *self;
        let (usage, image) = match &self.kind {
            &Kind::Allocation { is_imported } => {
                return Some(MemoryChange::Allocated(Allocation {
                    number,
                    memory_type: self.memory_type?,
                    bytes,
                    is_imported,
                }));
            }
            &Kind::Buffer { usage } => (usage, None),
            Kind::Image(image) => (
                image.usage_asked_for.unwrap_or(image.usage).as_raw().into(),
                Some(image.shape()),
            ),
        };
        Some(MemoryChange::Made(Resource {
            number,
            bytes,
            usage,
            image,
            backing: self.backing?,
        }))
    }

    fn naming(&self) -> Option<MemoryChange> {
        Some(MemoryChange::Named {
            number: self.number,
            name: self.name.clone()?,
        })
    }

    fn is_told(&self) -> bool {
        self.backing.is_some() || matches!(self.kind, Kind::Allocation { .. })
    }
}

impl Inventory {
    pub fn new(device: &tickline_capture::model::Device) -> Self {
        Self {
            device: device.id,
            memory_types: device.memory_types.clone(),
            has_own_memory: device.has_own_memory(),
            items: FxHashMap::default(),
            made: 0,
            heap_bytes: vec![0; device.heaps.len()],
            totals: VecDeque::new(),
            refusals: Vec::new(),
            samples: Vec::new(),
            log: None,
            changes: 0,
            awaited_in_descriptors: 0,
        }
    }

    pub fn get(&self, key: Key) -> Option<&Item> {
        self.items.get(&key)
    }

    pub fn next_number(&mut self) -> u64 {
        self.made += 1;
        self.made
    }

    pub fn is_across_bus(&self, memory_type: u8) -> bool {
        self.has_own_memory && !self.memory_types[usize::from(memory_type)].device_local
    }

    pub fn heap_bytes(&self) -> &[u64] {
        &self.heap_bytes
    }

    fn log(&mut self, frame: u64, changes: impl IntoIterator<Item = MemoryChange>) {
        let Some(log) = &mut self.log else { return };
        for change in changes {
            if log.len() >= LOGGED_CHANGES.max(2 * self.items.len()) {
                log.clear();
            }
            log.push((frame, change));
            self.changes += 1;
        }
    }

    /// An allocation comes with its type. A resource has a backing from the start if it is never bound.
    pub fn add(
        &mut self,
        frame: u64,
        key: Key,
        kind: Kind,
        bytes: u64,
        memory_type: Option<u8>,
        backing: Option<Backing>,
    ) {
        let item = Item {
            number: self.next_number(),
            name: None,
            memory_type,
            bytes,
            kind,
            backing,
            frame,
            facts: 0,
            is_watched: false,
        };
        self.change_total(&item, u64::saturating_add);
        self.log(frame, item.arrival());
        self.items.insert(key, item);
    }

    pub fn refuse(&mut self, frame: u64, memory_type: u8, bytes: u64) {
        let refused = Allocation {
            number: self.next_number(),
            memory_type,
            bytes,
            is_imported: false,
        };
        if self.refusals.len() < KEPT_REFUSALS {
            self.refusals.push((frame, refused));
        }
        self.log(frame, [MemoryChange::Refused(refused)]);
    }

    /// An image with a binding for each plane goes by its first.
    pub fn bind(
        &mut self,
        frame: u64,
        resource: Key,
        memory: vk::DeviceMemory,
        offset: u64,
    ) -> Option<()> {
        let allocation = self.items.get(&key(memory))?;
        let (backing, memory_type) = (
            Backing::Memory {
                allocation: allocation.number,
                offset,
            },
            allocation.memory_type?,
        );
        let is_across_bus = self.is_across_bus(memory_type);
        let item = self
            .items
            .get_mut(&resource)
            .filter(|it| it.backing.is_none())?;
        (item.frame, item.backing, item.memory_type) = (frame, Some(backing), Some(memory_type));
        let arrival = item.arrival();
        item.is_watched = is_across_bus
            && matches!(&arrival, Some(MemoryChange::Made(it)) if it.is_large_storage_buffer());
        self.awaited_in_descriptors += usize::from(item.is_watched);
        let naming = item.naming();
        self.log(frame, arrival.into_iter().chain(naming));
        Some(())
    }

    pub fn name(&mut self, frame: u64, key: Key, name: Option<Arc<str>>) {
        if let Some(item) = self.items.get_mut(&key).filter(|it| it.name != name) {
            item.name = name;
            let naming = item.naming().filter(|_| item.is_told());
            self.log(frame, naming);
        }
    }

    pub fn note(&mut self, frame: u64, key: Key, fact: MemoryFact) {
        if let Some(item) = self.items.get_mut(&key).filter(|it| it.awaits(fact)) {
            item.facts |= 1 << fact as u8;
            self.awaited_in_descriptors -= usize::from(fact == MemoryFact::InStorageDescriptor);
            let number = item.number;
            self.log(frame, [MemoryChange::Noted { number, fact }]);
        }
    }

    pub fn remove(&mut self, frame: u64, key: Key) {
        let Some(item) = self.items.remove(&key) else {
            return;
        };
        self.change_total(&item, u64::saturating_sub);
        self.awaited_in_descriptors -= usize::from(item.awaits(MemoryFact::InStorageDescriptor));
        self.log(
            frame,
            item.is_told().then_some(MemoryChange::Gone {
                number: item.number,
            }),
        );
    }

    /// The collector gives the same figures in the same order each time, and those that differ are logged.
    pub fn set_samples(&mut self, frame: u64, samples: Vec<MemoryChange>) {
        let earlier = std::mem::replace(&mut self.samples, samples.clone());
        self.log(
            frame,
            samples.into_iter().filter(|it| !earlier.contains(it)),
        );
    }

    fn change_total(&mut self, item: &Item, change: fn(u64, u64) -> u64) {
        if let (Kind::Allocation { is_imported: false }, Some(memory_type)) =
            (&item.kind, item.memory_type)
        {
            let heap = self.memory_types[usize::from(memory_type)].heap as usize;
            self.heap_bytes[heap] = change(self.heap_bytes[heap], item.bytes);
            self.note_total(heap);
        }
    }

    fn note_total(&mut self, heap: usize) {
        if self.totals.len() == KEPT_TOTALS {
            self.totals.pop_front();
        }
        self.totals.push_back(MemoryUse {
            device: self.device,
            heap: heap as u32,
            time_ns: platform::now_ns(),
            bytes: self.heap_bytes[heap],
        });
    }

    /// Returns all that is alive in any order, each with the number that it is about, and how many changes
    /// that takes in. The heaps' totals come with the next news.
    pub fn restate(&mut self, frame: u64) -> (Vec<(u64, u64, MemoryChange)>, u64) {
        self.log.get_or_insert_default();
        for heap in 0..self.heap_bytes.len() {
            if self.heap_bytes[heap] > 0 {
                self.note_total(heap);
            }
        }
        let mut all = Vec::with_capacity(self.items.len());
        for item in self.items.values().filter(|it| it.is_told()) {
            let facts = MemoryFact::ALL
                .iter()
                .filter(|&&fact| item.facts & 1 << fact as u8 != 0);
            let facts = facts.map(|&fact| MemoryChange::Noted {
                number: item.number,
                fact,
            });
            let changes = item.arrival().into_iter().chain(item.naming()).chain(facts);
            all.extend(changes.map(|change| (item.frame, item.number, change)));
        }
        all.extend(
            self.refusals
                .iter()
                .map(|&(frame, it)| (frame, it.number, MemoryChange::Refused(it))),
        );
        all.extend(self.samples.iter().map(|it| (frame, u64::MAX, it.clone())));
        (all, self.changes)
    }

    pub fn take_news(&mut self) -> News {
        let changes = self.log.as_mut().map(std::mem::take).unwrap_or_default();
        News {
            first: self.changes - changes.len() as u64,
            changes,
            totals: std::mem::take(&mut self.totals),
        }
    }
}
