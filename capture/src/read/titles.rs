//! Gives each pipeline the best name that can be found for it, and tells equal ones apart.

use crate::model::{Names, Pipeline, Shader, formats_in_words, short_id};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A ray-tracing pipeline may have thousands of shaders.
const MOST_SHADERS_NAMED: usize = 3;
const MOST_CONSTANTS_NAMED: usize = 3;
const USUAL_ENTRY_POINT: &str = "main";

/// Where a title comes from, with the best first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TitleSource {
    /// The debug name of the pipeline, or of its shader objects.
    Name,
    ModuleName,
    /// The source file that the SPIR-V names.
    Source,
    EntryPoint,
    /// The array or the `.spv` file in which the code was found.
    Symbol,
    /// The label that it always runs under.
    Label,
    #[default]
    Description,
}

/// The forms of one pipeline's title, from the plainest to the one that no other can have.
#[derive(Clone, Serialize, Deserialize)]
pub struct Title {
    pub source: TitleSource,
    /// Each comes with its position among the owners.
    shareable: Vec<(String, usize)>,
    with_id: String,
}

/// Knows which titles more than one pipeline would have.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Titles {
    positions: FxHashMap<String, usize>,
    /// The id of each title's only pipeline, or `None` if there are several.
    owners: Vec<Option<String>>,
}

impl Titles {
    pub fn add(&mut self, pipeline: &Pipeline, names: &Names, label: Option<&str>) -> Title {
        let (plain, source) = match (own_title(pipeline, names), label) {
            (Some(title), _) => title,
            (None, Some(label)) => (label.into(), TitleSource::Label),
            (None, None) => (
                description(pipeline) + &named_constants(pipeline),
                TitleSource::Description,
            ),
        };
        let entry_points = joined(pipeline.shaders.iter().filter_map(own_entry_point));
        let with_entry_points = entry_points
            .filter(|_| source != TitleSource::EntryPoint)
            .map(|entry_points| format!("{plain} ({entry_points})"));
        let with_id = format!("{plain} ({})", short_id(&pipeline.id));
        let shareable = std::iter::once(plain).chain(with_entry_points).map(|form| {
            let position = *self.positions.entry(form.clone()).or_insert_with(|| {
                self.owners.push(Some(pipeline.id.clone()));
                self.owners.len() - 1
            });
            self.owners[position].take_if(|owner| *owner != pipeline.id);
            (form, position)
        });
        Title {
            source,
            shareable: shareable.collect(),
            with_id,
        }
    }

    pub fn unique<'a>(&self, title: &'a Title) -> &'a str {
        let mut forms = title.shareable.iter();
        let form = forms.find(|&&(_, position)| self.owners[position].is_some());
        form.map_or(&title.with_id, |(form, _)| form)
    }
}

/// Returns `None` for a shader of which nothing but its stage is known.
pub fn shader_title<'a>(shader: &'a Shader, names: &'a Names) -> Option<(&'a str, TitleSource)> {
    let origin = names.shaders.get(&shader.hash);
    let candidates = [
        (shader.name.as_deref(), TitleSource::ModuleName),
        (shader.source.as_deref(), TitleSource::Source),
        (own_entry_point(shader), TitleSource::EntryPoint),
        (origin.map(|origin| origin.name()), TitleSource::Symbol),
    ];
    candidates
        .into_iter()
        .find_map(|(title, source)| Some((title?, source)))
}

/// `--anonymous` makes a hash of an entry point, and that would say less than a description.
fn own_entry_point(shader: &Shader) -> Option<&str> {
    Some(shader.entry_point.as_str())
        .filter(|name| !name.is_empty() && *name != USUAL_ENTRY_POINT && !name.starts_with('#'))
}

fn own_title(pipeline: &Pipeline, names: &Names) -> Option<(String, TitleSource)> {
    if let Some(name) = &pipeline.name {
        return Some((name.clone(), TitleSource::Name));
    }
    let titled = || {
        let shaders = pipeline.shaders.iter();
        shaders.filter_map(|shader| shader_title(shader, names))
    };
    let best_source = titled().map(|(_, source)| source).min();
    joined(titled().map(|(title, _)| title)).zip(best_source)
}

/// Reads ", BLOCK=4, HAS_FOG=true". Stages often have the same constants.
fn named_constants(pipeline: &Pipeline) -> String {
    let mut named = Vec::new();
    for shader in &pipeline.shaders {
        for (id, value) in &shader.constants {
            let text = shader
                .constant_names
                .get(id)
                .map(|name| format!(", {name}={value}"));
            named.extend(text.filter(|text| !named.contains(text)));
        }
    }
    named.into_iter().take(MOST_CONSTANTS_NAMED).collect()
}

/// Stages often share a name, since one module or one file holds them all.
fn joined<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut shown = Vec::new();
    let mut has_more = false;
    for name in names {
        if !shown.contains(&name) {
            has_more = shown.len() == MOST_SHADERS_NAMED;
            if has_more {
                break;
            }
            shown.push(name);
        }
    }
    shown.extend(has_more.then_some("others"));
    (!shown.is_empty()).then(|| shown.join(" + "))
}

