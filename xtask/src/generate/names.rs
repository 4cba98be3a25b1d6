//! Writes Vulkan's names for the values that a capture holds, and the sizes of its formats.

use super::registry::{Registry, children, name_of, required};
use roxmltree::Node;
use std::collections::BTreeMap;
use std::fmt::Write;

/// Each has its constant, its type in the registry, and what its names lose at the front.
const ENUMS: &[(&str, &str, &str)] = &[
    ("FORMAT", "VkFormat", "VK_FORMAT_"),
    ("LOAD_OP", "VkAttachmentLoadOp", "VK_ATTACHMENT_LOAD_OP_"),
    ("STORE_OP", "VkAttachmentStoreOp", "VK_ATTACHMENT_STORE_OP_"),
    ("IMAGE_LAYOUT", "VkImageLayout", "VK_IMAGE_LAYOUT_"),
    ("DESCRIPTOR_TYPE", "VkDescriptorType", "VK_DESCRIPTOR_TYPE_"),
    ("PRESENT_MODE", "VkPresentModeKHR", "VK_PRESENT_MODE_"),
    ("TOPOLOGY", "VkPrimitiveTopology", "VK_PRIMITIVE_TOPOLOGY_"),
    ("POLYGON_MODE", "VkPolygonMode", "VK_POLYGON_MODE_"),
    ("COMPARE_OP", "VkCompareOp", "VK_COMPARE_OP_"),
    ("BLEND_OP", "VkBlendOp", "VK_BLEND_OP_"),
    ("BLEND_FACTOR", "VkBlendFactor", "VK_BLEND_FACTOR_"),
];
const FLAGS: &[(&str, &str, &str)] = &[
    ("CULL_MODE", "VkCullModeFlagBits", "VK_CULL_MODE_"),
    (
        "PIPELINE_STAGE",
        "VkPipelineStageFlagBits2",
        "VK_PIPELINE_STAGE_2_",
    ),
    ("ACCESS", "VkAccessFlagBits2", "VK_ACCESS_2_"),
    (
        "BUFFER_USAGE",
        "VkBufferUsageFlagBits2",
        "VK_BUFFER_USAGE_2_",
    ),
    ("IMAGE_USAGE", "VkImageUsageFlagBits", "VK_IMAGE_USAGE_"),
];
const ENTRIES_IN_A_LINE: usize = 4;

pub fn source<'a>(registry: &Registry<'a>, root: Node<'a, 'a>) -> String {
    let mut code = String::from("use super::{Enum, Flags, FormatSize};\n");
    let value = |node: Node<'_, '_>| registry.values.get(name_of(node)).copied();
    let bit = |node: Node<'_, '_>| node.attribute("bitpos")?.parse().ok();
    for (kind, lists) in [("Enum", ENUMS), ("Flags", FLAGS)] {
        for &(constant, type_name, prefix) in lists {
            let number = |node| {
                if kind == "Enum" {
                    value(node)
                } else {
                    bit(node)
                }
            };
            let named = enumerants(registry, root, type_name).filter_map(|node| {
                Some((number(node)?, short_name(name_of(node), type_name, prefix)))
            });
            let entries = BTreeMap::from_iter(named)
                .into_iter()
                .map(|entry| format!("{entry:?},"));
            let _ = writeln!(
                code,
                "\npub const {constant}: {kind} = {kind}(&[\n{}]);",
                in_lines(entries.collect())
            );
        }
    }
    let _ = writeln!(
        code,
        "\npub(super) const FORMAT_SIZES: &[(i32, FormatSize)] = &[\n{}];",
        in_lines(format_sizes(registry, root))
    );
    code
}

/// Returns those of the type itself, and those that versions and extensions add to it.
fn enumerants<'a>(
    registry: &Registry<'a>,
    root: Node<'a, 'a>,
    type_name: &str,
) -> impl Iterator<Item = Node<'a, 'a>> {
    let own = children(root, "enums")
        .filter(move |list| list.attribute("name") == Some(type_name))
        .flat_map(|list| children(list, "enum"));
    let providers = registry.features.iter().chain(&registry.extensions);
    let added = providers.flat_map(|&provider| required(provider, "enum"));
    own.chain(added.filter(move |node| node.attribute("extends") == Some(type_name)))
}

fn short_name(name: &str, type_name: &str, prefix: &str) -> String {
    let name = name.strip_prefix(prefix).unwrap_or(name);
    let without_own_suffix = name
        .strip_suffix("_KHR")
        .filter(|_| type_name.ends_with("KHR"));
    let words = without_own_suffix
        .unwrap_or(name)
        .split('_')
        .filter(|&word| word != "BIT");
    Vec::from_iter(words).join("_").to_uppercase()
}

fn format_sizes<'a>(registry: &Registry<'a>, root: Node<'a, 'a>) -> Vec<String> {
    let formats = BTreeMap::from_iter(
        children(root, "formats")
            .flat_map(|list| children(list, "format"))
            .map(|node| (name_of(node), node)),
    );
    let size_of = |(name, &node): (&&str, &Node<'a, 'a>)| {
        let block = node
            .attribute("blockExtent")
            .unwrap_or("1,1,1")
            .replace(',', ", ");
        let planes = children(node, "plane").filter_map(|plane| {
            formats
                .get(plane.attribute("compatible")?)?
                .attribute("blockSize")
        });
        let planes = Vec::from_iter(planes.chain(["0"; 3]).take(3)).join(", ");
        let value = *registry.values.get(name)?;
        Some((
            value,
            format!(
                "({value}, FormatSize({}, [{block}], [{planes}])),",
                node.attribute("blockSize")?
            ),
        ))
    };
    BTreeMap::from_iter(formats.iter().filter_map(size_of))
        .into_values()
        .collect()
}

fn in_lines(entries: Vec<String>) -> String {
    let lines = entries
        .chunks(ENTRIES_IN_A_LINE)
        .map(|line| format!("    {}\n", line.join(" ")));
    lines.collect()
}
