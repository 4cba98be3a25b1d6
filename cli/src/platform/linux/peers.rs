//! Finds out whose socket is at the other end of a connection over loopback.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::{SocketAddrV4, TcpStream};

/// The kernel may skip a row when other sockets close while its table is being read.
const ATTEMPTS: usize = 3;

/// Root counts too, since it can read any file.
pub fn is_from_own_user(stream: &TcpStream) -> io::Result<bool> {
    use std::net::SocketAddr::V4;
    let (V4(client), V4(server)) = (stream.peer_addr()?, stream.local_addr()?) else {
        return Ok(false);
    };
    // An IPv6 socket can connect to an IPv4 address too.
    for path in ["/proc/net/tcp", "/proc/net/tcp6"].repeat(ATTEMPTS) {
        let Ok(table) = File::open(path) else {
            continue;
        };
        for row in BufReader::new(table).lines() {
            if let Some(user) = owner_in_row(&row?, client, server) {
                return Ok(user == 0 || user == rustix::process::geteuid().as_raw());
            }
        }
    }
    Ok(false)
}

/// Returns the user's id, if the row is of the client's socket.
fn owner_in_row(row: &str, client: SocketAddrV4, server: SocketAddrV4) -> Option<u32> {
    let fields = Vec::from_iter(row.split_ascii_whitespace());
    let [_, local, remote, _, _, _, _, user, _, inode, ..] = fields[..] else {
        return None;
    };
    // A socket that has been closed has no inode, and is listed as root's.
    let is_it = parse_address(local)? == client && parse_address(remote)? == server && inode != "0";
    user.parse().ok().filter(|_| is_it)
}

/// The table has each four bytes of an address as a hexadecimal number, in the machine's order.
fn parse_address(text: &str) -> Option<SocketAddrV4> {
    let (host, port) = text.split_once(':')?;
    let word = |at: usize| {
        let digits = host.get(8 * at..8 * at + 8)?;
        Some(u32::from_str_radix(digits, 16).ok()?.to_ne_bytes())
    };
    let address = match host.len() {
        8 => word(0)?,
        _ if [word(0)?, word(1)?, word(2)?] == [[0; 4], [0; 4], [0, 0, 0xff, 0xff]] => word(3)?,
        _ => return None,
    };
    Some(SocketAddrV4::new(
        address.into(),
        u16::from_str_radix(port, 16).ok()?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_clients_own_open_socket_names_its_user() {
        let owner = |local: &str, remote: &str, user_timeout_inode: &str| {
            let row = format!("3: {local} {remote} 01 0:0 00:0 0 {user_timeout_inode} 1");
            owner_in_row(
                &row,
                "127.0.0.1:4096".parse().unwrap(),
                "127.0.0.1:80".parse().unwrap(),
            )
        };
        let [client, server] = ["0100007F:1000", "0100007F:0050"];
        assert_eq!(owner(client, server, "1001 0 77"), Some(1001));
        let mapped = |address| format!("0000000000000000FFFF0000{address}");
        assert_eq!(
            owner(&mapped(client), &mapped(server), "1001 0 77"),
            Some(1001)
        );
        assert_eq!(owner(server, client, "1000 0 78"), None);
        assert_eq!(owner("0200007F:1000", server, "1000 0 79"), None);
        assert_eq!(owner(client, server, "0 0 0"), None);
    }
}
