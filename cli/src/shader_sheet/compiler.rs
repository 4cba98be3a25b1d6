//! Turns GLSL into SPIR-V with a compiler that the user has installed.

use anyhow::{Context, Result, anyhow, bail};
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

/// Each version of SPIR-V has the first Vulkan that takes it. The latest comes first.
const VERSIONS: [(&str, &str); 5] = [
    ("1.6", "1.3"),
    ("1.5", "1.2"),
    ("1.4", "1.2"),
    ("1.3", "1.1"),
    ("1.0", "1.0"),
];
const COMPILERS: [&str; 3] = ["glslangValidator", "glslang", "glslc"];
const MOST_ERRORS: usize = 10;

/// Each has a capture's name for a stage, and the ending of its files.
const ENDINGS: [(&str, &str); 14] = [
    ("vertex", "vert"),
    ("tessellation_control", "tesc"),
    ("tessellation_evaluation", "tese"),
    ("geometry", "geom"),
    ("fragment", "frag"),
    ("compute", "comp"),
    ("task", "task"),
    ("mesh", "mesh"),
    ("raygen", "rgen"),
    ("any_hit", "rahit"),
    ("closest_hit", "rchit"),
    ("miss", "rmiss"),
    ("intersection", "rint"),
    ("callable", "rcall"),
];

pub fn ending_of_stage(stage: &str) -> &'static str {
    ENDINGS
        .iter()
        .find(|it| it.0 == stage)
        .map_or("glsl", |it| it.1)
}

/// Returns the ending of the stage that a file's name gives, as `blur.comp` and `blur.comp.glsl` do.
pub fn stage_ending_of(file: &Path) -> Option<&'static str> {
    let name = file.file_name()?.to_string_lossy().to_lowercase();
    let last = name
        .strip_suffix(".glsl")
        .unwrap_or(&name)
        .rsplit_once('.')?
        .1;
    ENDINGS.iter().map(|it| it.1).find(|&it| it == last)
}

pub struct Compiler(&'static str);

/// A shader's text. Errors name `path`, and includes are looked for beside that.
pub struct Glsl<'a> {
    pub path: &'a Path,
    pub ending: &'static str,
    pub text: &'a str,
}

impl Compiler {
    pub fn find() -> Result<Self> {
        let is_installed = |name: &&str| {
            !Command::new(name)
                .arg("--version")
                .output()
                .is_err_and(|it| it.kind() == ErrorKind::NotFound)
        };
        COMPILERS.into_iter().find(is_installed).map(Self).context(
            "GLSL needs glslangValidator or glslc on the PATH. They come with the Vulkan SDK, and in packages such as glslang-tools, glslang and shaderc",
        )
    }

    /// A module may be of no later version than the one that it replaces, and only the layer will see that. So this
    /// returns the shader for each version that it compiles for, one after the other.
    pub fn for_each_version(&self, glsl: &Glsl<'_>) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        let mut first_error = None;
        for version in VERSIONS {
            match self.compile(glsl, version) {
                Ok(module) => all.extend(module),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        first_error.filter(|_| all.is_empty()).map_or(Ok(all), Err)
    }

    /// Compiles for the version of that module, or the latest one before it.
    pub fn like(&self, glsl: &Glsl<'_>, module: &[u8]) -> Result<Vec<u8>> {
        let own = format!("1.{}", tickline_spirv::version(module) >> 8 & 0xff);
        self.compile(
            glsl,
            VERSIONS
                .into_iter()
                .find(|it| *it.0 <= *own)
                .unwrap_or(VERSIONS[0]),
        )
    }

    fn compile(&self, glsl: &Glsl<'_>, (spirv, vulkan): (&str, &str)) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        let copy = format!("tickline-input.{}", glsl.ending);
        std::fs::write(
            folder.path().join(&copy),
            glsl.text.trim_start_matches('\u{feff}'),
        )?;
        let flags = match self.0 {
            "glslc" => format!("--target-env=vulkan{vulkan} --target-spv=spv{spirv}"),
            _ => format!("-V --target-env vulkan{vulkan} --target-env spirv{spirv}"),
        };
        let includes = std::path::absolute(glsl.path)?.with_file_name("");
        let output = Command::new(self.0)
            .current_dir(folder.path())
            .args(flags.split(' '))
            .arg(format!("-I{}", includes.display()))
            .args(["-o", "output.spv", &copy])
            .output()
            .with_context(|| format!("cannot run {}", self.0))?;
        if !output.status.success() {
            let said =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            let lines = said
                .lines()
                .map(str::trim_end)
                .filter(|&it| !it.is_empty() && it != copy)
                .take(MOST_ERRORS);
            let lines = lines.map(|it| it.replace(&copy, &glsl.path.to_string_lossy()));
            bail!(CompileErrors(lines.collect()));
        }
        std::fs::read(folder.path().join("output.spv"))
            .map_err(|error| anyhow!("{} wrote no module: {error}", self.0))
    }
}

/// The lines that a compiler has printed.
#[derive(Debug)]
pub struct CompileErrors(pub Vec<String>);

impl std::fmt::Display for CompileErrors {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(
            self.0
                .iter()
                .find(|it| it.to_lowercase().contains("error"))
                .map_or("the compiler gave no reason", String::as_str),
        )
    }
}
