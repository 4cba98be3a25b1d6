//! The kinds of query that the layer records. Each kind has pools of its own.

use tickline_capture::model::{Counter::*, CounterSet};

/// A timestamp, or a statistics query for one combination of shader stages.
///
/// A pool has only the counters of its pipeline's stages. The others would be undefined, and some
/// are costly: on RDNA 1 and 2, RADV drains the GPU around every query of a pool that counts the
/// primitives of geometry shaders.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, bytemuck::Pod, bytemuck::Zeroable,
)]
#[repr(transparent)]
pub struct QueryKind(u8);

const FIRST_STATISTICS: u8 = 2;

// A statistics kind is numbered by these bits. Vertex and mesh pipelines exclude each other, so
// they share two of them.
const HAS_FRAGMENT: u8 = 1;
const HAS_TESSELLATION_OR_TASK: u8 = 2;
const HAS_GEOMETRY_OR_MESH: u8 = 4;
const HAS_VERTEX: u8 = 8;

const VERTEX: u16 = CounterSet::of(&[
    InputAssemblyVertices,
    InputAssemblyPrimitives,
    VertexShaderInvocations,
    ClippingInvocations,
    ClippingPrimitives,
])
.0;
const TESSELLATION: u16 = CounterSet::of(&[
    TessellationControlShaderPatches,
    TessellationEvaluationShaderInvocations,
])
.0;
const GEOMETRY: u16 = CounterSet::of(&[GeometryShaderInvocations, GeometryShaderPrimitives]).0;
const FRAGMENT: u16 = CounterSet::of(&[FragmentShaderInvocations]).0;
const COMPUTE: u16 = CounterSet::of(&[ComputeShaderInvocations]).0;
const TASK: u16 = CounterSet::of(&[TaskShaderInvocations]).0;
const MESH: u16 = CounterSet::of(&[MeshShaderInvocations]).0;

impl QueryKind {
    pub const COUNT: usize = FIRST_STATISTICS as usize + 16;
    pub const TIMESTAMP: Self = Self(0);
    /// A timestamp that only closes one of lavapipe's scenes. It is reset like any other, but never
    /// read.
    pub const CLOSING_TIMESTAMP: Self = Self(1);

    /// The counters that are legal around each kind of command.
    pub const OF_DRAWS: u16 = VERTEX | TESSELLATION | GEOMETRY | FRAGMENT;
    pub const OF_MESH_DRAWS: u16 = TASK | MESH | FRAGMENT;
    pub const OF_MESH_DRAWS_WITHOUT_MESH_QUERIES: u16 = FRAGMENT;
    pub const OF_DISPATCHES: u16 = COMPUTE;

    /// The kind that has these counters. They must be those of whole stages, within one of the sets
    /// above.
    #[inline]
    pub fn statistics(counters: u16) -> Self {
        let bit_if = |any_of: u16, bit: u8| if counters & any_of != 0 { bit } else { 0 };
        let stages = bit_if(FRAGMENT, HAS_FRAGMENT)
            | bit_if(TESSELLATION | TASK, HAS_TESSELLATION_OR_TASK)
            | bit_if(GEOMETRY | MESH, HAS_GEOMETRY_OR_MESH)
            | bit_if(VERTEX, HAS_VERTEX);
        Self(FIRST_STATISTICS + stages)
    }

    /// The counters of a query of this kind, which are none for a timestamp.
    pub fn counters(self) -> CounterSet {
        let Some(stages) = self.0.checked_sub(FIRST_STATISTICS) else {
            return CounterSet::EMPTY;
        };
        let if_has = |bit: u8, counters: u16| if stages & bit != 0 { counters } else { 0 };
        CounterSet(if stages == 0 {
            COMPUTE
        } else if stages & HAS_VERTEX != 0 {
            VERTEX
                | if_has(HAS_TESSELLATION_OR_TASK, TESSELLATION)
                | if_has(HAS_GEOMETRY_OR_MESH, GEOMETRY)
                | if_has(HAS_FRAGMENT, FRAGMENT)
        } else {
            if_has(HAS_TESSELLATION_OR_TASK, TASK)
                | if_has(HAS_GEOMETRY_OR_MESH, MESH)
                | if_has(HAS_FRAGMENT, FRAGMENT)
        })
    }

    /// How many 64-bit words the result of one slot takes: its values, and then its availability.
    pub fn result_words(self) -> usize {
        if self == Self::CLOSING_TIMESTAMP {
            0
        } else {
            self.counters().len().max(1) + 1
        }
    }

    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_combination_of_stages_has_a_kind_with_exactly_its_counters() {
        let mut combinations = vec![COMPUTE, FRAGMENT];
        for fragment in [0, FRAGMENT] {
            combinations.extend(
                [0, TESSELLATION, GEOMETRY, TESSELLATION | GEOMETRY]
                    .map(|more| VERTEX | more | fragment),
            );
            combinations.extend([MESH | fragment, TASK | MESH | fragment]);
        }
        for counters in combinations {
            assert_eq!(
                QueryKind::statistics(counters).counters(),
                CounterSet(counters)
            );
        }
    }
}
