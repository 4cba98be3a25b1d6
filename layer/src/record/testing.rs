//! Plays a program's commands to a recorder, as the hooks would, on the fake driver.

use super::empty_queries::Site;
use super::{
    Action, ActionKind, Beginning, Family, PassStart, Recorder, Recording, SamplingRates, Sharing,
    StreakRecorder, Usage,
};
use crate::driver::fake::{self, Recorded};
use crate::pipelines::Binding;
use ash::vk::{self, ShaderStageFlags as Stages};
use std::sync::Arc;
use tickline_control::settings::Settings;

/// Its trials of empty queries are not due, so that only the commands' own queries are recorded.
pub fn family(change: impl FnOnce(&mut Settings)) -> Arc<Family> {
    let settings = Box::leak(Box::new(Settings::new()));
    change(settings);
    let family = fake::with_device(|adapter, enabled, calls| {
        Family::new(
            adapter,
            enabled,
            settings,
            calls,
            0,
            Sharing::OneQueue,
            Some(Arc::<SamplingRates>::default()),
        )
    });
    for site in [Site::BufferStart, Site::BeforeDispatch, Site::BeforeDraw] {
        family.empty_queries.take_due(site, 0);
    }
    Arc::new(family)
}

/// Records a command buffer from a script, whose words [`play`] lists. It starts with pipelines
/// bound.
pub fn record(
    family: &Arc<Family>,
    beginning: Beginning,
    script: impl IntoIterator<Item = &'static str>,
) -> Arc<Recording> {
    let mut recorder = StreakRecorder::default();
    // SAFETY: the fake driver never follows the handle, and `play` tells the recorder of every
    // command.
    recorder.begin(unsafe {
        Recorder::begin(
            vk::CommandBuffer::null(),
            family.clone(),
            beginning,
            &Usage::default(),
        )
    });
    recorder.bind_pipeline(
        vk::PipelineBindPoint::GRAPHICS,
        Binding::new(1, Stages::VERTEX),
    );
    recorder.bind_pipeline(
        vk::PipelineBindPoint::COMPUTE,
        Binding::new(2, Stages::COMPUTE),
    );
    for word in script {
        play(&mut recorder, word);
    }
    recorder.settled().unwrap().before_end();
    Arc::new(recorder.seal().unwrap().0)
}

fn play(streaks: &mut StreakRecorder, word: &'static str) {
    let down = || fake::record(Recorded::Programs(word));
    let kind = match word {
        "draw" => ActionKind::Draw,
        "dispatch" => ActionKind::Dispatch,
        "copy" => ActionKind::Transfer,
        "bind" | "bind_other" => {
            let binding = Binding::new(if word == "bind" { 1 } else { 3 }, Stages::VERTEX);
            streaks.bind_pipeline(vk::PipelineBindPoint::GRAPHICS, binding);
            return down();
        }
        _ => return play_scope(streaks.settled().unwrap(), word, down),
    };
    let action = Action::new(0, kind, [0; 3]);
    if !streaks.continue_streak(action, down) {
        let begun = streaks.begin_command(action);
        down();
        streaks.end_command(kind, begun);
    }
}

fn play_scope(recorder: &mut Recorder, word: &str, down: impl Fn()) {
    match word {
        "begin"
        | "begin_multiview"
        | "begin_for_secondaries"
        | "begin_suspending"
        | "resume"
        | "resume_suspending" => {
            let start = PassStart {
                classic: None,
                view_mask: if word.ends_with("multiview") {
                    0b111
                } else {
                    0
                },
                is_inline: !word.ends_with("secondaries"),
                resumes: word.starts_with("resume"),
                will_suspend: word.ends_with("suspending"),
            };
            recorder.before_pass(&start, |_| {});
            down();
            recorder.after_pass_began(start);
        }
        "end" => {
            recorder.before_pass_ends();
            down();
            recorder.after_pass_ended();
        }
        "label" => {
            recorder.begin_label(b"name");
            down();
        }
        "bind_shaders" => {
            recorder.bind_shaders([(Stages::VERTEX, 7)].into_iter());
            down();
        }
        "count" => {
            recorder.set_program_is_counting(true);
            down();
        }
        "stop_counting" => {
            down();
            recorder.set_program_is_counting(false);
        }
        "per_tile" => {
            recorder.before_per_tile();
            down();
        }
        "end_per_tile" => {
            down();
            recorder.after_per_tile();
        }
        _ => panic!("{word} is no command"),
    }
}
