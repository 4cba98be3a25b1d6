//! Writes the list of device extensions, and the commands of those that the layer may enable for
//! itself.

use super::registry::{Registry, name_of, required};
use std::collections::BTreeSet;
use std::fmt::Write;

const ENABLED_BY_THE_LAYER: &[&str] = &[
    "VK_EXT_calibrated_timestamps",
    "VK_EXT_host_query_reset",
    "VK_KHR_calibrated_timestamps",
    "VK_KHR_pipeline_executable_properties",
    "VK_KHR_synchronization2",
    "VK_KHR_timeline_semaphore",
];

pub fn source(registry: &Registry<'_>) -> String {
    let mut code =
        String::from("/// The commands of each extension that the layer may enable for itself.\n");
    code += "pub const COMMANDS_OF_EXTENSION: &[(&str, &[&str])] = &[\n";
    for &extension in registry
        .extensions
        .iter()
        .filter(|&&extension| ENABLED_BY_THE_LAYER.contains(&name_of(extension)))
    {
        let commands: Vec<_> = required(extension, "command").map(name_of).collect();
        let _ = writeln!(code, "    ({:?}, &{commands:?}),", name_of(extension));
    }
    code += "];\n\npub const COMMANDS_OF_VULKAN_1_1: &[&str] = &[\n";
    let of_1_1 = registry
        .features
        .iter()
        .filter(|feature| feature.attribute("number") == Some("1.1"));
    for command in of_1_1.flat_map(|&feature| required(feature, "command")) {
        let _ = writeln!(code, "    {:?},", name_of(command));
    }
    code += "];\n\n/// Sorted.\npub const DEVICE_EXTENSIONS: &[&str] = &[\n";
    let for_devices = registry
        .extensions
        .iter()
        .filter(|extension| extension.attribute("type") == Some("device"));
    for name in for_devices
        .map(|&extension| name_of(extension))
        .collect::<BTreeSet<_>>()
    {
        let _ = writeln!(code, "    {name:?},");
    }
    code + "];\n"
}
