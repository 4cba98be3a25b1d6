//! Makes sense of what drivers say of a compiled shader. Each driver has names of its own for the
//! same few things.

use crate::units::counted;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fmt;
use tickline_capture::model::SUBGROUP_SIZE;

/// What a figure is about, with the most important first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Registers,
    Spills,
    Occupancy,
    SharedMemory,
    Other,
}

/// Words for an invocation's private memory, or for the stores to it, which is where spills go:
/// AMD's and Intel's, NVIDIA's, NVK's and Turnip's.
const SCRATCH_WORDS: &[&str] = &["scratch", "local memory", "slm size", "stp count"];

/// A figure belongs to the first topic that has a word of its name.
const WORDS: [(Topic, &[&str]); 6] = [
    (Topic::Other, &["pre-sched", "hash"]),
    (Topic::Spills, SCRATCH_WORDS),
    (
        Topic::Spills,
        &["spill", "fills", "ldp count", "stack size"],
    ),
    (Topic::Registers, &["gpr", "register"]),
    (
        Topic::Occupancy,
        &["per simd", "waves", "warps", "occupancy", "subgroup size"],
    ),
    (
        Topic::SharedMemory,
        &["lds", "shared memory", "workgroup memory"],
    ),
];

/// The vector registers that a SIMD has for each lane of a subgroup of 64, before RDNA.
const GCN_REGISTER_FILES: &[u64] = &[256];
/// The same for a subgroup of 32 from RDNA on, by the chip. A subgroup of 64 has half as many.
const RDNA_REGISTER_FILES: &[u64] = &[1024, 1536];
/// AMD's GPUs hand registers out in blocks of up to this many.
const AMD_REGISTER_BLOCK: u64 = 24;
/// With more than this, no AMD GPU can keep as many subgroups in flight as it has room for.
const MANY_AMD_REGISTERS: u64 = 96;
const FEW_SUBGROUPS: u64 = 8;
const RADV_OCCUPANCY: &str = "Subgroups per SIMD";

/// The figures of one executable.
#[derive(Clone, Copy)]
pub struct Figures<'a>(pub &'a BTreeMap<String, Value>);

/// The figure that shows an executable's spills to memory.
#[derive(Debug, PartialEq, Eq)]
pub struct Spills<'a> {
    pub name: &'a str,
    pub value: u64,
    /// The figure is about spilled registers alone. Otherwise it covers arrays in memory too.
    pub is_exact: bool,
}

/// How much work one SIMD holds at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupancy {
    Subgroups(u64),
    /// All that is known where the capture lacks the subgroup size.
    Invocations(u64),
}

/// An executable's vector registers, and the occupancy for which they leave room.
#[derive(Debug, PartialEq, Eq)]
pub struct RegisterLimit {
    pub registers: u64,
    pub occupancy: Occupancy,
}

impl fmt::Display for Occupancy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&match *self {
            Self::Subgroups(number) => counted(number, "subgroup", "subgroups"),
            Self::Invocations(number) => counted(number, "invocation", "invocations"),
        })
    }
}

impl Topic {
    pub fn of(name: &str) -> Self {
        let found = WORDS.iter().find(|(_, words)| has_any(name, words));
        found.map_or(Self::Other, |&(topic, _)| topic)
    }
}

impl<'a> Figures<'a> {
    /// Returns the figures in the order of their topics, less the hashes, which tell a reader nothing.
    pub fn by_topic(self) -> Vec<(Topic, &'a str, &'a Value)> {
        let figures = self.0.iter().filter(|(name, _)| !has_any(name, &["hash"]));
        let mut figures =
            Vec::from_iter(figures.map(|(name, it)| (Topic::of(name), &name[..], it)));
        figures.sort_by_key(|&(topic, ..)| topic);
        figures
    }

