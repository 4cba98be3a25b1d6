//! The measures that a command can have besides its time.
//!
//! The file, the reader, the account and every output treat them alike, so a new one is a line of
//! the table below and the layer's code that makes it. All are added up by summing.

use serde::{Deserialize, Serialize};

/// What a counter counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterUnit {
    Vertices,
    Primitives,
    /// Of a shader stage. A time per invocation goes by the sum of all such counters.
    Invocations,
}

macro_rules! counters {
    ($($variant:ident = $code:literal, $key:literal, $unit:ident, $column:expr;)*) => {
        super::coded_enum! {
            /// For a pipeline statistic, the number is its bit in `VkQueryPipelineStatisticFlags`.
            /// The numbers have no gaps.
            Counter { $($variant = $code, $key;)* }
        }

        impl Counter {
            #[inline]
            pub fn unit(self) -> CounterUnit {
                match self { $(Self::$variant => CounterUnit::$unit,)* }
            }

            /// Returns the title of its column, if the tables have one for it.
            pub fn column(self) -> Option<&'static str> {
                match self { $(Self::$variant => $column,)* }
            }
        }
    };
}

counters! {
    InputAssemblyVertices = 0, "input_assembly_vertices", Vertices, Some("vertices");
    InputAssemblyPrimitives = 1, "input_assembly_primitives", Primitives, None;
    VertexShaderInvocations = 2, "vertex_shader_invocations", Invocations, None;
    GeometryShaderInvocations = 3, "geometry_shader_invocations", Invocations, None;
    GeometryShaderPrimitives = 4, "geometry_shader_primitives", Primitives, None;
    ClippingInvocations = 5, "clipping_invocations", Primitives, None;
    ClippingPrimitives = 6, "clipping_primitives", Primitives, None;
    FragmentShaderInvocations = 7, "fragment_shader_invocations", Invocations, Some("fragments");
    TessellationControlShaderPatches = 8, "tessellation_control_shader_patches", Primitives, None;
    TessellationEvaluationShaderInvocations = 9, "tessellation_evaluation_shader_invocations", Invocations, None;
    ComputeShaderInvocations = 10, "compute_shader_invocations", Invocations, Some("compute");
    TaskShaderInvocations = 11, "task_shader_invocations", Invocations, None;
    MeshShaderInvocations = 12, "mesh_shader_invocations", Invocations, Some("mesh");
}

impl Counter {
    #[inline]
    pub fn counts_invocations(self) -> bool {
        self.unit() == CounterUnit::Invocations
    }

    /// Returns the counters that the tables show, each with the title of its column.
    pub fn columns() -> impl Iterator<Item = (Self, &'static str)> {
        Self::ALL.iter().filter_map(|&it| Some((it, it.column()?)))
    }
}

/// Stands in the file for a counter that the driver left unavailable.
pub const UNAVAILABLE: u64 = u64::MAX;

/// Which counters something has. Their values are always listed in the order of their bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CounterSet(pub u16);

impl CounterSet {
    pub const EMPTY: Self = Self(0);

    pub const fn of(counters: &[Counter]) -> Self {
        match counters {
            [] => Self::EMPTY,
            [first, rest @ ..] => Self(1 << *first as u8 | Self::of(rest).0),
        }
    }

    /// Each span needs this several times, and plain x86-64 has no instruction for it.
    #[inline]
    pub fn len(self) -> usize {
        const ONES: [u8; 256] = {
            let mut ones = [0; 256];
            let mut byte = 0;
            while byte < ones.len() {
                ones[byte] = byte.count_ones() as u8;
                byte += 1;
            }
            ones
        };
        let [low, high] = self.0.to_le_bytes();
        usize::from(ONES[usize::from(low)] + ONES[usize::from(high)])
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The numbers of the set bits, lowest first.
    #[inline]
    pub fn bits(self) -> impl Iterator<Item = usize> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let bit = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
            rest &= rest - 1;
            Some(bit)
        })
    }
}

/// The counters of one span.
#[derive(Clone, Copy, Debug)]
pub struct Statistics<'a> {
    pub set: CounterSet,
    pub values: &'a [u64],
}

impl<'a> Statistics<'a> {
    pub fn iter(self) -> impl Iterator<Item = (Counter, u64)> + 'a {
        self.set
            .bits()
            .zip(self.values)
            .filter_map(|(bit, &value)| Some((Counter::from_code(bit as u8)?, value)))
    }

    pub fn get(self, counter: Counter) -> Option<u64> {
        self.iter()
            .find_map(|(found, value)| (found == counter).then_some(value))
    }
}

/// Counters added up over many commands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CounterSums {
    set: CounterSet,
    /// In the order of the set's bits, without gaps. Neighbouring commands mostly have one set, and
    /// then add up plainly.
    sums: [u64; u16::BITS as usize],
}

impl CounterSums {
    #[inline]
    pub fn add(&mut self, statistics: Statistics<'_>) {
        if self.set.is_empty() {
            self.set = statistics.set;
        } else if statistics.set != self.set {
            return self.add_other_set(statistics);
        }
        for (sum, &value) in self.sums.iter_mut().zip(statistics.values) {
            *sum = sum.saturating_add(value);
        }
    }

    fn add_other_set(&mut self, statistics: Statistics<'_>) {
        if statistics.set.is_empty() {
            return;
        }

        let mut by_bit = [0u64; u16::BITS as usize];
        for Statistics { set, values } in [self.statistics(), statistics] {
            for (bit, &value) in set.bits().zip(values) {
                by_bit[bit] = by_bit[bit].saturating_add(value);
            }
        }
        self.set.0 |= statistics.set.0;
        for (bit, sum) in self.set.bits().zip(&mut self.sums) {
            *sum = by_bit[bit];
        }
    }

    #[inline]
    pub fn statistics(&self) -> Statistics<'_> {
        Statistics {
            set: self.set,
            values: &self.sums[..self.set.len()],
        }
    }
}
