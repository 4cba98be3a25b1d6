//! Programs under seccomp filters that kill, and programs that need to be alone in their process.

use crate::rig::*;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22] =>
        a_filter_that_kills_gets_no_optional_call, only_the_listed_calls_remain,
        a_filter_that_only_refuses_costs_nothing, a_later_filter_against_open,
        a_filter_before_the_first_submit_is_named_as_the_cause, a_ring_ends_with_the_last_thread,
    );
    tests!(suite, needs Namespaces, &[Lavapipe22] => no_thread_outlives_the_last_instance);
}

/// The system calls that the layer makes under a filter. The server guide lists them too.
const REMAINING_CALLS: &str = "brk clock_gettime clock_nanosleep clone3 close exit faccessat2 fcntl futex getcwd \
    getpid getrandom gettid lseek madvise mmap mprotect mremap munmap newfstatat openat poll prctl read readlink rseq \
    rt_sigprocmask sched_yield set_robust_list statx write";

/// These are systemd's `@resources`, and what the layer's other options need.
const OPTIONAL_CALLS: &str = "ioprio_set mbind migrate_pages move_pages sched_setaffinity sched_setattr \
    sched_setparam sched_getscheduler sched_setscheduler set_mempolicy setpriority setrlimit perf_event_open close_range unshare socket";

const LEFT_OUT: &str = "under a seccomp filter";

/// Returns the words before a command that run it under a filter: see the workload `filtered`.
pub fn filtered(bench: &Bench, kind: &str, calls: &str) -> String {
    let macros = bench.shell("gcc -E -dM -include sys/syscall.h - </dev/null");
    let definitions = macros.lines_after("#define __NR_").into_iter();
    let numbers = BTreeMap::from_iter(definitions.filter_map(|line| line.split_once(' ')));
    let calls = Vec::from_iter(calls.split_whitespace().map(|name| numbers[name]));
    format!("tickline-workload filtered {kind} {}", calls.join(","))
}

/// The threads of Mesa's cache and rasteriser make some of the forbidden calls themselves.
fn with_plain_driver(bench: &mut Bench) -> &mut Bench {
    bench
        .without_validation()
        .without_rasteriser_threads()
        .set("MESA_SHADER_CACHE_DISABLE", "true")
}

/// Runs the program without the layer and with it.
fn assert_captured_whole(bench: &mut Bench, flags: &str, program: &str) -> (Ran, Capture) {
    let (_, ran, capture) = bench.compare_program(flags, program);
    assert_eq!(capture.assert_all_measured().executed(), ran.executed());
    assert_eq!(
        json!([capture.report["complete"], capture.report["losses"]]),
        json!([true, {}])
    );
    (ran, capture)
}

fn a_filter_that_kills_gets_no_optional_call(bench: &mut Bench) {
    // Mesa calls `sched_setaffinity` itself on some of AMD's processors.
    let own = own_calls(with_plain_driver(bench), "tickline-workload paced 3 0");
    let forbidden = OPTIONAL_CALLS
        .split_whitespace()
        .filter(|&call| !own.contains(call));
    let filter = filtered(bench, "kill", &Vec::from_iter(forbidden).join(" "));
    let program = format!("{filter} tickline-workload paced 30 5");
    let (ran, capture) = assert_captured_whole(bench, "--stacks", &program);
    for text in [ran.stderr, capture.warnings()] {
        assert_contains(&text, LEFT_OUT);
        assert_contains(
            &text,
            "--seccomp-allows threads,perf,control,descriptors,scheduling ",
        );
    }
    assert_eq!(capture.report["threads"], json!([]));

    // With the tool under the filter too, as in a service, only what would kill is left out.
    let filter = filtered(bench, "kill", "sched_getscheduler perf_event_open");
    let run = "tickline run --stacks -o service.tkl -- tickline-workload paced 30 5";
    bench.run(&format!("{filter} {run}")).succeeded();
    let capture = Capture::read(bench, "service.tkl");
    assert_contains(&capture.warnings(), "--seccomp-allows perf,scheduling ");
    assert_ne!(capture.report["threads"], json!([]));
}

