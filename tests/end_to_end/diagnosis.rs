//! What `run` and `doctor` say when something keeps a capture from being made, and that they say
//! nothing when none does.

use crate::rig::*;
use serde_json::json;
use std::fs;

pub fn register(suite: &mut Suite) {
    tests!(suite, needs Namespaces, &[Lavapipe22] =>
        a_read_only_sandbox, a_sandbox_that_hides_the_journal, a_noexec_cache_folder,
    );
    tests!(suite, &[Lavapipe22] =>
        a_daemon_that_captures_nothing, a_survivor_hides_no_cause, no_driver,
        a_process_that_was_left_out_is_named,
    );
    tests!(suite, &[Lavapipe26] =>
        loader_settings_that_shut_the_layer_out, a_filter_is_blamed_only_if_it_matches,
        a_failed_set_up_names_the_device,
    );
}

const WORKLOAD: &str = "tickline-workload resubmit";

fn errors(bench: &Bench, arguments: &str) -> String {
    bench.run(&format!("tickline run {arguments}")).stderr
}

#[track_caller]
fn assert_captured_in_silence(bench: &Bench, errors: &str, file: &str) {
    assert!(
        !errors.contains("nothing was captured")
            && Capture::read(bench, file).executed().dispatches == 10,
        "{errors}"
    );
}

fn a_read_only_sandbox(bench: &mut Bench) {
    fs::create_dir(bench.path("out")).unwrap();
    let sandbox = "bwrap --ro-bind / / --dev /dev";
    let out = bench.path("out").display().to_string();
    let said = errors(
        bench,
        &format!("-o out/a.tkl -- {sandbox} --bind {out} {out} {WORKLOAD}"),
    );
    assert_captured_in_silence(bench, &said, "out/a.tkl");
    let said = errors(bench, &format!("-o out/b.tkl -- {sandbox} {WORKLOAD}"));
    let last = said.lines().last().unwrap();
    assert!(
        last.contains("nothing was captured: in tickline-workload")
            && last.contains("b.tkl: Read-only file system"),
        "{said}"
    );
}

fn a_sandbox_that_hides_the_journal(bench: &mut Bench) {
    let sandbox = "bwrap --dev-bind / / --unsetenv TICKLINE_RUN_JOURNAL";
    assert_captured_in_silence(
        bench,
        &errors(bench, &format!("-o a.tkl -- {sandbox} {WORKLOAD}")),
        "a.tkl",
    );
}

fn a_noexec_cache_folder(bench: &mut Bench) {
    let with_noexec = |folders: &str, line: &str| {
        let script = format!(
            "for folder in {folders}; do mount -t tmpfs -o noexec,mode=700 none $folder; done; {line}"
        );
        bench.run_words(&[
            "unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-ec",
            &script,
        ])
    };
    assert_captured_in_silence(
        bench,
        &with_noexec("home", &format!("tickline run -o a.tkl -- {WORKLOAD}")).stderr,
        "a.tkl",
    );
    with_noexec(
        "home /tmp/tickline-0",
        &format!("tickline run -- {WORKLOAD}"),
    )
    .failed_with("is mounted noexec");
}

/// `run` has returned by then, so the word comes from the process that it left behind.
fn a_daemon_that_captures_nothing(bench: &mut Bench) {
    bench.write(
        "daemon.sh",
        "until [ -e go ]; do sleep 0.05; done; exec tickline-workload no_work 1",
    );
    bench
        .shell("tickline run -- setsid -f sh daemon.sh > log 2>&1")
        .succeeded();
    let log = || fs::read_to_string(bench.path("log")).unwrap();
    assert!(!log().contains("nothing was captured"), "{}", log());
    bench.write("go", "");
    eventually("the follower speaks", || {
        log()
            .contains("made a Vulkan device, but submitted no work")
            .then_some(())
    });
}

