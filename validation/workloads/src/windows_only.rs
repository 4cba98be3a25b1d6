//! Programs that use what only Windows has.

use crate::scene::{self, REUSABLE};
use anyhow::{Result, ensure};
use std::process::{Command, Stdio};
use std::ptr::{null, null_mut};
use std::time::Duration;
use tickline_control::journal;
use windows_sys::Win32::System::Console::{CTRL_C_EVENT, GenerateConsoleCtrlEvent};
use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_TERMINATE, TerminateProcess};
use windows_sys::Win32::UI::WindowsAndMessaging::*;
use windows_sys::w;

/// It is `scripted`, with a window that takes the keyboard.
pub unsafe fn scripted_with_window() -> Result<()> {
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let style = WS_OVERLAPPEDWINDOW | WS_VISIBLE;
        let window = CreateWindowExW(
            0,
            w!("edit"),
            w!("Scripted"),
            style,
            0,
            0,
            1280,
            720,
            null_mut(),
            null_mut(),
            null_mut(),
            null(),
        );
        SetForegroundWindow(window);
        let _ = sender.send(());
        let mut message = MSG::default();
        // F10 would open the window's menu.
        while GetMessageW(&mut message, null_mut(), 0, 0) > 0 {
            if !(WM_KEYFIRST..=WM_KEYLAST).contains(&message.message) {
                DispatchMessageW(&message);
            }
        }
    });
    // Wine can deadlock if one thread loads Vulkan while another loads the display driver.
    receiver.recv()?;
    crate::scripted::scripted()
}

/// Starts the workload that its arguments name, and returns at once unless `WAIT` is set.
pub unsafe fn launcher() -> Result<()> {
    let mut game = Command::new(std::env::current_exe()?);
    let mut game = game
        .args(std::env::args().skip(2))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    if std::env::var_os("WAIT").is_some() {
        game.wait()?;
    }
    Ok(())
}

/// Runs five frames, and then presses Ctrl-C for all that share its console.
pub unsafe fn ctrl_c() -> Result<()> {
    scene::run(|scene| {
        (0..5).try_for_each(|_| scene.gpu.run(&[&scene.frame(REUSABLE)?]))?;
        GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0);
        std::thread::sleep(Duration::from_secs(20));
        Ok(())
    })
}

/// Ends the process with that id as Windows's `taskkill /f` does, with status 1. Wine's gives 0.
pub unsafe fn kill() -> Result<()> {
    let process = OpenProcess(PROCESS_TERMINATE, 0, crate::argument(0, 0) as u32);
    ensure!(TerminateProcess(process, 1) != 0, "it cannot be ended");
    Ok(())
}

/// Three threads append that many numbers each to the file `journal`, as the layer's threads do their lines.
pub unsafe fn crowded_journal() -> Result<()> {
    let path = std::path::Path::new("journal");
    std::fs::write(path, "")?;
    let append_all = || {
        (0..crate::argument(0, 1))
            .try_for_each(|number| journal::append(&journal::open(path)?, &[number]))
    };
    let outcomes = std::thread::scope(|scope| {
        [(); 3]
            .map(|()| scope.spawn(append_all))
            .map(|thread| thread.join().expect("appending does not panic"))
    });
    Ok(outcomes.into_iter().collect::<Result<(), _>>()?)
}
