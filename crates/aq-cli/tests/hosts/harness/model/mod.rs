//! A scripted model that speaks the three APIs. It needs no host, so the other test binary uses it too.

mod dialect;
mod reply;
mod request;

use std::sync::{Arc, Mutex};

use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

pub(crate) use self::reply::{Finding, Reply};
pub(crate) use self::request::{Api, CODEX_COMPACT_PROMPT, Purpose, Request};

/// A model server on loopback that answers from a script and keeps every request.
pub(crate) struct Model {
    server: MockServer,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Model {
    /// Starts one. The script must not block: [`Reply::after`] makes it slow.
    pub(crate) fn start(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let (script, seen) = (Mutex::new(script), Arc::clone(&requests));
        let respond = move |http: &wiremock::Request| {
            let Some(request) = Request::parse(http) else {
                // Told that there is no WebSocket, Codex turns to plain HTTP without retrying.
                return ResponseTemplate::new(if http.headers.contains_key("upgrade") {
                    426
                } else {
                    404
                });
            };
            let serial = {
                let mut seen = seen.lock().unwrap();
                seen.push(request.clone());
                seen.len()
            };
            dialect::respond(&request, script.lock().unwrap()(&request), serial)
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let server = runtime.block_on(async {
            let server = MockServer::builder()
                .disable_request_recording()
                .start()
                .await;
            server
                .register(Mock::given(matchers::any()).respond_with(respond))
                .await;
            server
        });
        Self { server, requests }
    }

    /// Its address, without `/v1`.
    pub(crate) fn url(&self) -> String {
        self.server.uri()
    }

    /// The requests so far, the oldest first.
    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub(crate) fn requests_for(&self, purpose: Purpose) -> Vec<Request> {
        self.requests()
            .into_iter()
            .filter(|request| request.purpose == purpose)
            .collect()
    }
}
