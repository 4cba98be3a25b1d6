//! As much of HTTP as the page needs: one GET for each connection.

use crate::platform;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

/// Other programs on localhost share their cookies with this one.
const LONGEST_HEAD: u64 = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(30);
const OWN_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

#[derive(Clone, Copy)]
pub enum Status {
    Ok = 200,
    BadRequest = 400,
    Forbidden = 403,
    NotFound = 404,
    MethodNotAllowed = 405,
}

pub struct Request {
    pub path: String,
    stream: TcpStream,
}

impl Request {
    /// `None` if it has been refused.
    pub fn accept(stream: TcpStream) -> io::Result<Option<Self>> {
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        let mut head = Vec::new();
        let mut input = BufReader::new((&stream).take(LONGEST_HEAD));
        while input.read_until(b'\n', &mut head)? > "\r\n".len() {}
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut parsed = httparse::Request::new(&mut headers);
        let is_whole = parsed.parse(&head).is_ok_and(|status| status.is_complete());
        let mut hosts = parsed
            .headers
            .iter()
            .filter(|header| header.name.eq_ignore_ascii_case("host"));
        let refusal = match (hosts.next(), hosts.next()) {
            // The system vouches for the user, so there is no secret that could leak.
            _ if !platform::is_from_own_user(&stream).unwrap_or(false) => Some((
                Status::Forbidden,
                "Only the user who started `tickline view` may open this page. An SSH tunnel has to log in as that user.",
            )),
            _ if !is_whole => Some((Status::BadRequest, "This is no HTTP request.")),
            (Some(host), None) if is_own(host.value) => (parsed.method != Some("GET"))
                .then_some((Status::MethodNotAllowed, "Only GET is served.")),
            _ => Some((
                Status::Forbidden,
                "Open this page as localhost or 127.0.0.1.",
            )),
        };
        let path = parsed
            .path
            .and_then(|path| path.split('?').next())
            .unwrap_or_default()
            .into();
        let mut request = Self { path, stream };
        match refusal {
            Some((status, why)) => request.refuse(status, why).map(|()| None),
            None => Ok(Some(request)),
        }
    }

    pub fn refuse(&mut self, status: Status, why: &str) -> io::Result<()> {
        self.answer(status, "text/plain; charset=utf-8", why)
    }

    pub fn answer(&mut self, status: Status, kind: &str, body: &str) -> io::Result<()> {
        self.send_head(
            status,
            &format!("Content-Type: {kind}\r\nContent-Length: {}", body.len()),
        )?;
        self.stream.write_all(body.as_bytes())
    }

    fn send_head(&mut self, status: Status, headers: &str) -> io::Result<()> {
        let always = "Connection: close\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nX-Frame-Options: DENY";
        self.stream.write_all(
            format!(
                "HTTP/1.1 {} \r\n{headers}\r\n{always}\r\n\r\n",
                status as u16
            )
            .as_bytes(),
        )
    }
}

/// Any site can point a name of its own at 127.0.0.1, and then read from it. The port is free, for
/// SSH tunnels.
fn is_own(host: &[u8]) -> bool {
    let host = String::from_utf8_lossy(host).to_ascii_lowercase();
    let is_port = |rest: &str| {
        rest.is_empty()
            || rest
                .strip_prefix(':')
                .is_some_and(|port| port.parse::<u16>().is_ok())
    };
    OWN_NAMES
        .iter()
        .any(|name| host.strip_prefix(name).is_some_and(is_port))
}
