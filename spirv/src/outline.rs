//! The little that the layer keeps of each module. It is read on the program's thread, in one walk
//! that stops at the first function.

use crate::expression::{Expression, Specialization};
use crate::fingerprint::{Fingerprint, Sections};
use crate::instructions::{self, Instruction, in_vulkan};
use crate::text::Sources;
use spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op};
use std::collections::BTreeMap;

/// A malformed module may define a constant by itself, so one dimension has at most this many terms.
const MOST_TERMS: u32 = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    pub fingerprint: Fingerprint,
    pub entry_points: Vec<EntryPoint>,
    /// The specialization constants, in the order of their `SpecId`.
    pub constants: Vec<(u32, ConstantKind)>,
    /// The names that the code gives those, by their `SpecId`.
    pub constant_names: BTreeMap<u32, String>,
}

/// Entry points of different stages may have the same name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    model: ExecutionModel,
    name: Vec<u8>,
    /// The base name of the file that it was compiled from, if the module says. DXVK and
    /// vkd3d-proton put their own name for the shader there.
    pub source: Option<String>,
    workgroup_size: Option<Box<[Expression; 3]>>,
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
pub(crate) struct Declarations<'a> {
    entry_points: Vec<Instruction<'a>>,
    local_sizes: ById<LocalSize>,
    built_in_size_id: Option<u32>,
    built_in_size: Option<[u32; 3]>,
    spec_ids: ById<u32>,
    scalar_types: ById<ConstantKind>,
    constants: ById<Instruction<'a>>,
    keeps_all_constants: bool,
}

impl Outline {
    pub fn of(code: &[u8]) -> Self {
        let mut sections = Sections::default();
        let mut sources = Sources::default();
        let declarations = Declarations::of(instructions::before_functions(code).inspect(|&it| {
            sections.note(it);
            sources.note(it);
        }));
        let entry_point = |instruction: &Instruction<'_>| {
            let [model, function] = instruction.words()?;
            let name = instruction.text(2);
            Some(EntryPoint {
                model: ExecutionModel::from_u32(model)?,
                name: name.into(),
                source: sources.file_name_of(name),
                workgroup_size: declarations.size_of(function).map(Box::new),
            })
        };
        let constants = declarations.specialization_constants();
        Self {
            fingerprint: sections.fingerprint(code),
            entry_points: (declarations.entry_points.iter())
                .filter_map(entry_point)
                .collect(),
            constant_names: match constants[..] {
                [] => BTreeMap::new(),
                _ => crate::constant_names(code),
            },
            constants,
        }
    }

    pub fn entry_point(&self, model: ExecutionModel, name: &[u8]) -> Option<&EntryPoint> {
        (self.entry_points.iter()).find(|it| in_vulkan(it.model) == model && it.name == name)
    }

    /// Returns `None` for a constant that the module does not have.
    pub fn kind_of_constant(&self, id: u32) -> Option<ConstantKind> {
        let at = self.constants.binary_search_by_key(&id, |&(id, _)| id);
        Some(self.constants[at.ok()?].1)
    }
}

impl EntryPoint {
    /// Returns `None` for a stage without workgroups, and for a size that cannot be computed.
    pub fn workgroup_size(&self, specialization: Specialization<'_>) -> Option<[u32; 3]> {
        use ExecutionModel::*;
        let has_workgroups = matches!(self.model, GLCompute | TaskEXT | MeshEXT | TaskNV | MeshNV);
        let size = self.workgroup_size.as_deref().filter(|_| has_workgroups)?;
        let [x, y, z] = size.each_ref().map(|it| it.evaluate(specialization));
        Some([x?, y?, z?])
    }
}

impl<'a> Declarations<'a> {
    pub(crate) fn of(instructions: impl Iterator<Item = Instruction<'a>>) -> Self {
        Self::default().after(instructions)
    }

    pub(crate) fn with_all_constants(instructions: impl Iterator<Item = Instruction<'a>>) -> Self {
        Self {
            keeps_all_constants: true,
            ..Self::default()
        }
        .after(instructions)
    }

    fn after(self, instructions: impl Iterator<Item = Instruction<'a>>) -> Self {
        let mut declarations = self;
        for instruction in instructions {
            declarations.note(instruction);
        }
        declarations.local_sizes.sort();
        declarations.spec_ids.sort();
        declarations.scalar_types.sort();
        declarations.constants.sort();
        declarations
    }

