//! The code that counts.

use super::CountingPlan;
use crate::additions::{Additions, Body};
use crate::instructions;
use spirv::{BuiltIn, GroupOperation, MemoryModel, Op, Scope, StorageClass};

/// A subgroup has at most 128 invocations, so their numbers add up within 32 bits while each is below
/// this.
const SUMMABLE_BELOW: u32 = 1 << 24;
/// A driver inlines every call, and lavapipe takes minutes over a thousand atomic additions. So the
/// numbers of this many groups at a time go into an array, and a loop adds them.
const GROUPS_IN_A_BATCH: usize = 32;

/// The variables and the functions that a counting shader has.
pub struct Tally {
    groups: Vec<Group>,
    /// This is 1 in a fragment shader's helper invocation.
    is_helper: Option<u32>,
    /// This function adds an invocation's numbers to the counters in memory.
    flush: u32,
    /// This function calls the shader's own, and takes its place in the entry point.
    pub main: u32,
}

/// The private numbers of one group of blocks.
struct Group {
    executions: u32,
    /// One invocation of each subgroup that runs the block counts here.
    elections: Option<Elections>,
}

#[derive(Clone, Copy)]
struct Elections {
    variable: u32,
    /// This function counts.
    function: u32,
}

/// Where the counters are, and how they are added to.
#[derive(Clone, Copy)]
struct Memory {
    address: u64,
    scope: Scope,
}

impl Tally {
    pub fn declare(module: &mut Additions<'_>, plan: &CountingPlan<'_>, address: u64) -> Self {
        // Under Vulkan's memory model, the scope of the whole device needs a feature.
        let has_vulkan_model = instructions::before_functions(plan.code).any(|it| {
            it.opcode == Op::MemoryModel && it.word(1) == Some(MemoryModel::Vulkan as u32)
        });
        let memory = Memory {
            address,
            scope: if has_vulkan_model {
                Scope::QueueFamily
            } else {
                Scope::Device
            },
        };
        let has_subgroups = plan.layout.has_subgroups;
        let listed = Vec::from_iter(
            plan.entry_point
                .words_from(3 + plan.entry_point.text(2).len() / 4),
        );
        let is_helper = (plan.is_fragment && has_subgroups).then(|| module.private_number());
        let groups = Vec::from_iter((0..plan.layout.group_count).map(|_| Group {
            executions: module.private_number(),
            elections: has_subgroups.then(|| Elections::declare(module, is_helper)),
        }));
        let batch = module.private_array(2 * GROUPS_IN_A_BATCH as u32);
        let add_batch = declare_batch_addition(module, memory, batch, has_subgroups);
        let flush = module.function(|body, []| {
            unless_helper(body, is_helper, |body| {
                if has_subgroups {
                    memory.note_subgroup_size(body, &listed, plan.is_fragment);
                }
                for (first_word, groups) in (1..)
                    .step_by(2 * GROUPS_IN_A_BATCH)
                    .zip(groups.chunks(GROUPS_IN_A_BATCH))
                {
                    let address = memory.address_of(body.module, first_word);
                    flush_batch(body, groups, address, batch, add_batch);
                }
            })
        });
        let main = module.function(|body, []| {
            if let Some(is_helper) = is_helper {
                let [boolean, zero, one] = [
                    body.module.boolean(),
                    body.module.constant(0),
                    body.module.constant(1),
                ];
                let (input, _) =
                    body.module
                        .built_in(BuiltIn::HelperInvocation, boolean, &listed, false);
                let helps = body.condition(Op::Load, &[input]);
                let number = body.number(Op::Select, &[helps, one, zero]);
                body.statement(Op::Store, &[is_helper, number]);
            }
            body.call(plan.entry_point.word(1).unwrap_or_default(), &[]);
            body.call(flush, &[]);
        });
        Self {
            groups,
            is_helper,
            flush,
            main,
        }
    }

    /// This goes into the first block of the group.
    pub fn count(&self, body: &mut Body<'_, '_>, group: u32) {
        let group = &self.groups[group as usize];
        let one = body.module.constant(1);
        increase(body, group.executions, one);
        if let Some(elections) = group.elections {
            body.call(elections.function, &[]);
        }
    }