    /// Returns the figure that shows spills to memory, if there are any. Where a driver counts
    /// spills, its scratch memory adds nothing: with no spills, that holds only arrays and stacks.
    pub fn spills(self) -> Option<Spills<'a>> {
        let is_exact = self.0.keys().any(|name| counts_spills_to_memory(name));
        let shows_spills = |name: &str| match is_exact {
            true => counts_spills_to_memory(name),
            false => has_any(name, SCRATCH_WORDS),
        };
        self.0.iter().find_map(|(name, value)| {
            let value = value.as_u64().filter(|&it| it > 0 && shows_spills(name))?;
            Some(Spills {
                name,
                value,
                is_exact,
            })
        })
    }

    /// Returns how much work one SIMD holds at once. Only RADV says.
    pub fn occupancy(self) -> Option<Occupancy> {
        let stated = self.number(RADV_OCCUPANCY)?;
        if !self.is_of_rdna()? {
            return Some(Occupancy::Subgroups(stated));
        }
        // From RDNA on, RADV counts in units of 32 lanes, so a subgroup of 64 counts twice.
        let invocations = stated * 32;
        Some(match self.number(SUBGROUP_SIZE).filter(|&size| size > 0) {
            Some(size) => Occupancy::Subgroups(invocations / size),
            None => Occupancy::Invocations(invocations),
        })
    }

    /// Explains RADV's figure for occupancy where it does not mean what its name says.
    pub fn remark(self) -> Option<String> {
        let occupancy = self.occupancy()?;
        (occupancy != Occupancy::Subgroups(self.number(RADV_OCCUPANCY)?)).then(|| {
            format!("\"{RADV_OCCUPANCY}\" is in units of 32 lanes, so a SIMD holds {occupancy}.")
        })
    }

    /// Shared memory may be what keeps the occupancy low. The registers get the blame only if one
    /// more subgroup would overflow a register file that the present ones fit in.
    pub fn register_limit(self) -> Option<RegisterLimit> {
        let registers = self.number("VGPRs")?;
        let occupancy = self.occupancy()?;
        // Without the subgroup size, the narrower one gives the most that they can be.
        let size = self.number(SUBGROUP_SIZE).unwrap_or(32);
        let subgroups = match occupancy {
            Occupancy::Subgroups(subgroups) => subgroups,
            Occupancy::Invocations(invocations) => invocations / 32,
        };
        let (files, share) = match self.is_of_rdna()? {
            true => (RDNA_REGISTER_FILES, (size / 32).max(1)),
            false => (GCN_REGISTER_FILES, 1),
        };
        let fills = |file: u64| {
            subgroups * registers <= file
                && (subgroups + 1) * (registers + AMD_REGISTER_BLOCK) > file
        };
        let is_limited = registers > MANY_AMD_REGISTERS
            && subgroups <= FEW_SUBGROUPS
            && files.iter().any(|file| fills(file / share));
        is_limited.then_some(RegisterLimit {
            registers,
            occupancy,
        })
    }

    /// Before RDNA, scalar registers come in blocks of 8 or 16, and a subgroup has at most 112.
    /// From RDNA on, RADV states 128 or 108 for every shader.
    fn is_of_rdna(self) -> Option<bool> {
        let scalar_registers = self.number("SGPRs")?;
        Some(scalar_registers > 112 || !scalar_registers.is_multiple_of(8))
    }

    /// A value too large for a count of registers or subgroups is taken to be absent.
    fn number(self, name: &str) -> Option<u64> {
        let value = self.0.get(name)?.as_u64()?;
        (value <= u16::MAX.into()).then_some(value)
    }
}

fn has_any(name: &str, words: &[&str]) -> bool {
    let name = name.to_lowercase();
    words.iter().any(|word| name.contains(word))
}

/// Scalar and uniform registers spill to other registers, which costs little.
fn counts_spills_to_memory(name: &str) -> bool {
    has_any(name, &["spill"]) && !has_any(name, &["sgpr", "to reg"])
}

#[cfg(test)]
mod tests;
