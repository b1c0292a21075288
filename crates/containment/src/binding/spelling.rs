//! A binding in Slurm's words: the tasks' `SLURM_*_BIND` variables, and the lines of `verbose`.

use drover_model::IndexSet;
use drover_model::binding::{CpuTarget, Listed, MemoryTarget};
use itertools::Itertools;

use super::{Bound, Seat, mask_words};

pub struct Spelling {
    variable: &'static str,
    /// How a line of `verbose` starts.
    label: String,
    kind: String,
    list: String,
    prefer: bool,
    set_of: fn(&Seat) -> Option<&IndexSet>,
}

pub fn of_cpus(target: Option<&CpuTarget>, bound: &Bound) -> Spelling {
    let (label, (kind, list)) = match target {
        Some(CpuTarget::Nothing) => ("NONE", plain("none")),
        Some(CpuTarget::DomainByRank) => ("LDRANK", plain("rank_ldom")),
        Some(CpuTarget::Cpus(list)) => (if list.masks { "MASK" } else { "MAP " }, listed(list, "cpu")),
        Some(CpuTarget::Domains(list)) => (if list.masks { "LDMASK" } else { "LDMAP " }, listed(list, "ldom")),
        Some(CpuTarget::Whole(_)) | None => {
            ("MASK", ("mask_cpu:".to_owned(), bound.tasks.iter().map(|seat| mask(&seat.cpus)).join(",")))
        }
    };
    let label = format!("cpu-bind={label}");
    Spelling { variable: "SLURM_CPU_BIND", label, kind, list, prefer: false, set_of: |seat| Some(&seat.cpus) }
}

pub fn of_memory(target: &MemoryTarget, prefer: bool) -> Spelling {
    let (label, (kind, list)) = match target {
        MemoryTarget::Nothing => ("NONE", plain("none")),
        MemoryTarget::Local => ("LOC", plain("local")),
        MemoryTarget::ByRank => ("RANK", plain("rank")),
        MemoryTarget::Domains(list) => (if list.masks { "MASK" } else { "MAP" }, listed(list, "mem")),
    };
    let label = format!("mem-bind{}{label}", if prefer { " PREFER " } else { "=" });
    let set_of: fn(&Seat) -> Option<&IndexSet> = |seat| seat.memory.as_ref().map(|(_, domains)| domains);
    Spelling { variable: "SLURM_MEM_BIND", label, kind, list, prefer, set_of }
}

fn plain(kind: &str) -> (String, String) {
    (kind.to_owned(), String::new())
}

fn listed(list: &Listed, of: &str) -> (String, String) {
    (format!("{}_{of}:", if list.masks { "mask" } else { "map" }), list.text.to_string())
}

impl Spelling {
    pub fn publish(self, verbose: bool, node: &str, ranks: &[u32], bound: &mut Bound) {
        let Spelling { variable, label, kind, list, prefer, set_of } = self;
        let (voice, preference) = (if verbose { "verbose" } else { "quiet" }, if prefer { "prefer," } else { "" });
        bound.variables.extend([
            format!("{variable}={voice},{preference}{kind}{list}"),
            format!("{variable}_LIST={list}"),
            format!("{variable}_TYPE={kind}"),
            format!("{variable}_VERBOSE={voice}"),
        ]);
        bound.variables.extend(prefer.then(|| format!("{variable}_PREFER=prefer")));
        for (place, (seat, rank)) in bound.tasks.iter_mut().zip(ranks).enumerate().filter(|_| verbose) {
            let mask = mask(set_of(seat).unwrap_or(&IndexSet::default()));
            let done = if kind == "none" { "" } else { " set" };
            let halves = [format!("{label} - {node}, task {rank:2} {place:2} ["), format!("]: mask {mask}{done}\n")];
            seat.announcements.push(halves);
        }
    }
}

pub fn mask(set: &IndexSet) -> String {
    let mut words = mask_words(set).into_iter().rev();
    let first = words.next().unwrap_or(0);
    format!("{first:#x}{:016x}", words.format(""))
}
