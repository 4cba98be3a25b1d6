//! The pictures that `tickline export --pictures` writes.

use super::Bench;
use std::collections::BTreeMap;
use std::fs;
use std::io::Cursor;

#[derive(PartialEq)]
pub struct Image {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<[u8; 3]>,
}

impl Image {
    /// Returns them by the names of their files, which are in the order of the frame.
    pub fn export(bench: &Bench, capture: &str) -> BTreeMap<String, Self> {
        let folder = format!("{capture}.pictures");
        bench
            .run(&format!("tickline export {capture} --pictures {folder}"))
            .succeeded();
        let read = |entry: std::io::Result<fs::DirEntry>| {
            let entry = entry.unwrap();
            (
                entry.file_name().into_string().unwrap(),
                Self::decode(fs::read(entry.path()).unwrap()),
            )
        };
        fs::read_dir(bench.path(&folder))
            .unwrap()
            .map(read)
            .collect()
    }

    pub fn decode(file: Vec<u8>) -> Self {
        let mut reader = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let info = reader.next_frame(&mut bytes).unwrap();
        let pixels = bytes
            .chunks_exact(info.color_type.samples())
            .map(|it| [it[0], it[1], it[2]]);
        Self {
            width: info.width as usize,
            height: info.height as usize,
            pixels: pixels.collect(),
        }
    }

    pub fn colours(&self) -> usize {
        std::collections::BTreeSet::from_iter(&self.pixels).len()
    }
}
