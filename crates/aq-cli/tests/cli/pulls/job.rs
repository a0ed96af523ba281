//! A pull request and its CI job.

use serde_json::{Value, json};

use super::forge::{BOT, File, Forge, Kind, TOKEN};
use crate::scratch::{Ran, Scratch};

pub(super) const APP: &str = "app.py";
pub(super) const BUG: &str = "return sum(xs) + 1";

pub(super) struct Job {
    pub scratch: Scratch,
    pub forge: Forge,
    pub kind: Kind,
}

/// The text of [`APP`], whose function ends with `last`, on line 12.
pub(super) fn app(last: &str) -> String {
    let constants: String = (0..10).map(|n| format!("N{n} = {n}\n")).collect();
    format!("{constants}def total(xs):\n    {last}\n")
}

/// A model's claim about the line of `path` that holds `excerpt`.
pub(super) fn claim(path: &str, excerpt: &str, title: &str) -> Value {
    json!({
        "title": title, "body": "The sum is off.", "priority": "P1", "category": "bug",
        "code_location": {"file_path": path, "line": 1}, "excerpt": excerpt,
    })
}

impl Job {
    /// The base gains three lines at the top of [`APP`] after the pull request has left it.
    pub(super) async fn new(kind: Kind) -> Self {
        let good = app("return sum(xs)");
        let mut scratch =
            Scratch::repo(&[(APP, &good), ("old.py", "guard()\nrun()\nstop()\nrest()\n")]);
        scratch.git(&["branch", "topic"]);
        scratch.write(APP, format!("import os\nimport re\nimport sys\n{good}"));
        scratch.commit();
        scratch.reviewer("");
        let forge = Forge::start(kind).await;
        let url = forge.server.uri();
        match kind {
            Kind::Github => {
                let event = scratch.home.join("event.json");
                scratch
                    .set("GITHUB_API_URL", format!("{url}/api/v3"))
                    .set("GITHUB_REPOSITORY", "shop/app")
                    .set("GITHUB_EVENT_PATH", event)
                    .set("GITHUB_TOKEN", TOKEN)
            }
            Kind::Gitlab => scratch
                .set("CI_API_V4_URL", format!("{url}/lab/api/v4"))
                .set("CI_PROJECT_ID", "9")
                .set("CI_MERGE_REQUEST_PROJECT_ID", "5")
                .set("CI_MERGE_REQUEST_IID", "7")
                .set("GITLAB_TOKEN", TOKEN),
        };
        Self {
            scratch,
            forge,
            kind,
        }
    }

    /// Pushes a commit that writes `files`, or removes the empty ones, and checks out the trial merge.
    pub(super) fn push(&mut self, files: &[(&str, &str)]) {
        let scratch = &mut self.scratch;
        scratch.git(&["switch", "--quiet", "topic"]);
        for (path, content) in files {
            let file = scratch.write(path, content);
            if content.is_empty() {
                std::fs::remove_file(file).unwrap();
            }
        }
        scratch.commit();
        let head = scratch.git(&["rev-parse", "HEAD"]);
        scratch.git(&["switch", "--quiet", "--detach", "main"]);
        scratch.git(&["merge", "--quiet", "--no-edit", "topic"]);

        let event = json!({"pull_request": {"number": 7, "head": {"sha": head}}});
        scratch.write(scratch.home.join("event.json"), event.to_string());
        scratch.set("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", &head);
        let listed = scratch.git(&["diff", "--name-status", "main...topic"]);
        let file = |line: &str| {
            let paths: Vec<&str> = line.split('\t').skip(1).collect();
            let diff = scratch.git(&[&["diff", "main...topic", "--"], &paths[..]].concat());
            File {
                old_path: paths[0].into(),
                path: paths[paths.len() - 1].into(),
                hunks: diff.find("@@").map_or("", |start| &diff[start..]).into(),
            }
        };
        let mut state = self.forge.state();
        state.heads.insert(0, head);
        state.files = listed.lines().map(file).collect();
    }

    pub(super) fn forge_name(&self) -> &'static str {
        match self.kind {
            Kind::Github => "github",
            Kind::Gitlab => "gitlab",
        }
    }

    /// Runs the job with a model that makes `claims`.
    pub(super) fn run(&self, claims: &[Value]) -> Ran {
        self.run_with(claims, &["--commit", "HEAD"])
    }

    pub(super) fn run_with(&self, claims: &[Value], flags: &[&str]) -> Ran {
        let claims: Vec<String> = claims.iter().map(Value::to_string).collect();
        self.scratch
            .write(self.scratch.home.join("claims"), claims.join(","));
        let post = ["review", "--no-cache", "--post", self.forge_name()];
        self.scratch.aq(&[&post[..], flags].concat())
    }

    /// The place of each of aq's threads, and whether it is closed.
    pub(super) fn threads(&self) -> Vec<String> {
        let state = self.forge.state();
        let own = state.threads.iter().filter(|thread| thread.author == BOT);
        own.map(|thread| match (&thread.resolved_by, thread.is_folded) {
            (Some(_), _) => format!("{} resolved", thread.place),
            (None, true) => format!("{} folded", thread.place),
            (None, false) => thread.place.clone(),
        })
        .collect()
    }

    /// aq's one summary, without its mark.
    #[track_caller]
    pub(super) fn summary(&self) -> String {
        let state = self.forge.state();
        let own = state.notes.iter().filter(|(author, _)| author == BOT);
        let summaries: Vec<_> = own
            .filter(|(_, body)| body.contains("## aq review"))
            .collect();
        assert_eq!(summaries.len(), 1, "{summaries:#?}");
        summaries[0].1.split_once("\n\n").unwrap().1.to_owned()
    }
}
