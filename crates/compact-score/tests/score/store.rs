//! OpenClaw's SQLite store.

use std::fs;
use std::path::{Path, PathBuf};

use compact_score::{ReadError, SessionStore, Transcript};
use rusqlite::Connection;
use serde_json::json;

use crate::sessions::{audits, fixture, fixture_path, latest, signal};

fn copy_into(folder: &Path) -> PathBuf {
    let path = folder.join("an agent's store?.sqlite");
    fs::write(
        &path,
        fs::read(fixture_path("openclaw-two-compactions.sqlite")).unwrap(),
    )
    .unwrap();
    path
}

fn only_session(path: &Path) -> Transcript {
    let store = SessionStore::open(path).unwrap();
    let [session] = &store.sessions().unwrap()[..] else {
        panic!("there is one session")
    };
    store.transcript(&session.id).unwrap()
}

#[test]
fn the_store_reads_like_its_export_and_is_left_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let path = copy_into(folder.path());
    Connection::open(&path)
        .unwrap()
        .pragma_update(None, "journal_mode", "wal")
        .unwrap();
    let bytes = fs::read(&path).unwrap();

    assert_eq!(
        json!(audits(&only_session(&path))),
        json!(audits(&fixture("openclaw-two-compactions.jsonl")))
    );
    assert_eq!(
        (
            fs::read(&path).unwrap(),
            fs::read_dir(&folder).unwrap().count()
        ),
        (bytes, 1)
    );
}

#[test]
fn beside_a_gateway_it_sees_what_is_committed_and_counts_a_broken_row() {
    let folder = tempfile::tempdir().unwrap();
    let path = copy_into(folder.path());
    let gateway = Connection::open(&path).unwrap();
    gateway
        .execute_batch(
            "PRAGMA journal_mode = wal; PRAGMA ignore_check_constraints = on;
             UPDATE transcript_events SET event_json = replace(event_json, 'legacy schema', 'ledger table');
             UPDATE transcript_events SET event_json = NULL, event_zstd = x'00' WHERE seq = 2;
             BEGIN IMMEDIATE; DELETE FROM transcript_events;",
        )
        .unwrap();

    let transcript = only_session(&path);
    assert_eq!(transcript.skipped_lines(), 1);
    assert!(signal(&latest(&transcript), "DO NOT TOUCH the ledger table").is_lost());
}

#[test]
fn nothing_from_before_a_reset_is_audited() {
    let path = fixture_path("openclaw-reset-branches.sqlite");
    let audits = audits(&only_session(&path));
    assert_eq!(
        audits.iter().map(|audit| audit.line).collect::<Vec<_>>(),
        [71, 78]
    );
    assert!(
        audits[0]
            .signals
            .iter()
            .map(|signal| signal.line)
            .min()
            .unwrap()
            > RESET_LINE
    );
}

/// Where that fixture's `reset` row is.
const RESET_LINE: usize = 20;

#[test]
fn another_database_is_no_store() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("other.sqlite");
    Connection::open(&path)
        .unwrap()
        .execute_batch("CREATE TABLE recipes (name)")
        .unwrap();
    assert!(matches!(
        SessionStore::open(&path),
        Err(ReadError::NotATranscript(_))
    ));
}
