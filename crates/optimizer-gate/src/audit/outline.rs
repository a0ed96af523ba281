//! A part of a host's schema, and the keys of a config that do not agree with it.
//!
//! An outline has a line for each object: its path, in which `*` is any key, and then its keys. A key may be followed
//! by `=` and its [`shape`]. Hosts gain keys with every release, so a key that the outline lacks is no finding by
//! itself. It is one if the outline has it at another level, or has nearly the same name.

use super::Subject;
use super::check::Hit;
use super::setting::Setting;
use super::shape;

/// How alike two names must be for one to count as a slip of the other.
const LIKENESS: f32 = 0.9;

#[derive(Clone, Copy)]
pub(super) struct Outline(pub &'static str);

/// One line of an outline.
#[derive(Clone, Copy)]
struct Object {
    path: &'static str,
    keys: &'static str,
}

impl Outline {
    /// The values of a kind that the host refuses.
    pub(super) fn misfits(self, subject: &Subject<'_>) -> Vec<Hit> {
        let mut hits = Vec::new();
        for object in self.objects() {
            for setting in object.settings(subject) {
                hits.extend(
                    object
                        .shape_of(setting.name())
                        .and_then(|shape| shape::judge(&setting, shape)),
                );
            }
        }
        hits
    }

    /// The keys that the host passes over, since they are misspelled or at the wrong level.
    pub(super) fn strays(self, subject: &Subject<'_>) -> Vec<Hit> {
        let mut hits = Vec::new();
        for object in self.objects() {
            for setting in object.settings(subject) {
                if object.shape_of(setting.name()).is_none() {
                    hits.extend(
                        self.explain(object, setting.name())
                            .map(|why| setting.that(why)),
                    );
                }
            }
        }
        hits
    }

    pub(super) fn has_at_top(self, name: &str) -> bool {
        self.objects()
            .next()
            .is_some_and(|top| top.shape_of(name).is_some())
    }

    fn explain(self, object: Object, name: &str) -> Option<String> {
        // Such keys as `type` and `command` occur in many objects, so they tell nothing about where one belongs.
        let is_specific = |other: &Object| {
            object.path == "." || !other.path.contains('*') && other.path != "statusLine"
        };
        let may_hold_it = |other: &Object| is_specific(other) && !object.path.starts_with("hooks.");
        let elsewhere = self
            .objects()
            .filter(may_hold_it)
            .find(|other| other.shape_of(name).is_some());
        match elsewhere.map(|other| other.path) {
            Some(".") => return Some("belongs at the top level".to_owned()),
            Some(path) => return Some(format!("belongs in `{path}`")),
            None => {}
        }
        let names: Vec<&str> = object.keys().map(|(name, _)| name).collect();
        let respelled = names
            .iter()
            .copied()
            .find(|known| letters(known) == letters(name));
        let meant =
            respelled.or_else(|| similar::get_close_matches(name, &names, 1, LIKENESS).pop())?;
        Some(format!(
            "is not a key that the host knows, though `{meant}` is"
        ))
    }

    fn objects(self) -> impl Iterator<Item = Object> {
        let lines = self.0.lines().filter_map(|line| line.split_once(' '));
        lines.map(|(path, keys)| Object { path, keys })
    }
}

impl Object {
    fn keys(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.keys
            .split(' ')
            .map(|key| key.split_once('=').unwrap_or((key, "")))
    }

    fn shape_of(self, name: &str) -> Option<&'static str> {
        self.keys()
            .find_map(|(key, shape)| (key == name).then_some(shape))
    }

    /// The keys that a config has in this object.
    fn settings<'a>(self, subject: &Subject<'a>) -> Vec<Setting<'a>> {
        let tables = match self.path {
            "." => vec![subject.root.clone()],
            path => subject.select(&[path]),
        };
        tables
            .iter()
            .filter(|table| table.is_table())
            .flat_map(Setting::children)
            .collect()
    }
}

/// What `mcp_servers`, `mcp-servers` and `mcpServers` have in common.
fn letters(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}
