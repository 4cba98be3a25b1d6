//! Reads the settings that a program passes through `VK_EXT_layer_settings`.

use crate::chain::Chain;
use crate::raw;
use ash::vk;
use std::ffi::c_char;
use tickline_control::LAYER_NAME;
use tickline_control::settings::{Definition, SettingError, Settings};

/// As the extension says, the first match wins and unknown names are ignored.
///
/// # Safety
/// The chain is that of a valid `VkInstanceCreateInfo`.
pub unsafe fn apply(chain: Chain<'_>, settings: &mut Settings) -> Result<(), SettingError> {
    let mut seen = Vec::new();
    for info in chain.find_all::<vk::LayerSettingsCreateInfoEXT>() {
        // SAFETY: the array has that many settings, whose names are C strings
        // (VUID-VkLayerSettingsCreateInfoEXT-pSettings-parameter,
        // VUID-VkLayerSettingEXT-pLayerName-parameter and -pSettingName-parameter).
        unsafe {
            for setting in raw::slice(info.p_settings, info.setting_count) {
                let key = String::from_utf8_lossy(raw::bytes(setting.p_setting_name));
                let is_ours = raw::bytes(setting.p_layer_name) == LAYER_NAME.as_bytes();
                if let Some(definition) =
                    Definition::by_key(&key).filter(|found| is_ours && !seen.contains(&found.key))
                {
                    seen.push(definition.key);
                    settings.set(
                        definition,
                        &format!("the layer setting {key}"),
                        first_value(setting).as_ref(),
                    )?;
                }
            }
        }
    }
    Ok(())
}

/// # Safety
/// The setting is one of the program's, and is valid.
unsafe fn first_value(setting: &vk::LayerSettingEXT<'_>) -> String {
    use vk::LayerSettingTypeEXT as Type;
    let value = setting.p_values;
    // SAFETY: `value` points to `value_count` values of the stated type
    // (VUID-VkLayerSettingEXT-valueCount-10070), and the first arm rules out that there are none.
    unsafe {
        match setting.ty {
            _ if setting.value_count == 0 || value.is_null() => String::new(),
            Type::BOOL32 => (*value.cast::<u32>() != 0).to_string(),
            Type::INT32 => (*value.cast::<i32>()).to_string(),
            Type::INT64 => (*value.cast::<i64>()).to_string(),
            Type::UINT32 => (*value.cast::<u32>()).to_string(),
            Type::UINT64 => (*value.cast::<u64>()).to_string(),
            Type::FLOAT32 => (*value.cast::<f32>()).to_string(),
            Type::FLOAT64 => (*value.cast::<f64>()).to_string(),
            Type::STRING => {
                String::from_utf8_lossy(raw::bytes(*value.cast::<*const c_char>())).into()
            }
            _ => String::new(),
        }
    }
}
