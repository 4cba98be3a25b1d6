//! Picks the commands that get a span of their own, and sorts them into kinds.

use super::handlers;
use super::registry::{Command, Registry};
use heck::ToSnakeCase;
use std::fmt::Write;

/// The registry calls these actions, but they only mark a point, and a timestamp would cost more
/// than they do.
const MARKERS: &[&str] = &[
    "WriteTimestamp",
    "WriteBufferMarker",
    "WriteMarker",
    "Checkpoint",
    "ConditionalRendering",
    "Performance",
];

/// The arguments worth keeping, where a command has them.
const KEPT_ARGUMENTS: &[&str] = &[
    "vertexCount",
    "indexCount",
    "instanceCount",
    "drawCount",
    "maxDrawCount",
    "taskCount",
    "groupCountX",
    "groupCountY",
    "groupCountZ",
    "width",
    "height",
    "depth",
    "regionCount",
    "rangeCount",
    "rectCount",
    "infoCount",
    "queryCount",
];

pub struct Action<'a> {
    pub name: &'a str,
    /// A variant of the layer's `ActionKind`.
    pub kind: &'static str,
    pub arguments: Vec<&'a str>,
}

pub fn all<'a>(registry: &Registry<'a>) -> Vec<Action<'a>> {
    let is_timed = |&(&name, command): &(&&str, &Command<'_>)| {
        name == command.canonical
            && (command.tasks.contains("action") || command.tasks.contains("synchronization"))
            && command.returns == "void"
            && !MARKERS.iter().any(|marker| name.contains(marker))
            && !handlers::is_untimed(name)
    };
    let describe = |(&name, command): (&&'a str, &Command<'a>)| {
        let names = command.parameters.iter().map(|parameter| parameter.name);
        Action {
            name,
            kind: kind(name, command),
            arguments: names
                .filter(|name| KEPT_ARGUMENTS.contains(name))
                .take(3)
                .collect(),
        }
    };
    registry
        .commands
        .iter()
        .filter(is_timed)
        .map(describe)
        .collect()
}

fn kind(name: &str, command: &Command<'_>) -> &'static str {
    const BY_PREFIX: &[(&str, &str)] = &[
        ("DrawMeshTasks", "MeshDraw"),
        ("DrawCluster", "UncountableDraw"),
        ("Draw", "Draw"),
        ("DispatchGraph", "ForeignDispatch"),
        ("DispatchDataGraph", "ForeignDispatch"),
        ("CuLaunchKernel", "ForeignDispatch"),
        ("CudaLaunchKernel", "ForeignDispatch"),
        ("SubpassShading", "ForeignDispatch"),
        ("Dispatch", "Dispatch"),
        ("TraceRays", "Trace"),
        ("ExecuteGeneratedCommands", "Generated"),
    ];
    let by_prefix = BY_PREFIX
        .iter()
        .find(|(prefix, _)| name["vkCmd".len()..].starts_with(prefix));
    by_prefix.map_or(
        if command.tasks.contains("action") {
            "Transfer"
        } else {
            "Barrier"
        },
        |(_, kind)| kind,
    )
}

pub fn source(actions: &[Action<'_>]) -> String {
    let mut code = String::from(
        "/// Each command's name, and the names of the arguments that its hook passes on.\n",
    );
    code += "pub const ACTIONS: &[(&str, &[&str])] = &[\n";
    for action in actions {
        let arguments: Vec<_> = action
            .arguments
            .iter()
            .map(|name| name.to_snake_case())
            .collect();
        let _ = writeln!(code, "    ({:?}, &{arguments:?}),", action.name);
    }
    code + "];\n"
}
