//! The floor: the layer's queries, issued by the program itself in the cheapest way.
//!
//! The pools are made once. On a real driver the host resets and reads them between frames.
//! lavapipe idles the device in such a read, so there the resets and copies go into the program's
//! own command buffer.

use anyhow::Result;
use ash::vk::{self, PipelineStageFlags as Stage, QueryPipelineStatisticFlags as Counters};
use tickline_shaders::{Buffer, Gpu};

/// Lavapipe 26 may write past the last query that is used.
const SPARE: u32 = 16;
/// The most that one query's result takes: six counters.
const RESULT_WORDS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Floor {
    /// Only a timestamp at each end of the command buffer, for its GPU time
    Ends,
    /// One timestamp for each command. On lavapipe that blames the wrong draw, so the layer does
    /// more there
    OneStamp,
    /// As the layer with --no-stats
    Stamps,
    /// As the layer by default
    Statistics,
}

pub struct Queries<'a> {
    gpu: &'a Gpu<'a>,
    only_at_ends: bool,
    stamps: vk::QueryPool,
    /// For the layer's workaround on lavapipe.
    closing: Option<vk::QueryPool>,
    statistics: Option<(vk::QueryPool, Counters)>,
    results: Results,
    capacity: u32,
    stamps_used: u32,
    statistics_used: u32,
}

enum Results {
    CopiedTo(Buffer),
    ReadInto(Vec<[u64; RESULT_WORDS]>),
}

impl<'a> Queries<'a> {
    pub unsafe fn new(
        gpu: &'a Gpu<'a>,
        floor: Floor,
        commands: u32,
        draws: bool,
        is_lavapipe: bool,
    ) -> Result<Self> {
        let capacity = if floor == Floor::Ends { 2 } else { commands } + SPARE;
        let pool = |kind, counters| {
            let info = vk::QueryPoolCreateInfo::default()
                .query_type(kind)
                .pipeline_statistics(counters)
                .query_count(capacity);
            let pool = gpu.own(
                gpu.create_query_pool(&info, None)?,
                ash::Device::destroy_query_pool,
            );
            if !is_lavapipe {
                gpu.reset_query_pool(pool, 0, capacity);
            }
            anyhow::Ok(pool)
        };
        let of_draws = Counters::INPUT_ASSEMBLY_VERTICES
            | Counters::INPUT_ASSEMBLY_PRIMITIVES
            | Counters::VERTEX_SHADER_INVOCATIONS
            | Counters::CLIPPING_INVOCATIONS
            | Counters::CLIPPING_PRIMITIVES
            | Counters::FRAGMENT_SHADER_INVOCATIONS;
        let counters = if draws {
            of_draws
        } else {
            Counters::COMPUTE_SHADER_INVOCATIONS
        };
        let stamps = || pool(vk::QueryType::TIMESTAMP, Counters::empty());
        let statistics = (floor == Floor::Statistics)
            .then(|| pool(vk::QueryType::PIPELINE_STATISTICS, counters));
        Ok(Self {
            gpu,
            only_at_ends: floor == Floor::Ends,
            stamps: stamps()?,
            closing: (is_lavapipe && floor != Floor::OneStamp)
                .then(stamps)
                .transpose()?,
            statistics: statistics.transpose()?.map(|pool| (pool, counters)),
            results: if is_lavapipe {
                Results::CopiedTo(gpu.buffer(
                    8 * (1 + RESULT_WORDS as u64) * u64::from(capacity),
                    Default::default(),
                )?)
            } else {
                Results::ReadInto(vec![[0; RESULT_WORDS]; capacity as usize])
            },
            capacity,
            stamps_used: 0,
            statistics_used: 0,
        })
    }

    pub unsafe fn begin(&mut self, buffer: vk::CommandBuffer, in_pass: bool) {
        if let Results::CopiedTo(_) = self.results {
            let pools = [
                Some(self.stamps),
                self.closing.filter(|_| in_pass),
                self.statistics.map(|(pool, _)| pool),
            ];
            for pool in pools.into_iter().flatten() {
                self.gpu
                    .cmd_reset_query_pool(buffer, pool, 0, self.capacity - SPARE + 4);
            }
        }
        (self.stamps_used, self.statistics_used) = (0, 0);
        self.write_stamp(buffer, false);
    }

