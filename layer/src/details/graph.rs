//! The parts of the frame graph that lie in command buffers: passes and barriers.

use super::{BARRIER, PASS, PassTargets};
use ash::vk;
use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use serde_json::{Value, json};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Pass {
    width: u32,
    height: u32,
    view_mask: u32,
    layers: u32,
    subpasses: u32,
}

/// Its name follows it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Attachment {
    format: i32,
    samples: u32,
    load: i32,
    store: i32,
    is_swapchain: u32,
    name_bytes: u32,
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

pub fn write_pass(out: &mut Vec<u8>, pass: &PassTargets) {
    out.push(PASS);
    out.extend(bytes_of(&Pass {
        width: pass.area.extent.width,
        height: pass.area.extent.height,
        view_mask: pass.view_mask,
        layers: pass.layers,
        subpasses: pass.subpasses as u32,
    }));
    for target in &pass.targets {
        let (attachment, image) = (target.attachment, target.image.as_ref());
        let is_swapchain = image.is_some_and(|it| it.image.is_swapchain);
        // A swapchain's images take turns, and their names would give each turn a shape of its own.
        let name = image
            .and_then(|it| it.name.as_deref())
            .filter(|_| !is_swapchain);
        let name = name.unwrap_or_default().as_bytes();
        out.extend(bytes_of(&Attachment {
            format: attachment.format.as_raw(),
            samples: attachment.samples.as_raw(),
            load: attachment.load.as_raw(),
            store: attachment.store.as_raw(),
            is_swapchain: is_swapchain.into(),
            name_bytes: name.len() as u32,
        }));
        out.extend(name);
    }
}

pub fn pass_json(stored: &[u8]) -> Value {
    let (pass, mut rest) = stored.split_at(size_of::<Pass>());
    let pass: Pass = pod_read_unaligned(pass);
    let mut attachments = Vec::new();
    while let Some((attachment, after)) = rest.split_at_checked(size_of::<Attachment>()) {
        let attachment: Attachment = pod_read_unaligned(attachment);
        let given_name;
        (given_name, rest) = after.split_at(attachment.name_bytes as usize);
        let mut described = json!({
            "format": name(vk::Format::from_raw(attachment.format)),
            "samples": attachment.samples,
            "load": name(vk::AttachmentLoadOp::from_raw(attachment.load)),
            "store": name(vk::AttachmentStoreOp::from_raw(attachment.store)),
        });
        if attachment.is_swapchain != 0 {
            described["is_swapchain"] = true.into();
        }
        if !given_name.is_empty() {
            described["name"] = String::from_utf8_lossy(given_name).into();
        }
        attachments.push(described);
    }
    let mut described = json!({
        "width": pass.width,
        "height": pass.height,
        "views": pass.view_mask.count_ones().max(1),
        "subpasses": pass.subpasses,
        "attachments": attachments,
    });
    if pass.layers > 1 {
        described["layers"] = pass.layers.into();
    }
    described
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
