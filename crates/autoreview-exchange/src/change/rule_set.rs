//! The rules files that judge one change.

use aq_core::rules::{self, Check, Rules};
use aq_core::text;

use crate::error::Error;
use crate::paths;

/// The root's rules, and those of the subfolders that a change touches.
#[derive(Clone, Debug)]
pub struct RuleSet {
    /// The main file. Without one, it holds the defaults.
    pub root: RulesFile,
    /// Files in subfolders. Only their instructions, `forbid` rules and `checks` count.
    pub nested: Vec<RulesFile>,
}

/// One rules file, as it holds for a change.
#[derive(Clone, Debug)]
pub struct RulesFile {
    /// Where it is.
    pub path: String,
    /// What it says.
    pub rules: Rules,
    /// Whether it came with the change, and so can only tighten the review.
    pub is_new: bool,
}

impl Default for RuleSet {
    fn default() -> Self {
        Rules::default().into()
    }
}

impl From<Rules> for RuleSet {
    fn from(rules: Rules) -> Self {
        Self {
            root: RulesFile {
                path: rules::FILE_NAME.into(),
                rules,
                is_new: false,
            },
            nested: Vec::new(),
        }
    }
}

impl RuleSet {
    /// Each file with the folder that it governs: `""`, or a path that ends in a slash.
    pub(crate) fn scopes(&self) -> impl Iterator<Item = (&str, &RulesFile)> {
        let nested = self
            .nested
            .iter()
            .map(|file| (file.path.trim_end_matches(rules::FILE_NAME), file));
        std::iter::once(("", &self.root)).chain(nested)
    }

    /// The commands of all the files. Those of a subfolder count only once its file is in the base.
    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        let nested = self.nested.iter().filter(|file| !file.is_new);
        std::iter::once(&self.root)
            .chain(nested)
            .flat_map(|file| &file.rules.checks)
    }

    /// Tells the checks of each subfolder where they run.
    pub(crate) fn place_checks(&mut self) {
        for file in &mut self.nested {
            let folder = file.path.trim_end_matches(rules::FILE_NAME);
            for check in &mut file.rules.checks {
                folder.clone_into(&mut check.folder);
            }
        }
    }

    /// Whether `path` is, or would be, a rules file.
    pub fn is_rules_file(&self, path: &str) -> bool {
        path == self.root.path || paths::name(path).eq_ignore_ascii_case(rules::FILE_NAME)
    }

    /// The rules cannot ignore edits to themselves.
    pub(crate) fn ignores(&self, path: &str) -> bool {
        self.root.rules.ignore.matches(path) && !self.is_rules_file(path)
    }

    /// What a person should know about how the rules were read.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (
            folder,
            RulesFile {
                path,
                rules,
                is_new,
            },
        ) in self.scopes()
        {
            if *is_new {
                notes.push(format!(
                    "{path} is missing or broken in the base of this change, so this version can only tighten the review"
                ));
            }
            if *is_new && !folder.is_empty() && !rules.checks.is_empty() {
                notes.push(format!(
                    "{path}: its checks will run once the file is in the base"
                ));
            }
            notes.extend(
                rules
                    .unknown_keys
                    .iter()
                    .map(|key| format!("{path}: the key `{key}` means nothing to aq")),
            );
            let unused = root_only(rules).filter(|_| !folder.is_empty());
            notes.extend(unused.map(|what| {
                format!(
                    "{path}: {what} has no effect in a subfolder; move it to {}",
                    self.root.path
                )
            }));
        }
        notes
    }
}

/// The keys and sections in `rules` that count only in the root's file.
fn root_only(rules: &Rules) -> impl Iterator<Item = &'static str> {
    let default = Rules::default();
    let parts = [
        ("`qualityGate`", !rules.quality_gate.is_empty()),
        ("`ignore`", rules.ignore != default.ignore),
        ("`dismissed`", !rules.dismissed.is_empty()),
        (
            "`minIterations`",
            rules.min_iterations != default.min_iterations,
        ),
        ("`maxIterations`", rules.max_iterations.is_some()),
        ("\"Fixer instructions\"", !rules.fixer.is_empty()),
        ("\"When to trigger a review\"", !rules.trigger.is_empty()),
        ("\"When to skip review\"", !rules.skip.is_empty()),
    ];
    parts
        .into_iter()
        .filter_map(|(name, is_set)| is_set.then_some(name))
}

impl RulesFile {
    /// Reads the version from the `base` of a change. Only where that is missing, or broken and now mended,
    /// does the `new` one count, and then for what it tightens.
    pub fn read(
        path: &str,
        base: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<Option<Self>, Error> {
        let parse = |bytes| Rules::parse(&text::decode(bytes));
        let (rules, is_new) = match (base.map(parse), new.map(parse)) {
            (Some(Ok(rules)), _) => (rules, false),
            (_, Some(Ok(rules))) => (rules.tightening_only(), true),
            (_, Some(Err(cause))) | (Some(Err(cause)), None) => {
                return Err(Error::Rules {
                    path: path.into(),
                    cause,
                });
            }
            (None, None) => return Ok(None),
        };
        Ok(Some(Self {
            path: path.to_owned(),
            rules,
            is_new,
        }))
    }
}
