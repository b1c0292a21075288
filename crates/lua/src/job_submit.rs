//! Calls `slurm_job_submit` and `slurm_job_modify`, and gathers what they changed.

use std::collections::BTreeMap;
use std::mem::discriminant;

use drover_hooks::lua::{Answer, JobCall};
use drover_model::environment::name_of;
use drover_model::job::variables;
use drover_model::partition::Partition;
use drover_model::{Bytes, Shared};
use mlua::{BString, BorrowedStr, IntoLua, Lua, MetaMethod, Table, UserData, UserDataMethods, Value};

use crate::fields::field;
use crate::records::{self, Record};
use crate::script::{judge, say};
use crate::spelling::Scalar;

/// Each with its table, which is made once.
#[derive(Default)]
pub struct Partitions(Vec<(Shared<Partition>, Table)>);

/// The script's `job_desc`.
struct Description {
    call: JobCall,
    edited: bool,
    /// Made when the script first reads it.
    environment: Option<Table>,
}

impl Partitions {
    pub fn new(lua: &Lua, partitions: Vec<(Shared<Partition>, u32, u32)>) -> mlua::Result<Partitions> {
        let tables = partitions.into_iter().map(|(partition, nodes, cpus)| {
            records::partition(lua, &partition, nodes, cpus).map(|table| (partition, table))
        });
        tables.collect::<mlua::Result<_>>().map(Partitions)
    }

    fn open_to(&self, lua: &Lua, call: &JobCall) -> mlua::Result<Table> {
        let open = self.0.iter().filter(|(partition, _)| call.by_operator || partition.is_open_to(&call.owner));
        lua.create_table_from(open.map(|(partition, table)| (&*partition.name, table)))
    }
}

pub fn call(lua: &Lua, call: JobCall, partitions: &Partitions) -> mlua::Result<Answer> {
    let (partitions, by) = (partitions.open_to(lua, &call)?, call.by.0);
    let record = call.update.as_ref().map(|(job, _)| Record::from(job.clone()));
    let handle = lua.create_userdata(Description { call, edited: false, environment: None })?;
    let answer = match record {
        None => judge(lua, "slurm_job_submit", (&handle, partitions, by)),
        Some(record) => judge(lua, "slurm_job_modify", (&handle, record, partitions, by)),
    };
    // Taken also after an error, since Lua's collector does not see how large it is.
    let (mut description, mut answer) = (handle.take::<Description>()?, answer?);
    description.gather_environment()?;
    match description.call.update {
        _ if !description.edited => {}
        None => answer.submission = Some(description.call.asked),
        Some((_, changes)) => answer.changes = Some(changes),
    }
    Ok(answer)
}

impl UserData for Description {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_meta_method_mut(MetaMethod::Index, |lua, this, name: BorrowedStr| this.get(lua, &name));
        methods.add_meta_method_mut(MetaMethod::NewIndex, |lua, this, (name, value): (BorrowedStr, Scalar)| {
            this.set(lua, &name, &value)
        });
    }
}

impl Description {
    fn get(&mut self, lua: &Lua, name: &str) -> mlua::Result<Value> {
        let asked = &self.call.asked;
        let words = || {
            asked
                .spec
                .command
                .as_deref()
                .into_iter()
                .chain(asked.spec.arguments.iter())
                .map(|word| Scalar::Text(word.into()))
        };
        match (name, &asked.environment) {
            ("cron_job", _) => asked.schedule.is_some().into_lua(lua),
            ("argc", _) => words().count().into_lua(lua),
            ("argv", _) if asked.spec.command.is_some() => lua.create_table_from((0..).zip(words()))?.into_lua(lua),
            ("environment", Some(stored)) => {
                if self.environment.is_none() {
                    self.environment = Some(lua.create_table_from(entries(stored))?);
                }
                self.environment.clone().into_lua(lua)
            }
            _ => field(name)
                .map_or_else(|| records::fixed(&self.call.owner, name), |field| (field.get)(asked))
                .into_lua(lua),
        }
    }

    /// As in Slurm, setting a field that cannot be set is logged and does not fail the call.
    fn set(&mut self, lua: &Lua, name: &str, value: &Scalar) -> mlua::Result<()> {
        let passed_over = || say(lua, (2, format!("job_desc.{name} cannot be set here, and stays as it is").into()));
        let Some(field) = field(name) else { return passed_over() };
        let asked = &mut self.call.asked;
        let before = (field.change)(asked);
        (field.set)(asked, value).map_err(|bad| mlua::Error::runtime(format!("job_desc.{name} = {bad}")))?;
        self.edited = true;
        if let Some((_, changes)) = &mut self.call.update {
            let after = (field.change)(asked);
            let Some(kind) = before.as_ref().or(after.as_ref()).map(discriminant) else { return passed_over() };
            changes.retain(|change| discriminant(change) != kind);
            changes.extend(after);
        }
        Ok(())
    }

    fn gather_environment(&mut self) -> mlua::Result<()> {
        let (Some(table), Some(stored)) = (&self.environment, &mut self.call.asked.environment) else { return Ok(()) };
        let left = table.pairs().collect::<mlua::Result<BTreeMap<BString, BString>>>()?;
        if left != entries(stored).collect() {
            let parts = left.iter().flat_map(|(name, value)| {
                [&name[..], b"=", value.split(|&byte| byte == 0).next().unwrap_or(b""), b"\0"]
            });
            (*stored, self.edited) = (parts.flatten().copied().collect::<Vec<_>>().into(), true);
        }
        Ok(())
    }
}

fn entries(environment: &Bytes) -> impl Iterator<Item = (BString, BString)> {
    variables(environment).map(|entry| {
        let name = name_of(entry);
        (name.into(), entry.get(name.len() + 1..).unwrap_or_default().into())
    })
}
