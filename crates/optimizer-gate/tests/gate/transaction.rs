//! What a change keeps, and what it does when something goes wrong. Kills are tested on the binary.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown, symlink};
use std::sync::atomic::{AtomicBool, Ordering};

use optimizer_gate::{Answer, Edit, ErrorKind, Host, Question, Request};

use crate::home::{CONFIG, Home, Says, wait};

const NOISY: &str = "// mine\r\n{\r\n\tlogging: { level: 'debug', file: '${LOG}' }, /* so */\r\n\tunknown: 0x1F,\r\n}";
const QUIET: &str =
    "// mine\r\n{\r\n\tlogging: { file: '${LOG}' }, /* so */\r\n\tunknown: 0x1F,\r\n}";
const CHECK: &str = "debug-left-on";
const LOCK: &str = ".openclaw/openclaw.json.lock";
const VALID: &str = r#"echo '{"valid": true}'"#;

/// Edits the config, and adds a file in a new folder.
fn two_files(home: &Home) -> Request {
    let mut draft = home.gate().draft(&home.target());
    draft
        .edit(home.config(), &Edit::Remove("logging.level".into()))
        .unwrap();
    draft
        .write(home.at(".openclaw/extensions/new/index.js"), "new", 0o644)
        .unwrap();
    draft.into_request("Add a plugin", "add").unwrap()
}

/// A validator that runs `script` when it is shown a candidate, which is in the middle of a change.
fn on_candidate(home: &Home, script: &str) {
    home.install_openclaw(
        "2026.9.6",
        &format!("case $OPENCLAW_CONFIG_PATH in *candidate*) {script};; esac; {VALID}"),
    );
}

#[test]
fn only_the_edited_value_changes_and_nothing_is_left_beside_it() {
    let home = Home::openclaw(NOISY);
    let applied = home.fix(CHECK).unwrap();
    assert_eq!(
        home.tree(".openclaw"),
        [(home.at(CONFIG), QUIET.into())].into()
    );
    assert_eq!(applied.verification.unwrap().by, "aq gate audit");
}

#[test]
fn the_mode_and_the_owner_stay_and_backups_are_private() {
    for mode in [0o600, 0o640, 0o664, 0o400] {
        let home = Home::openclaw(NOISY);
        // Only root can give a file away. For anybody else it stays their own.
        let _ = chown(home.at(CONFIG), Some(4321), Some(8765));
        home.chmod(CONFIG, mode);
        let identity = || {
            home.at(CONFIG)
                .metadata()
                .map(|file| (file.uid(), file.gid(), file.mode()))
                .unwrap()
        };
        let before = identity();
        home.fix(CHECK).unwrap();
        assert_eq!(identity(), before);
        home.roll_back(None);
        assert_eq!(identity(), before);
        assert!(
            home.tree("state")
                .keys()
                .all(|file| home.mode(file) == 0o600 && home.mode(file.parent().unwrap()) == 0o700)
        );
    }
}

