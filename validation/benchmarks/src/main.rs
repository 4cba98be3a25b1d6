//! The benchmarks. Each prints Markdown tables, and runs the programs that lie beside this one.

mod gpu;
mod load;
mod measure;
mod overhead;
mod reading;
mod table;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Benchmark {
    /// What the layer costs a program, on the first device that the loader finds
    Overhead(overhead::Arguments),
    /// Run `tickline doctor`, the end-to-end tests and that benchmark on this machine's own driver
    Gpu,
    /// Run one load of that benchmark
    Load(load::Arguments),
    /// How fast, and in how much memory, the tool reads captures
    Reading(reading::Arguments),
    /// Write a synthetic capture. A process of its own does that, since a child starts with its
    /// parent's peak memory
    #[command(hide = true)]
    Synthesise(reading::Synthesis),
}

fn main() -> Result<()> {
    match Benchmark::parse() {
        Benchmark::Overhead(arguments) => overhead::run(&arguments),
        Benchmark::Gpu => gpu::run(),
        Benchmark::Load(arguments) => load::run(&arguments),
        Benchmark::Reading(arguments) => reading::run(&arguments),
        Benchmark::Synthesise(synthesis) => synthesis.write(),
    }
}
