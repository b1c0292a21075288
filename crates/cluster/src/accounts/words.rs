//! Reads the words of a `sacctmgr` command by one table of keys.

use drover_model::accounts::{Entity, Limit, TresId};
use drover_model::{Code, Refusal, Text};

/// Of a name, and of any other text that a record holds.
const NAME_BYTES: usize = 255;
const TEXT_BYTES: usize = drover_model::limits::LABEL_BYTES;

macro_rules! keys {
    ($($key:ident $names:literal,)* ; $($option:ident $option_name:literal $least:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Key {
            $($key,)*
            $($option,)*
            /// With the resource of an old name such as `GrpCPUs`.
            Limit(Limit, Option<TresId>),
        }

        /// A shortened key is the first that starts so. A key's first name is the one in a dump.
        const KEYS: &[(&str, Key)] = &[$(($names, Key::$key),)*];
        /// The words without a value, each with the letters that it takes to tell it from a name.
        const OPTIONS: &[(&str, usize, Key)] = &[$(($option_name, $least, Key::$option),)*];
    };
}

keys! {
    Name "Name Names",
    Account "Account Accounts Acct",
    User "User Users",
    Cluster "Cluster Clusters",
    Partition "Partition Partitions",
    Parent "Parent ParentName",
    Description "Description Descriptions",
    Organization "Organization Organizations",
    Format "Format",
    Flags "Flags",
    Shares "Fairshare Shares",
    AdminLevel "AdminLevel",
    DefaultAccount "DefaultAccount",
    DefaultQos "DefaultQOS",
    DefaultWckey "DefaultWCKey",
    Wckey "WCKeys",
    Coordinator "Coordinator",
    NewName "NewName",
    RawUsage "RawUsage",
    Priority "Priority",
    Qos "QOS QosLevel",
    Comment "Comment",
    Id "ID IDs",
    Classification "Classification",
    Features "Features",
    GraceTime "GraceTime",
    Preempt "Preempt",
    PreemptMode "PreemptMode",
    PreemptExemptTime "PreemptExemptTime",
    UsageFactor "UsageFactor",
    UsageThreshold "UsageThreshold",
    LimitFactor "LimitFactor",
    Type "Type Types",
    Start "Start StartTime",
    End "End EndTime",
    Event "Event Events",
    Nodes "Nodes NodeNames",
    Reason "Reason",
    State "States",
    CondFlags "CondFlags",
    Action "Action Actions",
    Actor "Actor Actors",
    File "File",
    Clean "Clean",
    Rpc "RPC",
    Server "Server",
    ServerType "ServerType",
    Count "Count",
    Allowed "Allowed PercentAllowed",
    LastConsumed "LastConsumed",
    ;
    WithAssoc "WithAssociations" 5,
    WithCoord "WithCoordinators" 5,
    WithDeleted "WithDeleted" 5,
    WithSubAccounts "WithSubAccounts" 5,
    WithRawQos "WithRawQOSLevel" 5,
    WithClusters "WithClusters" 6,
    WithFed "WithFed" 5,
    WithoutLimits "WOLimits" 3,
    WithoutParent "WOPInfo" 4,
    WithoutInherited "WOPLimits" 4,
    OnlyDefaults "OnlyDefaults" 5,
    Tree "Tree" 4,
    AllTime "All_Time" 5,
    AllClusters "All_Clusters" 5,
}

/// The names that limits have besides [`Limit::name`]. The first is the heading of the limit's column.
#[rustfmt::skip]
const LIMITS: &[(&str, Limit, Option<TresId>)] = &[
    ("GrpSubmit", Limit::GrpSubmitJobs, None),
    ("MaxSubmit", Limit::MaxSubmitJobs, None),
    ("MaxTRES MaxTRESPJ", Limit::MaxTres, None),
    ("MaxTRESMins MaxTRESMinsPJ", Limit::MaxTresMins, None),
    ("MaxTRESPerNode MaxTRESPN", Limit::MaxTresPerNode, None),
    ("MaxWall", Limit::MaxWall, None),
    ("MinPrioThres", Limit::MinPrioThreshold, None),
    ("MaxJobsPA", Limit::MaxJobsPerAccount, None),
    ("MaxJobsPU", Limit::MaxJobsPerUser, None),
    ("MaxJobsAccruePA", Limit::MaxJobsAccruePerAccount, None),
    ("MaxJobsAccruePU", Limit::MaxJobsAccruePerUser, None),
    ("MaxSubmitPA MaxSubmitJobsPA", Limit::MaxSubmitJobsPerAccount, None),
    ("MaxSubmitPU MaxSubmitJobsPU", Limit::MaxSubmitJobsPerUser, None),
    ("MaxTRESPA", Limit::MaxTresPerAccount, None),
    ("MaxTRESPU", Limit::MaxTresPerUser, None),
    ("MaxTRESRunMinsPA", Limit::MaxTresRunMinsPerAccount, None),
    ("MaxTRESRunMinsPU MaxTRESRunMins", Limit::MaxTresRunMinsPerUser, None),
    ("MinTRES MinTRESPJ", Limit::MinTres, None),
    ("GrpCPUs", Limit::GrpTres, Some(TresId::CPU)),
    ("GrpMem GrpMemory", Limit::GrpTres, Some(TresId::MEMORY)),
    ("GrpNodes", Limit::GrpTres, Some(TresId::NODE)),
    ("GrpCPUMins", Limit::GrpTresMins, Some(TresId::CPU)),
    ("GrpCPURunMins", Limit::GrpTresRunMins, Some(TresId::CPU)),
    ("MaxCPUs MaxCPUsPerJob", Limit::MaxTres, Some(TresId::CPU)),
    ("MaxNodes MaxNodesPerJob", Limit::MaxTres, Some(TresId::NODE)),
    ("MaxCPUMins MaxCPUMinsPerJob", Limit::MaxTresMins, Some(TresId::CPU)),
    ("MaxCPUsPU MaxCPUsPerUser", Limit::MaxTresPerUser, Some(TresId::CPU)),
    ("MaxNodesPU MaxNodesPerUser", Limit::MaxTresPerUser, Some(TresId::NODE)),
    ("MinCPUs MinCPUsPerJob", Limit::MinTres, Some(TresId::CPU)),
];

/// Whether the word is the start of the name, in any letter case.
pub fn shortens(word: &str, name: &str) -> bool {
    !word.is_empty() && name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
}

impl Key {
    /// Each name of a key that takes a value.
    fn rows() -> impl Iterator<Item = (&'static str, Key)> + Clone {
        let limits = Limit::ALL.iter().map(|&limit| (limit.name(), Key::Limit(limit, None)));
        let aliases = LIMITS.iter().map(|&(names, limit, tres)| (names, Key::Limit(limit, tres)));
        let rows = KEYS.iter().copied().chain(limits).chain(aliases);
        rows.flat_map(|(names, key)| names.split(' ').map(move |name| (name, key)))
    }

    pub fn spellings() -> impl Iterator<Item = &'static str> {
        Key::rows().map(|row| row.0).chain(OPTIONS.iter().flat_map(|row| row.0.split(' ')))
    }

    pub fn named(word: &str) -> Option<Key> {
        let mut names = Key::rows();
        let exact = names.clone().find(|(name, _)| name.eq_ignore_ascii_case(word));
        exact.or_else(|| names.find(|(name, _)| shortens(word, name))).map(|(_, key)| key)
    }

    /// As a dump spells it.
    pub fn name(self) -> &'static str {
        let names = match self {
            // Slurm reads no longer spelling.
            Key::Limit(Limit::MinPrioThreshold, _) => "MinPrioThresh",
            Key::Limit(limit, None) => limit.name(),
            Key::Limit(..) => self.heading(),
            _ if let Some(option) = OPTIONS.iter().find(|row| row.2 == self) => option.0,
            _ => KEYS.iter().find(|row| row.1 == self).map_or("", |row| row.0),
        };
        names.split(' ').next().unwrap_or(names)
    }

    pub fn heading(self) -> &'static str {
        let row = LIMITS.iter().find(|&&(_, limit, tres)| Key::Limit(limit, tres) == self);
        row.and_then(|row| row.0.split(' ').next()).unwrap_or_else(|| self.name())
    }

    /// What the key means for this kind of record.
    pub fn of(self, entity: Entity) -> Key {
        match (self, entity) {
            (Key::Name, Entity::Cluster) => Key::Cluster,
            (Key::Name, Entity::Account) => Key::Account,
            (Key::Name, Entity::User | Entity::Coordinator) => Key::User,
            (Key::Name, Entity::Association) => Key::Id,
            (Key::Name, Entity::Wckey) => Key::Wckey,
            (Key::Name, Entity::Event) => Key::Nodes,
            (Key::Qos, Entity::Qos) => Key::Name,
            (Key::Limit(Limit::MaxJobs, _), Entity::Qos) => Key::Limit(Limit::MaxJobsPerUser, None),
            (Key::Limit(Limit::MaxJobsAccrue, _), Entity::Qos) => Key::Limit(Limit::MaxJobsAccruePerUser, None),
            (Key::Limit(Limit::MaxSubmitJobs, _), Entity::Qos) => Key::Limit(Limit::MaxSubmitJobsPerUser, None),
            _ => self,
        }
    }

    pub fn is_option(self) -> bool {
        OPTIONS.iter().any(|row| row.2 == self)
    }
}

