//! The formats of render targets, by Vulkan's names without their prefix.

/// Whether it holds depth or stencil, and no colour.
pub fn is_depth_format(format: &str) -> bool {
    ["D1", "D2", "D3", "X8_D", "S8"]
        .iter()
        .any(|start| format.starts_with(start))
}

/// Reads "R8_UNORM+1 more+depth", unless there are none.
pub fn formats_in_words<'a>(formats: impl Iterator<Item = &'a str>) -> Option<String> {
    let (depth, colour): (Vec<_>, Vec<_>) = formats.partition(|it| is_depth_format(it));
    let mut words = Vec::from_iter(colour.first().map(|format| format.to_string()));
    words.extend((colour.len() > 1).then(|| format!("{} more", colour.len() - 1)));
    words.extend(depth.first().map(|_| "depth".into()));
    (!words.is_empty()).then(|| words.join("+"))
}
