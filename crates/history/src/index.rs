//! The SQLite tables that say where in the archive each run and blob is.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use drover_model::{Digest, JobId};
use drover_store::{Place, Store};
use itertools::Itertools;
use rusqlite::{Connection, OpenFlags, OptionalExtension, params};

use crate::row::{Pointer, Row, Selection};
use crate::{Error, Result, checked_pages, lock};

/// A release that changes the tables changes this too, and so rebuilds them.
const LAYOUT: i64 = 2;
const TABLES: &str = "
    CREATE TABLE progress (layout, store, next_sequence, next_block);
    CREATE TABLE runs (
        head INTEGER, task INTEGER, attempt INTEGER, sequence INTEGER, block INTEGER,
        id INTEGER, user INTEGER, submitted INTEGER, ended INTEGER, last_task INTEGER,
        PRIMARY KEY (head, task, attempt, sequence)
    ) WITHOUT ROWID;
    CREATE INDEX by_task_id ON runs (id) WHERE id <> head;
    CREATE INDEX by_user ON runs (user, ended, submitted);
    CREATE INDEX by_end ON runs (ended, submitted);
    CREATE TABLE blobs (digest BLOB PRIMARY KEY, block INTEGER) WITHOUT ROWID;";
const IDLE_CONNECTIONS: usize = 4;
const OFFSET_BITS: u32 = 40;

/// How much of the archive is covered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Progress {
    pub next_block: Place,
    pub next_sequence: u64,
}

pub struct Index {
    path: PathBuf,
    store: i64,
    idle: Mutex<Vec<Connection>>,
}

fn number(place: Place) -> i64 {
    i64::from(place.segment) << OFFSET_BITS | place.offset as i64
}

fn place(number: i64) -> Place {
    Place { segment: (number >> OFFSET_BITS) as u32, offset: number as u64 & ((1 << OFFSET_BITS) - 1) }
}

impl Index {
    fn of(store: &Store) -> Index {
        Index { path: store.folder().join("index"), store: store.identity() as i64, idle: Mutex::default() }
    }

    pub fn open(store: &Store) -> Result<Option<(Index, Progress)>> {
        let index = Index::of(store);
        if !index.path.exists() {
            return Ok(None);
        }
        // A write-ahead log that has lost its end would lay old pages over the newer ones of the last checkpoint.
        let checkpointed = index.progress(&connect(&index.path, "?immutable=1")?)?;
        let progress = index.with_connection(|connection| index.progress(connection))?;
        if progress < checkpointed { Err(Error::Mismatch) } else { Ok(Some((index, progress))) }
    }

    pub fn remove(store: &Store) {
        let path = Index::of(store).path;
        // What cannot be removed is found unusable again.
        fs::remove_file(path.with_file_name("index-wal")).ok();
        fs::remove_file(path).ok();
    }

