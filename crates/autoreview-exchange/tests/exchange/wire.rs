//! Each half of the exchange against lines written by hand, and the two together.

use std::future::pending;
use std::sync::Mutex;
use std::time::Duration;

use aq_core::model::{Answer, BoxFuture, Model, ModelError, Request, Usage};
use aq_core::os::{Env, Process};
use autoreview_exchange::wire::{Error, Event, Guest, Host, Kind, Limits, MAX_LINE_BYTES};
use autoreview_exchange::{Change, Options, Report, Review, Status};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, duplex};
use tokio::sync::mpsc;

use crate::engines::request;

const LIMITS: Limits = Limits {
    schemas: &["review"],
    max_calls: 20,
    max_request_bytes: 100,
};
const PATCH: &str = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n";

/// The other half, played by the test.
struct Other {
    input: DuplexStream,
    output: Lines<BufReader<DuplexStream>>,
}

impl Other {
    /// It, and the pipes of the half under test.
    fn new() -> (Self, DuplexStream, DuplexStream) {
        let ((input, reader), (output, writer)) = (duplex(1 << 16), duplex(1 << 16));
        (
            Self {
                input,
                output: BufReader::new(output).lines(),
            },
            reader,
            writer,
        )
    }

    async fn with_guest() -> (Self, Guest) {
        let (mut host, reader, writer) = Self::new();
        host.say(json!({"type": "event", "name": "review"})).await;
        (host, Guest::accept(reader, writer).await.unwrap().0)
    }

    async fn say(&mut self, line: Value) {
        self.input
            .write_all(versioned(line).as_bytes())
            .await
            .unwrap();
    }

    async fn hear(&mut self) -> Value {
        serde_json::from_str(&self.output.next_line().await.unwrap().unwrap()).unwrap()
    }
}

/// A model that never answers, and tells when a call starts and when it is dropped.
struct Silent(mpsc::UnboundedSender<&'static str>);

impl Model for Silent {
    fn complete<'a>(&'a self, _: &'a Request) -> BoxFuture<'a, Result<Answer, ModelError>> {
        struct Tell<'a>(&'a Silent);
        impl Drop for Tell<'_> {
            fn drop(&mut self) {
                let _ = self.0.0.send("dropped");
            }
        }
        Box::pin(async {
            let (_tell, _) = (Tell(self), self.0.send("started"));
            pending().await
        })
    }
}

fn versioned(mut line: Value) -> String {
    line["version"] = 1.into();
    format!("{line}\n")
}

fn event() -> Event {
    Event {
        name: "review".into(),
        data: Value::Null,
    }
}

fn call(id: u64, request: &Request) -> Value {
    json!({"type": "request", "id": id, "kind": "model", "data": request})
}

fn clean(request: &Request) -> Result<Answer, ModelError> {
    let answer = json!({
        "pass_id": request.prompt.trim_end().rsplit(' ').next(), "review_completion": "complete", "findings": [],
        "overall_correctness": "patch is correct",
    });
    Ok(Answer {
        text: answer.to_string(),
        model: Some("second".into()),
        usage: Usage::call(30, 4),
    })
}

/// The host's report of a real review by a guest, whose result goes through `tamper`.
async fn exchange(model: &dyn Model, tamper: impl FnOnce(&mut Value)) -> (Report, Report) {
    let ((to_guest, input), (from_guest, output)) = (duplex(64), duplex(64));
    let host = Host::new(model, Limits::for_review(1, 256_000, false), &|_| ());
    let guest = async {
        let (guest, _) = Guest::accept(input, output).await.unwrap();
        let change = Change::from_patch(PATCH.as_bytes()).unwrap();
        let report = Review::new(&change, Options::default()).run(&guest).await;
        let mut result = json!(report);
        tamper(&mut result);
        guest.finish(&result).await.unwrap();
        report
    };
    let (result, inside) = tokio::join!(host.converse(from_guest, to_guest, event()), guest);
    (host.report(result), inside)
}

