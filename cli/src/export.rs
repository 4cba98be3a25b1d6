//! `tickline export`.

use crate::captures::{self, NewFile};
use crate::text;
use anyhow::{Context, Result, bail};
use std::io::{BufWriter, Write};
use std::path::Path;
use tickline_analysis::perfetto::PerfettoFormat;
use tickline_capture::read::{self, Ending};
use tickline_capture::timeline::json::{self, JsonFormat};
use tickline_capture::timeline::{Format, Timeline};

pub fn export(capture: &Path, output: &Path) -> Result<()> {
    match output.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("json") => write(capture, output, |format: &mut JsonFormat| &mut format.text, json::trailer),
        Some("pftrace" | "perfetto-trace") => {
            write(capture, output, |format: &mut PerfettoFormat| &mut format.bytes, |_, _| String::new())
        }
        _ => bail!("cannot tell the format of {} from its ending: use .pftrace or .json", output.display()),
    }
}

fn write<F: Format + Default>(
    capture: &Path,
    output: &Path,
    unwritten: fn(&mut F) -> &mut Vec<u8>,
    trailer: fn(&read::Context, Ending) -> String,
) -> Result<()> {
    let new = NewFile::create(output)?;
    let (mut file, mut timeline, mut written) =
        (BufWriter::new(new.file.as_file()), Timeline::new(F::default()), Ok(()));
    let (context, ending) = captures::read(capture, |input| {
        read::read_all(input, |context, event| {
            if written.is_ok() {
                timeline.add(context, event);
                written = file.write_all(unwritten(&mut timeline.format).drain(..).as_slice());
            }
        })
    })?;
    let rest = [unwritten(&mut timeline.format), trailer(&context, ending).as_bytes()].concat();
    let written = written.and_then(|()| file.write_all(&rest)).and_then(|()| file.flush());
    written.with_context(|| format!("cannot write {}", output.display()))?;
    drop(file);
    new.keep()?;
    match ending {
        Ending::Complete => {}
        Ending::Cut => text::say("the capture is incomplete, so the timeline ends early"),
        Ending::Damaged { offset, cause } => {
            text::say(&format!("the capture is damaged at byte {offset} ({cause}), so the timeline ends there"))
        }
    }
    Ok(())
}
