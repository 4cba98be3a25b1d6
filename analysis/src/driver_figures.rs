//! Makes sense of what drivers say of a compiled shader. Each driver has names of its own for the
//! same few things.

use serde_json::Value;
use std::collections::BTreeMap;

/// What a figure is about, with the most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Registers,
    Spills,
    Occupancy,
    SharedMemory,
    Other,
}

/// The first topic with one of its words in a figure's name has that figure.
const WORDS: [(Topic, &[&str]); 5] = [
    (Topic::Other, &["pre-sched", "hash"]),
    (
        Topic::Spills,
        &["spill", "scratch", "local memory", "stack size"],
    ),
    (Topic::Registers, &["gpr", "register"]),
    (
        Topic::Occupancy,
        &["per simd", "waves", "warps", "occupancy"],
    ),
    (
        Topic::SharedMemory,
        &["lds", "shared memory", "workgroup memory"],
    ),
];

/// An AMD SIMD has one of these numbers of vector registers for each lane, by its generation and
/// the width of a subgroup.
const AMD_REGISTER_FILES: [u64; 5] = [256, 512, 768, 1024, 1536];
/// AMD's GPUs hand registers out in blocks of up to this many.
const AMD_REGISTER_BLOCK: u64 = 24;
/// With more than this, no AMD GPU can keep as many subgroups in flight as it has room for.
const MANY_AMD_REGISTERS: u64 = 96;
const FEW_SUBGROUPS: u64 = 8;

/// The figures of one executable.
#[derive(Clone, Copy)]
pub struct Figures<'a>(pub &'a BTreeMap<String, Value>);

/// An executable's registers, and the subgroups for which they leave room.
pub struct RegisterLimit {
    pub registers: u64,
    pub subgroups: u64,
}

impl Topic {
    pub fn of(name: &str) -> Self {
        let name = name.to_lowercase();
        let mut topics = WORDS.iter();
        let found = topics.find(|(_, words)| words.iter().any(|word| name.contains(word)));
        found.map_or(Self::Other, |&(topic, _)| topic)
    }
}

impl<'a> Figures<'a> {
    pub fn telling_first(self) -> Vec<(Topic, &'a str, &'a Value)> {
        let figures = self.0.iter();
        let mut figures =
            Vec::from_iter(figures.map(|(name, it)| (Topic::of(name), &name[..], it)));
        figures.sort_by_key(|&(topic, ..)| topic);
        figures
    }

    /// Returns the figure that counts spills to memory, if there are any. Scalar and uniform
    /// registers spill to other registers, which costs little.
    pub fn spills(self) -> Option<(&'a str, u64)> {
        self.0.iter().find_map(|(name, value)| {
            let lower = name.to_lowercase();
            let goes_to_memory = !lower.contains("sgpr") && !lower.contains("to reg");
            let count = value.as_u64().filter(|&count| count > 0)?;
            (lower.contains("spill") && goes_to_memory).then_some((&name[..], count))
        })
    }

    /// Only RADV gives both of the figures that this takes. Shared memory may be what keeps the
    /// subgroups few, so one more of them has to overflow a register file that these fit in.
    pub fn register_limit(self) -> Option<RegisterLimit> {
        let number = |name: &str| {
            self.0
                .get(name)?
                .as_u64()
                .filter(|&it| it <= u16::MAX.into())
        };
        let (registers, subgroups) = (number("VGPRs")?, number("Subgroups per SIMD")?);
        let fills = |&file: &u64| {
            subgroups * registers <= file
                && (subgroups + 1) * (registers + AMD_REGISTER_BLOCK) > file
        };
        let is_limited = registers > MANY_AMD_REGISTERS
            && subgroups <= FEW_SUBGROUPS
            && AMD_REGISTER_FILES.iter().any(fills);
        is_limited.then_some(RegisterLimit {
            registers,
            subgroups,
        })
    }
}
