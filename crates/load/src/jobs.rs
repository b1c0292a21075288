//! The jobs that are submitted, as `sbatch` would send them.

use clap::ValueEnum;
use drover_model::order::Submission;
use drover_model::shape::{Memory, Shape};
use drover_model::spec::{Demand, JobSpec, Process, Resource, ResourceLimit};
use drover_model::{Mebibytes, TimeLimit};

/// How much one job differs from the next.
#[derive(Clone, Copy, PartialEq, PartialOrd, ValueEnum)]
pub enum Variety {
    /// One script, submitted again and again
    Same,
    /// Each has its own name, argument and output file, and one of 24 sizes
    Sweep,
    /// Each also has its own script of 1 KB and its own environment of 4 KB, as from a workflow tool
    Generated,
}

pub struct Jobs {
    variety: Variety,
    first: Submission,
}

impl Jobs {
    pub fn new(variety: Variety) -> Jobs {
        let limits = Resource::NAMES.map(|(resource, _)| ResourceLimit { resource, soft: u64::MAX }).to_vec().into();
        let process = Process { work_dir: "/home/alice/project".into(), umask: 0o022, limits, ..Process::default() };
        let spec = JobSpec {
            name: "job.sh".into(),
            command: Some("/home/alice/project/job.sh".into()),
            submit_line: "sbatch job.sh".into(),
            demand: demand(0).into(),
            process: process.into(),
            ..JobSpec::default()
        };
        let line = |number| format!("module load package-{number}/2.{number} && echo 'loaded package {number}'\n");
        let variable =
            |number| format!("PACKAGE_{number}_ROOT=/opt/software/packages/package-{number}/2.{number}/x86_64\0");
        let script = format!("#!/bin/sh\n{}", (0..18).map(line).collect::<String>());
        let environment: String = (0..64).map(variable).collect();
        let (script, environment) = (Some(script.as_str().into()), Some(environment.as_str().into()));
        Jobs { variety, first: Submission { spec: spec.into(), script, environment, ..Submission::default() } }
    }

    pub fn numbered(&self, number: u64) -> Submission {
        // Real tokens are random, and an odd factor gives none twice.
        let mut job = Submission { token: number.wrapping_mul(0x9e37_79b9_7f4a_7c15), ..self.first.clone() };
        if self.variety >= Variety::Sweep {
            let (spec, name) = (job.spec.edit(), format!("sample-{number}"));
            spec.submit_line = format!("sbatch -J {name} -o logs/{name}.out job.sh {name}.dat").into_bytes().into();
            spec.arguments = [format!("{name}.dat")].iter().collect();
            spec.process.edit().stdout = Some(format!("logs/{name}.out").into_bytes().into());
            (spec.name, spec.demand) = (name.into(), demand(job.token >> 32).into());
        }
        if self.variety >= Variety::Generated {
            let (task, folder) = (format!("analyse sample-{number}.dat\n"), format!("PWD=/scratch/{number:08x}\0"));
            job.script = job.script.map(|script| [&script, task.as_bytes()].concat().into());
            job.environment = job.environment.map(|environment| [folder.as_bytes(), &environment].concat().into());
        }
        job
    }
}

fn demand(choice: u64) -> Demand {
    let (cpus, memory, minutes) = (1 << (choice % 3), 1000 << (choice / 3 % 2), 60 << (choice / 6 % 4));
    let shape =
        Shape { cpus_per_task: Some(cpus), memory: Some(Memory::PerNode(Mebibytes(memory))), ..Shape::default() };
    Demand { shape, time_limit: Some(TimeLimit::Minutes(minutes)), ..Demand::default() }
}
