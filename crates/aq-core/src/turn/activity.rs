use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::ToolUse;

/// Some file systems keep times to the second.
const SLACK: Duration = Duration::from_secs(1);

/// Past these, the oldest entries are blurred in the agent's disfavour: more counts as its own.
const MAX_EDITS: usize = 200;
const MAX_SPELLS: usize = 100;
const MAX_BACKGROUND: usize = 50;

/// A task whose end is never reported counts as running for this long.
const BACKGROUND_TIME: Duration = Duration::from_secs(3600);

/// Which side of a tool call an event is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// The tool waits to run.
    Before,
    /// It has run. One that failed may have written all the same.
    After,
}

/// When a session's tools could write, and to what. Its size is bounded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    /// Whether the host reports tool calls at all. Until it has, their absence shows nothing.
    is_reported: bool,
    /// When an edit tool last named each file.
    edits: BTreeMap<PathBuf, SystemTime>,
    /// From when to when any file may have been written, the oldest first.
    spells: Vec<(SystemTime, SystemTime)>,
    /// The calls that have begun and not ended.
    running: u32,
    /// When the first of those began; with none, the earliest that an unannounced one can have.
    since: Option<SystemTime>,
    /// The commands that go on in the background, by the host's id, with when each was left there.
    #[serde(default)]
    background: BTreeMap<String, SystemTime>,
}

impl Activity {
    /// Notes a tool call, whose paths are absolute.
    pub fn note(&mut self, used: &ToolUse, when: When, now: SystemTime) {
        self.is_reported = true;
        match (used, when) {
            (ToolUse::Reads, _) => {}
            (ToolUse::Edits(paths), _) => {
                self.edits
                    .extend(paths.iter().map(|path| (path.clone(), now)));
                self.forget_old_edits();
            }
            (ToolUse::Unknown | ToolUse::Background, When::Before) => {
                if self.running == 0 {
                    self.since = Some(now);
                }
                self.running = self.running.saturating_add(1);
            }
            (ToolUse::Background, When::After) => self.running = self.running.max(1),
            (ToolUse::Unknown, When::After) if self.running > 1 => self.running -= 1,
            (ToolUse::Unknown, When::After) => {
                self.running = 1;
                self.rest(now);
            }
        }
    }

    /// Notes that a turn starts or ends, so that calls whose end never came are over.
    pub fn rest(&mut self, now: SystemTime) {
        if std::mem::take(&mut self.running) > 0 {
            self.wrote_during(self.since.unwrap_or(SystemTime::UNIX_EPOCH), now);
        }
        self.since = Some(now);
        let is_old = |since: &SystemTime| {
            now.duration_since(*since)
                .is_ok_and(|age| age > BACKGROUND_TIME)
        };
        let old: Vec<_> = self
            .background
            .extract_if(.., |_, since| is_old(since))
            .collect();
        for (_, since) in old {
            self.wrote_during(since, now);
        }
    }

    /// Notes that a command goes on in the background, where it may write until it is [ended](Self::end_background).
    pub fn start_background(&mut self, task: &str, now: SystemTime) {
        // While so many run, one more changes nothing.
        if self.background.len() < MAX_BACKGROUND {
            self.background.insert(task.to_owned(), now);
        }
    }

    /// Notes that a command in the background has ended.
    pub fn end_background(&mut self, task: &str, now: SystemTime) {
        if let Some(since) = self.background.remove(task) {
            self.wrote_during(since, now);
        }
    }

    /// The ids of the commands in the background.
    pub fn background_tasks(&self) -> impl Iterator<Item = &str> {
        self.background.keys().map(String::as_str)
    }

    /// Counts what changed between two times as this session's, such as the work of its checks and fixers.
    pub fn wrote_during(&mut self, from: SystemTime, to: SystemTime) {
        self.spells.push((from, to));
        self.spells.sort_unstable();
        if self.spells.len() > MAX_SPELLS {
            let (from, to) = self.spells.remove(0);
            self.spells[0] = (from, to.max(self.spells[0].1));
        }
    }

    /// Whether an edit tool named `path` at `since` or later.
    pub fn named(&self, path: &Path, since: SystemTime) -> bool {
        self.edits.get(path).is_some_and(|time| *time >= since)
    }

    /// Whether a tool that may write anywhere can have run between two times.
    pub fn could_write(&self, from: SystemTime, to: SystemTime) -> bool {
        let running = self
            .since
            .filter(|_| self.running > 0)
            .map(|since| (since, to));
        let background = self.background.values().map(|since| (*since, to));
        let mut spells = self.spells.iter().copied().chain(running).chain(background);
        !self.is_reported || spells.any(|(start, end)| start <= to && from <= end)
    }

    /// Whether a tool can have made an unnamed change to a file, which says that it changed at `time`.
    pub fn could_write_at(&self, time: SystemTime) -> bool {
        self.could_write(
            time.checked_sub(SLACK).unwrap_or(time),
            time.checked_add(SLACK).unwrap_or(time),
        )
    }

    fn forget_old_edits(&mut self) {
        if self.edits.len() > MAX_EDITS {
            let mut times: Vec<SystemTime> = self.edits.values().copied().collect();
            times.sort_unstable();
            let (first, last) = (times[0], times[times.len() - MAX_EDITS / 2]);
            self.edits.retain(|_, time| *time > last);
            self.wrote_during(first, last);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(second)
    }

    fn after(calls: &[(ToolUse, When, u64)]) -> [bool; 4] {
        let mut activity = Activity::default();
        activity.rest(at(10));
        for (used, when, second) in calls {
            activity.note(used, *when, at(*second));
        }
        [5, 15, 25, 35].map(|second| activity.could_write_at(at(second)))
    }

    #[test]
    fn a_change_is_the_agents_only_while_one_of_its_shells_runs() {
        use {ToolUse::*, When::*};
        assert_eq!(
            after(&[]),
            [true; 4],
            "a host that reports no calls shows nothing"
        );
        assert_eq!(after(&[(Reads, After, 20)]), [false; 4]);
        assert_eq!(
            after(&[(Unknown, Before, 20), (Unknown, After, 30)]),
            [false, false, true, false]
        );
        assert_eq!(after(&[(Unknown, After, 30)]), [false, true, true, false]);
        assert_eq!(
            after(&[(Background, Before, 20), (Background, After, 21)]),
            [false, false, true, true]
        );
        let overlapping = [
            (Unknown, Before, 12),
            (Unknown, Before, 13),
            (Unknown, After, 14),
            (Unknown, After, 30),
        ];
        assert_eq!(after(&overlapping), [false, true, true, false]);
    }

    #[test]
    fn what_is_forgotten_still_counts_as_the_agents() {
        let mut activity = Activity::default();
        for n in 0..2_000 {
            activity.note(
                &ToolUse::Edits(vec![format!("/{n}").into()]),
                When::After,
                at(n * 100),
            );
            activity.note(&ToolUse::Unknown, When::Before, at(n * 100 + 50));
            activity.note(&ToolUse::Unknown, When::After, at(n * 100 + 51));
        }
        assert!(activity.edits.len() <= MAX_EDITS && activity.spells.len() <= MAX_SPELLS);
        for n in 0..2_000 {
            let is_named = activity.named(Path::new(&format!("/{n}")), at(0));
            assert!(
                (is_named || activity.could_write_at(at(n * 100)))
                    && activity.could_write_at(at(n * 100 + 50))
            );
        }
        assert!(!activity.could_write_at(at(199_925)));
    }
}
