//! What one instruction costs. `docs/counts.md` states these rules for users.

use crate::expression::Specialization;
use crate::instructions::{self, Instruction};
use crate::outline::Declarations;
use crate::types::{DEEPEST_TYPE, Types};
use spirv::{Dim, GlslStd450Op, ImageFormat, Op, Scope, StorageClass};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkKind {
    Flops,
    IntegerOps,
    BytesLoaded,
    BytesStored,
    SharedBytes,
    Samples,
    /// These are on a buffer or an image.
    GlobalAtomics,
    SharedAtomics,
    /// The number of instructions that the loaded bytes come by.
    Loads,
    /// These are the loaded bytes of large structures and arrays. A driver loads only the parts of such
    /// a value that are used.
    AggregateBytes,
    Barriers,
}

/// Who does an instruction's work once. Those that share a cooperative matrix do it together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Worker {
    Invocation,
    Subgroup,
    Workgroup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work {
    pub kind: WorkKind,
    pub amount: u64,
    pub worker: Worker,
}

pub fn is_atomic(opcode: Op) -> bool {
    (Op::AtomicLoad as u32..=Op::AtomicXor as u32).contains(&(opcode as u32))
        || matches!(
            opcode,
            Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT
        )
}

/// Knows enough of a module to tell the work of each of its instructions.
pub struct Rules<'a> {
    types: &'a Types<'a>,
    constants: Declarations<'a>,
    specialization: Specialization<'a>,
    /// The id of the set of GLSL's built-in functions.
    glsl: Option<u32>,
}

impl<'a> Rules<'a> {
    pub fn new(code: &'a [u8], types: &'a Types<'a>, specialization: Specialization<'a>) -> Self {
        let import = instructions::before_functions(code)
            .find(|it| it.opcode == Op::ExtInstImport && it.text(1) == b"GLSL.std.450");
        Self {
            types,
            constants: Declarations::with_all_constants(instructions::before_functions(code)),
            specialization,
            glsl: import.and_then(|it| it.word(0)),
        }
    }

    pub fn is_built_in_function(&self, instruction: Instruction<'_>) -> bool {
        instruction.opcode == Op::ExtInst && instruction.word(2) == self.glsl
    }

    pub fn work_of(&self, instruction: Instruction<'_>) -> Vec<Work> {
        let mut work = self.memory_work(instruction).unwrap_or_default();
        work.extend(self.arithmetic(instruction));
        work
    }

    fn constant(&self, id: u32) -> Option<u64> {
        self.constants
            .expression(id)?
            .evaluate(self.specialization)
            .map(u64::from)
    }

    fn worker(&self, type_id: u32) -> Worker {
        let matrix = self
            .types
            .declaration(type_id)
            .filter(|it| is_cooperative(it.opcode));
        match matrix.map(|it| self.constant(it.word(2)?)) {
            None => Worker::Invocation,
            Some(scope) if scope == Some(Scope::Workgroup as u64) => Worker::Workgroup,
            Some(_) => Worker::Subgroup,
        }
    }

    /// Returns the type of a composite's parts, and how many there are.
    fn parts(&self, declaration: Instruction<'_>) -> Option<(u32, u64)> {
        let count = match declaration.opcode {
            Op::TypeVector | Op::TypeMatrix => declaration.word(2)?.into(),
            Op::TypeArray | Op::TypeVectorIdEXT => self.constant(declaration.word(2)?)?,
            opcode if is_cooperative(opcode) => self
                .constant(declaration.word(3)?)?
                .saturating_mul(self.constant(declaration.word(4)?)?),
            _ => return None,
        };
        Some((declaration.word(1)?, count))
    }

    /// Returns the type of its scalars, and how many there are.
    fn scalars(&self, mut type_id: u32) -> Option<(Instruction<'a>, u64)> {
        let mut count: u64 = 1;
        for _ in 0..DEEPEST_TYPE {
            let declaration = self.types.declaration(type_id)?;
            let Some((part, parts)) = self.parts(declaration) else {
                return Some((declaration, count));
            };
            type_id = part;
            count = count.saturating_mul(parts);
        }
        None
    }

    fn components(&self, value: u32) -> Option<u64> {
        Some(self.scalars(self.types.id_of_value(value)?)?.1)
    }

    /// Padding does not count. `types_left` bounds the search of a malformed module.
    fn bytes(&self, type_id: u32, types_left: &mut u32) -> Option<u64> {
        *types_left = types_left.checked_sub(1)?;
        let (scalar, count) = self.scalars(type_id)?;
        let each = match scalar.opcode {
            Op::TypeInt | Op::TypeFloat => u64::from(scalar.word(1)? / 8),
            Op::TypeBool => 4,
            Op::TypeStruct => scalar.words_from(1).try_fold(0, |sum: u64, it| {
                Some(sum.saturating_add(self.bytes(it, types_left)?))
            })?,
            _ => 8,
        };
        Some(each.saturating_mul(count))
    }

