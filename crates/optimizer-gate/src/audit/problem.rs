//! Turns what a check found into a finding, and decides whether aq can fix it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::LoadedConfigs;
use super::check::{Check, Hit, Location};
use crate::config::Config;
use crate::document::{Edit, KeyPath, Kind};
use crate::error::shown;
use crate::report::{Finding, Risk, finding_id};

/// The most steps in one fix, each of which parses its file again.
const MAX_STEPS: usize = 100;

/// The longest list from which a fix removes items, each of which is looked for in all of it.
const MAX_LIST_ITEMS: usize = 5000;

/// A finding, with all that a plan needs to know of it.
pub(crate) struct Problem {
    pub finding: Finding,
    pub current: Value,
    pub key: KeyPath,
    pub risk: Risk,
    /// The config through which the edits are made.
    pub config: PathBuf,
    pub edits: Vec<Edit>,
    /// A file, and the permission bits to give it.
    pub mode: Option<(PathBuf, u32)>,
}

impl LoadedConfigs<'_> {
    pub(super) fn problem(
        &self,
        (category, check): (&'static str, &Check),
        config: Option<&Config>,
        hit: &Hit,
    ) -> Problem {
        let (file, line) = file_and_line(&hit.place, config);
        let current = self.redactor.value(hit.path.name(), &hit.current);
        let message = hit.message.clone().unwrap_or_else(|| match &current {
            Value::Null => format!("`{}` is not set", hit.path),
            value => format!("`{}` is {value}", hit.path),
        });
        let message = self.redactor.line(&message, 300);
        let mut steps: Vec<String> = hit.edits.iter().map(describe).collect();
        if let Some(mode) = hit.mode {
            steps.push(format!("set its mode to {mode:04o}"));
        }
        let fix = if steps.is_empty() {
            check.advice.to_owned()
        } else {
            steps.join(", ")
        };
        let file_name = file.to_string_lossy();
        let problem = Problem {
            finding: Finding {
                id: finding_id(check.id, [&file_name, &message]),
                check: check.id,
                category,
                status: hit.status.unwrap_or(check.status),
                message,
                why: check.why,
                fix: self.redactor.line(&fix, 600),
                machine_fixable: !steps.is_empty(),
                file: shown(file),
                line,
                path: self.redactor.line(&hit.path.to_string(), 300),
                excerpt: None,
                untrusted: false,
            },
            current,
            key: hit.path.clone(),
            risk: check.risk,
            config: config.map_or(file, Config::path).to_owned(),
            edits: hit.edits.clone(),
            mode: hit.mode.map(|mode| (file.to_owned(), mode)),
        };
        match config.and_then(|config| self.obstacle_to_fix(config, &hit.edits)) {
            Some(obstacle) => problem.by_hand(&self.redactor.line(&obstacle, 300)),
            None => problem,
        }
    }

    /// Why aq would not make a fix that consists of `edits`.
    fn obstacle_to_fix(&self, config: &Config, edits: &[Edit]) -> Option<String> {
        let steps: Option<usize> = edits.iter().map(|edit| steps_of(config, edit)).sum();
        match steps {
            None => Some(format!("the list has more than {MAX_LIST_ITEMS} items")),
            Some(steps) if steps > MAX_STEPS => {
                Some(format!("it takes more than {MAX_STEPS} edits"))
            }
            Some(_) => edits
                .iter()
                .find_map(|edit| self.obstacle_to_edit(config, edit)),
        }
    }

    /// Why aq would not make `edit`.
    fn obstacle_to_edit(&self, config: &Config, edit: &Edit) -> Option<String> {
        let is_of_config =
            |hit: &Hit| matches!(&hit.place, Location::File(file, _) if file == config.path());
        if self.rejected.iter().any(is_of_config) {
            return Some("the file does not parse".to_owned());
        }
        let adds_key =
            matches!(edit, Edit::Set(path, _) if config.root.find(path.keys()).is_none());
        if adds_key
            && let Some(version) = &self.version
            && version.is_old()
        {
            return Some(format!("OpenClaw {} may not know this key", version.text));
        }
        config.owner(edit).err().map(|error| error.message())
    }
}

impl Problem {
    /// The same problem, for a person to fix because of `obstacle`.
    pub(crate) fn by_hand(mut self, obstacle: &str) -> Self {
        self.finding.fix = format!("{} by hand ({obstacle})", self.finding.fix);
        self.finding.machine_fixable = false;
        self
    }
}

fn file_and_line<'a>(place: &'a Location, config: Option<&'a Config>) -> (&'a Path, usize) {
    match (place, config) {
        (Location::File(file, line), _) => (file, *line),
        (Location::Source(index, offset), Some(config)) => {
            let source = &config.sources[*index];
            (&source.path, source.document.line(*offset))
        }
        (Location::Source(..), None) => (Path::new(""), 1),
    }
}

/// How many steps `edit` takes: one, but an item that a list repeats is removed once for each time. `None` if the
/// list is too long to search.
fn steps_of(config: &Config, edit: &Edit) -> Option<usize> {
    let kind = config.root.find(edit.path().keys()).map(|node| &node.kind);
    let (Edit::RemoveItem(_, item), Some(Kind::List(items))) = (edit, kind) else {
        return Some(1);
    };
    if items.len() > MAX_LIST_ITEMS {
        return None;
    }
    Some(items.iter().filter(|it| it.scalar() == Some(item)).count())
}

fn describe(edit: &Edit) -> String {
    match edit {
        Edit::Set(path, value) => format!("set `{path}` to {value}"),
        Edit::Remove(path) => format!("remove `{path}`"),
        Edit::Append(path, item) => format!("add {item} to `{path}`"),
        Edit::RemoveItem(path, item) => format!("remove {item} from `{path}`"),
        Edit::Move(from, to) => format!("move `{from}` to `{to}`"),
        Edit::CommentOut(path) => format!("turn `{path}` into a comment"),
    }
}
