//! The pipe on which the layer waits for requests.

use super::system::{checked, owned, token_information, wide};
use super::{Connection, Folders, pipe_path};
use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;
use windows_sys::Win32::Foundation::{FALSE, GENERIC_ALL, TRUE};
use windows_sys::Win32::Security::*;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, PIPE_ACCESS_DUPLEX,
};
use windows_sys::Win32::System::Pipes::{
    CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES,
};

const BUFFER_BYTES: u32 = 1 << 16;
const DESCRIPTOR_REVISION: u32 = 1;

/// A listener that has been withdrawn lingers for a moment, and its successor then shares the name.
static LISTENERS: AtomicU32 = AtomicU32::new(0);

pub struct Listener {
    path: PathBuf,
    /// The next client gets this one.
    waiting: RefCell<Connection>,
}

impl Listener {
    /// This fails if another process has taken the name, since its rights would hold for the pipe.
    pub fn bind_in(_: &Folders, pid: u32) -> io::Result<Self> {
        let path = pipe_path(pid);
        let flags = if LISTENERS.load(SeqCst) == 0 {
            FILE_FLAG_FIRST_PIPE_INSTANCE
        } else {
            0
        };
        let describe = |error: io::Error| {
            io::Error::new(
                error.kind(),
                format!("cannot create {}: {error}", path.display()),
            )
        };
        let waiting = new_instance(&path, flags).map_err(describe)?.into();
        LISTENERS.fetch_add(1, SeqCst);
        Ok(Self { path, waiting })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Nobody can remove a pipe's name.
    pub fn is_reachable(&self) -> bool {
        true
    }

    /// Returns whether a client came within that time.
    pub fn wait(&self, timeout: Duration) -> io::Result<bool> {
        self.waiting.borrow().await_client(timeout)
    }

    pub fn accept(&self) -> io::Result<Connection> {
        while !self.wait(Duration::MAX)? {}
        Ok(self.waiting.replace(new_instance(&self.path, 0)?))
    }

    /// The pipe goes only with its listener.
    pub fn withdraw(_: &Path) {}
}

impl Drop for Listener {
    fn drop(&mut self) {
        LISTENERS.fetch_sub(1, SeqCst);
    }
}

/// Its list of rights has one entry, for this process's user.
fn new_instance(path: &Path, flags: u32) -> io::Result<Connection> {
    let user = token_information(TokenUser)?;
    let mut rights = [0u32; 32];
    let mut descriptor = SECURITY_DESCRIPTOR::default();
    let rights_bytes = size_of_val(&rights) as u32;
    let rights = rights.as_mut_ptr().cast();
    let descriptor = (&raw mut descriptor).cast();
    let attributes = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor,
        bInheritHandle: FALSE,
    };
    // SAFETY: the token's buffer starts with a `TOKEN_USER`, whose id lies in that buffer too. All
    // the buffers outlive the last call, and the list has room for the longest id.
    unsafe {
        let id = (*user.as_ptr().cast::<TOKEN_USER>()).User.Sid;
        checked(InitializeAcl(rights, rights_bytes, ACL_REVISION))?;
        checked(AddAccessAllowedAce(rights, ACL_REVISION, GENERIC_ALL, id))?;
        checked(InitializeSecurityDescriptor(
            descriptor,
            DESCRIPTOR_REVISION,
        ))?;
        checked(SetSecurityDescriptorDacl(descriptor, TRUE, rights, FALSE))?;
        let mode = PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | flags;
        let pipe = CreateNamedPipeW(
            wide(path).as_ptr(),
            mode,
            PIPE_REJECT_REMOTE_CLIENTS,
            PIPE_UNLIMITED_INSTANCES,
            BUFFER_BYTES,
            BUFFER_BYTES,
            0,
            &attributes,
        );
        owned(pipe).map(Connection::new)
    }
}