    /// `direction` is the kind of work that it is, if the pointer leads to a buffer.
    fn access(&self, direction: WorkKind, pointer: u32, type_id: u32) -> Option<Vec<Work>> {
        const MOST_TYPES: u32 = 512;
        const LEAST_AGGREGATE_BYTES: u64 = 256;
        let kind = match self.types.storage_class(pointer)? {
            StorageClass::Uniform
            | StorageClass::StorageBuffer
            | StorageClass::PhysicalStorageBuffer => direction,
            StorageClass::Workgroup => WorkKind::SharedBytes,
            _ => return None,
        };
        let worker = self.worker(type_id);
        let amount = self.bytes(type_id, &mut { MOST_TYPES })?;
        let is_aggregate = amount >= LEAST_AGGREGATE_BYTES
            && matches!(
                self.types.declaration(type_id)?.opcode,
                Op::TypeStruct | Op::TypeArray
            );
        let further = match (kind, is_aggregate) {
            (WorkKind::BytesLoaded, true) => Some((WorkKind::AggregateBytes, amount)),
            (WorkKind::BytesLoaded, false) => Some((WorkKind::Loads, 1)),
            _ => None,
        };
        Some(
            [(kind, amount)]
                .into_iter()
                .chain(further)
                .map(|(kind, amount)| Work {
                    kind,
                    amount,
                    worker,
                })
                .collect(),
        )
    }

    fn memory_work(&self, instruction: Instruction<'_>) -> Option<Vec<Work>> {
        use WorkKind::*;
        let word = |at| instruction.word(at);
        let once = |kind, amount| {
            Some(vec![Work {
                kind,
                amount,
                worker: Worker::Invocation,
            }])
        };
        match instruction.opcode {
            Op::Load
            | Op::CooperativeMatrixLoadKHR
            | Op::CooperativeMatrixLoadNV
            | Op::CooperativeMatrixLoadTensorNV
            | Op::CooperativeVectorLoadNV => self.access(BytesLoaded, word(2)?, word(0)?),
            Op::Store
            | Op::CooperativeMatrixStoreKHR
            | Op::CooperativeMatrixStoreNV
            | Op::CooperativeMatrixStoreTensorNV => {
                self.access(BytesStored, word(0)?, self.types.id_of_value(word(1)?)?)
            }
            Op::CopyMemory => {
                let copied = self.types.pointee(word(1)?)?;
                let both = [
                    self.access(BytesStored, word(0)?, copied),
                    self.access(BytesLoaded, word(1)?, copied),
                ];
                Some(both.into_iter().flatten().flatten().collect())
            }
            Op::ImageRead
                if self.types.of_value(word(2)?)?.word(2) == Some(Dim::DimSubpassData as u32) =>
            {
                once(Samples, 1)
            }
            Op::ImageRead => Some(
                [
                    once(BytesLoaded, self.texel_bytes(word(2)?, word(0)?)?)?,
                    once(Loads, 1)?,
                ]
                .concat(),
            ),
            Op::ImageWrite => once(
                BytesStored,
                self.texel_bytes(word(0)?, self.types.id_of_value(word(2)?)?)?,
            ),
            Op::ControlBarrier => once(Barriers, 1),
            opcode if is_texture_read(opcode) => once(Samples, 1),
            opcode if is_atomic(opcode) => {
                let pointer = word(if opcode == Op::AtomicStore { 0 } else { 2 })?;
                let is_shared = self.types.storage_class(pointer) == Some(StorageClass::Workgroup);
                once(
                    if is_shared {
                        SharedAtomics
                    } else {
                        GlobalAtomics
                    },
                    1,
                )
            }
            _ => None,
        }
    }

    /// This goes by the image's format, or by the value's type where the shader names no format.
    fn texel_bytes(&self, image: u32, value_type: u32) -> Option<u64> {
        use ImageFormat::*;
        Some(
            match ImageFormat::from_u32(self.types.of_value(image)?.word(7)?)? {
                Unknown => return self.bytes(value_type, &mut 1),
                R8 | R8Snorm | R8i | R8ui => 1,
                Rg8 | Rg8Snorm | Rg8i | Rg8ui | R16 | R16f | R16Snorm | R16i | R16ui => 2,
                Rgba16 | Rgba16f | Rgba16Snorm | Rgba16i | Rgba16ui | Rg32f | Rg32i | Rg32ui
                | R64i | R64ui => 8,
                Rgba32f | Rgba32i | Rgba32ui => 16,
                _ => 4,
            },
        )
    }

