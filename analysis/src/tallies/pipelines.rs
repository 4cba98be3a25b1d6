//! Decides which row of the pipelines' table a command goes to. Pipelines with one id share a row,
//! whichever devices and names they had, unless `--by` asks for other rows.

use super::creations::Creations;
use super::pipeline_row::{FirstCall, PipelineRow};
use super::scopes::{PlaceId, Scopes};
use crate::arguments;
use crate::report::{By, PipelineReport};
use crate::units::count;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeSet, HashMap};
use tickline_capture::model::{Category, Pipeline, Span, SpanName, Submission, short_id};
use tickline_capture::read::Context;

/// A kernel whose size grows with each token would otherwise have a row for each.
const MOST_EXACT_SIZES: u32 = 64;
const RECENT_PIPELINES: usize = 4096;

#[derive(Default)]
pub struct Pipelines {
    pub rows: Vec<PipelineRow>,
    by: By,
    /// By device and number. This is empty by size.
    by_number: FxHashMap<(u32, u32), u32>,
    /// These repeat entries of that table, by their numbers modulo the length, which is quicker to look up.
    recent: Vec<Option<((u32, u32), u32)>>,
    by_key: HashMap<(String, Size), u32>,
    /// There is one for each row.
    sizes: Vec<Size>,
    exact_sizes: HashMap<String, u32>,
    first_called_in: FxHashMap<PlaceId, u32>,
    has_first_submit: bool,
    called_ids: FxHashSet<String>,
}

/// The size of the commands in one row.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Size {
    /// The rows do not go by size.
    Any,
    /// The commands were indirect, or were only counted.
    Unknown,
    Exact {
        /// An index into the process's `commands`.
        command: u16,
        arguments: [u32; 3],
        /// A kernel's, where the capture has them.
        push_constants: Option<String>,
    },
    /// They have at most that many groups or vertices, and more than half as many.
    UpTo(u64),
}

impl Pipelines {
    pub fn new(by: By) -> Self {
        Self {
            by,
            ..Self::default()
        }
    }

    pub fn by(&self) -> By {
        self.by
    }

    pub fn note_batch(&mut self, submission: &Submission) {
        self.has_first_submit |= submission.batch.call == 1;
    }

    /// Returns `None` for a command without a pipeline that the capture describes.
    #[inline(always)]
    pub fn row(
        &mut self,
        context: &Context,
        submission: &Submission,
        span: &Span,
        place: PlaceId,
    ) -> Option<u32> {
        if span.pipeline == 0 {
            return None;
        }
        let member = (submission.device, span.pipeline);
        let known = match self.recent.get(span.pipeline as usize % RECENT_PIPELINES) {
            Some(&Some((recent, row))) if recent == member => Some(row),
            _ => self.look_up(member),
        };
        known.or_else(|| self.find_row(context, submission, span, place))
    }

    #[inline(never)]
    fn look_up(&mut self, member: (u32, u32)) -> Option<u32> {
        let row = *self.by_number.get(&member)?;
        self.recent.resize(RECENT_PIPELINES, None);
        self.recent[member.1 as usize % RECENT_PIPELINES] = Some((member, row));
        Some(row)
    }

    #[cold]
    fn find_row(
        &mut self,
        context: &Context,
        submission: &Submission,
        span: &Span,
        place: PlaceId,
    ) -> Option<u32> {
        let member = (submission.device, span.pipeline);
        let pipeline = context.pipeline(member.0, member.1)?;
        let key = self.key(pipeline, span);
        let size = key.1.clone();
        let row = *self.by_key.entry(key).or_insert_with(|| {
            let is_of_pipeline = self.called_ids.insert(pipeline.id.clone());
            let counters = submission
                .statistics(span)
                .into_iter()
                .flat_map(|it| it.iter());
            let invocations = counters.filter(|(counter, _)| counter.counts_invocations());
            let earlier = self.first_called_in.entry(place).or_default();
            let first = FirstCall {
                frame: submission.batch.frame,
                ns: span
                    .time
                    .ok()
                    .filter(|_| span.count == 1)
                    .map(|it| it.duration_ns()),
                invocations: invocations.map(|it| it.1).fold(0, u64::saturating_add),
                is_of_pipeline,
                query_ns: submission.own_ns_in(span),
                place,
                order_in_place: *earlier,
            };
            *earlier += 1;
            self.rows.push(PipelineRow {
                draws: span.category == Category::Draw,
                members: Vec::new(),
                first,
            });
            self.sizes.push(size.clone());
            self.rows.len() as u32 - 1
        });
        let members = &mut self.rows[row as usize].members;
        if size == Size::Any {
            self.by_number.insert(member, row);
            members.push(member);
        } else if !members.contains(&member) {
            members.push(member);
        }
        Some(row)
    }

    fn key(&mut self, pipeline: &Pipeline, span: &Span) -> (String, Size) {
        let id = pipeline.id.clone();
        match self.by {
            By::Shader => (shaders_key(pipeline), Size::Any),
            By::Pipeline => (id, Size::Any),
            By::Size => {
                let size = self.size_of(&id, span);
                (id, size)
            }
        }
    }

