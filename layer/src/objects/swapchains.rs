//! Finds which of a device's swapchains is the main window's, and how it is being presented.

use crate::lock::{Mutex, rank};
use ash::vk;
use tickline_capture::model;

/// A window that has been left out of this many presents is hidden, or is no longer drawn.
const PRESENTS_TO_GO_STALE: u64 = 64;

#[derive(Default)]
pub struct Swapchains(Mutex<State, rank::Swapchains>);

#[derive(Default)]
struct State {
    /// In the order of their windows' creation.
    all: Vec<Swapchain>,
    presents: u64,
    shown: Option<Properties>,
}

struct Swapchain {
    handle: vk::SwapchainKHR,
    properties: Properties,
    latest_present: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Properties {
    extent: vk::Extent2D,
    format: vk::Format,
    mode: vk::PresentModeKHR,
    /// Until then its mode is only what it was created with.
    is_presented: bool,
}

impl Swapchains {
    pub fn add(
        &self,
        handle: vk::SwapchainKHR,
        info: &vk::SwapchainCreateInfoKHR<'_>,
    ) -> Option<Change> {
        let state = &mut *self.0.lock();
        let properties = Properties {
            extent: info.image_extent,
            format: info.image_format,
            mode: info.present_mode,
            is_presented: false,
        };
        match state
            .all
            .iter_mut()
            .find(|it| it.handle == info.old_swapchain)
        {
            Some(replaced) => (replaced.handle, replaced.properties) = (handle, properties),
            None => state.all.push(Swapchain {
                handle,
                properties,
                latest_present: None,
            }),
        }
        state.change()
    }

    /// `modes` is empty, or has one for each swapchain.
    pub fn present(
        &self,
        handles: &[vk::SwapchainKHR],
        modes: &[vk::PresentModeKHR],
    ) -> Option<Change> {
        let state = &mut *self.0.lock();
        state.presents += 1;
        for swapchain in state.all.iter_mut() {
            if let Some(at) = handles.iter().position(|&it| it == swapchain.handle) {
                swapchain.latest_present = Some(state.presents);
                swapchain.properties.is_presented = true;
                swapchain.properties.mode =
                    modes.get(at).copied().unwrap_or(swapchain.properties.mode);
            }
        }
        state.change()
    }

    /// The description stays as it is, since a program takes its windows down one by one as it
    /// ends.
    pub fn remove(&self, handle: vk::SwapchainKHR) {
        self.0.lock().all.retain(|it| it.handle != handle);
    }
}

/// The main window differs from what the device's description says.
pub struct Change {
    before: Option<Properties>,
    now: Properties,
}

impl State {
    fn change(&mut self) -> Option<Change> {
        let rank = |it: &&Swapchain| {
            let is_live = it
                .latest_present
                .is_some_and(|at| self.presents < at + PRESENTS_TO_GO_STALE);
            let vk::Extent2D { width, height } = it.properties.extent;
            (is_live, u64::from(width) * u64::from(height))
        };
        let now = self.all.iter().rev().max_by_key(rank)?.properties;
        let before = self.shown.replace(now);
        (before != Some(now)).then_some(Change { before, now })
    }
}

impl Change {
    pub fn apply(self, device: &mut model::Device) {
        let present_mode = model::Named::Number(self.now.mode.as_raw());
        let mut other_present_modes = Vec::new();
        if let Some(earlier) = device.swapchain.take() {
            other_present_modes = earlier.other_present_modes;
            let was_used = self
                .before
                .is_some_and(|properties| properties.is_presented);
            other_present_modes.extend(was_used.then_some(earlier.present_mode));
            other_present_modes.retain(|mode| *mode != present_mode);
        }
        device.swapchain = Some(model::Swapchain {
            width: self.now.extent.width,
            height: self.now.extent.height,
            format: model::Named::Number(self.now.format.as_raw()),
            present_mode,
            other_present_modes,
        });
    }
}
