//! Hears the keyboard.
//!
//! It listens to raw input, which takes nothing away from the program and delays no key, as a hot
//! key or a hook would.

use crate::platform::keyboard::{Keyboard, Meaning};
use std::io;
use std::ptr::{null, null_mut};
use tickline_control::platform::system::{checked, wide};
use tickline_control::settings::{Chord, Key, Modifier};
use windows_sys::Win32::UI::Input::KeyboardAndMouse::*;
use windows_sys::Win32::UI::Input::*;
use windows_sys::Win32::UI::WindowsAndMessaging::*;

const DESKTOP_DEVICES: u16 = 1;
const KEYBOARDS: u16 = 6;

/// `pressed` gets each of those chords, with the process whose window has the keyboard.
pub fn listen_for_hotkeys(chords: Vec<Chord>, pressed: impl Fn(Chord, u32) + Send + 'static) {
    std::thread::spawn(move || listen(&chords, pressed));
}

fn listen(chords: &[Chord], pressed: impl Fn(Chord, u32)) -> io::Result<()> {
    // SAFETY: the class's name ends in a zero, and the one device has the size that is given.
    checked(unsafe {
        let keyboards = RAWINPUTDEVICE {
            usUsagePage: DESKTOP_DEVICES,
            usUsage: KEYBOARDS,
            dwFlags: RIDEV_INPUTSINK,
            hwndTarget: CreateWindowExW(
                0,
                wide("static").as_ptr(),
                null(),
                0,
                0,
                0,
                0,
                0,
                HWND_MESSAGE,
                null_mut(),
                null_mut(),
                null(),
            ),
        };
        RegisterRawInputDevices(&keyboards, 1, size_of_val(&keyboards) as u32)
    })?;
    let mut message = MSG::default();
    let mut keyboard = Keyboard::default();
    // SAFETY: `message` is a place for the result.
    while unsafe { GetMessageW(&mut message, null_mut(), 0, 0) } > 0 {
        if let Some(key) = key_of(&message) {
            // The left and the right key of a modifier differ only in these.
            let code = u32::from(key.MakeCode) | (u32::from(key.Flags) & RI_KEY_E0) << 16;
            if u32::from(key.Flags) & RI_KEY_BREAK != 0 {
                keyboard.release(code);
            } else if let Some(chord) = meaning(key.VKey).and_then(|it| keyboard.press(code, it))
                && chords.contains(&chord)
            {
                pressed(chord, process_with_keyboard());
            }
        }
        // SAFETY: the message has just been received. The window's own procedure frees its input.
        unsafe { DispatchMessageW(&message) };
    }
    Ok(())
}

fn meaning(virtual_key: u16) -> Option<Meaning> {
    let key = match virtual_key {
        VK_SHIFT | VK_LSHIFT | VK_RSHIFT => return Some(Meaning::Modifier(Modifier::Shift)),
        VK_CONTROL | VK_LCONTROL | VK_RCONTROL => return Some(Meaning::Modifier(Modifier::Ctrl)),
        VK_MENU | VK_LMENU | VK_RMENU => return Some(Meaning::Modifier(Modifier::Alt)),
        VK_LWIN | VK_RWIN => return Some(Meaning::Modifier(Modifier::Super)),
        VK_F1..=VK_F24 => Key::Function((virtual_key - VK_F1 + 1) as u8),
        VK_0..=VK_9 | VK_A..=VK_Z => Key::Character(virtual_key as u8),
        VK_INSERT => Key::Insert,
        VK_DELETE => Key::Delete,
        VK_HOME => Key::Home,
        VK_END => Key::End,
        VK_PRIOR => Key::PageUp,
        VK_NEXT => Key::PageDown,
        VK_PAUSE => Key::Pause,
        VK_SCROLL => Key::ScrollLock,
        _ => return None,
    };
    Some(Meaning::Key(key))
}

fn key_of(message: &MSG) -> Option<RAWKEYBOARD> {
    (message.message == WM_INPUT).then_some(())?;
    let mut input = RAWINPUT::default();
    let mut size = size_of::<RAWINPUT>() as u32;
    // SAFETY: that message carries such a handle, and `input` has that size. Its header says which
    // part of the union was written.
    unsafe {
        let read = GetRawInputData(
            message.lParam as HRAWINPUT,
            RID_INPUT,
            (&raw mut input).cast(),
            &mut size,
            size_of::<RAWINPUTHEADER>() as u32,
        );
        (read != u32::MAX && input.header.dwType == RIM_TYPEKEYBOARD).then_some(input.data.keyboard)
    }
}

/// This is 0 if no window has it.
fn process_with_keyboard() -> u32 {
    let mut pid = 0;
    // SAFETY: `pid` is a place for the result, and a null window only makes the call fail.
    unsafe { GetWindowThreadProcessId(GetForegroundWindow(), &mut pid) };
    pid
}
