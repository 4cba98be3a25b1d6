//! The Tickline Vulkan layer.
//!
//! # Internals
//!
//! A draw passes through the modules in this order:
//!
//! 1. `loader` hands the program a generated hook, which calls a handler in `hooks`.
//! 2. `record` puts queries around the draw, from `queries`, and seals the command buffer into a
//!    recording.
//! 3. `submit` adds a signal to the batch, and command buffers of the layer's own where the GPU has
//!    to reset or copy queries. `session` says which frame and which capture the batch belongs to.
//! 4. `collect`, on a thread for each device, reads and encodes the results once the batch has
//!    finished.
//! 5. `capture` queues those, and another thread writes them to the sink in `output`.
//!
//! `docs/architecture.md` gives the order in which the modules may depend on each other, the
//! threads, and a glossary. `lock::rank` gives the order of the locks.
//!
//! # Safety
//!
//! Handlers, and whatever they pass the program's pointers to, are `unsafe fn`s with one shared
//! contract: the program's call is valid Vulkan. A comment that cites a VUID names the rule of that
//! call which it relies on.

#![allow(
    non_snake_case,
    reason = "the loader finds the library by its name, and hooks keep Vulkan's names"
)]

mod api;
mod binaries;
mod capture;
mod chain;
mod collect;
mod cpu_meter;
mod details;
mod device;
mod driver;
mod fault;
#[rustfmt::skip]
mod generated;
mod handles;
mod hooks;
mod journal;
mod loader;
mod lock;
mod messages;
mod objects;
mod output;
mod per_process;
mod pictures;
mod pipelines;
mod platform;
mod privacy;
mod probes;
mod process;
mod queries;
mod raw;
mod record;
mod render_pass;
mod session;
mod submit;
mod table_macros;
mod twins;
mod wait;
mod watch;
