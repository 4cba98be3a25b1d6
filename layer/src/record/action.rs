//! The commands that get a span, as their hooks tell the recorder of them.

/// The kinds of command that differ in which pipeline they run, or in which statistics are legal
/// around them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionKind {
    Draw,
    MeshDraw,
    /// A cluster draw, or generated draws with the bound pipeline. Most statistics may be invalid
    /// around these.
    UncountableDraw,
    Dispatch,
    /// Generated dispatches with the bound pipeline. A driver may run a shader of its own to
    /// prepare them, which would count too.
    UncountableDispatch,
    /// A CUDA kernel or a graph: it does not run the bound compute pipeline.
    ForeignDispatch,
    Trace,
    /// Device-generated commands that may switch pipelines and may be mesh draws.
    Generated,
    Transfer,
    Barrier,
}

impl ActionKind {
    /// They are in the order of their numbers.
    pub const ALL: [Self; 10] = [
        Self::Draw,
        Self::MeshDraw,
        Self::UncountableDraw,
        Self::Dispatch,
        Self::UncountableDispatch,
        Self::ForeignDispatch,
        Self::Trace,
        Self::Generated,
        Self::Transfer,
        Self::Barrier,
    ];
}

/// One call of a command that makes the GPU do something.
#[derive(Clone, Copy)]
pub struct Action {
    /// An index into the generated list of actions.
    pub command: u16,
    pub kind: ActionKind,
    pub arguments: [u32; 3],
}

impl Action {
    #[inline(always)]
    pub fn new(command: u16, kind: ActionKind, arguments: [u32; 3]) -> Self {
        Self {
            command,
            kind,
            arguments,
        }
    }
}
