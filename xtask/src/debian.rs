//! Gets Debian's packages: into the system, or from another suite into a folder.

use crate::shell::{output_of, run, succeeds};
use anyhow::{Context, Result, bail};
use std::fs;
use std::path::Path;
use std::process::Command;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

pub fn is_this_system() -> bool {
    Path::new(KEYRING).exists() && succeeds("apt-get", &["--version"])
}

pub fn install(packages: &[&str]) -> Result<()> {
    let Some(known) = output_of(
        "dpkg-query",
        &["--show", "--showformat", "${db:Status-Status} ${Package}\n"],
    ) else {
        eprintln!(
            "xtask: this is not Debian, so see to it yourself that these are installed: {}",
            packages.join(" ")
        );
        return Ok(());
    };
    let is_installed = |package: &&str| {
        known
            .lines()
            .any(|line| line.strip_prefix("installed ") == Some(package))
    };
    let missing: Vec<_> = packages
        .iter()
        .copied()
        .filter(|package| !is_installed(package))
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    let script = format!(
        "apt-get update && apt-get install --yes --no-install-recommends {}",
        missing.join(" ")
    );
    let as_root: &[&str] = match output_of("id", &["-u"]).as_deref() {
        Some("0\n") => &["env"],
        _ if succeeds("sudo", &["-n", "true"]) => &["sudo", "env"],
        _ => bail!("some packages are missing. Install them with:\n\n    sudo sh -c '{script}'\n"),
    };
    run(Command::new(as_root[0]).args(&as_root[1..]).args([
        "DEBIAN_FRONTEND=noninteractive",
        "sh",
        "-c",
        &script,
    ]))
}

/// Unpacks packages of any suite, without their dependencies, from the mirror that the system uses.
/// It needs no privilege, and changes nothing outside `folder`.
pub fn unpack(suite: &str, packages: &[&str], folder: &Path) -> Result<()> {
    let mirrors = output_of(
        "apt-get",
        &[
            "indextargets",
            "--no-release-info",
            "--format",
            "$(REPO_URI)",
        ],
    );
    let mirrors = mirrors.unwrap_or_default();
    let mirror = mirrors
        .lines()
        .find(|mirror| mirror.ends_with("/debian/"))
        .context("apt has no mirror of Debian")?;
    let state = folder.join("apt");
    for part in ["lists/partial", "cache", "downloads", "empty"] {
        fs::create_dir_all(state.join(part))?;
    }
    fs::write(state.join("status"), "")?;
    fs::write(
        state.join("sources.list"),
        format!("deb [signed-by={KEYRING}] {mirror} {suite} main\n"),
    )?;
    let apt = || {
        let mut apt = Command::new("apt-get");
        apt.args([
            "-qq",
            "-o",
            "Acquire::Languages=none",
            "-o",
            "APT::Sandbox::User=root",
        ]);
        for (option, path) in [
            ("Dir::Etc::SourceList", "sources.list"),
            ("Dir::Etc::SourceParts", "empty"),
            ("Dir::State::Lists", "lists"),
            ("Dir::State::status", "status"),
            ("Dir::Cache", "cache"),
        ] {
            apt.arg("-o")
                .arg(format!("{option}={}", state.join(path).display()));
        }
        apt.current_dir(state.join("downloads"));
        apt
    };
    run(apt().arg("update"))?;
    run(apt().arg("download").args(packages))?;
    for package in fs::read_dir(state.join("downloads"))? {
        run(Command::new("dpkg-deb")
            .arg("--extract")
            .arg(package?.path())
            .arg(folder))?;
    }
    Ok(fs::remove_dir_all(state)?)
}
