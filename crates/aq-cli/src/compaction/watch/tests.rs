use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::bail;
use aq_core::os::Env;

use super::*;

const RULE: &str = "Never touch config.yml.";

struct Host {
    home: tempfile::TempDir,
    context: Context,
    settings: Settings,
    alerts: RefCell<Vec<String>>,
}

impl Host {
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let context = Context {
            env: Env::default().with("HOME", home.path()),
            cwd: home.path().join("project"),
        };
        let settings = Settings {
            telegram_chat_id: Some("7".into()),
            ..Settings::default()
        };
        Self {
            home,
            context,
            settings,
            alerts: RefCell::default(),
        }
    }

    fn watch(&self) -> CompactionWatch<'_> {
        CompactionWatch::new(&self.context, "session")
    }

    /// Claude Code's transcript as it stands during the hooks of its first compaction.
    fn unwritten_compaction(&self) -> Source {
        let whole = fs::read_to_string(fixture("claude-two-compactions.jsonl")).unwrap();
        let before: Vec<_> = whole
            .lines()
            .take_while(|line| !line.contains("compact_boundary"))
            .collect();
        let path = self.home.path().join("session.jsonl");
        fs::write(&path, before.join("\n")).unwrap();
        Source::file(&path)
    }

    async fn after(&self, source: &Source, summary: Option<&str>) -> Result<AuditMessage> {
        let send = async |_: &str, text: &str| {
            self.alerts.borrow_mut().push(text.to_owned());
            Ok(())
        };
        self.watch()
            .after(
                &self.settings,
                source,
                summary,
                || Ok(Choice::Offline),
                send,
            )
            .await
    }
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../fixtures/transcripts")
        .join(name)
}

#[tokio::test]
async fn a_summary_that_two_hooks_report_is_alerted_and_handed_out_once() {
    let host = Host::new();
    let (source, watch) = (host.unwritten_compaction(), host.watch());
    assert!(!watch.is_compacting());
    assert!(watch.before(&source).unwrap().unwrap().contains(RULE));
    assert!(watch.is_compacting());

    let message = host
        .after(&source, Some("<summary>Work is under way.</summary>"))
        .await
        .unwrap();
    assert!(!watch.is_compacting());
    assert!(message.note.as_ref().unwrap().contains(RULE));
    assert_eq!(
        CompactionWatch::new(&host.context, "another session").take(),
        None
    );
    assert_eq!(watch.take(), Some(message));

    host.after(&source, Some("Work is under way."))
        .await
        .unwrap();
    assert_eq!(watch.take(), None);
    assert_eq!(host.alerts.borrow().len(), 1);
}

#[tokio::test]
async fn a_later_note_replaces_the_earlier_until_the_session_is_reset() {
    let host = Host::new();
    let (source, watch) = (host.unwritten_compaction(), host.watch());
    host.after(&source, Some("Work is under way."))
        .await
        .unwrap();
    assert!(watch.note().unwrap().contains(RULE));

    let later = host.after(&source, Some(RULE)).await.unwrap();
    assert!(!later.note.as_ref().unwrap().contains(RULE));
    assert_eq!(
        [watch.note(), watch.note()],
        [later.note.clone(), later.note]
    );

    watch.forget();
    assert_eq!((watch.note(), watch.take()), (None, None));
}

#[tokio::test]
async fn a_failed_report_and_alert_are_named_and_the_note_still_goes_out() {
    let mut host = Host::new();
    host.settings.workspace_dir = Some("notes".into());
    let source = Source::file(&fixture("homelab-telegram.jsonl"));
    let send = async |_: &str, _: &str| bail!("the channel is down");
    host.watch()
        .after(&host.settings, &source, None, || Ok(Choice::Offline), send)
        .await
        .unwrap();

    let AuditMessage { line, note } = host.watch().take().unwrap();
    assert!(
        line.contains("No daily report: `workspaceDir` is a relative path"),
        "{line}"
    );
    assert!(line.ends_with("No alert: the channel is down."), "{line}");
    assert!(note.unwrap().contains("Do NOT touch CT 101"));
    assert!(!host.context.cwd.exists());
}

#[tokio::test]
async fn a_compaction_that_is_nowhere_to_be_found_is_not_audited() {
    let host = Host::new();
    let error = host
        .after(&host.unwritten_compaction(), None)
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("holds no compaction yet"),
        "{error}"
    );
    assert_eq!(host.watch().take(), None);
}

#[tokio::test]
async fn openclaws_session_is_found_in_the_store_that_its_hook_only_hints_at() {
    let host = Host::new();
    let agent = host.home.path().join(".openclaw/agents/main");
    let store = agent.join("agent/openclaw-agent.sqlite");
    fs::create_dir_all(agent.join("agent")).unwrap();
    fs::write(
        &store,
        fs::read(fixture("openclaw-two-compactions.sqlite")).unwrap(),
    )
    .unwrap();
    let id = Source::in_file(&store)
        .unwrap()
        .remove(0)
        .stored
        .unwrap()
        .id;
    let hint = format!(
        "sqlite:main:{id}:{}/sessions/sessions.json",
        agent.display()
    );
    let homeless = Context {
        env: Env::default(),
        ..host.context.clone()
    };

    for (context, hint) in [(&homeless, Some(hint.as_str())), (&host.context, None)] {
        let source = Source::of_openclaw(context, hint, "main", &id).unwrap();
        assert!(
            host.after(&source, None)
                .await
                .unwrap()
                .note
                .unwrap()
                .contains("DO NOT TOUCH")
        );
    }
    assert!(Source::of_openclaw(&host.context, Some(&hint), "main", "another").is_err());
}
