//! Writes the sizes of the structures that the layer may have to copy out of a `pNext` chain.

use super::registry::{Declaration, Registry, children};
use anyhow::{Context, Result};
use roxmltree::Node;
use std::fmt::Write;

const EXTENDED: &[&str] = &[
    "VkDeviceCreateInfo",
    "VkSubmitInfo",
    "VkSubmitInfo2",
    "VkGraphicsPipelineCreateInfo",
    "VkComputePipelineCreateInfo",
];

/// Its arrays run parallel to a batch's semaphores. Left out, it counts as unknown, and its batch
/// is left alone.
const NOT_EXTENDABLE: &[&str] = &["VkD3D12FenceSubmitInfoKHR"];

pub fn source(registry: &Registry<'_>) -> Result<String> {
    let mut code = String::from(
        "use crate::raw::Pointer;\nuse crate::table_macros::structure_sizes;\n\nstructure_sizes! {\n",
    );
    for (name, &node) in &registry.types {
        let extends = node.attribute("structextends").unwrap_or_default();
        if !extends.split(',').any(|base| EXTENDED.contains(&base)) || NOT_EXTENDABLE.contains(name)
        {
            continue;
        }
        let structure_type = children(node, "member").find_map(|member| member.attribute("values"));
        if let Some(number) = structure_type.and_then(|name| registry.values.get(name)) {
            writeln!(
                code,
                "    {number} => ({}), // {name}",
                member_types(registry, node)?.join(", ")
            )?;
        }
    }
    Ok(code + "}\n")
}

/// Runs of one type become an array, and nested structures are flattened, which holds for those
/// that occur here.
fn member_types(registry: &Registry<'_>, structure: Node<'_, '_>) -> Result<Vec<String>> {
    let mut runs: Vec<(&str, i64)> = Vec::new();
    flatten(registry, structure, &mut runs)?;
    Ok(runs
        .into_iter()
        .map(|(name, count)| {
            if count == 1 {
                name.into()
            } else {
                format!("[{name}; {count}]")
            }
        })
        .collect())
}

fn flatten(
    registry: &Registry<'_>,
    structure: Node<'_, '_>,
    runs: &mut Vec<(&str, i64)>,
) -> Result<()> {
    for member in Declaration::all_of(structure, "member") {
        let nested = registry
            .type_named(member.type_name)
            .filter(|node| node.attribute("category") == Some("struct"));
        if let Some(nested) = nested.filter(|_| !member.is_pointer) {
            flatten(registry, nested, runs)?;
            continue;
        }
        let name = if member.is_pointer {
            "Pointer"
        } else {
            registry.plain_type(member.type_name)?
        };
        let count = match &member.array_length {
            Some(length) => length
                .parse()
                .ok()
                .or(registry.values.get(length.as_str()).copied())
                .context("unknown length")?,
            None => 1,
        };
        match runs.last_mut() {
            Some((last, total)) if *last == name => *total += count,
            _ => runs.push((name, count)),
        }
    }
    Ok(())
}
