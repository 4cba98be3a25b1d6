//! The fixed-function state that a reader is shown. The program's thread only notes the values, and
//! they are put into words if the pipeline ever runs in a capture.

use ash::vk;
use serde_json::{Map, Value};
use std::fmt::Debug;

/// One piece of state. `None` stands for a value that is dynamic.
#[derive(Clone, Copy)]
pub enum Setting {
    VertexAttributes(Option<u32>),
    Topology(Option<vk::PrimitiveTopology>),
    PolygonMode(Option<vk::PolygonMode>),
    Cull(Option<vk::CullModeFlags>),
    DiscardsPrimitives,
    DepthTest(Option<bool>),
    DepthWrite(Option<bool>),
    DepthCompare(Option<vk::CompareOp>),
    StencilTest(Option<bool>),
    Samples(Option<vk::SampleCountFlags>),
    SampleShading,
    AlphaToCoverage,
    /// There is one for each colour attachment, in order.
    Blend(Blend),
    /// There is one for each attachment that is used, with depth and stencil last.
    Target(vk::Format),
}

#[derive(Clone, Copy)]
pub enum Blend {
    Off,
    Dynamic,
    /// The equation for the colour, whose factors are the source's and the destination's.
    On(vk::BlendOp, [vk::BlendFactor; 2]),
}

/// Returns the state by name, and the formats of the targets.
pub fn in_words(settings: impl Iterator<Item = Setting>) -> (Map<String, Value>, Vec<String>) {
    let mut state = Map::new();
    let mut blends = Vec::new();
    let mut targets = Vec::new();
    let switch = |is_on: bool| String::from(if is_on { "on" } else { "off" });
    for setting in settings {
        let (name, value) = match setting {
            Setting::VertexAttributes(count) => ("vertex_attributes", count.map(word)),
            Setting::Topology(topology) => ("topology", topology.map(word)),
            Setting::PolygonMode(mode) => ("polygon_mode", mode.map(word)),
            Setting::Cull(Some(vk::CullModeFlags::NONE)) => ("cull", Some("none".into())),
            Setting::Cull(faces) => ("cull", faces.map(word)),
            Setting::DiscardsPrimitives => ("rasterization", Some(switch(false))),
            Setting::DepthTest(is_on) => ("depth_test", is_on.map(switch)),
            Setting::DepthWrite(is_on) => ("depth_write", is_on.map(switch)),
            Setting::DepthCompare(operation) => ("depth_compare", operation.map(word)),
            Setting::StencilTest(is_on) => ("stencil_test", is_on.map(switch)),
            Setting::Samples(count) => ("samples", count.map(|count| word(count.as_raw()))),
            Setting::SampleShading => ("sample_shading", Some(switch(true))),
            Setting::AlphaToCoverage => ("alpha_to_coverage", Some(switch(true))),
            Setting::Blend(blend) => {
                blends.push(blend.in_words());
                continue;
            }
            Setting::Target(format) => {
                targets.push(format!("{format:?}"));
                continue;
            }
        };
        state.insert(name.into(), value.unwrap_or("dynamic".into()).into());
    }
    if blends.windows(2).all(|pair| pair[0] == pair[1]) {
        blends.truncate(1);
    }
    if !blends.is_empty() {
        state.insert("blend".into(), blends.join("; ").into());
    }
    (state, targets)
}

impl Blend {
    fn in_words(self) -> String {
        match self {
            Self::Off => "off".into(),
            Self::Dynamic => "dynamic".into(),
            Self::On(operation, [source, destination]) => {
                format!(
                    "{}({}, {})",
                    word(operation),
                    word(source),
                    word(destination)
                )
            }
        }
    }
}

/// Vulkan's name for a value, less its prefix.
fn word(value: impl Debug) -> String {
    format!("{value:?}").to_lowercase()
}
