//! Hears F9 and F10 on X11 and XWayland.
//!
//! It listens to raw key events, which takes nothing away from the program or from anybody else, as
//! a grab would.

use anyhow::{Context, Result};
use tickline_control::socket::Request;
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::res::{ClientIdMask, ClientIdSpec, ConnectionExt as _};
use x11rb::protocol::xinput::{self, ConnectionExt as _};
use x11rb::protocol::xproto::{ConnectionExt as _, InputFocus, Window};

const F9: u32 = 0xffc6;
const F10: u32 = 0xffc7;

/// `pressed` gets what the key asks for, and the process whose window has the keyboard. Without an
/// X server, it is never called.
pub fn listen_for_hotkeys(pressed: impl Fn(Request, u32) + Send + 'static) {
    std::thread::spawn(move || listen(pressed));
}

fn listen(pressed: impl Fn(Request, u32)) -> Result<()> {
    let (server, screen) = x11rb::connect(None)?;
    let root = server.setup().roots[screen].root;
    server.xinput_xi_query_version(2, 2)?.reply()?;
    let keys = xinput::EventMask {
        deviceid: xinput::Device::ALL_MASTER.into(),
        mask: vec![xinput::XIEventMask::RAW_KEY_PRESS],
    };
    server.xinput_xi_select_events(root, &[keys])?.check()?;
    loop {
        let Event::XinputRawKeyPress(key) = server.wait_for_event()? else {
            continue;
        };
        let request = match server
            .get_keyboard_mapping(key.detail as u8, 1)?
            .reply()?
            .keysyms
            .first()
        {
            Some(&F9) => Request::Start,
            Some(&F10) => Request::Stop,
            _ => continue,
        };
        if let Ok(pid) = process_with_keyboard(&server, root) {
            pressed(request, pid);
        }
    }
}

/// The server knows each window's process, whether or not the program says.
fn process_with_keyboard(server: &impl Connection, root: Window) -> Result<u32> {
    let mut window = server.get_input_focus()?.reply()?.focus;
    // Without a window manager, keys go to the window under the pointer.
    if window == root || window == u32::from(InputFocus::POINTER_ROOT) {
        window = server.query_pointer(root)?.reply()?.child;
    }
    anyhow::ensure!(window != x11rb::NONE, "no window has the keyboard");
    let owner = server
        .res_query_client_ids(&[ClientIdSpec {
            client: window,
            mask: ClientIdMask::LOCAL_CLIENT_PID,
        }])?
        .reply()?;
    owner
        .ids
        .first()
        .and_then(|id| id.value.first().copied())
        .context("the window is not of a local process")
}
