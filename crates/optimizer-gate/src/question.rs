//! What a person is asked before a change.

use std::cmp::Reverse;
use std::path::PathBuf;

use aq_core::text::{clip, count, one_line};
use serde::Serialize;

use crate::diff::{FileDiff, KeyChange, Preview};
use crate::document::KeyPath;
use crate::report::Risk;

/// What OpenClaw shows of a request, which is the least that any host does.
const MAX_TITLE: usize = 80;
const MAX_DESCRIPTION: usize = 512;

/// What a person is asked. All of it is drawn from the resolved change, masked and printable.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Question {
    /// The request, in at most 80 characters.
    pub title: String,
    /// The digest, the files, and as many of the `changes` as fit into 512 characters.
    pub description: String,
    /// Whether `description` holds the whole change. If not, show [`in_full`](Self::in_full) too, or deny.
    pub is_described_in_full: bool,
    /// Whether `changes` hold the whole change. They do not show a lost comment, or a file that is no config.
    pub is_told_by_changes: bool,
    /// The config that it is about: of the host's configs, the first that changes.
    pub config: PathBuf,
    /// Each value that changes, the riskiest first.
    pub changes: Vec<KeyChange>,
    /// The whole change.
    pub files: Vec<FileDiff>,
    /// A digest of the request, of where each file is, and of its bytes and mode before and after. The same
    /// request on the same files has the same digest, so one process can ask and another apply.
    pub digest: String,
    /// The command with which a person can make the same change in a terminal.
    pub command: String,
    /// The description without the list of changes.
    #[serde(skip)]
    introduction: String,
}

/// What a [`Question`] is made from.
#[derive(Default)]
pub(crate) struct QuestionParts {
    pub title: String,
    pub command: String,
    pub config: PathBuf,
    /// Stands for all that the change depends on.
    pub state: String,
    /// What is said before the list of changes.
    pub introduction: String,
    pub preview: Preview,
    /// What a plan knows about the risk of changing these keys.
    pub risks: Vec<(KeyPath, Risk)>,
}

impl Question {
    pub(crate) fn new(parts: QuestionParts) -> Self {
        let digest = aq_core::digest([&parts.title, &parts.command, &parts.state]);
        let Preview {
            files,
            keys: mut changes,
            has_other_changes,
        } = parts.preview;
        changes.sort_by_cached_key(|change| {
            let risk = risk_of(change, &parts.risks);
            Reverse((change.undoes_later_edit, risk, change.is_sensitive()))
        });
        let mut question = Self {
            title: clip(&one_line(&parts.title), MAX_TITLE).into_owned(),
            introduction: format!(
                "Change {}. {}",
                &digest[..12],
                one_line(&parts.introduction)
            ),
            description: String::new(),
            is_described_in_full: false,
            is_told_by_changes: !has_other_changes,
            config: parts.config,
            changes,
            files,
            digest,
            command: parts.command,
        };
        question.describe();
        question
    }

    /// The diffs of all files, as one text.
    pub fn diff(&self) -> String {
        self.files.iter().map(|file| file.diff.as_str()).collect()
    }

    /// The digest, the files, and every one of the `changes` on a line of its own.
    pub fn summary(&self) -> String {
        let lines: Vec<String> = [self.introduction.clone()]
            .into_iter()
            .chain(self.lines())
            .collect();
        lines.join("\n")
    }

    /// The title, the [`summary`](Self::summary) and the diff, with nothing left out.
    pub fn in_full(&self) -> String {
        format!("{}\n{}\n\n{}", self.title, self.summary(), self.diff())
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        self.changes
            .iter()
            .map(|change| match change.file.file_name() {
                Some(name) if self.files.len() > 1 => format!("{change} in {}", name.display()),
                _ => change.to_string(),
            })
    }

    /// Lists whole changes while they fit, and then says how much is left out.
    fn describe(&mut self) {
        const ROOM_FOR_THE_REST: usize = 50;
        let lines: Vec<String> = self.lines().collect();
        let with_first =
            |shown: usize| format!("{} {}", self.introduction, lines[..shown].join("; "));
        let whole = with_first(lines.len());
        if self.is_told_by_changes && whole.chars().count() <= MAX_DESCRIPTION {
            self.description = whole.trim_end().to_owned();
            self.is_described_in_full = true;
            return;
        }
        let room = MAX_DESCRIPTION - ROOM_FOR_THE_REST;
        let fits = |shown: &usize| with_first(*shown).chars().count() <= room;
        let shown = (1..=lines.len()).take_while(fits).count();
        let rest = match lines.len() - shown {
            0 => "There is more, which only the diff shows.".to_owned(),
            left_out => format!(
                "And {}, which the diff shows.",
                count(left_out, "more change")
            ),
        };
        let start = with_first(shown);
        self.description = format!("{}. {rest}", clip(start.trim_end_matches([' ', '.']), room));
    }
}

/// The highest risk that is known for a key. In an included file a key lacks the first parts of its path.
fn risk_of(change: &KeyChange, risks: &[(KeyPath, Risk)]) -> Option<Risk> {
    let highest = |skipped: usize| {
        let is_about_change = |path: &KeyPath| {
            let tail: KeyPath = path.keys().iter().skip(skipped).collect();
            tail.keys().is_empty() == change.path.keys().is_empty() && tail.overlaps(&change.path)
        };
        risks
            .iter()
            .filter(|(path, _)| is_about_change(path))
            .map(|(_, risk)| *risk)
            .max()
    };
    let longest = risks.iter().map(|(path, _)| path.keys().len()).max()?;
    (0..longest.max(1)).find_map(highest)
}
