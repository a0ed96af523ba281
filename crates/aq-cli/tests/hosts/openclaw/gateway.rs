//! One gateway with aq installed, which the tests take in turn. Each talks to it as a Telegram user of its own.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::OwnedMutexGuard;

use super::telegram::Telegram;
use crate::harness::{Background, Finding, Host, Model, Purpose, Reply, Request, wait_for};

pub(super) const BUG: &str = "share = 1 / 0";
pub(super) const TITLE: &str = "Divides by zero";
/// The chat that gets alerts, and is asked for approvals.
pub(super) const OWNER: i64 = 100;
pub(super) const GROUP: i64 = -100;

/// It runs for as long as a test has it or waits for it.
static SHARED: Mutex<Weak<tokio::sync::Mutex<Gateway>>> = Mutex::new(Weak::new());

pub(super) struct Gateway {
    pub host: Host,
    process: Background,
    model: Model,
    pub telegram: Telegram,
    script: Arc<Mutex<Script>>,
    /// The current test's user.
    pub user: i64,
    earlier_requests: usize,
}

/// What the model does in the current test.
#[derive(Default)]
pub(super) struct Script {
    /// The steps of each agent, after the words in its instructions by which it is known.
    agents: Vec<(String, VecDeque<Reply>)>,
    /// The file in which a first review finds [`BUG`].
    pub buggy_file: Option<&'static str>,
    pub review_time: Duration,
}

/// The gateway, with no script and no uncommitted file.
pub(super) fn gateway() -> OwnedMutexGuard<Gateway> {
    let running = {
        let mut shared = SHARED.lock().unwrap();
        let running = shared
            .upgrade()
            .unwrap_or_else(|| Arc::new(Gateway::start().into()));
        *shared = Arc::downgrade(&running);
        running
    };
    let mut gateway = running.blocking_lock_owned();
    *gateway.script() = Script::default();
    gateway.host.commit();
    gateway.user += 1;
    gateway.earlier_requests = gateway.model.requests().len();
    gateway
}

impl Gateway {
    fn start() -> Self {
        let script = Arc::<Mutex<Script>>::default();
        let shared = Arc::clone(&script);
        let model = Model::start(move |request| shared.lock().unwrap().answer(request));
        let (host, telegram) = (Host::openclaw(&model), Telegram::start());
        let users: Vec<String> = (OWNER..OWNER + 50).map(|user| user.to_string()).collect();
        let old_loop = json!({"defaultReviewerModel": "scripted/second", "maxIterations": 3});
        host.configure(json!({
            "channels": {"telegram": {
                "enabled": true, "botToken": "1:scripted", "apiRoot": telegram.url(), "dmPolicy": "allowlist",
                "groupPolicy": "open", "groups": {"*": {"requireMention": false}},
                "allowFrom": users, "execApprovals": {"enabled": true, "approvers": [OWNER.to_string()]},
            }},
            "session": {"dmScope": "per-peer"},
            "agents": {"defaults": {"compaction": {"keepRecentTokens": 50}}, "entries": {
                "main": {"default": true, "workspace": host.project},
                "coder": {"workspace": host.home.join("coder"), "model": "scripted/second"},
            }},
            "plugins": {"allow": ["telegram"], "entries": {
                "autoquality-claw": {"enabled": true, "config": old_loop},
                "compact-review": {"enabled": true, "config": {"telegramChatId": OWNER.to_string()}},
                "aq": {"config": {"approvalTimeoutSeconds": 30}},
            }},
        }));
        let installed = host.aq(&["install", "openclaw"]);
        assert_eq!(installed.code, 0, "{installed:#?}");
        host.commit();

        let mut process = host.spawn("openclaw", &["gateway", "run"]);
        wait_for("the gateway", || {
            assert!(!process.has_exited(), "{}", process.output());
            process.output().contains("[gateway] ready").then_some(())
        });
        Self {
            host,
            process,
            model,
            telegram,
            script,
            user: OWNER,
            earlier_requests: 0,
        }
    }

    pub(super) fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    /// Has the agent whose instructions hold `words` take `steps`. Of two that fit, the first scripted goes first.
    pub(super) fn agent(&self, words: &str, steps: impl IntoIterator<Item = Reply>) {
        self.script()
            .agents
            .push((words.to_owned(), steps.into_iter().collect()));
    }

    /// The user writes `text`, and the agent takes `steps`.
    pub(super) fn ask(&self, text: &str, steps: impl IntoIterator<Item = Reply>) {
        self.agent(text, steps);
        self.telegram.write(self.user, text);
    }

    /// A whole turn, which ends with `answer`. Returns the message that the user gets for it.
    pub(super) fn turn(
        &self,
        text: &str,
        steps: impl IntoIterator<Item = Reply>,
        answer: &str,
    ) -> String {
        self.ask(text, steps.into_iter().chain([Reply::text(answer)]));
        self.message(self.user, answer)
    }

