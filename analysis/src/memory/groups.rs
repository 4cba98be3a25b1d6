//! Resources in one heap whose names or shapes are alike.

use super::series::Series;
use crate::labels::without_counters;
use crate::report::ResourceKind;
use crate::units::bytes;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use tickline_capture::model::{Backing, ImageShape, Resource, usage};
use tickline_capture::vulkan;

/// Past this many, new kinds of resource share a group.
const MOST_GROUPS: usize = 4096;
const MOST_USERS: usize = 64;

/// What a resource is for, as far as its flags and its uses show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    Target,
    /// An image that shaders read or write.
    Texture,
    LargeStorage,
    Other,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    pub device: u32,
    pub heap: Option<u32>,
    pub kind: ResourceKind,
    pub role: Role,
    /// These four are of its first member.
    name: String,
    pub memory_type: Option<u8>,
    pub usage: String,
    pub format: Option<String>,
    /// Its members' names differ in their numbers.
    has_many_names: bool,
    /// For buffers without names, these are the smallest and the largest.
    sizes: Option<[u64; 2]>,
    pub is_aliased: bool,
    pub is_imported: bool,
    pub first_frame: u64,
    pub last_frame: Option<u64>,
    pub series: Series<256>,
    /// These are true once they are of any member.
    pub is_in_descriptor: bool,
    pub is_staging: bool,
    pub has_address: bool,
    /// The program had wanted another heap for its allocation.
    pub fell_back: bool,
    /// These are the numbers of the pipelines that are known to have had a member bound.
    pub users: BTreeSet<u32>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Likeness {
    Name(String),
    /// This has the usage, and the power of two that the size reaches.
    Buffers(u64, u32),
    Images(u64, ImageShape),
    Others,
}

/// Where a resource lies.
#[derive(Clone, Copy)]
pub struct Home {
    pub device: u32,
    pub heap: Option<u32>,
    pub memory_type: Option<u8>,
}

#[derive(Default)]
pub struct Groups {
    pub all: Vec<Group>,
    by_likeness: FxHashMap<(u32, Option<u32>, ResourceKind, Role, Likeness), usize>,
}

pub fn kind_of(resource: &Resource) -> ResourceKind {
    match (resource.backing, resource.image) {
        (Backing::Swapchain, _) => ResourceKind::SwapchainImage,
        (Backing::Sparse, None) => ResourceKind::SparseBuffer,
        (Backing::Sparse, Some(_)) => ResourceKind::SparseImage,
        (Backing::Memory { .. }, None) => ResourceKind::Buffer,
        (Backing::Memory { .. }, Some(_)) => ResourceKind::Image,
    }
}

fn role_of(resource: &Resource) -> Role {
    match resource.image {
        Some(_) if resource.usage & usage::ATTACHMENT != 0 => Role::Target,
        // A linear image that is only sampled is there for the CPU to fill.
        Some(image)
            if resource.usage & usage::STORAGE_IMAGE != 0
                || resource.usage & usage::SAMPLED_IMAGE != 0 && !image.is_linear =>
        {
            Role::Texture
        }
        None if resource.is_large_storage_buffer() => Role::LargeStorage,
        _ => Role::Other,
    }
}

impl Groups {
    /// Returns the index of the group that it belongs to, without adding its bytes.
    pub fn find(
        &mut self,
        home: Home,
        kind: ResourceKind,
        resource: &Resource,
        name: Option<&str>,
        frame: u64,
    ) -> usize {
        let likeness = match (name, resource.image) {
            (Some(name), _) => Likeness::Name(pattern(name)),
            (None, Some(shape)) => Likeness::Images(resource.usage, shape),
            (None, None) => Likeness::Buffers(resource.usage, resource.bytes.max(1).ilog2()),
        };
        let role = role_of(resource);
        let mut key = (home.device, home.heap, kind, role, likeness);
        if self.all.len() >= MOST_GROUPS && !self.by_likeness.contains_key(&key) {
            key.4 = Likeness::Others;
        }
        let likeness = key.4.clone();
        let index = *self.by_likeness.entry(key).or_insert_with(|| {
            let flags = if resource.image.is_some() {
                &vulkan::IMAGE_USAGE
            } else {
                &vulkan::BUFFER_USAGE
            };
            self.all.push(Group {
                device: home.device,
                heap: home.heap,
                kind,
                role,
                name: match likeness {
                    Likeness::Others => "(all others)".into(),
                    _ => name.map_or_else(|| description(kind, resource), Into::into),
                },
                memory_type: home.memory_type,
                usage: flags.words(resource.usage),
                format: resource.image.map(|it| vulkan::FORMAT.word(it.format)),
                has_many_names: false,
                sizes: matches!(likeness, Likeness::Buffers(..)).then_some([resource.bytes; 2]),
                is_aliased: false,
                is_imported: false,
                first_frame: frame,
                last_frame: None,
                series: Series::default(),
                is_in_descriptor: false,
                is_staging: false,
                has_address: false,
                fell_back: false,
                users: BTreeSet::new(),
            });
            self.all.len() - 1
        });
        let group = &mut self.all[index];
        group.has_many_names |= matches!(likeness, Likeness::Name(_)) && name != Some(&group.name);
        group.has_address |=
            resource.image.is_none() && resource.usage & usage::DEVICE_ADDRESS != 0;
        group.sizes = group
            .sizes
            .map(|[least, most]| [least.min(resource.bytes), most.max(resource.bytes)]);
        group.first_frame = group.first_frame.min(frame);
        index
    }
}

/// The hashes of `--anonymous` have digits that count nothing.
fn pattern(name: &str) -> String {
    if name.starts_with('#') {
        name.into()
    } else {
        without_counters(name)
    }
}

/// Reads "1920x1080 R8G8B8A8_UNORM target" or "storage buffer".
fn description(kind: ResourceKind, resource: &Resource) -> String {
    const PURPOSES: [(u64, &str); 6] = [
        (0x20, "storage"),
        (0x80, "vertex"),
        (0x40, "index"),
        (0x10, "uniform"),
        (0x100, "indirect"),
        (0xc, "texel"),
    ];
    let Some(image) = resource.image else {
        let mut purposes = PURPOSES
            .iter()
            .filter(|it| resource.usage & it.0 != 0)
            .map(|it| it.1);
        return match (purposes.next(), purposes.count()) {
            _ if kind == ResourceKind::SparsePages => kind.words().into(),
            (None, _) if resource.usage & !usage::COPIES == 0 => "buffer for copies".into(),
            (Some(purpose), 0..=2) => format!("{purpose} buffer"),
            _ => "buffer".into(),
        };
    };
    let [width, height, depth] = image.extent;
    let third = match depth.max(image.layers) {
        0 | 1 => String::new(),
        slices => format!("x{slices}"),
    };
    let purpose = match role_of(resource) {
        _ if kind == ResourceKind::SwapchainImage => kind.words(),
        Role::Target => "target",
        _ => "image",
    };
    format!(
        "{width}x{height}{third} {} {purpose}",
        vulkan::FORMAT.word(image.format)
    )
}

impl Group {
    pub fn title(&self) -> String {
        match self.sizes {
            Some([least, most]) if bytes(least) == bytes(most) => {
                format!("{} of {}", self.name, bytes(most))
            }
            Some([least, most]) => format!("{} of {} to {}", self.name, bytes(least), bytes(most)),
            None if self.has_many_names => pattern(&self.name),
            None => self.name.clone(),
        }
    }

    pub fn add_user(&mut self, pipeline: u32) {
        if self.users.len() < MOST_USERS {
            self.users.insert(pipeline);
        }
    }
}
