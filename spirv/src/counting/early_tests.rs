//! A fragment shader that writes to memory has to run before the depth and stencil tests, and a
//! counting one does. So it would count hidden fragments too, unless it asks for early tests.

use super::has_capability;
use crate::flow::Flow;
use crate::instructions;
use crate::types::Types;
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, Op, StorageClass};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tests {
    /// The shader fixes their order by itself, and counting makes no difference to it.
    Unchanged,
    /// Nobody could tell if they came first.
    CanBeForcedEarly,
    /// They have to come last in the counting shader, and a driver may have done them first.
    Delayed,
}

pub fn judge(
    code: &[u8],
    flow: &Flow<'_>,
    types: &Types<'_>,
    function: u32,
    state_allows: bool,
) -> Tests {
    let has_mode = |mode: ExecutionMode| {
        instructions::before_functions(code)
            .any(|it| it.opcode == Op::ExecutionMode && it.words() == Some([function, mode as u32]))
    };
    let body = Vec::from_iter(
        flow.blocks_reached_from(function)
            .into_iter()
            .flat_map(|at| flow.blocks[at].body.iter().copied()),
    );
    let writes_memory = body.iter().any(|it| match it.opcode {
        Op::Store | Op::CopyMemory => {
            let class = it.word(0).and_then(|pointer| types.storage_class(pointer));
            !matches!(
                class,
                Some(StorageClass::Function | StorageClass::Private | StorageClass::Output)
            )
        }
        opcode => opcode == Op::ImageWrite || crate::work::is_atomic(opcode),
    });
    if has_mode(ExecutionMode::EarlyFragmentTests) || writes_memory {
        return Tests::Unchanged;
    }
    let changes_coverage = body
        .iter()
        .any(|it| super::groups::ends_counting(it.opcode))
        || has_test_output(code, types);
    // An attachment that the shader reads would have the new depth already.
    let reads_attachments = [
        Capability::InputAttachment,
        Capability::TileImageDepthReadAccessEXT,
        Capability::TileImageStencilReadAccessEXT,
    ];
    let is_doubtful = body.iter().any(|it| it.opcode == Op::Nop)
        || reads_attachments
            .into_iter()
            .any(|it| has_capability(code, it))
        || has_mode(ExecutionMode::EarlyAndLateFragmentTestsAMD);
    if changes_coverage || is_doubtful || !state_allows {
        Tests::Delayed
    } else {
        Tests::CanBeForcedEarly
    }
}

/// Whether the module writes a depth, a stencil reference or a sample mask.
fn has_test_output(code: &[u8], types: &Types<'_>) -> bool {
    let tested = [
        BuiltIn::FragDepth,
        BuiltIn::FragStencilRefEXT,
        BuiltIn::SampleMask,
    ]
    .map(|it| it as u32);
    let is_tested = |decoration: u32, built_in: u32| {
        decoration == Decoration::BuiltIn as u32 && tested.contains(&built_in)
    };
    instructions::before_functions(code).any(|it| match it.opcode {
        Op::Decorate => it.words().is_some_and(|[id, decoration, built_in]| {
            is_tested(decoration, built_in) && types.storage_class(id) != Some(StorageClass::Input)
        }),
        Op::MemberDecorate => it
            .words()
            .is_some_and(|[_, _, decoration, built_in]| is_tested(decoration, built_in)),
        _ => false,
    })
}
