//! Writes one line for each hooked command. The layer's macros make a table entry and a function of
//! it.

use super::actions::Action;
use super::handlers::{self, Owner};
use super::registry::{Command, Declaration, Registry};
use anyhow::{Result, ensure};
use std::fmt::Write;

/// `ash` knows these only by their extension's names.
const PROMOTED_SINCE_ASH: &[&str] = &[
    "BindDescriptorSetsInfo",
    "PushConstantsInfo",
    "PushDescriptorSetInfo",
    "PushDescriptorSetWithTemplateInfo",
];

/// `ash` lacks these, so their handlers get a plain pointer.
const NEWER_THAN_ASH: &[&str] = &["VkGeneratedCommandsInfoEXT"];

pub struct Sources {
    pub tables: String,
    pub hooks: String,
}

/// The lines for the commands of an instance, or for those of a device.
#[derive(Default)]
struct Lines {
    table: String,
    hooks: String,
}

pub fn sources(registry: &Registry<'_>, actions: &[Action<'_>]) -> Result<Sources> {
    for name in handlers::named_commands() {
        let is_canonical = registry
            .commands
            .get(name)
            .is_some_and(|command| command.canonical == name);
        ensure!(
            is_canonical,
            "{name} has a handler, but the registry lacks it or calls it an alias"
        );
    }
    let mut instance = Lines::default();
    let mut device = Lines::default();
    for (name, command) in &registry.commands {
        let action = actions
            .iter()
            .enumerate()
            .find(|(_, action)| action.name == command.canonical);
        let Some((owner, call)) = call_of(command, action) else {
            continue;
        };
        let lines = if owner == Owner::InstanceEntry {
            &mut instance
        } else {
            &mut device
        };
        let signature = signature(registry, command, &call)?;
        writeln!(lines.table, "    {name}{signature};")?;
        writeln!(lines.hooks, "    {name}{signature} = {owner:?} {call};")?;
    }
    let verbose: Vec<_> = registry
        .commands
        .iter()
        .filter(|(_, command)| handlers::is_about_inputs(command.canonical))
        .map(|(name, _)| name)
        .collect();
    let tables = [
        "use crate::raw::Pointer;\nuse crate::table_macros::dispatch_table;\nuse ash::vk;\n".into(),
        format!(
            "dispatch_table! {{\n    InstanceTable;\n{}}}\n",
            instance.table
        ),
        format!("dispatch_table! {{\n    DeviceTable;\n{}}}\n", device.table),
    ];
    let hooks = [
        "use super::dispatch::prelude::*;\n".into(),
        format!("pub const INPUT_HOOKS: &[&str] = &{verbose:?};\n"),
        format!("hooks! {{\n    instance_hook;\n{}}}\n", instance.hooks),
        format!("hooks! {{\n    device_hook;\n{}}}\n", device.hooks),
    ];
    Ok(Sources {
        tables: tables.join("\n"),
        hooks: hooks.join("\n"),
    })
}

/// Returns what the command's hook does, if it has one. An action comes with its index.
fn call_of(command: &Command<'_>, action: Option<(usize, &Action<'_>)>) -> Option<(Owner, String)> {
    let handler = handlers::find(command.canonical);
    let Some((
        index,
        Action {
            kind, arguments, ..
        },
    )) = action
    else {
        return handler.map(|it| (it.owner, it.call.into()));
    };
    let arguments = Vec::from_iter(arguments.iter().copied().chain(["0"; 3]).take(3));
    let action = format!("Action::new({index}, {kind}, [{}])", arguments.join(", "));
    let call = match handler.map(|it| &it.call[..it.call.len() - 1]) {
        // Only its handler knows which kind it really is.
        Some(start) if *kind == "Generated" => format!("{start}, {action})"),
        Some(start) => {
            format!("{start}, {action}) unless try_count_without_detail({index}, {kind})")
        }
        None if arguments[0] == "drawCount" => format!("actions::record_multi_draw({action})"),
        None => format!("actions::record({action}) unless try_count({index}, {kind})"),
    };
    Some((Owner::CommandBuffer, call))
}

/// Parameters that a handler reads get `ash`'s types. The rest are only passed on, so they get
/// plain ones, which also serve for commands that are newer than `ash`.
fn signature(registry: &Registry<'_>, command: &Command<'_>, call: &str) -> Result<String> {
    let mut parameters = Vec::new();
    for (position, parameter) in command.parameters.iter().enumerate() {
        let is_read = position == 0
            || call
                .split(|c: char| !c.is_alphanumeric())
                .any(|word| word == parameter.name);
        parameters.push(format!(
            "{}: {}",
            parameter.name,
            rust_type(registry, parameter, is_read)?
        ));
    }
    let returns = if command.returns == "void" {
        "()".into()
    } else {
        command.returns.replacen("Vk", "vk::", 1)
    };
    Ok(format!("({}) -> {returns}", parameters.join(", ")))
}

fn rust_type(
    registry: &Registry<'_>,
    parameter: &Declaration<'_>,
    is_read: bool,
) -> Result<String> {
    let is_pointer = parameter.is_pointer || parameter.array_length.is_some();
    if !is_read || parameter.type_name == "void" || NEWER_THAN_ASH.contains(&parameter.type_name) {
        return Ok(if is_pointer {
            "Pointer"
        } else {
            registry.plain_type(parameter.type_name)?
        }
        .into());
    }
    let value = match parameter.type_name.strip_prefix("Vk") {
        Some("DeviceSize") => "u64".into(),
        Some(name) if PROMOTED_SINCE_ASH.contains(&name) => format!("vk::{name}KHR"),
        Some(name) => format!("vk::{}", name.replace("FlagBits", "Flags")),
        None => registry.plain_type(parameter.type_name)?.into(),
    };
    Ok(match (is_pointer, parameter.is_const) {
        (false, _) => value,
        (true, true) => format!("*const {value}"),
        (true, false) => format!("*mut {value}"),
    })
}
