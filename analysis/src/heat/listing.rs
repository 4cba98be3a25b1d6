//! The text of a shader, and the row of it that each operation belongs to.

use std::collections::HashMap;
use tickline_capture::model::Shader;
use tickline_spirv::Contents;

pub struct Listing {
    pub stage: String,
    /// It is the module's own source, and not decompiled.
    pub is_source: bool,
    pub files: Vec<String>,
    pub rows: Vec<Row>,
}

pub struct Row {
    /// This is an index into the files.
    pub file: usize,
    pub line: u32,
    /// It is empty where the module names its lines and lacks their text.
    pub text: String,
}

/// Where an operation is in a listing.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub row: usize,
    /// The row is sure to run whenever the operation does. Otherwise it only takes the operation's work.
    pub is_certain: bool,
}

/// This has an entry for each operation of each block.
pub(super) type Places = Vec<Vec<Option<Place>>>;

/// Returns the number in a `#line` directive, and the file if it names one.
fn line_directive(text: &str) -> Option<(u32, Option<&str>)> {
    let rest = text
        .trim_start()
        .strip_prefix('#')?
        .trim_start()
        .strip_prefix("line")?;
    Some((
        rest.split_whitespace().next()?.parse().ok()?,
        rest.split('"').nth(1),
    ))
}

impl Listing {
    pub(super) fn of(
        shader: &Shader,
        code: &[u8],
        contents: &Contents,
        decompile: impl FnOnce(&[u8]) -> Option<String>,
    ) -> Option<(Self, Places)> {
        let operations = || contents.blocks.iter().flat_map(|it| &it.operations);
        // A few lines, as from a library that was linked in, would leave most of the work without one.
        let is_source =
            2 * operations().filter(|it| it.line.is_some()).count() > operations().count();
        let mut listing = Self {
            stage: shader.stage.clone(),
            is_source,
            files: Vec::new(),
            rows: Vec::new(),
        };
        let mut places = match is_source {
            true => listing.add_source(shader, code, contents),
            false => listing.add_decompiled(
                &decompile(&tickline_spirv::with_numbered_operations(code)?)?,
                contents,
            ),
        };
        fill_gaps(&mut places, contents, &listing);
        Some((listing, places))
    }

    fn file(&mut self, path: &str) -> usize {
        self.files
            .iter()
            .position(|it| it == path)
            .unwrap_or_else(|| {
                self.files.push(path.into());
                self.files.len() - 1
            })
    }

    fn add_source(&mut self, shader: &Shader, code: &[u8], contents: &Contents) -> Places {
        for source in tickline_spirv::embedded_sources(code, shader.entry_point.as_bytes()) {
            let mut file = self.file(&source.path);
            let mut line: u32 = 1;
            // glslang puts its options ahead of the text, and then starts the lines again.
            for text in source
                .text
                .lines()
                .skip_while(|it| it.starts_with("// OpModuleProcessed"))
            {
                match line_directive(text) {
                    Some((next, path)) => {
                        (file, line) = (path.map_or(file, |it| self.file(it)), next)
                    }
                    None => {
                        self.rows.push(Row {
                            file,
                            line,
                            text: text.into(),
                        });
                        line = line.saturating_add(1);
                    }
                }
            }
        }
        let files = Vec::from_iter(contents.files.iter().map(|it| self.file(it)));
        let mut rows: HashMap<_, _> = self
            .rows
            .iter()
            .enumerate()
            .map(|(at, it)| ((it.file, it.line), at))
            .collect();
        let mut lines = Vec::from_iter(
            contents
                .blocks
                .iter()
                .flat_map(|it| &it.operations)
                .filter_map(|it| it.line),
        );
        lines.sort_unstable();
        for (file, line) in lines {
            rows.entry((files[file], line)).or_insert_with(|| {
                self.rows.push(Row {
                    file: files[file],
                    line,
                    text: String::new(),
                });
                self.rows.len() - 1
            });
        }
        let place = |it: &tickline_spirv::Operation| {
            it.line.map(|(file, line)| Place {
                row: rows[&(files[file], line)],
                is_certain: !it.is_plain_jump,
            })
        };
        contents
            .blocks
            .iter()
            .map(|block| block.operations.iter().map(place).collect())
            .collect()
    }

