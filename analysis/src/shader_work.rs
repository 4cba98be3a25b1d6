//! What shaders did: the count of each block, times what that block holds.

use serde::{Deserialize, Serialize};
use std::ops::AddAssign;
use tickline_capture::model::{Shader, StageBlocks};
use tickline_spirv::{BlockContents, Contents, Operation, WorkKind, Worker};

macro_rules! sums {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// Sums over some executions. They are whole numbers, unless they have been scaled.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct ShaderWork {
            $($(#[$doc])* pub $field: f64,)*
        }

        impl ShaderWork {
            pub fn times(self, factor: f64) -> Self {
                Self { $($field: self.$field * factor,)* }
            }
        }

        impl AddAssign for ShaderWork {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }
    };
}

sums! {
    invocations,
    flops,
    integer_ops,
    bytes_loaded,
    bytes_stored,
    shared_bytes,
    samples,
    global_atomics,
    shared_atomics,
    /// This counts the instructions that the loaded bytes came by.
    loads,
    /// These are the loaded bytes that belong to large structures, and are mostly never read.
    aggregate_bytes,
    barriers,
    /// These two are of the stages that have subgroups. They count each instruction once for each
    /// invocation that ran it, and once for each lane of the subgroups that did.
    busy_lanes,
    all_lanes,
}

impl ShaderWork {
    pub fn arithmetic(&self) -> f64 {
        self.flops + self.integer_ops
    }

    pub fn bytes(&self) -> f64 {
        self.bytes_loaded + self.bytes_stored
    }

    /// These are the bytes that a driver cannot do without.
    pub fn needed_bytes(&self) -> f64 {
        self.bytes() - self.aggregate_bytes
    }

    pub fn atomics(&self) -> f64 {
        self.global_atomics + self.shared_atomics
    }

    /// This is one number for all kinds of work, in which a word of memory is one operation.
    pub fn operations(&self) -> f64 {
        self.arithmetic()
            + (self.needed_bytes() + self.shared_bytes) / 4.0
            + self.samples
            + self.atomics()
    }

    pub fn active_lanes(&self) -> Option<f64> {
        (self.all_lanes > 0.0).then(|| (self.busy_lanes / self.all_lanes).min(1.0))
    }

    fn of_kind(&mut self, kind: WorkKind) -> &mut f64 {
        match kind {
            WorkKind::Flops => &mut self.flops,
            WorkKind::IntegerOps => &mut self.integer_ops,
            WorkKind::BytesLoaded => &mut self.bytes_loaded,
            WorkKind::BytesStored => &mut self.bytes_stored,
            WorkKind::SharedBytes => &mut self.shared_bytes,
            WorkKind::Samples => &mut self.samples,
            WorkKind::GlobalAtomics => &mut self.global_atomics,
            WorkKind::SharedAtomics => &mut self.shared_atomics,
            WorkKind::Loads => &mut self.loads,
            WorkKind::AggregateBytes => &mut self.aggregate_bytes,
            WorkKind::Barriers => &mut self.barriers,
        }
    }
}

impl std::iter::Sum for ShaderWork {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, one| {
            sum += one;
            sum
        })
    }
}

/// What some instructions do when they run once.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Price {
    instructions: u32,
    of_invocation: ShaderWork,
    /// Only cooperative matrices have this.
    of_subgroup: Option<Box<ShaderWork>>,
}

impl Price {
    pub fn of(operations: &[Operation], workgroup_size: Option<[u32; 3]>) -> Self {
        let workgroup = workgroup_size
            .into_iter()
            .flatten()
            .map(f64::from)
            .product::<f64>()
            .max(1.0);
        let mut price = Self {
            instructions: operations.len() as u32,
            ..Self::default()
        };
        for work in operations.iter().flat_map(|it| &it.work) {
            let amount = work.amount as f64;
            match work.worker {
                Worker::Invocation => *price.of_invocation.of_kind(work.kind) += amount,
                Worker::Workgroup => *price.of_invocation.of_kind(work.kind) += amount / workgroup,
                Worker::Subgroup => {
                    *price.of_subgroup.get_or_insert_default().of_kind(work.kind) += amount
                }
            }
        }
        price
    }

    /// Returns the work of that many invocations, in that many subgroups.
    pub fn for_counts(
        &self,
        [invocations, subgroups]: [u64; 2],
        subgroup_size: Option<u32>,
    ) -> ShaderWork {
        let mut work = self.of_invocation.times(invocations as f64);
        if let Some(of_subgroup) = &self.of_subgroup {
            work += of_subgroup.times(subgroups as f64);
        }
        if let Some(size) = subgroup_size {
            work.busy_lanes = f64::from(self.instructions) * invocations as f64;
            work.all_lanes = f64::from(self.instructions) * subgroups as f64 * f64::from(size);
        }
        work
    }
}

/// The price of each block of one shader.
#[derive(Clone, Serialize, Deserialize)]
pub struct Prices {
    entry: usize,
    blocks: Vec<Price>,
}

/// Returns `None` if the code is not that of the shader, or cannot be counted.
pub fn contents_of(shader: &Shader, code: &[u8]) -> Option<Contents> {
    let model = tickline_spirv::model_of_stage(&shader.stage)?;
    Contents::of(code, model, shader.entry_point.as_bytes(), &|id| {
        shader.constant(id)
    })
}

impl Prices {
    pub fn of(contents: &Contents, workgroup_size: Option<[u32; 3]>) -> Self {
        let price = |block: &BlockContents| Price::of(&block.operations, workgroup_size);
        Self {
            entry: contents.entry,
            blocks: contents.blocks.iter().map(price).collect(),
        }
    }

    /// Returns `None` if the counts are of another module.
    pub fn for_counts(&self, stage: &StageBlocks) -> Option<ShaderWork> {
        let entry = stage
            .blocks
            .get(self.entry)
            .filter(|_| stage.blocks.len() == self.blocks.len())?;
        let ran = self
            .blocks
            .iter()
            .zip(&stage.blocks)
            .filter(|(_, counts)| counts[0] > 0);
        let work: ShaderWork = ran
            .map(|(price, &counts)| price.for_counts(counts, stage.subgroup_size))
            .sum();
        Some(ShaderWork {
            invocations: entry[0] as f64,
            ..work
        })
    }
}
