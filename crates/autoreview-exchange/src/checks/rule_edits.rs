//! Edits to what judges the code: the rules and CI.

use aq_core::finding::{Builtin, Category, Finding, Priority};
use aq_core::rules::Rules;

use super::FindingTemplate;
use crate::change::anchor::Anchor;
use crate::change::{Change, FileChange, LineKind, Origin, Skip};
use crate::paths;

const RULES: FindingTemplate = FindingTemplate {
    check: Builtin::RulesEdited,
    priority: Priority::P2,
    category: Category::Maintainability,
    title: "The review rules were edited",
    advice: "This review used the rules from before the change. Make sure that the new ones do not lower the bar.",
};

const CI: FindingTemplate = FindingTemplate {
    check: Builtin::CiEdited,
    priority: Priority::P2,
    category: Category::Maintainability,
    title: "The CI configuration was edited",
    advice: "Make sure that no check was removed or allowed to fail.",
};

pub(super) fn check(change: &Change) -> Vec<Finding> {
    let check_file = |file: &FileChange| {
        let names = [&file.path, file.old_path()];
        let template = if names
            .into_iter()
            .any(|path| change.rules().is_rules_file(path))
        {
            RULES
        } else {
            names.into_iter().any(paths::is_ci).then_some(CI)?
        };
        let edits = aq_core::digest(file.changed_lines().map(|line| &line.text));
        let mut finding = template.at(Anchor::whole_file(
            &file.path,
            template.check.as_str(),
            &edits,
        ));
        if let Some(line) = file
            .lines_of(LineKind::Added)
            .chain(file.lines_of(LineKind::Removed))
            .next()
        {
            (finding.code_location.line, finding.side) = (line.number, file.side_of(line));
            finding.excerpt.clone_from(&line.text);
        }
        // Once merged, a broken rules file would stop every review. A patch shows too little of it to tell.
        if template.check == Builtin::RulesEdited && !matches!(change.origin, Origin::Patch) {
            let lines: Vec<&str> = file
                .version(Default::default())
                .iter()
                .map(|line| line.text.as_str())
                .collect();
            if let Err(error) = Rules::parse(&lines.join("\n")) {
                finding.code_location.line = u32::try_from(error.line).unwrap_or(1);
                finding.excerpt = lines
                    .get(error.line - 1)
                    .copied()
                    .unwrap_or_default()
                    .to_owned();
                (finding.title, finding.body) =
                    ("The review rules no longer parse".into(), error.message);
                (finding.priority, finding.side) = (Priority::P1, Default::default());
            }
        }
        Some(finding)
    };
    let files = change.files.iter().filter(|file| {
        !file.staged && !matches!(file.skip, Some(Skip::Excluded | Skip::SecretFile))
    });
    files.filter_map(check_file).collect()
}