/// Returns the system calls that the program makes without the layer.
fn own_calls(bench: &Bench, program: &str) -> BTreeSet<String> {
    let flags = "--follow-forks --summary-only --summary-columns=name -o calls";
    bench.run(&format!("strace {flags} {program}")).succeeded();
    let summary = std::fs::read_to_string(bench.path("calls")).unwrap();
    let is_call = |word: &&str| !word.starts_with('-') && !["syscall", "total"].contains(word);
    // The summary lacks the calls that never return.
    let calls = summary
        .split_whitespace()
        .filter(is_call)
        .chain(["exit", "exit_group"]);
    calls.map(String::from).collect()
}

fn only_the_listed_calls_remain(bench: &mut Bench) {
    let program = "tickline-workload paced 10 5";
    let mut calls = own_calls(with_plain_driver(bench), program);
    calls.extend(REMAINING_CALLS.split_whitespace().map(String::from));
    let filter = filtered(bench, "only", &Vec::from_iter(calls).join(" "));
    assert_captured_whole(bench, "--stacks --shaders", &format!("{filter} {program}"));
}

/// Docker's filter is of this kind.
fn a_filter_that_only_refuses_costs_nothing(bench: &mut Bench) {
    let filter = filtered(with_plain_driver(bench), "refuse", "unshare");
    let program = "tickline-workload paced 30 5";
    for (file, line) in [
        (
            "tried.tkl",
            format!("{filter} tickline run -o tried.tkl -- {program}"),
        ),
        (
            "asked.tkl",
            format!("tickline run -o asked.tkl --seccomp-allows all -- {filter} {program}"),
        ),
    ] {
        bench.run(&line).succeeded();
        let capture = Capture::read(bench, file);
        assert!(!capture.warnings().contains(LEFT_OUT), "{line}");
        assert_ne!(capture.report["threads"], json!([]), "{line}");
    }
}

fn a_later_filter_against_open(bench: &mut Bench) {
    for for_all_threads in [0, 1] {
        let program = format!("tickline-workload filter_after_frames {for_all_threads}");
        with_plain_driver(bench)
            .unset("AWAITED_FILE")
            .run(&program)
            .succeeded();
        let file = format!("{for_all_threads}.tkl");
        let run = format!("tickline run -o {file} --stacks -- {program}");
        let ran = bench.set("AWAITED_FILE", &file).run(&run).succeeded();
        let capture = Capture::read(bench, &file);
        assert_eq!(capture.assert_all_measured().executed(), ran.executed());
        assert_eq!(capture.report["complete"], true);
        let has_stopped_watching = capture.warnings().contains("watching the threads");
        assert_eq!(
            has_stopped_watching,
            for_all_threads == 1,
            "{}",
            capture.warnings()
        );
    }
}

fn a_filter_before_the_first_submit_is_named_as_the_cause(bench: &mut Bench) {
    for for_all_threads in [0, 1] {
        let program = format!("tickline-workload filter_before_work {for_all_threads}");
        with_plain_driver(bench).run(&program).succeeded();
        let ran = bench.run(&format!("tickline run -- {program}")).succeeded();
        assert_contains(&ran.stderr, "opening files");
        assert_contains(&ran.stderr, "cannot create");
        assert_eq!(bench.files(".tkl"), [""; 0]);
    }
}

fn no_thread_outlives_the_last_instance(bench: &mut Bench) {
    let program = "tickline-workload unshare_between_instances";
    let (ran, _) = assert_captured_whole(with_plain_driver(bench), "--stacks", program);
    assert_eq!(ran.lines_after("THREADS"), ["1", "1"]);
    let with_ring = bench.run(&format!("tickline run --ring 5s -- {program}"));
    assert_eq!(with_ring.succeeded().lines_after("THREADS"), ["1", "1"]);
}

fn a_ring_ends_with_the_last_thread(bench: &mut Bench) {
    for tool in ["", "tickline run --ring 5s --"] {
        let line = format!("{tool} tickline-workload main_thread_exits_last");
        with_plain_driver(bench).run(&line).succeeded();
    }
}
