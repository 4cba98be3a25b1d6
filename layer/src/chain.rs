//! Reads `pNext` chains, and edits copies of them.
//!
//! The program's chain is const, and may really be in read-only memory. To change a structure in
//! it, the layer copies every node up to that one and shares the rest. That needs each node's size,
//! so it fails at an unknown node.

use crate::generated::structures::size_of_structure;
use crate::raw::Pointer;
use ash::vk::{self, TaggedStructure};
use bumpalo::Bump;
use std::alloc::Layout;
use std::ffi::c_void;

/// The node through which the loader tells a layer of the next one, which `ash` lacks. This is
/// `VkLayerDeviceCreateInfo`, and also how `VkLayerInstanceCreateInfo` starts.
#[repr(C)]
pub struct LoaderNode {
    structure_type: vk::StructureType,
    next: Pointer,
    pub function: i32,
    pub payload: *mut c_void,
}

type Header = vk::BaseOutStructure<'static>;

/// A chain of the program's, or the layer's edited copy of one.
#[derive(Clone, Copy)]
pub struct Chain<'a> {
    head: Pointer,
    nodes: std::marker::PhantomData<&'a Header>,
}

/// A node that cannot be copied comes before the one to edit.
#[derive(Debug, PartialEq, Eq)]
pub struct UnknownNode;

impl<'a> Chain<'a> {
    /// # Safety
    /// `head` is null or starts a valid chain that lasts for `'a`.
    pub unsafe fn new(head: Pointer) -> Self {
        Self {
            head,
            nodes: std::marker::PhantomData,
        }
    }

    pub fn head(self) -> Pointer {
        self.head
    }

    /// Each node's type and address.
    pub fn nodes(self) -> impl Iterator<Item = (vk::StructureType, Pointer)> + 'a {
        let mut next = self.head;
        std::iter::from_fn(move || {
            // SAFETY: the chain is valid, and every node starts with a header.
            let header = unsafe { next.cast::<Header>().as_ref() }?;
            Some((
                header.s_type,
                std::mem::replace(&mut next, header.p_next.cast()),
            ))
        })
    }

    pub fn find<T: TaggedStructure>(self) -> Option<&'a T> {
        self.find_all().next()
    }

    pub fn find_all<T: TaggedStructure + 'a>(self) -> impl Iterator<Item = &'a T> {
        let matching = self
            .nodes()
            .filter(|&(structure_type, _)| structure_type == T::STRUCTURE_TYPE);
        // SAFETY: in a valid chain a node is the structure that its type says.
        matching.map(|(_, node)| unsafe { &*node.cast() })
    }

    pub fn is_all_known(self) -> bool {
        self.nodes()
            .all(|(structure_type, _)| size_of_node(structure_type).is_some())
    }

    /// Changes a copy of the chain's `T`. Returns whether there is one.
    pub fn edit<T: TaggedStructure + 'a>(
        &mut self,
        arena: &'a Bump,
        change: impl FnOnce(&mut T),
    ) -> Result<bool, UnknownNode> {
        let Some(position) = self.position_of::<T>() else {
            return Ok(false);
        };
        let copy = self.copy_through(position, arena)?;
        // SAFETY: that is the fresh copy of the `T`, and nothing else refers to it yet.
        change(unsafe { &mut *copy.cast() });
        Ok(true)
    }

    /// Leaves out the chain's `T`, if it has one.
    pub fn remove<T: TaggedStructure>(&mut self, arena: &'a Bump) -> Result<(), UnknownNode> {
        let Some(position) = self.position_of::<T>() else {
            return Ok(());
        };
        let rest = self
            .nodes()
            .nth(position + 1)
            .map_or(std::ptr::null(), |(_, node)| node);
        match position.checked_sub(1) {
            None => self.head = rest,
            // SAFETY: that is a fresh copy, and nothing else refers to it yet.
            Some(before) => unsafe {
                (*self.copy_through(before, arena)?).p_next = rest.cast_mut().cast()
            },
        }
        Ok(())
    }

    fn position_of<T: TaggedStructure>(self) -> Option<usize> {
        self.nodes()
            .position(|(found, _)| found == T::STRUCTURE_TYPE)
    }

    /// Puts copies in place of the nodes up to the one at that position, and returns the last.
    fn copy_through(
        &mut self,
        position: usize,
        arena: &'a Bump,
    ) -> Result<*mut Header, UnknownNode> {
        let mut head = std::ptr::null_mut::<Header>();
        let mut last = head;
        for (structure_type, node) in self.nodes().take(position + 1) {
            let size = size_of_node(structure_type).ok_or(UnknownNode)?;
            let copy = arena
                .alloc_layout(Layout::from_size_align(size, 8).map_err(|_| UnknownNode)?)
                .as_ptr();
            // SAFETY: the node and its copy both have `size` bytes, and `last` is null or the
            // previous copy.
            unsafe {
                copy.copy_from_nonoverlapping(node.cast(), size);
                if last.is_null() {
                    head = copy.cast()
                } else {
                    (*last).p_next = copy.cast()
                }
            }
            last = copy.cast();
        }
        self.head = head.cast();
        Ok(last)
    }

    /// Changes a copy of the chain's `T`, or of a new one that goes in front.
    pub fn edit_or_add<T: TaggedStructure + Default + 'a>(
        &mut self,
        arena: &'a Bump,
        change: impl Fn(&mut T),
    ) -> Result<(), UnknownNode> {
        if !self.edit(arena, &change)? {
            let node = arena.alloc(T::default());
            change(node);
            let node = std::ptr::from_mut(node).cast::<Header>();
            // SAFETY: a tagged structure starts with a header.
            unsafe { (*node).p_next = self.head.cast_mut().cast() };
            self.head = node.cast();
        }
        Ok(())
    }
}

