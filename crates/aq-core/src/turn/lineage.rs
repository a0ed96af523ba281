use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// How many subagents are remembered.
const KEEP: usize = 1_000;

/// Which session started which, for hosts that give each subagent a session of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    /// Child and parent, the oldest first.
    links: VecDeque<(String, String)>,
}

impl Lineage {
    /// Notes that `parent` started `child`. A link that would close a circle is ignored.
    pub fn link(&mut self, child: &str, parent: &str) {
        let root = self.root(parent).to_owned();
        if root != child && self.parent(child).is_none() {
            self.links.push_back((child.to_owned(), root));
            self.links.drain(..self.links.len().saturating_sub(KEEP));
        }
    }

    /// The session that a person talks to: `session` itself, unless it is a subagent's.
    pub fn root<'a>(&'a self, session: &'a str) -> &'a str {
        let ancestors = std::iter::successors(Some(session), |session| self.parent(session));
        ancestors.take(KEEP + 1).last().unwrap_or(session)
    }

    fn parent(&self, session: &str) -> Option<&str> {
        self.links
            .iter()
            .find(|(child, _)| child == session)
            .map(|(_, parent)| parent.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subagents_roll_up_in_any_order_and_never_in_a_circle() {
        let mut lineage = Lineage::default();
        for (child, parent) in [
            ("grandchild", "child"),
            ("child", "main"),
            ("main", "grandchild"),
        ] {
            lineage.link(child, parent);
        }
        assert_eq!(
            ["grandchild", "main", "other"].map(|key| lineage.root(key)),
            ["main", "main", "other"]
        );
    }
}
