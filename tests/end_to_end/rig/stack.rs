//! The drivers that the tests run on.

use super::installed;
use std::path::{Path, PathBuf};

/// A driver, with the loader and the validation layer of its generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stack {
    Lavapipe22,
    Lavapipe26,
    SwiftShader,
    /// The simulated driver, where the layer reads its results on the host.
    Simulated,
    /// The same, where the layer has the GPU copy them.
    SimulatedCopying,
    /// RADV with no GPU, as each of three chips. No shader runs there.
    RadvVangogh,
    RadvNavi31,
    RadvVega10,
    /// A 32-bit program on Mesa 22's lavapipe, under the 64-bit tool.
    Foreign32,
    /// The tool and the programs for 64-bit Arm under emulation, on Mesa 25's lavapipe.
    ForeignArm,
    /// The same on Turnip with no GPU.
    ForeignTurnip,
    /// The tool and the programs for Windows under Wine, over `Lavapipe26` and its validation.
    ForeignWindows,
    /// The same over the simulated driver.
    ForeignWindowsSimulated,
    /// Whatever the machine and the environment have.
    Native,
}

impl Stack {
    pub fn is_new(self) -> bool {
        self == Self::Lavapipe26
            || self.is_simulated()
            || self.is_windows()
            || self.radv_chip().is_some()
    }

    pub fn is_simulated(self) -> bool {
        matches!(
            self,
            Self::Simulated | Self::SimulatedCopying | Self::ForeignWindowsSimulated
        )
    }

    pub fn is_windows(self) -> bool {
        matches!(self, Self::ForeignWindows | Self::ForeignWindowsSimulated)
    }

    /// This is the rig's folder for another target's stack.
    pub fn foreign_folder(self) -> Option<&'static str> {
        match self {
            Self::Foreign32 => Some("i386"),
            Self::ForeignArm | Self::ForeignTurnip => Some("arm64"),
            _ => self.is_windows().then_some("windows"),
        }
    }

    pub fn radv_chip(self) -> Option<&'static str> {
        match self {
            Self::RadvVangogh => Some("vangogh"),
            Self::RadvNavi31 => Some("navi31"),
            Self::RadvVega10 => Some("vega10"),
            _ => None,
        }
    }

    /// Of its driver. The simulated one has a manifest for each test, over this one's library.
    pub fn manifest(self) -> PathBuf {
        let lavapipe = format!("share/vulkan/icd.d/lvp_icd.{}.json", std::env::consts::ARCH);
        match self {
            Self::Lavapipe22 => Path::new("/usr").join(lavapipe),
            Self::Lavapipe26
            | Self::Simulated
            | Self::SimulatedCopying
            | Self::ForeignWindows
            | Self::ForeignWindowsSimulated => installed("conda").join(lavapipe),
            Self::RadvVangogh | Self::RadvNavi31 | Self::RadvVega10 => {
                installed("radv/radeon_icd.json")
            }
            Self::SwiftShader => "/usr/lib/chromium/vk_swiftshader_icd.json".into(),
            Self::Foreign32 | Self::ForeignArm | Self::ForeignTurnip => {
                panic!("each test has its own")
            }
            Self::Native => panic!("the loader finds that one"),
        }
    }
}
