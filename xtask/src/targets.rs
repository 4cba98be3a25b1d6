//! The targets that Tickline is built for, and the toolchain for each.
//!
//! Their standard libraries come from rustup. Where that cannot add a target, they are built from
//! source, once, into a sysroot of the rig's.

use crate::shell::{cargo, output_of, run, succeeds, with_clippy};
use crate::{debian, rig};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target {
    pub triple: &'static str,
    /// This ends a package's name.
    pub platform: &'static str,
    linker: &'static str,
    packages: &'static [&'static str],
}

pub const LINUX_32: Target = Target {
    triple: "i686-unknown-linux-gnu",
    platform: "linux-x86",
    linker: "i686-linux-gnu-gcc",
    packages: &["gcc-i686-linux-gnu", "libc6-dev-i386-cross"],
};

pub const ARM: Target = Target {
    triple: "aarch64-unknown-linux-gnu",
    platform: "linux-aarch64",
    linker: "aarch64-linux-gnu-gcc",
    packages: &[
        "g++-aarch64-linux-gnu",
        "libc6-dev-arm64-cross",
        "qemu-user",
    ],
};

pub const WINDOWS: Target = Target {
    triple: "x86_64-pc-windows-gnu",
    platform: "windows-x86_64",
    linker: "x86_64-w64-mingw32-gcc",
    packages: &["g++-mingw-w64-x86-64-win32", "zip", "unzip"],
};

pub const ALL: [Target; 3] = [LINUX_32, ARM, WINDOWS];

/// Debian has their cross compilers for this kind of machine.
pub fn can_be_built_here() -> bool {
    cfg!(target_arch = "x86_64") && debian::is_this_system()
}

impl Target {
    /// From here on, each Cargo that this process starts can build for it.
    pub fn prepare(self) -> Result<()> {
        debian::install(self.packages)?;
        self.configure("LINKER", self.linker);
        let sysroot = rig::folder().join(format!("sysroot-{}", self.triple));
        if !sysroot.exists()
            && (self.is_installed() || succeeds("rustup", &["target", "add", self.triple]))
        {
            return Ok(());
        }
        let version = output_of("rustc", &["--version"]).unwrap_or_default();
        rig::unless_present(&sysroot, &[&version], || {
            self.build_standard_library(&sysroot)
        })?;
        self.configure("RUSTFLAGS", &format!("--sysroot={}", sysroot.display()));
        Ok(())
    }

    fn configure(self, key: &str, value: &str) {
        let triple = self.triple.to_uppercase().replace('-', "_");
        // SAFETY: no task prepares a target while it has a second thread.
        unsafe { std::env::set_var(format!("CARGO_TARGET_{triple}_{key}"), value) };
    }

    fn is_installed(self) -> bool {
        let folder = output_of(
            "rustc",
            &["--print", "target-libdir", "--target", self.triple],
        );
        folder.is_some_and(|folder| Path::new(folder.trim()).is_dir())
    }

    fn build_standard_library(self, sysroot: &Path) -> Result<()> {
        let source = rig::rust_source()?.with_context(|| {
            format!(
                "`rustup target add {}` fails, and Rust's source needs micromamba",
                self.triple
            )
        })?;
        let project = sysroot.join("project");
        let libraries = sysroot.join("lib/rustlib").join(self.triple).join("lib");
        fs::create_dir_all(project.join("src"))?;
        fs::create_dir_all(&libraries)?;
        fs::write(
            project.join("Cargo.toml"),
            "[package]\nname = \"empty\"\nedition = \"2024\"\n[workspace]\n",
        )?;
        fs::write(project.join("src/lib.rs"), "")?;
        run(cargo()
            .args([
                "build",
                "--release",
                "-Zbuild-std=std,panic_unwind,test",
                "--target-dir",
                "target",
                "--target",
                self.triple,
            ])
            .env("RUSTC_BOOTSTRAP", "1")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", &source)
            // The layer is linked with LTO, which needs this of every library.
            .env("RUSTFLAGS", "-Cembed-bitcode=yes")
            .current_dir(&project))?;
        for built in fs::read_dir(
            project
                .join("target")
                .join(self.triple)
                .join("release/deps"),
        )? {
            let built = built?;
            if built
                .path()
                .extension()
                .is_some_and(|ending| ending == "rlib" || ending == "rmeta")
            {
                fs::rename(built.path(), libraries.join(built.file_name()))?;
            }
        }
        // MinGW's programs begin and end with these two objects.
        for name in ["rsbegin", "rsend"].into_iter().filter(|_| self == WINDOWS) {
            run(Command::new("rustc")
                .args(["--emit=obj", "--target", self.triple, "-o"])
                .arg(libraries.join(format!("{name}.o")))
                .arg(source.join(format!("rtstartup/{name}.rs")))
                .env("RUSTC_BOOTSTRAP", "1"))?;
        }
        Ok(fs::remove_dir_all(project)?)
    }

    /// The 32-bit layer comes with the 64-bit tool, so that target has no tool of its own.
    fn crates(self) -> &'static [&'static str] {
        if self == LINUX_32 {
            &["tickline-workloads"]
        } else {
            &["tickline", "tickline-workloads"]
        }
    }

    /// Returns the folder with its programs. A build for the tests is linted too.
    pub fn build(self, profile: Profile) -> Result<PathBuf> {
        let mut cargo = cargo();
        cargo.args([
            "build",
            "--locked",
            "--profile",
            profile.name(),
            "--target",
            self.triple,
        ]);
        cargo.args(self.crates().iter().flat_map(|name| ["--package", name]));
        if let Profile::Test = profile {
            with_clippy(&mut cargo);
            // Nothing reads those programs' line tables, which are slow to build and to load.
            cargo.env("CARGO_PROFILE_DEV_DEBUG", "false");
        }
        run(&mut cargo)?;
        Ok(profile.folder_under(&crate::shell::target().join(self.triple)))
    }

    pub fn lint_layer(self) -> Result<()> {
        run(cargo().args([
            "clippy",
            "--locked",
            "--package",
            "tickline-layer",
            "--target",
            self.triple,
            "--",
            "-Dwarnings",
        ]))
    }
}

/// How the tool is built. This machine's own layer is always built as it ships.
#[derive(Clone, Copy)]
pub enum Profile {
    Release,
    /// An optimised tool for each target would double the time of a test run.
    Test,
}

impl Profile {
    pub fn name(self) -> &'static str {
        match self {
            Self::Release => "release",
            Self::Test => "dev",
        }
    }

    pub fn folder_under(self, target: &Path) -> PathBuf {
        target.join(match self {
            Self::Release => "release",
            Self::Test => "debug",
        })
    }
}
