//! What the program's descriptor sets hold, for the verbose level and for twins.

use super::Resources;
use crate::chain::Chain;
use crate::handles::Objects;
use crate::lock::{Mutex, rank};
use crate::raw;
use crate::raw::Pointer;
use ash::vk::{self, DescriptorType as Type};
use smallvec::SmallVec;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeBounds;
use std::sync::Arc;
use tickline_capture::format::detail;
use tickline_capture::model::DescriptorDetail;

/// A bindless set holds far more than any one draw uses, or than anybody would read.
const MOST_SHOWN: usize = 64;

pub type Layout = BTreeMap<u32, LayoutBinding>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LayoutBinding {
    descriptors: u32,
    /// Each of those gets an offset when its set is bound.
    is_dynamic: bool,
    /// Its descriptors may be written after the set has been bound, or be left invalid.
    may_change: bool,
}

#[derive(Clone, Copy)]
pub enum Descriptor {
    Buffer(vk::DescriptorBufferInfo),
    Image(vk::ImageView),
    /// Only its type is shown.
    Other,
}

/// A run of descriptors to be written.
pub struct Update {
    binding: u32,
    element: u32,
    descriptors: SmallVec<[(Type, Descriptor); 2]>,
}

impl Update {
    pub fn storage_buffers(&self) -> impl Iterator<Item = vk::Buffer> {
        self.descriptors.iter().filter_map(|it| match *it {
            (Type::STORAGE_BUFFER | Type::STORAGE_BUFFER_DYNAMIC, Descriptor::Buffer(range)) => {
                Some(range.buffer)
            }
            _ => None,
        })
    }

    /// # Safety
    /// `write` is valid.
    pub unsafe fn from_write(write: &vk::WriteDescriptorSet<'_>) -> Self {
        let (first, stride) = match is_buffer(write.descriptor_type) {
            true => (
                write.p_buffer_info.cast(),
                size_of::<vk::DescriptorBufferInfo>(),
            ),
            false => (
                write.p_image_info.cast(),
                size_of::<vk::DescriptorImageInfo>(),
            ),
        };
        let dst_binding = write.dst_binding;
        let dst_array_element = write.dst_array_element;
        let descriptor_count = write.descriptor_count;
        let entry = vk::DescriptorUpdateTemplateEntry {
            dst_binding,
            dst_array_element,
            descriptor_count,
            descriptor_type: write.descriptor_type,
            offset: 0,
            stride,
        };
        // SAFETY: the array that the type calls for is valid, and no other is read.
        unsafe { Self::from_entry(&entry, first) }
    }

    /// # Safety
    /// `data` holds what the entry says.
    unsafe fn from_entry(entry: &vk::DescriptorUpdateTemplateEntry, data: Pointer) -> Self {
        let kind = entry.descriptor_type;
        let has_view = [
            Type::COMBINED_IMAGE_SAMPLER,
            Type::SAMPLED_IMAGE,
            Type::STORAGE_IMAGE,
            Type::INPUT_ATTACHMENT,
        ]
        .contains(&kind);
        let read = |index: usize| {
            let item = data.wrapping_byte_add(entry.offset + index * entry.stride);
            // SAFETY: the caller knows that `data` has a descriptor of the entry's type at each of
            // these offsets. They may be unaligned.
            unsafe {
                match kind {
                    _ if is_buffer(kind) => {
                        Descriptor::Buffer(item.cast::<vk::DescriptorBufferInfo>().read_unaligned())
                    }
                    _ if has_view => Descriptor::Image(
                        (&raw const (*item.cast::<vk::DescriptorImageInfo>()).image_view)
                            .read_unaligned(),
                    ),
                    _ => Descriptor::Other,
                }
            }
        };
        // An inline block counts in bytes, but is one descriptor.
        let (element, count) = if kind == Type::INLINE_UNIFORM_BLOCK {
            (0, 1)
        } else {
            (entry.dst_array_element, entry.descriptor_count)
        };
        Self {
            binding: entry.dst_binding,
            element,
            descriptors: (0..count as usize)
                .map(|index| (kind, read(index)))
                .collect(),
        }
    }
}

