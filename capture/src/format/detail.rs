//! The details of passes and commands, and the descriptor sets that those refer to.
//!
//! The layer encodes these on the program's threads, so nothing here allocates on that side.

use super::Malformed;
use super::wire::{Burst, Cursor, LONGEST_NUMBER, Put};
use crate::model::{
    AttachmentDetail, BarrierDetail, BoundSet, CopyDetail, CopySide, DescribedResource,
    DescriptorDetail, PassDetail, ResourcePart,
};

/// A detail starts with one of these. In formats before 1.2 it starts with a brace.
const PASS: u8 = 1;
const BARRIER: u8 = 2;
const INPUTS: u8 = 3;
const COPY: u8 = 4;

const NO_RESOURCE: u8 = 0;
const RANGE: u8 = 1;
const VIEW: u8 = 2;

const MOST_ITEMS: usize = 1 << 16;

pub enum Decoded<'a> {
    Json(&'a [u8]),
    Pass(PassDetail, Vec<AttachmentDetail<'a>>),
    /// Each pair is the old and the new layout of an image.
    Barrier(BarrierDetail, Vec<[i32; 2]>),
    Copy(CopyDetail),
    Inputs {
        sets: Vec<BoundSet<Vec<u32>>>,
        push_constants: &'a [u8],
    },
}

pub fn encode_pass<'a>(
    out: &mut Vec<u8>,
    pass: PassDetail,
    attachments: impl ExactSizeIterator<Item = AttachmentDetail<'a>>,
) {
    out.push(PASS);
    for number in [
        pass.width,
        pass.height,
        pass.view_mask,
        pass.layers,
        pass.subpasses,
        attachments.len() as u32,
    ] {
        out.number(number);
    }
    for attachment in attachments {
        out.enumerant(attachment.format);
        out.number(attachment.samples);
        out.enumerant(attachment.load);
        out.enumerant(attachment.store);
        out.number(attachment.is_swapchain);
        out.optional_number(attachment.memory_type);
        out.bytes(attachment.name);
    }
}

/// Joins a command's barriers, and writes the detail as it goes and when it is dropped.
pub struct BarrierWriter<'a> {
    out: &'a mut Vec<u8>,
    barrier: BarrierDetail,
}

impl<'a> BarrierWriter<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        out.push(BARRIER);
        Self {
            out,
            barrier: BarrierDetail::default(),
        }
    }

    /// The classic flags are the low bits of the wide ones.
    #[inline]
    pub fn add(&mut self, stages: [u64; 2], accesses: [u64; 2]) -> &mut Self {
        for side in 0..2 {
            self.barrier.stages[side] |= stages[side];
            self.barrier.accesses[side] |= accesses[side];
        }
        self
    }

    #[inline]
    pub fn of_buffer(&mut self) {
        self.barrier.buffers += 1;
    }

    pub fn of_image(&mut self, old_layout: i32, new_layout: i32) {
        self.barrier.images += 1;
        if old_layout != new_layout {
            self.out.number(true);
            self.out.enumerant(old_layout);
            self.out.enumerant(new_layout);
        }
    }
}

impl Drop for BarrierWriter<'_> {
    fn drop(&mut self) {
        let BarrierDetail {
            stages,
            accesses,
            buffers,
            images,
        } = self.barrier;
        let mut end = Burst::<{ 7 * LONGEST_NUMBER }>::new();
        end.number(false);
        for [first, second] in [stages, accesses, [buffers.into(), images.into()]] {
            end.number(first);
            end.number(second);
        }
        end.move_to(self.out);
    }
}

/// The push constants come first, so that they can be found without reading the sets.
pub fn encode_inputs<'a>(
    out: &mut Vec<u8>,
    push_constants: &[u8],
    sets: impl Iterator<Item = BoundSet<&'a [u32]>>,
) {
    out.push(INPUTS);
    out.bytes(push_constants);
    for set in sets {
        out.number(set.number);
        out.optional_number(set.index);
        out.list(set.dynamic_offsets, |out, &offset| out.number(offset));
    }
}

pub fn encode_copy(out: &mut Vec<u8>, copy: CopyDetail) {
    out.push(COPY);
    out.number(copy.bytes);
    for side in copy.sides {
        out.optional_number(side.memory_type);
        out.number(side.is_only_for_copies);
    }
}

