//! What the stand-ins for both forges share: one pull request, its comments, and faults to be played.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use super::{github, gitlab};

pub(super) const TOKEN: &str = "made-up-forge-token-0000";

/// The account of the token.
pub(super) const BOT: &str = "robot";

/// Far fewer than aq asks for, so that every list has pages.
pub(super) const PAGE: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Github,
    Gitlab,
}

pub(super) struct Forge {
    pub server: MockServer,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(super) struct State {
    /// The head of each push, the newest first.
    pub heads: Vec<String>,
    pub files: Vec<File>,
    pub threads: Vec<Thread>,
    /// Reviews on GitHub and plain notes on GitLab, as author and body.
    pub notes: Vec<(String, String)>,
    pub is_read_only: bool,
    /// As a GitHub job's token without `contents: write`.
    pub cannot_resolve: bool,
    pub refuses_every_line: bool,
    /// What happens to the next writes.
    pub faults: VecDeque<Fault>,
}

pub(super) enum Fault {
    /// The write is made, and this is answered.
    After(ResponseTemplate),
    /// This is answered in place of the write.
    Instead(ResponseTemplate),
}

pub(super) struct File {
    pub old_path: String,
    pub path: String,
    pub hunks: String,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Thread {
    pub author: String,
    pub body: String,
    /// `path:+3` for a line of the new version, and `path:-3` for a removed one.
    pub place: String,
    pub resolved_by: Option<String>,
    pub is_folded: bool,
}

impl Forge {
    pub(super) async fn start(kind: Kind) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        let respond = move |request: &Request| {
            let state = &mut *shared.lock().unwrap();
            let is_write = request.method != "GET" && !request.url.path().ends_with("graphql");
            let fault = is_write.then(|| state.faults.pop_front()).flatten();
            if let Some(Fault::Instead(response)) = fault {
                return response;
            }
            let response = match kind {
                Kind::Github => github::respond(state, request),
                Kind::Gitlab => gitlab::respond(state, request),
            };
            match fault {
                Some(Fault::After(failure)) => failure,
                _ => response,
            }
        };
        let server = MockServer::builder().start().await;
        Mock::given(any())
            .respond_with(respond)
            .mount(&server)
            .await;
        Self { server, state }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl State {
    /// The old and the new number of each line that the diff of `path` shows.
    pub(super) fn lines(&self, path: &str) -> Vec<(Option<u64>, Option<u64>)> {
        let file = self.files.iter().find(|file| file.path == path);
        let file = file.filter(|_| !self.refuses_every_line);
        let (mut old, mut new) = (0, 0);
        let mut lines = Vec::new();
        for line in file.into_iter().flat_map(|file| file.hunks.lines()) {
            if line.starts_with("@@") {
                let start = |index| {
                    let range: &str = line.split(' ').nth(index).unwrap();
                    range[1..]
                        .split(',')
                        .next()
                        .unwrap()
                        .parse::<u64>()
                        .unwrap()
                };
                (old, new) = (start(1), start(2));
                continue;
            }
            let (in_old, in_new) = (!line.starts_with('+'), !line.starts_with('-'));
            lines.push((in_old.then_some(old), in_new.then_some(new)));
            old += u64::from(in_old);
            new += u64::from(in_new);
        }
        lines
    }
}

pub(super) fn reply(status: u16, body: Value) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(body)
}

pub(super) fn refuse(status: u16, message: &str) -> ResponseTemplate {
    reply(status, json!({"message": message}))
}

/// The page of `items` that `request` asks for, and the number of the next.
pub(super) fn page(request: &Request, items: &[Value]) -> (ResponseTemplate, Option<usize>) {
    let asked = request.url.query_pairs().find(|(key, _)| key == "page");
    let number: usize = asked.map_or(1, |(_, number)| number.parse().unwrap());
    let shown = items.iter().skip((number - 1) * PAGE).take(PAGE);
    let next = (number * PAGE < items.len()).then_some(number + 1);
    (reply(200, shown.cloned().collect()), next)
}