fn is_buffer(kind: Type) -> bool {
    [Type::UNIFORM_BUFFER, Type::STORAGE_BUFFER].contains(&kind) || is_dynamic(kind)
}

fn is_dynamic(kind: Type) -> bool {
    [Type::UNIFORM_BUFFER_DYNAMIC, Type::STORAGE_BUFFER_DYNAMIC].contains(&kind)
}

/// What the program has written to one descriptor set.
#[derive(Clone, Default)]
pub struct Set {
    layout: Arc<Layout>,
    /// By binding and element.
    contents: BTreeMap<(u32, u32), (Type, Descriptor)>,
    /// A set is bound far more often than it is written, so it keeps this until then.
    snapshot: Option<Snapshot>,
}

/// A set as a capture stores it.
#[derive(Clone)]
pub struct Snapshot {
    pub bytes: Arc<[u8]>,
    pub hash: u64,
    /// It is stale once the resources have been given more names than this.
    names: u64,
}

impl Set {
    /// The binding and the element of each descriptor of a run, which may carry on in the next
    /// binding.
    fn elements(layout: &Layout, binding: u32, element: u32) -> impl Iterator<Item = (u32, u32)> {
        let first = (
            binding,
            layout.get(&binding).map_or(u32::MAX, |it| it.descriptors),
        );
        let bindings = [first].into_iter().chain(
            layout
                .range(binding..)
                .skip(1)
                .map(|(&binding, it)| (binding, it.descriptors)),
        );
        bindings
            .flat_map(|(binding, count)| (0..count).map(move |element| (binding, element)))
            .skip(element as usize)
    }

    /// Pushing with another layout leaves nothing of what was pushed before.
    pub fn use_layout(&mut self, layout: Arc<Layout>) {
        if self.layout != layout {
            *self = Self {
                layout,
                ..Self::default()
            };
        }
    }

    pub fn apply(&mut self, update: Update) {
        self.snapshot = None;
        self.contents.extend(
            Self::elements(&self.layout, update.binding, update.element).zip(update.descriptors),
        );
    }

    /// Counts the dynamic offsets of the bindings in that range.
    pub fn dynamic_offsets_in(&self, bindings: impl RangeBounds<u32>) -> usize {
        self.layout
            .range(bindings)
            .filter(|(_, it)| it.is_dynamic)
            .map(|(_, it)| it.descriptors as usize)
            .sum()
    }

    /// Returns all of a binding's descriptors with their dynamic offsets added, unless some were never
    /// written, or may yet change, or there are too many.
    pub fn descriptors_at(&self, binding: u32, dynamic_offsets: &[u32]) -> Option<Vec<Descriptor>> {
        let layout = self
            .layout
            .get(&binding)
            .filter(|it| it.descriptors as usize <= MOST_SHOWN && !it.may_change)?;
        let first_offset = self.dynamic_offsets_in(..binding);
        let at = |element: u32| {
            let (_, mut descriptor) = *self.contents.get(&(binding, element))?;
            if let (true, Descriptor::Buffer(range)) = (layout.is_dynamic, &mut descriptor) {
                range.offset += u64::from(*dynamic_offsets.get(first_offset + element as usize)?);
            }
            Some(descriptor)
        };
        (0..layout.descriptors).map(at).collect()
    }

    fn current_snapshot(&self, resources: &Resources) -> Option<Snapshot> {
        self.snapshot
            .as_ref()
            .filter(|it| it.names == resources.names_given())
            .cloned()
    }

