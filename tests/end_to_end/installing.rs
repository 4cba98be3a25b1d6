//! Each way to install Tickline, and what the installed layer is made of.

use crate::rig::*;
use serde_json::{Value, json};
use std::fs;

pub fn register(suite: &mut Suite) {
    tests!(suite, LAVAPIPES =>
        an_installed_layer_works_by_either_variable, run_prefers_its_own_layer,
    );
    tests!(suite, needs Packages, LAVAPIPES => the_tarball_works_anywhere);
    tests!(suite, &[Lavapipe22] =>
        the_layer_is_small, the_manifests_are_plain, uninstall_is_the_exact_opposite,
        an_upgrade_leaves_a_running_program_alone,
    );
    tests!(suite, needs Packages, &[Lavapipe22] =>
        the_deb_installs_and_goes_again, cargo_install_needs_no_build_folder,
        a_tool_without_the_32_bit_layer_says_how_to_get_it,
    );
    tests!(suite, &[Lavapipe26] => run_says_when_another_layer_was_loaded);
}

const WORKLOAD: &str = "tickline-workload resubmit";

/// The tool at that path profiles a program, and reports on it.
fn assert_profiles(bench: &Bench, tool: &str) {
    let script = format!("{tool} run -o by-tool.tkl -- {WORKLOAD} && {tool} report by-tool.tkl");
    assert_contains(&bench.shell(&script).succeeded().stdout, "10 dispatches");
}

/// With the loader told of nothing but the prefix.
fn assert_whole_prefix(bench: &mut Bench, prefix: &str) {
    assert_profiles(bench, &format!("'{prefix}/bin/tickline'"));
    let share = bench.path(prefix).join("share");
    bench
        .without_validation()
        .unset("VK_LAYER_PATH")
        .set("XDG_DATA_DIRS", share);
    for (file, enabled) in [
        ("implicit.tkl", "TICKLINE=1"),
        (
            "explicit.tkl",
            "VK_INSTANCE_LAYERS=VK_LAYER_TICKLINE_profiler",
        ),
    ] {
        bench
            .run(&format!("env {enabled} TICKLINE_OUTPUT={file} {WORKLOAD}"))
            .succeeded();
        assert_eq!(
            Capture::read(bench, file)
                .assert_all_measured()
                .executed()
                .dispatches,
            10
        );
    }
    let script = format!(
        "cd '{prefix}'; gcc -fsyntax-only -x c include/tickline.h
        man -M share/man tickline | grep -c tickline-bench; man -M share/man tickline-run | grep -c -- --merge-draws
        test -s share/zsh/vendor-completions/_tickline -a -s share/fish/vendor_completions.d/tickline.fish
        source share/bash-completion/completions/tickline; COMP_WORDS=(tickline com); COMP_CWORD=1
        _tickline tickline com tickline; echo ${{COMPREPLY[@]}}"
    );
    assert_eq!(
        bench.shell(&script).succeeded().stdout,
        "1\n2\ncompare completions\n"
    );
}

fn the_tarball_works_anywhere(bench: &mut Bench) {
    let unpack = format!(
        "tar --extract --file {}/*-{}.tar.gz && mv tickline-* 'my tools'",
        installed("../packages").display(),
        std::env::consts::ARCH
    );
    bench.shell(&unpack).succeeded();
    assert_whole_prefix(bench, "my tools");
}

fn the_deb_installs_and_goes_again(bench: &mut Bench) {
    // In a root of its own, which lacks the packages that it depends on.
    let dpkg = "PATH=$PATH:/usr/sbin:/sbin dpkg --root=$PWD/root --log=/dev/null --force-not-root --force-depends";
    let install = format!(
        "mkdir -p root/var/lib/dpkg && {dpkg} --install {}/*.deb",
        installed("../packages").display()
    );
    assert_contains(
        &bench.shell(&install).succeeded().stderr,
        "depends on libvulkan1",
    );
    assert_whole_prefix(bench, "root/usr");
    assert_eq!(
        bench
            .shell(&format!("{dpkg} --purge tickline > /dev/null; ls root"))
            .succeeded()
            .stdout,
        "var\n"
    );
}

