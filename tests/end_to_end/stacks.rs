//! Stalls whose thread, cause or functions are hard to get right.

use crate::rig::*;
use serde_json::{Value, json};
use std::net::TcpListener;

pub fn register(suite: &mut Suite) {
    // A stall gets its cause only if the layer's watcher has a core while it lasts.
    tests!(suite, needs TheMachineAlone, &[Lavapipe22] =>
        the_sleeper_is_found_in_a_crowd_without_a_main_thread, each_kind_of_lock_is_a_lock,
        plugins_get_their_own_plain_names,
    );
}

/// Returns the hitch of each stall that the workload printed.
fn profile_stalls(bench: &mut Bench, flags: &str, workload: &str) -> (Ran, Capture, Vec<Value>) {
    let (ran, capture) =
        (bench.without_validation().without_rasteriser_threads()).profile(flags, workload);
    let hitches = capture.report["hitches"].as_array().unwrap();
    let hitch_of = |frame: &&str| {
        let hitch = hitches
            .iter()
            .find(|it| it["frame"] == frame.parse::<u64>().unwrap());
        hitch
            .unwrap_or_else(|| panic!("frame {frame} is not in {hitches:#?}"))
            .clone()
    };
    let of_stalls = ran.lines_after("STALL").iter().map(hitch_of).collect();
    (ran, capture, of_stalls)
}

fn the_sleeper_is_found_in_a_crowd_without_a_main_thread(bench: &mut Bench) {
    let (_, capture, hitches) = profile_stalls(bench, "", "stall_in_a_crowd");
    let hitch = &hitches[0];
    assert_eq!(
        json!([hitch["cause"], hitch["thread"]]),
        json!(["sleep", "game"]),
        "{hitch:#}"
    );
    assert_contains(&capture.report["hints"].to_string(), "--stacks");
}

/// On a busy machine a stall now and then goes to the lock's sleeping holder, or to no thread. A kind of lock that the
/// layer does not know would be missed in every run.
fn each_kind_of_lock_is_a_lock(bench: &mut Bench) {
    let runs = [(); 3].map(|()| profile_stalls(bench, "--stacks", "stalls_on_locks").2);
    assert!(runs.iter().all(|hitches| hitches.len() == 3), "{runs:#?}");
    let hitch_of = |stall: usize| {
        let mut hitches = runs.iter().map(|hitches| &hitches[stall]);
        let hitch = hitches.find(|it| it["cause"] == "lock");
        hitch.unwrap_or_else(|| panic!("stall {stall} is never a lock: {runs:#?}"))
    };
    let functions = ["lock_contended", "read_contended", "pthread_rwlock_wrlock"];
    for (stall, function) in functions.into_iter().enumerate() {
        assert_contains(&hitch_of(stall)["stack"].to_string(), function);
    }
    assert_contains(hitch_of(2)["explanation"].as_str().unwrap(), "\"loader\"");
}

/// The plugins come to lie at one address. Each is stripped, and links to a debug file: one beside
/// it, and one in `.debug` that is compressed and has no build id.
fn plugins_get_their_own_plain_names(bench: &mut Bench) {
    let source = source("validation/programs/game_logic.cpp");
    let build = format!(
        "mkdir .debug
        plugin() {{
            g++ -O2 -g -Wall -Wextra -Werror -shared -fPIC -DLOGIC=$1_logic $3 -o $1.so {}
            nm $1.so | grep '_logic.*[.]\\(isra\\|constprop\\)'
            objcopy --only-keep-debug $1.so $2/$1.debug
            objcopy --strip-all --add-gnu-debuglink=$2/$1.debug $1.so
        }}
        plugin old . -Wl,--build-id
        plugin new .debug -Wl,--build-id=none,--compress-debug-sections=zlib",
        source.display()
    );
    bench.shell(&build).succeeded();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    bench.set(
        "DEBUGINFOD_URLS",
        format!("http://{}", server.local_addr().unwrap()),
    );

    let (ran, _, hitches) =
        profile_stalls(bench, "--stacks", "stalls_in_plugins ./old.so ./new.so");
    let addresses = ran.lines_after("UPDATE");
    assert_eq!(addresses[0], addresses[1]);
    for (hitch, logic) in hitches.iter().zip(["old_logic", "new_logic"]) {
        let stack = &hitch["stack"].as_array().unwrap()[..4];
        assert_eq!(
            json!(stack),
            json!(["usleep", "wait_for_assets", logic, "update"])
        );
    }
    assert!(server.accept().is_err(), "a server was asked for symbols");
}
