//! The record of block counts.

use super::Malformed;
use super::wire::{Cursor, Put};
use crate::model::{BlockCounts, BoundResource, StageBlocks};

const MOST_STAGES: usize = 8;
const MOST_RESOURCES: usize = 1 << 16;
/// Each block takes an id, and Vulkan promises no more ids than this.
const MOST_BLOCKS: usize = 1 << 22;

pub fn encode(out: &mut Vec<u8>, counts: &BlockCounts) {
    out.number(counts.device);
    out.number(counts.frame);
    out.number(counts.pipeline);
    out.list(counts.groups.as_slice(), |out, groups| {
        groups.iter().for_each(|&it| out.number(it))
    });
    out.number(counts.calls);
    out.list(counts.bound_bytes.as_slice(), |out, &bytes| {
        out.number(bytes)
    });
    out.list(&counts.stages, |out, stage| {
        out.bytes(stage.stage.as_bytes());
        out.number(stage.subgroup_size.unwrap_or(0));
        out.number(stage.is_before_tests);
        out.list(&stage.blocks, |out, block| {
            block.iter().for_each(|&it| out.number(it))
        });
    });
    out.list(&counts.resources, |out, resource| {
        out.number(resource.number);
        out.optional_number(resource.memory_type);
        out.number(resource.bytes);
    });
}

pub fn decode(mut input: Cursor<'_>) -> Result<BlockCounts, Malformed> {
    Ok(BlockCounts {
        device: input.narrow()?,
        frame: input.number()?,
        pipeline: input.narrow()?,
        groups: input
            .list(1, |input| {
                Ok([input.narrow()?, input.narrow()?, input.narrow()?])
            })?
            .pop(),
        calls: input.number()?,
        bound_bytes: input.list(1, |input| input.number())?.pop(),
        stages: input.list(MOST_STAGES, |input| {
            Ok(StageBlocks {
                stage: input.text()?.to_string(),
                subgroup_size: Some(input.narrow()?).filter(|&size| size > 0),
                is_before_tests: input.number()? != 0,
                blocks: input.list(MOST_BLOCKS, |input| Ok([input.number()?, input.number()?]))?,
            })
        })?,
        resources: input.list(MOST_RESOURCES, |input| {
            Ok(BoundResource {
                number: input.number()?,
                memory_type: input.optional_number()?,
                bytes: input.number()?,
            })
        })?,
    })
}