#[test]
fn a_chain_of_links_survives() {
    let home = Home::openclaw("");
    on_candidate(&home, r#"echo "$OPENCLAW_CONFIG_PATH" > ~/candidate"#);
    home.write("dotfiles/claw.json", NOISY);
    fs::create_dir(home.at("store")).unwrap();
    symlink("../dotfiles/claw.json", home.at("store/link")).unwrap();
    home.chmod("store", 0o500);
    fs::remove_file(home.at(CONFIG)).unwrap();
    symlink("../store/link", home.at(CONFIG)).unwrap();
    home.fix(CHECK).unwrap();
    assert_eq!(
        home.tree("dotfiles"),
        [(home.at("dotfiles/claw.json"), QUIET.into())].into()
    );
    assert!(
        home.read("candidate")
            .starts_with(home.at(".openclaw").to_str().unwrap())
    );
    home.roll_back(None);
    assert!(home.at(CONFIG).is_symlink() && home.at("store/link").is_symlink());
    assert_eq!(
        home.tree(".openclaw"),
        [(home.at(CONFIG), NOISY.into())].into()
    );
    home.chmod("store", 0o700);
}

#[test]
fn a_hard_link_or_a_stray_byte_is_refused_rather_than_lost() {
    let home = Home::openclaw(NOISY);
    fs::hard_link(home.at(CONFIG), home.at("copy")).unwrap();
    assert!(
        home.fix(CHECK)
            .unwrap_err()
            .message()
            .contains("hard links")
    );
    fs::remove_file(home.at("copy")).unwrap();
    home.write(CONFIG, [b"// caf\xe9\n", NOISY.as_bytes()].concat());
    assert!(
        home.fix(CHECK)
            .unwrap_err()
            .message()
            .contains("not valid UTF-8")
    );
}

#[test]
fn an_included_key_is_edited_in_its_own_file() {
    let root = "{ logging: { $include: './parts/logging.json5' } }";
    let home = Home::openclaw(root);
    home.write(
        ".openclaw/parts/logging.json5",
        "{ level: 'debug', file: 'x' } // mine",
    );
    home.fix(CHECK).unwrap();
    assert_eq!(
        [
            home.read(CONFIG),
            home.read(".openclaw/parts/logging.json5")
        ],
        [root, "{ file: 'x' } // mine"]
    );
}

#[test]
fn a_new_issue_is_refused_before_the_config_is_touched() {
    let home = Home::openclaw(NOISY);
    let inode = home.at(CONFIG).metadata().unwrap().ino();
    on_candidate(
        &home,
        r#"echo '{"valid": false, "issues": [{"path": "logging", "message": "no"}]}'; exit 1"#,
    );
    let error = home.allow(two_files(&home)).unwrap_err();
    assert_eq!(
        (
            error.kind(),
            &optimizer_gate::Failure::from(&error).details["issues"][0]
        ),
        (ErrorKind::RolledBack, &"logging: no".into())
    );
    assert_eq!(
        home.tree(".openclaw"),
        [(home.at(CONFIG), NOISY.into())].into()
    );
    assert_eq!(home.at(CONFIG).metadata().unwrap().ino(), inode);
    assert!(
        !home.at(".openclaw/extensions").exists() && home.gate().backups(None).unwrap().is_empty()
    );
}

#[test]
fn without_a_validator_an_unknown_key_is_still_refused() {
    let home = Home::openclaw(NOISY);
    let mut draft = home.gate().draft(&home.target());
    draft
        .edit(home.config(), &Edit::set("gateway.prot", 1))
        .unwrap();
    let error = home
        .allow(draft.into_request("Typo", "typo").unwrap())
        .unwrap_err();
    assert!(
        error.kind() == ErrorKind::RolledBack && error.message().contains("`gateway.prot`"),
        "{error:?}"
    );
    assert_eq!(home.read(CONFIG), NOISY);
}

#[test]
fn an_old_issue_is_no_obstacle_even_if_the_change_reveals_it() {
    let home = Home::openclaw("{ logging: { redactSensitive: 'tools' }, gateway: { port: 0 } }");
    home.install_openclaw(
        "2026.9.6",
        r#"
        if grep -q redactSensitive "$OPENCLAW_CONFIG_PATH"
        then issue='{"path": "logging", "message": "Unrecognized key: \"redactSensitive\""}'
        else issue='{"path": "gateway.port", "message": "too small"}'; fi
        printf 'a plugin logs\n{"valid": false, "issues": [%s]}' "$issue"; exit 1"#,
    );
    let verification = home.fix("retired-key").unwrap().verification.unwrap();
    assert_eq!(
        (verification.by, verification.revealed),
        (
            "openclaw config validate",
            vec!["gateway.port: too small".to_owned()]
        )
    );
}

#[test]
fn a_validator_without_a_verdict_is_no_approval() {
    let home = Home::openclaw(NOISY);
    home.install_openclaw("2026.9.6", "echo crashed >&2; exit 1");
    assert_eq!(home.fix(CHECK).unwrap_err().kind(), ErrorKind::Precondition);
    on_candidate(&home, "exit 0");
    assert_eq!(home.fix(CHECK).unwrap_err().kind(), ErrorKind::RolledBack);
    assert_eq!(home.read(CONFIG), NOISY);
}

#[test]
fn files_that_fail_once_they_are_in_place_are_put_back() {
    let home = Home::openclaw("{ logging: { $include: 'logging.json5' } }");
    home.write(".openclaw/logging.json5", "{ level: 'debug' }");
    home.install_openclaw(
        "2026.9.6",
        &format!(
            r#"grep -q debug ~/.openclaw/logging.json5 && exec {VALID}
        echo '{{"valid": false, "issues": [{{"path": "logging", "message": "no"}}]}}'; exit 1"#
        ),
    );
    let before = home.tree(".openclaw");
    assert_eq!(home.fix(CHECK).unwrap_err().kind(), ErrorKind::RolledBack);
    assert_eq!(home.tree(".openclaw"), before);
}

#[test]
fn an_edit_made_during_validation_wins() {
    let home = Home::openclaw(NOISY);
    on_candidate(&home, "echo '// theirs' >> ~/.openclaw/openclaw.json");
    assert_eq!(
        home.allow(two_files(&home)).unwrap_err().kind(),
        ErrorKind::Stale
    );
    assert_eq!(
        home.tree(".openclaw"),
        [(home.at(CONFIG), format!("{NOISY}// theirs\n").into())].into()
    );
}

#[test]
fn a_change_that_is_dropped_half_way_is_undone_unless_its_file_was_edited_since() {
    for is_edited in [false, true] {
        let home = Home::openclaw(NOISY);
        let new = ".openclaw/extensions/new/index.js";
        on_candidate(&home, "touch ~/validating; sleep 600");
        let (gate, request) = (home.gate(), two_files(&home));
        wait(async {
            let approval = request
                .ask(&Says(|_: &Question| Answer::AllowOnce))
                .await
                .unwrap();
            let validating = async {
                while !home.at("validating").exists() {
                    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
                }
                assert!(
                    gate.recover().unwrap().is_none(),
                    "a change that still runs is left alone"
                );
            };
            tokio::select! { ended = gate.apply(approval) => panic!("{ended:?}"), () = validating => {} }
        });
        assert_eq!(home.read(new), "new");
        if is_edited {
            home.write(new, "theirs");
            let error = gate.recover().unwrap_err();
            assert_eq!(
                optimizer_gate::Envelope::failure(&error, false).exit_code,
                8
            );
            assert_eq!([home.read(new), home.read(CONFIG)], ["theirs", NOISY]);
            assert!(
                gate.backups(None).unwrap()[0].interrupted
                    && home.tree("state").values().any(|copy| copy == b"new")
            );
        } else {
            assert!(!gate.recover().unwrap().unwrap().finished);
            assert_eq!(
                home.tree(".openclaw"),
                [(home.at(CONFIG), NOISY.into())].into()
            );
        }
        assert!(gate.recover().unwrap().is_none());
    }
}

#[test]
fn openclaws_lock_is_held_throughout_respected_and_taken_over_from_the_dead() {
    let home = Home::openclaw(NOISY);
    home.write(LOCK, format!(r#"{{"pid": {}}}"#, std::process::id()));
    assert_eq!(home.fix(CHECK).unwrap_err().kind(), ErrorKind::Locked);
    assert!(home.at(LOCK).exists());
    home.write(LOCK, format!(r#"{{"pid": {}}}"#, i32::MAX));
    on_candidate(&home, &format!("cp ~/{LOCK} ~/seen"));
    home.fix(CHECK).unwrap();
    assert!(
        home.read("seen")
            .starts_with(&format!(r#"{{"pid":{},"createdAt":"#, std::process::id()))
    );
    assert!(!home.at(LOCK).exists());
}

#[test]
fn claude_codes_lock_is_respected_until_it_is_stale() {
    let home = Home::new(Host::ClaudeCode, "{}");
    let change = || {
        let mut draft = home.gate().draft(&home.target());
        draft
            .edit(home.at(".claude.json"), &Edit::set("a", 1))
            .unwrap();
        home.allow(draft.into_request("Set a", "set").unwrap())
    };
    fs::create_dir(home.at(".claude.json.lock")).unwrap();
    let (lock, now) = (
        fs::File::open(home.at(".claude.json.lock")).unwrap(),
        std::time::SystemTime::now(),
    );
    let hour = std::time::Duration::from_secs(3600);
    lock.set_modified(now + hour).unwrap();
    assert_eq!(change().unwrap_err().kind(), ErrorKind::Locked);
    lock.set_modified(now - hour).unwrap();
    change().unwrap();
    assert!(!home.at(".claude.json.lock").exists());
}

#[test]
fn of_parallel_applies_one_wins_and_a_reader_never_sees_half_a_file() {
    let padding = format!("\n// {}", "x ".repeat(50_000));
    let (before, after) = (NOISY.to_owned() + &padding, QUIET.to_owned() + &padding);
    let home = Home::openclaw(&before);
    let (requests, done) = (
        [(); 6].map(|()| home.request(CHECK).unwrap()),
        AtomicBool::new(false),
    );
    let results = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                assert!([&before, &after].contains(&&home.read(CONFIG)));
            }
        });
        let results = requests
            .map(|request| scope.spawn(|| home.allow(request)))
            .map(|thread| thread.join());
        done.store(true, Ordering::Relaxed);
        results.map(Result::unwrap)
    });
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 1);
    assert!(
        results
            .iter()
            .filter_map(|result| result.as_ref().err())
            .all(|error| matches!(error.kind(), ErrorKind::Stale | ErrorKind::Locked))
    );
    assert!(home.read(CONFIG) == after && home.gate().backups(None).unwrap().len() == 1);
}

#[test]
fn rollback_restores_over_a_broken_or_missing_file_and_first_saves_what_it_replaces() {
    let home = Home::openclaw(NOISY);
    let backup = home.fix(CHECK).unwrap().backup_id;
    home.install_openclaw("2026.9.6", "exit 1");
    home.write(CONFIG, b"{ \"gateway\": { \"mo\xff");
    home.roll_back(backup.as_deref());
    assert_eq!(home.read(CONFIG), NOISY);
    home.roll_back(None);
    assert_eq!(
        fs::read(home.at(CONFIG)).unwrap(),
        b"{ \"gateway\": { \"mo\xff"
    );
    fs::remove_dir_all(home.at(".openclaw")).unwrap();
    home.roll_back(backup.as_deref());
    assert_eq!(
        (home.read(CONFIG), home.mode(CONFIG)),
        (NOISY.to_owned(), 0o600)
    );
}

#[test]
fn rollback_takes_away_the_files_and_folders_that_the_change_created() {
    let home = Home::openclaw(NOISY);
    home.allow(two_files(&home)).unwrap();
    assert_eq!(home.mode(".openclaw/extensions/new/index.js"), 0o644);
    home.roll_back(None);
    assert!(home.read(CONFIG) == NOISY && !home.at(".openclaw/extensions").exists());
}

#[test]
fn a_damaged_backup_is_never_restored() {
    let home = Home::openclaw(NOISY);
    home.fix(CHECK).unwrap();
    let (copy, _) = home
        .tree("state")
        .into_iter()
        .find(|(_, bytes)| bytes == NOISY.as_bytes())
        .unwrap();
    home.write(copy, "{}");
    assert!(
        home.gate()
            .prepare_rollback(None, None)
            .unwrap_err()
            .message()
            .contains("damaged")
    );
}

#[test]
fn without_a_backup_nothing_is_changed() {
    let home = Home::openclaw(NOISY);
    home.write("state/backups", "a file is in the way");
    assert_eq!(home.fix(CHECK).unwrap_err().kind(), ErrorKind::Precondition);
    assert_eq!(
        home.tree(".openclaw"),
        [(home.at(CONFIG), NOISY.into())].into()
    );
}

#[test]
fn thirty_backups_of_a_config_are_kept() {
    let home = Home::openclaw("{}");
    for port in 1..=32 {
        let mut draft = home.gate().draft(&home.target());
        draft
            .edit(home.config(), &Edit::set("gateway.port", port))
            .unwrap();
        home.allow(draft.into_request(&format!("Port {port}"), "set").unwrap())
            .unwrap();
    }
    let backups = home.gate().backups(Some(&home.target())).unwrap();
    assert_eq!(
        (backups.len(), &*backups[0].summary, &*backups[29].summary),
        (30, "Port 32", "Port 3")
    );
    assert_eq!(home.tree("state/backups").len(), 90);
}

/// An ACL that lets one other user read and write, and shuts out the file's group.
#[cfg(target_os = "linux")]
fn acl() -> Vec<u8> {
    let entries: [(u16, u16, u32); 5] = [
        (1, 6, !0),
        (2, 6, 1234),
        (4, 0, !0),
        (16, 6, !0),
        (32, 0, !0),
    ];
    let entries = entries.iter().flat_map(|(tag, rights, id)| {
        [
            &tag.to_le_bytes()[..],
            &rights.to_le_bytes(),
            &id.to_le_bytes(),
        ]
        .concat()
    });
    2_u32.to_le_bytes().into_iter().chain(entries).collect()
}

#[cfg(target_os = "linux")]
#[test]
fn the_acl_and_the_extended_attributes_stay_and_none_is_inherited() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};

    let attribute = |home: &Home, name: &str| {
        let mut value = [0; 100];
        let length = getxattr(home.config(), name, &mut value).ok()?;
        Some(value[..length].to_vec())
    };
    let home = Home::openclaw("{ logging: { level: 'debug' } }");
    let attributes = [
        ("system.posix_acl_access", acl()),
        ("user.origin", b"dotfiles".to_vec()),
    ];
    for (name, value) in &attributes {
        match setxattr(home.config(), *name, value, XattrFlags::empty()) {
            // This file system has nothing to keep.
            Err(rustix::io::Errno::NOTSUP) => return,
            set => set.unwrap(),
        }
    }
    let are_kept = || {
        attributes
            .iter()
            .all(|(name, value)| attribute(&home, name).as_ref() == Some(value))
    };
    home.fix("debug-left-on").unwrap();
    assert!(are_kept());
    home.roll_back(None);
    assert!(are_kept());

    let plain = Home::openclaw("{ logging: { level: 'debug' } }");
    plain.chmod(plain.config(), 0o640);
    setxattr(
        plain.at(".openclaw"),
        "system.posix_acl_default",
        &acl(),
        XattrFlags::empty(),
    )
    .unwrap();
    plain.fix("debug-left-on").unwrap();
    assert_eq!(attribute(&plain, "system.posix_acl_access"), None);
}
