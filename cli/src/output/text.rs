//! Numbers and foreign text, for a terminal.

use std::io::{self, Write};

pub use tickline_analysis::units::{abridged, bytes, count, counted, duration, short_duration};
pub use tickline_control::text::inert;

/// Writes one line to standard error.
pub fn say(message: &str) {
    let _ = writeln!(io::stderr(), "tickline: {}", inert(message));
}

/// Returns standard output. If its reader has gone, as `head` does, the rest is dropped, so that
/// the command still does all its work and exits with its own status.
pub fn stdout() -> impl Write {
    struct Stdout(io::Stdout);

    fn unless_closed<T>(result: io::Result<T>, instead: T) -> io::Result<T> {
        match result {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(instead),
            other => other,
        }
    }

    impl Write for Stdout {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            unless_closed(self.0.write(bytes), bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            unless_closed(self.0.flush(), ())
        }
    }

    Stdout(io::stdout())
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut out = io::BufWriter::new(stdout());
    serde_json::to_writer_pretty(&mut out, value).map_err(io::Error::from)?;
    Ok(writeln!(out).and_then(|()| out.flush())?)
}