/// So it is under Wine, whose server outlives the game.
fn a_survivor_hides_no_cause(bench: &mut Bench) {
    let ran = bench.shell(&format!(
        "tickline run --only game -- sh -c 'setsid -f sleep 2 >/dev/null 2>&1; {WORKLOAD}'"
    ));
    assert_contains(
        &ran.stderr,
        "there is no capture so far: --only matched none",
    );
    assert_contains(&ran.stderr, "but left sleep (");
}

/// Some kernels cannot run it.
fn no_driver(bench: &mut Bench) {
    assert_contains(
        &errors(bench.set("VK_DRIVER_FILES", "/no/such.json"), "true"),
        "no Vulkan program can start",
    );
}

fn a_process_that_was_left_out_is_named(bench: &mut Bench) {
    let ran = bench.shell(&format!(
        "tickline run -o a.tkl -- sh -c '{WORKLOAD}; TICKLINE_LEVEL=all {WORKLOAD} 2>/dev/null'"
    ));
    assert_contains(
        &ran.stderr,
        "some work is in no capture: in tickline-workload (",
    );
    assert_contains(&ran.stderr, "TICKLINE_LEVEL is \"all\"");
}

fn loader_settings_that_shut_the_layer_out(bench: &mut Bench) {
    let folder = "home/.local/share/vulkan/loader_settings.d";
    fs::create_dir_all(bench.without_validation().path(folder)).unwrap();
    let file = format!("{folder}/vk_loader_settings.json");
    let other = installed("conda/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json");
    let only_other =
        json!([{ "name": "VK_LAYER_KHRONOS_validation", "path": other, "control": "off" }]);
    let write = |entry| {
        bench.write(
            &file,
            json!({ "file_format_version": "1.0.0", "settings_array": [entry] }).to_string(),
        )
    };

    write(json!({ "layers": only_other }));
    assert_contains(
        &errors(bench, WORKLOAD),
        "vk_loader_settings.json chooses the loader's layers",
    );
    let doctor = bench.run("tickline doctor");
    assert!(
        doctor.code == Some(1) && doctor.stdout.contains("vk_loader_settings.json chooses"),
        "{}",
        doctor.stdout
    );

    write(json!({ "app_keys": [built("tickline-workload")], "layers": only_other }));
    assert_contains(
        &errors(bench, WORKLOAD),
        "vk_loader_settings.json chooses this program's layers",
    );
    assert!(!errors(bench, "true").contains("vk_loader_settings"));

    write(json!({ "layers": [{ "control": "unordered_layer_location" }] }));
    assert!(!errors(bench, "true").contains("vk_loader_settings"));
    assert_captured_in_silence(
        bench,
        &errors(bench, &format!("-o a.tkl {WORKLOAD}")),
        "a.tkl",
    );
}

fn a_filter_is_blamed_only_if_it_matches(bench: &mut Bench) {
    let blames = |bench: &Bench| errors(bench, "true").contains("VK_LOADER_LAYERS_DISABLE is set");
    assert!(blames(bench.set("VK_LOADER_LAYERS_DISABLE", "~implicit~")));
    assert!(!blames(bench.set("VK_LOADER_LAYERS_DISABLE", "*mangohud*")));
}

fn a_failed_set_up_names_the_device(bench: &mut Bench) {
    let said = errors(bench.probe("panic:device:1"), WORKLOAD);
    let last = said.lines().last().unwrap();
    assert!(
        last.contains("nothing was captured: in tickline-workload")
            && last.contains("not profiling llvmpipe"),
        "{said}"
    );

    let said = errors(bench.probe("panic:request:1"), WORKLOAD);
    assert_contains(
        said.lines().last().unwrap(),
        "profiling is off after a fault in the layer",
    );

    let (ran, capture) = bench.probe("panic:device:3").profile("", "instance_churn");
    assert_contains(
        &ran.stderr,
        "some work is in no capture: in tickline-workload",
    );
    assert!(capture.frames() == 6, "{}", capture.frames());
}
