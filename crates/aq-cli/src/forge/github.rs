//! A pull request on GitHub. The summary is the body of aq's first review.

use aq_core::os::Env;
use aq_core::text::count;
use reqwest::{Method, Url};
use serde_json::{Value, json};

use super::diff::{PullDiff, PullFile};
use super::http::{Api, MAX_PAGES, Repeat, parse_url};
use super::marks::{FindingMark, SummaryMark};
use super::{Comment, Conversation, Forge, ForgeError, Summary, Thread, job_variable, text};

const ADVICE: &str =
    "the job's token needs `pull-requests: write`, which a fork's and Dependabot's never have";

/// GitHub lists no more of a pull request's files.
const MAX_FILES: usize = 3000;

/// Only GraphQL knows threads.
const THREADS: &str = "
query($owner: String!, $name: String!, $number: Int!, $cursor: String) {
  viewer { login }
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $cursor) {
        pageInfo { hasNextPage endCursor }
        nodes {
          id
          isResolved
          resolvedBy { login }
          comments(first: 1) { nodes { id body isMinimized viewerDidAuthor author { login } } }
        }
      }
    }
  }
}";

const RESOLVE: &str = "
mutation($threadId: ID!) { resolveReviewThread(input: { threadId: $threadId }) { thread { id } } }";

const FOLD: &str = "
mutation($subjectId: ID!) {
  minimizeComment(input: { subjectId: $subjectId, classifier: RESOLVED }) { minimizedComment { isMinimized } }
}";

pub(super) struct Github {
    api: Api,
    graphql_url: Url,
    owner: String,
    name: String,
    number: u64,
    head: String,
}

impl Github {
    pub(super) async fn connect(env: &Env) -> Result<Self, ForgeError> {
        let (owner, name) = job_variable(env, "GITHUB_REPOSITORY")?
            .split_once('/')
            .ok_or(ForgeError::Malformed("GITHUB_REPOSITORY"))?;
        let event = std::fs::read(env.path("GITHUB_EVENT_PATH").unwrap_or("".as_ref()));
        let event: Value = serde_json::from_slice(&event.unwrap_or_default()).unwrap_or_default();
        let number = event["pull_request"]["number"]
            .as_u64()
            .or_else(|| number_in_ref(env.get("GITHUB_REF")?))
            .ok_or(ForgeError::NoPullRequest("the event's `pull_request`"))?;
        let token = env.get("GITHUB_TOKEN").or(env.get("GH_TOKEN"));
        let token = token.map(str::trim).ok_or(ForgeError::NoToken {
            variable: "GITHUB_TOKEN",
            advice: "give the step `GITHUB_TOKEN: ${{ github.token }}` under `env`",
        })?;
        let base = parse_url("GITHUB_API_URL", job_variable(env, "GITHUB_API_URL")?)?;
        let credential = ("authorization", format!("Bearer {token}"));
        let mut github = Self {
            graphql_url: graphql_url(&base, env),
            api: Api::new(base, token, credential, ADVICE)?,
            owner: owner.to_owned(),
            name: name.to_owned(),
            number,
            head: String::new(),
        };

        let pull = github.api.get(&github.path("")).await?;
        let head = pull["head"]["sha"].as_str();
        let head = head.ok_or(ForgeError::Malformed("the pull request from the forge"))?;
        let reviewed = event["pull_request"]["head"]["sha"].as_str();
        if reviewed.is_some_and(|reviewed| reviewed != head) {
            return Err(ForgeError::Superseded);
        }
        head.clone_into(&mut github.head);
        Ok(github)
    }

    fn path(&self, rest: &str) -> String {
        format!(
            "repos/{}/{}/pulls/{}{rest}",
            self.owner, self.name, self.number
        )
    }

    /// None of these operations does harm if it is made twice.
    async fn graphql(&self, query: &str, variables: Value) -> Result<Value, ForgeError> {
        let body = json!({"query": query, "variables": variables});
        let url = self.graphql_url.clone();
        let reply = self
            .api
            .send(Method::POST, url, &body, Repeat::Harmless)
            .await?;
        let error = &reply["errors"][0];
        if error.is_null() {
            return Ok(reply["data"].clone());
        }
        let status = if error["type"] == "FORBIDDEN" {
            403
        } else {
            400
        };
        Err(self.api.refusal(status, text(&error["message"])))
    }

    /// The login of the token's account, and all threads.
    async fn threads(&self) -> Result<(String, Vec<Value>), ForgeError> {
        let mut threads = Vec::new();
        let mut cursor = Value::Null;
        for _ in 0..MAX_PAGES {
            let variables = json!({"owner": self.owner, "name": self.name, "number": self.number, "cursor": cursor});
            let data = self.graphql(THREADS, variables).await?;
            let page = &data["repository"]["pullRequest"]["reviewThreads"];
            let Some(nodes) = page["nodes"].as_array() else {
                break;
            };
            threads.extend_from_slice(nodes);
            if page["pageInfo"]["hasNextPage"] != true {
                return Ok((text(&data["viewer"]["login"]).to_owned(), threads));
            }
            cursor = page["pageInfo"]["endCursor"].clone();
        }
        Err(ForgeError::Malformed("the list of threads from the forge"))
    }

