//! Spends the room that the change leaves in a request on context and look-ups.
//!
//! The change is divided into passes first, so none of this can push a changed line out or add a pass.

use std::collections::BTreeSet;

use aq_core::lookup::MIN_RESULT_BYTES;
use aq_core::secrets::Masker;
use tracing::Instrument;

use super::pack::Chunk;
use crate::change::FileChange;
use crate::change::tree::Tree;
use crate::error::Error;
use crate::review::ContextFile;
use crate::review::context::conventions::{self, Conventions, MAX_CONVENTIONS_BYTES};
use crate::review::context::{self, Context};
use crate::review::prompt::{self, listing};

/// What one part of the change is given from the repository.
pub(super) struct Extras {
    /// The part itself, with the further lines of its own files.
    pub change: String,
    /// The project's instructions, and the code of other files.
    pub unchanged: String,
    pub files: Vec<ContextFile>,
    pub has_lookups: bool,
}

/// The extras for each of `chunks`, of which each could have had `room` bytes.
pub(super) async fn for_each(
    tree: &Tree<'_>,
    chunks: &[Chunk],
    room: usize,
    masker: &Masker,
) -> Vec<Extras> {
    let spare =
        |chunk: &Chunk| room.saturating_sub(chunk.text.len() + prompt::LOOKUP_INSTRUCTIONS_BYTES);
    let files_of = |chunk: &Chunk| -> Vec<&FileChange> {
        tree.change
            .reviewable()
            .filter(|file| chunk.names.contains(&file.path))
            .collect()
    };
    let gather = async {
        let (mut all_conventions, mut requests) = (Vec::new(), Vec::new());
        for chunk in chunks {
            // Half of what is spare stays free for the results of look-ups.
            let budget = (spare(chunk) / 2).min(context::budget(chunk.text.len()));
            let conventions = conventions::read(
                tree,
                &chunk.names,
                (budget / 3).min(MAX_CONVENTIONS_BYTES),
                masker,
            )
            .await?;
            requests.push((
                files_of(chunk),
                budget.saturating_sub(conventions.text.len()),
            ));
            all_conventions.push(conventions);
        }
        let contexts = context::gather(tree, &requests, masker).await?;
        Ok::<Vec<_>, Error>(all_conventions.into_iter().zip(contexts).collect())
    };
    let gathered = gather.instrument(tracing::debug_span!("context")).await;
    let mut gathered = gathered
        .inspect_err(|error| tracing::debug!(%error, "no context"))
        .unwrap_or_default()
        .into_iter();
    let extras = |chunk: &Chunk| {
        let (conventions, context) = gathered.next().unwrap_or_default();
        let mut extras = Extras::new(chunk, &files_of(chunk), conventions, context, masker);
        // Masks and escapes can make text longer than it was counted as.
        if extras.bytes() > chunk.text.len() + spare(chunk) {
            extras = Extras::none(chunk);
        }
        extras.has_lookups = extras.bytes() + MIN_RESULT_BYTES <= chunk.text.len() + spare(chunk);
        extras
    };
    chunks.iter().map(extras).collect()
}

impl Extras {
    pub(super) fn none(chunk: &Chunk) -> Self {
        Self {
            change: chunk.text.clone(),
            unchanged: String::new(),
            files: Vec::new(),
            has_lookups: false,
        }
    }

    fn new(
        chunk: &Chunk,
        files: &[&FileChange],
        conventions: Conventions,
        mut context: Context,
        masker: &Masker,
    ) -> Self {
        let mut change = chunk.text.clone();
        for file in files.iter().filter(|file| !file.staged) {
            let Some(further) = context.lines.get(&file.path) else {
                continue;
            };
            let [plain, extended] = [&BTreeSet::new(), further]
                .map(|lines| listing::section(file, lines, masker).text());
            match change.find(&plain) {
                Some(at) => change.replace_range(at..at + plain.len(), &extended),
                // The file is split over several passes.
                None => drop(context.lines.remove(&file.path)),
            }
        }
        let instructions = conventions
            .shown
            .into_iter()
            .map(|(path, count)| (path, (0..count).collect()));
        let shown = instructions.chain(context.lines);
        Self {
            change,
            unchanged: conventions.text + &prompt::context(&context.other_files),
            files: shown
                .map(|(path, lines)| context_file(&masker.mask(&path), &lines))
                .collect(),
            has_lookups: false,
        }
    }

    fn bytes(&self) -> usize {
        self.change.len() + self.unchanged.len()
    }
}

fn context_file(path: &str, indices: &BTreeSet<usize>) -> ContextFile {
    let numbers: Vec<usize> = indices.iter().map(|index| index + 1).collect();
    let runs = numbers.chunk_by(|line, next| line + 1 == *next);
    ContextFile {
        path: path.to_owned(),
        lines: runs.map(|run| [run[0], run[run.len() - 1]]).collect(),
    }
}
