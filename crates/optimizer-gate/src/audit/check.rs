//! A row of a host's table, and the interpreter that runs one.

use std::path::PathBuf;

use serde_json::Value;

use super::Subject;
use super::setting::{Scope, Setting};
use crate::document::{Edit, KeyPath};
use crate::report::{Risk, Status};

/// Picks the parts of a config that a check applies to.
pub(crate) type Scopes = for<'a> fn(&Subject<'a>) -> Vec<Scope<'a>>;

#[derive(Clone, Copy)]
pub(crate) struct Check {
    pub id: &'static str,
    pub status: Status,
    pub why: &'static str,
    /// What a person can do, where aq has no edit to offer.
    pub advice: &'static str,
    pub risk: Risk,
    rule: Rule,
    remedy: Remedy,
}

#[derive(Clone, Copy)]
enum Rule {
    /// The loader reports it.
    Given,
    /// One of these keys has, in effect, a value that is bad by itself.
    Value(Scopes, &'static [&'static str], When),
    Code(fn(&Subject<'_>) -> Vec<Hit>),
}

/// What makes a value bad.
#[derive(Clone, Copy)]
pub(crate) enum When {
    Is(&'static [&'static str]),
    /// Also when it is not set.
    IsNot(&'static str),
    Above(f64),
    Set,
    Unset,
    Test(fn(&Setting<'_>) -> bool),
}

/// The edit that goes with every hit of a [`Rule::Value`].
#[derive(Clone, Copy)]
enum Remedy {
    None,
    Unset,
    /// To this JSON.
    Set(&'static str),
}

/// One place where a check trips.
pub(crate) struct Hit {
    pub place: Location,
    pub path: KeyPath,
    /// What is wrong. Without one, the message is the key and its value.
    pub message: Option<String>,
    pub current: Value,
    pub status: Option<Status>,
    pub edits: Vec<Edit>,
    /// New permission bits for the file.
    pub mode: Option<u32>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Location {
    /// An offset in one of the config's sources.
    Source(usize, usize),
    /// A line of any file.
    File(PathBuf, usize),
}

pub(crate) const fn fail(id: &'static str, why: &'static str) -> Check {
    Check {
        id,
        status: Status::Fail,
        why,
        advice: "",
        risk: Risk::High,
        rule: Rule::Given,
        remedy: Remedy::None,
    }
}

pub(crate) const fn warn(id: &'static str, why: &'static str) -> Check {
    Check {
        status: Status::Warn,
        ..fail(id, why)
    }
}

pub(crate) const fn info(id: &'static str, why: &'static str) -> Check {
    Check {
        status: Status::Info,
        ..fail(id, why)
    }
}

/// The config as a whole.
pub(crate) fn top<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    vec![Scope::new(subject.root.clone(), [])]
}

/// The whole config, if `condition` holds.
pub(crate) fn top_if<'a>(subject: &Subject<'a>, condition: bool) -> Vec<Scope<'a>> {
    if condition { top(subject) } else { Vec::new() }
}

impl Check {
    pub(crate) const fn when(
        self,
        scopes: Scopes,
        keys: &'static [&'static str],
        when: When,
    ) -> Self {
        Self {
            rule: Rule::Value(scopes, keys, when),
            ..self
        }
    }

    pub(crate) const fn by(self, code: fn(&Subject<'_>) -> Vec<Hit>) -> Self {
        Self {
            rule: Rule::Code(code),
            ..self
        }
    }

    pub(crate) const fn unset(self, risk: Risk) -> Self {
        Self {
            remedy: Remedy::Unset,
            risk,
            ..self
        }
    }

    pub(crate) const fn set(self, json: &'static str, risk: Risk) -> Self {
        Self {
            remedy: Remedy::Set(json),
            risk,
            ..self
        }
    }

    /// The risk of the edits that its code proposes.
    pub(crate) const fn edits(self, risk: Risk) -> Self {
        Self { risk, ..self }
    }

    pub(crate) const fn advise(self, advice: &'static str) -> Self {
        Self { advice, ..self }
    }

    pub(super) fn run(&self, subject: &Subject<'_>) -> Vec<Hit> {
        match self.rule {
            Rule::Given => Vec::new(),
            Rule::Code(code) => code(subject),
            Rule::Value(scopes, keys, when) => {
                let scopes = scopes(subject);
                let bad = scopes
                    .iter()
                    .flat_map(|scope| keys.iter().flat_map(move |key| when.find(scope, key)));
                bad.map(|setting| self.remedy.offer(&setting)).collect()
            }
        }
    }
}

impl When {
    /// The value in effect if it is bad, and the bad ones that would take its place if it were removed.
    fn find<'a>(self, scope: &Scope<'a>, key: &str) -> Vec<Setting<'a>> {
        if key.contains('*') {
            return scope
                .own
                .select(key)
                .into_iter()
                .filter(|setting| self.holds(setting))
                .collect();
        }
        let mut set: Vec<Setting<'a>> = scope
            .layers()
            .map(|layer| layer.get(key))
            .filter(Setting::is_set)
            .collect();
        if set.is_empty() {
            set.push(scope.get(key));
        }
        set.into_iter()
            .take_while(|setting| self.holds(setting))
            .collect()
    }

    fn holds(self, setting: &Setting<'_>) -> bool {
        match self {
            Self::Is(words) => setting.is_any(words),
            Self::IsNot(word) => !setting.is(word),
            Self::Above(limit) => setting.number().is_some_and(|number| number > limit),
            Self::Set => setting.is_set(),
            Self::Unset => !setting.is_set(),
            Self::Test(test) => test(setting),
        }
    }
}

