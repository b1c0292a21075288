//! The generic resources that a job wants, and how they add up on one node.

use drover_model::node::Gres;
use drover_model::shape::{GresRequest, Per, Shape};
use drover_model::{BadValue, Code, Refusal, Text};

use crate::kind::{Amount, Kind};
use crate::layout::Layout;

pub(crate) const GPU: &str = "gpu";
const MOST_ENTRIES: usize = 64;

/// Whether a resource is a part of a GPU, which is then not given out whole.
pub(crate) fn divides_gpus(name: &str) -> bool {
    matches!(name, "shard" | "mps")
}

#[derive(Clone, Debug)]
pub(crate) struct Want {
    pub name: Text,
    pub kind: Option<Text>,
    pub count: u64,
    pub rule: Rule,
}

/// What a want's count is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    Node,
    /// For every so many tasks.
    Tasks(u32),
    /// Dealt among the job's nodes, at least one to each.
    Job,
}

impl Want {
    pub fn accepts(&self, gres: &Gres) -> bool {
        gres.name == self.name && (self.kind.is_none() || gres.kind == self.kind)
    }

    /// How much of it a row holds.
    pub fn within(&self, kind: &Kind, row: &[Amount]) -> u64 {
        let entries = kind.gres().filter(|(_, gres)| self.accepts(gres));
        entries.map(|(column, _)| row[column].min(kind.most_for_one[column]).max(0) as u64).sum()
    }

    /// How much one node needs for its tasks and for what it was dealt of the job's total.
    pub fn on_node(&self, tasks: u32, dealt: u64) -> u64 {
        match self.rule {
            Rule::Node => self.count,
            Rule::Tasks(each) => self.count.saturating_mul(tasks.div_ceil(each).into()),
            Rule::Job => dealt,
        }
    }

    pub fn label(&self) -> String {
        self.kind.as_ref().map_or(self.name.to_string(), |kind| format!("{}:{kind}", self.name))
    }
}

/// A shape's generic resources, with the counts of tasks and nodes that they imply.
#[derive(Default)]
pub(crate) struct Wants {
    /// Those with a type come first, so that they are served first.
    pub list: Vec<Want>,
    pub tasks: Option<u32>,
    pub tasks_per_node: Option<u32>,
    pub nodes: Option<u32>,
}

impl Wants {
    pub fn new(layout: &Layout, shape: &Shape) -> Result<Wants, Refusal> {
        if shape.gres.len() > MOST_ENTRIES {
            return Err(Code::BadGres.because(format!("a job may name at most {MOST_ENTRIES} generic resources")));
        }
        let mut wants = Wants::default();
        let (totals, others): (Vec<_>, Vec<_>) =
            shape.gres.iter().filter(|asked| asked.count > 0).partition(|asked| asked.per == Per::Job);
        for asked in others.into_iter().chain(totals) {
            check_name(layout, asked)?;
            check_typing(shape, asked)?;
            wants.add(shape, asked)?;
        }
        if let Some((implied, asked)) = wants.tasks.zip(shape.tasks).filter(|(implied, asked)| implied != asked) {
            let why =
                format!("the amounts for the job and for each task make {implied} tasks, and --ntasks is {asked}");
            return Err(Code::BadGres.because(why));
        }
        if let Some(each) = shape.tasks_per_gpu {
            wants.tie_tasks_to_gpus(shape, each)?;
        }
        if wants.list.iter().any(|want| want.name == GPU) && wants.list.iter().any(|want| divides_gpus(&want.name)) {
            return Err(Code::BadGres.because("ask for whole GPUs or for parts of one, not for both"));
        }
        wants.list.sort_by_key(|want| want.kind.is_none());
        Ok(wants)
    }

    fn add(&mut self, shape: &Shape, asked: &GresRequest) -> Result<(), Refusal> {
        let (rule, count) = match asked.per {
            Per::Job => (Rule::Job, asked.count),
            Per::Node | Per::Socket => (Rule::Node, asked.on_node(shape, 1)),
            Per::Task => (Rule::Tasks(1), asked.count),
        };
        let Some(earlier) = self.list.iter_mut().find(|want| want.name == asked.name && want.kind == asked.kind) else {
            self.list.push(Want { name: asked.name.clone(), kind: asked.kind.clone(), count, rule });
            return Ok(());
        };
        let times = |of: u64, each: u64| {
            let why = || Code::BadGres.because(format!("{of} of {} is not a multiple of {each}", asked.name));
            u32::try_from(of / each.max(1)).ok().filter(|_| of.is_multiple_of(each)).ok_or_else(why)
        };
        match (earlier.rule, rule) {
            (Rule::Node, Rule::Job) => self.nodes = Some(times(count, earlier.count)?),
            (Rule::Tasks(_), Rule::Job) => self.tasks = Some(times(count, earlier.count)?),
            (Rule::Node, Rule::Tasks(_)) => self.tasks_per_node = Some(times(earlier.count, count)?),
            (Rule::Tasks(_), Rule::Node) => {
                self.tasks_per_node = Some(times(count, earlier.count)?);
                (earlier.rule, earlier.count) = (rule, count);
            }
            _ => earlier.count = earlier.count.max(count),
        }
        Ok(())
    }

    fn tie_tasks_to_gpus(&mut self, shape: &Shape, each: u32) -> Result<(), Refusal> {
        let tasks_for = |gpus: u64| Some(u32::try_from(gpus).unwrap_or(u32::MAX).saturating_mul(each));
        let rule = Rule::Tasks(each);
        match self.list.iter_mut().find(|want| want.name == GPU) {
            Some(want) if want.rule == Rule::Node => self.tasks_per_node = tasks_for(want.count),
            Some(want) if want.rule == Rule::Job => {
                self.tasks = tasks_for(want.count);
                (want.count, want.rule) = (1, rule);
            }
            None if shape.tasks.is_some() => self.list.push(Want { name: GPU.into(), kind: None, count: 1, rule }),
            _ => return Err(Code::BadGres.because("--ntasks-per-gpu goes with --ntasks, --gpus or --gpus-per-node")),
        }
        Ok(())
    }
}

/// Two options that count one resource would add up, and not describe the same devices, if only one had a type.
fn check_typing(shape: &Shape, asked: &GresRequest) -> Result<(), Refusal> {
    let clashes = |other: &GresRequest| {
        other.name == asked.name && other.per != asked.per && other.kind.is_none() && other.count > 0
    };
    if asked.kind.is_some() && shape.gres.iter().any(clashes) {
        let why = format!("{} is asked for with and without type; name the type in each option", asked.name);
        return Err(Code::BadGres.because(why));
    }
    Ok(())
}

fn check_name(layout: &Layout, asked: &GresRequest) -> Result<(), Refusal> {
    let types = &layout.config.gres_types;
    let on_a_node = || layout.kinds.iter().flat_map(|kind| &kind.config.gres).any(|gres| gres.name == asked.name);
    if types.contains(&asked.name) || on_a_node() {
        return Ok(());
    }
    let why = match types.iter().map(|name| &**name).collect::<Vec<_>>().join(", ") {
        known if known.is_empty() => "this cluster has no generic resources".to_owned(),
        known => format!("this cluster's generic resources are {known}"),
    };
    Err(Code::BadGres.because(BadValue::new(&asked.name, why)))
}
