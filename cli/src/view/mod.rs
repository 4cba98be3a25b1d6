//! `tickline view`: serves the report's page on loopback, and keeps it up to date.

mod follower;
mod http;

use crate::symbol_flags::SymbolFlags;
use crate::{page, platform, text};
use anyhow::{Context, Result};
use follower::{Follower, Seen};
use http::{Request, Status};
use parking_lot::Mutex;
use std::io::{IsTerminal, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(50);
/// Only a write shows that a browser has gone.
const POLLS_PER_HEARTBEAT: u32 = 100;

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
    symbols: SymbolFlags,
}

pub fn run(
    Arguments {
        capture,
        port,
        no_open,
        symbols,
    }: &Arguments,
) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, *port));
    let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
    let follower = Mutex::new(Follower::start(capture, symbols.load()?)?);
    let address = format!("http://{}/", listener.local_addr()?);
    writeln!(std::io::stdout(), "{address}")?;
    text::say("serving until Ctrl-C");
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
    let frame = request
        .path
        .strip_prefix("/frames/")
        .and_then(|frame| frame.parse().ok());
    match (request.path.as_str(), frame) {
        ("/", _) => {
            let (figures, series) = follower.lock().snapshot();
            request.answer(
                Status::Ok,
                "text/html; charset=utf-8",
                &page::live(figures, series)?,
            )?
        }
        ("/events", _) => {
            request.start_events()?;
            let mut seen = Seen::default();
            for poll in (0..POLLS_PER_HEARTBEAT).cycle() {
                let news = follower.lock().news(&mut seen)?;
                news.iter()
                    .try_for_each(|(kind, json)| request.send_event(kind, json))?;
                if poll == 0 {
                    request.send_heartbeat()?;
                }
                thread::sleep(POLL);
            }
        }
        (_, Some(frame)) => {
            let tree = follower.lock().tree(frame);
            match tree {
                Ok(Some(tree)) => request.answer(
                    Status::Ok,
                    "application/json",
                    &serde_json::to_string(&tree)?,
                )?,
                Ok(None) => request.refuse(Status::NotFound, "The capture has no such frame.")?,
                Err(error) => request.refuse(Status::NotFound, &format!("{error:#}"))?,
            }
        }
        _ => request.refuse(Status::NotFound, "There is no such page.")?,
    }
    Ok(())
}