/// `cargo xtask test-targets` has installed it from a Git repository, and removed that and the build
/// folder.
fn cargo_install_needs_no_build_folder(bench: &mut Bench) {
    let folder = installed("../cargo-install");
    assert_eq!(
        Vec::from_iter(
            fs::read_dir(&folder)
                .unwrap()
                .map(|entry| entry.unwrap().file_name())
        ),
        ["root"]
    );
    assert_profiles(bench, folder.join("root/bin/tickline").to_str().unwrap());
}

fn a_tool_without_the_32_bit_layer_says_how_to_get_it(bench: &mut Bench) {
    bench.write(
        "exit.s",
        ".globl _start\n_start: mov $1, %eax\nxor %ebx, %ebx\nint $0x80\n",
    );
    bench
        .shell("as --32 exit.s -o exit.o; ld -m elf_i386 exit.o -o old")
        .succeeded();
    let tool = installed("../cargo-install/root/bin/tickline");
    let errors = |program| {
        bench
            .run(&format!("{} run {program}", tool.display()))
            .stderr
    };
    if bench.run("./old").code == Some(0) {
        assert_contains(&errors("./old"), "/old is 32-bit");
        assert_contains(
            &errors("./old"),
            "`rustup target add i686-unknown-linux-gnu`",
        );
    }
    assert!(!errors("true").contains("is 32-bit"));
}

fn uninstall_is_the_exact_opposite(bench: &mut Bench) {
    let files = || bench.shell("find home | sort").stdout;
    for existing in [
        "",
        "home/.local/share/vulkan/implicit_layer.d",
        "home/.local/share/vulkan/explicit_layer.d/other",
    ] {
        fs::create_dir_all(bench.path(existing)).unwrap();
        let before = files();
        let [once, twice] = [(); 2].map(|()| {
            bench.run("tickline install").succeeded();
            files()
        });
        assert!(once == twice && once != before);
        for outcome in ["Removed the layer", "not installed"] {
            assert_contains(&bench.run("tickline uninstall").succeeded().stdout, outcome);
            assert_eq!(files(), before);
        }
    }
}

fn an_upgrade_leaves_a_running_program_alone(bench: &mut Bench) {
    // Bytes after its end make it another version, which still loads.
    let script = "tickline install; library=home/.local/share/tickline/libVkLayer_tickline.so; echo old >> $library
        TICKLINE=1 TICKLINE_OUTPUT=running.tkl tickline-workload paced 400 10 & until [ -e running.tkl ]; do sleep 0.01; done
        tickline install; grep -c 'libVkLayer_tickline.so (deleted)' /proc/$!/maps > replaced; tickline uninstall; wait $!";
    bench.without_validation().shell(script).succeeded();
    let capture = Capture::read(bench, "running.tkl");
    assert_eq!(
        json!([
            capture.report["complete"],
            capture.assert_all_measured().executed().dispatches
        ]),
        json!([true, 800])
    );
}

fn run_says_when_another_layer_was_loaded(bench: &mut Bench) {
    let (ran, _) = bench.probe("").profile("", "resubmit");
    let other = built("libVkLayer_tickline.so");
    assert_contains(
        &ran.stderr,
        &format!(
            "tickline-workload ran under another Tickline layer, {}, and not",
            other.display()
        ),
    );
}

/// Steam's container drops a layer whose manifest has a newer version, a token in its path or a
/// path outside its reach.
fn the_manifests_are_plain(bench: &mut Bench) {
    bench.run("tickline install").succeeded();
    for kind in ["implicit", "explicit"] {
        let folder = bench.path(&format!("home/.local/share/vulkan/{kind}_layer.d"));
        let manifest: Value =
            serde_json::from_slice(&fs::read(folder.join("VkLayer_tickline.json")).unwrap())
                .unwrap();
        let library = manifest["layer"]["library_path"].as_str().unwrap();
        assert!(
            manifest["file_format_version"].as_str() <= Some("1.2.0")
                && manifest["layer"].get("library_arch").is_none()
        );
        assert!(
            !library.contains('$') && folder.join(library).is_file(),
            "{library}"
        );
    }
}

