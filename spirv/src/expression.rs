//! Integer constants that a module computes from its specialization constants.

use spirv::Op;

/// Gives the value that a pipeline sets for a `SpecId`, if it sets one.
pub type Specialization<'a> = &'a dyn Fn(u32) -> Option<u32>;

/// A constant of 32 bits. A boolean is 0 or 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Expression {
    Literal(u32),
    Specialized {
        spec_id: u32,
        default: u32,
    },
    /// An `OpSpecConstantOp`, with its operands.
    Operation(Op, Vec<Expression>),
}

impl Expression {
    /// Returns `None` where the result is undefined, and for operations on vectors or other widths.
    pub(crate) fn evaluate(&self, specialization: Specialization<'_>) -> Option<u32> {
        let (operation, operands) = match self {
            &Self::Literal(value) => return Some(value),
            &Self::Specialized { spec_id, default } => {
                return Some(specialization(spec_id).unwrap_or(default));
            }
            Self::Operation(operation, operands) => (*operation, operands),
        };
        let operand = |index: usize| operands.get(index)?.evaluate(specialization);
        match operation {
            Op::Select => operand(if operand(0)? != 0 { 1 } else { 2 }),
            Op::SNegate => Some(operand(0)?.wrapping_neg()),
            Op::Not => Some(!operand(0)?),
            Op::LogicalNot => Some((operand(0)? == 0).into()),
            _ => binary(operation, operand(0)?, operand(1)?),
        }
    }
}

fn binary(operation: Op, left: u32, right: u32) -> Option<u32> {
    let signed_left = left.cast_signed();
    let signed_right = right.cast_signed();
    Some(match operation {
        Op::IAdd => left.wrapping_add(right),
        Op::ISub => left.wrapping_sub(right),
        Op::IMul => left.wrapping_mul(right),
        Op::UDiv => left.checked_div(right)?,
        Op::UMod => left.checked_rem(right)?,
        Op::SDiv => signed_left.checked_div(signed_right)?.cast_unsigned(),
        Op::SRem => signed_left.checked_rem(signed_right)?.cast_unsigned(),
        Op::SMod if signed_right > 0 => signed_left.rem_euclid(signed_right).cast_unsigned(),
        Op::ShiftLeftLogical => left.checked_shl(right)?,
        Op::ShiftRightLogical => left.checked_shr(right)?,
        Op::ShiftRightArithmetic => signed_left.checked_shr(right)?.cast_unsigned(),
        Op::BitwiseAnd | Op::LogicalAnd => left & right,
        Op::BitwiseOr | Op::LogicalOr => left | right,
        Op::BitwiseXor => left ^ right,
        Op::IEqual | Op::LogicalEqual => (left == right).into(),
        Op::INotEqual | Op::LogicalNotEqual => (left != right).into(),
        Op::ULessThan => (left < right).into(),
        Op::ULessThanEqual => (left <= right).into(),
        Op::UGreaterThan => (left > right).into(),
        Op::UGreaterThanEqual => (left >= right).into(),
        Op::SLessThan => (signed_left < signed_right).into(),
        Op::SLessThanEqual => (signed_left <= signed_right).into(),
        Op::SGreaterThan => (signed_left > signed_right).into(),
        Op::SGreaterThanEqual => (signed_left >= signed_right).into(),
        _ => return None,
    })
}