    /// A turn in which the agent takes `step`, about which the owner is asked, and ends with `answer`.
    /// With no `decision`, the question is left to expire. Returns all that the owner was sent up to the question.
    pub(super) fn turn_with_question(
        &self,
        step: Reply,
        decision: Option<&str>,
        answer: &str,
    ) -> String {
        let earlier = self.telegram.inbox(OWNER).len();
        self.ask(
            &format!("Go on. Then say: {answer}"),
            [step, Reply::text(answer)],
        );
        // The host's remarks on an earlier question can arrive late, and they also hold a decision and an id.
        let sent = wait_for("the question", || {
            let sent = self.telegram.inbox(OWNER).split_off(earlier);
            let question = sent
                .iter()
                .position(|text| text.contains("approval required"))?;
            Some(sent[..=question].join("\n"))
        });
        if let Some(decision) = decision {
            let id = &sent[sent.rfind("plugin:").unwrap()..][.."plugin:".len() + 36];
            self.telegram
                .write(OWNER, &format!("/approve {id} {decision}"));
            self.message(OWNER, &format!("submitted for {id}"));
        }
        assert_eq!(self.message(self.user, answer), answer);
        sent.replace("&quot;", "\"")
    }

    /// Waits for a message to `user` that holds `words`.
    pub(super) fn message(&self, user: i64, words: &str) -> String {
        let _context = ShowOnPanic(self);
        wait_for(words, || {
            self.telegram
                .inbox(user)
                .into_iter()
                .find(|text| text.contains(words))
        })
    }

    pub(super) fn session(&self) -> String {
        format!("agent:main:direct:{}", self.user)
    }

    /// The model's requests in the current test.
    pub(super) fn requests(&self) -> Vec<Request> {
        self.model.requests().split_off(self.earlier_requests)
    }

    pub(super) fn requests_for(&self, purpose: Purpose) -> Vec<Request> {
        self.requests()
            .into_iter()
            .filter(|request| request.purpose == purpose)
            .collect()
    }

    /// All that the agent was last sent.
    pub(super) fn last_prompt(&self) -> String {
        self.requests_for(Purpose::Agent).last().unwrap().text()
    }

    /// The newest tool result that an agent was sent.
    pub(super) fn last_result(&self) -> String {
        let request = self.requests_for(Purpose::Agent).pop().unwrap();
        messages(&request, "tool")
            .last()
            .unwrap()
            .to_string()
            .replace('\\', "")
    }

    pub(super) fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.host.project.join(file)).unwrap()
    }

    /// The ids of the processes in which this gateway runs aq.
    pub(super) fn aq_processes(&self) -> Vec<String> {
        let home = format!("HOME={}\0", self.host.home.display());
        let ids = std::fs::read_dir("/proc")
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let has = |id: &str, file: &str, text: &str| {
            std::fs::read_to_string(format!("/proc/{id}/{file}"))
                .is_ok_and(|content| content.contains(text))
        };
        ids.filter(|id| has(id, "cmdline", "aq\0hook\0openclaw") && has(id, "environ", &home))
            .collect()
    }
}

/// A call of a tool that the host keeps behind its tool search.
pub(super) fn call(tool: &str, input: Value) -> Reply {
    Reply::tool("tool_call", json!({"id": tool, "args": input}))
}

impl Script {
    fn answer(&mut self, request: &Request) -> Reply {
        match (request.purpose, self.buggy_file) {
            (Purpose::Agent, _) => {
                let told: String = messages(request, "user").map(Value::to_string).collect();
                let mut agents = self
                    .agents
                    .iter_mut()
                    .filter(|(words, _)| told.contains(words));
                agents
                    .find_map(|(_, steps)| steps.pop_front())
                    .unwrap_or_else(|| Reply::stock(request))
            }
            (Purpose::Review, Some(path))
                if request.finding_ids().is_empty() && request.text().contains(BUG) =>
            {
                Reply::review(
                    request,
                    &[Finding {
                        path,
                        line: 1,
                        excerpt: BUG,
                        title: TITLE,
                    }],
                    "open",
                )
            }
            (Purpose::Review, _) => Reply::stock(request).after(self.review_time),
            _ => Reply::stock(request),
        }
    }
}

fn messages<'a>(request: &'a Request, role: &'a str) -> impl Iterator<Item = &'a Value> {
    let all = request.body["messages"].as_array().unwrap().iter();
    all.filter(move |message| message["role"] == role)
        .map(|message| &message["content"])
}

/// Shows the chat and the gateway's log if a wait fails.
struct ShowOnPanic<'a>(&'a Gateway);

impl Drop for ShowOnPanic<'_> {
    #[allow(clippy::print_stderr, reason = "it is part of a failing test's report")]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "{:#?}\n{}",
                self.0.telegram.inbox(self.0.user),
                self.0.process.output()
            );
        }
    }
}
