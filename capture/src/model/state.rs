//! A pipeline's fixed-function state. The layer notes Vulkan's numbers, and the reader words them.

use crate::vulkan::{self, Enum};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One piece of state. `None` stands for a value that is dynamic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    VertexAttributes(Option<u32>),
    Topology(Option<i32>),
    PolygonMode(Option<i32>),
    Cull(Option<u32>),
    DiscardsPrimitives,
    DepthTest(Option<bool>),
    DepthWrite(Option<bool>),
    DepthCompare(Option<i32>),
    StencilTest(Option<bool>),
    Samples(Option<u32>),
    SampleShading,
    AlphaToCoverage,
    /// There is one for each colour attachment, in order.
    Blend(Blend),
    /// There is a format for each attachment that is used, with depth and stencil last.
    Target(i32),
    /// A later Tickline has written it.
    #[serde(untagged, skip_serializing, deserialize_with = "ignore")]
    Unknown,
}

fn ignore<'de, D: serde::Deserializer<'de>>(input: D) -> Result<(), D::Error> {
    serde::de::IgnoredAny::deserialize(input).map(drop)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Blend {
    Off,
    Dynamic,
    /// The equation for the colour, whose factors are the source's and the destination's.
    On(i32, [i32; 2]),
}

/// Returns the state by name, and the formats of the targets.
pub(super) fn in_words(settings: Vec<Setting>) -> (Map<String, Value>, Vec<String>) {
    let mut state = Map::new();
    let mut blends = Vec::new();
    let mut targets = Vec::new();
    let switch = |is_on: bool| String::from(if is_on { "on" } else { "off" });
    let number = |number: u32| number.to_string();
    for setting in settings {
        let (name, value) = match setting {
            Setting::VertexAttributes(count) => ("vertex_attributes", count.map(number)),
            Setting::Topology(topology) => {
                ("topology", topology.map(|it| word(&vulkan::TOPOLOGY, it)))
            }
            Setting::PolygonMode(mode) => (
                "polygon_mode",
                mode.map(|it| word(&vulkan::POLYGON_MODE, it)),
            ),
            Setting::Cull(Some(0)) => ("cull", Some("none".into())),
            Setting::Cull(faces) => (
                "cull",
                faces.map(|it| vulkan::CULL_MODE.words(it.into()).to_lowercase()),
            ),
            Setting::DiscardsPrimitives => ("rasterization", Some(switch(false))),
            Setting::DepthTest(is_on) => ("depth_test", is_on.map(switch)),
            Setting::DepthWrite(is_on) => ("depth_write", is_on.map(switch)),
            Setting::DepthCompare(operation) => (
                "depth_compare",
                operation.map(|it| word(&vulkan::COMPARE_OP, it)),
            ),
            Setting::StencilTest(is_on) => ("stencil_test", is_on.map(switch)),
            Setting::Samples(count) => ("samples", count.map(number)),
            Setting::SampleShading => ("sample_shading", Some(switch(true))),
            Setting::AlphaToCoverage => ("alpha_to_coverage", Some(switch(true))),
            Setting::Blend(blend) => {
                blends.push(blend.in_words());
                continue;
            }
            Setting::Target(format) => {
                targets.push(vulkan::FORMAT.word(format));
                continue;
            }
            Setting::Unknown => continue,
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
            Self::On(operation, factors) => {
                let [source, destination] = factors.map(|it| word(&vulkan::BLEND_FACTOR, it));
                format!(
                    "{}({source}, {destination})",
                    word(&vulkan::BLEND_OP, operation)
                )
            }
        }
    }
}

fn word(names: &Enum, value: i32) -> String {
    names.word(value).to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_of_a_later_version_is_passed_over() {
        let settings =
            serde_json::from_str(r#"[{"later": [1]}, {"cull": 2}, "latest", {"target": 37}]"#)
                .unwrap();
        let (state, targets) = in_words(settings);
        assert_eq!(Value::from(state), serde_json::json!({ "cull": "back" }));
        assert_eq!(targets, ["R8G8B8A8_UNORM"]);
    }
}
