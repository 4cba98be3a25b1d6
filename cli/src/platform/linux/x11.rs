//! Hears the keyboard on X11 and XWayland.
//!
//! It listens to raw key events, which takes nothing away from the program or from anybody else, as
//! a grab would.

use crate::platform::keyboard::{Keyboard, Meaning};
use anyhow::{Context, Result};
use tickline_control::settings::{Chord, Key, Modifier};
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::res::{ClientIdMask, ClientIdSpec, ConnectionExt as _};
use x11rb::protocol::xinput::{self, ConnectionExt as _};
use x11rb::protocol::xproto::{ConnectionExt as _, InputFocus, Window};

/// `pressed` gets each of those chords, with the process whose window has the keyboard. Without an X
/// server, it is never called.
pub fn listen_for_hotkeys(chords: Vec<Chord>, pressed: impl Fn(Chord, u32) + Send + 'static) {
    std::thread::spawn(move || listen(&chords, pressed));
}

fn listen(chords: &[Chord], pressed: impl Fn(Chord, u32)) -> Result<()> {
    let (server, screen) = x11rb::connect(None)?;
    let root = server.setup().roots[screen].root;
    server.xinput_xi_query_version(2, 2)?.reply()?;
    let keys = xinput::EventMask {
        deviceid: xinput::Device::ALL_MASTER.into(),
        mask: vec![xinput::XIEventMask::RAW_KEY_PRESS | xinput::XIEventMask::RAW_KEY_RELEASE],
    };
    server.xinput_xi_select_events(root, &[keys])?.check()?;
    let mut keyboard = Keyboard::default();
    loop {
        match server.wait_for_event()? {
            Event::XinputRawKeyRelease(key) => keyboard.release(key.detail),
            Event::XinputRawKeyPress(key) => {
                let symbols = server
                    .get_keyboard_mapping(key.detail as u8, 1)?
                    .reply()?
                    .keysyms;
                let meaning = symbols.first().copied().and_then(meaning);
                if let Some(chord) = meaning.and_then(|it| keyboard.press(key.detail, it))
                    && chords.contains(&chord)
                    && let Ok(pid) = process_with_keyboard(&server, root)
                {
                    pressed(chord, pid);
                }
            }
            _ => {}
        }
    }
}

/// The numbers are those of X11's `keysymdef.h`.
fn meaning(symbol: u32) -> Option<Meaning> {
    let key = match symbol {
        0xffe1 | 0xffe2 => return Some(Meaning::Modifier(Modifier::Shift)),
        0xffe3 | 0xffe4 => return Some(Meaning::Modifier(Modifier::Ctrl)),
        0xfe03 | 0xffe7..=0xffea => return Some(Meaning::Modifier(Modifier::Alt)),
        0xffeb | 0xffec => return Some(Meaning::Modifier(Modifier::Super)),
        0xffbe..=0xffd5 => Key::Function((symbol - 0xffbe + 1) as u8),
        0x30..=0x39 | 0x61..=0x7a => Key::Character((symbol as u8).to_ascii_uppercase()),
        0xff63 => Key::Insert,
        0xffff => Key::Delete,
        0xff50 => Key::Home,
        0xff57 => Key::End,
        0xff55 => Key::PageUp,
        0xff56 => Key::PageDown,
        0xff13 => Key::Pause,
        0xff14 => Key::ScrollLock,
        _ => return None,
    };
    Some(Meaning::Key(key))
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
