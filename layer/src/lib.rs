//! The Tickline Vulkan layer.
//!
//! # Internals
//!
//! A draw passes through the modules in this order:
//!
//! 1. `loader` hands the program a hook from `generated`, which calls a handler in `hooks`.
//! 2. `record` puts queries around the draw, from `queries`, and seals the command buffer into a recording.
//! 3. `submit` adds a signal to the batch, and command buffers of the layer's own where the GPU has to reset or copy queries.
//! 4. `collect`, on a thread for each device, reads and encodes the results once the batch has finished.
//! 5. `session` decides which capture they belong to, and writes it on another thread.
//!
//! # Safety
//!
//! Handlers and whatever they pass the program's pointers to are `unsafe fn`s with one shared contract: the program's
//! call is valid Vulkan. Comments that cite "valid usage" rely on it. `docs/architecture.md` has the Vulkan rules that
//! the design rests on.

#![allow(non_snake_case, reason = "the loader finds the library by its name, and hooks keep Vulkan's names")]

mod api;
mod chain;
mod collect;
mod details;
mod device;
mod fault;
#[rustfmt::skip]
mod generated;
mod handles;
mod hooks;
mod loader;
mod pipelines;
mod platform;
mod probes;
mod process;
mod queries;
mod raw;
mod record;
mod session;
mod submit;
