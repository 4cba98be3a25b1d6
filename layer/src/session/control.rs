//! Answers `tickline ctl`, on a thread of its own so that a stalled disk cannot hold up a stop.

use crate::messages::say;
use crate::{fault, platform};
use std::io;
use std::sync::Arc;
use tickline_control::platform::Listener;
use tickline_control::socket::{self, Request, Status};

/// Stops listening when it is dropped.
pub struct ControlServer(Arc<Listener>);

impl ControlServer {
    pub fn start(steer: impl Fn(Request) -> Status + Send + 'static) -> Option<Self> {
        let start = || {
            let server = Self(Arc::new(Listener::bind(std::process::id())?));
            let listener = server.0.clone();
            platform::spawn("tickline-ctl", move || {
                while let Ok(connection) = listener.accept() {
                    fault::contain(|| socket::answer(&connection, &steer));
                }
            })?;
            io::Result::Ok(server)
        };
        start()
            .inspect_err(|error| {
                say(format_args!(
                    "`tickline ctl`, F9 and F10 will not work: {error}"
                ))
            })
            .ok()
    }
}

impl Drop for ControlServer {
    fn drop(&mut self) {
        self.0.close();
    }
}
