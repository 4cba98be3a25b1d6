//! Names that were found outside the program, in its binaries or in `.spv` files.
//!
//! `tickline run` appends them to a capture once the layer is done with it, and `--symbols` finds
//! more for a reader.

use super::Address;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Names {
    /// These go by the hash of the whole module.
    pub shaders: BTreeMap<String, ShaderOrigin>,
    /// These go by the number of their module, and then by the offset at which they start.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub functions: BTreeMap<u32, BTreeMap<u64, Function>>,
    /// The functions that were inlined at an address, innermost first. These go by the number of
    /// their module, and then by that address's offset.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub inlined: BTreeMap<u32, BTreeMap<u64, Vec<String>>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Function {
    pub name: String,
    /// This is the offset after its last instruction.
    pub end: u64,
}

/// Where a shader was found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ShaderOrigin {
    /// This is the base name of the binary or of the `.spv` file.
    pub file: String,
    /// This is the array that holds it in a binary.
    pub symbol: Option<String>,
    /// This many other arrays or files hold code that matches just as well.
    pub others: u32,
}

impl ShaderOrigin {
    pub fn name(&self) -> &str {
        self.symbol.as_ref().unwrap_or(&self.file)
    }
}

impl Names {
    pub fn is_empty(&self) -> bool {
        self.shaders.is_empty() && self.functions.is_empty() && self.inlined.is_empty()
    }

    pub fn function_at(&self, address: Address) -> Option<&str> {
        let functions = self.functions.get(&address.module)?;
        let (_, function) = functions.range(..=address.offset).next_back()?;
        (address.offset < function.end).then_some(&function.name)
    }

    pub fn inlined_at(&self, address: Address) -> &[String] {
        let module = self.inlined.get(&address.module);
        let inlined = module.and_then(|module| module.get(&address.offset));
        inlined.map_or(&[], Vec::as_slice)
    }

    pub fn without(mut self, known: &Self) -> Self {
        self.shaders
            .retain(|hash, _| !known.shaders.contains_key(hash));
        self.functions
            .retain(|module, functions| known.functions.get(module) != Some(functions));
        self.inlined
            .retain(|module, inlined| known.inlined.get(module) != Some(inlined));
        self
    }

    /// What is known already stays.
    pub fn add(&mut self, more: Self) {
        for (hash, origin) in more.shaders {
            self.shaders.entry(hash).or_insert(origin);
        }
        add_missing(&mut self.functions, more.functions);
        add_missing(&mut self.inlined, more.inlined);
    }
}

fn add_missing<T>(
    known: &mut BTreeMap<u32, BTreeMap<u64, T>>,
    more: BTreeMap<u32, BTreeMap<u64, T>>,
) {
    for (module, by_offset) in more {
        let known = known.entry(module).or_default();
        for (offset, value) in by_offset {
            known.entry(offset).or_insert(value);
        }
    }
}
