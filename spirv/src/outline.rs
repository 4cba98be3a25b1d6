//! The little that the layer keeps of each module. It is read on the program's thread, in one walk
//! that stops at the first function.

use crate::fingerprint::{Fingerprint, Sections};
use crate::instructions::{self, DECORATION_SPEC_ID, Instruction, op};
use crate::text::Sources;

const MODE_LOCAL_SIZE: u32 = 17;
const MODE_LOCAL_SIZE_ID: u32 = 38;
const DECORATION_BUILT_IN: u32 = 11;
const BUILT_IN_WORKGROUP_SIZE: u32 = 25;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    pub fingerprint: Fingerprint,
    /// This is the base name of the file that it says it was compiled from. DXVK and vkd3d-proton
    /// put their own name for the shader there.
    pub source: Option<String>,
    /// These go by the entry point's name. A size that is computed from other constants is left
    /// out.
    pub workgroup_sizes: Vec<(Vec<u8>, [Dimension; 3])>,
    /// These are the specialization constants, in the order of their `SpecId`.
    pub constants: Vec<(u32, ConstantKind)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    pub default: u32,
    /// This is the specialization constant that overrides it.
    pub constant: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstantKind {
    Bool,
    Signed,
    Unsigned,
    Float,
}

/// A list by result id, which is filled first and sorted before any look-up. That is several times
/// as fast as a hash map for the few look-ups that follow.
struct ById<T>(Vec<(u32, T)>);

impl<T> Default for ById<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> ById<T> {
    fn sort(&mut self) {
        self.0.sort_unstable_by_key(|&(id, _)| id);
    }

    fn get(&self, id: u32) -> Option<T> {
        let at = self.0.binary_search_by_key(&id, |&(id, _)| id).ok()?;
        Some(self.0[at].1)
    }
}

#[derive(Clone, Copy)]
enum LocalSize {
    Literals([u32; 3]),
    Ids([u32; 3]),
}

/// What the walk has met so far.
#[derive(Default)]
struct Declarations<'a> {
    entry_points: Vec<(u32, &'a [u8])>,
    local_sizes: ById<LocalSize>,
    built_in_size_id: Option<u32>,
    built_in_size: Option<[u32; 3]>,
    spec_ids: ById<u32>,
    scalar_types: ById<ConstantKind>,
    /// Each has its type, or `None` for a boolean, and the low word of its value.
    constants: ById<(Option<u32>, u32)>,
}

impl Outline {
    pub fn of(code: &[u8]) -> Self {
        let (mut sections, mut sources) = (Sections::default(), Sources::default());
        let mut declarations = Declarations::default();
        for instruction in instructions::before_functions(code) {
            sections.note(instruction);
            sources.note(instruction);
            declarations.note(instruction);
        }
        declarations.local_sizes.sort();
        declarations.spec_ids.sort();
        declarations.scalar_types.sort();
        declarations.constants.sort();
        let size = |&(id, name): &(u32, &[u8])| Some((name.into(), declarations.size_of(id)?));
        Self {
            fingerprint: sections.fingerprint(code),
            source: sources.main_name(),
            workgroup_sizes: declarations.entry_points.iter().filter_map(size).collect(),
            constants: declarations.specialization_constants(),
        }
    }

    /// Returns `None` for a constant that the module does not have.
    pub fn kind_of_constant(&self, id: u32) -> Option<ConstantKind> {
        let at = self.constants.binary_search_by_key(&id, |&(id, _)| id);
        Some(self.constants[at.ok()?].1)
    }
}

impl<'a> Declarations<'a> {
    /// An instruction that is too short gives `None`, and is passed over.
    #[inline]
    fn note(&mut self, instruction: Instruction<'a>) -> Option<()> {
        match instruction.opcode {
            op::ENTRY_POINT => {
                let [_, id] = instruction.words()?;
                self.entry_points.push((id, instruction.text(2)));
            }
            op::EXECUTION_MODE | op::EXECUTION_MODE_ID => {
                let [id, mode, x, y, z] = instruction.words()?;
                let size = match mode {
                    MODE_LOCAL_SIZE => LocalSize::Literals([x, y, z]),
                    MODE_LOCAL_SIZE_ID => LocalSize::Ids([x, y, z]),
                    _ => return None,
                };
                self.local_sizes.0.push((id, size));
            }
            op::DECORATE => match instruction.words()? {
                [id, DECORATION_SPEC_ID, constant] => self.spec_ids.0.push((id, constant)),
                [id, DECORATION_BUILT_IN, BUILT_IN_WORKGROUP_SIZE] => {
                    self.built_in_size_id = Some(id);
                }
                _ => {}
            },
            op::TYPE_INT => {
                let [id, _, is_signed] = instruction.words()?;
                let kind = match is_signed {
                    0 => ConstantKind::Unsigned,
                    _ => ConstantKind::Signed,
                };
                self.scalar_types.0.push((id, kind));
            }
            op::TYPE_FLOAT => {
                let [id] = instruction.words()?;
                self.scalar_types.0.push((id, ConstantKind::Float));
            }
            op::SPEC_CONSTANT_TRUE | op::SPEC_CONSTANT_FALSE => {
                let [_, id] = instruction.words()?;
                self.constants.0.push((id, (None, 0)));
            }
            // Only a workgroup size needs the ordinary constants, and a large shader has hundreds.
            op::CONSTANT if self.local_sizes.0.is_empty() && self.built_in_size_id.is_none() => {}
            op::CONSTANT | op::SPEC_CONSTANT => {
                let [type_id, id, value] = instruction.words()?;
                self.constants.0.push((id, (Some(type_id), value)));
            }
            op::CONSTANT_COMPOSITE | op::SPEC_CONSTANT_COMPOSITE => {
                let [_, id, x, y, z] = instruction.words()?;
                if Some(id) == self.built_in_size_id {
                    self.built_in_size = Some([x, y, z]);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn size_of(&self, entry_point: u32) -> Option<[Dimension; 3]> {
        // The built-in takes precedence over the execution modes.
        let size = match self.built_in_size_id {
            Some(_) => LocalSize::Ids(self.built_in_size?),
            None => self.local_sizes.get(entry_point)?,
        };
        let dimension = |id| {
            Some(Dimension {
                default: self.constants.get(id)?.1,
                constant: self.spec_ids.get(id),
            })
        };
        match size {
            LocalSize::Ids([x, y, z]) => Some([dimension(x)?, dimension(y)?, dimension(z)?]),
            LocalSize::Literals(sizes) => Some(sizes.map(|default| Dimension {
                default,
                constant: None,
            })),
        }
    }

    fn specialization_constants(&self) -> Vec<(u32, ConstantKind)> {
        let with_kind = |&(id, constant): &(u32, u32)| match self.constants.get(id)? {
            (Some(type_id), _) => Some((constant, self.scalar_types.get(type_id)?)),
            (None, _) => Some((constant, ConstantKind::Bool)),
        };
        let mut constants = Vec::from_iter(self.spec_ids.0.iter().filter_map(with_kind));
        constants.sort_unstable_by_key(|&(constant, _)| constant);
        constants
    }
}