    /// Once a pipeline has many rows, new push constants no longer make one, and then new sizes.
    fn size_of(&mut self, id: &str, span: &Span) -> Size {
        let (&SpanName::Command(command), arguments @ [(1..), ..]) = (&span.name, span.arguments)
        else {
            return Size::Unknown;
        };
        let rows = self.exact_sizes.entry(id.into()).or_default();
        let constants = push_constants(span).map(|it| (Some(it), MOST_EXACT_SIZES / 2));
        for (push_constants, most_rows) in constants.into_iter().chain([(None, MOST_EXACT_SIZES)]) {
            let key = (
                id.to_owned(),
                Size::Exact {
                    command,
                    arguments,
                    push_constants,
                },
            );
            let is_known = self.by_key.contains_key(&key);
            if is_known || *rows < most_rows {
                *rows += u32::from(!is_known);
                return key.1;
            }
        }
        let factors = arguments.map(|it| u64::from(it.max(1)));
        let product = factors.into_iter().fold(1, u64::saturating_mul);
        Size::UpTo(product.checked_next_power_of_two().unwrap_or(u64::MAX))
    }

    /// In the order of the rows. `context` must know all that it did when they were added.
    pub fn reports(
        &self,
        context: &Context,
        scopes: &Scopes,
        creations: &Creations,
    ) -> Vec<PipelineReport> {
        let report = |(row, size): (&PipelineRow, &Size)| {
            let mut report = row.report(context, scopes);
            let was_created = creations.has(&report.id);
            if row.first.is_of_pipeline && (self.has_first_submit || was_created) {
                report.first_call_ns = row.first.ns;
            }
            if self.by == By::Shader {
                list_members(&mut report, context, row);
            }
            title_by_size(&mut report, size, context);
            report
        };
        let mut reports = Vec::from_iter(self.rows.iter().zip(&self.sizes).map(report));
        if self.by == By::Shader {
            retitle_joined_rows(&mut reports);
        }
        reports
    }
}

/// A translation layer makes different SPIR-V of one shader for different state, and names all of
/// it after a hash of the original. A file's name would not do, since one file gives many shaders.
fn shaders_key(pipeline: &Pipeline) -> String {
    const FEWEST_DIGITS_OF_A_HASH: usize = 16;
    let has_hash = |source: &&str| {
        let mut runs = source.split(|character: char| !character.is_ascii_hexdigit());
        runs.any(|run| run.len() >= FEWEST_DIGITS_OF_A_HASH)
    };
    // Format 1.0 has only the one hash, which takes in the specialization constants.
    if pipeline.shaders.is_empty() {
        return pipeline.shaders_hash.clone();
    }
    let each = pipeline.shaders.iter().map(|shader| {
        let code = shader
            .source
            .as_deref()
            .filter(has_hash)
            .unwrap_or(&shader.hash);
        format!("{} {code} {};", shader.stage, shader.entry_point)
    });
    each.collect()
}

fn list_members(report: &mut PipelineReport, context: &Context, row: &PipelineRow) {
    let members = row.members.iter();
    let ids = members.filter_map(|&(device, number)| Some(&context.pipeline(device, number)?.id));
    report.ids = BTreeSet::from_iter(ids).into_iter().cloned().collect();
}

/// The id of one pipeline is no good in the title of several, unless another row needs telling
/// apart.
fn retitle_joined_rows(reports: &mut [PipelineReport]) {
    let plain = |it: &PipelineReport| it.title.replace(&format!(" ({})", short_id(&it.id)), "");
    let mut uses = HashMap::<String, u32>::new();
    for report in reports.iter() {
        *uses.entry(plain(report)).or_default() += 1;
    }
    for report in reports.iter_mut().filter(|it| it.ids.len() > 1) {
        if uses[&plain(report)] == 1 {
            report.title = plain(report);
        }
        report.title += &format!(", {} pipelines", count(report.ids.len() as u64));
    }
}

fn push_constants(span: &Span) -> Option<String> {
    span.detail
        .as_ref()
        .filter(|_| span.category != Category::Draw)?
        .push_constants()
}

fn title_by_size(report: &mut PipelineReport, size: &Size, context: &Context) {
    let unit = match report.kind.as_str() {
        "ray_tracing" => "rays",
        "graphics" => "vertices or draws",
        _ => "groups",
    };
    report.title += &match size {
        Size::Any => return,
        Size::Unknown => ", size unknown".into(),
        Size::Exact {
            command,
            arguments,
            push_constants,
        } => {
            report.size = Some(*arguments);
            report.push_constants.clone_from(push_constants);
            let command = context.process.commands.get(usize::from(*command));
            let size = arguments::in_words(&command.cloned().unwrap_or_default(), *arguments);
            match push_constants {
                Some(words) => format!(", {size}, pushing {words}"),
                None => format!(", {size}"),
            }
        }
        Size::UpTo(most) => format!(", other sizes up to {} {unit}", count(*most)),
    };
}