/// `Key=value`, `Key+=value` or `Key-=value`.
#[derive(Clone, Copy, Debug)]
pub struct Term<'a> {
    pub key: Key,
    pub sign: Option<char>,
    /// Without its quotes.
    pub value: &'a str,
}

impl<'a> Term<'a> {
    /// A word without a key names records.
    pub fn read(word: &'a str, entity: Entity) -> Result<Term<'a>, Refusal> {
        let (name, value) = word.split_once('=').unwrap_or(("Name", word));
        let (name, sign) = split_sign(name.trim());
        let unknown = || Code::BadRequest.because(format!("Unknown option: {word:.100}; see sacctmgr --help"));
        Ok(Term { key: Key::named(name).ok_or_else(unknown)?.of(entity), sign, value: unquoted(value) })
    }

    pub fn items(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.value.split(',').map(unquoted).filter(|item| !item.is_empty())
    }

    /// Whether it says to lift or clear the setting.
    pub fn clears(&self) -> bool {
        matches!(self.value, "" | "-1")
    }

    /// In lower case, and fit for a line of a dump.
    pub fn text(&self) -> Result<Text, Refusal> {
        let value = self.value;
        if value.len() > TEXT_BYTES || value.contains(char::is_control) || value.contains('\'') && value.contains('"') {
            let remedy = format!("write at most {TEXT_BYTES} bytes, on one line and with one kind of quote");
            return Err(self.invalid(remedy));
        }
        Ok(value.to_lowercase().into())
    }

    pub fn invalid(&self, remedy: impl std::fmt::Display) -> Refusal {
        Code::BadRequest.because(format!("Invalid {} value {:?}: {remedy}", self.key.heading(), clipped(self.value)))
    }

    pub fn out_of_place(&self) -> Refusal {
        let (key, value) = (self.key.heading(), self.value);
        Code::BadRequest.because(format!(
            "Unknown option: {key}={value:.100} does not apply here; conditions follow 'where', new values 'set'"
        ))
    }
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(100)]
}

