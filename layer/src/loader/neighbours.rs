//! Finds layers that sit above this one and draw. Their commands cannot be told from the program's.

use super::link::Links;
use crate::platform;

/// Each has the start of its library's name, in small letters.
const DRAWING_LAYERS: [(&str, &str); 6] = [
    ("libmangohud.so", "MangoHud"),
    ("libvklayer_mesa_overlay.", "Mesa's overlay"),
    ("steamoverlayvulkanlayer", "Steam's overlay"),
    ("libvkbasalt.", "vkBasalt"),
    ("librenderdoc.", "RenderDoc"),
    ("libvklayer_obs_vkcapture.", "obs-vkcapture"),
];

/// The loader has loaded every layer of the instance by now, and its links lead through those
/// below.
pub fn drawing_layers_above(links: &Links<'_>) -> Vec<String> {
    let below = links
        .below()
        .map(|link| link.get_instance_proc_addr as *const _);
    let below = Vec::from_iter(below.filter_map(platform::library_of));
    let above = platform::loaded_binaries()
        .into_iter()
        .filter(|it| !below.contains(it));
    let known = above.filter_map(|binary| {
        let file = binary.file_name()?.to_string_lossy().to_lowercase();
        let (_, name) = DRAWING_LAYERS
            .iter()
            .find(|(start, _)| file.starts_with(start))?;
        Some((*name).into())
    });
    known.collect()
}
