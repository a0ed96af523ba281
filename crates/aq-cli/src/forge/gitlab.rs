//! A merge request on GitLab. The summary is a plain note, which does not hold up a merge as a thread would.

use aq_core::os::Env;
use reqwest::Method;
use serde_json::{Value, json};

use super::diff::{PullDiff, PullFile};
use super::http::{Api, Repeat, parse_url};
use super::marks::{FindingMark, SummaryMark};
use super::{Comment, Conversation, Forge, ForgeError, Summary, Thread, job_variable, text};

const ADVICE: &str = "GITLAB_TOKEN must be an access token with the `api` scope and the Developer role; \
                      a job's own token cannot comment";

pub(super) struct Gitlab {
    api: Api,
    /// The merge request's path in the API.
    path: String,
    /// The newest version of its diff.
    version: Value,
}

impl Gitlab {
    pub(super) async fn connect(env: &Env) -> Result<Self, ForgeError> {
        let number = job_variable(env, "CI_MERGE_REQUEST_IID")?;
        // A fork's pipeline runs in the fork, and the merge request is the parent's.
        let project = job_variable(env, "CI_MERGE_REQUEST_PROJECT_ID")
            .or_else(|_| job_variable(env, "CI_PROJECT_ID"))?;
        let token = ["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "GITLAB_API_TOKEN"]
            .into_iter()
            .find_map(|name| env.get(name));
        let token = token.map(str::trim).ok_or(ForgeError::NoToken {
            variable: "GITLAB_TOKEN",
            advice: "it must be an access token with the `api` scope, since CI_JOB_TOKEN cannot comment. \
                     A fork's pipeline does not get it",
        })?;
        let base = parse_url("CI_API_V4_URL", job_variable(env, "CI_API_V4_URL")?)?;
        let api = Api::new(base, token, ("private-token", token.to_owned()), ADVICE)?;
        let project = project.replace('/', "%2F");
        let path = format!("projects/{project}/merge_requests/{number}");

        let versions = api.list(&format!("{path}/versions")).await?;
        // In a pipeline on the merged result, the job's commit is the trial merge.
        let reviewed = env
            .get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA")
            .or(env.get("CI_COMMIT_SHA"));
        let is_reviewed = |version: &Value| version["head_commit_sha"].as_str() == reviewed;
        if versions.iter().position(is_reviewed) > Some(0) {
            return Err(ForgeError::Superseded);
        }
        let version = versions.into_iter().next();
        Ok(Self {
            version: version.ok_or(ForgeError::Malformed("the merge request from the forge"))?,
            api,
            path,
        })
    }

    async fn write(&self, method: Method, rest: &str, body: &Value) -> Result<(), ForgeError> {
        let repeat = match method {
            Method::POST => Repeat::WouldDuplicate,
            _ => Repeat::Harmless,
        };
        let url = self.api.url(&format!("{}/{rest}", self.path));
        self.api.send(method, url, body, repeat).await.map(drop)
    }

    fn discussion(&self, comment: &Comment) -> Value {
        let place = &comment.position;
        let mut position = json!({
            "position_type": "text",
            "base_sha": self.version["base_commit_sha"],
            "start_sha": self.version["start_commit_sha"],
            "head_sha": self.version["head_commit_sha"],
            "old_path": place.old_path,
            "new_path": place.new_path,
        });
        for (key, line) in [("old_line", place.old_line), ("new_line", place.new_line)] {
            if let Some(line) = line {
                position[key] = line.into();
            }
        }
        json!({"body": comment.body, "position": position})
    }
}

impl Forge for Gitlab {
    async fn diff(&self) -> Result<PullDiff, ForgeError> {
        let files = match self.api.list(&format!("{}/diffs", self.path)).await {
            // Before 15.7, only a version has the diff.
            Err(ForgeError::Refused { status: 404, .. }) => {
                let path = format!("{}/versions/{}", self.path, self.version["id"]);
                let version = self.api.get(&path).await?;
                let files = version["diffs"].as_array().cloned();
                files.ok_or(ForgeError::Malformed("the diff from the forge"))?
            }
            listed => listed?,
        };
        let read = |file: &Value| {
            let [old_path, path, diff] =
                ["old_path", "new_path", "diff"].map(|key| text(&file[key]));
            PullFile::new(old_path, path, diff)
        };
        let is_complete = !text(&self.version["state"]).starts_with("overflow");
        Ok(PullDiff::new(files.iter().map(read), is_complete))
    }

    async fn conversation(&self) -> Result<Conversation, ForgeError> {
        let me = self.api.get("user").await?;
        let is_me = |account: &Value| match account.get("id").zip(me.get("id")) {
            Some((id, own_id)) => id == own_id,
            None => account["username"].is_string() && account["username"] == me["username"],
        };
        let mut conversation = Conversation::default();
        for discussion in self.api.list(&format!("{}/discussions", self.path)).await? {
            let first = &discussion["notes"][0];
            if !is_me(&first["author"]) {
                continue;
            }
            let body = text(&first["body"]);
            if let Some((mark, id)) = SummaryMark::read(body).zip(first["id"].as_u64()) {
                conversation.summary = Some(Summary { id, mark });
            } else if let Some(mark) = FindingMark::read(body) {
                let resolver = &first["resolved_by"];
                conversation.threads.push(Thread {
                    id: text(&discussion["id"]).to_owned(),
                    comment_id: first["id"].to_string(),
                    mark,
                    is_closed: first["resolved"] == true,
                    is_closed_by_another: resolver.is_object() && !is_me(resolver),
                });
            }
        }
        Ok(conversation)
    }

    async fn close(&self, thread: &Thread) -> Result<(), ForgeError> {
        let mut url = self
            .api
            .url(&format!("{}/discussions/{}", self.path, thread.id));
        url.set_query(Some("resolved=true"));
        let body = json!({"resolved": true});
        self.api
            .send(Method::PUT, url, &body, Repeat::Harmless)
            .await?;
        Ok(())
    }

    /// Draft notes would make one review, but publishing them also publishes whatever an earlier run left.
    async fn publish(
        &self,
        comments: &[Comment],
        summary: &str,
        earlier: Option<&Summary>,
    ) -> Result<(), ForgeError> {
        let mut refused = Vec::new();
        for comment in comments {
            match self
                .write(Method::POST, "discussions", &self.discussion(comment))
                .await
            {
                Err(ForgeError::Refused {
                    status: 400 | 422, ..
                }) => refused.push(comment.finding_id.clone()),
                posted => posted?,
            }
        }
        if !refused.is_empty() {
            return Err(ForgeError::AnchorsRefused(refused));
        }
        let body = json!({"body": summary});
        match earlier {
            Some(Summary { id, .. }) => {
                self.write(Method::PUT, &format!("notes/{id}"), &body).await
            }
            None => self.write(Method::POST, "notes", &body).await,
        }
    }
}
