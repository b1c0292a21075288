//! The functions of the `slurm` table that read and write JSON.

use mlua::{IntoLua, Lua, Table, Value};
use serde_json::Value as Json;

/// A table that holds itself ends here.
const DEEPEST: usize = 64;

pub fn add_functions(lua: &Lua, slurm: &Table) -> mlua::Result<()> {
    slurm.set("to_json", lua.create_function(|_, value: Value| Ok(to_json(&value, 0)?.to_string()))?)?;
    let read = |lua: &Lua, text: String| from_json(lua, serde_json::from_str(&text).map_err(mlua::Error::external)?);
    slurm.set("from_json", lua.create_function(read)?)?;
    let environment = |_: &Lua, ()| {
        let entries =
            std::env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string()));
        Ok(entries.collect::<Json>().to_string())
    };
    slurm.set("json_env", lua.create_function(environment)?)
}

fn to_json(value: &Value, depth: usize) -> mlua::Result<Json> {
    Ok(match value {
        Value::Boolean(yes) => (*yes).into(),
        Value::Integer(number) => (*number).into(),
        Value::Number(number) => (*number).into(),
        Value::String(text) => text.to_string_lossy().into(),
        Value::Table(_) if depth == DEEPEST => return Err(mlua::Error::runtime("the table is nested too deeply")),
        Value::Table(list) if list.raw_len() > 0 => {
            list.sequence_values().map(|item| to_json(&item?, depth + 1)).collect::<mlua::Result<_>>()?
        }
        Value::Table(map) => {
            let entry = |(key, value): (String, Value)| Ok((key, to_json(&value, depth + 1)?));
            map.pairs().map(|pair| entry(pair?)).collect::<mlua::Result<_>>()?
        }
        _ => Json::Null,
    })
}

fn from_json(lua: &Lua, json: Json) -> mlua::Result<Value> {
    match json {
        Json::Null => Ok(Value::Nil),
        Json::Bool(yes) => yes.into_lua(lua),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().into_lua(lua), |whole| whole.into_lua(lua))
        }
        Json::String(text) => text.into_lua(lua),
        Json::Array(items) => {
            items.into_iter().map(|item| from_json(lua, item)).collect::<mlua::Result<Vec<_>>>()?.into_lua(lua)
        }
        Json::Object(entries) => {
            let table = lua.create_table()?;
            entries.into_iter().try_for_each(|(key, value)| table.set(key, from_json(lua, value)?))?;
            Ok(Value::Table(table))
        }
    }
}
