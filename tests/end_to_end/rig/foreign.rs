//! Runs the other targets' programs. Scripts named `tickline` and `tickline-workload` stand first
//! on a test's path, so most tests need not know.

use super::{Bench, Display, Stack, built, installed};
use parking_lot::Mutex;
use serde_json::json;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

/// All tests for Windows share Wine's server and its display, which take seconds to start.
static WINE: Mutex<Option<WineServer>> = Mutex::new(None);

/// Debian's Wine has no preloader. About one start in some thousands fails, because the kernel's
/// random place for the heap is one that Windows needs. Containers may forbid turning that off.
pub(super) static WITH_FIXED_ADDRESSES: LazyLock<&[&str]> = LazyLock::new(|| {
    let words: &[&str] = &["setarch", "--addr-no-randomize"];
    let trial = Command::new(words[0]).args([words[1], "true"]).output();
    if trial.is_ok_and(|it| it.status.success()) {
        words
    } else {
        &[]
    }
});

struct WineServer {
    bench: Bench,
    display: Display,
}

impl WineServer {
    fn start() -> Self {
        let mut bench = Bench::new(Stack::Lavapipe26);
        let display = Display::start(bench.with_windows_prefix());
        // The server's helpers would otherwise inherit a run's pipes, and keep them open.
        bench
            .shell("exec >/dev/null 2>&1; wineserver --persistent; wine wineboot")
            .succeeded();
        Self { bench, display }
    }
}

pub fn stop_wine() {
    if let Some(server) = WINE.lock().take() {
        server.bench.shell("wineserver --kill; wineserver --wait");
    }
}

fn programs_for(triple: &str) -> PathBuf {
    built(&format!("../{triple}/debug")).canonicalize().unwrap()
}

impl Bench {
    pub(super) fn set_up_foreign_stack(&mut self) {
        let root = installed(self.stack.foreign_folder().unwrap());
        let root = root.display();
        match self.stack {
            Stack::Foreign32 => {
                let libraries = format!("{root}/usr/lib/i386-linux-gnu:{root}/lib/i386-linux-gnu");
                let loader =
                    format!("{root}/lib/i386-linux-gnu/ld-linux.so.2 --library-path {libraries}");
                let workload = programs_for("i686-unknown-linux-gnu").join("tickline-workload");
                self.script(
                    "tickline-workload",
                    &format!("{loader} {}", workload.display()),
                );
                self.with_driver("libvulkan_lvp.so");
            }
            Stack::ForeignArm | Stack::ForeignTurnip => {
                let mut emulator = format!("qemu-aarch64 -cpu cortex-a72 -L {root}");
                let programs = programs_for("aarch64-unknown-linux-gnu");
                self.script(
                    "tickline",
                    &format!("{emulator} {}/tickline", programs.display()),
                );
                self.without_validation().with_driver("libvulkan_lvp.so");
                if self.stack == Stack::ForeignTurnip {
                    emulator += " -E LD_PRELOAD=libfreedreno_noop_drm_shim.so";
                    self.set("FD_GPU_ID", "630")
                        .with_driver("libvulkan_freedreno.so");
                }
                self.script(
                    "tickline-workload",
                    &format!("{emulator} {}/tickline-workload", programs.display()),
                );
            }
            _ => {
                let display = WINE
                    .lock()
                    .get_or_insert_with(WineServer::start)
                    .display
                    .name
                    .clone();
                let programs = programs_for("x86_64-pc-windows-gnu");
                for name in ["tickline", "tickline-workload"] {
                    self.script(name, &format!("wine {}/{name}.exe", programs.display()));
                }
                let manifest = self.stack.manifest();
                self.with_windows_prefix()
                    .set("DISPLAY", display)
                    .set("WINEPATH", format!("Z:{}", programs.display()))
                    .set("VK_DRIVER_FILES", manifest);
            }
        }
    }

    fn with_windows_prefix(&mut self) -> &mut Self {
        self.set("WINEPREFIX", installed("windows/prefix"))
            .set("WINEDEBUG", "-all")
    }

    fn with_driver(&mut self, library: &str) {
        let driver = json!({ "library_path": library, "api_version": "1.3.230" });
        self.write(
            "driver.json",
            json!({ "file_format_version": "1.0.0", "ICD": driver }).to_string(),
        );
        self.set("VK_DRIVER_FILES", self.path("driver.json"))
            .set("NODEVICE_SELECT", "1");
    }

    /// From here on that name runs this command, with its own arguments after it.
    pub fn script(&self, name: &str, command: &str) {
        let path = self.path("bin").join(name);
        fs::create_dir_all(self.path("bin")).unwrap();
        fs::write(&path, format!("#!/bin/sh\nexec {command} \"$@\"\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
}
