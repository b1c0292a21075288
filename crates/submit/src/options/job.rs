//! Options for what a job is called, where it queues, when it may run, and how the command reports.

use drover_commands::values::{self, label};
use drover_commands::{dates, users};
use drover_model::dependency::Dependency;
use drover_model::{BadValue, Code, LazyTable, TimeLimit, Uid, lazy_table};

use super::{Row, set};

pub static ROWS: LazyTable<Row> = lazy_table![
    Row::value("job-name", "NAME", "name the job", |job, name| set(&mut job.name, label(name)))
        .short('J')
        .env("sbatch:SBATCH_JOB_NAME srun:SLURM_JOB_NAME"),
    Row::value("partition", "LIST", "run in one of these", |job, list| set(&mut job.demand.partitions, list.list()))
        .short('p')
        .env("*_PARTITION"),
    Row::value("account", "NAME", "charge this account", |job, name| set(&mut job.demand.account, label(name)))
        .short('A')
        .env("*_ACCOUNT"),
    Row::value("qos", "NAME", "ask for a quality of service", |job, name| set(&mut job.demand.qos, label(name)))
        .short('q')
        .env("*_QOS"),
    Row::value("reservation", "LIST", "run in one of these reservations", |job, list| {
        set(&mut job.demand.reservations, list.list())
    })
    .env("*_RESERVATION"),
    Row::value("clusters", "NAME", "check that this is the cluster", |job, list| set(&mut job.clusters, label(list)))
        .short('M')
        .alias("cluster")
        .env("*_CLUSTERS SLURM_CLUSTERS"),
    Row::value("time", "TIME", "limit the run time: MINUTES, HH:MM:SS or D-HH:MM:SS", |job, time| {
        set(&mut job.demand.time_limit, values::time_limit(time)?)
    })
    .short('t')
    .env("*_TIMELIMIT"),
    Row::value("time-min", "TIME", "accept a limit this short to start sooner", |job, time| {
        set(&mut job.demand.time_min, Some(values::time_limit(time)?).filter(|least| *least != TimeLimit::Unlimited))
    }),
    Row::value("begin", "TIME", "start no earlier", |job, time| set(&mut job.policy.begin, dates::parse_coming(time)?))
        .short('b'),
    Row::value("deadline", "TIME", "give up if the job cannot end by then", |job, time| {
        set(&mut job.policy.deadline, dates::parse_coming(time)?)
    }),
    Row::value("array", "INDICES", "submit an array, such as 0-15:4%2", |job, indices| {
        set(&mut job.submission.array, values::array(indices)?)
    })
    .short('a')
    .only("sbatch")
    .env("*_ARRAY_INX")
    .complaint(Code::BadArray.phrase()),
    Row::value("dependency", "LIST", "wait for other jobs, such as afterok:7", |job, list| {
        set(&mut job.submission.dependency, Some(Dependency::parse(list)?).filter(|read| !read.terms.is_empty()))
    })
    .short('d')
    .env("srun:SLURM_DEPENDENCY")
    .complaint(Code::BadDependency.phrase()),
    Row::value("kill-on-invalid-dep", "yes|no", "cancel the job if its dependency can never hold", |job, answer| {
        set(&mut job.policy.kill_on_invalid_dependency, values::yes_or_no(answer)?)
    })
    .only("sbatch"),
    Row::flag("hold", "submit the job held", |job| job.submission.hold = true).short('H'),
    Row::optional("nice", "AMOUNT", "lower the priority, by 100 unless told", |job, amount| {
        set(&mut job.demand.nice, amount.map_or(Ok(100), |amount| values::nice(amount))?)
    })
    .complaint(Code::BadNice.phrase()),
    Row::value("priority", "N|TOP", "set the priority, as an operator", |job, priority| {
        // As in Slurm, 0 leaves the priority to be worked out.
        set(&mut job.demand.priority, Some(values::priority(priority)?).filter(|&priority| priority > 0))
    }),
    Row::optional("requeue", "expedite", "let the job be requeued", |job, manner| {
        let at_once = manner.is_none_or(|manner| manner.eq_ignore_ascii_case("expedite"));
        set(&mut job.policy.requeue, at_once || manner.map_or(Ok(true), |answer| values::yes_or_no(answer))?)
    })
    .only("sbatch")
    .env("*_REQUEUE"),
    Row::flag("no-requeue", "never requeue the job", |job| job.policy.requeue = Some(false))
        .only("sbatch")
        .env("*_NO_REQUEUE"),
    Row::flag("reboot", "have whole nodes, and reboot them first; for admins", |job| {
        (job.policy.reboot, job.shape.sharing) = (true, Some(drover_model::shape::Sharing::Exclusive));
    }),
    Row::optional("no-kill", "off", "go on when a node fails", |job, answer| {
        set(&mut job.policy.no_kill, answer.map_or(Ok(true), |answer| values::yes_or_no(answer))?)
    })
    .short('k')
    .env("*_NO_KILL"),
    Row::value("signal", "[B:]SIG[@SECONDS]", "send a signal before the time limit", |job, warning| {
        set(&mut job.policy.warning, values::warning(warning)?)
    })
    .env("*_SIGNAL"),
    Row::value("mail-type", "EVENTS", "send mail at BEGIN, END, FAIL, ALL and others", |job, list| {
        let (events, hint) = values::mail_events(list)?;
        job.submission.hints.extend(hint.map(Into::into));
        set(&mut job.policy.mail, events)
    }),
    Row::value("mail-user", "ADDRESS", "send mail here", |job, user| set(&mut job.policy.mail_user, label(user))),
    Row::value("comment", "TEXT", "keep a comment", |job, text| set(&mut job.labels.comment, label(text))),
    Row::value("extra", "TEXT", "keep further text", |job, text| set(&mut job.labels.extra, label(text))),
    Row::value("wckey", "KEY", "name the kind of work", |job, key| set(&mut job.labels.wckey, label(key)))
        .env("*_WCKEY"),
    Row::value("mcs-label", "LABEL", "set the security label", |job, text| set(&mut job.demand.mcs_label, label(text))),
    Row::value("uid", "USER", "submit for this user, as root", |job, user| {
        set(&mut job.submission.uid, users::uid(for_root(user)?)?)
    })
    .only("sbatch"),
    Row::value("gid", "GROUP", "submit for this group, as root", |job, group| {
        set(&mut job.submission.gid, users::gid(for_root(group)?)?)
    })
    .only("sbatch"),
    Row::value("wrap", "COMMAND", "run a shell command in place of a script", |job, command| {
        set(&mut job.wrap, command.bytes())
    })
    .only("sbatch"),
    Row::flag("ignore-pbs", "ignore #PBS and #BSUB lines", |job| job.ignore_pbs = true)
        .only("sbatch")
        .env("*_IGNORE_PBS"),
    Row::flag("test-only", "say when the job would start, and submit nothing", |job| job.test_only = true)
        .only("sbatch srun"),
    Row::flag("wait", "exit when the job ends, with its status", |job| job.wait = true)
        .short('W')
        .only("sbatch")
        .env("*_WAIT"),
    Row::flag("parsable", "print the job's id alone", |job| job.parsable = true).only("sbatch srun"),
    Row::flag("quiet", "print only errors", |job| (job.quiet, job.verbose) = (true, false)).short('Q'),
    Row::flag("verbose", "list the options in force", |job| (job.quiet, job.verbose) = (false, true))
        .short('v')
        .env("*_DEBUG"),
];

fn for_root(name: &str) -> Result<&str, BadValue> {
    if users::me() == Uid::ROOT { Ok(name) } else { Err(BadValue::new(name, "this is only permitted by root user")) }
}
