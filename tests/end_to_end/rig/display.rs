//! An X server of the test's own.

use super::Bench;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

pub struct Display {
    server: Child,
    pub name: String,
}

impl Display {
    pub fn start(bench: &mut Bench) -> Self {
        let arguments = [
            "Xvfb",
            "-displayfd",
            "1",
            "-noreset",
            "-nolisten",
            "tcp",
            "-screen",
            "0",
            "1280x720x24",
        ];
        let mut server = Command::new(arguments[0])
            .args(&arguments[1..])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let number = BufReader::new(server.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let name = format!(":{number}");
        bench.set("DISPLAY", &name);
        Self { server, name }
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        // Asked politely, it removes its socket.
        let _ = Command::new("kill")
            .arg(self.server.id().to_string())
            .status();
        let _ = self.server.wait();
    }
}
