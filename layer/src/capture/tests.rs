//! A capture with its thread, over a sink that only keeps a list.

use super::*;
use std::sync::Mutex;

/// It takes that many chunks, and is then full.
struct List(Arc<Mutex<Vec<String>>>, usize);

impl Sink for List {
    fn attach(&mut self) -> Result<(), Refusal> {
        Ok(())
    }

    fn write(&mut self, chunk: &Chunk) -> Result<(), Refusal> {
        self.1 = self.1.checked_sub(1).ok_or(Refusal::Full)?;
        self.0
            .lock()
            .unwrap()
            .push(String::from_utf8_lossy(&chunk.bytes).into());
        Ok(())
    }

    fn complete(&mut self, reason: StopReason, losses: Losses) -> Result<(), Refusal> {
        self.0
            .lock()
            .unwrap()
            .push(format!("{} {losses:?}", reason.key()));
        Ok(())
    }

    fn detach(&mut self) {}
}

fn start(room: usize) -> (Lease, impl Fn() -> Vec<String>) {
    let list = Arc::<Mutex<Vec<String>>>::default();
    (
        Capture::start(0, Arc::default(), Box::new(List(list.clone(), room))),
        move || list.lock().unwrap().clone(),
    )
}

fn chunk(text: &str) -> Chunk {
    Chunk {
        bytes: text.into(),
        submissions: 1,
        ..Chunk::default()
    }
}

#[test]
fn a_stopped_capture_waits_for_its_last_lease() {
    let (lease, written) = start(9);
    let capture = Arc::clone(&lease);
    let of_batch = lease.clone();
    lease.note_work();
    lease.stop(StopReason::Frames);
    drop(lease);
    assert_eq!(capture.outbox().state, State::Draining(StopReason::Frames));
    of_batch.write(chunk("late"));
    drop(of_batch);
    while !capture.is_closed() {
        std::thread::yield_now();
    }
    assert_eq!(written(), ["late", "frames {}"]);
}

#[test]
fn work_after_a_pause_takes_it_up_again() {
    let (lease, written) = start(9);
    for (text, reason) in [
        ("first", StopReason::DeviceDestroyed),
        ("second", StopReason::Exit),
    ] {
        lease.write(chunk(text));
        lease.complete_now(reason, u64::MAX);
    }
    assert_eq!(
        written(),
        ["first", "device_destroyed {}", "second", "exit {}"]
    );
}

#[test]
fn one_thread_closes_it_when_its_own_is_gone() {
    let (lease, written) = start(9);
    lease.outbox().has_thread = true;
    lease.write(chunk("only"));
    lease.complete_now(StopReason::Exit, u64::MAX);
    assert_eq!(written(), ["only", "exit {}"]);
}

#[test]
fn a_full_sink_stops_it_and_the_rest_is_counted() {
    let (lease, written) = start(1);
    lease.outbox().has_thread = true;
    for text in ["fits", "does not", "nor this"] {
        lease.write(chunk(text));
    }
    lease.complete_now(StopReason::Exit, u64::MAX);
    assert!(lease.is_stopped());
    assert_eq!(written(), ["fits", r#"max_size {"size_limit": 2}"#]);
}

/// Its thread never returns from the first write, as if the system had ended it there.
struct Fatal(std::sync::mpsc::Sender<()>);

impl Sink for Fatal {
    fn attach(&mut self) -> Result<(), Refusal> {
        Ok(())
    }

    fn write(&mut self, _: &Chunk) -> Result<(), Refusal> {
        self.0.send(()).unwrap();
        loop {
            std::thread::park();
        }
    }

    fn complete(&mut self, _: StopReason, _: Losses) -> Result<(), Refusal> {
        Err(Refusal::Failed)
    }

    fn detach(&mut self) {}
}

#[test]
fn a_flush_that_was_cut_short_is_repeated_in_a_new_sink() {
    let (sender, has_died) = std::sync::mpsc::channel();
    let extent = Arc::new(Extent {
        bytes: 100.into(),
        ..Extent::default()
    });
    let lease = Capture::start(0, extent, Box::new(Fatal(sender)));
    lease.write(chunk("in flight"));
    has_died.recv().unwrap();
    lease.extent.bytes.store(105, Ordering::Relaxed);
    lease.write(chunk("queued"));
    lease.complete_now(StopReason::Exit, 0);

    let list = Arc::<Mutex<Vec<String>>>::default();
    lease.complete_in_new_sink(|whole_bytes| {
        assert_eq!(whole_bytes, 100);
        Some(Box::new(List(list.clone(), 9)))
    });
    assert_eq!(*list.lock().unwrap(), ["in flight", "queued", "exit {}"]);
}
