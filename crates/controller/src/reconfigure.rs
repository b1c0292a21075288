//! Reading `slurm.conf` and putting it in force. A file that is refused changes nothing.

use std::path::Path;
use std::sync::Arc;

use drover_daemon::log;
use drover_model::config::Config;
use drover_model::{Code, Refusal, Text, Uid};
use nix::unistd::geteuid;

use crate::controller::{Controller, aside};

/// Blocks. Logs what the file asks for and does not get.
pub fn load(conf: &Path) -> Result<Config, Refusal> {
    let loaded = drover_config::load(conf).map_err(|error| Code::BadConfig.because(error))?;
    for note in &loaded.notes {
        match note.standing {
            drover_config::Standing::NoEffect(_) => tracing::info!("{note}"),
            _ => tracing::warn!("{note}"),
        }
    }
    Ok(loaded.config)
}

impl Controller {
    pub async fn reconfigure(self: Arc<Self>) -> Result<(), Refusal> {
        // A task of its own, since a caller's hang-up must not come between logging the config and pushing it.
        let done = tokio::spawn(async move {
            let (_alone, conf) = (self.reconfiguring.lock().await, self.conf.clone());
            let done = async { self.configure(aside(move || load(&conf)).await?).await }.await;
            match &done {
                Ok(()) => tracing::info!("configuration version {} is in force", self.view().config_version()),
                Err(refusal) => tracing::error!("{refusal}; the configuration in force stays"),
            }
            done
        });
        done.await.map_err(|error| Code::BadConfig.because(error))?
    }

    pub async fn configure(&self, mut config: Config) -> Result<(), Refusal> {
        let (running, wanted) = (&self.contact, &config.controller);
        let fixed = [
            ("ClusterName", running.cluster_name == config.cluster_name),
            ("SlurmctldPort", running.port == wanted.port),
            ("SlurmUser", running.user == wanted.user),
            ("StateSaveLocation", running.state_folder == wanted.state_folder),
        ];
        if let Some((key, _)) = fixed.iter().find(|(_, same)| !same) {
            return Err(Code::BadConfig.because(format!("a change of {key} needs a restart of slurmctld")));
        }
        // The controller has become SlurmUser by now, or runs a personal cluster whose operator is its user.
        drover_config::set_user_id(&mut config, Uid(geteuid().as_raw()));
        let logged = self.decide(|decision| {
            decision.configure(config);
            Ok(())
        });
        logged.await?;
        log::configure(&self.view().config().controller.log, "");
        self.links.push_config();
        Ok(())
    }

    /// The keys of `scontrol show config`: the config's, and in their places those that the running controller adds.
    pub fn shown_config(&self) -> Vec<(Text, Text)> {
        let view = self.view();
        let mut shown = view.config().shown.clone();
        let booted = jiff::Timestamp::from_second(self.started_at.seconds()).unwrap_or_default();
        let booted = jiff::tz::TimeZone::system().to_datetime(booted).to_string();
        for (key, value) in [("BOOT_TIME", booted), ("NEXT_JOB_ID", view.next_job_id().to_string())] {
            let place = shown.iter().position(|(later, _)| later.to_ascii_uppercase().as_str() > key);
            shown.insert(place.unwrap_or(shown.len()), (key.into(), value.into()));
        }
        shown
    }
}
