//! Packs text into chunks of bounded size, with every byte in exactly one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::paths;

/// Ends the header of a section that began in an earlier chunk.
const CONTINUED: &str = " [continued]";

/// One file's text. The header is repeated wherever the body has to be split.
#[derive(Clone, Debug)]
pub(crate) struct Section {
    pub name: String,
    /// What a test has in common with the code that it tests.
    pub subject: String,
    pub header: String,
    pub body: String,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Chunk {
    pub names: BTreeSet<String>,
    pub text: String,
}

impl Section {
    /// The section as a chunk has it, unless it was split.
    pub(super) fn text(&self) -> String {
        format!("{}\n{}", self.header, self.body)
    }

    pub(super) fn bytes(&self) -> usize {
        self.header.len() + 1 + self.body.len()
    }
}

/// Packs `sections` into chunks of at most `room` bytes, which must exceed every header by a line or so.
/// If `tidy`, a chunk is left short rather than part related files or split one; otherwise chunks are filled.
pub(super) fn pack(sections: &[Section], room: usize, tidy: bool) -> Vec<Chunk> {
    let mut packer = Packer {
        done: Vec::new(),
        open: Chunk::default(),
        room,
    };
    for group in related(sections) {
        if tidy {
            packer.make_room(group.iter().map(|section| section.bytes()).sum());
        }
        for section in group {
            if tidy {
                packer.make_room(section.bytes());
            }
            packer.add(section);
        }
    }
    packer.close();
    packer.done
}

/// Groups a test with its code, and a header with its implementation. Groups are in path order.
fn related(sections: &[Section]) -> impl Iterator<Item = Vec<&Section>> {
    let stem = |section: &'_ Section| {
        section.name.len() - paths::name(&section.name).len() + section.subject.len()
    };
    let key = |section: &'_ Section| {
        section
            .name
            .get(..stem(section))
            .unwrap_or(&section.name)
            .to_owned()
    };
    let code = sections
        .iter()
        .filter(|section| !paths::is_test(&section.name));
    let homes: HashMap<&str, String> = code
        .map(|section| (section.subject.as_str(), key(section)))
        .collect();
    let mut groups: BTreeMap<String, Vec<&Section>> = BTreeMap::new();
    for section in sections {
        let home = homes
            .get(section.subject.as_str())
            .filter(|_| paths::is_test(&section.name));
        groups
            .entry(home.cloned().unwrap_or_else(|| key(section)))
            .or_default()
            .push(section);
    }
    groups.into_values()
}

struct Packer {
    done: Vec<Chunk>,
    open: Chunk,
    room: usize,
}

impl Packer {
    /// Starts a new chunk if `bytes` would fit only there.
    fn make_room(&mut self, bytes: usize) {
        if bytes <= self.room && self.open.text.len() + bytes > self.room {
            self.close();
        }
    }

    /// Splits between lines, and within one only if it is longer than a whole chunk.
    fn add(&mut self, section: &Section) {
        let (mut rest, mut suffix) = (section.body.as_str(), "");
        loop {
            let used = self.open.text.len() + section.header.len() + suffix.len() + 1;
            let fitting = &rest[..rest.floor_char_boundary(self.room.saturating_sub(used))];
            let piece = match fitting.rfind('\n') {
                _ if fitting.len() == rest.len() && used <= self.room => rest,
                Some(end) => &fitting[..=end],
                None if !self.open.text.is_empty() => {
                    self.close();
                    continue;
                }
                None => &rest[..rest.ceil_char_boundary(fitting.len().max(1))],
            };
            self.open.names.insert(section.name.clone());
            self.open
                .text
                .extend([&section.header, suffix, "\n", piece]);
            (rest, suffix) = (&rest[piece.len()..], CONTINUED);
            if rest.is_empty() {
                return;
            }
            self.close();
        }
    }

    fn close(&mut self) {
        if !self.open.text.is_empty() {
            self.done.push(std::mem::take(&mut self.open));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn section(name: &str, body: String) -> Section {
        Section {
            name: name.into(),
            subject: paths::subject(name).into(),
            header: format!("=== {name}"),
            body,
        }
    }

    #[test]
    fn a_test_travels_with_its_code() {
        let sections = ["src/cart.py", "src/user.py", "tests/test_cart.py"]
            .map(|name| section(name, "x\n".repeat(20)));
        let names: Vec<_> = pack(&sections, 130, true)
            .into_iter()
            .map(|chunk| Vec::from_iter(chunk.names))
            .collect();
        assert_eq!(
            names,
            [
                vec!["src/cart.py", "tests/test_cart.py"],
                vec!["src/user.py"]
            ]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn chunks_fit_and_rejoin_to_every_byte_once(
            bodies in prop::collection::vec("([aé漢 ]{0,90}\n){0,8}", 0..8),
            room in 40usize..400,
            tidy: bool,
        ) {
            let sections: Vec<_> = bodies.iter().enumerate().map(|(n, body)| section(&format!("f{n}.rs"), body.clone())).collect();
            let mut rejoined: BTreeMap<String, String> = BTreeMap::new();
            for chunk in pack(&sections, room, tidy) {
                prop_assert!(chunk.text.len() <= room);
                for part in chunk.text.split("=== ").skip(1) {
                    let (header, piece) = part.split_once('\n').unwrap();
                    let name = header.trim_end_matches(CONTINUED);
                    prop_assert!(chunk.names.contains(name));
                    rejoined.entry(name.into()).or_default().push_str(piece);
                }
            }
            prop_assert_eq!(rejoined.into_values().collect::<Vec<_>>(), bodies);
        }
    }
}
