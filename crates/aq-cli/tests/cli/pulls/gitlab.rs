//! A stand-in for a GitLab that is served below a path.

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::forge::{BOT, State, TOKEN, Thread, page, refuse, reply};

const MERGE_REQUEST: &str = "/lab/api/v4/projects/5/merge_requests/7/";
const MAX_BODY: usize = 1_000_000;

pub(super) fn respond(state: &mut State, request: &Request) -> ResponseTemplate {
    // A job's token is no private token, and gets this too.
    if request
        .headers
        .get("private-token")
        .is_none_or(|sent| sent != TOKEN)
    {
        return refuse(401, "401 Unauthorized");
    }
    if request.url.path() == "/lab/api/v4/user" {
        return reply(200, account(BOT));
    }
    let Some(rest) = request.url.path().strip_prefix(MERGE_REQUEST) else {
        return refuse(404, "404 Not found");
    };
    let fields: Value = request.body_json().unwrap_or_default();
    let body = fields["body"].as_str().unwrap_or_default();
    assert!(
        !body.lines().any(|line| line.starts_with('/')),
        "a quick action ran: {body}"
    );
    match (
        request.method.as_str(),
        rest.split_once('/').unwrap_or((rest, "")),
    ) {
        ("GET", ("versions", "")) => {
            let version = |head| json!({"head_commit_sha": head, "base_commit_sha": "b", "start_commit_sha": "s"});
            paged(request, state.heads.iter().map(version).collect())
        }
        ("GET", ("diffs", "")) => {
            let files = state.files.iter();
            let files = files
                .map(|it| json!({"old_path": it.old_path, "new_path": it.path, "diff": it.hunks}));
            paged(request, files.collect())
        }
        ("GET", ("discussions", "")) => paged(request, discussions(state)),
        _ if state.is_read_only => refuse(403, "403 Forbidden"),
        _ if body.chars().count() > MAX_BODY => refuse(400, "Note is too long"),
        ("POST", ("discussions", "")) => post_thread(state, body, &fields["position"]),
        ("POST", ("notes", "")) => {
            state.notes.push((BOT.into(), body.into()));
            reply(201, json!({}))
        }
        ("PUT", ("notes", id)) => {
            let note = &mut state.notes[id.parse::<usize>().unwrap()];
            if note.0 != BOT {
                return refuse(403, "403 Forbidden");
            }
            note.1 = body.into();
            reply(200, json!({}))
        }
        ("PUT", ("discussions", id)) if fields["resolved"] == true => {
            let index: usize = id.strip_prefix("thread").unwrap().parse().unwrap();
            state.threads[index].resolved_by = Some(BOT.into());
            reply(200, json!({}))
        }
        _ => refuse(404, "404 Not found"),
    }
}

fn paged(request: &Request, items: Vec<Value>) -> ResponseTemplate {
    let (response, next) = page(request, &items);
    response.insert_header(
        "x-next-page",
        next.map(|next| next.to_string()).unwrap_or_default(),
    )
}

fn account(name: &str) -> Value {
    json!({"id": if name == BOT { 1 } else { 2 }, "username": name})
}

fn discussions(state: &State) -> Vec<Value> {
    let threads = state.threads.iter().enumerate().map(|(id, thread)| {
        let note = json!({
            "id": 1000 + id, "author": account(&thread.author), "body": thread.body,
            "resolved": thread.resolved_by.is_some(), "resolved_by": thread.resolved_by.as_deref().map(account),
        });
        json!({"id": format!("thread{id}"), "notes": [note]})
    });
    let notes = state.notes.iter().enumerate().map(|(id, (author, body))| {
        json!({"id": format!("note{id}"), "notes": [{"id": id, "author": account(author), "body": body}]})
    });
    threads.chain(notes).collect()
}

fn post_thread(state: &mut State, body: &str, position: &Value) -> ResponseTemplate {
    let commits = ["position_type", "base_sha", "start_sha", "head_sha"].map(|key| &position[key]);
    let path = position["new_path"].as_str().unwrap();
    let lines = (position["old_line"].as_u64(), position["new_line"].as_u64());
    let has_paths = state
        .files
        .iter()
        .any(|it| it.path == path && position["old_path"] == it.old_path);
    if commits != ["text", "b", "s", &state.heads[0]]
        || !has_paths
        || !state.lines(path).contains(&lines)
    {
        return refuse(
            400,
            r#"400 Bad request - Note {:line_code=>["must be a valid line code"]}"#,
        );
    }
    let place = match lines {
        (_, Some(new)) => format!("{path}:+{new}"),
        (old, None) => format!("{path}:-{}", old.unwrap()),
    };
    state.threads.push(Thread {
        author: BOT.into(),
        body: body.into(),
        place,
        ..Thread::default()
    });
    reply(201, json!({}))
}
