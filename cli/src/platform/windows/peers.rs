//! Finds out whose process is at the other end of a connection over loopback.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::os::windows::io::AsRawHandle;
use tickline_control::platform::system::{owned, token_information, token_information_of};
use windows_sys::Win32::Foundation::{ERROR_INSUFFICIENT_BUFFER, FALSE, NO_ERROR};
use windows_sys::Win32::NetworkManagement::IpHelper::{
    GetExtendedTcpTable, TCP_TABLE_OWNER_PID_ALL,
};
use windows_sys::Win32::Security::{EqualSid, TOKEN_USER, TokenUser};
use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION};

const AF_INET: u32 = 2;

/// Another user's process usually cannot be opened, which is an error.
pub fn is_from_own_user(stream: &TcpStream) -> io::Result<bool> {
    let Some(pid) = process_of_socket(stream.peer_addr()?, stream.local_addr()?)? else {
        return Ok(false);
    };
    // SAFETY: the call takes no pointer, and has just returned the handle.
    let process = unsafe { owned(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid)) }?;
    let theirs = token_information_of(process.as_raw_handle(), TokenUser)?;
    let ours = token_information(TokenUser)?;
    // SAFETY: each buffer starts with a `TOKEN_USER`, whose id lies in that buffer too.
    Ok(unsafe {
        let id = |buffer: &[u64; 32]| (*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid;
        EqualSid(id(&theirs), id(&ours)) != 0
    })
}

fn process_of_socket(local: SocketAddr, remote: SocketAddr) -> io::Result<Option<u32>> {
    let table = tcp_table()?;
    let address =
        |host: u32, port: u32| SocketAddr::from((host.to_ne_bytes(), u16::from_be(port as u16)));
    // A count comes first, and then rows that are each a `MIB_TCPROW_OWNER_PID`.
    let mut rows = table[1..].as_chunks::<6>().0.iter().take(table[0] as usize);
    Ok(rows.find_map(
        |&[_, local_host, local_port, remote_host, remote_port, pid]| {
            let is_it = address(local_host, local_port) == local
                && address(remote_host, remote_port) == remote;
            is_it.then_some(pid)
        },
    ))
}

fn tcp_table() -> io::Result<Vec<u32>> {
    let mut bytes = 16 << 10;
    loop {
        let mut table = vec![0u32; (bytes as usize).div_ceil(size_of::<u32>())];
        // SAFETY: the buffer has at least that many bytes, and the table's alignment.
        let result = unsafe {
            GetExtendedTcpTable(
                table.as_mut_ptr().cast(),
                &mut bytes,
                FALSE,
                AF_INET,
                TCP_TABLE_OWNER_PID_ALL,
                0,
            )
        };
        match result {
            NO_ERROR => return Ok(table),
            ERROR_INSUFFICIENT_BUFFER => {}
            error => return Err(io::Error::from_raw_os_error(error as i32)),
        }
    }
}
