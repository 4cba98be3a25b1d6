//! One test's folder and environment, and the ways to run a program in them.

use super::{Capture, Stack};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use tickline_shaders::{Counts, Outcome};

/// Only a hang takes this long.
const TIME_LIMIT_SECONDS: u64 = 300;

/// A file that Cargo built beside these tests.
pub fn built(name: &str) -> PathBuf {
    let path = std::env::current_exe()
        .unwrap()
        .ancestors()
        .nth(2)
        .unwrap()
        .join(name);
    assert!(
        path.exists(),
        "{} is missing: run the tests with `cargo xtask test`",
        path.display()
    );
    path
}

pub fn installed(name: &str) -> PathBuf {
    Path::new(
        &std::env::var_os("TICKLINE_TEST_RIG").expect("run the tests with `cargo xtask test`"),
    )
    .join(name)
}

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name)
}

pub struct Bench {
    pub stack: Stack,
    folder: tempfile::TempDir,
    variables: BTreeMap<String, OsString>,
    captures: u32,
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Bench {
    /// With an empty home, and validation on.
    pub fn new(stack: Stack) -> Self {
        let mut bench = Self {
            stack,
            folder: tempfile::tempdir().unwrap(),
            variables: BTreeMap::new(),
            captures: 0,
        };
        if stack == Stack::Native {
            bench.variables.extend(
                std::env::vars_os()
                    .filter_map(|(name, value)| Some((name.into_string().ok()?, value))),
            );
        }
        for (variable, folder) in [("HOME", "home"), ("XDG_RUNTIME_DIR", "runtime")] {
            fs::create_dir(bench.path(folder)).unwrap();
            bench.set(variable, bench.path(folder));
        }
        bench.set(
            "PATH",
            std::env::join_paths(
                [bench.path("bin"), built("")]
                    .into_iter()
                    .chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())),
            )
            .unwrap(),
        );
        bench
            .set("LANG", "C.UTF-8")
            .set("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");
        if stack == Stack::Native {
            return bench;
        }
        bench.set("MESA_SHADER_CACHE_DIR", installed("shader-cache"));
        if stack.is_new() {
            bench
                .set("LD_LIBRARY_PATH", installed("conda/vulkan-only"))
                .set(
                    "VK_LAYER_PATH",
                    installed("conda/share/vulkan/explicit_layer.d"),
                );
            bench.set("VK_KHRONOS_VALIDATION_VALIDATE_SYNC", "true");
        } else {
            bench.set(
                "VK_LAYER_ENABLES",
                "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
            );
        }
        if stack.foreign_folder().is_some() {
            bench.set_up_foreign_stack();
        } else {
            bench.set("VK_DRIVER_FILES", stack.manifest());
        }
        if let Some(chip) = stack.radv_chip() {
            let join = |paths: &[PathBuf]| std::env::join_paths(paths).unwrap();
            bench
                .set("AMDGPU_GPU_ID", chip)
                .set(
                    "LD_LIBRARY_PATH",
                    join(&[installed("radv/lib"), installed("conda/vulkan-only")]),
                )
                .set(
                    "LD_PRELOAD",
                    join(&[
                        built("libtickline_radeon.so"),
                        installed("radv/lib/libamdgpu_noop_drm_shim.so"),
                        // FFmpeg brings newer ones, which the shim does not know.
                        installed("radv/lib/libdrm.so.2"),
                        installed("radv/lib/libdrm_amdgpu.so.1"),
                    ]),
                );
        }
        if stack.is_simulated() {
            let driver =
                json!({ "library_path": built("libtickline_sim.so"), "api_version": "1.4.341" });
            bench.write(
                "sim.json",
                json!({ "file_format_version": "1.0.0", "ICD": driver }).to_string(),
            );
            bench
                .set("VK_DRIVER_FILES", bench.path("sim.json"))
                .without_rasteriser_threads()
                .simulate(json!({}));
        }
        bench
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The names of the files with that ending in the test's folder, sorted.
    pub fn files(&self, ending: &str) -> Vec<String> {
        let names = fs::read_dir(self.path(""))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.filter(|name| name.ends_with(ending)).collect();
        names.sort_by_key(|name| (name.len(), name.clone()));
        names
    }

    pub fn set(&mut self, variable: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.variables
            .insert(variable.into(), value.as_ref().into());
        self
    }

    pub fn unset(&mut self, variable: &str) -> &mut Self {
        self.variables.remove(variable);
        self
    }

    pub fn without_validation(&mut self) -> &mut Self {
        self.unset("VK_INSTANCE_LAYERS")
    }

    /// Makes lavapipe's timestamps some thirty times cheaper.
    pub fn without_rasteriser_threads(&mut self) -> &mut Self {
        self.set("LP_NUM_THREADS", "0")
    }

