//! A fixer that is a model with no tools.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Edit, Rewrite, check_path, edits, prompt};
use crate::lookup::{self, Lookup, LookupSource, MAX_RESULT_BYTES, Rounds};
use crate::machine::{Dispute, Fix, FixTask};
use crate::model::{BoxFuture, Model, Request, Usage, parse_answer};
use crate::secrets::Masker;
use crate::steps::{Failure, Fixer, PromptInputs};
use crate::text::{clip, fence, one_line};

/// The most that is shown of all files together, and of one file before it is cut to its findings.
const MAX_SHOWN_BYTES: usize = 200_000;
const MAX_WHOLE_FILE_BYTES: usize = 60_000;
const LINES_AROUND: usize = 120;
const MAX_FILES: usize = 60;
const MAX_EDITS: usize = 200;

/// The files that a [`ModelFixer`] reads and writes. Every path has passed [`check_path`].
pub trait Files: Send + Sync {
    /// A file's text, `None` if there is no such file, or why a model may neither see nor write it.
    fn read<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Option<String>, String>>;

    /// Writes all of the files or none, and gives the patch.
    fn write<'a>(&'a self, rewrites: &'a [Rewrite]) -> BoxFuture<'a, Result<String, WriteError>>;

    /// Where the model may read and search beyond the files that it is shown.
    fn lookups(&self) -> Option<&dyn LookupSource> {
        None
    }
}

/// Why edits were not written.
#[derive(Debug)]
pub enum WriteError {
    /// The edits are at fault, and the fixer may try again.
    Refused(String),
    /// The system is.
    Failed(Failure),
}

/// Shows a model the findings and their files, and applies its edits whole or not at all.
#[derive(Clone, Copy)]
pub struct ModelFixer<'a> {
    /// Answers the `fix` schema.
    pub model: &'a dyn Model,
    /// Where the edits go.
    pub files: &'a dyn Files,
}

#[derive(Deserialize, JsonSchema)]
struct Proposal {
    #[serde(default)]
    summary: String,
    edits: Vec<Edit>,
    #[serde(default)]
    disputed: Vec<Dispute>,
    #[serde(default)]
    #[schemars(with = "Vec<Lookup>")]
    lookups: Value,
}

impl Proposal {
    /// The proposal in a model's last `answer`, or why it is none.
    fn parse(answer: &str) -> Result<Self, String> {
        let proposal: Self = parse_answer(answer, "edits").map_err(|error| error.to_string())?;
        let asked = proposal.lookups.as_array();
        if asked.is_some_and(|asked| !asked.is_empty()) {
            return Err("the model asked for more look-ups than it may make".into());
        }
        Ok(proposal)
    }
}

/// A path, and what [`Files::read`] gave for it.
type ReadFile = (String, Result<Option<String>, String>);

impl Fixer for ModelFixer<'_> {
    fn fix<'a>(
        &'a self,
        task: &'a FixTask,
        inputs: PromptInputs<'a>,
        patch: &'a str,
    ) -> BoxFuture<'a, Result<Fix, Failure>> {
        Box::pin(self.attempt(task, inputs, patch))
    }
}

