//! The shaders that have been found in files, by the hashes that a capture has of them.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use tickline_capture::model::{Shader, ShaderOrigin};
use tickline_spirv::Fingerprint;

/// Two unrelated shaders may well have the same few instructions. So if their declarations differ,
/// it takes this much code to call them the same.
const FEWEST_TELLING_BYTES: usize = 256;

#[derive(Default)]
pub struct ShaderTable {
    by_functions: HashMap<u64, Vec<Found>>,
}

struct Found {
    fingerprint: Fingerprint,
    path: PathBuf,
    symbol: Option<String>,
    bytes: Range<usize>,
}

pub struct FoundCode {
    pub bytes: Vec<u8>,
    /// If not, the program changed a copy before it gave that to the driver.
    pub is_exact: bool,
}

impl ShaderTable {
    pub fn add(&mut self, path: &Path, symbol: Option<String>, offset: usize, code: &[u8]) {
        let fingerprint = Fingerprint::of(code);
        if let Some(functions) = fingerprint.functions {
            self.by_functions.entry(functions).or_default().push(Found {
                fingerprint,
                path: path.into(),
                symbol,
                bytes: offset..offset + code.len(),
            });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_functions.is_empty()
    }

    /// Returns those that match the most closely, in the order in which they were found.
    fn best_matches(&self, shader: &Shader) -> Vec<&Found> {
        let functions = parse(shader.functions_hash.as_deref());
        let candidates = functions.and_then(|functions| self.by_functions.get(&functions));
        let whole = parse(Some(&shader.hash));
        let declarations = parse(shader.declarations_hash.as_deref());
        let tests: [&dyn Fn(Fingerprint) -> bool; 3] = [
            &|found| Some(found.whole) == whole,
            &|found| Some(found.declarations) == declarations,
            &|found| found.function_bytes >= FEWEST_TELLING_BYTES,
        ];
        let mut matches = tests.into_iter().map(|test| {
            let all = candidates.into_iter().flatten();
            Vec::from_iter(all.filter(|found| test(found.fingerprint)))
        });
        matches.find(|found| !found.is_empty()).unwrap_or_default()
    }

    pub fn origin(&self, shader: &Shader) -> Option<ShaderOrigin> {
        let origin = |found: &Found| ShaderOrigin {
            file: crate::base_name(&found.path),
            symbol: found.symbol.clone(),
            others: 0,
        };
        let matches = Vec::from_iter(self.best_matches(shader).into_iter().map(origin));
        // A library is often there under several names, and then has the same symbols.
        let mut names = Vec::from_iter(matches.iter().map(ShaderOrigin::name));
        names.sort_unstable();
        names.dedup();
        Some(ShaderOrigin {
            others: names.len().saturating_sub(1) as u32,
            ..matches.first()?.clone()
        })
    }

    pub fn code(&self, shader: &Shader) -> Option<FoundCode> {
        let found = *self.best_matches(shader).first()?;
        Some(FoundCode {
            bytes: crate::map(&found.path)
                .ok()?
                .get(found.bytes.clone())?
                .into(),
            is_exact: Some(found.fingerprint.whole) == parse(Some(&shader.hash)),
        })
    }
}

fn parse(hash: Option<&str>) -> Option<u64> {
    u64::from_str_radix(hash?, 16).ok()
}