    /// Has OpenGL programs draw through Vulkan. From a thread of its own, Zink 22 may present to a
    /// window that the program has destroyed, which ends the program even without the layer.
    pub fn on_zink(&mut self) -> &mut Self {
        self.set("LIBGL_ALWAYS_SOFTWARE", "1")
            .set("MESA_LOADER_DRIVER_OVERRIDE", "zink")
            .set("GALLIUM_DRIVER", "zink")
            .set("GALLIUM_THREAD", "0")
    }

    pub fn simulate(&mut self, mut hardware: Value) -> &mut Self {
        (hardware["lavapipe"], hardware["log"]) = (
            json!(installed("conda/lib/libvulkan_lvp.so")),
            json!(self.path("sim.log")),
        );
        if self.stack == Stack::SimulatedCopying {
            hardware["driver"] = json!("lavapipe");
        }
        // Wine makes its performance counter of that clock.
        if self.stack.is_windows() {
            (hardware["host_domain"], hardware["raw_truth"]) =
                (json!("monotonic_raw"), json!(true));
            // Wine 8 passes on only the older extension.
            if hardware["calibration"].is_null() {
                hardware["calibration"] = json!("ext");
            }
        }
        self.set("TICKLINE_SIM", hardware.to_string())
    }

    /// What follows `kind` on each such line of the simulated driver's log of the latest run.
    pub fn simulation_log(&self, kind: &str) -> Vec<String> {
        let log = fs::read_to_string(self.path("sim.log")).unwrap_or_default();
        log.lines()
            .filter_map(|line| Some(line.strip_prefix(kind)?.trim().into()))
            .collect()
    }

    /// Puts the layer that was built with probes where the newer loader finds it before the one
    /// that `run` brings.
    pub fn probe(&mut self, probe: &str) -> &mut Self {
        let mut manifest: Value =
            serde_json::from_slice(&fs::read(source("manifest/VkLayer_tickline.json")).unwrap())
                .unwrap();
        manifest["layer"]["library_path"] = json!(built("libVkLayer_tickline.so"));
        fs::create_dir_all(self.path("probes/vulkan/implicit_layer.d")).unwrap();
        fs::write(
            self.path("probes/vulkan/implicit_layer.d/layer.json"),
            manifest.to_string(),
        )
        .unwrap();
        self.set("XDG_CONFIG_HOME", self.path("probes"))
            .set("TICKLINE_PROBE", probe)
    }

    pub fn command(&self, words: &[&str]) -> Command {
        // Tests that run as a background job would hand down an ignored Ctrl-C.
        let mut command = Command::new("env");
        command.arg("--default-signal");
        if self.variables.contains_key("WINEPREFIX") {
            command.args(*super::foreign::WITH_FIXED_ADDRESSES);
        }
        command
            .args(words)
            .env_clear()
            .envs(&self.variables)
            .current_dir(self.path(""))
            .stdin(Stdio::null());
        command
    }

