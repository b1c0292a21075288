//! The kinds of a field's value, each spelled as a command takes it.
//!
//! As in Slurm, a number may come as a string and one item may stand for its list, which is also how a query has them.

use drover_json::command_word;
use serde_json::Value as Json;

/// `None` for an amount that is not set. The error says what was expected.
pub fn text(kind: &str, given: Json) -> Result<Option<String>, String> {
    Ok(Some(match kind {
        "text" => string(given)?,
        "integer" => whole(&given).ok_or_else(|| expected("a whole number", &given))?.to_string(),
        "boolean" | "flag" => u8::from(boolean(&given).ok_or_else(|| expected("true or false", &given))?).to_string(),
        "amount" => return amount(&given, false),
        "size" => match given.as_str().filter(|size| size.starts_with(|first: char| first.is_ascii_digit())) {
            Some(_) => string(given)?,
            None => return amount(&given, false),
        },
        // To `sacctmgr`, -1 lifts a limit, and a bare number is minutes.
        "limit" | "fraction" | "span" => match amount(&given, kind == "fraction")? {
            Some(lifted) if lifted == "INFINITE" => "-1".into(),
            Some(seconds) if kind == "span" => format!("0:{seconds}"),
            number => return Ok(number),
        },
        "time" | "seconds" => match given {
            Json::String(spelled) if spelled.parse::<i64>().is_err() => spelled,
            _ => return Ok(amount(&given, false)?.filter(|it| it != "0").map(|seconds| format!("uts{seconds}"))),
        },
        "range" => match given {
            Json::Array(ends) if ends.len() == 2 => items(ends.into())?.join("-"),
            _ => string(given)?,
        },
        "list" => list(given)?,
        "hosts" => Some(list(given)?).filter(|list| !list.contains('/')).ok_or("write names of hosts")?,
        "words" => items(given)?.iter().flat_map(|it| it.split(',')).map(command_word).collect::<Vec<_>>().join(","),
        "gpus" => string(given)?.split_terminator(',').map(gpus).collect::<Result<Vec<_>, _>>()?.join(","),
        "tres" => match given {
            Json::Array(entries) => entries.iter().map(tres).collect::<Result<Vec<_>, _>>()?.join(","),
            _ => return Err(expected("a list of resources", &given)),
        },
        // What is refused or ignored whatever it holds.
        "any" => u8::from(![Json::Array(Vec::new()), Json::Object(Default::default())].contains(&given)).to_string(),
        _ => panic!("there is no kind of field {kind}"),
    }))
}

pub fn items(given: Json) -> Result<Vec<String>, String> {
    match given {
        Json::Array(items) => items.into_iter().map(string).collect(),
        Json::String(_) => Ok(vec![string(given)?]),
        _ => Err(expected("a list of strings", &given)),
    }
}

/// Each as `NAME=VALUE`, from a list of such or from an object.
pub fn variables(given: Json) -> Result<Vec<String>, String> {
    let Json::Object(members) = given else { return items(given) };
    let entry = |(name, value): (String, Json)| match value {
        _ if name.contains(['=', '\0']) => Err("the name of a variable cannot hold = or a zero byte".into()),
        Json::Bool(value) => Ok(format!("{name}={value}")),
        Json::Null => Ok(format!("{name}=")),
        _ => Ok(format!("{name}={}", string(value)?)),
    };
    members.into_iter().map(entry).collect()
}

/// To a command, one of only blanks and commas would be no condition at all.
fn list(given: Json) -> Result<String, String> {
    let list = items(given)?.join(",");
    let is_blank = !list.is_empty() && list.chars().all(|letter| letter.is_whitespace() || ",'\"".contains(letter));
    if is_blank { Err(format!("{list:?} names nothing; leave it out")) } else { Ok(list) }
}

pub fn expected(what: &str, given: &Json) -> String {
    let found = match given {
        Json::Array(_) => "a list".into(),
        Json::Object(_) => "an object".into(),
        Json::String(text) => format!("{:?}", &text[..text.floor_char_boundary(100)]),
        _ => given.to_string(),
    };
    format!("expected {what}, not {found}")
}

fn string(given: Json) -> Result<String, String> {
    match given {
        Json::String(text) if text.contains('\0') => Err("it holds a zero byte".into()),
        Json::String(text) => Ok(text),
        Json::Number(number) => Ok(number.to_string()),
        _ => Err(expected("a string", &given)),
    }
}

fn whole(given: &Json) -> Option<i64> {
    let round = || given.as_f64().filter(|real| real.fract() == 0.0 && real.abs() < 1e18).map(|real| real as i64);
    given.as_i64().or_else(round).or_else(|| given.as_str()?.trim().parse().ok())
}

/// A parameter without a value is true.
fn boolean(given: &Json) -> Option<bool> {
    match (given, &*given.as_str().unwrap_or_default().to_lowercase()) {
        (Json::Bool(value), _) => Some(*value),
        (Json::String(_), "" | "true" | "yes") => Some(true),
        (_, "false" | "no") => Some(false),
        _ => whole(given).filter(|number| (0..=1).contains(number)).map(|number| number == 1),
    }
}

/// A number, or `{set, infinite, number}`.
fn amount(given: &Json, is_real: bool) -> Result<Option<String>, String> {
    let says = |member| given.get(member).and_then(Json::as_bool);
    let is_word = |word| given.as_str().is_some_and(|text| text.eq_ignore_ascii_case(word));
    if says("infinite") == Some(true) || ["infinite", "infinity", "unlimited"].into_iter().any(is_word) {
        return Ok(Some("INFINITE".into()));
    }
    let number =
        if given.is_object() { given.get("number").filter(|_| says("set") != Some(false)) } else { Some(given) };
    let digits = |number: &Json| {
        let real = || number.as_f64().filter(|_| is_real).map(|real| real.to_string());
        whole(number).map(|whole| whole.to_string()).or_else(real).ok_or_else(|| expected("a whole number", number))
    };
    number.map(digits).transpose()
}

/// `gres/gpu:a100:2` as `a100:2`, which the options for GPUs take.
fn gpus(entry: &str) -> Result<String, String> {
    let bare = entry.trim().trim_start_matches("gres/").trim_start_matches("gres:").replace('=', ":");
    match bare.split_once(':').unwrap_or((&bare, "1")) {
        ("gpu", rest) => Ok(rest.into()),
        _ => Err("it takes only gres/gpu; ask for other resources with tres_per_node or tres_per_task".into()),
    }
}

/// `{type, name, count}` as `gres/gpu=2`.
fn tres(entry: &Json) -> Result<String, String> {
    let (kind, count) = entry["type"].as_str().zip(whole(&entry["count"])).ok_or("each needs a type and a count")?;
    Ok(match entry["name"].as_str().unwrap_or_default() {
        "" => format!("{kind}={count}"),
        name => format!("{kind}/{name}={count}"),
    })
}
