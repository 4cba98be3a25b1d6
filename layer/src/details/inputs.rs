//! The descriptors and push constants that are bound in a command buffer, for the verbose level.

use super::descriptors::Set;
use super::{Descriptors, Resources};
use super::{JSON, Update};
use ash::vk;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The descriptor sets and push constants that a recording has bound, at the verbose level.
#[derive(Default)]
pub struct ShaderInputs {
    /// Described as they were when they were bound, by bind point and number.
    sets: BTreeMap<(vk::PipelineBindPoint, u32), Value>,
    pushed: BTreeMap<(vk::PipelineBindPoint, u32), Set>,
    push_constants: Vec<u8>,
    /// What a step holds for the latest detail of each bind point, until something changes.
    stored: BTreeMap<vk::PipelineBindPoint, u32>,
}

impl ShaderInputs {
    pub fn bind(&mut self, point: vk::PipelineBindPoint, number: u32, mut described: Value) {
        described["set"] = number.into();
        self.sets.insert((point, number), described);
        self.stored.remove(&point);
    }

    pub fn push(
        &mut self,
        descriptors: &Descriptors,
        resources: &Resources,
        point: vk::PipelineBindPoint,
        (layout, number): (vk::PipelineLayout, u32),
        updates: impl Iterator<Item = Update>,
    ) {
        let set = self.pushed.entry((point, number)).or_default();
        set.use_layout(descriptors.layout_of_set(layout, number));
        for update in updates {
            set.apply(update);
        }
        let described = set.describe(resources);
        self.bind(point, number, described);
    }

    pub fn push_constants(&mut self, offset: usize, values: &[u8]) {
        self.push_constants
            .resize(self.push_constants.len().max(offset + values.len()), 0);
        self.push_constants[offset..][..values.len()].copy_from_slice(values);
        self.stored.clear();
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
                .map(|(_, set)| set.clone());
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
