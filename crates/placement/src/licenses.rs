//! Licenses, which are counted across the cluster.

use drover_model::shape::{LicenseRequest, Licenses};
use drover_model::{BadValue, Code, Refusal};

use crate::Layout;

impl Layout {
    /// Those of `slurm.conf` and this cluster's parts of the remote ones, by name.
    pub fn licenses(&self) -> &[Licenses] {
        &self.licenses
    }

    /// The license that a job means by a name. A remote one's is in lower case, and matches in any.
    pub fn license(&self, name: &str) -> Option<&Licenses> {
        self.licenses.iter().find(|known| known.name == name).or_else(|| {
            let name = name.to_lowercase();
            let is_meant = |known: &&Licenses| {
                let short = known.name.split_once('@').map(|(short, _)| short);
                short.is_some_and(|short| {
                    known.name == *name || self.config.accounting.short_license_names && short == name
                })
            };
            let mut meant = self.licenses.iter().filter(is_meant);
            meant.next().filter(|_| meant.next().is_none())
        })
    }

    /// The request with each license named as [`Layout::license`] knows it. Its text stays as the user wrote it.
    pub fn with_full_names(&self, asked: &LicenseRequest) -> LicenseRequest {
        let full =
            |it: &Licenses| Licenses { name: self.license(&it.name).unwrap_or(it).name.clone(), count: it.count };
        LicenseRequest { text: asked.text.clone(), wanted: asked.wanted.iter().map(full).collect(), any: asked.any }
    }

    /// The sets of licenses of which any one would do, in the user's order. A job without licenses has one empty set.
    pub fn license_options(&self, asked: Option<&LicenseRequest>) -> Result<Vec<Vec<Licenses>>, Refusal> {
        let Some(asked) = asked.filter(|asked| !asked.wanted.is_empty()) else { return Ok(vec![Vec::new()]) };
        let mut options: Vec<Vec<Licenses>> = Vec::new();
        for wanted in &asked.wanted {
            let Some(licenses) = self.license(&wanted.name) else {
                let why = BadValue::new(&wanted.name, "no such license; `scontrol show licenses` lists them");
                return Err(Code::BadLicense.because(why));
            };
            let earlier = options.iter_mut().flatten().find(|earlier| earlier.name == licenses.name);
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
                    options.push(vec![Licenses { name: licenses.name.clone(), count: wanted.count }]);
                    wanted.count
                }
            };
            if count > licenses.count {
                let why =
                    format!("the job asks for {count} of {}, and the cluster has {}", wanted.name, licenses.count);
                return Err(Code::BadLicense.because(why));
            }
        }
        Ok(if asked.any { options } else { vec![options.concat()] })
    }
}