pub fn decode(bytes: &[u8]) -> Result<Decoded<'_>, Malformed> {
    let mut input = Cursor(bytes);
    Ok(match input.narrow()? {
        b'{' => Decoded::Json(bytes),
        PASS => {
            let pass = PassDetail {
                width: input.narrow()?,
                height: input.narrow()?,
                view_mask: input.narrow()?,
                layers: input.narrow()?,
                subpasses: input.narrow()?,
            };
            Decoded::Pass(pass, input.list(MOST_ITEMS, decode_attachment)?)
        }
        BARRIER => {
            let mut transitions = Vec::new();
            while input.number()? != 0 {
                transitions.push([input.enumerant()?, input.enumerant()?]);
            }
            let barrier = BarrierDetail {
                stages: [input.number()?, input.number()?],
                accesses: [input.number()?, input.number()?],
                buffers: input.narrow()?,
                images: input.narrow()?,
            };
            Decoded::Barrier(barrier, transitions)
        }
        INPUTS => {
            let push_constants = input.bytes()?;
            let mut sets = Vec::new();
            while !input.is_empty() {
                sets.push(BoundSet {
                    number: input.narrow()?,
                    index: input.optional_number()?,
                    dynamic_offsets: input.list(MOST_ITEMS, Cursor::narrow)?,
                });
            }
            Decoded::Inputs {
                sets,
                push_constants,
            }
        }
        COPY => {
            let bytes = input.number()?;
            let mut side = || {
                Ok(CopySide {
                    memory_type: input.optional_number()?,
                    is_only_for_copies: input.number()? != 0,
                })
            };
            Decoded::Copy(CopyDetail {
                bytes,
                sides: [side()?, side()?],
            })
        }
        _ => return Err(Malformed("a detail is of an unknown kind")),
    })
}

fn decode_attachment<'a>(input: &mut Cursor<'a>) -> Result<AttachmentDetail<'a>, Malformed> {
    Ok(AttachmentDetail {
        format: input.enumerant()?,
        samples: input.narrow()?,
        load: input.enumerant()?,
        store: input.enumerant()?,
        is_swapchain: input.number()? != 0,
        memory_type: input.optional_number()?,
        name: input.bytes()?,
    })
}

/// Some of its descriptors follow, each from [`encode_descriptor`].
pub fn begin_descriptor_set(out: &mut Vec<u8>, descriptors: usize) {
    out.number(descriptors as u64);
}

pub fn encode_descriptor(out: &mut Vec<u8>, descriptor: DescriptorDetail<'_>) {
    out.number(descriptor.binding);
    out.number(descriptor.element);
    out.enumerant(descriptor.descriptor_type);
    let Some(resource) = descriptor.resource else {
        return out.push(NO_RESOURCE);
    };
    match resource.part {
        ResourcePart::Range { offset, bytes } => {
            out.push(RANGE);
            out.number(offset);
            out.number(bytes);
        }
        ResourcePart::View {
            number,
            format,
            size,
        } => {
            out.push(VIEW);
            out.number(number);
            out.enumerant(format);
            size.into_iter().for_each(|side| out.number(side));
        }
    }
    out.number(resource.number);
    out.optional_number(resource.memory_type);
    out.bytes(resource.name);
}

/// Returns how many descriptors the set has, and those that are described.
pub fn decode_descriptor_set(bytes: &[u8]) -> Result<(u64, Vec<DescriptorDetail<'_>>), Malformed> {
    let mut input = Cursor(bytes);
    let all = input.number()?;
    let mut descriptors = Vec::new();
    while !input.is_empty() {
        descriptors.push(DescriptorDetail {
            binding: input.narrow()?,
            element: input.narrow()?,
            descriptor_type: input.enumerant()?,
            resource: decode_resource(&mut input)?,
        });
    }
    Ok((all, descriptors))
}

fn decode_resource<'a>(input: &mut Cursor<'a>) -> Result<Option<DescribedResource<'a>>, Malformed> {
    let part = match input.narrow()? {
        NO_RESOURCE => return Ok(None),
        RANGE => ResourcePart::Range {
            offset: input.number()?,
            bytes: input.number()?,
        },
        VIEW => ResourcePart::View {
            number: input.number()?,
            format: input.enumerant()?,
            size: [input.narrow()?, input.narrow()?, input.narrow()?],
        },
        _ => return Err(Malformed("a descriptor is of an unknown kind")),
    };
    Ok(Some(DescribedResource {
        part,
        number: input.number()?,
        memory_type: input.optional_number()?,
        name: input.bytes()?,
    }))
}