    #[inline(always)]
    pub unsafe fn stamp(&mut self, buffer: vk::CommandBuffer, in_pass: bool) {
        if !self.only_at_ends {
            self.write_stamp(buffer, in_pass);
        }
    }

    #[inline(always)]
    unsafe fn write_stamp(&mut self, buffer: vk::CommandBuffer, in_pass: bool) {
        let gpu = self.gpu;
        let index = self.stamps_used;
        self.stamps_used += 1;
        let Some(closing) = self.closing else {
            return gpu.cmd_write_timestamp(buffer, Stage::BOTTOM_OF_PIPE, self.stamps, index);
        };
        gpu.cmd_write_timestamp(buffer, Stage::TOP_OF_PIPE, self.stamps, index);
        if in_pass {
            gpu.cmd_write_timestamp(buffer, Stage::BOTTOM_OF_PIPE, closing, index);
        } else {
            gpu.cmd_pipeline_barrier(
                buffer,
                Stage::TOP_OF_PIPE,
                Stage::BOTTOM_OF_PIPE,
                Default::default(),
                &[],
                &[],
                &[],
            );
        }
    }

    #[inline(always)]
    pub unsafe fn around(
        &mut self,
        buffer: vk::CommandBuffer,
        in_pass: bool,
        command: impl FnOnce(),
    ) {
        if let Some((pool, _)) = self.statistics {
            self.gpu
                .cmd_begin_query(buffer, pool, self.statistics_used, Default::default());
            command();
            self.gpu.cmd_end_query(buffer, pool, self.statistics_used);
            self.statistics_used += 1;
        } else {
            command();
        }
        self.stamp(buffer, in_pass);
    }

    pub unsafe fn end(&mut self, buffer: vk::CommandBuffer) {
        if self.only_at_ends {
            self.write_stamp(buffer, false);
        }
        let Results::CopiedTo(results) = self.results else {
            return;
        };
        let to = results.handle;
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        self.gpu.cmd_copy_query_pool_results(
            buffer,
            self.stamps,
            0,
            self.stamps_used,
            to,
            0,
            8,
            flags,
        );
        if let Some((pool, counters)) = self.statistics {
            let offset = 8 * u64::from(self.capacity);
            let stride = 8 * u64::from(counters.as_raw().count_ones());
            self.gpu.cmd_copy_query_pool_results(
                buffer,
                pool,
                0,
                self.statistics_used,
                to,
                offset,
                stride,
                flags,
            );
        }
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        self.gpu.cmd_pipeline_barrier(
            buffer,
            Stage::TRANSFER,
            Stage::HOST,
            Default::default(),
            &[barrier],
            &[],
            &[],
        );
    }

    /// This is for after [`collect`](Self::collect).
    pub unsafe fn ns_between_ends(&self) -> Option<f64> {
        let [start, end] = match &self.results {
            _ if !self.only_at_ends => return None,
            Results::CopiedTo(buffer) => *buffer.words().as_ptr().cast::<[u64; 2]>(),
            Results::ReadInto(results) => [results[0][0], results[1][0]],
        };
        let limits = self
            .gpu
            .instance
            .get_physical_device_properties(self.gpu.physical)
            .limits;
        Some(end.wrapping_sub(start) as f64 * f64::from(limits.timestamp_period))
    }

    /// For when the frame has finished.
    pub unsafe fn collect(&mut self) -> Result<()> {
        let Results::ReadInto(results) = &mut self.results else {
            return Ok(());
        };
        let statistics = self
            .statistics
            .map(|(pool, _)| (pool, self.statistics_used));
        for (pool, used) in [(self.stamps, self.stamps_used)]
            .into_iter()
            .chain(statistics)
        {
            self.gpu.get_query_pool_results(
                pool,
                0,
                &mut results[..used as usize],
                vk::QueryResultFlags::TYPE_64,
            )?;
            self.gpu.reset_query_pool(pool, 0, used);
        }
        Ok(())
    }
}