    pub fn snapshot(&mut self, resources: &Resources) -> Snapshot {
        if let Some(snapshot) = self.current_snapshot(resources) {
            return snapshot;
        }
        let names = resources.names_given();
        let mut bytes = Vec::new();
        detail::begin_descriptor_set(&mut bytes, self.contents.len());
        for (&(binding, element), &(kind, descriptor)) in self.contents.iter().take(MOST_SHOWN) {
            resources.describe(descriptor, |resource| {
                detail::encode_descriptor(
                    &mut bytes,
                    DescriptorDetail {
                        binding,
                        element,
                        descriptor_type: kind.as_raw(),
                        resource,
                    },
                );
            });
        }
        let hash = xxhash_rust::xxh3::xxh3_64(&bytes);
        self.snapshot
            .insert(Snapshot {
                bytes: bytes.into(),
                hash,
                names,
            })
            .clone()
    }
}

struct Template {
    entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    /// For push descriptors.
    bind_point: vk::PipelineBindPoint,
}

/// A device's descriptor sets, with the layouts and templates that it takes to follow their
/// updates.
#[derive(Default)]
pub struct Descriptors {
    layouts: Objects<Arc<Layout>>,
    pipeline_layouts: Objects<Vec<Arc<Layout>>>,
    templates: Objects<Template>,
    pub sets: Objects<Set, rank::DescriptorSets>,
    pools: Mutex<HashMap<vk::DescriptorPool, HashSet<vk::DescriptorSet>>, rank::DescriptorPools>,
}

impl Descriptors {
    pub fn snapshot(&self, set: vk::DescriptorSet, resources: &Resources) -> Option<Snapshot> {
        let current = self.sets.read(set, |it| it.current_snapshot(resources))?;
        current.or_else(|| self.sets.change(set, |it| it.snapshot(resources)))
    }

    /// # Safety
    /// `info` is valid.
    pub unsafe fn add_layout(
        &self,
        layout: vk::DescriptorSetLayout,
        info: &vk::DescriptorSetLayoutCreateInfo<'_>,
    ) {
        // SAFETY: the caller's valid `info` has that many bindings
        // (VUID-VkDescriptorSetLayoutCreateInfo-pBindings-parameter).
        let bindings = unsafe { raw::slice(info.p_bindings, info.binding_count) };
        // SAFETY: its chain is valid too, with that many flags
        // (VUID-VkDescriptorSetLayoutBindingFlagsCreateInfo-pBindingFlags-parameter).
        let flags = unsafe {
            Chain::new(info.p_next)
                .find::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>()
                .map_or(&[][..], |it| {
                    raw::slice(it.p_binding_flags, it.binding_count)
                })
        };
        self.layouts.insert(
            layout,
            Arc::new(
                bindings
                    .iter()
                    .enumerate()
                    .map(|(at, it)| {
                        (
                            it.binding,
                            LayoutBinding {
                                descriptors: it.descriptor_count,
                                is_dynamic: is_dynamic(it.descriptor_type),
                                may_change: flags.get(at).is_some_and(|it| !it.is_empty()),
                            },
                        )
                    })
                    .collect(),
            ),
        );
    }

    pub fn add_pipeline_layout(
        &self,
        layout: vk::PipelineLayout,
        sets: &[vk::DescriptorSetLayout],
    ) {
        self.pipeline_layouts.insert(
            layout,
            sets.iter()
                .map(|&set| self.layouts.get(set).unwrap_or_default())
                .collect(),
        );
    }

    pub fn remove_pipeline_layout(&self, layout: vk::PipelineLayout) {
        self.pipeline_layouts.remove(layout);
    }

    pub fn layout_of_set(&self, layout: vk::PipelineLayout, number: u32) -> Arc<Layout> {
        self.pipeline_layouts
            .read(layout, |sets| sets.get(number as usize).cloned())
            .flatten()
            .unwrap_or_default()
    }

    pub fn remove_layout(&self, layout: vk::DescriptorSetLayout) {
        self.layouts.remove(layout);
    }