    /// This goes before an instruction that ends the invocation, or makes a helper of it.
    pub fn leave(&self, body: &mut Body<'_, '_>) {
        body.call(self.flush, &[]);
        if let Some(is_helper) = self.is_helper {
            let one = body.module.constant(1);
            body.statement(Op::Store, &[is_helper, one]);
        }
    }
}

impl Elections {
    fn declare(module: &mut Additions<'_>, is_helper: Option<u32>) -> Self {
        let variable = module.private_number();
        let function = module.function(|body, []| {
            unless_helper(body, is_helper, |body| {
                let [zero, one] = [0, 1].map(|it| body.module.constant(it));
                let is_elected = elect(body);
                let amount = body.number(Op::Select, &[is_elected, one, zero]);
                increase(body, variable, amount);
            })
        });
        Self { variable, function }
    }
}

fn increase(body: &mut Body<'_, '_>, variable: u32, amount: u32) {
    let before = body.number(Op::Load, &[variable]);
    let after = body.number(Op::IAdd, &[before, amount]);
    body.statement(Op::Store, &[variable, after]);
}

fn elect(body: &mut Body<'_, '_>) -> u32 {
    let scope = body.module.constant(Scope::Subgroup as u32);
    body.condition(Op::GroupNonUniformElect, &[scope])
}

fn reduce(body: &mut Body<'_, '_>, opcode: Op, value: u32) -> u32 {
    let scope = body.module.constant(Scope::Subgroup as u32);
    body.number(opcode, &[scope, GroupOperation::Reduce as u32, value])
}

/// What a helper invocation writes to memory is dropped, so it must win no election.
fn unless_helper<'b, 'a>(
    body: &mut Body<'b, 'a>,
    is_helper: Option<u32>,
    then: impl FnOnce(&mut Body<'b, 'a>),
) {
    let Some(is_helper) = is_helper else {
        return then(body);
    };
    let zero = body.module.constant(0);
    let helps = body.number(Op::Load, &[is_helper]);
    let is_real = body.condition(Op::IEqual, &[helps, zero]);
    body.when(is_real, then);
}

fn when_not_zero<'b, 'a>(
    body: &mut Body<'b, 'a>,
    number: u32,
    then: impl FnOnce(&mut Body<'b, 'a>),
) {
    let zero = body.module.constant(0);
    let is_some = body.condition(Op::INotEqual, &[number, zero]);
    body.when(is_some, then);
}

impl Memory {
    /// Returns the two halves of the address of a word of 64 bits.
    fn address_of(self, module: &mut Additions<'_>, word: u64) -> [u32; 2] {
        let address = self.address.wrapping_add(8 * word);
        [address as u32, (address >> 32) as u32].map(|half| module.constant(half))
    }

    /// Returns the number that was there before. Two halves make a pointer without 64-bit integers.
    fn atomically(self, body: &mut Body<'_, '_>, opcode: Op, address: [u32; 2], value: u32) -> u32 {
        let uint = body.module.uint();
        let pair_type = body.module.type_id(Op::TypeVector, &[uint, 2]);
        let pointer_type = body.module.type_id(
            Op::TypePointer,
            &[StorageClass::PhysicalStorageBuffer as u32, uint],
        );
        let [scope, relaxed] = [self.scope as u32, 0].map(|it| body.module.constant(it));
        let pair = body.value(Op::CompositeConstruct, pair_type, &address);
        let pointer = body.value(Op::Bitcast, pointer_type, &[pair]);
        body.number(opcode, &[pointer, scope, relaxed, value])
    }