    pub fn create(store: &Store) -> Result<Index> {
        Index::remove(store);
        let index = Index::of(store);
        // SQLite gives its other files the mode of this one.
        let created = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&index.path);
        created.map_err(|cause| drover_store::Error::Io { action: "create", path: index.path.clone(), cause })?;
        let connection = connect(&index.path, "")?;
        checked_pages::prepare(&connection)?;
        connection.execute_batch(&format!(
            "PRAGMA journal_mode = OFF; BEGIN; {TABLES} INSERT INTO progress VALUES ({LAYOUT}, {}, 0, 0); COMMIT;
             PRAGMA journal_mode = WAL;",
            index.store
        ))?;
        Ok(index)
    }

    fn with_connection<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let idle = lock(&self.idle).pop();
        let mut connection = match idle {
            Some(connection) => connection,
            None => {
                let connection = connect(&self.path, "")?;
                connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608")?;
                connection
            }
        };
        let result = work(&mut connection)?;
        let mut idle = lock(&self.idle);
        if idle.len() < IDLE_CONNECTIONS {
            idle.push(connection);
        }
        Ok(result)
    }

    fn progress(&self, connection: &Connection) -> Result<Progress> {
        let query = "SELECT next_block, next_sequence FROM progress WHERE layout = ? AND store = ?";
        let progress = connection.query_one(query, [LAYOUT, self.store], |row| {
            Ok(Progress { next_block: place(row.get(0)?), next_sequence: row.get::<_, i64>(1)? as u64 })
        });
        progress.optional()?.ok_or(Error::Mismatch)
    }

    pub fn add(&self, rows: &[Row], blobs: &HashMap<Digest, Place>, progress: Progress) -> Result<()> {
        self.with_connection(|connection| {
            let change = connection.transaction()?;
            {
                let mut insert = change.prepare_cached("INSERT OR IGNORE INTO runs VALUES (?,?,?,?,?,?,?,?,?,?)")?;
                for Row { pointer, id, last_task, user, submitted, ended } in rows {
                    let (head, task, attempt) = pointer.order;
                    let (sequence, block) = (pointer.sequence as i64, number(pointer.block));
                    insert.execute((
                        head.0,
                        task,
                        attempt,
                        sequence,
                        block,
                        id.0,
                        user.0,
                        submitted.0,
                        ended.0,
                        last_task,
                    ))?;
                }
                let mut insert = change.prepare_cached("INSERT OR IGNORE INTO blobs VALUES (?,?)")?;
                for (digest, &block) in blobs {
                    insert.execute(params![digest.0, number(block)])?;
                }
            }
            let reached = [progress.next_sequence as i64, number(progress.next_block)];
            change.execute("UPDATE progress SET next_sequence = ?, next_block = ?", reached)?;
            Ok(change.commit()?)
        })
    }

    pub fn blob(&self, digest: Digest) -> Result<Option<Place>> {
        self.with_connection(|connection| {
            let mut query = connection.prepare_cached("SELECT block FROM blobs WHERE digest = ?")?;
            Ok(query.query_one([digest.0], |row| row.get(0).map(place)).optional()?)
        })
    }

    /// Visits in ascending order.
    pub fn select(
        &self,
        selection: &Selection,
        bound: u64,
        visit: &mut dyn FnMut(Pointer) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        self.with_connection(|connection| {
            let mut query = connection.prepare(&query(selection, bound))?;
            let mut rows = query.raw_query();
            while let Some(row) = rows.next()? {
                let order = (JobId(row.get(0)?), row.get(1)?, row.get(2)?);
                let pointer = Pointer { order, sequence: row.get::<_, i64>(3)? as u64, block: place(row.get(4)?) };
                if visit(pointer)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }
}

fn connect(path: &Path, options: &str) -> Result<Connection> {
    let escaped = path.as_os_str().as_bytes().iter().format_with("", |byte, put| put(&format_args!("%{byte:02x}")));
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | OpenFlags::SQLITE_OPEN_URI;
    Ok(Connection::open_with_flags_and_vfs(format!("file:{escaped}{options}"), flags, checked_pages::layer())?)
}

/// Only numbers go into the text. The way to the rows is named, since SQLite has no statistics to choose by, and it
/// sorts a large answer in temporary files.
fn query(selection: &Selection, bound: u64) -> String {
    let Selection { ids, tasks, users, since, until } = selection;
    let mut tests = vec![format!("sequence < {bound}")];
    tests.extend(tasks.map(|(first, last)| format!("task <= {last} AND last_task >= {first}")));
    tests.extend(since.map(|since| format!("ended >= {}", since.0)));
    tests.extend(until.map(|until| format!("submitted <= {}", until.0)));
    // The plus keeps a column from being looked up by.
    let by_user = ids.is_empty() && !users.is_empty();
    let user = if by_user { "user" } else { "+user" };
    tests.extend((!users.is_empty()).then(|| format!("{user} IN ({})", users.iter().format(","))));
    let tests = tests.join(" AND ");
    let select = |way: &str| format!("SELECT head, task, attempt, sequence, block FROM runs {way} {tests}");
    let rows = match ids.iter().join(",") {
        ids if !ids.is_empty() => format!(
            "{} UNION ALL {}",
            select(&format!("WHERE head IN ({ids}) AND")),
            select(&format!("INDEXED BY by_task_id WHERE id IN ({ids}) AND id <> head AND head NOT IN ({ids}) AND"))
        ),
        _ if by_user => select("INDEXED BY by_user WHERE"),
        _ if since.is_some() => select("INDEXED BY by_end WHERE"),
        _ => select("WHERE"),
    };
    format!("{rows} ORDER BY 1, 2, 3, 4")
}
