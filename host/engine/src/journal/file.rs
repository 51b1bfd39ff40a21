//! The journal's file and its format.

use std::fs::{DirBuilder, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use super::{JournalError, Trouble};

pub(super) const NAME: &str = "journal.db";
/// How long another process may hold the file before that is an error.
const PATIENCE: Duration = Duration::from_secs(10);

const SHORT_LOG_BYTES: u64 = 512 << 10;

/// Entry `n` takes format `n` to `n + 1`. Once released, an entry never changes.
const MIGRATIONS: &[&str] = &[include_str!("format-1.sql")];

pub(super) fn open(home: &Path) -> Result<Connection, Trouble> {
    DirBuilder::new().recursive(true).mode(0o700).create(home)?;
    let path = home.join(NAME);
    // SQLite gives its side files the same mode. Only a new file is opened here, since closing one
    // that this process has open elsewhere would drop SQLite's locks on it.
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
        _ => {}
    }
    let mut connection = Connection::open(&path)?;
    connection.busy_timeout(PATIENCE)?;
    if format(&connection, &path)? < MIGRATIONS.len() {
        use_wal(&connection)?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have got there first.
        for migration in &MIGRATIONS[format(&transaction, &path)?..] {
            transaction.execute_batch(migration)?;
        }
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        transaction.commit()?;
    }
    // A commit then survives the death of the process, though not always that of the machine.
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    Ok(connection)
}

/// Folding the log into the file waits for the disk, which would be a quarter of a hook process's time.
/// So a short log is left for the next process to add to.
pub(super) fn before_closing(connection: &Connection, home: &Path) {
    if home.join(format!("{NAME}-wal")).metadata().is_ok_and(|log| log.len() < SHORT_LOG_BYTES) {
        let _ = connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
    }
}

fn format(connection: &Connection, path: &Path) -> Result<usize, Trouble> {
    let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let known = MIGRATIONS.len() as u32;
    if found > known {
        return Err(JournalError::Newer { path: path.to_owned(), found, known }.into());
    }
    Ok(found as usize)
}

/// This switch does not wait for other processes by itself.
fn use_wal(connection: &Connection) -> rusqlite::Result<()> {
    let started = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < PATIENCE =>
            {
                thread::sleep(Duration::from_millis(2));
            }
            done => return done,
        }
    }
}