    /// An instruction that is too short gives `None`, and is passed over.
    #[inline]
    fn note(&mut self, instruction: Instruction<'a>) -> Option<()> {
        match instruction.opcode {
            Op::EntryPoint => self.entry_points.push(instruction),
            Op::ExecutionMode | Op::ExecutionModeId => {
                let [id, mode, x, y, z] = instruction.words()?;
                let size = match ExecutionMode::from_u32(mode)? {
                    ExecutionMode::LocalSize => LocalSize::Literals([x, y, z]),
                    ExecutionMode::LocalSizeId => LocalSize::Ids([x, y, z]),
                    _ => return None,
                };
                self.local_sizes.0.push((id, size));
            }
            Op::Decorate => {
                let [id, decoration, value] = instruction.words()?;
                match Decoration::from_u32(decoration)? {
                    Decoration::SpecId => self.spec_ids.0.push((id, value)),
                    Decoration::BuiltIn if value == BuiltIn::WorkgroupSize as u32 => {
                        self.built_in_size_id = Some(id);
                    }
                    _ => {}
                }
            }
            Op::TypeInt => {
                let [id, _, is_signed] = instruction.words()?;
                let kind = match is_signed {
                    0 => ConstantKind::Unsigned,
                    _ => ConstantKind::Signed,
                };
                self.scalar_types.0.push((id, kind));
            }
            Op::TypeFloat => {
                let [id] = instruction.words()?;
                self.scalar_types.0.push((id, ConstantKind::Float));
            }
            Op::TypeBool => {
                let [id] = instruction.words()?;
                self.scalar_types.0.push((id, ConstantKind::Bool));
            }
            // Only a workgroup size needs the ordinary constants, and a large shader has hundreds.
            Op::Constant
                if !self.keeps_all_constants
                    && self.local_sizes.0.is_empty()
                    && self.built_in_size_id.is_none() => {}
            Op::Constant
            | Op::ConstantTrue
            | Op::ConstantFalse
            | Op::SpecConstant
            | Op::SpecConstantTrue
            | Op::SpecConstantFalse
            | Op::SpecConstantOp => {
                let [_, id] = instruction.words()?;
                self.constants.0.push((id, instruction));
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                let [_, id, x, y, z] = instruction.words()?;
                if Some(id) == self.built_in_size_id {
                    self.built_in_size = Some([x, y, z]);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn size_of(&self, entry_point: u32) -> Option<[Expression; 3]> {
        // The built-in takes precedence over the execution modes.
        let size = match self.built_in_size_id {
            Some(_) => LocalSize::Ids(self.built_in_size?),
            None => self.local_sizes.get(entry_point)?,
        };
        match size {
            LocalSize::Literals(sizes) => Some(sizes.map(Expression::Literal)),
            LocalSize::Ids(ids) => {
                let [x, y, z] = ids.map(|id| self.expression(id));
                Some([x?, y?, z?])
            }
        }
    }

    /// Whether the constant with that result id is a dimension of some workgroup size.
    pub(crate) fn is_workgroup_dimension(&self, id: u32) -> bool {
        let of_modes = self
            .local_sizes
            .0
            .iter()
            .filter_map(|&(_, size)| match size {
                LocalSize::Ids(ids) => Some(ids),
                LocalSize::Literals(_) => None,
            });
        of_modes
            .chain(self.built_in_size)
            .any(|ids| ids.contains(&id))
    }

    /// Returns how the constant with that result id is computed, if it has at most 32 bits.
    pub(crate) fn expression(&self, id: u32) -> Option<Expression> {
        self.term(id, &mut { MOST_TERMS })
    }

    fn term(&self, id: u32, terms_left: &mut u32) -> Option<Expression> {
        *terms_left = terms_left.checked_sub(1)?;
        let instruction = self.constants.get(id)?;
        let value = match instruction.opcode {
            Op::SpecConstantOp => {
                let [_, _, operation] = instruction.words()?;
                let operands = instruction
                    .words_from(3)
                    .map(|id| self.term(id, terms_left));
                let operands = operands.collect::<Option<_>>()?;
                return Some(Expression::Operation(Op::from_u32(operation)?, operands));
            }
            Op::ConstantTrue | Op::SpecConstantTrue => 1,
            Op::ConstantFalse | Op::SpecConstantFalse => 0,
            _ if instruction.words::<4>().is_some() => return None,
            _ => instruction.words_from(2).next()?,
        };
        Some(match self.spec_ids.get(id) {
            Some(spec_id) => Expression::Specialized {
                spec_id,
                default: value,
            },
            None => Expression::Literal(value),
        })
    }

    fn specialization_constants(&self) -> Vec<(u32, ConstantKind)> {
        let with_kind = |&(id, spec_id): &(u32, u32)| {
            let [type_id] = self.constants.get(id)?.words()?;
            Some((spec_id, self.scalar_types.get(type_id)?))
        };
        let mut constants = Vec::from_iter(self.spec_ids.0.iter().filter_map(with_kind));
        constants.sort_unstable_by_key(|&(spec_id, _)| spec_id);
        constants
    }
}
