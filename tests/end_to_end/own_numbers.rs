//! The examples of the in-process API.

use crate::rig::*;
use tickline_capture::model::Category;

pub fn register(suite: &mut Suite) {
    tests!(suite, LAVAPIPES => from_c, from_rust, the_program_saves_its_ring);
}

fn numbers(ran: &Ran, start: &str) -> Vec<u64> {
    ran.lines_after(start)[0]
        .split(' ')
        .filter_map(|word| word.parse().ok())
        .collect()
}

/// The layer scales ticks by one period, and the reader by interpolation, so they may differ in the
/// last digits.
fn assert_close(live_ns: u64, span: &Seen) {
    let captured_ns = span.interval().duration_ns();
    assert!(
        live_ns.abs_diff(captured_ns) <= 2 + captured_ns / 1000,
        "{live_ns} and {captured_ns}"
    );
}

fn from_c(bench: &mut Bench) {
    let include = source("control/include");
    let example = source("control/examples/own_numbers.c");
    bench
        .run(&format!(
            "env -u LD_LIBRARY_PATH cc -Wall -Wextra -Wpedantic -Werror -I{} {} -lvulkan -o example",
            include.display(),
            example.display()
        ))
        .succeeded();
    let (plain, ran, capture) = bench.compare_program("--wait", "./example");
    assert_eq!(plain.stdout, "no Tickline\n");
    assert_eq!(
        (numbers(&ran, "captured"), capture.frames()),
        (
            vec![3, bench.path(&capture.file).metadata().unwrap().len()],
            3
        )
    );
    assert_close(
        numbers(&ran, "frame 2")[0],
        capture.of(Category::CommandBuffer)[2],
    );
}

fn from_rust(bench: &mut Bench) {
    let (plain, ran, capture) =
        bench.compare_program("--wait", built("examples/own_numbers").to_str().unwrap());
    assert_eq!(plain.stdout, "no Tickline\n");
    assert_contains(
        &ran.stdout,
        "while waiting, frame 1 had its longest pass in \"light, heavy, light\"",
    );
    assert_eq!((numbers(&ran, "captured")[0], capture.frames()), (2, 2));
    let [frame_ns, pass_ns] = numbers(&ran, "frame 3")[..] else {
        panic!("{}", ran.stdout)
    };
    assert_close(frame_ns, capture.of(Category::CommandBuffer)[1]);
    // On a busy machine the tiny pass may be the longest.
    let passes = capture
        .of(Category::Pass)
        .into_iter()
        .filter(|it| capture.batches[it.batch].frame == 3);
    assert_close(
        pass_ns,
        passes.max_by_key(|it| it.interval().duration_ns()).unwrap(),
    );
}

fn the_program_saves_its_ring(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o own.tkl --ring 5min");
    program.tell("frames 4").tell("save-ring");
    program.finish().succeeded();
    let capture = Capture::read(bench, "own.tkl");
    assert!(capture.report["triggers"][0]["cause"] == "program" && capture.executed().draws == 4);
}