    async fn post_review(&self, body: &str, comments: &[Comment]) -> Result<(), ForgeError> {
        let review = json!({
            "commit_id": self.head,
            "event": "COMMENT",
            "body": body,
            "comments": Vec::from_iter(comments.iter().map(review_comment)),
        });
        let url = self.api.url(&self.path("/reviews"));
        match self
            .api
            .send(Method::POST, url, &review, Repeat::WouldDuplicate)
            .await
        {
            // One bad line fails the whole review, and GitHub does not say which.
            Err(ForgeError::Refused { status: 422, .. }) if !comments.is_empty() => {
                let ids = comments.iter().map(|comment| comment.finding_id.clone());
                Err(ForgeError::AnchorsRefused(ids.collect()))
            }
            posted => posted.map(drop),
        }
    }
}

impl Forge for Github {
    async fn diff(&self) -> Result<PullDiff, ForgeError> {
        let files = self.api.list(&self.path("/files")).await?;
        let read = |file: &Value| {
            let path = text(&file["filename"]);
            let old_path = file["previous_filename"].as_str().unwrap_or(path);
            PullFile::new(old_path, path, text(&file["patch"]))
        };
        Ok(PullDiff::new(
            files.iter().map(read),
            files.len() < MAX_FILES,
        ))
    }

    async fn conversation(&self) -> Result<Conversation, ForgeError> {
        let (me, threads) = self.threads().await?;
        let reviews = self.api.list(&self.path("/reviews")).await?;
        let own_summary = |review: &Value| {
            let login = text(&review["user"]["login"]);
            let is_own = login == me || login.strip_suffix("[bot]") == Some(&me);
            Some(Summary {
                id: review["id"].as_u64().filter(|_| is_own)?,
                mark: SummaryMark::read(text(&review["body"]))?,
            })
        };
        Ok(Conversation {
            threads: threads
                .iter()
                .filter_map(|it| own_thread(it, &me))
                .collect(),
            summary: reviews.iter().rev().find_map(own_summary),
        })
    }

    /// To resolve a thread, a job's token needs `contents: write`. Without that it can still fold the comment.
    async fn close(&self, thread: &Thread) -> Result<(), ForgeError> {
        let refusal = match self.graphql(RESOLVE, json!({"threadId": thread.id})).await {
            Err(ForgeError::Denied { refusal, .. }) => refusal,
            resolved => return resolved.map(drop),
        };
        let folded = self.graphql(FOLD, json!({"subjectId": thread.comment_id}));
        folded.await.map(drop).map_err(|_| ForgeError::Denied {
            refusal,
            advice: "to resolve a thread, the job's token needs `contents: write`",
        })
    }

    async fn publish(
        &self,
        comments: &[Comment],
        summary: &str,
        earlier: Option<&Summary>,
    ) -> Result<(), ForgeError> {
        let Some(earlier) = earlier else {
            return self.post_review(summary, comments).await;
        };
        if !comments.is_empty() {
            let findings = count(comments.len(), "new finding");
            let body = format!("aq has {findings}. Its summary above is up to date.");
            self.post_review(&body, comments).await?;
        }
        let url = self
            .api
            .url(&self.path(&format!("/reviews/{}", earlier.id)));
        let body = json!({"body": summary});
        self.api
            .send(Method::PUT, url, &body, Repeat::Harmless)
            .await?;
        Ok(())
    }
}

fn own_thread(thread: &Value, me: &str) -> Option<Thread> {
    // GraphQL names a bot without the suffix that it has elsewhere.
    let is_me = |account: &Value| {
        let login = account["login"].as_str();
        login.is_some_and(|login| login.trim_end_matches("[bot]") == me.trim_end_matches("[bot]"))
    };
    let first = &thread["comments"]["nodes"][0];
    let is_own = first["viewerDidAuthor"]
        .as_bool()
        .unwrap_or(is_me(&first["author"]));
    let resolver = &thread["resolvedBy"];
    Some(Thread {
        mark: FindingMark::read(text(&first["body"])).filter(|_| is_own)?,
        id: text(&thread["id"]).to_owned(),
        comment_id: text(&first["id"]).to_owned(),
        is_closed: thread["isResolved"] == true || first["isMinimized"] == true,
        is_closed_by_another: resolver.is_object() && !is_me(resolver),
    })
}

fn review_comment(comment: &Comment) -> Value {
    let position = &comment.position;
    let (side, line) = match position.new_line {
        Some(line) => ("RIGHT", Some(line)),
        None => ("LEFT", position.old_line),
    };
    json!({"path": position.new_path, "line": line, "side": side, "body": comment.body})
}

/// As in `refs/pull/7/merge`.
fn number_in_ref(name: &str) -> Option<u64> {
    name.strip_prefix("refs/pull/")?
        .split('/')
        .next()?
        .parse()
        .ok()
}

/// It is on the API's own server: `/graphql` beside github.com's root, and beside an enterprise server's `/api/v3`.
fn graphql_url(base: &Url, env: &Env) -> Url {
    let named = env
        .get("GITHUB_GRAPHQL_URL")
        .and_then(|url| Url::parse(url).ok());
    named
        .filter(|url| url.origin() == base.origin())
        .unwrap_or_else(|| {
            let parent = base.path().trim_end_matches('/').trim_end_matches("/v3");
            let mut url = base.clone();
            url.set_path(&format!("{parent}/graphql"));
            url
        })
}
