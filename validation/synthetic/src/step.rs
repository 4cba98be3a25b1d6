//! The steps of a synthetic command buffer, and the shape that each has in a capture.

use tickline_capture::model::*;

const DRAW_COUNTERS: CounterSet = CounterSet::of(&[
    Counter::InputAssemblyVertices,
    Counter::InputAssemblyPrimitives,
    Counter::VertexShaderInvocations,
    Counter::ClippingInvocations,
    Counter::ClippingPrimitives,
    Counter::FragmentShaderInvocations,
]);

#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    /// It has ten fragments for each vertex.
    Draw {
        pipeline: u32,
        vertices: u64,
        ns: u64,
    },
    Dispatch {
        pipeline: u32,
        invocations: u64,
        ns: u64,
    },
    /// Unlike [`Draw`](Self::Draw), it has its size as an argument.
    DrawIndexed {
        pipeline: u32,
        indices: u32,
        fragments: u64,
        ns: u64,
    },
    /// Draws in a row that `--budget` passed over. The time is that of all of them.
    Skipped {
        pipeline: u32,
        calls: u32,
        ns: u64,
    },
    Barrier {
        ns: u64,
    },
    /// Work of which the `timing` level keeps only the time.
    Unrecorded {
        ns: u64,
    },
    /// Without a name if it is empty. Its size is 640x480.
    BeginPass(&'a str),
    /// It has no name, and one target of this format, whose size is 640x480.
    BeginPassTo(&'a str),
    EndPass,
    BeginLabel(&'a str),
    EndLabel,
}

impl<'a> Step<'a> {
    /// All of it that is the same in every execution.
    pub(crate) fn shape(self) -> (std::mem::Discriminant<Self>, [u32; 2], &'a str) {
        let (numbers, name) = match self {
            Self::Draw { pipeline, .. } | Self::Dispatch { pipeline, .. } => ([pipeline, 1], ""),
            Self::Skipped {
                pipeline, calls, ..
            } => ([pipeline, calls], ""),
            Self::DrawIndexed {
                pipeline, indices, ..
            } => ([pipeline, indices], ""),
            Self::BeginPass(name) | Self::BeginPassTo(name) | Self::BeginLabel(name) => {
                ([0; 2], name)
            }
            _ => ([0; 2], ""),
        };
        (std::mem::discriminant(&self), numbers, name)
    }

    pub(crate) fn ops(self) -> Vec<Op> {
        let command = |category, name, pipeline, counters, detail: Option<&str>| {
            let untimed = None;
            let uncounted = None;
            let arguments = match self {
                Self::DrawIndexed { indices, .. } => [indices, 1, 0],
                _ => [0; 3],
            };
            let detail = detail.map(Into::into);
            Op::Command(Command {
                category,
                name,
                count: 1,
                held: 1,
                pipeline,
                arguments,
                untimed,
                counters,
                uncounted,
                detail,
            })
        };
        match self {
            Self::Draw { pipeline, .. } => {
                vec![command(Category::Draw, 0, pipeline, DRAW_COUNTERS, None)]
            }
            Self::DrawIndexed { pipeline, .. } => {
                vec![command(Category::Draw, 3, pipeline, DRAW_COUNTERS, None)]
            }
            Self::Dispatch { pipeline, .. } => {
                vec![command(
                    Category::Dispatch,
                    1,
                    pipeline,
                    CounterSet::of(&[Counter::ComputeShaderInvocations]),
                    None,
                )]
            }
            Self::Skipped {
                pipeline, calls, ..
            } => {
                let counted = Command {
                    category: Category::Draw,
                    name: 0,
                    count: calls,
                    held: calls,
                    pipeline,
                    arguments: [0; 3],
                    untimed: Some(Reason::NotSampled),
                    counters: CounterSet::EMPTY,
                    uncounted: Some(Reason::NotSampled),
                    detail: None,
                };
                vec![Op::Command(counted), Op::Stamp]
            }
            Self::Barrier { .. } => {
                let detail =
                    r#"{"source_stages":"ALL_COMMANDS","destination_stages":"COMPUTE_SHADER"}"#;
                vec![command(
                    Category::Barrier,
                    2,
                    0,
                    CounterSet::EMPTY,
                    Some(detail),
                )]
            }
            Self::BeginPass(name) => {
                let name = (!name.is_empty()).then(|| name.into());
                let detail = Some(r#"{"width":640,"height":480}"#.into());
                vec![Op::BeginPass { name, detail }, Op::Stamp]
            }
            Self::BeginPassTo(format) => {
                let detail = format!(
                    r#"{{"width":640,"height":480,"attachments":[{{"format":"{format}","samples":1,"load":"CLEAR","store":"STORE"}}]}}"#
                );
                vec![
                    Op::BeginPass {
                        name: None,
                        detail: Some(detail.as_str().into()),
                    },
                    Op::Stamp,
                ]
            }
            Self::Unrecorded { .. } => vec![Op::Stamp],
            Self::EndPass => vec![Op::EndPass],
            Self::BeginLabel(name) => vec![Op::BeginLabel(name.into())],
            Self::EndLabel => vec![Op::EndLabel],
        }
    }
}