impl ModelFixer<'_> {
    /// Asks the model for edits and writes them. Edits that cannot be used make a refused fix, not an error.
    async fn attempt(
        &self,
        task: &FixTask,
        inputs: PromptInputs<'_>,
        patch: &str,
    ) -> Result<Fix, Failure> {
        if let Some(why) = self.obstacle(task).await {
            return Ok(Fix {
                refused: Some(prompt::tidy(&why, inputs.masker)),
                ..Fix::default()
            });
        }
        // The files may hold secrets that the change does not, so the masker learns from them first.
        let mut masker = inputs.masker.clone();
        let files = self.read_files(task, &mut masker).await;
        let shown = show(files, task, &masker);
        let inputs = PromptInputs {
            masker: &masker,
            ..inputs
        };
        let prompt = prompt::for_model(task, inputs, patch, &shown);
        let mut request = Request::new::<Proposal>("fix", prompt::model_system(), prompt);
        request.model.clone_from(&task.model);
        let (answer, usage) = self.ask(request).await?;

        let mut fix = Fix {
            usage,
            ..Fix::default()
        };
        let written = match Proposal::parse(&answer) {
            Ok(proposal) => {
                fix.summary = prompt::tidy(&proposal.summary, &masker);
                for Dispute { id, reason } in proposal.disputed {
                    let reason = prompt::tidy(&reason, &masker);
                    fix.disputed.push(Dispute { id, reason });
                }
                self.write(&proposal.edits, &masker).await
            }
            Err(reason) => Err(WriteError::Refused(reason)),
        };
        match written {
            Ok(patch) => fix.patch = masker.mask(&patch).into_owned(),
            Err(WriteError::Refused(reason)) => fix.refused = Some(prompt::tidy(&reason, &masker)),
            Err(WriteError::Failed(failure)) => return Err(failure),
        }
        Ok(fix)
    }

    /// The model's answer once its look-ups are made, and the cost of all the calls.
    async fn ask(&self, request: Request) -> Result<(String, Usage), Failure> {
        let mut rounds = Rounds::new(self.files.lookups(), MAX_RESULT_BYTES);
        let first = lookup::offer(request, rounds.is_open());
        let mut usage = Usage::default();
        loop {
            let request = rounds.request(
                &first,
                "Leave out the line numbers when you copy from a look-up.\n",
            );
            let answer = self.model.complete(&request).await?;
            usage += answer.usage;
            let parsed = lookup::parse_answer_or_lookups(&answer.text, "edits").unwrap_or_default();
            let asked = lookup::asked_in(&parsed);
            if asked.is_empty() || !rounds.is_open() {
                return Ok((answer.text, usage));
            }
            rounds.answer(asked).await;
        }
    }

    /// Why a call would be wasted, if all the work is in files that a model may neither see nor write.
    async fn obstacle(&self, task: &FixTask) -> Option<String> {
        // A failing check may be mended in any file.
        if !task.checks.is_empty() {
            return None;
        }
        let mut obstacle = None;
        for open in &task.findings {
            let path = check_path(&open.finding.code_location.file_path).ok()?;
            let why = self.files.read(&path).await.err()?;
            obstacle
                .get_or_insert_with(|| format!("a model cannot edit {}: {why}", one_line(&path)));
        }
        obstacle
    }

    /// Reads the files of the findings, then those that a failing check names, then the rest of the change.
    async fn read_files(&self, task: &FixTask, masker: &mut Masker) -> Vec<ReadFile> {
        let of_findings = task
            .findings
            .iter()
            .map(|open| open.finding.code_location.file_path.as_str());
        let of_checks = task
            .checks
            .iter()
            .flat_map(|check| paths_in(&check.output).take(MAX_FILES / 4));
        let of_change = task.paths.iter().map(String::as_str);
        let mut files: Vec<ReadFile> = Vec::new();
        for path in of_findings.chain(of_checks).chain(of_change) {
            let Ok(path) = check_path(path) else { continue };
            if files.len() >= MAX_FILES || files.iter().any(|(known, _)| *known == path) {
                continue;
            }
            let read = self.files.read(&path).await;
            let text = read.as_ref().ok().and_then(Option::as_deref);
            masker.learn_file(&path, text.unwrap_or_default());
            files.push((path, read));
        }
        files
    }

    async fn write(&self, edits: &[Edit], masker: &Masker) -> Result<String, WriteError> {
        if edits.len() > MAX_EDITS {
            return Err(WriteError::Refused(format!(
                "there are more than {MAX_EDITS} edits"
            )));
        }
        let mut rewrites: BTreeMap<String, Rewrite> = BTreeMap::new();
        for (index, edit) in edits.iter().enumerate() {
            let refused = |reason: &str| {
                let (number, path) = (index + 1, one_line(&edit.file_path));
                WriteError::Refused(format!("edit {number} of {path}: {reason}"))
            };
            let path = check_path(&edit.file_path).map_err(refused)?;
            // A file's later edits apply to the result of its earlier ones.
            let (before, text) = match rewrites.remove(&path) {
                Some(earlier) => (earlier.before, Some(earlier.after)),
                None => {
                    let text = self.files.read(&path).await.map_err(|why| refused(&why))?;
                    (text.clone(), text)
                }
            };
            let after = edit.apply(text.as_deref(), masker).map_err(refused)?;
            let rewrite = Rewrite {
                path: path.clone(),
                before,
                after,
            };
            rewrites.insert(path, rewrite);
        }
        let is_change = |rewrite: &Rewrite| rewrite.before.as_ref() != Some(&rewrite.after);
        let changes: Vec<Rewrite> = rewrites.into_values().filter(is_change).collect();
        if changes.is_empty() {
            return Ok(String::new());
        }
        self.files.write(&changes).await
    }
}

/// The part of the prompt that shows as many of `files` as fit. A long file is cut to the lines around its findings.
fn show(files: Vec<ReadFile>, task: &FixTask, masker: &Masker) -> String {
    let mut shown = String::new();
    for (path, read) in files {
        let places = task.findings.iter().map(|open| &open.finding.code_location);
        let lines: Vec<u32> = places
            .filter(|at| at.file_path == path)
            .map(|at| at.line)
            .collect();
        let name = one_line(&path);
        let part = match read.map(|text| text.map(|text| edits::view(&text, masker))) {
            Ok(Some(text)) if text.len() <= MAX_WHOLE_FILE_BYTES => {
                format!("The file {name}:\n{}\n", fence("file", &text))
            }
            Ok(Some(text)) if !lines.is_empty() => excerpts(&name, &text, lines),
            Err(reason) if !lines.is_empty() => format!("You cannot edit {name}: {reason}.\n\n"),
            _ => continue,
        };
        if shown.len() + part.len() <= MAX_SHOWN_BYTES {
            shown.push_str(&part);
        }
    }
    shown
}

/// The words of a check's output that could be the paths of source files.
fn paths_in(output: &str) -> impl Iterator<Item = &str> {
    let words = output.split(|c: char| !(c.is_alphanumeric() || "/._-".contains(c)));
    words.map(|word| word.trim_end_matches('.')).filter(|word| {
        word.rsplit_once('.').is_some_and(|(_, extension)| {
            extension.len() <= 5 && extension.starts_with(|c: char| c.is_ascii_alphabetic())
        })
    })
}

/// The parts of a long file that lie around `places`.
fn excerpts(name: &str, text: &str, mut places: Vec<u32>) -> String {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    places.sort_unstable();
    let mut shown = String::new();
    let mut shown_until = 0;
    for line in places.into_iter().map(|line| line as usize) {
        let start = line.saturating_sub(LINES_AROUND).max(shown_until);
        let end = lines.len().min(line + LINES_AROUND);
        if start < end {
            let code = lines[start..end].concat();
            let code = fence("file", &clip(&code, MAX_WHOLE_FILE_BYTES));
            let first = start + 1;
            shown += &format!("Lines {first} to {end} of the file {name}:\n{code}\n");
            shown_until = end;
        }
    }
    shown
}
