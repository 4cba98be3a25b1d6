//! Vulkan objects that the layer owns for its twins.
//!
//! A program may destroy a layout or a render pass as soon as its pipeline is made. The layer
//! therefore makes an equal one along with each, which a twin can be made with at any later time.

use crate::driver::Calls;
use crate::generated::tables::DeviceTable;
use crate::handles::Objects;
use ash::vk::{self, Handle};
use std::ptr::null;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tickline_capture::model::TwinObstacle;

/// The next layer's functions, for as long as the device is live.
pub struct Driver {
    pub calls: Arc<Calls>,
    pub next: Arc<DeviceTable>,
    is_retired: AtomicBool,
}

impl Driver {
    pub fn new(calls: Arc<Calls>, next: Arc<DeviceTable>) -> Self {
        Self {
            calls,
            next,
            is_retired: AtomicBool::new(false),
        }
    }

    /// The device is about to be destroyed. An object that a panic has left behind then leaks.
    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::Release);
    }
}

/// An object of the layer's own, which is destroyed when this is dropped. Whatever submits a command
/// that refers to it holds it until that has finished.
pub struct Owned {
    driver: Arc<Driver>,
    kind: vk::ObjectType,
    handle: u64,
}

impl Owned {
    /// # Safety
    /// The layer has just made the object on that device, with no allocation callbacks.
    pub unsafe fn new<H: Handle>(driver: &Arc<Driver>, handle: H) -> Self {
        Self {
            driver: driver.clone(),
            kind: H::TYPE,
            handle: handle.as_raw(),
        }
    }

    pub fn handle<H: Handle>(&self) -> H {
        debug_assert_eq!(self.kind, H::TYPE);
        H::from_raw(self.handle)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let Driver {
            calls,
            next,
            is_retired,
        } = &*self.driver;
        if is_retired.load(Ordering::Acquire) {
            return;
        }
        // SAFETY: the device is live until it is retired, and no pending command refers to the object.
        unsafe {
            match self.kind {
                vk::ObjectType::PIPELINE => calls.core.destroy_pipeline(self.handle(), None),
                vk::ObjectType::PIPELINE_LAYOUT => {
                    calls.core.destroy_pipeline_layout(self.handle(), None)
                }
                vk::ObjectType::DESCRIPTOR_SET_LAYOUT => calls
                    .core
                    .destroy_descriptor_set_layout(self.handle(), None),
                vk::ObjectType::RENDER_PASS => calls.core.destroy_render_pass(self.handle(), None),
                vk::ObjectType::SHADER_MODULE => {
                    calls.core.destroy_shader_module(self.handle(), None)
                }
                _ => next
                    .vkDestroyShaderEXT
                    .map_or((), |destroy| destroy(calls.device(), self.handle(), null())),
            }
        }
    }
}

/// It is `None` where the driver refused the duplicate.
type Table = Objects<Option<Arc<Owned>>>;

/// The duplicate of each of the program's layouts and render passes.
pub struct Duplicates {
    driver: Arc<Driver>,
    set_layouts: Table,
    layouts: Table,
    passes: Table,
}

impl Duplicates {
    pub fn new(driver: Arc<Driver>) -> Self {
        Self {
            driver,
            set_layouts: Table::default(),
            layouts: Table::default(),
            passes: Table::default(),
        }
    }

    fn table<H: Handle>(&self) -> &Table {
        match H::TYPE {
            vk::ObjectType::DESCRIPTOR_SET_LAYOUT => &self.set_layouts,
            vk::ObjectType::PIPELINE_LAYOUT => &self.layouts,
            _ => &self.passes,
        }
    }

    /// # Safety
    /// The layer has just made the duplicate.
    unsafe fn add<H: Handle>(&self, original: H, duplicate: Option<H>) {
        // SAFETY: the caller has made it, with no allocation callbacks.
        let owned = duplicate.map(|it| Arc::new(unsafe { Owned::new(&self.driver, it) }));
        self.table::<H>().insert(original, owned);
    }

    /// # Safety
    /// The program has just made the original from this info, which is still valid. The same goes for
    /// the three that follow.
    pub unsafe fn add_set_layout(
        &self,
        original: vk::DescriptorSetLayout,
        info: &vk::DescriptorSetLayoutCreateInfo<'_>,
    ) {
        // Only a shader object refers to these by itself.
        if self.driver.next.vkCreateShadersEXT.is_some() {
            // SAFETY: the caller's info is valid.
            unsafe {
                self.add(
                    original,
                    self.driver
                        .calls
                        .core
                        .create_descriptor_set_layout(info, None)
                        .ok(),
                )
            };
        }
    }

    pub unsafe fn add_layout(
        &self,
        original: vk::PipelineLayout,
        info: &vk::PipelineLayoutCreateInfo<'_>,
    ) {
        // SAFETY: the caller's info is valid.
        unsafe {
            self.add(
                original,
                self.driver
                    .calls
                    .core
                    .create_pipeline_layout(info, None)
                    .ok(),
            )
        };
    }

    pub unsafe fn add_pass(&self, original: vk::RenderPass, info: &vk::RenderPassCreateInfo<'_>) {
        // SAFETY: the caller's info is valid.
        unsafe {
            self.add(
                original,
                self.driver.calls.core.create_render_pass(info, None).ok(),
            )
        };
    }

    pub unsafe fn add_pass2(&self, original: vk::RenderPass, info: &vk::RenderPassCreateInfo2<'_>) {
        let Driver { calls, next, .. } = &*self.driver;
        let mut duplicate = vk::RenderPass::null();
        // SAFETY: the caller's info is valid, and the program has called one of the two functions.
        unsafe {
            let result = next
                .vkCreateRenderPass2KHR
                .or(next.vkCreateRenderPass2)
                .map(|create| create(calls.device(), info, null(), &mut duplicate));
            self.add(
                original,
                (result == Some(vk::Result::SUCCESS)).then_some(duplicate),
            );
        }
    }

    pub fn remove<H: Handle>(&self, original: H) {
        self.table::<H>().remove(original);
    }

    /// Returns the duplicate's handle, and adds it to `held`. An info may have garbage in place of a
    /// handle that it has no use for, and that gives null.
    pub fn hold<H: Handle>(
        &self,
        original: H,
        held: &mut Vec<Arc<Owned>>,
    ) -> Result<H, TwinObstacle> {
        let Some(duplicate) = self.table::<H>().get(original) else {
            return Ok(H::from_raw(0));
        };
        let duplicate = duplicate.ok_or(TwinObstacle::DriverRefused)?;
        let handle = duplicate.handle();
        held.push(duplicate);
        Ok(handle)
    }

    pub fn clear(&self) {
        for table in [&self.set_layouts, &self.layouts, &self.passes] {
            table.take_all().for_each(drop);
        }
    }
}
