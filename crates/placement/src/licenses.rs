//! Licenses, which are counted across the cluster.

use drover_model::shape::{LicenseRequest, Licenses};
use drover_model::{BadValue, Code, Refusal};

/// The sets of licenses of which any one would do, in the user's order. A job without licenses has one empty set.
pub(crate) fn options(asked: Option<&LicenseRequest>, known: &[Licenses]) -> Result<Vec<Vec<Licenses>>, Refusal> {
    let Some(asked) = asked.filter(|asked| !asked.wanted.is_empty()) else { return Ok(vec![Vec::new()]) };
    let mut options: Vec<Vec<Licenses>> = Vec::new();
    for wanted in &asked.wanted {
        let Some(licenses) = known.iter().find(|licenses| licenses.name == wanted.name) else {
            let why = BadValue::new(&wanted.name, "no such license; `scontrol show licenses` lists them");
            return Err(Code::BadLicense.because(why));
        };
        let earlier = options.iter_mut().flatten().find(|earlier| earlier.name == wanted.name);
        let count = match earlier {
            Some(earlier) => {
                earlier.count = if asked.any {
                    earlier.count.min(wanted.count)
                } else {
                    earlier.count.saturating_add(wanted.count)
                };
                earlier.count
            }
            None => {
                options.push(vec![wanted.clone()]);
                wanted.count
            }
        };
        if count > licenses.count {
            let why = format!("the job asks for {count} of {}, and the cluster has {}", wanted.name, licenses.count);
            return Err(Code::BadLicense.because(why));
        }
    }
    Ok(if asked.any { options } else { vec![options.concat()] })
}
