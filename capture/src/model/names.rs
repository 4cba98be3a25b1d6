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
        self.shaders.is_empty() && self.functions.is_empty()
    }

    pub fn function_at(&self, address: Address) -> Option<&str> {
        let functions = self.functions.get(&address.module)?;
        let (_, function) = functions.range(..=address.offset).next_back()?;
        (address.offset < function.end).then_some(&function.name)
    }

    pub fn without(mut self, known: &Self) -> Self {
        self.shaders
            .retain(|hash, _| !known.shaders.contains_key(hash));
        self.functions
            .retain(|module, functions| known.functions.get(module) != Some(functions));
        self
    }

    /// What is known already stays.
    pub fn add(&mut self, more: Self) {
        for (hash, origin) in more.shaders {
            self.shaders.entry(hash).or_insert(origin);
        }
        for (module, functions) in more.functions {
            let known = self.functions.entry(module).or_default();
            for (start, function) in functions {
                known.entry(start).or_insert(function);
            }
        }
    }
}
