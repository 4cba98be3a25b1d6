//! The descriptors and push constants that are bound in a command buffer.

use super::descriptors::{Descriptor, Set};
use super::{Descriptors, Resources, Update};
use ash::vk;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;
use tickline_capture::format::detail;
use tickline_capture::model::BoundSet;

/// The descriptor sets and push constants that a recording has bound.
#[derive(Default)]
pub struct ShaderInputs {
    points: SmallVec<[Point; 2]>,
    push_constants: Vec<u8>,
    /// These are the sets that its details refer to, and by their hashes their places in that list.
    described: Vec<Arc<[u8]>>,
    indices: FxHashMap<u64, u32>,
}

/// What one bind point has.
struct Point {
    point: vk::PipelineBindPoint,
    /// These go by their numbers.
    sets: Vec<Option<Bound>>,
    /// This is what a step holds for the latest detail, until something changes.
    stored: Option<u32>,
}

struct Bound {
    contents: SetContents,
    /// This is filled in only at the verbose level, before the first command that uses the set.
    described: Option<u32>,
}

enum SetContents {
    Allocated {
        handle: vk::DescriptorSet,
        dynamic_offsets: SmallVec<[u32; 4]>,
    },
    Pushed(Set),
}

impl SetContents {
    fn dynamic_offsets(&self) -> &[u32] {
        match self {
            Self::Allocated {
                dynamic_offsets, ..
            } => dynamic_offsets,
            Self::Pushed(_) => &[],
        }
    }
}

impl Point {
    /// Returns the place of a set that is about to change.
    fn slot(&mut self, number: u32) -> &mut Option<Bound> {
        self.stored = None;
        self.sets
            .resize_with(self.sets.len().max(number as usize + 1), || None);
        &mut self.sets[number as usize]
    }
}

impl ShaderInputs {
    fn at(&mut self, point: vk::PipelineBindPoint) -> &mut Point {
        let known = self.points.iter().position(|it| it.point == point);
        let index = known.unwrap_or_else(|| {
            self.points.push(Point {
                point,
                sets: Vec::new(),
                stored: None,
            });
            self.points.len() - 1
        });
        &mut self.points[index]
    }

    /// `dynamic_offsets` are those of all the sets together.
    pub fn bind(
        &mut self,
        descriptors: &Descriptors,
        point: vk::PipelineBindPoint,
        first: u32,
        handles: &[vk::DescriptorSet],
        mut dynamic_offsets: &[u32],
    ) {
        let point = self.at(point);
        for (&handle, number) in handles.iter().zip(first..) {
            let count = match dynamic_offsets {
                [] => 0,
                all => descriptors
                    .sets
                    .read(handle, |set| set.dynamic_offsets_in(..))
                    .unwrap_or(0)
                    .min(all.len()),
            };
            let own;
            (own, dynamic_offsets) = dynamic_offsets.split_at(count);
            let contents = SetContents::Allocated {
                handle,
                dynamic_offsets: SmallVec::from_slice(own),
            };
            *point.slot(number) = Some(Bound {
                contents,
                described: None,
            });
        }
    }

    pub fn push(
        &mut self,
        descriptors: &Descriptors,
        point: vk::PipelineBindPoint,
        (layout, number): (vk::PipelineLayout, u32),
        updates: impl Iterator<Item = Update>,
    ) {
        let slot = self.at(point).slot(number);
        let mut set = match slot.take().map(|it| it.contents) {
            Some(SetContents::Pushed(earlier)) => earlier,
            _ => Set::default(),
        };
        set.use_layout(descriptors.layout_of_set(layout, number));
        for update in updates {
            set.apply(update);
        }
        *slot = Some(Bound {
            contents: SetContents::Pushed(set),
            described: None,
        });
    }

    pub fn push_constants(&mut self, offset: usize, values: &[u8]) {
        self.push_constants
            .resize(self.push_constants.len().max(offset + values.len()), 0);
        self.push_constants[offset..][..values.len()].copy_from_slice(values);
        self.points.iter_mut().for_each(|it| it.stored = None);
    }

    /// Returns what a kernel finds at that set and binding, if all of it is known.
    pub fn of_kernel(
        &self,
        descriptors: &Descriptors,
        (set, binding): (u32, u32),
    ) -> Option<Vec<Descriptor>> {
        let point = self
            .points
            .iter()
            .find(|it| it.point == vk::PipelineBindPoint::COMPUTE)?;
        match &point.sets.get(set as usize)?.as_ref()?.contents {
            SetContents::Allocated {
                handle,
                dynamic_offsets,
            } => descriptors
                .sets
                .read(*handle, |set| set.descriptors_at(binding, dynamic_offsets))?,
            SetContents::Pushed(set) => set.descriptors_at(binding, &[]),
        }
    }

    /// Describes the sets that have been bound since the last call.
    pub fn describe(&mut self, descriptors: &Descriptors, resources: &Resources) {
        let changed = self.points.iter_mut().filter(|it| it.stored.is_none());
        for bound in changed
            .flat_map(|it| &mut it.sets)
            .flatten()
            .filter(|it| it.described.is_none())
        {
            let snapshot = match &mut bound.contents {
                SetContents::Allocated { handle, .. } => descriptors.snapshot(*handle, resources),
                SetContents::Pushed(set) => Some(set.snapshot(resources)),
            };
            bound.described = snapshot.map(|snapshot| {
                *self.indices.entry(snapshot.hash).or_insert_with(|| {
                    self.described.push(snapshot.bytes);
                    self.described.len() as u32 - 1
                })
            });
        }
    }

    /// `store` keeps a detail, and returns what a step holds to refer to it.
    pub fn stored(
        &mut self,
        point: vk::PipelineBindPoint,
        store: impl FnOnce(&dyn Fn(&mut Vec<u8>)) -> u32,
    ) -> u32 {
        let push_constants = std::mem::take(&mut self.push_constants);
        let Point { sets, stored, .. } = self.at(point);
        let write = |out: &mut Vec<u8>| {
            let bound = (0..).zip(sets.iter()).filter_map(|(number, set)| {
                let set = set.as_ref()?;
                Some(BoundSet {
                    number,
                    index: set.described,
                    dynamic_offsets: set.contents.dynamic_offsets(),
                })
            });
            detail::encode_inputs(out, &push_constants, bound);
        };
        let stored = *stored.get_or_insert_with(|| store(&write));
        self.push_constants = push_constants;
        stored
    }

    /// Returns the sets that its details refer to.
    pub fn into_described_sets(self) -> Vec<Arc<[u8]>> {
        self.described
    }
}