    /// Declares the function that adds to a counter. It takes the two halves of the address, the
    /// amount, and 1 if the subgroup may add up its amounts first.
    fn declare_addition(self, module: &mut Additions<'_>, has_subgroups: bool) -> u32 {
        module.function(|body, [low, high, mut amount, is_summable]| {
            let [zero, one, four] = [0, 1, 4].map(|it| body.module.constant(it));
            if has_subgroups {
                let sum = reduce(body, Op::GroupNonUniformIAdd, amount);
                let is_elected = elect(body);
                let share = body.number(Op::Select, &[is_elected, sum, zero]);
                let sums = body.condition(Op::IEqual, &[is_summable, one]);
                amount = body.number(Op::Select, &[sums, share, amount]);
            }
            when_not_zero(body, amount, |body| {
                let before = self.atomically(body, Op::AtomicIAdd, [low, high], amount);
                let after = body.number(Op::IAdd, &[before, amount]);
                let has_wrapped = body.condition(Op::ULessThan, &[after, before]);
                body.when(has_wrapped, |body| {
                    let upper_half = body.number(Op::IAdd, &[low, four]);
                    self.atomically(body, Op::AtomicIAdd, [upper_half, high], one);
                });
            });
        })
    }

    /// A driver may choose another size for each shader, so only the shader can tell.
    fn note_subgroup_size(self, body: &mut Body<'_, '_>, listed: &[u32], is_fragment: bool) {
        let uint = body.module.uint();
        let (input, type_id) =
            body.module
                .built_in(BuiltIn::SubgroupSize, uint, listed, is_fragment);
        let mut size = body.value(Op::Load, type_id, &[input]);
        if type_id != uint {
            size = body.number(Op::Bitcast, &[size]);
        }
        let is_elected = elect(body);
        body.when(is_elected, |body| {
            let address = self.address_of(body.module, 0);
            self.atomically(body, Op::AtomicUMax, address, size);
        });
    }
}

/// Declares the function that adds the numbers in `batch` to the counters. It takes the two halves of
/// the first counter's address, how many numbers there are, and all their bits together.
fn declare_batch_addition(
    module: &mut Additions<'_>,
    memory: Memory,
    batch: u32,
    has_subgroups: bool,
) -> u32 {
    let add = memory.declare_addition(module, has_subgroups);
    module.function(|body, [first_low, first_high, length, own_bits]| {
        let [zero, one, eight, limit] =
            [0, 1, 8, SUMMABLE_BELOW].map(|it| body.module.constant(it));
        let mut is_summable = zero;
        if has_subgroups {
            let all_bits = reduce(body, Op::GroupNonUniformBitwiseOr, own_bits);
            let are_small = body.condition(Op::ULessThan, &[all_bits, limit]);
            is_summable = body.number(Op::Select, &[are_small, one, zero]);
        }
        body.for_each_below(length, |body, index| {
            let element = body.element(batch, index);
            let amount = body.number(Op::Load, &[element]);
            when_not_zero(body, amount, |body| {
                let offset = body.number(Op::IMul, &[index, eight]);
                let low = body.number(Op::IAdd, &[first_low, offset]);
                let has_wrapped = body.condition(Op::ULessThan, &[low, first_low]);
                let carry = body.number(Op::Select, &[has_wrapped, one, zero]);
                let high = body.number(Op::IAdd, &[first_high, carry]);
                body.call(add, &[low, high, amount, is_summable]);
            });
        });
    })
}

/// A driver drops all this if it knows that none of the groups ever runs.
fn flush_batch(
    body: &mut Body<'_, '_>,
    groups: &[Group],
    [low, high]: [u32; 2],
    batch: u32,
    add_batch: u32,
) {
    let zero = body.module.constant(0);
    let variables = groups
        .iter()
        .flat_map(|it| [Some(it.executions), it.elections.map(|it| it.variable)]);
    let numbers = Vec::from_iter(
        variables.map(|it| it.map_or(zero, |variable| body.number(Op::Load, &[variable]))),
    );
    let bits = numbers
        .iter()
        .fold(zero, |bits, &it| body.number(Op::BitwiseOr, &[bits, it]));
    when_not_zero(body, bits, |body| {
        for (index, &number) in (0..).zip(&numbers) {
            let index = body.module.constant(index);
            let element = body.element(batch, index);
            body.statement(Op::Store, &[element, number]);
        }
        let length = body.module.constant(numbers.len() as u32);
        body.call(add_batch, &[low, high, length, bits]);
    });
}
