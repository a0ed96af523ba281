//! Tells from a command line what it runs.

use serde::{Deserialize, Serialize};

/// What an agent may say to pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::turns) enum RunKind {
    Tests,
    Build,
    Lint,
    Types,
}

use RunKind::{Build, Lint, Tests, Types};

/// Programs that do one thing.
#[rustfmt::skip]
const PROGRAMS: [(RunKind, &[&str]); 4] = [
    (Tests, &[
        "ava", "bats", "behave", "ctest", "cucumber", "gotestsum", "jest", "karma", "mocha", "nose2", "nox", "pest",
        "phpunit", "prove", "py.test", "pytest", "rspec", "tox", "unittest", "vitest",
    ]),
    (Build, &["clang", "clang++", "g++", "gcc", "javac", "msbuild", "ninja", "rustc", "webpack"]),
    (Lint, &[
        "eslint", "flake8", "golangci-lint", "ktlint", "oxlint", "phpcs", "pylint", "rubocop", "shellcheck",
        "staticcheck", "stylelint", "swiftlint",
    ]),
    (Types, &["mypy", "phpstan", "pyright", "tsc", "vue-tsc"]),
];

/// Programs whose next word, a subcommand or a script's name, says what they do.
#[rustfmt::skip]
const TASK_RUNNERS: &[&str] = &[
    "bazel", "biome", "bun", "cabal", "cargo", "cmake", "composer", "dart", "deno", "dotnet", "flutter", "go", "gradle",
    "gradlew", "invoke", "just", "lein", "lerna", "mage", "make", "manage.py", "meson", "mise", "mix", "moon", "mvn",
    "mvnw", "next", "ng", "npm", "nx", "pixi", "playwright", "pnpm", "poe", "rails", "rake", "ruff", "rye", "sbt",
    "stack", "swift", "task", "turbo", "vite", "xcodebuild", "yarn", "zig",
];

/// The subcommands and script names, up to a `:` or `-` as in `test:unit`.
#[rustfmt::skip]
const TASKS: [(RunKind, &[&str]); 4] = [
    (Tests, &["test", "tests", "t", "nextest", "spec", "e2e", "verify"]),
    (Build, &["build", "compile", "assemble", "package", "all"]),
    (Lint, &["lint", "clippy", "vet", "analyze"]),
    (Types, &["typecheck", "type", "types", "tsc"]),
];

/// Tasks and scripts that stand for some of a project's checks, without saying which.
const MIXED_TASKS: [&str; 6] = [
    "check",
    "checks",
    "ci",
    "pre-commit",
    "precommit",
    "validate",
];

/// Words before the program that only start it.
#[rustfmt::skip]
const LAUNCHERS: [&str; 31] = [
    "bash", "bundle", "bunx", "command", "coverage", "do", "else", "env", "exec", "hatch", "if", "nice", "node", "npx",
    "pdm", "php", "pipenv", "poetry", "python", "python3", "run", "sh", "sudo", "then", "time", "timeout", "uv", "uvx",
    "xvfb-run", "zsh", "{",
];

/// With one of these a runner does not judge the code.
const IDLE_FLAGS: [&str; 7] = [
    "--help",
    "--version",
    "--collect-only",
    "--co",
    "--list",
    "--listTests",
    "--no-run",
];

/// Programs that only show what is there. A summary in their output is from some other run.
#[rustfmt::skip]
const READERS: [&str; 27] = [
    "[", "awk", "cat", "cd", "curl", "cut", "diff", "echo", "find", "gh", "git", "grep", "head", "jq", "kubectl", "less",
    "ls", "printf", "pwd", "rg", "sed", "sleep", "sort", "tail", "tee", "true", "wc",
];

/// One program and its arguments in a command line.
#[derive(Debug, Default)]
pub(in crate::turns) struct SimpleCommand {
    /// What joins it to the one before: `&&`, `||`, `|` or `;`.
    pub joint: &'static str,
    pub words: Vec<String>,
}

impl RunKind {
    pub(in crate::turns) const ALL: [Self; 4] = [Tests, Build, Lint, Types];

    /// As a sentence names it.
    pub(in crate::turns) fn name(self) -> &'static str {
        match self {
            Tests => "the tests",
            Build => "the build",
            Lint => "the linter",
            Types => "the type check",
        }
    }
}

impl SimpleCommand {
    /// The program, without its folder, and what follows it.
    pub(in crate::turns) fn program(&self) -> Option<(&str, &[String])> {
        let starts_it = |word: &str| {
            let is_python = name(word).starts_with("python3.");
            let is_option =
                word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || word.contains('=');
            LAUNCHERS.contains(&name(word)) || is_python || is_option
        };
        let index = self.words.iter().position(|word| !starts_it(word))?;
        Some((name(&self.words[index]), &self.words[index + 1..]))
    }

    pub(in crate::turns) fn is_one_of(&self, programs: &[&str]) -> bool {
        self.program()
            .is_some_and(|(program, _)| programs.contains(&program))
    }

    /// Whether `output` says that there is no such program.
    pub(super) fn was_not_found(&self, output: &str) -> bool {
        let Some((program, _)) = self.program() else {
            return false;
        };
        let complaints = [
            format!("{program}: command not found"),
            format!("{program}: not found"),
            format!("command not found: {program}"),
            format!("No module named {program}"),
        ];
        complaints
            .iter()
            .any(|complaint| output.contains(complaint))
    }

