//! Recognises a module, also after the program has patched a copy of it.

use crate::instructions;
use spirv::Op;
use xxhash_rust::xxh3::xxh3_64;

/// An `OpFunctionEnd` is always this one word.
const FUNCTION_END: [u8; 4] = (1 << 16 | Op::FunctionEnd as u32).to_le_bytes();

/// Three hashes of a module, from the most exact to the one that survives most patches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint {
    pub whole: u64,
    /// Covers the decorations, types and constants. Variants of a shader may differ in those
    /// alone, while programs patch only the capabilities and execution modes that come before.
    pub declarations: u64,
    /// Covers all from the first `OpFunction` to the last `OpFunctionEnd`. It is `None` if there is
    /// no function.
    pub functions: Option<u64>,
    pub function_bytes: usize,
}

/// Where a module's sections start, as offsets in bytes.
#[derive(Default)]
pub(crate) struct Sections {
    declarations: Option<usize>,
    functions: usize,
}

impl Sections {
    /// Takes each instruction before the first function, in order.
    #[inline]
    pub(crate) fn note(&mut self, instruction: instructions::Instruction<'_>) {
        if self.declarations.is_none() && !instruction.is_in_preamble() {
            self.declarations = Some(instruction.start);
        }
        self.functions = instruction.end();
    }

    pub(crate) fn fingerprint(self, code: &[u8]) -> Fingerprint {
        let (before, rest) = code.split_at(self.functions);
        let words = rest.as_chunks().0;
        let last = words.iter().rposition(|word| *word == FUNCTION_END);
        let functions = last
            .filter(|_| self.functions > 0)
            .map(|last| words[..=last].as_flattened());
        Fingerprint {
            whole: xxh3_64(code),
            declarations: xxh3_64(&before[self.declarations.unwrap_or(self.functions)..]),
            functions: functions.map(xxh3_64),
            function_bytes: functions.map_or(0, <[u8]>::len),
        }
    }
}

impl Fingerprint {
    pub fn of(code: &[u8]) -> Self {
        let mut sections = Sections::default();
        instructions::before_functions(code).for_each(|instruction| sections.note(instruction));
        sections.fingerprint(code)
    }
}

/// Returns the module without whatever follows it in a binary. SPIR-V does not state its own
/// length, and not every symbol has a size.
pub fn module_at_start_of(bytes: &[u8]) -> Option<&[u8]> {
    let mut end = None;
    let mut is_between_functions = false;
    for instruction in instructions::all(bytes) {
        match instruction.opcode {
            Op::FunctionEnd => {
                end = Some(instruction.end());
                is_between_functions = true;
            }
            Op::Function => is_between_functions = false,
            Op::Line | Op::NoLine | Op::ExtInst => {}
            _ if is_between_functions => break,
            _ => {}
        }
    }
    Some(&bytes[..end?])
}