fn description(pipeline: &Pipeline) -> String {
    let stages = match &pipeline.stages[..] {
        [] => return short_id(&pipeline.id).into(),
        _ if pipeline.kind == "ray_tracing" => "ray tracing".into(),
        stages => stages.join("+"),
    };
    let targets = formats_in_words(pipeline.targets.iter().map(String::as_str));
    let blend = pipeline.state.get("blend").and_then(|blend| blend.as_str());
    let blends = blend.is_some_and(|blend| blend.contains('('));
    match (targets, pipeline.workgroup_size) {
        (Some(targets), _) if blends => format!("{stages} blended to {targets}"),
        (Some(targets), _) => format!("{stages} to {targets}"),
        (None, Some([x, y, z])) => format!("{stages} {x}x{y}x{z}"),
        (None, None) => stages,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ShaderOrigin;

    fn kernel(id: &str, change: impl Fn(&mut Shader)) -> Pipeline {
        let mut shader = Shader {
            entry_point: "main".into(),
            hash: id.into(),
            ..Shader::default()
        };
        change(&mut shader);
        Pipeline {
            id: id.into(),
            stages: vec!["compute".into()],
            workgroup_size: Some([64, 1, 1]),
            shaders: vec![shader],
            ..Pipeline::default()
        }
    }

    fn titles_of(pipelines: &[Pipeline], names: &Names) -> Vec<String> {
        let mut titles = Titles::default();
        let all = Vec::from_iter(pipelines.iter().map(|it| titles.add(it, names, None)));
        all.iter().map(|it| titles.unique(it).into()).collect()
    }

    #[test]
    fn each_source_of_a_title_gives_way_to_the_one_before() {
        let mut pipeline = kernel("1", |_| {});
        let mut names = Names::default();
        let mut seen = titles_of(&[pipeline.clone()], &names);
        let origin = ShaderOrigin {
            symbol: Some("array".into()),
            ..ShaderOrigin::default()
        };
        names.shaders.insert("1".into(), origin);
        let steps: [fn(&mut Pipeline); 5] = [
            |_| {},
            |it| it.shaders[0].entry_point = "entry".into(),
            |it| it.shaders[0].source = Some("a.comp".into()),
            |it| it.shaders[0].name = Some("module".into()),
            |it| it.name = Some("pipeline".into()),
        ];
        for step in steps {
            step(&mut pipeline);
            seen.extend(titles_of(&[pipeline.clone()], &names));
        }
        assert_eq!(
            seen,
            [
                "compute 64x1x1",
                "array",
                "entry",
                "a.comp",
                "module",
                "pipeline"
            ]
        );
    }

    #[test]
    fn a_label_comes_before_named_constants_and_after_any_name() {
        let with_constants = kernel("1", |shader| {
            shader.constants = [("0".into(), 4.into()), ("1".into(), 9.into())]
                .into_iter()
                .collect();
            shader.constant_names = [("1".into(), "BLOCK".into())].into();
        });
        let named = kernel("2", |shader| shader.entry_point = "blur".into());
        let title = |pipeline, label| {
            let title = Titles::default().add(pipeline, &Names::default(), label);
            (title.shareable[0].0.clone(), title.source)
        };
        assert_eq!(title(&with_constants, None).0, "compute 64x1x1, BLOCK=9");
        assert_eq!(
            title(&with_constants, Some("Fog")),
            ("Fog".into(), TitleSource::Label)
        );
        assert_eq!(title(&named, Some("Fog")).0, "blur");
    }

    #[test]
    fn a_description_has_the_targets_and_the_blending() {
        let describe = |targets: &[&str], blend: &str| {
            description(&Pipeline {
                stages: vec!["vertex".into(), "fragment".into()],
                targets: targets.iter().map(|&it| it.into()).collect(),
                state: [("blend".into(), blend.into())].into_iter().collect(),
                ..Pipeline::default()
            })
        };
        assert_eq!(
            describe(&["D16_UNORM"], "dynamic"),
            "vertex+fragment to depth"
        );
        assert_eq!(
            describe(&["R8_UNORM", "R8_UINT", "D32_SFLOAT"], "add(one, one)"),
            "vertex+fragment blended to R8_UNORM+1 more+depth"
        );
    }

    #[test]
    fn equal_titles_get_their_entry_points_or_else_their_ids() {
        let from_file = |id, entry_point: &'static str| {
            kernel(id, |shader| {
                shader.source = Some("a.hlsl".into());
                shader.entry_point = entry_point.into();
            })
        };
        let pipelines = [
            from_file("1111111111", "blur"),
            from_file("2222222222", "sum"),
            from_file("3333333333", "sum"),
            kernel("4444444444", |_| {}),
            kernel("4444444444", |_| {}),
        ];
        assert_eq!(
            titles_of(&pipelines, &Names::default()),
            [
                "a.hlsl (blur)",
                "a.hlsl (22222222)",
                "a.hlsl (33333333)",
                "compute 64x1x1",
                "compute 64x1x1"
            ]
        );
    }
}
