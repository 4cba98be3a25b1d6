//! Gets Debian's packages: into the system, or from another suite into a folder.

use crate::shell::{output_of, run, succeeds};
use anyhow::{Context, Result, bail};
use std::collections::BTreeSet;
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

pub enum Wanted {
    JustThese,
    /// With all that they depend on, for that architecture.
    TreeFor(&'static str),
}

/// Unpacks packages of any suite, from the mirror that the system uses.
/// It needs no privilege, and changes nothing outside `folder`.
pub fn unpack(suite: &str, wanted: Wanted, packages: &[&str], folder: &Path) -> Result<()> {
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
    for part in ["lists/partial", "cache", "downloads/partial", "empty"] {
        fs::create_dir_all(state.join(part))?;
    }
    fs::write(state.join("status"), "")?;
    let suites = BTreeSet::from([suite, suite.trim_end_matches("-backports")]);
    let sources = suites
        .iter()
        .map(|suite| format!("deb [signed-by={KEYRING}] {mirror} {suite} main\n"));
    fs::write(state.join("sources.list"), String::from_iter(sources))?;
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
            ("Dir::Cache::archives", "downloads"),
        ] {
            apt.arg("-o")
                .arg(format!("{option}={}", state.join(path).display()));
        }
        if let Wanted::TreeFor(architecture) = wanted {
            for option in [
                "APT::Architecture",
                "APT::Architectures",
                "APT::Architectures::",
            ] {
                apt.arg("-o").arg(format!("{option}={architecture}"));
            }
        }
        apt.current_dir(state.join("downloads"));
        apt
    };
    run(apt().arg("update"))?;
    let action: &[&str] = match wanted {
        Wanted::JustThese => &["download"],
        Wanted::TreeFor(_) => &[
            "install",
            "--yes",
            "--download-only",
            "--no-install-recommends",
        ],
    };
    run(apt()
        .args(["--target-release", suite])
        .args(action)
        .args(packages))?;
    let downloads = fs::read_dir(state.join("downloads"))?
        .flatten()
        .map(|entry| entry.path());
    for package in downloads.filter(|path| path.extension().is_some_and(|ending| ending == "deb")) {
        run(Command::new("dpkg-deb")
            .arg("--extract")
            .arg(package)
            .arg(folder))?;
    }
    Ok(fs::remove_dir_all(state)?)
}
