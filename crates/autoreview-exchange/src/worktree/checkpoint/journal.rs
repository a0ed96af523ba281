//! Every version that one loop's files went through.

use std::collections::BTreeMap;
use std::time::SystemTime;

use aq_core::os::Versioned;
use serde::{Deserialize, Serialize};

use super::version::{Name, Version};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Journal {
    /// When the loop began, which also tells it from other loops.
    pub began: SystemTime,
    #[serde(with = "pairs")]
    pub trails: BTreeMap<Name, FileHistory>,
    /// Whether a program edited in place, which may have reached files that git ignores.
    pub has_blind_spot: bool,
}

impl Versioned for Journal {
    const VERSION: u32 = 1;
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct FileHistory {
    /// The oldest first.
    pub versions: Vec<Version>,
    /// The index from which each version came of the one before by the loop's doing alone.
    pub unbroken_from: usize,
}

/// What the loop did to one path.
pub(super) struct Edit {
    pub name: Name,
    pub before: Version,
    pub after: Version,
    /// Whether someone else may have had a hand in it.
    pub is_in_doubt: bool,
}

impl Journal {
    pub(super) fn new(began: SystemTime) -> Self {
        Self {
            began,
            trails: BTreeMap::new(),
            has_blind_spot: false,
        }
    }

    /// Adds an edit, and gives the index of the version before it. Adding it twice changes nothing.
    pub(super) fn add(
        &mut self,
        Edit {
            name,
            before,
            after,
            is_in_doubt,
        }: Edit,
    ) -> usize {
        let history = self.trails.entry(name).or_insert(FileHistory {
            versions: Vec::new(),
            unbroken_from: 0,
        });
        if !history.versions.ends_with(&[before.clone(), after.clone()]) {
            if history.versions.last() != Some(&before) {
                if !history.versions[history.unbroken_from..].contains(&before) {
                    history.unbroken_from = history.versions.len();
                }
                history.versions.push(before);
            }
            history.versions.push(after);
        }
        if is_in_doubt {
            history.unbroken_from = history.versions.len();
        }
        history.versions.len() - 2
    }
}

impl FileHistory {
    /// Whether going back to the version at `index` from `now` would drop only what the loop wrote.
    pub(super) fn leads_back(&self, index: usize, now: &Version) -> bool {
        self.unbroken_from <= index
            && *now != Version::Unknown
            && self.versions[index..].contains(now)
    }
}

/// JSON takes only text as a key, so a map from [`Name`]s is stored as a list.
pub(super) mod pairs {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Name;

    pub(in super::super) fn serialize<S: Serializer>(
        map: &BTreeMap<Name, impl Serialize>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_seq(map)
    }

    pub(in super::super) fn deserialize<'de, D: Deserializer<'de>, V: Deserialize<'de>>(
        from: D,
    ) -> Result<BTreeMap<Name, V>, D::Error> {
        Vec::<(Name, V)>::deserialize(from).map(BTreeMap::from_iter)
    }
}