    /// The decompiler prints a directive for each operation as it gets to it, so an operation belongs to
    /// the next statement. That statement is in the block of the last directive before it.
    fn add_decompiled(&mut self, glsl: &str, contents: &Contents) -> Places {
        let file = self.file("");
        let mut by_number = HashMap::new();
        let mut waiting = Vec::new();
        for text in glsl
            .lines()
            .filter(|it| !it.contains("GL_GOOGLE_cpp_style_line_directive"))
        {
            if let Some((number, _)) = line_directive(text) {
                waiting.push(number);
                continue;
            }
            let row = self.rows.len();
            self.rows.push(Row {
                file,
                line: row as u32 + 1,
                text: text.into(),
            });
            let is_statement = !matches!(text.trim(), "" | "{" | "}" | "else");
            let last = waiting.last().copied();
            for number in waiting.drain(..).filter(|_| is_statement) {
                by_number.entry(number).or_insert(Place {
                    row,
                    is_certain: Some(number) == last,
                });
            }
        }
        let of_block = |block: &tickline_spirv::BlockContents| {
            let mut places = Vec::from_iter(
                block
                    .operations
                    .iter()
                    .map(|it| by_number.get(&it.number).copied()),
            );
            // One with no statement of its own has become a part of the expression that uses it.
            for (at, operation) in block.operations.iter().enumerate().rev() {
                if let Some(user) = operation.first_user.and_then(|it| places[it])
                    && places[at].is_none_or(|it| !it.is_certain)
                {
                    places[at] = Some(Place {
                        is_certain: false,
                        ..user
                    });
                }
            }
            places
        };
        contents.blocks.iter().map(of_block).collect()
    }

    /// Whether the row begins a loop, going by its words.
    pub(super) fn begins_loop(&self, row: usize) -> bool {
        let first_word = self.rows[row]
            .text
            .trim_start()
            .split(|it: char| !it.is_alphanumeric())
            .next();
        matches!(first_word, Some("for" | "while" | "do"))
    }

    /// Returns the row that names the loop with that header.
    pub(super) fn row_of_loop(
        &self,
        header: usize,
        contents: &Contents,
        places: &Places,
    ) -> Option<usize> {
        /// A decompiler may declare the loop's variables first.
        const MOST_ROWS_BETWEEN: usize = 64;
        let rows_of = |block: usize| places[block].iter().flatten().map(|it| it.row);
        let before = contents.blocks[header]
            .predecessors
            .first()
            .and_then(|&block| rows_of(block).next_back());
        if !self.is_source {
            return (before?..self.rows.len())
                .take(MOST_ROWS_BETWEEN)
                .find(|&row| self.begins_loop(row))
                .or(before);
        }
        let test = contents.blocks[header]
            .successors
            .iter()
            .flat_map(|&block| rows_of(block));
        let candidates = Vec::from_iter(rows_of(header).chain(test).chain(before));
        candidates
            .iter()
            .copied()
            .find(|&row| self.begins_loop(row))
            .or(candidates.first().copied())
    }
}

/// No work may go missing. An operation without a row goes with its neighbour in its block, or else with
/// the loop whose test or step it is, or else with the code before it.
fn fill_gaps(places: &mut Places, contents: &Contents, listing: &Listing) {
    let mut latest_row = None;
    let mut loop_rows = HashMap::new();
    for (at, block) in contents.blocks.iter().enumerate() {
        if block.is_loop_header {
            loop_rows.extend(
                listing
                    .row_of_loop(at, contents, places)
                    .map(|row| (at, row)),
            );
        }
        let headers = [at]
            .into_iter()
            .chain(block.successors.iter().chain(&block.predecessors).copied());
        let of_loop = headers.filter_map(|it| loop_rows.get(&it).copied()).next();
        let own = places[at].iter().flatten().next().map(|it| it.row);
        let mut row = own.or(of_loop).or(latest_row);
        for place in &mut places[at] {
            row = place.map(|it| it.row).or(row);
            *place = place.or(row.map(|row| Place {
                row,
                is_certain: own.is_none() && of_loop.is_some(),
            }));
        }
        latest_row = row;
    }
}
