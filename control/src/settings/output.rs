//! What the name of the `output` setting means.

use crate::text::as_part_of_file_name;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// This is the limit of nearly every file system.
const LONGEST_NAME_BYTES: usize = 255;

/// What the name of a capture's file is made of.
pub struct Naming<'a> {
    /// This is `None` in an anonymous capture.
    pub program: Option<&'a str>,
    pub pid: u32,
    pub started: SystemTime,
    pub utc_offset_seconds: i32,
}

impl Naming<'_> {
    /// Returns the paths to try for that setting, without end. A name that is taken gets the
    /// process id, and then a count.
    pub fn candidates(&self, output: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        let (wanted, own_pid) = if names_a_folder(output) {
            (output.join(self.default_name()), String::new())
        } else {
            (output.into(), format!("-{}", self.pid))
        };
        let first_suffixes = [String::new(), own_pid.clone()];
        let counts = (2u64..).map(move |count| format!("{own_pid}-{count}"));
        let suffixes = first_suffixes.into_iter().chain(counts);
        suffixes.map(move |suffix| with_suffix(&wanted, &suffix))
    }

    fn default_name(&self) -> String {
        let seconds = self
            .started
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs();
        let seconds = seconds.saturating_add_signed(self.utc_offset_seconds.into());
        let local = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds))
            .to_string();
        let time = local.replace(['-', ':', 'Z'], "").replace('T', "-");
        let program = self.program.map_or("capture".into(), as_part_of_file_name);
        format!("{program}-{time}-{}.tkl", self.pid)
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let stem = path.file_stem().unwrap_or_default();
    let ending = path.extension();
    let room = LONGEST_NAME_BYTES
        .saturating_sub(suffix.len() + ending.map_or(0, |ending| 1 + ending.len()));
    let mut name = match stem.to_str().filter(|_| !suffix.is_empty()) {
        Some(stem) => OsString::from(&stem[..stem.floor_char_boundary(room)]),
        None => stem.into(),
    };
    name.push(suffix);
    if let Some(ending) = ending {
        name.push(".");
        name.push(ending);
    }
    path.with_file_name(name)
}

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
    let given = quoted(output)?;
    let capture = quoted(&output.with_extension("tkl"))?;
    Some(format!(
        "{} gets a .tkl capture, whatever its name says. To make a {kind} of it afterwards: \
         mv -n {given} {capture} && tickline {command} {capture} {flag} {given}",
        output.display()
    ))
}
