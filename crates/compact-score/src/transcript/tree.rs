//! Records that name their parents, and so can branch when the user rewinds.

use std::sync::Arc;

use foldhash::HashMap;

use super::event::{Entry, Event, hash};
use super::json::Lazy;

/// The position of a record among those of a [`Tree`].
pub(super) type Node = usize;

#[derive(Default)]
pub(super) struct Tree {
    /// The line and parent of each record. A parent always comes earlier.
    nodes: Vec<(usize, Option<Node>)>,
    by_id: HashMap<u64, Node>,
    events: Vec<(Node, Entry)>,
    /// The end of the live branch.
    pub tip: Option<Node>,
}

impl Tree {
    /// Adds a record. It does not become the tip.
    pub(super) fn add(&mut self, line: usize, id: &str, parent: Option<Node>) -> Node {
        let node = self.nodes.len();
        self.nodes.push((line, parent));
        if !id.is_empty() {
            self.by_id.insert(hash(id), node);
        }
        node
    }

    pub(super) fn find(&self, id: &str) -> Option<Node> {
        self.by_id.get(&hash(id)).copied()
    }

    /// The record `id`. If that is unknown, as when its line was broken, the branch goes on from the tip.
    pub(super) fn find_or_tip(&self, id: &str) -> Option<Node> {
        self.find(id).or(self.tip)
    }

    pub(super) fn line(&self, node: Node) -> usize {
        self.nodes[node].0
    }

    pub(super) fn emit(&mut self, node: Node, timestamp: Lazy<'_>, events: Vec<Event>) {
        if events.is_empty() {
            return;
        }
        let (line, time) = (self.line(node), timestamp.time());
        let entries = events
            .into_iter()
            .map(|event| (node, Entry { line, time, event }));
        self.events.extend(entries);
    }

    /// Takes back the last event of a recent record.
    pub(super) fn retract(&mut self, node: Node) -> Option<Event> {
        let at = self.events.iter().rposition(|(owner, _)| *owner == node)?;
        Some(self.events.remove(at).1.event)
    }

    /// The events from the root to the tip, and those of side branches up to the first record for which
    /// `abandons` holds.
    pub(super) fn into_live(self, abandons: impl Fn(Node) -> bool) -> Arc<Vec<Entry>> {
        let mut live = vec![false; self.nodes.len()];
        for node in std::iter::successors(self.tip, |&node| self.nodes[node].1) {
            live[node] = true;
        }
        for (node, (_, parent)) in self.nodes.iter().enumerate() {
            let has_live_parent = parent.is_none_or(|parent| live[parent]);
            live[node] |= has_live_parent && !abandons(node);
        }
        let events = self.events.into_iter().filter(|(node, _)| live[*node]);
        Arc::new(events.map(|(_, entry)| entry).collect())
    }
}
