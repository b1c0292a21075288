//! The table of options that `cli_filter.lua` reads and changes.

use std::collections::BTreeMap;

use drover_commands::values;
use drover_hooks::lua::{Answer, Invocation};
use drover_model::{Bytes, Text};
use mlua::{Lua, Table, Value};

use crate::script::judge;
use crate::spelling::Scalar;

/// What an option reads as when it is not given, other than nil.
const UNSET: [(&str, &str); 2] = [("ntasks", "1"), ("cpus-per-task", "0")];

pub fn call(lua: &Lua, function: &str, invocation: &Invocation, second: Value) -> mlua::Result<Answer> {
    let given: BTreeMap<_, _> =
        invocation.options.iter().map(|(name, value)| (name.clone(), shown(name, value))).collect();
    let options = lua.create_table_from(given.iter().map(|(name, value)| (&**name, Scalar::Text(value.clone()))))?;
    options.set("argv", lua.create_sequence_from(invocation.operands.iter().cloned().map(Scalar::Text))?)?;
    options.set_metatable(Some(lua.create_table_from([("__index", unset(lua, invocation)?)])?))?;

    let mut answer = judge(lua, function, (&options, second))?;
    options.raw_remove("argv")?;
    let mut left = BTreeMap::new();
    for pair in options.pairs::<String, Scalar>() {
        let (name, value) = pair?;
        let value = match value {
            Scalar::Flag(yes) => yes.then(|| "set".into()),
            value => value.bytes(),
        };
        left.extend(value.map(|value| (Text::from(name), value)));
    }
    answer.options.extend(given.keys().filter(|name| !left.contains_key(*name)).map(|name| (name.clone(), None)));
    let changed = left.into_iter().filter(|(name, value)| given.get(name) != Some(value));
    answer.options.extend(changed.map(|(name, value)| (name, Some(value))));
    Ok(answer)
}

fn unset(lua: &Lua, invocation: &Invocation) -> mlua::Result<Table> {
    let table = lua.create_table_from(invocation.flags.iter().map(|flag| (&**flag, "unset")).chain(UNSET))?;
    table.set("type", &*invocation.command)?;
    table.set("chdir", std::env::current_dir().ok())?;
    Ok(table)
}

/// As it was typed, but for the two whose spelling scripts rely on.
fn shown(name: &str, value: &Bytes) -> Bytes {
    match name {
        "time" | "time-min" => {
            values::time_limit(&value.to_string()).map_or(value.clone(), |limit| (*limit.to_string()).into())
        }
        "exclusive" if **value == *b"set" => name.into(),
        _ => value.clone(),
    }
}