    fn arithmetic(&self, instruction: Instruction<'_>) -> Option<Work> {
        use Op::*;
        let [type_id, _] = instruction.words()?;
        let (scalar, results) = self.scalars(type_id)?;
        let components = |operand| self.components(instruction.word(operand)?);
        // Each result of a product is the sum of that many products.
        let of_sums = |terms: u64| terms.saturating_mul(2).saturating_sub(1);
        let columns = |operand| {
            self.types
                .of_value(instruction.word(operand)?)?
                .word(2)
                .map(u64::from)
        };
        let for_each_result = match instruction.opcode {
            FAdd | FSub | FMul | FDiv | FRem | FMod | VectorTimesScalar | MatrixTimesScalar
            | OuterProduct => 1,
            DPdx | DPdy | DPdxFine | DPdyFine | DPdxCoarse | DPdyCoarse => 1,
            Fwidth | FwidthFine | FwidthCoarse => 3,
            IAdd | ISub | IMul | UDiv | SDiv | UMod | SRem | SMod | IAddCarry | ISubBorrow
            | UMulExtended | SMulExtended => 1,
            ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic | BitwiseAnd
            | BitwiseOr | BitwiseXor | Not => 1,
            BitFieldInsert | BitFieldSExtract | BitFieldUExtract | BitReverse | BitCount => 1,
            GroupNonUniformFAdd | GroupNonUniformFMul | GroupNonUniformIAdd
            | GroupNonUniformIMul => 1,
            FmaKHR => 2,
            Dot | VectorTimesMatrix => of_sums(components(2)?),
            MatrixTimesVector => of_sums(components(3)?),
            MatrixTimesMatrix => of_sums(columns(2)?),
            // A scalar holds four packed numbers.
            SDot | UDot | SUDot => of_sums(components(2).filter(|&it| it > 1).unwrap_or(4)),
            SDotAccSat | UDotAccSat | SUDotAccSat => components(2)
                .filter(|&it| it > 1)
                .unwrap_or(4)
                .saturating_mul(2),
            CooperativeMatrixMulAddKHR | CooperativeMatrixMulAddNV => {
                2 * self.constant(self.types.of_value(instruction.word(2)?)?.word(4)?)?
            }
            CooperativeVectorMatrixMulNV | CooperativeVectorMatrixMulAddNV => {
                components(2)?.saturating_mul(2)
            }
            ExtInst if self.is_built_in_function(instruction) => of_built_in(
                GlslStd450Op::from_u32(instruction.word(3)?)?,
                components(4)?,
            )?,
            _ => return None,
        };
        // The few results that are structures start with a member of the operands' type.
        let scalar = match scalar.opcode {
            TypeStruct => self.scalars(scalar.word(1)?)?.0,
            _ => scalar,
        };
        Some(Work {
            kind: if scalar.opcode == TypeFloat {
                WorkKind::Flops
            } else {
                WorkKind::IntegerOps
            },
            amount: results.saturating_mul(for_each_result),
            worker: self.worker(type_id),
        })
    }
}

/// Returns the operations for each component of the result. `components` are the first argument's.
fn of_built_in(function: GlslStd450Op, components: u64) -> Option<u64> {
    use GlslStd450Op::*;
    Some(match function {
        Fma => 2,
        FMix | Cross | Normalize => 3,
        Reflect => 4,
        SmoothStep | Refract => 7,
        Length => components.saturating_mul(2),
        Distance => components.saturating_mul(3),
        Determinant => components,
        MatrixInverse => 2 * components.isqrt(),
        FAbs | SAbs | FSign | SSign | FMin | UMin | SMin | NMin | FMax | UMax | SMax | NMax
        | FClamp | UClamp | SClamp | NClamp | Step => return None,
        _ if (PackSnorm4x8 as u32..=UnpackDouble2x32 as u32).contains(&(function as u32)) => {
            return None;
        }
        _ => 1,
    })
}

fn is_cooperative(opcode: Op) -> bool {
    matches!(
        opcode,
        Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV
    )
}

fn is_texture_read(opcode: Op) -> bool {
    let is_among = |first: Op, last: Op| (first as u32..=last as u32).contains(&(opcode as u32));
    is_among(Op::ImageSampleImplicitLod, Op::ImageDrefGather)
        || is_among(Op::ImageSparseSampleImplicitLod, Op::ImageSparseDrefGather)
}
