//! Divides a change into passes that each fit a request.

mod extras;
mod pack;

use std::collections::BTreeSet;

use aq_core::model::Request;
use aq_core::secrets::Masker;
use aq_core::text;

pub(crate) use pack::Section;

use crate::change::tree::Tree;
use crate::change::{Change, FileChange, Skip};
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
        let Division {
            chunks,
            batches,
            room,
        } = divide(&sections, &frame, options, masker)?;
        let extras = match tree {
            Some(tree) => extras::for_each(tree, &chunks, room, masker).await,
            None => chunks.iter().map(Extras::none).collect(),
        };

        let mut passes = Vec::new();
        for (index, (chunk, extras)) in chunks.iter().zip(extras).enumerate() {
            let prior = prior_for(index, &chunks, options);
            let prior_ids: Vec<String> = prior
                .iter()
                .map(|at| options.prior[*at].finding.id.clone())
                .collect();
            let follow_up = frame.follow_up(&prior);
            let others = others(change, chunk, masker);
            for batch in &batches {
                let material = frame.material(
                    &chunk.names,
                    &batch.text,
                    &extras.unchanged,
                    &extras.change,
                    &others,
                );
                let material_bytes = material.len();
                let (id, request) =
                    prompt::review(&(material + &follow_up), extras.has_lookups, options);
                passes.push(Pass {
                    id,
                    paths: chunk.names.clone(),
                    request,
                    context: extras.files.clone(),
                    has_lookups: extras.has_lookups,
                    material_bytes,
                    prior: prior_ids.clone(),
                });
            }
        }
        Ok(Self { passes })
    }
}

/// The indices of the earlier findings that the chunk at `index` is asked about: those in its files. The first
/// chunk also takes those whose file no chunk shows.
fn prior_for(index: usize, chunks: &[Chunk], options: &Options) -> Vec<usize> {
    let is_asked = |at: &usize| {
        let path = &options.prior[*at].finding.code_location.file_path;
        let shows_it = |chunk: &Chunk| chunk.names.contains(path);
        shows_it(&chunks[index]) || (index == 0 && !chunks.iter().any(shows_it))
    };
    (0..options.prior.len()).filter(is_asked).collect()
}

/// A review has one pass for each pair of a chunk and a batch. There is at least one of each.
struct Division {
    /// The parts of the change.
    chunks: Vec<Chunk>,
    /// The parts of the evidence.
    batches: Vec<Chunk>,
    /// The most bytes that a chunk may have.
    room: usize,
}

fn divide(
    sections: &[Section],
    frame: &Frame,
    options: &Options,
    masker: &Masker,
) -> Result<Division, Error> {
    let evidence = evidence_sections(options, masker);
    let overhead = overhead(sections, !evidence.is_empty(), frame, options);
    let headers = sections.iter().chain(&evidence).map(|it| it.header.len());
    let least_for_one = MIN_ROOM + headers.max().unwrap_or(0);
    let least = if evidence.is_empty() {
        least_for_one
    } else {
        2 * least_for_one
    };
    let needed = overhead + least;
    if options.max_prompt_bytes < needed {
        return Err(Limit::PromptBytes { needed }.into());
    }
    let shared_room = options.max_prompt_bytes - overhead;

    // The evidence gets what the change leaves, and at least half.
    let change_bytes: usize = sections.iter().map(Section::bytes).sum();
    let left_over = shared_room.saturating_sub(change_bytes.max(least / 2));
    let batches = at_least_one(pack(&evidence, left_over.max(shared_room / 2), false));
    let largest_batch = batches.iter().map(|batch| batch.text.len()).max();
    let room = shared_room - largest_batch.unwrap_or(0);

    let mut chunks = at_least_one(pack(sections, room, true));
    if chunks.len() * batches.len() > options.max_passes {
        chunks = at_least_one(pack(sections, room, false));
    }
    let (needed, allowed) = (chunks.len() * batches.len(), options.max_passes);
    if needed > allowed {
        return Err(Limit::Passes { needed, allowed }.into());
    }
    Ok(Division {
        chunks,
        batches,
        room,
    })
}

/// Earlier findings need a pass even where nothing changed, and a change needs one even without evidence.
fn at_least_one(mut parts: Vec<Chunk>) -> Vec<Chunk> {
    if parts.is_empty() {
        parts.push(Chunk::default());
    }
    parts
}

/// The evidence that may be divided among passes.
fn evidence_sections(options: &Options, masker: &Masker) -> Vec<Section> {
    let divisible = options.evidence.iter().filter(|evidence| !evidence.whole);
    divisible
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
        .collect()
}

/// The most bytes that a request needs besides its chunk and its batch. It is measured on a request with every
/// rule, every earlier finding and a repair's preamble, in which `x` stands for the rest.
fn overhead(sections: &[Section], has_evidence: bool, frame: &Frame, options: &Options) -> usize {
    let all_paths = sections.iter().map(|it| it.name.clone()).collect();
    let all_prior = Vec::from_iter(0..frame.prior.len());
    let evidence = if has_evidence { "x" } else { "" };
    let others = "x".repeat(prompt::MAX_OTHERS_BYTES);
    let text =
        frame.material(&all_paths, evidence, "", "x", &others) + &frame.follow_up(&all_prior);
    let (_, request) = prompt::review(&text, false, options);
    let instructions = crate::engine::instructions(&request).len() + crate::engine::MARKS_BYTES;
    instructions + request.prompt.len() + prompt::REPAIR.len()
}

/// The changed paths that `chunk` does not show, so that the model does not report them as missing.
fn others(change: &Change, chunk: &Chunk, masker: &Masker) -> String {
    const MORE: &str = "(and more)\n";
    let mut list = String::new();
    let is_listed = |file: &&FileChange| {
        !file.staged && file.skip != Some(Skip::NewlyIgnored) && !chunk.names.contains(&file.path)
    };
    for file in change.files.iter().filter(is_listed) {
        let line = text::one_line(&masker.mask(&file.path)).into_owned() + "\n";
        if list.len() + line.len() + MORE.len() > prompt::MAX_OTHERS_BYTES {
            return list + MORE;
        }
        list += &line;
    }
    list
}
