//! Writes one line for each hooked command. The layer's `hooks!` macro makes a table entry and a function of it.

use super::actions::Action;
use super::handlers::{self, Owner};
use super::registry::{Command, Declaration, Registry};
use anyhow::{Result, ensure};
use std::fmt::Write;

/// `ash` knows these only by their extension's names.
const PROMOTED_SINCE_ASH: &[&str] =
    &["BindDescriptorSetsInfo", "PushConstantsInfo", "PushDescriptorSetInfo", "PushDescriptorSetWithTemplateInfo"];

pub fn source(registry: &Registry<'_>, actions: &[Action<'_>]) -> Result<String> {
    for name in handlers::named_commands() {
        let is_canonical = registry.commands.get(name).is_some_and(|command| command.canonical == name);
        ensure!(is_canonical, "{name} has a handler, but the registry lacks it or calls it an alias");
    }
    let (mut instance, mut device) = (String::new(), String::new());
    for (name, command) in &registry.commands {
        let action =
            actions.iter().enumerate().find(|(_, action)| action.name == command.canonical).map(|(index, action)| {
                let arguments: Vec<_> = action.arguments.iter().copied().chain(["0"; 3]).take(3).collect();
                format!("Action::new({index}, {}, [{}])", action.kind, arguments.join(", "))
            });
        let (owner, call) = match (handlers::find(command.canonical), action) {
            (Some(handler), Some(action)) => {
                (handler.owner, format!("{}, {action})", &handler.call[..handler.call.len() - 1]))
            }
            (Some(handler), None) => (handler.owner, handler.call.into()),
            (None, Some(action)) => (Owner::CommandBuffer, format!("actions::run({action})")),
            (None, None) => continue,
        };
        let table = if owner == Owner::Instance { &mut instance } else { &mut device };
        writeln!(table, "    {name}{} = {owner:?} {call};", signature(registry, command, &call)?)?;
    }
    let verbose: Vec<_> = registry
        .commands
        .iter()
        .filter(|(_, command)| handlers::is_verbose_only(command.canonical))
        .map(|(name, _)| name)
        .collect();
    Ok(format!(
        "use crate::loader::dispatch::prelude::*;\n\npub const VERBOSE_ONLY: &[&str] = &{verbose:?};\n\nhooks! {{\n    InstanceTable;\n{instance}}}\n\nhooks! {{\n    DeviceTable;\n{device}}}\n"
    ))
}

/// Parameters that a handler reads get `ash`'s types. The rest are only passed on, so they get plain ones, which also
/// serve for commands that are newer than `ash`.
fn signature(registry: &Registry<'_>, command: &Command<'_>, call: &str) -> Result<String> {
    let mut parameters = Vec::new();
    for (position, parameter) in command.parameters.iter().enumerate() {
        let is_read = position == 0 || call.split(|c: char| !c.is_alphanumeric()).any(|word| word == parameter.name);
        parameters.push(format!("{}: {}", parameter.name, rust_type(registry, parameter, is_read)?));
    }
    let returns = if command.returns == "void" { "()".into() } else { command.returns.replacen("Vk", "vk::", 1) };
    Ok(format!("({}) -> {returns}", parameters.join(", ")))
}

fn rust_type(registry: &Registry<'_>, parameter: &Declaration<'_>, is_read: bool) -> Result<String> {
    let is_pointer = parameter.is_pointer || parameter.array_length.is_some();
    if !is_read || parameter.type_name == "void" {
        return Ok(if is_pointer { "Pointer" } else { registry.plain_type(parameter.type_name)? }.into());
    }
    let value = match parameter.type_name.strip_prefix("Vk") {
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
