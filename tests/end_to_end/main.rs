//! Runs workloads and real programs under the built layer, through the real loader. `cargo xtask
//! test` installs and builds what they need.

mod awkward_programs;
mod bounds_and_crashes;
mod budget;
mod comparing;
mod diagnosis;
mod doctor;
mod driver_quirks;
mod endless_frames;
mod exports;
mod faults;
mod findings;
mod guest;
mod guides;
mod installing;
mod known_costs;
mod levels;
mod lifetimes;
mod overhead;
mod own_numbers;
mod pages;
mod radv;
mod random_programs;
mod real_programs;
mod reports;
mod rig;
mod sandboxes;
mod shader_command;
mod simulated_clocks;
mod simulated_queues;
mod start_and_stop;
mod tables;
mod titles;
mod tool;
mod typed_input;
mod wine;

fn main() -> std::process::ExitCode {
    let mut suite = rig::Suite::default();
    awkward_programs::register(&mut suite);
    bounds_and_crashes::register(&mut suite);
    budget::register(&mut suite);
    comparing::register(&mut suite);
    diagnosis::register(&mut suite);
    doctor::register(&mut suite);
    driver_quirks::register(&mut suite);
    endless_frames::register(&mut suite);
    exports::register(&mut suite);
    faults::register(&mut suite);
    findings::register(&mut suite);
    guest::register(&mut suite);
    guides::register(&mut suite);
    installing::register(&mut suite);
    known_costs::register(&mut suite);
    levels::register(&mut suite);
    lifetimes::register(&mut suite);
    overhead::register(&mut suite);
    own_numbers::register(&mut suite);
    pages::register(&mut suite);
    radv::register(&mut suite);
    random_programs::register(&mut suite);
    real_programs::register(&mut suite);
    reports::register(&mut suite);
    sandboxes::register(&mut suite);
    shader_command::register(&mut suite);
    simulated_clocks::register(&mut suite);
    simulated_queues::register(&mut suite);
    start_and_stop::register(&mut suite);
    tables::register(&mut suite);
    titles::register(&mut suite);
    tool::register(&mut suite);
    typed_input::register(&mut suite);
    wine::register(&mut suite);
    suite.run()
}
