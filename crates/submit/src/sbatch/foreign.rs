//! Translates the directives of PBS and LSF into `sbatch`'s options.

use std::ffi::OsString;

/// Long options, each with its value after `=`.
type Options = Vec<String>;

/// What a foreign option becomes.
enum Becomes {
    /// This option, with the same value.
    Same(&'static str),
    /// These options. The foreign one takes no value.
    Flag(&'static [&'static str]),
    /// The options that the function makes of the value. It adds the parts that it has none for to its second argument.
    Made(fn(&str, &mut Vec<String>) -> Options),
}
use Becomes::{Flag, Made, Same};

pub struct Dialect {
    mark: &'static str,
    options: &'static [(&'static str, Becomes)],
}

static DIALECTS: [Dialect; 2] = [Dialect { mark: "#PBS", options: PBS }, Dialect { mark: "#BSUB", options: LSF }];

const PBS: &[(&str, Becomes)] = &[
    ("-a", Made(|time, _| vec![format!("begin={}", pbs_time(time))])),
    ("-A", Same("account")),
    ("-d", Same("chdir")),
    ("-e", Same("error")),
    ("-h", Flag(&["hold"])),
    ("-J", Same("array")),
    // Errors join the output unless they are given a file.
    ("-j", Made(|_, _| Vec::new())),
    ("-l", Made(pbs_resources)),
    ("-M", Same("mail-user")),
    ("-m", Made(pbs_mail)),
    ("-N", Same("job-name")),
    ("-o", Same("output")),
    ("-p", Same("nice")),
    ("-q", Same("partition")),
    ("-t", Same("array")),
    ("-V", Flag(&[])),
    ("-v", Made(|list, _| vec![format!("export=ALL,{list}")])),
    ("-W", Made(pbs_attribute)),
];

const LSF: &[(&str, Becomes)] = &[
    ("-cwd", Same("chdir")),
    ("-e", Same("error")),
    ("-J", Same("job-name")),
    ("-M", Made(|kilobytes, _| vec![format!("mem-per-cpu={}", with_unit(kilobytes, "K"))])),
    ("-m", Made(|hosts, _| vec![format!("nodelist={}", hosts.replace(' ', ","))])),
    ("-n", Made(|range, _| range.rsplit(',').take(1).map(|most| format!("ntasks={most}")).collect())),
    ("-o", Same("output")),
    ("-q", Same("partition")),
    ("-W", Made(|time, _| vec![format!("time={time}{}", if time.matches(':').count() == 1 { ":00" } else { "" })])),
    ("-x", Flag(&["exclusive"])),
];

/// The resources of `#PBS -l` that one option stands for.
const PBS_RESOURCES: [(&str, &str); 14] = [
    ("cput", "time"),
    ("file", "tmp"),
    ("gpus", "gpus-per-node"),
    ("mem", "mem"),
    ("mpiprocs", "ntasks-per-node"),
    ("mppwidth", "ntasks"),
    ("naccelerators", "gpus-per-node"),
    ("ncpus", "mincpus"),
    ("ngpus", "gpus-per-node"),
    ("nice", "nice"),
    ("pmem", "mem-per-cpu"),
    ("procs", "ntasks"),
    ("select", "nodes"),
    ("walltime", "time"),
];

impl Dialect {
    /// The dialect of a directive, and what follows its mark.
    pub fn of(line: &[u8]) -> Option<(&'static Dialect, &[u8])> {
        DIALECTS.iter().find_map(|dialect| Some((dialect, line.strip_prefix(dialect.mark.as_bytes())?)))
    }

    /// What has no counterpart goes to `unknown`.
    pub fn translate(&self, words: &[OsString], unknown: &mut Vec<String>) -> Vec<OsString> {
        let mut options = Options::new();
        let mut words = words.iter().map(|word| word.to_string_lossy()).peekable();
        while let Some(word) = words.next() {
            let row = self.options.iter().find_map(|(name, becomes)| Some((becomes, word.strip_prefix(name)?)));
            let mut value = |glued: &str| match glued {
                "" => words.next().unwrap_or_default().into_owned(),
                _ => glued.to_owned(),
            };
            match row {
                Some((Flag(flags), "")) => options.extend(flags.iter().map(|flag| flag.to_string())),
                Some((Same(long), glued)) => options.push(format!("{long}={}", value(glued))),
                Some((Made(make), glued)) => options.extend(make(&value(glued), unknown)),
                _ => {
                    words.next_if(|next| !next.starts_with('-'));
                    unknown.push(word.into_owned());
                }
            }
        }
        options.iter().map(|option| format!("--{option}").into()).collect()
    }
}

