//! What `--anonymous` keeps out of a capture.

use tickline_control::settings::Settings;

/// Returns a name that the program gave, in the form in which a capture may hold it.
pub fn given_name(settings: &Settings, name: &[u8]) -> String {
    if settings.anonymous && !name.is_empty() {
        format!("#{:012x}", xxhash_rust::xxh3::xxh3_64(name) >> 16)
    } else {
        String::from_utf8_lossy(name).into()
    }
}
