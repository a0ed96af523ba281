//! A whole review and fix loop, from a closure for a model and files in memory.

use std::collections::BTreeMap;
use std::future::{pending, ready};
use std::io::Write as _;
use std::sync::{Mutex, MutexGuard, PoisonError};

use aq_core::drive::{Driver, Failure, NoClock, PromptInputs, Reviewer, WorkTree};
use aq_core::finding::{Category, CodeLocation, Finding, Priority, Side, Source};
use aq_core::fix::{Files, ModelFixer, Rewrite, WriteError};
use aq_core::machine::{Config, Inspection, Machine, Review, ReviewTask, TreeId};
use aq_core::model::{Answer, BoxFuture, Model, ModelError, Request, parse_answer};
use aq_core::rules::Rules;
use aq_core::secrets::Masker;
use aq_core::{short_digest, summary, text};
use serde_json::json;

/// Stands in for a language model.
fn model(request: &Request) -> Result<Answer, ModelError> {
    let answer = match request.schema_name.as_str() {
        "decide" => json!({"action": "fix", "reason": "The finding is a plain bug."}),
        "fix" => {
            json!({"summary": "Add.", "edits": [{"file_path": "sum.py", "old": "a - b", "new": "a + b"}]})
        }
        _ if request.prompt.contains("a - b") => {
            json!({"defects": [{"path": "sum.py", "code": "a - b", "title": "add() subtracts"}], "fixed": []})
        }
        _ => {
            let open = request
                .prompt
                .lines()
                .filter_map(|line| line.strip_prefix("finding_id: "));
            json!({"defects": [], "fixed": open.collect::<Vec<_>>()})
        }
    };
    Ok(answer.to_string().into())
}

/// New files, with every version that they have had.
struct Project(Mutex<Vec<BTreeMap<String, String>>>);

impl Project {
    fn versions(&self) -> MutexGuard<'_, Vec<BTreeMap<String, String>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn files(&self) -> BTreeMap<String, String> {
        self.versions().last().cloned().unwrap_or_default()
    }

    fn listing(&self) -> String {
        self.files()
            .iter()
            .map(|(path, content)| text::fence(path, content))
            .collect()
    }

    fn id(&self) -> TreeId {
        TreeId(short_digest([self.listing()]))
    }
}

impl WorkTree for Project {
    fn inspect<'a>(&'a self, _: Option<&'a TreeId>) -> BoxFuture<'a, Result<Inspection, Failure>> {
        Box::pin(ready(Ok(Inspection::new(
            self.id(),
            self.files().into_keys().collect(),
        ))))
    }

    fn tree(&self) -> BoxFuture<'_, Result<TreeId, Failure>> {
        Box::pin(ready(Ok(self.id())))
    }

    fn patch<'a>(&'a self, _: &'a TreeId) -> BoxFuture<'a, Result<String, Failure>> {
        Box::pin(ready(Ok(self.listing())))
    }

    fn take_back(&self) -> BoxFuture<'_, Result<(), Failure>> {
        self.versions().pop();
        Box::pin(ready(Ok(())))
    }
}

impl Files for Project {
    fn read<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Option<String>, String>> {
        Box::pin(ready(Ok(self.files().remove(path))))
    }

    fn write<'a>(&'a self, rewrites: &'a [Rewrite]) -> BoxFuture<'a, Result<String, WriteError>> {
        let mut files = self.files();
        files.extend(
            rewrites
                .iter()
                .map(|rewrite| (rewrite.path.clone(), rewrite.after.clone())),
        );
        self.versions().push(files);
        Box::pin(ready(Ok(self.listing())))
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Opinion {
    defects: Vec<Defect>,
    fixed: Vec<String>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Defect {
    path: String,
    code: String,
    title: String,
}

/// The smallest reviewer that checks its quotes. `autoreview-exchange` has a thorough one.
impl Reviewer for Project {
    fn review<'a>(
        &'a self,
        task: &'a ReviewTask,
        inputs: PromptInputs<'a>,
    ) -> BoxFuture<'a, Result<Review, Failure>> {
        Box::pin(async move {
            let open = task
                .open
                .iter()
                .map(|open| format!("finding_id: {}\n", open.finding.id));
            let prompt = format!(
                "{}\n{}{}",
                inputs.request,
                self.listing(),
                open.collect::<String>()
            );
            let request =
                Request::new::<Opinion>("review", "List the defects, and what is fixed.", prompt);
            let answer = model.complete(&request).await?;
            let Opinion { defects, fixed } = parse_answer(&answer.text, "defects")?;
            let mut review = Review {
                fixed,
                usage: answer.usage,
                ..Review::clean(self.id())
            };
            for Defect { path, code, title } in defects {
                let file = self.files().remove(&path).unwrap_or_default();
                let line = file
                    .lines()
                    .position(|line| line.contains(&code))
                    .ok_or("the quote is made up")?;
                review.findings.push(Finding {
                    id: short_digest([&path, &code]),
                    title,
                    body: String::new(),
                    priority: Priority::P1,
                    confidence: 1.0,
                    category: Category::Bug,
                    code_location: CodeLocation {
                        file_path: path,
                        line: line as u32 + 1,
                    },
                    excerpt: code,
                    source: Source::Model,
                    check: None,
                    side: Side::Current,
                });
            }
            Ok(review)
        })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let files = BTreeMap::from([("sum.py".into(), "def add(a, b):\n    return a - b\n".into())]);
    let project = Project(Mutex::new(vec![files]));
    let rules = Rules::parse("## Fixer instructions\nChange as little as you can.\n")?;
    let driver = Driver {
        inputs: PromptInputs {
            rules: &rules,
            request: "Write add().",
            masker: &Masker::default(),
        },
        work_tree: &project,
        reviewer: &project,
        gatekeeper: &model,
        fixer: Some(&ModelFixer {
            model: &model,
            files: &project,
        }),
        clock: &NoClock,
    };
    let mut machine = Machine::new(Config::default(), &rules);
    driver.run(&mut machine, pending(), |_| {}).await;

    let (summary, code) = (
        summary::summary(&machine).unwrap_or_default(),
        &project.files()["sum.py"],
    );
    writeln!(std::io::stdout(), "{summary}\n\n{code}")?;
    assert!(
        summary.starts_with("approved after 2 reviews: 1 found, 1 fixed (4 calls")
            && code.contains("a + b")
    );
    Ok(())
}

#[test]
fn the_bug_is_found_fixed_and_approved() -> Result<(), Failure> {
    main()
}