/// Takes the `+` or `-` off the end of what stands before an `=`.
pub fn split_sign(name: &str) -> (&str, Option<char>) {
    let bare = name.strip_suffix(['+', '-']).unwrap_or(name);
    (bare, name[bare.len()..].chars().next())
}

pub fn unquoted(text: &str) -> &str {
    let text = text.trim();
    ['\'', '"'].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

/// A name for a new record.
pub fn new_name(name: &str) -> Result<Text, Refusal> {
    let is_odd = |letter: char| letter.is_control() || ",'\"|=".contains(letter);
    if name.is_empty() || name.len() > NAME_BYTES || name.contains(is_odd) || name.starts_with(['*', '+', '-']) {
        return Err(Code::BadRequest.because(format!(
            "{:?} is no name: write 1 to {NAME_BYTES} bytes without , | = or quotes, and no *, + or - first",
            clipped(name)
        )));
    }
    Ok(name.to_lowercase().into())
}

#[derive(Clone, Debug, Default)]
pub struct Words<'a>(pub Vec<Term<'a>>);

impl<'a> Words<'a> {
    /// Gives the conditions, and what follows `set`.
    pub fn read(words: &'a [Text], entity: Entity) -> Result<(Words<'a>, Words<'a>), Refusal> {
        let (mut parts, mut setting) = ([Words::default(), Words::default()], false);
        for word in words {
            let option = OPTIONS.iter().find(|(name, least, _)| word.len() >= *least && shortens(word, name));
            match option {
                _ if word.eq_ignore_ascii_case("where") => setting = false,
                _ if word.eq_ignore_ascii_case("set") => setting = true,
                Some(&(_, _, key)) => parts[0].0.push(Term { key, sign: None, value: "" }),
                None => parts[usize::from(setting)].0.push(Term::read(word, entity)?),
            }
        }
        Ok(parts.into())
    }

    /// For a command that has no use for `set`.
    pub fn read_all(words: &'a [Text], entity: Entity) -> Result<Words<'a>, Refusal> {
        let (conditions, settings) = Words::read(words, entity)?;
        Ok(Words([conditions.0, settings.0].concat()))
    }

    pub fn has(&self, key: Key) -> bool {
        self.last(key).is_some()
    }

    pub fn last(&self, key: Key) -> Option<Term<'a>> {
        self.0.iter().rfind(|term| term.key == key).copied()
    }

    /// Removes the terms whose keys `wanted` picks, and returns them.
    pub fn take(&mut self, wanted: impl Fn(Key) -> bool) -> Words<'a> {
        Words(self.0.extract_if(.., |term| wanted(term.key)).collect())
    }

    /// Removes the key's terms, and returns the last.
    pub fn take_one(&mut self, key: Key) -> Option<Term<'a>> {
        self.take(|it| it == key).0.pop()
    }

    /// Removes the key's terms, and returns each name in them once.
    pub fn take_names(&mut self, key: Key) -> Result<Vec<Text>, Refusal> {
        let names = self.take(|it| it == key).0.iter().flat_map(Term::items).map(new_name).collect::<Result<_, _>>();
        names.map(|names: Vec<_>| itertools::Itertools::unique(names.into_iter()).collect())
    }

    /// Refuses what is left.
    pub fn finish(&self) -> Result<(), Refusal> {
        self.0.first().map_or(Ok(()), |term| Err(term.out_of_place()))
    }
}
