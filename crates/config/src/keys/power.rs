//! The settings of power saving that take more than one value to read.

use drover_model::config::Config;
use drover_model::{BadValue, Text, hostlist};

use super::feature::POWER;
use crate::finding::{Note, Standing};

/// `n[1-4]:2` asks for any two of those nodes to stay on. All of them do.
pub fn kept_nodes(text: &str) -> Result<Vec<Text>, BadValue> {
    let mut parts = text.split(':');
    let first = parts.next().unwrap_or("");
    let rest = parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit()));
    Ok(hostlist::expand(&std::iter::once(first).chain(rest).collect::<String>())?.into_iter().map(Text::from).collect())
}

/// For a config whose node sets are known. A setting that is not supported may be what keeps some node on, so with
/// any of them, no node is switched off for being idle.
pub fn settle(config: &mut Config, notes: &[Note]) {
    let power = &mut config.power;
    let sets = config.node_sets.iter().filter(|set| power.kept_nodes.contains(&set.name));
    let members: Vec<_> =
        sets.flat_map(|set| hostlist::expand(&set.nodes).unwrap_or_default()).map(Text::from).collect();
    power.kept_nodes.extend(members);
    power.kept_nodes.sort();
    if notes.iter().any(|note| note.standing == Standing::NotYet(POWER)) {
        power.idle_time = None;
    }
}
