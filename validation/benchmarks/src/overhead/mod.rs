//! What the layer costs the program, against no layer and against the floor.

mod accuracy;
mod capacity;
mod godot;
mod instructions;
mod packets;
mod ring;
mod timings;
mod variants;
mod watching;

use anyhow::{Result, ensure};
use timings::Subject;
use variants::{
    ALL, BUDGET, MERGED, NO_STATS, SAMPLED, STAMPS, STATISTICS, TIMING, Variant, WAITING, WORKLOAD,
};

const MAIN: &[Variant] = &[
    Variant::NoLayer,
    WAITING,
    TIMING,
    STAMPS,
    NO_STATS,
    STATISTICS,
    WORKLOAD,
];
const REAL: &[Variant] = &[
    Variant::NoLayer,
    WAITING,
    TIMING,
    MERGED,
    SAMPLED,
    BUDGET,
    WORKLOAD,
];

/// Each part's name, its title, the load's arguments and its variants.
const LOADS: [(&str, &str, &str, &[Variant]); 11] = [
    ("draws", "2,000 small draws", "draws --commands 2000", &ALL),
    (
        "flagless",
        "The same without the one-time flag",
        "draws --flagless --commands 2000",
        MAIN,
    ),
    (
        "batches",
        "The same in a batch of eight command buffers",
        "batches --commands 2000",
        MAIN,
    ),
    (
        "more-draws",
        "20,000 small draws",
        "draws --commands 20000",
        &[Variant::NoLayer, STATISTICS, WORKLOAD],
    ),
    (
        "changing",
        "A draw list that changes in every frame",
        "changing --commands 2000",
        MAIN,
    ),
    (
        "dispatches",
        "2,000 small dispatches",
        "dispatches --commands 2000",
        MAIN,
    ),
    (
        "submits",
        "100 submits of one dispatch",
        "submits --commands 100",
        MAIN,
    ),
    (
        "resubmitted",
        "2,000 draws, recorded once",
        "resubmitted --commands 2000",
        MAIN,
    ),
    (
        "threads",
        "Two recording threads, 2,000 draws each",
        "threads --commands 2000",
        MAIN,
    ),
    (
        "buffers",
        "2,000 buffers, where a command is making and binding one",
        "buffers --commands 2000",
        &[Variant::NoLayer, TIMING, WORKLOAD],
    ),
    (
        "heavy",
        "2,000 larger draws",
        "heavy --commands 2000",
        &[Variant::NoLayer, WAITING, TIMING, STATISTICS, WORKLOAD],
    ),
];

/// They need a display.
const PROGRAMS: [(&str, &str); 2] = [
    ("vkcube", "vkcube --c 300 --present_mode 0"),
    (
        "zink",
        "env MESA_LOADER_DRIVER_OVERRIDE=zink GALLIUM_DRIVER=zink glmark2 -s 320x240 -b build:nframes=100 -b ideas:nframes=100",
    ),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Only these parts
    #[arg(value_parser = Vec::from_iter(LOADS.map(|load| load.0).into_iter().chain(PROGRAMS.map(|it| it.0)).chain(["godot", "packets", "share", "budget", "estimates", "instructions", "capacity", "watching", "ring"])))]
    parts: Vec<String>,
    /// Of each variant. They take turns
    #[arg(long, default_value_t = 11, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Also measure this layer. Set its own variables beforehand
    #[arg(long, value_name = "VK_LAYER_NAME")]
    layer: Vec<String>,
    /// Run every variant on every load
    #[arg(long)]
    all: bool,
}

pub fn run(
    Arguments {
        parts,
        runs,
        layer,
        all,
    }: &Arguments,
) -> Result<()> {
    let is_chosen = |part: &str| parts.is_empty() || parts.iter().any(|chosen| chosen == part);
    let probe = Variant::NoLayer.run(
        &variants::load("draws --commands 1 --seconds 0")?,
        tempfile::tempdir()?.path(),
    )?;
    let threads = std::env::var("LP_NUM_THREADS").map_or_else(
        |_| String::new(),
        |number| format!(", LP_NUM_THREADS={number}"),
    );
    println!(
        "On {}{threads}. Medians of {runs} runs. A ratio is the median of those within each round,",
        probe.figures()?.device
    );
    println!("and ± is half of their interquartile range.");

    let with_layers = |own: &[Variant<'static>]| {
        let own = ALL
            .into_iter()
            .filter(|variant| *all || own.contains(variant));
        Vec::from_iter(own.chain(layer.iter().map(|name| Variant::Layer(name))))
    };
    let mut missing = Vec::new();
    if is_chosen("godot") {
        missing.extend(godot::print(*runs).err().map(|error| ("godot", error)));
    }
    for (_, title, arguments, variants) in LOADS.into_iter().filter(|load| is_chosen(load.0)) {
        timings::print(
            title,
            &Subject::Load(variants::load(arguments)?),
            &with_layers(variants),
            *runs,
        )?;
    }
    for (name, line) in PROGRAMS.into_iter().filter(|program| is_chosen(program.0)) {
        let variants = Vec::from_iter(
            with_layers(REAL)
                .into_iter()
                .filter(|variant| !matches!(variant, Variant::Floor(_))),
        );
        let program = Subject::Program(line.split(' ').map(Into::into).collect());
        missing.extend(
            timings::print(&format!("`{line}`"), &program, &variants, *runs)
                .err()
                .map(|error| (name, error)),
        );
    }
    if is_chosen("packets") {
        missing.extend(packets::print().err().map(|error| ("packets", error)));
    }
    if is_chosen("share") {
        accuracy::print_shares(*runs)?;
    }
    if is_chosen("budget") {
        accuracy::print_budget(*runs)?;
    }
    if is_chosen("estimates") {
        accuracy::print_estimates(*runs)?;
    }
    if is_chosen("instructions") {
        missing.extend(
            instructions::print()
                .err()
                .map(|error| ("instructions", error)),
        );
    }
    if is_chosen("capacity") {
        capacity::print()?;
    }
    if is_chosen("ring") {
        ring::print(*runs)?;
    }
    if is_chosen("watching") {
        watching::print(*runs)?;
    }
    // These need programs that a machine may lack, which matters only to somebody who asked for
    // them by name.
    missing.iter().for_each(|(part, error)| {
        println!(
            "\nNot measured: {part} ({}).",
            error.to_string().lines().next().unwrap_or_default()
        )
    });
    ensure!(
        missing.is_empty() || parts.is_empty(),
        "a part could not be measured"
    );
    Ok(())
}