fn with_unit(size: &str, unit: &str) -> String {
    format!("{size}{}", if size.ends_with(char::is_alphabetic) { "" } else { unit })
}

/// PBS writes `[[[CC]YY]MMDD]hhmm[.SS]`, whose digits `--begin` would take for a day.
fn pbs_time(text: &str) -> String {
    let (digits, seconds) = text.split_once('.').unwrap_or((text, "00"));
    if digits.len() < 4 || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return text.to_owned();
    }
    let (day, clock) = digits.split_at(digits.len() - 4);
    let (year, day) = day.split_at(day.len().saturating_sub(4));
    format!("{day}{} {}:{}:{seconds}", &year[year.len().saturating_sub(2)..], &clock[..2], &clock[2..])
}

fn pbs_mail(letters: &str, _: &mut Vec<String>) -> Options {
    let events = [('a', "FAIL"), ('b', "BEGIN"), ('e', "END"), ('n', "NONE")];
    let events: Vec<_> = events.iter().filter(|(letter, _)| letters.contains(*letter)).map(|row| row.1).collect();
    vec![format!("mail-type={}", events.join(","))]
}

fn pbs_attribute(attribute: &str, unknown: &mut Vec<String>) -> Options {
    let dependency = attribute.strip_prefix("depend=").map(|list| format!("dependency={list}"));
    unknown.extend(dependency.is_none().then(|| attribute.to_owned()));
    dependency.into_iter().collect()
}

fn pbs_resources(list: &str, unknown: &mut Vec<String>) -> Options {
    let mut options = Options::new();
    for resource in list.split(',') {
        if let Some(nodes) = resource.strip_prefix("nodes=") {
            options.extend(pbs_nodes(nodes, unknown));
            continue;
        }
        let is_chunk = resource.starts_with("select=");
        let parts = resource.split(|letter| is_chunk && letter == ':');
        options.extend(parts.filter_map(|part| pbs_resource(part, unknown)));
    }
    let count = |long| options.iter().find_map(|option| option.strip_prefix(long)?.parse::<u32>().ok());
    if let (Some(cpus), Some(tasks @ 1..)) = (count("mincpus="), count("ntasks-per-node="))
        && cpus > tasks
        && cpus.is_multiple_of(tasks)
    {
        options.push(format!("cpus-per-task={}", cpus / tasks));
    }
    options
}

fn pbs_resource(resource: &str, unknown: &mut Vec<String>) -> Option<String> {
    let (name, value) = resource.split_once('=').unwrap_or((resource, ""));
    let row = PBS_RESOURCES.iter().find(|row| row.0 == name);
    unknown.extend(row.is_none().then(|| resource.to_owned()));
    row.map(|(_, long)| format!("{long}={value}"))
}

/// `2:ppn=4+n7:ppn=2`: groups of nodes, each a count or a name.
fn pbs_nodes(groups: &str, unknown: &mut Vec<String>) -> Options {
    let (mut nodes, mut tasks, mut hosts, mut options) = (0u32, 0u32, Vec::new(), Options::new());
    for group in groups.split('+') {
        let mut parts = group.split(':');
        let first = parts.next().unwrap_or(group);
        let count = first.parse::<u32>().inspect_err(|_| hosts.push(first)).unwrap_or(1);
        let mut per_node = 1;
        for part in parts {
            match part.strip_prefix("ppn=").and_then(|tasks| tasks.parse().ok()) {
                Some(tasks) => per_node = tasks,
                None => options.extend(pbs_resource(part, unknown)),
            }
        }
        nodes = nodes.saturating_add(count);
        tasks = tasks.saturating_add(count.saturating_mul(per_node));
    }
    options.push(format!("nodes={nodes}"));
    options.extend(groups.contains("ppn=").then(|| format!("ntasks={tasks}")));
    options.extend((!hosts.is_empty()).then(|| format!("nodelist={}", hosts.join(","))));
    options
}
