//! Lets the end-to-end tests reach what no driver can provoke. Without the `probes` feature, all of
//! it compiles away.
//!
//! `TICKLINE_PROBE` holds one of:
//! - `panic:SITE:N`, to panic the Nth time that a site is reached;
//! - `stall:MILLISECONDS`, to hold up the writer once, behind a queue of only a few kilobytes;
//! - `freeze:SITES`, to stop a thread for ever at any of those sites, which are separated by
//!   commas, once a file named `freeze` exists;
//! - `sleep:SITE:MILLISECONDS`, to hold up a thread the first two times that it reaches a site;
//! - `allocations`, to print at each `vkEndCommandBuffer` how often its draws and dispatches
//!   allocated.

pub use implementation::*;

#[cfg(not(feature = "probes"))]
mod implementation {
    #[inline(always)]
    pub fn reach(_site: &str) {}

    #[inline(always)]
    pub fn count_allocations<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    pub fn report_allocations() {}

    pub fn writer_queue_bytes() -> Option<usize> {
        None
    }
}

#[cfg(feature = "probes")]
mod implementation {
    use once_cell::sync::Lazy;
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::cell::Cell;
    use std::sync::atomic::{AtomicU64, Ordering};

    static PROBE: Lazy<Vec<String>> = Lazy::new(|| {
        std::env::var("TICKLINE_PROBE")
            .unwrap_or_default()
            .split(':')
            .map(String::from)
            .collect()
    });
    static TIMES_REACHED: AtomicU64 = AtomicU64::new(0);

    thread_local! {
        static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
        static COUNTED: Cell<u64> = const { Cell::new(0) };
    }

    pub fn reach(site: &str) {
        let visit = || TIMES_REACHED.fetch_add(1, Ordering::Relaxed) + 1;
        match &PROBE[..] {
            [kind, planted, nth] if kind == "panic" && planted == site => {
                assert!(nth.parse() != Ok(visit()), "planted")
            }
            [kind, time] if kind == "stall" && site == "write" && visit() == 2 => {
                std::thread::sleep(std::time::Duration::from_millis(time.parse().unwrap_or(0)));
            }
            [kind, planted, time] if kind == "sleep" && planted == site && visit() <= 2 => {
                std::thread::sleep(std::time::Duration::from_millis(time.parse().unwrap_or(0)));
            }
            [kind, sites]
                if kind == "freeze" && sites.split(',').any(|planted| planted == site) =>
            {
                freeze_if_asked();
            }
            _ => {}
        }
    }

    fn freeze_if_asked() {
        if std::path::Path::new("freeze").exists() {
            std::thread::sleep(std::time::Duration::MAX);
        }
    }

    pub fn count_allocations<T>(work: impl FnOnce() -> T) -> T {
        let before = ALLOCATIONS.get();
        let result = work();
        COUNTED.set(COUNTED.get() + ALLOCATIONS.get() - before);
        result
    }

    pub fn report_allocations() {
        if PROBE[0] == "allocations" {
            crate::messages::say(format_args!("allocations {}", COUNTED.take()));
        }
    }

    pub fn writer_queue_bytes() -> Option<usize> {
        (PROBE[0] == "stall").then_some(4096)
    }

    struct Counting;

    // SAFETY: every call goes to the system's allocator unchanged.
    unsafe impl GlobalAlloc for Counting {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            ALLOCATIONS.set(ALLOCATIONS.get() + 1);
            // SAFETY: whoever allocates through `GlobalAlloc` passes a layout whose size is not
            // zero.
            unsafe { System.alloc(layout) }
        }

        unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
            // SAFETY: `alloc` above got this pointer from the system's allocator, with this layout.
            unsafe { System.dealloc(pointer, layout) }
        }
    }

    #[global_allocator]
    static ALLOCATOR: Counting = Counting;
}
