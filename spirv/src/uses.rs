//! Finds the variables that a function uses, by itself or through those that it calls.

use crate::instructions::{self, op};
use std::collections::{BTreeSet, HashMap};

/// For each function, this has the pointers that it follows and the functions that it calls.
pub struct Uses(HashMap<u32, Vec<u32>>);

impl Uses {
    pub fn of(code: &[u8]) -> Self {
        let (mut uses, mut function) = (HashMap::<u32, Vec<u32>>::new(), 0);
        for instruction in instructions::all(code) {
            // Other operands may be plain numbers, which would pass for ids.
            let (first, count) = match instruction.opcode {
                op::FUNCTION => {
                    function = instruction.words_from(1).next().unwrap_or(0);
                    continue;
                }
                op::FUNCTION_CALL => (2, usize::MAX),
                op::STORE | op::COPY_MEMORY => (0, 2),
                op::IMAGE_TEXEL_POINTER
                | op::LOAD
                | op::ACCESS_CHAIN..=op::ARRAY_LENGTH
                | op::COPY_OBJECT => (2, 1),
                _ => continue,
            };
            let ids = instruction.words_from(first).take(count);
            uses.entry(function).or_default().extend(ids);
        }
        Self(uses)
    }

    pub fn reached_from(&self, function: u32) -> BTreeSet<u32> {
        let (mut reached, mut waiting) = (BTreeSet::new(), vec![function]);
        while let Some(id) = waiting.pop() {
            if reached.insert(id) {
                waiting.extend(self.0.get(&id).into_iter().flatten());
            }
        }
        reached
    }
}
