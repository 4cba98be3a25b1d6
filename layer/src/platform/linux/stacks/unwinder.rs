//! Walks a copy of a stack, by the tables that compilers leave for exceptions.

use super::code_map::{CodeMapping, Image, code_mappings};
use super::sampler::Sample;
use crate::platform::FoundModule;
use crate::platform::linux::{OwnMemory, now_ns};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{FrameAddress, Unwinder as _};
use std::collections::BTreeMap;
use tickline_capture::format::limits::STACK_DEPTH;
use tickline_capture::model::Address;

const BLOCKED_STACK_BYTES: usize = 128 << 10;
/// The list of mappings is read again this often, and sooner for an address that it lacks.
const MAP_LIFE_NS: u64 = 2_000_000_000;
const SHORTEST_MAP_LIFE_NS: u64 = 100_000_000;
/// No frame lies there, so a step that depends on the frame pointer fails.
const UNKNOWN_FRAME_POINTER: u64 = 1;

pub struct Unwinder {
    memory: OwnMemory,
    mappings: Vec<CodeMapping>,
    mapped_at_ns: u64,
    /// These go by the start of their mapping.
    loaded: BTreeMap<u64, Loaded>,
    /// This counts the batches of stacks. The mappings were last read during `mapped_in_batch`.
    batch: u64,
    mapped_in_batch: u64,
    modules_found: u32,
    /// The caller takes these, before it passes on a stack that leads through them.
    pub new_modules: Vec<FoundModule>,
    tables: UnwinderX86_64<Vec<u8>>,
    cache: CacheX86_64,
}

struct Loaded {
    mapping: CodeMapping,
    number: u32,
    bias: u64,
    /// The hash of its first page, and the batch in which that was last compared with memory.
    fingerprint: u64,
    checked_in_batch: u64,
}

/// A walk that is under way.
#[derive(Clone, Copy)]
struct Position {
    address: FrameAddress,
    registers: UnwindRegsX86_64,
}

/// A walk that has ended.
struct Walk {
    addresses: Vec<Address>,
    /// It has reached the thread's first function, or the greatest depth.
    is_whole: bool,
}

impl Unwinder {
    /// The error completes the sentence "There are no call stacks, because…".
    pub fn new() -> Result<Self, String> {
        let memory = OwnMemory::open().map_err(|error| {
            format!("the process may not read its own memory through /proc: {error}. A program that is setuid, or has called prctl(PR_SET_DUMPABLE, 0), needs fs.suid_dumpable=1 or root")
        })?;
        Ok(Self {
            memory,
            mappings: Vec::new(),
            mapped_at_ns: 0,
            loaded: BTreeMap::new(),
            batch: 1,
            mapped_in_batch: 0,
            modules_found: 0,
            new_modules: Vec::new(),
            tables: UnwinderX86_64::new(),
            cache: CacheX86_64::new(),
        })
    }

    /// A library may have been unloaded since the previous stacks, and another put at its address.
    /// So each binary is checked again when a stack next leads through it.
    pub fn begin_batch(&mut self) {
        self.batch += 1;
    }

    /// The result is sound only if the thread has not run meanwhile.
    pub fn of_blocked(&mut self, [stack_pointer, instruction_pointer]: [u64; 2]) -> Vec<Address> {
        let stack = self.memory.read_up_to(stack_pointer, BLOCKED_STACK_BYTES);
        let sample = Sample {
            instruction_pointer,
            stack_pointer,
            frame_pointer: None,
            stack: &stack,
        };
        let walk = self.walk(&sample);
        if walk.is_whole || self.mapped_in_batch == self.batch {
            return walk.addresses;
        }
        // This one stack stands for the whole wait, and may lead through a library that was loaded
        // a moment ago.
        self.read_mappings_if_older(0);
        self.walk(&sample).addresses
    }

    pub fn of_sample(&mut self, sample: &Sample<'_>) -> Vec<Address> {
        self.walk(sample).addresses
    }

    fn walk(&mut self, sample: &Sample<'_>) -> Walk {
        self.read_mappings_if_older(MAP_LIFE_NS);
        let frame_pointer = sample.frame_pointer.unwrap_or(UNKNOWN_FRAME_POINTER);
        let mut position = Some(Position {
            address: FrameAddress::from_instruction_pointer(sample.instruction_pointer),
            registers: UnwindRegsX86_64::new(
                sample.instruction_pointer,
                sample.stack_pointer,
                frame_pointer,
            ),
        });
        let mut addresses = Vec::new();
        let mut is_whole = false;
        while let Some(at) = position.filter(|_| addresses.len() < STACK_DEPTH)
            && let Some(address) = self.locate(at.address.address_for_lookup())
        {
            addresses.push(address);
            position = match self.step(at, sample) {
                Err(_) if at.registers.bp() == UNKNOWN_FRAME_POINTER => {
                    self.step_by_search(at, sample)
                }
                next => {
                    is_whole = matches!(next, Ok(None));
                    next.ok().flatten()
                }
            };
        }
        Walk {
            is_whole: is_whole || addresses.len() == STACK_DEPTH,
            addresses,
        }
    }

    /// Returns `None` at the thread's first function.
    fn step(
        &mut self,
        mut at: Position,
        sample: &Sample<'_>,
    ) -> Result<Option<Position>, framehop::Error> {
        let mut read = |address| word_at(sample, address).ok_or(());
        let next =
            self.tables
                .unwind_frame(at.address, &mut at.registers, &mut self.cache, &mut read)?;
        let address = next.and_then(FrameAddress::from_return_address);
        Ok(address.map(|address| Position { address, ..at }))
    }

