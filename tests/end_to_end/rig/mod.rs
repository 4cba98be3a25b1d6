//! What the tests run on, and with.

mod bench;
mod browser;
mod capture;
mod display;
mod foreign;
mod given_shaders;
mod image;
mod kernels;
mod programs;
mod scripted;
mod stack;
mod suite;
mod timings;

pub use bench::{Bench, Ran, built, installed, source};
pub use browser::Browser;
pub use capture::{Capture, Seen, titles_in};
pub use display::Display;
pub use given_shaders::{COVER, kernel};
pub use image::Image;
pub use programs::{FFMPEG_FILTERS, GODOT_YARD, ffmpeg, wgpu_scene};
pub use scripted::Scripted;
pub use stack::Stack;
pub(crate) use suite::tests;
pub use suite::{IN_NAMESPACES, NATIVE_VARIABLE, Needs, Suite};

pub use Stack::*;

pub const LAVAPIPES: &[Stack] = &[Lavapipe22, Lavapipe26];
/// For tests that ask nothing of the driver but to be valid.
pub const ANY_GPU: &[Stack] = &[Lavapipe22, Lavapipe26, Native];
pub const FOREIGN: &[Stack] = &[Foreign32, ForeignArm, ForeignWindows];
/// For tests that ask nothing of the operating system either.
pub const ANY_TARGET: &[Stack] = &[
    Lavapipe22,
    Lavapipe26,
    Native,
    Foreign32,
    ForeignArm,
    ForeignWindows,
];
/// The simulated driver, with each of the two paths that results can take.
pub const BOTH_PATHS: &[Stack] = &[Simulated, SimulatedCopying];
pub const RADV: &[Stack] = &[RadvVangogh, RadvNavi31, RadvVega10];
pub const SOFTWARE: &[Stack] = &[Lavapipe22, Lavapipe26, SwiftShader];

/// Polls, since the layer's threads take their own time. Only a hang makes this fail.
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    for _ in 0..3000 {
        if let Some(found) = look() {
            return found;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("never happened: {what}");
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

pub fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

/// The text of each block in that language on a page of the manual.
pub fn code_blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(source(page)).unwrap();
    let fence = format!("```{language}\n");
    text.split(&fence)
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().into())
        .collect()
}
