//! Reads what the generators need from `vk.xml`.

use anyhow::{Context, Result, bail};
use roxmltree::{Document, Node};
use std::collections::{BTreeMap, BTreeSet};

pub struct Registry<'a> {
    pub version: String,
    /// Only those that Vulkan itself, or one of its supported extensions, requires. Aliases are
    /// listed too.
    pub commands: BTreeMap<&'a str, Command<'a>>,
    pub types: BTreeMap<&'a str, Node<'a, 'a>>,
    pub extensions: Vec<Node<'a, 'a>>,
    /// Each version of Vulkan is several of these.
    pub features: Vec<Node<'a, 'a>>,
    /// Enumerants and constants with a plain number.
    pub values: BTreeMap<&'a str, i64>,
}

#[derive(Clone)]
pub struct Command<'a> {
    /// Its own name, or the one that it is an alias of.
    pub canonical: &'a str,
    pub tasks: &'a str,
    pub returns: &'a str,
    pub parameters: Vec<Declaration<'a>>,
}

/// A parameter or a member.
#[derive(Clone)]
pub struct Declaration<'a> {
    pub name: &'a str,
    pub type_name: &'a str,
    pub is_pointer: bool,
    pub is_const: bool,
    /// A number or a constant's name.
    pub array_length: Option<String>,
}

impl<'a> Declaration<'a> {
    pub fn all_of(parent: Node<'a, 'a>, tag: &'static str) -> Vec<Self> {
        children(parent, tag).map(Self::new).collect()
    }

    fn new(node: Node<'a, 'a>) -> Self {
        let code = node
            .children()
            .filter(|child| !child.has_tag_name("comment"));
        let text: String = code.filter_map(|child| child.text()).collect();
        Self {
            name: child_text(node, "name"),
            type_name: child_text(node, "type"),
            is_pointer: text.contains('*'),
            is_const: text.trim_start().starts_with("const"),
            array_length: text.split(['[', ']']).nth(1).map(str::to_owned),
        }
    }
}

/// The children with that tag, less those meant for another API such as Vulkan SC.
pub fn children<'a>(parent: Node<'a, 'a>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    let for_vulkan = |node: &Node| {
        let apis = node.attribute("api").or(node.attribute("supported"));
        apis.is_none_or(|apis| apis.split(',').any(|api| api == "vulkan"))
    };
    parent
        .children()
        .filter(move |child| child.has_tag_name(tag))
        .filter(for_vulkan)
}

/// The commands, types or enumerants that a version or an extension brings.
pub fn required<'a>(
    provider: Node<'a, 'a>,
    tag: &'static str,
) -> impl Iterator<Item = Node<'a, 'a>> {
    children(provider, "require").flat_map(move |block| children(block, tag))
}

pub fn name_of<'a>(node: Node<'a, 'a>) -> &'a str {
    node.attribute("name")
        .unwrap_or_else(|| child_text(node, "name"))
}

fn child_text<'a>(node: Node<'a, 'a>, tag: &'static str) -> &'a str {
    children(node, tag)
        .next()
        .and_then(|child| child.text())
        .unwrap_or_default()
}

impl<'a> Registry<'a> {
    pub fn new(document: &'a Document<'a>) -> Result<Self> {
        let root = document.root_element();
        let listed = |list, item| children(root, list).flat_map(move |list| children(list, item));
        let extensions: Vec<_> = listed("extensions", "extension").collect();
        let providers: Vec<_> = children(root, "feature")
            .chain(extensions.iter().copied())
            .collect();
        let types: BTreeMap<_, _> = listed("types", "type")
            .map(|node| (name_of(node), node))
            .collect();

        let mut definitions = BTreeMap::new();
        let mut aliases = BTreeMap::new();
        for node in listed("commands", "command") {
            if let Some(prototype) = children(node, "proto").next().map(Declaration::new) {
                let tasks = node.attribute("tasks").unwrap_or_default();
                let parameters = Declaration::all_of(node, "param");
                definitions.insert(
                    prototype.name,
                    Command {
                        canonical: prototype.name,
                        tasks,
                        returns: prototype.type_name,
                        parameters,
                    },
                );
            }
            aliases.extend(
                node.attribute("alias")
                    .map(|target| (name_of(node), target)),
            );
        }
        let names: BTreeSet<_> = providers
            .iter()
            .flat_map(|&provider| required(provider, "command"))
            .map(name_of)
            .collect();
        let define = |name| {
            Some((
                name,
                definitions.get(aliases.get(name).unwrap_or(&name))?.clone(),
            ))
        };
        let commands = names
            .into_iter()
            .map(define)
            .collect::<Option<_>>()
            .context("a required command is not defined")?;

        let plain = listed("enums", "enum").map(|node| (node, None));
        let added = providers.iter().flat_map(|&provider| {
            required(provider, "enum").map(move |node| (node, provider.attribute("number")))
        });
        let values = plain
            .chain(added)
            .filter_map(|(node, extension)| Some((name_of(node), value_of(node, extension)?)))
            .collect();

        let header = types
            .get("VK_HEADER_VERSION")
            .and_then(|node| node.last_child()?.text())
            .context("no header version")?;
        let newest = children(root, "feature")
            .filter_map(|feature| feature.attribute("number"))
            .max()
            .context("no versions")?;
        Ok(Self {
            version: format!("{newest}.{}", header.trim()),
            commands,
            types,
            extensions,
            features: children(root, "feature").collect(),
            values,
        })
    }

    /// The type itself, if the name is an alias.
    pub fn type_named(&self, name: &str) -> Option<Node<'a, 'a>> {
        let node = *self.types.get(name)?;
        node.attribute("alias")
            .map_or(Some(node), |target| self.type_named(target))
    }

    /// A Rust type that is passed and laid out as the named C type is.
    pub fn plain_type(&self, name: &str) -> Result<&'static str> {
        Ok(match name {
            "char" | "uint8_t" => "u8",
            "uint16_t" => "u16",
            "uint32_t" => "u32",
            "int32_t" | "int" => "i32",
            "uint64_t" => "u64",
            "int64_t" => "i64",
            "size_t" => "usize",
            "float" => "f32",
            _ if name.starts_with("PFN_") => "Pointer",
            _ => {
                let node = self
                    .type_named(name)
                    .with_context(|| format!("{name} is not defined"))?;
                match (node.attribute("category"), child_text(node, "type")) {
                    (Some("enum"), _) => "i32",
                    (Some("handle"), "VK_DEFINE_HANDLE") => "Pointer",
                    (Some("handle"), _) => "u64",
                    (Some("bitmask" | "basetype"), base) if !base.is_empty() => {
                        self.plain_type(base)?
                    }
                    _ => bail!("{name} has no plain equivalent"),
                }
            }
        })
    }
}

/// Extensions number their enumerants in blocks of a thousand, from a thousand million.
fn value_of(node: Node<'_, '_>, extension: Option<&str>) -> Option<i64> {
    let Some(offset) = node.attribute("offset") else {
        return node.attribute("value")?.parse().ok();
    };
    let block: i64 = node.attribute("extnumber").or(extension)?.parse().ok()?;
    Some(1_000_000_000 + (block - 1) * 1000 + offset.parse::<i64>().ok()?)
}