    /// # Safety
    /// `info` is valid.
    pub unsafe fn add_template(
        &self,
        template: vk::DescriptorUpdateTemplate,
        info: &vk::DescriptorUpdateTemplateCreateInfo<'_>,
    ) {
        // SAFETY: the caller's valid `info` has that many entries
        // (VUID-VkDescriptorUpdateTemplateCreateInfo-pDescriptorUpdateEntries-parameter).
        let entries = unsafe {
            raw::slice(
                info.p_descriptor_update_entries,
                info.descriptor_update_entry_count,
            )
        }
        .into();
        self.templates.insert(
            template,
            Template {
                entries,
                bind_point: info.pipeline_bind_point,
            },
        );
    }

    pub fn remove_template(&self, template: vk::DescriptorUpdateTemplate) {
        self.templates.remove(template);
    }

    /// # Safety
    /// `data` is valid for the template.
    pub unsafe fn read_template(
        &self,
        template: vk::DescriptorUpdateTemplate,
        data: Pointer,
    ) -> Option<(vk::PipelineBindPoint, Vec<Update>)> {
        // SAFETY: the entries are the template's own, and the caller knows that `data` holds what
        // they describe.
        let read =
            |entry: &vk::DescriptorUpdateTemplateEntry| unsafe { Update::from_entry(entry, data) };
        self.templates.read(template, |template| {
            (
                template.bind_point,
                template.entries.iter().map(read).collect(),
            )
        })
    }

    pub fn allocate(
        &self,
        pool: vk::DescriptorPool,
        set: vk::DescriptorSet,
        layout: vk::DescriptorSetLayout,
    ) {
        if self.pools.lock().entry(pool).or_default().insert(set) {
            self.sets.insert(
                set,
                Set {
                    layout: self.layouts.get(layout).unwrap_or_default(),
                    ..Set::default()
                },
            );
        }
    }

    pub fn free(&self, pool: vk::DescriptorPool, set: vk::DescriptorSet) {
        if self
            .pools
            .lock()
            .get_mut(&pool)
            .is_some_and(|sets| sets.remove(&set))
        {
            self.sets.remove(set);
        }
    }

    pub fn empty_pool(&self, pool: vk::DescriptorPool) {
        let sets = self.pools.lock().remove(&pool);
        for set in sets.into_iter().flatten() {
            self.sets.remove(set);
        }
    }

    pub fn copy(&self, copy: &vk::CopyDescriptorSet<'_>) {
        let read = |set: &Set| {
            let elements = Set::elements(&set.layout, copy.src_binding, copy.src_array_element)
                .take(copy.descriptor_count as usize);
            elements
                .map(|place| set.contents.get(&place).copied())
                .collect::<Vec<_>>()
        };
        let copied = self.sets.read(copy.src_set, read).unwrap_or_default();
        self.sets.change(copy.dst_set, |set| {
            set.snapshot = None;
            for (place, descriptor) in
                Set::elements(&set.layout, copy.dst_binding, copy.dst_array_element).zip(copied)
            {
                match descriptor {
                    Some(descriptor) => set.contents.insert(place, descriptor),
                    None => set.contents.remove(&place),
                };
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_write_carries_on_in_the_next_bindings_until_the_layout_changes() {
        let mut set = Set::default();
        let layout = |bindings: &[(u32, u32)]| {
            Arc::new(Layout::from_iter(bindings.iter().map(
                |&(binding, descriptors)| {
                    (
                        binding,
                        LayoutBinding {
                            descriptors,
                            is_dynamic: false,
                            may_change: false,
                        },
                    )
                },
            )))
        };
        set.use_layout(layout(&[(0, 2), (1, 0), (4, 1), (5, 3)]));
        set.apply(Update {
            binding: 0,
            element: 1,
            descriptors: smallvec::smallvec![(Type::SAMPLER, Descriptor::Other); 3],
        });
        assert_eq!(
            Vec::from_iter(set.contents.keys().copied()),
            [(0, 1), (4, 0), (5, 0)]
        );
        set.use_layout(layout(&[(0, 1)]));
        assert!(set.contents.is_empty());
    }
}
