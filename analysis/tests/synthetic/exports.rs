use tickline_analysis::export::{self, FileKind};
use tickline_capture::read::read_all;
use tickline_capture::timeline::json::{JsonFormat, trailer};
use tickline_capture::timeline::{Sieve, Timeline};
use tickline_synthetic::Game;

/// It has more spans than one round of pieces, and several batches in a piece.
const GAME: Game = Game {
    frames: 110,
    draws: 300,
    pipelines: 14,
    draw_lists: 3,
    seed: 2,
};

#[test]
fn json_from_all_cores_is_that_from_one() {
    let capture = GAME.capture();
    for sieve in [0, 50_000].map(Sieve::new) {
        let mut exported = Vec::new();
        let mut export =
            export::start(FileKind::Json, "", None, sieve, Box::new(&mut exported)).unwrap();
        let mut timeline = Timeline::sieved(JsonFormat::default(), sieve);
        let (context, ending) = read_all(&capture[..], |context, event| {
            export.add(context, event).unwrap();
            timeline.add(context, event);
        })
        .unwrap();
        let left_out = export.finish(&context, &ending).unwrap().spans;
        let mut expected = timeline.format.text;
        expected.extend(trailer(&context, &ending, &timeline.sieve).bytes());
        assert!(exported == expected);

        let text = String::from_utf8(exported).unwrap();
        assert_eq!(left_out == 0, sieve.keeps_all());
        assert_eq!(
            text.matches(r#""cat":"gpu."#).count() as u64 + left_out,
            GAME.spans()
        );
    }
}