    /// Fails if the simulated driver saw a rule broken.
    pub fn run_words(&self, words: &[&str]) -> Ran {
        if words
            .get(1)
            .is_none_or(|word| !["report", "export", "ctl"].contains(word))
        {
            let _ = fs::remove_file(self.path("sim.log"));
        }
        let limit = TIME_LIMIT_SECONDS.to_string();
        let mut command = self.command(&[&["timeout", "--signal=KILL", &limit], words].concat());
        // A process that outlives the command may keep its pipes open, and `timeout` cannot end that.
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || sender.send(command.output().unwrap()));
        let output = receiver
            .recv_timeout(Duration::from_secs(TIME_LIMIT_SECONDS + 5))
            .unwrap_or_else(|_| panic!("the output of {words:?} did not end"));
        assert_eq!(self.simulation_log("violation"), [""; 0]);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into();
        Ran {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// The line is split at its spaces.
    pub fn run(&self, line: &str) -> Ran {
        self.run_words(&Vec::from_iter(line.split_whitespace()))
    }

    /// It ends at the first command that fails.
    pub fn shell(&self, script: &str) -> Ran {
        self.run_words(&["bash", "-euo", "pipefail", "-c", script])
    }

    /// What a successful command prints, as JSON.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(line).succeeded().stdout).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// The screen, and what has scrolled off it, after a command has run in a terminal with that
    /// many columns.
    pub fn in_terminal(&self, columns: usize, line: &str) -> String {
        let columns = columns.to_string();
        let shell = format!("{line}; tmux wait-for -S done; sleep 300");
        let tmux = |words: &[&str]| {
            self.run_words(&[&["tmux", "-u", "-S", "runtime/tmux"], words].concat())
                .succeeded()
                .stdout
        };
        tmux(&["new-session", "-d", "-x", &columns, "-y", "50", &shell]);
        tmux(&["wait-for", "done"]);
        // A line that the terminal had to wrap comes back whole, and so too long.
        let screen = tmux(&["capture-pane", "-p", "-J", "-S", "-"]);
        tmux(&["kill-server"]);
        super::eventually("tmux ends", || {
            (self
                .run("tmux -S runtime/tmux has-session")
                .stderr
                .contains("no server"))
            .then_some(())
        });
        screen
    }

    /// Runs a program under `tickline run` with those flags.
    pub fn profile_program(&mut self, flags: &str, program: &str) -> (Ran, Capture) {
        self.captures += 1;
        let name = format!("capture{}.tkl", self.captures);
        let ran = self
            .run(&format!("tickline run -o {name} {flags} -- {program}"))
            .succeeded();
        assert!(
            self.path(&name).exists(),
            "there is no capture:\n{}",
            ran.stderr
        );
        (ran, Capture::read(self, &name))
    }

    pub fn profile(&mut self, flags: &str, workload: &str) -> (Ran, Capture) {
        self.profile_program(flags, &format!("tickline-workload {workload}"))
    }

    /// Runs a program without the layer and with it, and checks that the layer adds no validation
    /// message.
    pub fn compare_program(&mut self, flags: &str, program: &str) -> (Ran, Ran, Capture) {
        let plain = self.run(program);
        if self.stack == Stack::Native && plain.code != Some(0) {
            std::panic::resume_unwind(Box::new(super::suite::Unsupported));
        }
        let plain = plain.succeeded();
        let (profiled, capture) = self.profile_program(flags, program);
        let own_messages = plain.validation_messages();
        for (id, text) in profiled.validation_messages() {
            assert!(
                own_messages.contains_key(&id),
                "the layer adds {id}:\n{text}"
            );
        }
        (plain, profiled, capture)
    }

    /// Also checks that the workload computes the same, and that the capture is whole and holds
    /// every command.
    pub fn assert_harmless_with(&mut self, flags: &str, workload: &str) -> Capture {
        let (plain, profiled, capture) =
            self.compare_program(flags, &format!("tickline-workload {workload}"));
        assert_eq!(profiled.checksums(), plain.checksums());
        assert_eq!(capture.executed(), profiled.executed());
        assert_eq!(
            (&capture.report["complete"], &capture.report["losses"]),
            (&json!(true), &json!({}))
        );
        assert!(
            self.simulation_log("leaked_objects")
                .last()
                .is_none_or(|count| count == "0")
        );
        capture
    }

    pub fn assert_harmless(&mut self, workload: &str) -> Capture {
        self.assert_harmless_with("", workload)
    }
}

impl Ran {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(
            self.code,
            Some(0),
            "stdout:\n{:.3000}\nstderr:\n{:.3000}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// With status 2, nothing on standard output and one line that says this.
    #[track_caller]
    pub fn failed_with(self, cause: &str) {
        assert_eq!(
            (self.code, self.stdout.as_str(), self.stderr.lines().count()),
            (Some(2), "", 1),
            "{}",
            self.stderr
        );
        super::assert_contains(&self.stderr, cause);
    }

    /// Leaves out the line that `bench` prints for each run.
    pub fn without_progress(self) -> Self {
        let lines = self.stderr.split_inclusive('\n');
        let is_progress = |line: &str| line.starts_with("tickline: the warm-up of ");
        Self {
            stderr: lines.filter(|it| !is_progress(it)).collect(),
            ..self
        }
    }

    /// What follows `start` on each line of standard output that has it.
    pub fn lines_after(&self, start: &str) -> Vec<&str> {
        self.stdout
            .lines()
            .filter_map(|line| Some(line.strip_prefix(start)?.trim()))
            .collect()
    }

    pub fn outcomes(&self) -> Vec<Outcome> {
        self.lines_after("OUTCOME")
            .into_iter()
            .map(|json| serde_json::from_str(json).unwrap())
            .collect()
    }

    pub fn checksums(&self) -> Vec<u64> {
        let checksums: Vec<_> = self
            .outcomes()
            .iter()
            .map(|outcome| outcome.checksum)
            .collect();
        assert!(!checksums.is_empty(), "the workload printed no outcome");
        checksums
    }

    pub fn executed(&self) -> Counts {
        let mut total = Counts::default();
        for outcome in self.outcomes().iter() {
            total.add(outcome.executed);
        }
        total
    }

    /// The start of one message of each kind, by its id.
    pub fn validation_messages(&self) -> BTreeMap<String, String> {
        let text = format!("{}{}", self.stdout, self.stderr);
        let messages = [
            "Validation Error: [",
            "Validation Warning: [",
            "Validation Performance Warning: [",
        ]
        .into_iter()
        .flat_map(|start| text.split(start).skip(1));
        messages
            .map(|message| {
                (
                    message.split(']').next().unwrap().trim().into(),
                    message.chars().take(1200).collect(),
                )
            })
            .collect()
    }
}