#[tokio::test]
async fn replies_find_their_requests_in_any_order() {
    let (mut host, guest) = Other::with_guest().await;
    let (one, two) = (request("one\u{2028}line"), request("two"));
    let answering = async {
        assert_eq!(
            format!("{}\n", host.hear().await["data"]),
            format!("{}\n", json!(one))
        );
        assert_eq!(
            host.hear().await,
            json!({"version": 1, "type": "request", "id": 2, "kind": "model", "data": two})
        );
        host.say(json!({"type": "reply", "id": 2, "error": {"kind": "refused", "message": "No."}}))
            .await;
        host.say(
            json!({"type": "reply", "id": 1, "data": {"text": "1", "usage": {"input_tokens": 9}}}),
        )
        .await;
    };
    let (first, second, ()) =
        tokio::join!(biased; guest.complete(&one), guest.complete(&two), answering);
    assert_eq!(
        first,
        Ok(Answer {
            text: "1".into(),
            model: None,
            usage: Usage::call(9, 0)
        })
    );
    assert_eq!(
        second,
        Err(ModelError::Refused("No.".into(), Usage::call(0, 0)))
    );
}

#[tokio::test]
async fn a_dropped_request_is_cancelled_and_its_late_reply_answers_no_other() {
    let (mut host, guest) = Other::with_guest().await;
    tokio::select! {
        _ = guest.ask::<bool>(Kind::Approval, &"first") => panic!("nobody answered"),
        _ = host.hear() => {}
    }
    assert_eq!(
        host.hear().await,
        json!({"version": 1, "type": "cancel", "id": 1})
    );
    let answering = async {
        host.hear().await;
        host.say(json!({"type": "reply", "id": 1, "data": true}))
            .await;
        host.say(json!({"type": "reply", "id": 2, "data": false}))
            .await;
    };
    assert_eq!(
        tokio::join!(guest.ask(Kind::Approval, &"second"), answering).0,
        Ok(false)
    );
}

#[tokio::test]
async fn a_host_that_leaves_or_goes_wrong_fails_every_request() {
    for (line, expected) in [
        (String::new(), "left before the result"),
        (versioned(json!({"type": "reply", "id": 9})), "never made"),
        (
            versioned(json!({"type": "event", "name": "review"})),
            "other than a reply",
        ),
        (versioned(json!({"type": "reply"})), "malformed"),
        ("{\"version\": 2}\n".into(), "speaks version 2"),
        (
            "Welcome to the box\n".into(),
            "not part of it: Welcome to the box",
        ),
        ("x".repeat(MAX_LINE_BYTES), "over 16 MiB"),
    ] {
        let (mut host, guest) = Other::with_guest().await;
        let leaving = async {
            host.input.write_all(line.as_bytes()).await.unwrap();
            host.input.shutdown().await.unwrap();
        };
        let request = request("");
        let error = tokio::join!(guest.complete(&request), leaving)
            .0
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(expected) && guest.stopped().await == error,
            "{error}"
        );
        assert!(guest.complete(&request).await.is_err());
    }
}

#[tokio::test]
async fn a_review_crosses_the_wire_and_its_cost_is_counted_by_the_host() {
    let (report, _) = exchange(&clean, |result| {
        (result["usage"], result["model"]) = (json!(Usage::default()), "another".into());
    })
    .await;
    assert_eq!(
        (report.review_status, report.usage),
        (Status::ScopedClean, Usage::call(30, 4))
    );
    assert_eq!(report.model.as_deref(), Some("second"));
}

#[tokio::test]
async fn a_pass_that_the_hosts_calls_do_not_bear_out_is_an_error() {
    for (key, value) in [
        ("passes", json!({"planned": 2, "answered": 2, "cached": 1})),
        ("passes", json!({"planned": 2, "answered": 1, "cached": 0})),
        ("passes", json!({"planned": 0, "answered": 0, "cached": 0})),
        ("problems", json!(["a check failed"])),
        ("review_status", json!("checks-only")),
        ("review_status", json!("nothing-to-review")),
        ("review_status", json!("fine")),
        ("schema_version", json!(2)),
        ("notes", json!(["x".repeat(8 << 20)])),
    ] {
        assert_eq!(
            exchange(&clean, |result| result[key] = value)
                .await
                .0
                .review_status,
            Status::Error,
            "{key}"
        );
    }
}

#[tokio::test]
async fn an_engines_complaint_reaches_the_report_but_not_the_guest() {
    let failing = |_: &Request| Err(ModelError::Unavailable("/home/me/login is gone".into()));
    let (report, inside) = exchange(&failing, |_| ()).await;
    assert_eq!(report.review_status, Status::ReviewerUnavailable);
    assert!(
        json!(report).to_string().contains("/home/me")
            && !json!(inside).to_string().contains("/home/me")
    );
}

