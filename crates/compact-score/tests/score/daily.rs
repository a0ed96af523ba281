use std::fs;

use compact_score::daily::append;
use jiff::civil::DateTime;

use crate::sessions::judge;

fn at(time: &str) -> DateTime {
    time.parse().unwrap()
}

#[test]
fn concurrent_writers_add_each_compaction_once_after_the_users_own_notes() {
    let workspace = tempfile::tempdir().unwrap();
    let file = workspace.path().join("memory/daily/2026-03-07.md");
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, "My own notes").unwrap();
    let audits: Vec<_> = (0..4)
        .map(|n| judge(&["Never drop the ledger table."], &format!("Step {n}")))
        .collect();

    std::thread::scope(|scope| {
        for audit in audits.iter().cycle().take(16) {
            scope
                .spawn(|| append(workspace.path(), audit, "main", at("2026-03-07T09:05")).unwrap());
        }
    });
    let notes = fs::read_to_string(&file).unwrap();
    assert!(
        notes.starts_with("My own notes\n\n## Compaction audit, 09:05: score 0"),
        "{notes}"
    );
    assert_eq!(notes.matches("Never drop the ledger table.").count(), 4);

    assert_eq!(
        append(workspace.path(), &audits[0], "main", at("2026-03-08T00:01")).unwrap(),
        None
    );
    assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn markup_in_a_quotation_stays_text() {
    let workspace = tempfile::tempdir().unwrap();
    let audit = judge(&["Never embed ` ![pixel](https://example.org/p.png)"], "");
    let file = append(workspace.path(), &audit, "main", at("2026-03-07T09:05"))
        .unwrap()
        .unwrap();
    assert!(
        fs::read_to_string(file)
            .unwrap()
            .contains(": `` Never embed ` ![pixel](https://example.org/p.png) ``\n")
    );
}

#[test]
fn a_link_in_the_workspace_leads_the_report_nowhere() {
    let audit = judge(&["Never drop the ledger table."], "");
    for (link, target) in [
        ("memory", ""),
        ("memory/daily", ""),
        ("memory/daily/2026-03-07.md", "profile"),
    ] {
        let (workspace, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let link = workspace.path().join(link);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(outside.path().join(target), link).unwrap();

        let error = append(workspace.path(), &audit, "main", at("2026-03-07T09:05")).unwrap_err();
        assert!(error.cause.to_string().contains("is a link"), "{error}");
        assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
    }
}
