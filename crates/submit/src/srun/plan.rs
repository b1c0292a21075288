//! Turns a grant into the launch that goes to the nodes.

use drover_commands::program::Failure;
use drover_model::binding::{Binding, MemoryBind};
use drover_model::mpi::Mpi;
use drover_tree::hello::{Hello, Pass};
use drover_tree::launch::{Launch, Node, Options, Part, Work};
use drover_wire::interactive::{Grant, StepGrant};

use super::component::Component;
use super::streams::{self, Ends, Naming};
use super::{environment, gpus, ranks};
use crate::components::Inherited;

/// All that can be refused is, before a job or a step is asked for.
pub fn options(component: &Component) -> Result<Options, Failure> {
    let (settings, tasks) = (&component.settings, &component.settings.tasks);
    let memory = settings.variables.get("SLURM_MEM_BIND").map(|kind| MemoryBind::parse(kind)).transpose()?;
    Ok(Options {
        task_prolog: tasks.task_prolog.clone(),
        task_epilog: tasks.task_epilog.clone(),
        gpu_binding: gpus::binding(settings)
            .map_err(|bad| Failure::new(bad).context("Invalid --tres-bind argument"))?,
        tells_gpus: gpus::is_verbose(settings),
        binding: Binding::new(tasks.cpu_bind.clone(), memory.unwrap_or_default(), &settings.shape),
        ..Options::default()
    })
}

pub fn pass(grant: &Grant, step: &StepGrant) -> Result<Pass, Failure> {
    let (job, underway) = grant.job(step.job).zip(step.step.underway()).ok_or_else(Failure::unexpected_reply)?;
    Ok(Pass { hello: Hello { run: job.run_id(), step: step.step.id }, key: underway.key })
}

pub fn launch(
    components: &[Component],
    options: Vec<Options>,
    grant: &Grant,
    inherited: &Inherited,
) -> Result<(Launch, Vec<Ends>), Failure> {
    let (mut nodes, mut firsts, mut tasks) = (Vec::new(), Vec::new(), 0);
    for (part, given) in (0..).zip(&grant.steps) {
        let dealt = ranks::deal(given, tasks)?.into_iter().zip(given.nodes.iter().cloned());
        nodes.extend(dealt.map(|((name, ranks), address)| Node { name: name.into(), address, part, ranks }));
        firsts.push(tasks);
        tasks += given.step.task_count();
    }
    let (mut parts, mut ends) = (Vec::new(), Vec::new());
    for (((component, mut options), given), first) in components.iter().zip(options).zip(&grant.steps).zip(firsts) {
        let (settings, job) = (&component.settings, grant.job(given.job).ok_or_else(Failure::unexpected_reply)?);
        options.binding.cpus.to = options.binding.cpus.to.or(given.binding.target());
        let work = match &component.programs {
            Some(programs) => {
                Work::Commands(programs.commands(first, given.step.task_count(), &component.words[1..])?)
            }
            None => Work::Command(component.words.clone()),
        };
        let (streams, own) =
            streams::plan(settings, &Naming { job, step: given.step.id, append: grant.append, tasks })?;
        let environment = environment::build(settings, job, grant, &nodes, inherited)?;
        parts.push(Part {
            pass: pass(grant, given)?,
            work,
            environment,
            process: settings.first_process(),
            streams,
            options,
        });
        ends.push(own);
    }
    let (first, settings) = (&components[0], &components[0].settings);
    let mpi = settings.tasks.mpi.unwrap_or(if first.stands_aside() { Mpi::None } else { grant.mpi });
    Ok((
        Launch {
            origin: None,
            parts,
            nodes,
            detached: settings.tasks.detached,
            survives_loss: settings.policy.no_kill,
            mpi,
        },
        ends,
    ))
}
