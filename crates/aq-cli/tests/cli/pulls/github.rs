//! A stand-in for an enterprise server of GitHub.

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::forge::{BOT, PAGE, State, TOKEN, Thread, page, refuse, reply};

const PULL: &str = "/api/v3/repos/shop/app/pulls/7";
const MAX_BODY: usize = 65_536;

pub(super) fn respond(state: &mut State, request: &Request) -> ResponseTemplate {
    let credential = request.headers.get("authorization");
    if credential.is_none_or(|sent| *sent != format!("Bearer {TOKEN}")) {
        return refuse(401, "Bad credentials");
    }
    if !request.headers.contains_key("user-agent") {
        return refuse(403, "Request forbidden by administrative rules");
    }
    let body: Value = request.body_json().unwrap_or_default();
    if request.url.path() == "/api/graphql" {
        return reply(200, graphql(state, &body));
    }
    let Some(rest) = request.url.path().strip_prefix(PULL) else {
        return refuse(404, "Not Found");
    };
    match (request.method.as_str(), rest) {
        ("GET", "") => reply(200, json!({"head": {"sha": state.heads[0]}})),
        ("GET", "/files") => {
            let files = state.files.iter().map(|file| {
                json!({"filename": file.path, "previous_filename": file.old_path, "patch": file.hunks})
            });
            paged(request, &Vec::from_iter(files))
        }
        ("GET", "/reviews") => {
            let reviews = state.notes.iter().enumerate().map(|(id, (author, body))| {
                json!({"id": id, "user": account(author, "[bot]"), "body": body})
            });
            paged(request, &Vec::from_iter(reviews))
        }
        _ if state.is_read_only => refuse(403, "Resource not accessible by integration"),
        _ if is_too_long(&body) => refuse(422, "Body is too long (maximum is 65536 characters)"),
        ("POST", "/reviews") => post_review(state, &body),
        ("PUT", rest) => {
            let id: usize = rest.strip_prefix("/reviews/").unwrap().parse().unwrap();
            if state.notes[id].0 != BOT {
                return refuse(403, "Resource not accessible by integration");
            }
            state.notes[id].1 = body["body"].as_str().unwrap().into();
            reply(200, json!({"id": id}))
        }
        _ => refuse(404, "Not Found"),
    }
}

/// The link leads to another host, as behind a proxy that the server does not know of.
fn paged(request: &Request, items: &[Value]) -> ResponseTemplate {
    match page(request, items) {
        (response, Some(next)) => response.insert_header(
            "link",
            format!(r#"<http://inner.invalid/1?page=1>; rel="first", <http://inner.invalid/1?page={next}>; rel="next""#),
        ),
        (response, None) => response,
    }
}

/// A bot's login has a suffix in some places, and not in others.
fn account(name: &str, suffix: &str) -> Value {
    json!({"login": format!("{name}{}", if name == BOT { suffix } else { "" })})
}

fn is_too_long(holder: &Value) -> bool {
    holder["body"].as_str().unwrap_or_default().chars().count() > MAX_BODY
}

fn post_review(state: &mut State, review: &Value) -> ResponseTemplate {
    assert_eq!(review["event"], "COMMENT");
    let body = review["body"].as_str().unwrap_or_default();
    if body.is_empty() || review["commit_id"] != state.heads[0] {
        return refuse(422, "Unprocessable Entity");
    }
    let mut threads = Vec::new();
    for comment in review["comments"].as_array().unwrap() {
        let (path, line) = (comment["path"].as_str().unwrap(), comment["line"].as_u64());
        let is_left = comment["side"] == "LEFT";
        let is_it = |(old, new)| if is_left { old == line } else { new == line };
        if !state.lines(path).into_iter().any(is_it) || is_too_long(comment) {
            return refuse(422, "Line could not be resolved");
        }
        threads.push(Thread {
            author: BOT.into(),
            body: comment["body"].as_str().unwrap().into(),
            place: format!(
                "{path}:{}{}",
                if is_left { '-' } else { '+' },
                line.unwrap()
            ),
            ..Thread::default()
        });
    }
    state.threads.extend(threads);
    state.notes.push((BOT.into(), body.into()));
    reply(200, json!({"id": state.notes.len() - 1}))
}

fn graphql(state: &mut State, request: &Value) -> Value {
    let query = request["query"].as_str().unwrap();
    let index = |name: &str| {
        let id = request["variables"][name].as_str()?;
        id.split_once('_')?.1.parse::<usize>().ok()
    };
    let resolves = query.contains("resolveReviewThread");
    if query.contains("mutation") && (state.is_read_only || resolves && state.cannot_resolve) {
        let error =
            json!({"type": "FORBIDDEN", "message": "Resource not accessible by integration"});
        return json!({"data": null, "errors": [error]});
    }
    if resolves {
        state.threads[index("threadId").unwrap()].resolved_by = Some(BOT.into());
        return json!({"data": {}});
    }
    if query.contains("minimizeComment") {
        state.threads[index("subjectId").unwrap()].is_folded = true;
        return json!({"data": {}});
    }
    let start = index("cursor").unwrap_or(0);
    let shown = state.threads.iter().enumerate().skip(start).take(PAGE);
    let nodes = shown.map(|(id, thread)| {
        let comment = json!({
            "id": format!("comment_{id}"), "body": thread.body, "isMinimized": thread.is_folded,
            "viewerDidAuthor": thread.author == BOT, "author": account(&thread.author, ""),
        });
        json!({
            "id": format!("thread_{id}"), "isResolved": thread.resolved_by.is_some(),
            "resolvedBy": thread.resolved_by.as_ref().map(|name| account(name, "[bot]")),
            "comments": {"nodes": [comment]},
        })
    });
    let end = start + PAGE;
    let more =
        json!({"hasNextPage": end < state.threads.len(), "endCursor": format!("cursor_{end}")});
    let threads = json!({"pageInfo": more, "nodes": Vec::from_iter(nodes)});
    json!({"data": {"viewer": account(BOT, "[bot]"), "repository": {"pullRequest": {"reviewThreads": threads}}}})
}
