//! The descriptors and push constants that are bound in a command buffer.

use super::descriptors::{Descriptor, Set};
use super::{Descriptors, JSON, Resources, Update};
use ash::vk;
use serde_json::{Value, json};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// The descriptor sets and push constants that a recording has bound.
#[derive(Default)]
pub struct ShaderInputs {
    /// These go by the bind point and the set's number.
    sets: BTreeMap<(vk::PipelineBindPoint, u32), BoundSet>,
    push_constants: Vec<u8>,
    /// What a step holds for the latest detail of each bind point, until something changes.
    stored: BTreeMap<vk::PipelineBindPoint, u32>,
}

struct BoundSet {
    contents: SetContents,
    /// This is filled in only at the verbose level, before the first command that uses the set.
    described: Option<Value>,
}

enum SetContents {
    Allocated {
        handle: vk::DescriptorSet,
        dynamic_offsets: SmallVec<[u32; 4]>,
    },
    Pushed(Set),
}

impl SetContents {
    fn read<T>(
        &self,
        descriptors: &Descriptors,
        read: impl FnOnce(&Set, &[u32]) -> T,
    ) -> Option<T> {
        match self {
            Self::Allocated {
                handle,
                dynamic_offsets,
            } => descriptors
                .sets
                .read(*handle, |set| read(set, dynamic_offsets)),
            Self::Pushed(set) => Some(read(set, &[])),
        }
    }
}

impl ShaderInputs {
    /// `dynamic_offsets` are those of all the sets together.
    pub fn bind(
        &mut self,
        descriptors: &Descriptors,
        point: vk::PipelineBindPoint,
        first: u32,
        handles: &[vk::DescriptorSet],
        dynamic_offsets: &[u32],
    ) {
        let mut offsets = dynamic_offsets.iter().copied();
        for (&handle, number) in handles.iter().zip(first..) {
            let count = descriptors
                .sets
                .read(handle, |set| set.dynamic_offsets_in(..))
                .unwrap_or(0);
            let dynamic_offsets = offsets.by_ref().take(count).collect();
            self.set(
                point,
                number,
                SetContents::Allocated {
                    handle,
                    dynamic_offsets,
                },
            );
        }
    }

    pub fn push(
        &mut self,
        descriptors: &Descriptors,
        point: vk::PipelineBindPoint,
        (layout, number): (vk::PipelineLayout, u32),
        updates: impl Iterator<Item = Update>,
    ) {
        let mut set = match self.sets.remove(&(point, number)).map(|it| it.contents) {
            Some(SetContents::Pushed(earlier)) => earlier,
            _ => Set::default(),
        };
        set.use_layout(descriptors.layout_of_set(layout, number));
        for update in updates {
            set.apply(update);
        }
        self.set(point, number, SetContents::Pushed(set));
    }

    fn set(&mut self, point: vk::PipelineBindPoint, number: u32, contents: SetContents) {
        self.sets.insert(
            (point, number),
            BoundSet {
                contents,
                described: None,
            },
        );
        self.stored.remove(&point);
    }

    pub fn push_constants(&mut self, offset: usize, values: &[u8]) {
        self.push_constants
            .resize(self.push_constants.len().max(offset + values.len()), 0);
        self.push_constants[offset..][..values.len()].copy_from_slice(values);
        self.stored.clear();
    }

    /// Returns what a kernel finds at that set and binding, if all of it is known.
    pub fn of_kernel(
        &self,
        descriptors: &Descriptors,
        (set, binding): (u32, u32),
    ) -> Option<Vec<Descriptor>> {
        let bound = self.sets.get(&(vk::PipelineBindPoint::COMPUTE, set))?;
        bound.contents.read(descriptors, |set, offsets| {
            set.descriptors_at(binding, offsets)
        })?
    }

    /// Describes the sets that have been bound since the last call.
    pub fn describe(&mut self, descriptors: &Descriptors, resources: &Resources) {
        for (&(_, number), bound) in self
            .sets
            .iter_mut()
            .filter(|(_, it)| it.described.is_none())
        {
            let describe = |set: &Set, offsets: &[u32]| {
                let mut described = set.describe(resources);
                if !offsets.is_empty() {
                    described["dynamic_offsets"] = offsets.into();
                }
                described
            };
            let mut described = bound
                .contents
                .read(descriptors, describe)
                .unwrap_or_default();
            described["set"] = number.into();
            bound.described = Some(described);
        }
    }

    /// `store` keeps a detail, and returns what a step holds to refer to it.
    pub fn stored(
        &mut self,
        point: vk::PipelineBindPoint,
        store: impl FnOnce(&dyn Fn(&mut Vec<u8>)) -> u32,
    ) -> u32 {
        *self.stored.entry(point).or_insert_with(|| {
            let sets = self
                .sets
                .range((point, 0)..=(point, u32::MAX))
                .filter_map(|(_, set)| set.described.clone());
            let mut detail = json!({ "descriptor_sets": sets.collect::<Value>() });
            if !self.push_constants.is_empty() {
                let words = self
                    .push_constants
                    .chunks_exact(4)
                    .map(|word| format!("{:08x}", bytemuck::pod_read_unaligned::<u32>(word)));
                detail["push_constants"] = Vec::from_iter(words).join(" ").into();
            }
            store(&|out| out.extend([JSON].into_iter().chain(detail.to_string().bytes())))
        })
    }
}