    /// The kernel does not tell a blocked thread's frame pointer, and some functions find their
    /// frame only by that. So this looks for the return address, and takes the first from which the
    /// walk goes on soundly to the thread's first function.
    fn step_by_search(&mut self, at: Position, sample: &Sample<'_>) -> Option<Position> {
        let end = sample.stack_pointer + sample.stack.len() as u64;
        let mut slots = (at.registers.sp().next_multiple_of(16)..end).step_by(16);
        slots.find_map(|frame_pointer| {
            let return_address = word_at(sample, frame_pointer + 8)?;
            self.mapping_of(return_address)?;
            if !self.may_have_called(return_address, at.address.address()) {
                return None;
            }
            let mut guess = at;
            guess.registers.set_bp(frame_pointer);
            let next = self.step(guess, sample).ok()??;
            self.reaches_the_start(next, sample).then_some(next)
        })
    }

    fn reaches_the_start(&mut self, mut at: Position, sample: &Sample<'_>) -> bool {
        while self.locate(at.address.address_for_lookup()).is_some() {
            match self.step(at, sample) {
                Ok(Some(next)) => at = next,
                end => return end.is_ok(),
            }
        }
        false
    }

    /// Stacks are littered with the return addresses of calls that are over. A direct call tells
    /// which function it was to, unless that is a stub that jumps to another library.
    fn may_have_called(&self, return_address: u64, inside_callee: u64) -> bool {
        const LONGEST_FUNCTION: u64 = 32 << 10;
        let Some(before) = self.memory.read::<[u8; 7]>(return_address.wrapping_sub(7)) else {
            return false;
        };
        if let [_, _, 0xe8, distance @ ..] = before {
            let target = return_address.wrapping_add_signed(i32::from_ne_bytes(distance).into());
            let is_stub = matches!(
                self.memory.read::<[u8; 6]>(target),
                Some([0xff, 0x25, ..] | [0xf3, 0x0f, 0x1e, 0xfa, 0xf2 | 0xff, _])
            );
            return is_stub || inside_callee.wrapping_sub(target) < LONGEST_FUNCTION;
        }
        let is_indirect_call = |pair: &[u8]| pair[0] == 0xff && pair[1] >> 3 & 7 == 2;
        before.windows(2).any(is_indirect_call)
    }

    /// Returns `None` if there is no code at that address.
    fn locate(&mut self, address: u64) -> Option<Address> {
        if self.mapping_of(address).is_none() {
            self.read_mappings_if_older(SHORTEST_MAP_LIFE_NS);
        }
        if self.mapping_of(address)?.file.is_some() && !self.is_still_loaded(address) {
            if self.mapped_in_batch != self.batch {
                self.read_mappings_if_older(0);
            }
            self.load(self.mapping_of(address)?.clone());
        }
        let start = self.mapping_of(address)?.addresses.start;
        Some(match self.loaded.get(&start) {
            Some(loaded) => Address {
                module: loaded.number,
                offset: address.wrapping_sub(loaded.bias),
            },
            None => Address {
                module: 0,
                offset: 0,
            },
        })
    }

    /// Forgets the binary that was known at that address, if something else is there now.
    fn is_still_loaded(&mut self, address: u64) -> bool {
        let Some(start) = self.mapping_of(address).map(|it| it.addresses.start) else {
            return false;
        };
        let Some(loaded) = self.loaded.get_mut(&start) else {
            return false;
        };
        let is_same = std::mem::replace(&mut loaded.checked_in_batch, self.batch) == self.batch
            || loaded.mapping.fingerprint(&self.memory) == loaded.fingerprint;
        if !is_same {
            self.loaded.remove(&start);
            self.tables.remove_module(start);
        }
        is_same
    }

    fn mapping_of(&self, address: u64) -> Option<&CodeMapping> {
        let at = self
            .mappings
            .partition_point(|it| it.addresses.end <= address);
        self.mappings
            .get(at)
            .filter(|it| it.addresses.contains(&address))
    }

    fn load(&mut self, mapping: CodeMapping) {
        let Some((path, start)) = mapping.file.clone() else {
            return;
        };
        if self.loaded.contains_key(&mapping.addresses.start) {
            return;
        }
        let mut bias = start;
        let mut build_id = Vec::new();
        if let Some(image) = Image::read(&self.memory, start) {
            bias = image.bias;
            build_id = image.build_id;
            let addresses = mapping.addresses.clone();
            self.tables.add_module(framehop::Module::new(
                String::new(),
                addresses,
                bias,
                image.tables,
            ));
        }
        self.modules_found += 1;
        let number = self.modules_found;
        self.new_modules.push(FoundModule {
            number,
            path,
            build_id,
        });
        self.loaded.insert(
            mapping.addresses.start,
            Loaded {
                fingerprint: mapping.fingerprint(&self.memory),
                checked_in_batch: self.batch,
                mapping,
                number,
                bias,
            },
        );
    }

    fn read_mappings_if_older(&mut self, age_ns: u64) {
        if now_ns() < self.mapped_at_ns + age_ns {
            return;
        }
        self.mappings = code_mappings();
        self.mapped_at_ns = now_ns();
        self.mapped_in_batch = self.batch;
        let gone = self
            .loaded
            .extract_if(.., |_, it| !self.mappings.contains(&it.mapping));
        for (start, _) in gone {
            self.tables.remove_module(start);
        }
    }
}

fn word_at(sample: &Sample<'_>, address: u64) -> Option<u64> {
    let offset = usize::try_from(address.checked_sub(sample.stack_pointer)?).ok()?;
    Some(u64::from_ne_bytes(
        *sample.stack.get(offset..)?.first_chunk()?,
    ))
}
