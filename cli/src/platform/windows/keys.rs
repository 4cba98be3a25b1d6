//! Hears F9 and F10.
//!
//! It listens to raw input, which takes nothing away from the program and delays no key, as a hot
//! key or a hook would.

use std::io;
use std::ptr::{null, null_mut};
use tickline_control::platform::system::{checked, wide};
use tickline_control::socket::Request;
use windows_sys::Win32::UI::Input::KeyboardAndMouse::{VK_F9, VK_F10};
use windows_sys::Win32::UI::Input::*;
use windows_sys::Win32::UI::WindowsAndMessaging::*;

const DESKTOP_DEVICES: u16 = 1;
const KEYBOARDS: u16 = 6;

/// `pressed` gets what the key asks for, and the process whose window has the keyboard.
pub fn listen_for_hotkeys(pressed: impl Fn(Request, u32) + Send + 'static) {
    std::thread::spawn(move || listen(pressed));
}

fn listen(pressed: impl Fn(Request, u32)) -> io::Result<()> {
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
    // SAFETY: `message` is a place for the result.
    while unsafe { GetMessageW(&mut message, null_mut(), 0, 0) } > 0 {
        match key_of(&message)
            .filter(|key| u32::from(key.Flags) & RI_KEY_BREAK == 0)
            .map(|key| key.VKey)
        {
            Some(VK_F9) => pressed(Request::Start, process_with_keyboard()),
            Some(VK_F10) => pressed(Request::Stop, process_with_keyboard()),
            _ => {}
        }
        // SAFETY: the message has just been received. The window's own procedure frees its input.
        unsafe { DispatchMessageW(&message) };
    }
    Ok(())
}

fn key_of(message: &MSG) -> Option<RAWKEYBOARD> {
    (message.message == WM_INPUT).then_some(())?;
    let (mut input, mut size) = (RAWINPUT::default(), size_of::<RAWINPUT>() as u32);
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