fn size_of_node(structure_type: vk::StructureType) -> Option<usize> {
    match structure_type {
        vk::StructureType::LOADER_DEVICE_CREATE_INFO => Some(size_of::<LoaderNode>()),
        other => size_of_structure(other.as_raw()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generated_size<T: TaggedStructure>() -> (Option<usize>, Option<usize>) {
        (size_of_node(T::STRUCTURE_TYPE), Some(size_of::<T>()))
    }

    #[test]
    fn generated_sizes_agree_with_ash() {
        for (generated, expected) in [
            generated_size::<vk::PhysicalDeviceFeatures2>(),
            generated_size::<vk::PhysicalDeviceVulkan12Features>(),
            generated_size::<vk::DeviceGroupSubmitInfo>(),
            generated_size::<vk::FrameBoundaryEXT>(),
            generated_size::<vk::DeviceDeviceMemoryReportCreateInfoEXT>(),
            generated_size::<vk::LatencySubmissionPresentIdNV>(),
        ] {
            assert_eq!(generated, expected);
        }
    }

    #[test]
    fn a_removal_keeps_all_other_nodes_and_the_original() {
        type First = vk::PhysicalDeviceVulkan11Features<'static>;
        type Second = vk::PhysicalDeviceVulkan12Features<'static>;
        let mut unknown = Header {
            s_type: vk::StructureType::from_raw(1_999_999_000),
            ..Header::default()
        };
        let mut second = Second {
            p_next: (&raw mut unknown).cast(),
            ..Default::default()
        };
        let first = First {
            p_next: (&raw mut second).cast(),
            ..Default::default()
        };
        let arena = Bump::new();
        // SAFETY: the three nodes outlive the chain.
        let original = unsafe { Chain::new((&raw const first).cast()) };
        let types = |chain: Chain<'_>| Vec::from_iter(chain.nodes().map(|it| it.0));

        let mut chain = original;
        assert_eq!(chain.remove::<Second>(&arena), Ok(()));
        assert_eq!(types(chain), [first.s_type, unknown.s_type]);
        assert_eq!(chain.remove::<First>(&arena), Ok(()));
        assert_eq!(
            (types(chain), types(original).len()),
            (vec![unknown.s_type], 3)
        );
    }

    #[test]
    fn an_edit_copies_up_to_its_target_and_stops_at_an_unknown_node() {
        let target = vk::PhysicalDeviceVulkan13Features::default();
        let unknown = Header {
            s_type: vk::StructureType::from_raw(1_999_999_000),
            p_next: (&raw const target).cast_mut().cast(),
            ..Header::default()
        };
        let known = vk::PhysicalDeviceVulkan12Features {
            p_next: (&raw const unknown).cast_mut().cast(),
            ..Default::default()
        };
        let arena = Bump::new();
        // SAFETY: the three nodes outlive the chain.
        let mut chain = unsafe { Chain::new((&raw const known).cast()) };

        assert_eq!(
            chain.edit(&arena, |_: &mut vk::PhysicalDeviceVulkan13Features| {}),
            Err(UnknownNode)
        );
        assert_eq!(
            chain.edit(&arena, |copy: &mut vk::PhysicalDeviceVulkan12Features| {
                copy.timeline_semaphore = 1
            }),
            Ok(true)
        );
        assert_eq!(known.timeline_semaphore, 0);
        assert_eq!(
            chain
                .find::<vk::PhysicalDeviceVulkan12Features>()
                .unwrap()
                .timeline_semaphore,
            1
        );
        assert!(std::ptr::eq(chain.find().unwrap(), &target));
    }
}
