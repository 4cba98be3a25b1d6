//! `tickline view`: serves the report's page on loopback, and keeps it up to date.

mod follower;
mod http;
mod standing;

use crate::capture_file::CaptureFile;
use crate::flags::selection::SelectionFlags;
use crate::flags::symbols::SymbolFlags;
use crate::output::text;
use crate::{page, platform};
use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use follower::{Follower, Seen};
use http::{Request, Status};
use parking_lot::Mutex;
use std::io::{IsTerminal, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Arguments {
    capture: PathBuf,
    /// The port on 127.0.0.1. Default: any free one
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    symbols: SymbolFlags,
}

pub fn run(
    Arguments {
        capture,
        port,
        no_open,
        selection,
        symbols,
    }: &Arguments,
) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, *port));
    let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
    let symbols = symbols.load()?;
    let selection =
        selection.resolve(&CaptureFile::open(capture)?.with_symbols(symbols.as_ref()))?;
    let follower = Mutex::new(Follower::start(capture, symbols, selection)?);
    let address = format!("http://{}/", listener.local_addr()?);
    writeln!(text::stdout(), "{address}")?;
    text::say("serving until Ctrl-C, to this user only");
    if !no_open && std::io::stdout().is_terminal() {
        platform::open_in_browser(&address);
    }
    thread::scope(|scope| {
        scope.spawn(|| {
            loop {
                thread::sleep(POLL);
                follower.lock().poll();
            }
        });
        for stream in listener.incoming().flatten() {
            // A failure ends only that connection, and its browser shows it.
            let _ = thread::Builder::new().spawn_scoped(scope, || serve(stream, &follower));
        }
    });
    Ok(())
}

fn serve(stream: TcpStream, follower: &Mutex<Follower>) -> Result<()> {
    let Some(mut request) = Request::accept(stream)? else {
        return Ok(());
    };
    let path = request.path.clone();
    let json = match Vec::from_iter(path.split('/').skip(1))[..] {
        [""] => {
            let page = page::live(&follower.lock().figures);
            return Ok(request.answer(Status::Ok, "text/html; charset=utf-8", &page)?);
        }
        ["news", ..] => to_json(Ok(follower.lock().news(seen_in(&path).unwrap_or_default()))),
        ["frames", frame] => frame
            .parse()
            .context("That is no frame.")
            .and_then(|frame| to_json(follower.lock().tree(frame))),
        ["account"] => to_json(follower.lock().timeline(None)),
        ["account", range] => to_json(
            range
                .parse()
                .map_err(anyhow::Error::msg)
                .and_then(|range| follower.lock().timeline(Some(range))),
        ),
        ["pipelines", id] => to_json(follower.lock().sheet(id)),
        ["pictures", number] => to_json(
            follower
                .lock()
                .picture(number)
                .map(|png| STANDARD.encode(png)),
        ),
        _ => Err(anyhow::anyhow!("There is no such page.")),
    };
    Ok(match json {
        Ok(json) => request.answer(Status::Ok, "application/json", &json),
        Err(error) => request.refuse(Status::NotFound, &format!("{error:#}")),
    }?)
}

fn to_json(value: Result<impl serde::Serialize>) -> Result<String> {
    Ok(serde_json::to_string(&value?)?)
}

/// The page hands back what the latest news said that it has seen, as JSON in Base64.
fn seen_in(path: &str) -> Option<Seen> {
    serde_json::from_slice(&STANDARD.decode(path.strip_prefix("/news/")?).ok()?).ok()
}
