//! A story as JSON.

use drover_wire::story::{Story, Word};
use serde_json::{Value, json};

use super::files::Seen;
use super::{spell, spell_word};
use crate::dates::TimeFormat;

pub fn of(story: &Story, files: &[Seen]) -> Value {
    let times = TimeFormat::Standard;
    let mut json = json!({ "verdict": spell(&story.verdict, &times) });
    for (name, figure) in &story.figures {
        json[&**name] = match figure {
            Word::Number(number) => json!(number),
            Word::Time(at) => json!(at.seconds()),
            other => json!(spell_word(other, &times)),
        };
    }
    let file = |seen: &Seen| {
        let Seen { label, path, bytes, remark, last_lines } = seen;
        let (stream, path) = (label.to_lowercase(), path.to_string());
        json!({ "stream": stream, "path": path, "bytes": bytes, "remark": remark, "last_lines": last_lines })
    };
    json["timeline"] =
        story.timeline.iter().map(|(at, what)| json!({ "at": at.seconds(), "text": spell(what, &times) })).collect();
    json["evidence"] =
        story.evidence.iter().map(|(label, what)| json!({ "label": **label, "text": spell(what, &times) })).collect();
    json["files"] = files.iter().map(file).collect();
    json["advice"] = story.advice.iter().map(|advice| spell(advice, &times)).collect();
    json
}