    pub(in crate::turns) fn only_reads(&self) -> bool {
        self.is_one_of(&READERS) || self.words.iter().any(|word| word == "logs")
    }

    /// The name of the project's own script that this runs: `lint` for `./scripts/lint.sh` or `bin/lint`.
    fn script_name(&self) -> Option<&str> {
        let (program, arguments) = self.program()?;
        let path = &self.words[self.words.len() - arguments.len() - 1];
        let is_in_project = path.contains(['/', '.']) && !path.starts_with('/');
        program.split('.').next().filter(|_| is_in_project)
    }

    /// Whether it may have run any kind of check, as `npm run check` or `make ci` may.
    pub(super) fn is_mixed(&self) -> bool {
        let Some((program, arguments)) = self.program() else {
            return false;
        };
        let is_mixed = |task: &str| MIXED_TASKS.contains(&task);
        let names_one =
            TASK_RUNNERS.contains(&program) && arguments.iter().any(|task| is_mixed(task));
        let is_one = program == "pre-commit" || self.script_name().is_some_and(is_mixed);
        (names_one || is_one) && self.kind().is_none()
    }

    pub(in crate::turns) fn kind(&self) -> Option<RunKind> {
        if self
            .words
            .iter()
            .any(|word| IDLE_FLAGS.contains(&word.as_str()))
        {
            return None;
        }
        if self.words.starts_with(&["node".into(), "--test".into()]) {
            return Some(Tests);
        }
        let (program, arguments) = self.program()?;
        let is_test_script = program.starts_with("test_")
            || program.starts_with("run_tests")
            || program == "test.sh";
        if let Some(kind) = look_up(&PROGRAMS, program).or(is_test_script.then_some(Tests)) {
            return Some(kind);
        }
        if !TASK_RUNNERS.contains(&program) {
            return look_up(&TASKS, self.script_name()?);
        }
        let is_task = |word: &&String| !word.starts_with(['-', '+']) && !word.contains('=');
        let mut tasks = arguments
            .iter()
            .filter(is_task)
            .map(String::as_str)
            .peekable();
        match (program, tasks.peek().copied()) {
            (_, Some("add" | "install" | "i" | "remove" | "new" | "init" | "get")) => None,
            ("cargo" | "go", Some("run")) => None,
            ("cargo", Some("check")) | ("make", None) => Some(Build),
            ("ruff" | "biome", Some("check")) => Some(Lint),
            ("cmake", _) => arguments
                .iter()
                .any(|word| word == "--build")
                .then_some(Build),
            // A workspace's name or another goal may stand first.
            _ => tasks.take(3).find_map(|task| {
                let stem = task.trim_start_matches(':').split([':', '-']).next()?;
                look_up(&TASKS, stem).or_else(|| look_up(&PROGRAMS, task))
            }),
        }
    }
}

/// Splits a command line where a shell would start another program. The text of a here-document is left out.
pub(in crate::turns) fn simple_commands(line: &str) -> Vec<SimpleCommand> {
    let line = without_here_documents(line);
    let mut commands = Vec::new();
    let mut push = |joint: &'static str, text: &str| {
        let words = shlex::split(text).unwrap_or_default();
        let script = match words.as_slice() {
            [shell, flag, script] if shell.ends_with("sh") && flag.ends_with('c') => Some(script),
            _ => None,
        };
        match script {
            Some(script) => commands.extend(simple_commands(script)),
            None if words.is_empty() => {}
            None => commands.push(SimpleCommand { joint, words }),
        }
    };
    let (mut joint, mut start, mut quote) = (";", 0, None);
    let mut characters = line.char_indices().peekable();
    while let Some((index, c)) = characters.next() {
        let next = match (c, quote) {
            ('\\', None | Some('"')) => {
                characters.next();
                continue;
            }
            ('"' | '\'', None) => {
                quote = Some(c);
                continue;
            }
            (_, Some(open)) => {
                quote = Some(open).filter(|open| *open != c);
                continue;
            }
            ('&', _) if characters.next_if(|(_, c)| *c == '&').is_some() => "&&",
            ('|', _) if characters.next_if(|(_, c)| *c == '|').is_some() => "||",
            ('|', _) => "|",
            (';' | '\n' | '(' | ')', _) => ";",
            _ => continue,
        };
        let text = &line[start..index];
        push(joint, text);
        // A line may end after `&&`, and a bracket may follow it.
        if !text.trim().is_empty() || next != ";" {
            joint = next;
        }
        start = characters.peek().map_or(line.len(), |(index, _)| *index);
    }
    push(joint, &line[start..]);
    commands
}

fn without_here_documents(script: &str) -> String {
    let mut kept = String::new();
    let mut lines = script.lines();
    while let Some(line) = lines.next() {
        kept.extend([line, "\n"]);
        let marker = line.split_once("<<").and_then(|(_, rest)| {
            let rest = rest.trim_start_matches(['-', ' ', '\'', '"']);
            let marker = rest
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .next()?;
            marker.starts_with(char::is_alphabetic).then_some(marker)
        });
        if let Some(marker) = marker {
            lines.find(|line| line.trim() == marker);
        }
    }
    kept
}

fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn look_up(table: &[(RunKind, &[&str])], word: &str) -> Option<RunKind> {
    table
        .iter()
        .find(|(_, words)| words.contains(&word))
        .map(|(kind, _)| *kind)
}
