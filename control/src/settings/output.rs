//! What the name of the `output` setting means.

use std::path::Path;

/// Whether the `output` setting is a folder for captures with default names, and not a file.
pub fn names_a_folder(output: &Path) -> bool {
    output.is_dir() || output.to_string_lossy().ends_with(std::path::is_separator)
}

/// The layer writes a timeline, and no capture, to a name with this ending.
pub fn names_a_timeline(output: &Path) -> bool {
    output
        .extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
}

/// Whether it is something like `/dev/null`, which is not the user's to remove, and has no place
/// for a file beside it.
pub fn names_a_device_or_pipe(path: &Path) -> bool {
    let is_standard_stream = path.starts_with("/dev/fd")
        || ["/dev/stdout", "/dev/stderr"]
            .map(Path::new)
            .contains(&path);
    is_standard_stream
        || path
            .metadata()
            .is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The layer writes a `.tkl` under any name but a `.json`. Returns what to tell a user whose name
/// promises something else.
pub fn warning_of_ending(output: &Path) -> Option<String> {
    let (kind, command, flag) = match output.extension()?.to_str()?.to_lowercase().as_str() {
        _ if names_a_folder(output) => return None,
        "pftrace" => ("Perfetto trace", "export", "-o"),
        "csv" | "parquet" => ("table", "export", "-o"),
        "html" | "htm" => ("page", "report", "--html"),
        _ => return None,
    };
    let quoted = |path: &Path| Some(shlex::try_quote(&path.to_string_lossy()).ok()?.into_owned());
    let (given, capture) = (quoted(output)?, quoted(&output.with_extension("tkl"))?);
    Some(format!(
        "{} gets a .tkl capture, whatever its name says. To make a {kind} of it afterwards: \
         mv -n {given} {capture} && tickline {command} {capture} {flag} {given}",
        output.display()
    ))
}