fn an_installed_layer_works_by_either_variable(bench: &mut Bench) {
    bench.without_validation().unset("VK_LAYER_PATH");
    for _ in 0..2 {
        bench.run("tickline install").succeeded();
    }
    let by_name = "VK_INSTANCE_LAYERS=VK_LAYER_TICKLINE_profiler";
    for disabled in [
        "".into(),
        "TICKLINE=1 TICKLINE_DISABLE=1".into(),
        format!("{by_name} TICKLINE_DISABLE=1"),
    ] {
        assert_eq!(
            (
                bench
                    .run(&format!("env {disabled} {WORKLOAD}"))
                    .succeeded()
                    .stderr,
                bench.files(".tkl")
            ),
            (String::new(), vec![])
        );
    }
    let ran = bench
        .run(&format!("env TICKLINE=1 TICKLINE_LEVEL=all {WORKLOAD}"))
        .succeeded();
    assert!(
        ran.stderr
            .starts_with("tickline: not capturing: TICKLINE_LEVEL is \"all\"")
            && ran.stderr.lines().count() == 1,
        "{}",
        ran.stderr
    );
    for enabled in ["TICKLINE=1", by_name] {
        bench.run(&format!("env {enabled} {WORKLOAD}")).succeeded();
        let [name] = &bench.files(".tkl")[..] else {
            panic!("{enabled} gave {:?}", bench.files(".tkl"))
        };
        assert_eq!(
            Capture::read(bench, name)
                .assert_all_measured()
                .executed()
                .dispatches,
            10
        );
        fs::remove_file(bench.path(name)).unwrap();
    }
    bench.run("tickline uninstall").succeeded();

    assert_contains(
        &bench
            .run("tickline install --prefix opt")
            .succeeded()
            .stdout,
        "XDG_DATA_DIRS",
    );
    bench
        .set("XDG_DATA_DIRS", bench.path("opt/share"))
        .run(&format!(
            "env TICKLINE=1 TICKLINE_OUTPUT=prefix.tkl {WORKLOAD}"
        ))
        .succeeded();
    assert_eq!(
        Capture::read(bench, "prefix.tkl").report["complete"],
        json!(true)
    );
}

fn run_prefers_its_own_layer(bench: &mut Bench) {
    bench.run("tickline install").succeeded();
    let (ran, _) = bench
        .set("VK_LOADER_DEBUG", "layer")
        .profile("", "resubmit");
    let loaded = Vec::from_iter(ran.stderr.lines().filter(|line| {
        line.contains("Loading layer library") && line.contains("libVkLayer_tickline")
    }));
    assert!(
        !loaded.is_empty() && loaded.iter().all(|line| line.contains(".cache/tickline")),
        "{loaded:?}"
    );
    assert!(!ran.stderr.contains("another Tickline layer"));
}

fn the_layer_is_small(bench: &mut Bench) {
    bench.run("tickline install").succeeded();
    let library = "home/.local/share/tickline/libVkLayer_tickline.so";
    let exports = bench
        .run(&format!(
            "nm --dynamic --defined-only --just-symbols {library}"
        ))
        .succeeded()
        .stdout;
    assert_eq!(
        exports,
        "ticklineEnumerateInstanceExtensionProperties\nvkNegotiateLoaderLayerInterfaceVersion\n"
    );
    let dynamic = bench
        .run(&format!("readelf --dynamic {library}"))
        .succeeded()
        .stdout;
    assert_contains(&dynamic, "NODELETE");
    for needed in dynamic.lines().filter(|line| line.contains("NEEDED")) {
        assert!(
            ["[libc.so", "[libm.so", "[libgcc_s.so", "[ld-linux"]
                .iter()
                .any(|runtime| needed.contains(runtime)),
            "{needed}"
        );
    }
}
