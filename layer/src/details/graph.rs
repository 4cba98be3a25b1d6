//! The parts of the frame graph that lie in command buffers: passes and barriers.

use super::{BARRIER, PASS};
use ash::vk;
use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use serde_json::{Value, json};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Pass {
    width: u32,
    height: u32,
    view_mask: u32,
    subpasses: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Attachment {
    format: i32,
    samples: u32,
    load: i32,
    store: i32,
}

impl Attachment {
    pub fn new(
        format: vk::Format,
        samples: vk::SampleCountFlags,
        load: vk::AttachmentLoadOp,
        store: vk::AttachmentStoreOp,
    ) -> Self {
        Self {
            format: format.as_raw(),
            samples: samples.as_raw(),
            load: load.as_raw(),
            store: store.as_raw(),
        }
    }
}

/// A header, and the items after it.
fn read<H: Pod, I: Pod>(stored: &[u8]) -> (H, impl Iterator<Item = I>) {
    let (header, items) = stored.split_at(size_of::<H>());
    (
        pod_read_unaligned(header),
        items.chunks_exact(size_of::<I>()).map(pod_read_unaligned),
    )
}

/// Vulkan's name for a value, less its prefix.
fn name(value: impl std::fmt::Debug) -> String {
    format!("{value:?}")
}

pub fn write_pass(
    out: &mut Vec<u8>,
    size: vk::Extent2D,
    view_mask: u32,
    subpasses: usize,
    attachments: impl Iterator<Item = Attachment>,
) {
    out.push(PASS);
    out.extend(bytes_of(&Pass {
        width: size.width,
        height: size.height,
        view_mask,
        subpasses: subpasses as u32,
    }));
    for attachment in attachments {
        out.extend(bytes_of(&attachment));
    }
}

pub fn pass_json(stored: &[u8]) -> Value {
    let (pass, attachments) = read::<Pass, Attachment>(stored);
    let attachments = attachments.map(|attachment| {
        json!({
            "format": name(vk::Format::from_raw(attachment.format)),
            "samples": attachment.samples,
            "load": name(vk::AttachmentLoadOp::from_raw(attachment.load)),
            "store": name(vk::AttachmentStoreOp::from_raw(attachment.store)),
        })
    });
    json!({
        "width": pass.width,
        "height": pass.height,
        "views": pass.view_mask.count_ones().max(1),
        "subpasses": pass.subpasses,
        "attachments": attachments.collect::<Value>(),
    })
}

/// Each pair is the source and the destination, joined over all of a command's barriers.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Barrier {
    stages: [u64; 2],
    accesses: [u64; 2],
    buffers: u32,
    images: u32,
}

/// Writes the detail when it is dropped.
pub struct BarrierWriter<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
    barrier: Barrier,
}

impl<'a> BarrierWriter<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        out.push(BARRIER);
        let start = out.len();
        out.extend(bytes_of(&Barrier::default()));
        Self {
            out,
            start,
            barrier: Barrier::default(),
        }
    }

    /// The classic flags are the low bits of the wide ones.
    pub fn add(&mut self, stages: [u64; 2], accesses: [u64; 2]) -> &mut Self {
        for side in 0..2 {
            self.barrier.stages[side] |= stages[side];
            self.barrier.accesses[side] |= accesses[side];
        }
        self
    }

    pub fn of_buffer(&mut self) {
        self.barrier.buffers += 1;
    }

    pub fn of_image(&mut self, from: vk::ImageLayout, to: vk::ImageLayout) {
        self.barrier.images += 1;
        if from != to {
            self.out.extend(bytes_of(&[from.as_raw(), to.as_raw()]));
        }
    }
}

impl Drop for BarrierWriter<'_> {
    fn drop(&mut self) {
        self.out[self.start..][..size_of::<Barrier>()].copy_from_slice(bytes_of(&self.barrier));
    }
}

pub fn barrier_json(stored: &[u8]) -> Value {
    let (barrier, transitions) = read::<Barrier, [i32; 2]>(stored);
    let [from_stages, to_stages] = barrier
        .stages
        .map(|stages| name(vk::PipelineStageFlags2::from_raw(stages)));
    let [from_access, to_access] = barrier
        .accesses
        .map(|access| name(vk::AccessFlags2::from_raw(access)));
    let transitions = transitions.map(|layouts| {
        layouts
            .map(|layout| name(vk::ImageLayout::from_raw(layout)))
            .join(" to ")
    });
    json!({
        "source_stages": from_stages,
        "source_access": from_access,
        "destination_stages": to_stages,
        "destination_access": to_access,
        "buffers": barrier.buffers,
        "images": barrier.images,
        "layout_transitions": transitions.collect::<Value>(),
    })
}
