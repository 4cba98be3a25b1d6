//! The record of changes to a device's allocations and resources.

use super::Malformed;
use super::wire::{Cursor, Put};
use crate::model::{
    Allocation, Backing, ImageShape, MemoryChange, MemoryChanges, MemoryFact, Resource,
};

const ALLOCATED: u8 = 0;
const REFUSED: u8 = 1;
const MADE: u8 = 2;
const NAMED: u8 = 3;
const NOTED: u8 = 4;
const GONE: u8 = 5;
const BUDGET: u8 = 6;
const OWN: u8 = 7;

/// Any higher number is one more than that of an allocation.
const SPARSE: u64 = 0;
const SWAPCHAIN: u64 = 1;

/// Each change has its length, so that a reader can pass over a kind that it does not know.
pub fn encode(
    out: &mut Vec<u8>,
    device: u32,
    is_restatement: bool,
    changes: &[(u64, MemoryChange)],
) {
    out.number(device);
    out.number(is_restatement);
    let mut previous_frame = 0;
    let mut body = Vec::new();
    for (frame, change) in changes {
        out.difference(*frame, std::mem::replace(&mut previous_frame, *frame));
        body.clear();
        encode_change(&mut body, change);
        out.bytes(&body);
    }
}

fn encode_change(out: &mut Vec<u8>, change: &MemoryChange) {
    let mut numbers = |kind: u8, numbers: &[u64]| {
        out.push(kind);
        numbers.iter().for_each(|&it| out.number(it));
    };
    let of_allocation = |it: &Allocation| {
        [
            it.number,
            it.memory_type.into(),
            it.bytes,
            it.is_imported.into(),
        ]
    };
    match change {
        MemoryChange::Allocated(allocation) => numbers(ALLOCATED, &of_allocation(allocation)),
        MemoryChange::Refused(allocation) => numbers(REFUSED, &of_allocation(allocation)),
        MemoryChange::Made(resource) => {
            let (place, offset) = match resource.backing {
                Backing::Sparse => (SPARSE, 0),
                Backing::Swapchain => (SWAPCHAIN, 0),
                Backing::Memory { allocation, offset } => (allocation + 1, offset),
            };
            numbers(
                MADE,
                &[
                    resource.number,
                    resource.bytes,
                    resource.usage,
                    place,
                    offset,
                ],
            );
            out.list(resource.image.as_slice(), |out, image| {
                out.enumerant(image.format);
                for number in image.extent.into_iter().chain([
                    image.layers,
                    image.samples,
                    image.is_linear.into(),
                ]) {
                    out.number(number);
                }
            });
        }
        MemoryChange::Named { number, name } => {
            numbers(NAMED, &[*number]);
            out.bytes(name.as_bytes());
        }
        &MemoryChange::Noted { number, fact } => numbers(NOTED, &[number, fact as u64]),
        &MemoryChange::Gone { number } => numbers(GONE, &[number]),
        &MemoryChange::Budget {
            heap,
            budget,
            usage,
        } => numbers(BUDGET, &[heap.into(), budget, usage]),
        &MemoryChange::Own { bytes } => numbers(OWN, &[bytes]),
    }
}

pub fn decode(mut input: Cursor<'_>) -> Result<MemoryChanges, Malformed> {
    let mut all = MemoryChanges {
        device: input.narrow()?,
        is_restatement: input.number()? != 0,
        changes: Vec::new(),
    };
    let mut frame = 0;
    while !input.is_empty() {
        frame = input.difference(frame)?;
        all.changes
            .extend(decode_change(Cursor(input.bytes()?))?.map(|change| (frame, change)));
    }
    Ok(all)
}

fn decode_change(mut input: Cursor<'_>) -> Result<Option<MemoryChange>, Malformed> {
    Ok(Some(match input.narrow()? {
        ALLOCATED => MemoryChange::Allocated(decode_allocation(input)?),
        REFUSED => MemoryChange::Refused(decode_allocation(input)?),
        MADE => MemoryChange::Made(decode_resource(input)?),
        NAMED => MemoryChange::Named {
            number: input.number()?,
            name: input.text()?,
        },
        NOTED => {
            let number = input.number()?;
            return Ok(MemoryFact::from_code(input.narrow()?)
                .map(|fact| MemoryChange::Noted { number, fact }));
        }
        GONE => MemoryChange::Gone {
            number: input.number()?,
        },
        BUDGET => MemoryChange::Budget {
            heap: input.narrow()?,
            budget: input.number()?,
            usage: input.number()?,
        },
        OWN => MemoryChange::Own {
            bytes: input.number()?,
        },
        _ => return Ok(None),
    }))
}

fn decode_allocation(mut input: Cursor<'_>) -> Result<Allocation, Malformed> {
    Ok(Allocation {
        number: input.number()?,
        memory_type: input.narrow()?,
        bytes: input.number()?,
        is_imported: input.number()? != 0,
    })
}

fn decode_resource(mut input: Cursor<'_>) -> Result<Resource, Malformed> {
    let image = |input: &mut Cursor<'_>| {
        Ok(ImageShape {
            format: input.enumerant()?,
            extent: [input.narrow()?, input.narrow()?, input.narrow()?],
            layers: input.narrow()?,
            samples: input.narrow()?,
            is_linear: input.number()? != 0,
        })
    };
    Ok(Resource {
        number: input.number()?,
        bytes: input.number()?,
        usage: input.number()?,
        backing: match (input.number()?, input.number()?) {
            (SPARSE, _) => Backing::Sparse,
            (SWAPCHAIN, _) => Backing::Swapchain,
            (place, offset) => Backing::Memory {
                allocation: place - 1,
                offset,
            },
        },
        image: input.list(1, image)?.pop(),
    })
}
