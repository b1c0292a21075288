//! Reads `--gpu-bind` and `--tres-bind`, which reach a step as `SLURM_TRES_BIND`.

use drover_commands::values::count;
use drover_model::{BadValue, IndexSet};
use drover_tree::gpu_binding::GpuBinding;

use crate::options::Settings;

/// More entries than any node has tasks.
const MOST_REPEATS: u32 = 4096;

pub fn binding(settings: &Settings) -> Result<Option<GpuBinding>, BadValue> {
    let mut bindings = settings.variables.get("SLURM_TRES_BIND").into_iter().flat_map(|list| list.split('+'));
    match bindings.find_map(|binding| binding.strip_prefix("gres/gpu:")) {
        Some(kind) => parse(kind.trim_start_matches("verbose").trim_start_matches(',')),
        None => Ok(settings.shape.tasks_per_gpu.map(GpuBinding::Single)),
    }
}

fn parse(kind: &str) -> Result<Option<GpuBinding>, BadValue> {
    let bad = || BadValue::new(kind, "bind GPUs by none, closest, per_task:N, single:N, map_gpu:LIST or mask_gpu:LIST");
    let hexadecimal = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).map_err(|_| bad());
    let one = |text: &str| {
        let number = if text.starts_with("0x") { hexadecimal(text)?.try_into().ok() } else { text.parse::<u32>().ok() };
        number.map(IndexSet::from).ok_or_else(bad)
    };
    let mask = |text: &str| hexadecimal(text).map(|mask| (0..u64::BITS).filter(|bit| mask >> bit & 1 == 1).collect());
    Ok(match kind.split_once(':').unwrap_or((kind, "")) {
        ("" | "none", _) => None,
        ("closest", "") => Some(GpuBinding::Closest),
        ("per_task", number) => Some(GpuBinding::PerTask(count(number)?)),
        ("single", number) => Some(GpuBinding::Single(count(number)?)),
        ("map" | "map_gpu", list) => Some(listed(list, one)?),
        ("mask" | "mask_gpu", list) => Some(listed(list, mask)?),
        _ => return Err(bad()),
    })
}

fn listed(list: &str, read: impl Fn(&str) -> Result<IndexSet, BadValue>) -> Result<GpuBinding, BadValue> {
    let mut entries = Vec::new();
    for entry in list.split(',') {
        let (devices, times) = entry.split_once('*').unwrap_or((entry, "1"));
        entries.extend(std::iter::repeat_n(read(devices)?, count(times)?.min(MOST_REPEATS) as usize));
    }
    Ok(GpuBinding::Listed(entries))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_and_masks_repeat() {
        assert_eq!(parse("map_gpu:1*2,0x0"), Ok(Some(GpuBinding::Listed(vec![1.into(), 1.into(), 0.into()]))));
        assert_eq!(parse("mask_gpu:0x6"), Ok(Some(GpuBinding::Listed(vec![(1..=2).into()]))));
        assert_eq!(parse("map:1,0"), parse("map_gpu:1,0"));
        assert!(parse("map_gpu:").is_err());
    }
}
