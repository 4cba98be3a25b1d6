//! An execution's counters, as changes from the same shape's previous execution in the chunk.
//!
//! The block alternates the number of values that are unchanged with the change of the next one. A
//! frame that repeats the one before therefore costs a few bytes, however many draws it has.

use super::Malformed;
use super::wire::{Burst, Cursor, LONGEST_NUMBER, Put, zigzag};

pub fn encode(out: &mut Vec<u8>, values: &[u64], previous: &mut [u64]) {
    const BLOCK: usize = 48;
    let mut unchanged = 0u64;
    let mut burst = Burst::<{ 2 * BLOCK * LONGEST_NUMBER }>::new();
    for (values, previous) in values.chunks(BLOCK).zip(previous.chunks_mut(BLOCK)) {
        if values == previous {
            unchanged += values.len() as u64;
            continue;
        }
        for (&value, previous) in values.iter().zip(previous) {
            if value == *previous {
                unchanged += 1;
            } else {
                burst.number(std::mem::take(&mut unchanged));
                burst.number(zigzag(
                    value.wrapping_sub(std::mem::replace(previous, value)) as i64,
                ));
            }
        }
        burst.move_to(out);
    }
    out.number(unchanged);
}

/// Turns the previous execution's `values` into this one's.
pub fn decode(input: &mut Cursor<'_>, mut values: &mut [u64]) -> Result<(), Malformed> {
    // A copy can stay in registers.
    let mut unread = *input;
    loop {
        let unchanged: usize = unread.narrow()?;
        match values
            .get_mut(unchanged..)
            .ok_or(Malformed("an execution has too many counters"))?
        {
            [] => break,
            [value, rest @ ..] => {
                *value = unread.difference(*value)?;
                values = rest;
            }
        }
    }
    *input = unread;
    Ok(())
}
