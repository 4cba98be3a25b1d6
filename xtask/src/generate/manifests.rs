//! Writes the layer's manifests.
//!
//! Loaders before 1.3.247 match `VK_INSTANCE_LAYERS` against explicit layers only, so an installed
//! layer has an explicit manifest beside its implicit one. Both keep to format 1.2.0 and a plain
//! path: Steam's container drops layers whose manifests it does not understand.

use heck::ToTitleCase;
use serde_json::{Value, json};
use tickline_control::settings::{DEFINITIONS, Definition, Kind};
use tickline_control::{DISABLE_VARIABLE, ENABLE_VARIABLE, LAYER_NAME, LIBRARY_NAME};

pub fn implicit(api_version: &str) -> String {
    let mut layer = layer(api_version);
    layer["enable_environment"] = json!({ ENABLE_VARIABLE: "1" });
    layer["disable_environment"] = json!({ DISABLE_VARIABLE: "1" });
    // This hides the extension above from loaders that would list it and then refuse it.
    layer["pre_instance_functions"] = json!({ "vkEnumerateInstanceExtensionProperties": "ticklineEnumerateInstanceExtensionProperties" });
    document(layer)
}

pub fn explicit(api_version: &str) -> String {
    document(layer(api_version))
}

fn layer(api_version: &str) -> Value {
    json!({
        "name": LAYER_NAME,
        "type": "GLOBAL",
        "library_path": LIBRARY_NAME,
        "api_version": api_version,
        "implementation_version": "1",
        "description": "Tickline GPU profiler",
        "instance_extensions": [{ "name": "VK_EXT_layer_settings", "spec_version": "2" }],
    })
}

fn document(mut layer: Value) -> String {
    layer["features"] = json!({ "settings": DEFINITIONS.iter().map(setting).collect::<Value>() });
    format!(
        "{:#}\n",
        json!({ "file_format_version": "1.2.0", "layer": layer })
    )
}

/// In the form that Vulkan Configurator reads.
fn setting(definition: &Definition) -> Value {
    let mut setting = json!({
        "key": definition.key,
        "env": definition.variable(),
        "label": definition.key.to_title_case(),
        "description": definition.help,
        "type": "STRING",
        "default": definition.default,
    });
    match definition.kind {
        Kind::Switch => {
            (setting["type"], setting["default"]) =
                ("BOOL".into(), definition.is_on_by_default().into())
        }
        Kind::Choice(names) => {
            let flags = names
                .iter()
                .map(|name| json!({ "key": name, "label": name, "description": name }));
            (setting["type"], setting["flags"]) = ("ENUM".into(), flags.collect());
        }
        Kind::Value("FILE") => setting["type"] = "SAVE_FILE".into(),
        Kind::Value(_) | Kind::SwitchOrValue(_) => {}
    }
    setting
}
