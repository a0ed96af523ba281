//! Finds unknown keys and bad values without starting the host.
//!
//! `keys.txt` outlines the upper levels of the host's schema, an object a line: its path, then each key with
//! its [`shape`]. A test against the real host keeps it true.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::hygiene;
use crate::audit::check::Hit;
use crate::audit::setting::Setting;
use crate::audit::{Subject, shape};
use crate::document::KeyPath;
use crate::report::Status;

static OBJECTS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    include_str!("keys.txt")
        .lines()
        .map(|line| line.split_once(' ').unwrap_or((line, "")))
        .collect()
});

/// The channels' own schemas come from their plugins; all of them share these keys.
const CHANNEL_KEYS: [(&str, &str); 2] = [
    ("dmPolicy", "allowlist|disabled|open|pairing"),
    ("groupPolicy", "allowlist|disabled|open"),
];

/// The keys of the object at `path`, if the outline has it. An empty shape allows anything.
fn keys_of(
    path: &[String],
) -> Option<impl Iterator<Item = (&'static str, &'static str)> + Clone + use<>> {
    let name = match path {
        [] => ".".to_owned(),
        [agents, roster, _] if agents == "agents" && (roster == "entries" || roster == "list") => {
            "agents.entries.*".to_owned()
        }
        _ => path.join("."),
    };
    Some(
        OBJECTS
            .get(name.as_str())?
            .split(' ')
            .map(|key| key.split_once('=').unwrap_or((key, ""))),
    )
}

/// Whether the host would refuse the key at `path`.
pub(super) fn is_unknown(path: &KeyPath) -> bool {
    let Some((name, parent)) = path.keys().split_last() else {
        return false;
    };
    keys_of(parent).is_some_and(|mut keys| keys.all(|(key, _)| key != name))
}

/// Whether the host would accept all that is in `setting`, were it at `path`.
pub(super) fn fits(setting: &Setting<'_>, path: KeyPath) -> bool {
    Setting {
        path,
        ..setting.clone()
    }
    .descendants()
    .iter()
    .all(|inner| complaint(inner).is_none())
}

pub(super) fn invalid(subject: &Subject<'_>) -> Vec<Hit> {
    let explained = hygiene::explained_keys(subject);
    let mut found: Vec<Hit> = subject
        .root
        .descendants()
        .iter()
        .filter_map(complaint)
        .collect();
    found.retain(|hit| !explained.contains(&hit.path));
    for channel in subject.select(&["channels.*", "channels.*.accounts.*"]) {
        found.extend(
            CHANNEL_KEYS
                .iter()
                .filter_map(|(key, shape)| misshapen(&channel.key(key), shape)),
        );
    }
    // Another release has other keys.
    let is_other = subject.version.is_some_and(|version| !version.is_known());
    found
        .into_iter()
        .map(|hit| hit.status_if(is_other, Status::Warn))
        .collect()
}

fn complaint(setting: &Setting<'_>) -> Option<Hit> {
    let (name, parent) = setting.path.keys().split_last()?;
    match keys_of(parent)?.find(|(key, _)| key == name) {
        Some((_, shape)) => misshapen(setting, shape),
        // The items of a list that stands where an object may.
        None if name.parse::<usize>().is_ok() => None,
        None => Some(setting.that("is not a key that OpenClaw 2026.9 knows")),
    }
}

fn misshapen(setting: &Setting<'_>, shape: &str) -> Option<Hit> {
    let is_variable =
        setting.str().is_some_and(|text| text.contains("${")) && !shape.starts_with('#');
    shape::judge(setting, shape).filter(|_| !is_variable)
}