#[tokio::test]
async fn a_guest_chooses_no_model_and_gets_nothing_but_a_model() {
    let (asked, told) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()));
    let model = |request: &Request| {
        asked
            .lock()
            .unwrap()
            .push((request.model.clone(), request.thinking.clone()));
        clean(request)
    };
    let progress = |text: &str| told.lock().unwrap().push(text.to_owned());
    let host = Host::new(&model, LIMITS, &progress);
    let (mut guest, reader, writer) = Other::new();
    let asking = async {
        assert_eq!(guest.hear().await["type"], "event");
        guest.say(call(1, &request(""))).await;
        assert_eq!(
            guest.hear().await["data"]["usage"],
            json!({"input_tokens": 30, "output_tokens": 4})
        );
        for (id, kind) in [(2, "fix"), (3, "approval"), (4, "alert")] {
            guest
                .say(json!({"type": "request", "id": id, "kind": kind, "data": request("")}))
                .await;
            assert_eq!(guest.hear().await["error"]["kind"], "unavailable");
        }
        guest
            .say(json!({"type": "request", "id": 5, "kind": "progress", "data": {"text": "a\n\x1b[2J"}}))
            .await;
        guest.say(json!({"type": "result", "data": 7})).await;
    };
    assert_eq!(
        tokio::join!(host.converse(reader, writer, event()), asking)
            .0
            .unwrap(),
        7
    );
    assert_eq!(*asked.lock().unwrap(), [(None, None)]);
    assert_eq!(*told.lock().unwrap(), ["a \\u{1b}[2J"]);
}

#[tokio::test]
async fn a_guest_that_passes_a_limit_is_ended() {
    let plain = request("");
    let given_up = |id| [call(id, &plain), json!({"type": "cancel", "id": id})];
    for (lines, expected) in [
        ((1..=21).flat_map(given_up).collect(), "more than 20 calls"),
        (
            (1..=17).map(|id| call(id, &plain)).collect(),
            "16 calls at once",
        ),
        (vec![call(1, &plain), call(1, &plain)], "out of order"),
        (
            vec![call(1, &request(&"x".repeat(100)))],
            "more than 100 bytes",
        ),
        (
            vec![call(
                1,
                &Request {
                    schema_name: "fix".into(),
                    ..plain.clone()
                },
            )],
            "the kind `fix`",
        ),
        (
            vec![call(
                1,
                &Request {
                    schema: "/etc/schema.json".into(),
                    ..plain.clone()
                },
            )],
            "not an object",
        ),
    ] {
        let lines: String = lines.into_iter().map(versioned).collect();
        let model = Silent(mpsc::unbounded_channel().0);
        let host = Host::new(&model, LIMITS, &|_| ());
        let error = host
            .converse(lines.as_bytes(), tokio::io::sink(), event())
            .await
            .unwrap_err();
        assert!(error.to_string().contains(expected), "{expected}: {error}");
    }
}

#[tokio::test]
async fn a_call_is_dropped_when_its_guest_cancels_it_or_leaves() {
    let (sender, mut calls) = mpsc::unbounded_channel();
    let model = Silent(sender);
    let host = Host::new(&model, LIMITS, &|_| ());
    let (mut guest, reader, writer) = Other::new();
    let asking = async {
        guest.say(call(1, &request(""))).await;
        assert_eq!(calls.recv().await, Some("started"));
        guest.say(json!({"type": "cancel", "id": 1})).await;
        assert_eq!(calls.recv().await, Some("dropped"));
        guest.say(call(2, &request(""))).await;
        assert_eq!(calls.recv().await, Some("started"));
        drop(guest);
        assert_eq!(calls.recv().await, Some("dropped"));
    };
    assert!(matches!(
        tokio::join!(host.converse(reader, writer, event()), asking).0,
        Err(Error::Closed)
    ));
    assert_eq!(host.usage().calls, 2);
}

#[tokio::test]
async fn a_guests_process_gives_its_result_or_its_reason() {
    let host = Host::new(&clean, LIMITS, &|_| ());
    let serve = |line: &str| {
        let guest = Process::shell(
            line,
            Env::default().with("PATH", "/usr/bin:/bin"),
            Duration::from_secs(60),
        );
        host.serve(guest, event(), pending())
    };
    let chatty =
        r#"head -c 200000 /dev/zero >&2; echo '{"version": 1, "type": "result", "data": 7}'"#;
    assert_eq!(serve(chatty).await.unwrap(), 7);
    let error = serve("echo 'no such container' >&2; exit 125")
        .await
        .unwrap_err()
        .to_string();
    assert!(error.contains("125; no such container"), "{error}");
}
