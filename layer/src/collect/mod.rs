//! Each device's own thread, which turns finished batches into chunks.
//!
//! It never submits and never idles a queue, and it calls only the next layer's functions: the loader holds a global
//! lock while it destroys a device, which is when this thread is joined.

mod backlog;
mod budget;
mod collector;
mod labels;
mod meter;
mod own_time;
mod results;
mod shapes;
mod stream;
mod thread;
mod walk;

pub use thread::CollectorThread;
