use std::fs::File;
use std::io::Write as _;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use aq_core::text::{self, one_line};
use autoreview_exchange::{Error, Repository};
use serde_json::{Value, json};

use crate::Context;

/// What a starter says for one kind of project.
struct Language {
    name: &'static str,
    /// A file at the root that marks such a project, with the command that tests it. The first that is there counts.
    markers: &'static [(&'static str, &'static str)],
    /// A pattern for leftover debugging, and the files that it is forbidden in.
    debugging: Option<(&'static str, &'static str)>,
    advice: &'static str,
}

const LANGUAGES: [Language; 6] = [
    Language {
        name: "Rust",
        markers: &[("Cargo.toml", "cargo test")],
        debugging: Some((r"\bdbg!\(", "*.rs")),
        advice: "a panic on input, an error that is dropped, a lock held across an await, and unsafe code without a reason",
    },
    Language {
        name: "JavaScript",
        markers: &[
            ("pnpm-lock.yaml", "pnpm test"),
            ("yarn.lock", "yarn test"),
            ("package.json", "npm test"),
        ],
        debugging: Some((r"^\s*debugger;?\s*$", "*.{js,jsx,mjs,cjs,ts,tsx}")),
        advice: "a promise that nobody awaits, a value that may be undefined, and input that reaches HTML or a query unescaped",
    },
    Language {
        name: "Python",
        markers: &[
            ("uv.lock", "uv run pytest"),
            ("poetry.lock", "poetry run pytest"),
            ("pyproject.toml", "pytest"),
            ("setup.py", "pytest"),
            ("requirements.txt", "pytest"),
        ],
        debugging: Some((r"^\s*(breakpoint|pdb\.set_trace)\(\)", "*.py")),
        advice: "an exception that is swallowed, a mutable default, a None that is not expected, and a resource left open",
    },
    Language {
        name: "Go",
        markers: &[("go.mod", "go test ./...")],
        debugging: None,
        advice: "an error that is not checked, a goroutine that cannot end, and state shared without a lock",
    },
    Language {
        name: "Java and Kotlin",
        markers: &[
            ("gradlew", "./gradlew test"),
            ("pom.xml", "mvn --quiet test"),
        ],
        debugging: None,
        advice: "a null that is not expected, a resource left open, and an exception that is swallowed",
    },
    Language {
        name: "Ruby",
        markers: &[
            (".rspec", "bundle exec rspec"),
            ("Gemfile", "bundle exec rake test"),
        ],
        debugging: Some((r"^\s*(binding\.(pry|irb)|byebug)\b", "*.rb")),
        advice: "a nil that is not expected, a query in a loop, and input that reaches SQL unescaped",
    },
];

pub(super) async fn run(context: &Context) -> Result<String> {
    let root = match Repository::open(&context.cwd, &context.env).await {
        Err(Error::NotARepository(_)) => context.cwd.clone(),
        opened => opened?.root().to_owned(),
    };
    let path = root.join(context.settings()?.rules_path);
    ensure!(
        path.symlink_metadata().is_err(),
        "{} is already there; edit it, or move it away",
        path.display()
    );
    let written =
        File::create_new(&path).and_then(|mut file| file.write_all(starter(&root).as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(format!(
        "wrote {}\nEdit and commit it, then run `aq review trust` to allow its checks.\n",
        one_line(&path.to_string_lossy())
    ))
}

fn starter(root: &Path) -> String {
    let (mut checks, mut forbid, mut advice) = (String::new(), String::new(), String::new());
    for language in &LANGUAGES {
        let Some((_, test)) = language
            .markers
            .iter()
            .find(|(file, _)| root.join(file).is_file())
        else {
            continue;
        };
        if language.name != "JavaScript" || has_test_script(root) {
            checks += &format!("  - {test}\n");
        }
        if let Some((pattern, paths)) = language.debugging {
            forbid += &format!(
                "  - pattern: '{pattern}'\n    paths: [{}]\n    message: Debugging code was left in\n",
                json!(paths)
            );
        }
        advice += &format!("In {}, look for {}.\n", language.name, language.advice);
    }
    format!(
        "---
qualityGate: The change does what was asked, breaks nothing that worked, and tests its new behaviour.
# Paths that are listed and not reviewed.
ignore: []
# Commands that must pass. They run only after `aq review trust`.
checks:
{checks}# Patterns that no added line may match.
forbid:
{forbid}---

## Reviewer instructions

Put correctness and security first, and leave style to the formatter.
{advice}
## Fixer instructions

Make the smallest edit that removes the cause. Never weaken a test or silence a linter.
"
    )
}

/// `npm init` writes a test script that always fails.
fn has_test_script(root: &Path) -> bool {
    let bytes = crate::reviewing::read_file(&root.join("package.json")).unwrap_or_default();
    let manifest: Value = serde_json::from_str(&text::decode(&bytes)).unwrap_or_default();
    manifest["scripts"]["test"]
        .as_str()
        .is_some_and(|script| !script.contains("no test specified"))
}
