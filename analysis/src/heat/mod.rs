//! The heat map: a pipeline's counts on the lines of its shaders.
//!
//! `listing` has the text of a shader, and says which line each operation belongs to. `lines` and
//! `loops` add up the counts by that.

mod lines;
mod listing;
mod loops;

pub use listing::{Listing, Row as ListingRow};

use crate::shader_work::{Price, ShaderWork, contents_of};
use crate::units::percent;
use serde::Serialize;
use tickline_capture::model::{Shader, StageBlocks};
use tickline_spirv::Contents;

/// All of it is over the pipeline's counted calls.
#[derive(Default)]
pub struct Heat {
    /// There is one for each stage.
    pub listings: Vec<Listing>,
    /// The hottest come first. Lines with code that never ran are the last.
    pub lines: Vec<HotCode>,
    pub loops: Vec<HotCode>,
}

/// A line, or a loop with all that it holds and calls. Its field names are those of `shader --json`.
#[derive(Clone, Serialize)]
pub struct HotCode {
    pub stage: String,
    /// This is empty for decompiled code.
    pub file: String,
    pub line: u32,
    pub text: String,
    /// For a loop, this counts its iterations.
    pub executions: u64,
    pub flops: u64,
    pub integer_ops: u64,
    pub bytes: u64,
    pub samples: u64,
    /// These three are of the pipeline's, and are `None` where that has none.
    pub arithmetic_share: Option<f64>,
    pub bytes_share: Option<f64>,
    pub samples_share: Option<f64>,
    pub active_lanes: Option<f64>,
    #[serde(skip)]
    pub work: ShaderWork,
}

/// One stage's blocks with their counts.
struct Counted<'a> {
    contents: &'a Contents,
    counts: &'a StageBlocks,
    workgroup_size: Option<[u32; 3]>,
}

/// What has been added up for one row of a listing.
struct Found {
    row: usize,
    executions: u64,
    work: ShaderWork,
}

impl Counted<'_> {
    fn executions(&self, block: usize) -> u64 {
        self.counts.blocks[block][0]
    }

    fn work(&self, block: usize, operations: &[tickline_spirv::Operation]) -> ShaderWork {
        Price::of(operations, self.workgroup_size)
            .for_counts(self.counts.blocks[block], self.counts.subgroup_size)
    }
}

impl Heat {
    /// Adds one stage, unless the counts are not of that code. `decompile` is called only for a module
    /// without lines of its own. It returns GLSL with line directives.
    pub fn add_stage(
        &mut self,
        shader: &Shader,
        code: &[u8],
        counts: &StageBlocks,
        workgroup_size: Option<[u32; 3]>,
        decompile: impl FnOnce(&[u8]) -> Option<String>,
    ) -> Option<()> {
        let contents =
            contents_of(shader, code).filter(|it| it.blocks.len() == counts.blocks.len())?;
        let (listing, places) = Listing::of(shader, code, &contents, decompile)?;
        let counted = Counted {
            contents: &contents,
            counts,
            workgroup_size,
        };
        let describe = |found: Found| HotCode::new(&listing, found);
        self.lines
            .extend(lines::of(&counted, &places).into_iter().map(describe));
        self.loops.extend(
            loops::of(&counted, &places, &listing)
                .into_iter()
                .map(describe),
        );
        self.listings.push(listing);
        self.rank();
        Some(())
    }

    /// Names the loops in which most lanes wait, if they matter.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        const FEW_LANES: f64 = 0.5;
        const LEAST_SHARE: f64 = 0.1;
        let whole: ShaderWork = self.lines.iter().map(|it| it.work).sum();
        // A small workgroup or triangle leaves lanes empty in all of the shader, which is no fault of a loop's.
        let most_active = |stage: &str| {
            self.lines
                .iter()
                .filter(|it| it.stage == stage)
                .filter_map(|it| it.active_lanes)
                .fold(0.0, f64::max)
        };
        self.loops.iter().filter_map(move |it| {
            let active = it.active_lanes.filter(|&active| active < FEW_LANES * most_active(&it.stage))?;
            (it.work.all_lanes >= LEAST_SHARE * whole.all_lanes).then(|| {
                format!("Only {} of the lanes are active in the loop at {}. Give neighbouring invocations about the same number of iterations.", percent(active), it.place())
            })
        })
    }

    fn rank(&mut self) {
        let whole: ShaderWork = self.lines.iter().map(|it| it.work).sum();
        let share = |part: f64, whole: f64| (whole > 0.0).then(|| (part / whole).min(1.0));
        for all in [&mut self.lines, &mut self.loops] {
            for code in all.iter_mut() {
                code.arithmetic_share = share(code.work.arithmetic(), whole.arithmetic());
                code.bytes_share = share(code.work.needed_bytes(), whole.needed_bytes());
                code.samples_share = share(code.work.samples, whole.samples);
            }
            all.sort_by(|one, other| {
                other
                    .work
                    .operations()
                    .total_cmp(&one.work.operations())
                    .then(other.executions.cmp(&one.executions))
            });
        }
    }
}

impl HotCode {
    fn new(
        listing: &Listing,
        Found {
            row,
            executions,
            work,
        }: Found,
    ) -> Self {
        let row = &listing.rows[row];
        Self {
            stage: listing.stage.clone(),
            file: listing.files[row.file].clone(),
            line: row.line,
            text: row.text.trim().into(),
            executions,
            flops: work.flops.round() as u64,
            integer_ops: work.integer_ops.round() as u64,
            bytes: work.bytes().round() as u64,
            samples: work.samples.round() as u64,
            arithmetic_share: None,
            bytes_share: None,
            samples_share: None,
            active_lanes: work.active_lanes(),
            work,
        }
    }

    /// Reads "blur.comp:12", or "fragment:12" for decompiled code.
    pub fn place(&self) -> String {
        let name = self
            .file
            .rsplit(['/', '\\'])
            .next()
            .filter(|it| !it.is_empty());
        format!("{}:{}", name.unwrap_or(&self.stage), self.line)
    }
}
