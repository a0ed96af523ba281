//! Divides a change into passes that each fit a request.

mod extras;
mod pack;

use std::collections::BTreeSet;

use aq_core::model::Request;
use aq_core::secrets::Masker;
use aq_core::text;

pub(crate) use pack::Section;

use crate::change::Change;
use crate::change::tree::Tree;
use crate::error::Error;
use crate::limits::Limit;
use crate::review::prompt::{self, Frame, listing};
use crate::review::{ContextFile, Options};
use extras::Extras;
use pack::{Chunk, pack};

/// Less room than this for the change would make passes that nobody could review.
const MIN_ROOM: usize = 512;

/// The requests that a review will make.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The passes, which are independent of each other.
    pub passes: Vec<Pass>,
}

/// One request, and what it covers.
#[derive(Clone, Debug)]
pub struct Pass {
    /// What the answer must repeat.
    pub id: String,
    /// The paths that it shows, whole or in part.
    pub paths: BTreeSet<String>,
    /// The request.
    pub request: Request,
    /// The unchanged lines that it was given from the repository.
    pub context: Vec<ContextFile>,
    /// Whether the model may ask for look-ups.
    pub(crate) has_lookups: bool,
    /// How much of the prompt's start is the rules and the change.
    material_bytes: usize,
    /// The ids of the earlier findings that it shows.
    pub(crate) prior: Vec<String>,
}

impl Pass {
    /// The size of its instructions and prompt.
    pub fn bytes(&self) -> usize {
        self.request.system.len() + self.request.prompt.len()
    }

    pub(crate) fn material(&self) -> &str {
        &self.request.prompt[..self.material_bytes]
    }
}

impl Plan {
    pub(crate) async fn new(
        change: &Change,
        tree: Option<&Tree<'_>>,
        options: &Options,
        masker: &Masker,
    ) -> Result<Self, Error> {
        let sections: Vec<Section> = change
            .reviewable()
            .map(|file| listing::section(file, &BTreeSet::new(), masker))
            .collect();
        if sections.is_empty() && options.prior.is_empty() {
            return Ok(Self::default());
        }
        if let Some(reason) = masker.gap() {
            return Err(Error::UnlearnedSecrets(reason.to_owned()));
        }
        let frame = Frame::new(change, options, masker).await?;
        let (mut chunks, mut batches, room) = divide(&sections, &frame, options, masker)?;
        // Earlier findings need a pass even where nothing changed, and every pass has some part of the evidence.
        for list in [&mut chunks, &mut batches]
            .into_iter()
            .filter(|list| list.is_empty())
        {
            list.push(Chunk::default());
        }

        let extras = match tree {
            Some(tree) => extras::for_each(tree, &chunks, room, masker).await,
            None => chunks.iter().map(Extras::none).collect(),
        };

        let mut passes = Vec::new();
        for (index, (chunk, extras)) in chunks.iter().zip(extras).enumerate() {
            let home = |path: &String| {
                chunks
                    .iter()
                    .position(|chunk| chunk.names.contains(path))
                    .unwrap_or(0)
            };
            let is_here = |path: &String| chunk.names.contains(path) || home(path) == index;
            let prior: Vec<usize> = (0..options.prior.len())
                .filter(|at| is_here(&options.prior[*at].finding.code_location.file_path))
                .collect();
            for batch in &batches {
                let material = frame.material(
                    &chunk.names,
                    &batch.text,
                    &extras.unchanged,
                    &extras.change,
                    &others(change, chunk, masker),
                );
                let (id, request) = prompt::review(
                    &(material.clone() + &frame.follow_up(&prior)),
                    extras.has_lookups,
                    options,
                );
                let prior = prior
                    .iter()
                    .map(|at| options.prior[*at].finding.id.clone())
                    .collect();
                passes.push(Pass {
                    id,
                    paths: chunk.names.clone(),
                    request,
                    context: extras.files.clone(),
                    has_lookups: extras.has_lookups,
                    material_bytes: material.len(),
                    prior,
                });
            }
        }
        Ok(Self { passes })
    }
}

/// The parts of the change, the parts of the evidence that each of them meets, and the most bytes that a part of
/// the change could have had.
fn divide(
    sections: &[Section],
    frame: &Frame,
    options: &Options,
    masker: &Masker,
) -> Result<(Vec<Chunk>, Vec<Chunk>, usize), Error> {
    let evidence: Vec<Section> = options
        .evidence
        .iter()
        .filter(|evidence| !evidence.whole)
        .map(|evidence| Section {
            name: evidence.name.clone(),
            subject: String::new(),
            header: format!("=== {}", text::one_line(&evidence.name)),
            body: masker
                .mask(&evidence.text)
                .lines()
                .map(|line| text::printable(line).into_owned() + "\n")
                .collect(),
        })
        .collect();

    // The largest that the rest of a prompt can be: every rule, every earlier finding, and a repair's preamble.
    let all_paths = sections
        .iter()
        .map(|section| section.name.clone())
        .collect();
    let others = "x".repeat(prompt::MAX_OTHERS_BYTES);
    let empty = frame.material(
        &all_paths,
        if evidence.is_empty() { "" } else { "x" },
        "",
        "x",
        &others,
    );
    let (_, empty) = prompt::review(
        &(empty + &frame.follow_up(&Vec::from_iter(0..frame.prior.len()))),
        false,
        options,
    );
    let as_sent = crate::engine::instructions(&empty).len() + crate::engine::MARKS_BYTES;
    let overhead = as_sent + empty.prompt.len() + prompt::REPAIR.len();
    let longest_header = sections
        .iter()
        .chain(&evidence)
        .map(|section| section.header.len())
        .max()
        .unwrap_or(0);
    let least = (MIN_ROOM + longest_header) * if evidence.is_empty() { 1 } else { 2 };
    let Some(room) = options
        .max_prompt_bytes
        .checked_sub(overhead)
        .filter(|room| *room >= least)
    else {
        let needed = overhead + least;
        return Err(Limit::PromptBytes { needed }.into());
    };

    // The evidence gets what the change leaves, and at least half.
    let change_bytes = sections
        .iter()
        .map(Section::bytes)
        .sum::<usize>()
        .max(least / 2);
    let batches = pack(
        &evidence,
        room.saturating_sub(change_bytes).max(room / 2),
        false,
    );
    let room = room
        - batches
            .iter()
            .map(|batch| batch.text.len())
            .max()
            .unwrap_or(0);
    let passes = |chunks: &[Chunk]| chunks.len().max(1) * batches.len().max(1);
    let mut chunks = pack(sections, room, true);
    if passes(&chunks) > options.max_passes {
        chunks = pack(sections, room, false);
    }
    if passes(&chunks) > options.max_passes {
        return Err(Limit::Passes {
            needed: passes(&chunks),
            allowed: options.max_passes,
        }
        .into());
    }
    Ok((chunks, batches, room))
}

/// The changed paths that `chunk` does not show, so that the model does not report them as missing.
fn others(change: &Change, chunk: &Chunk, masker: &Masker) -> String {
    const MORE: &str = "(and more)\n";
    let mut list = String::new();
    let is_namable = |file: &&crate::change::FileChange| {
        !file.staged && file.skip != Some(crate::Skip::NewlyIgnored)
    };
    for file in change
        .files
        .iter()
        .filter(is_namable)
        .filter(|file| !chunk.names.contains(&file.path))
    {
        let line = text::one_line(&masker.mask(&file.path)).into_owned() + "\n";
        if list.len() + line.len() + MORE.len() > prompt::MAX_OTHERS_BYTES {
            return list + MORE;
        }
        list += &line;
    }
    list
}