impl Remedy {
    fn offer(self, setting: &Setting<'_>) -> Hit {
        match self {
            Self::None => setting.hit(),
            Self::Unset => setting.hit().unset(),
            Self::Set(json) => setting
                .hit()
                .set(json.parse::<Value>().expect("a test runs every row")),
        }
    }
}

impl Setting<'_> {
    pub(crate) fn hit(&self) -> Hit {
        let place = Location::Source(self.anchor.source, self.anchor.start);
        Hit {
            path: self.path.clone(),
            current: self.value(),
            message: None,
            ..Hit::at(place, "")
        }
    }

    /// A hit that says "`key` ..." and does not show the value.
    pub(crate) fn that(&self, predicate: impl AsRef<str>) -> Hit {
        let place = Location::Source(self.anchor.source, self.anchor.start);
        Hit {
            path: self.path.clone(),
            ..Hit::at(place, format!("`{}` {}", self.path, predicate.as_ref()))
        }
    }
}

impl Hit {
    pub(crate) fn at(place: Location, message: impl Into<String>) -> Self {
        let path = KeyPath::default();
        let message = Some(message.into());
        Self {
            place,
            path,
            message,
            current: Value::Null,
            status: None,
            edits: Vec::new(),
            mode: None,
        }
    }

    /// A hit on a file as a whole.
    pub(crate) fn in_file(file: impl Into<PathBuf>, message: impl Into<String>) -> Self {
        Self::at(Location::File(file.into(), 1), message)
    }

    pub(crate) fn unset(self) -> Self {
        let edit = Edit::Remove(self.path.clone());
        self.edit([edit])
    }

    pub(crate) fn set(self, value: impl Into<Value>) -> Self {
        let edit = Edit::Set(self.path.clone(), value.into());
        self.edit([edit])
    }

    pub(crate) fn edit(mut self, edits: impl IntoIterator<Item = Edit>) -> Self {
        self.edits.extend(edits);
        self
    }

    /// Keeps its edits only if they are `safe`.
    pub(crate) fn only_if(self, safe: bool) -> Self {
        if safe {
            self
        } else {
            Self {
                edits: Vec::new(),
                ..self
            }
        }
    }

    /// Overrides the check's status when `condition` holds.
    pub(crate) fn status_if(self, condition: bool, status: Status) -> Self {
        Self {
            status: condition.then_some(status).or(self.status),
            ..self
        }
    }
}
