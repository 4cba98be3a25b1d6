//! Finds the variables that a function uses, by itself or through those that it calls.

use crate::instructions;
use spirv::Op;
use std::collections::{BTreeSet, HashMap};

/// For each function, this has the pointers that it follows and the functions that it calls.
pub struct Uses(HashMap<u32, Vec<u32>>);

impl Uses {
    pub fn of(code: &[u8]) -> Self {
        let mut uses = HashMap::<u32, Vec<u32>>::new();
        let mut function = 0;
        for instruction in instructions::all(code) {
            // Other operands may be plain numbers, which would pass for ids.
            let (first, count) = match instruction.opcode {
                Op::Function => {
                    function = instruction.words_from(1).next().unwrap_or(0);
                    continue;
                }
                Op::FunctionCall => (2, usize::MAX),
                Op::Store | Op::CopyMemory => (0, 2),
                Op::ImageTexelPointer
                | Op::Load
                | Op::AccessChain
                | Op::InBoundsAccessChain
                | Op::PtrAccessChain
                | Op::ArrayLength
                | Op::CopyObject => (2, 1),
                _ => continue,
            };
            let ids = instruction.words_from(first).take(count);
            uses.entry(function).or_default().extend(ids);
        }
        Self(uses)
    }

    pub fn reached_from(&self, function: u32) -> BTreeSet<u32> {
        let mut reached = BTreeSet::new();
        let mut waiting = vec![function];
        while let Some(id) = waiting.pop() {
            if reached.insert(id) {
                waiting.extend(self.0.get(&id).into_iter().flatten());
            }
        }
        reached
    }
}
