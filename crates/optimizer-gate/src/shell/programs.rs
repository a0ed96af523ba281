//! What the usual programs do to the files that they are given.

use std::path::Path;

use aq_core::path::normalize;
use walkdir::WalkDir;

use super::arguments::{Arguments, inner_command};
use super::walk::Shell;
use super::words::UNKNOWN;
use super::{Effect, inline_code};

/// The programs that run another, each with its options that take a value.
#[rustfmt::skip]
const WRAPPERS: [(&str, &str); 13] = [
    ("builtin", ""), ("bunx", ""), ("busybox", ""), ("command", ""), ("doas", "-u"), ("stdbuf", ""), ("exec", "-a"),
    ("nice", "-n"), ("nohup", ""), ("npx", "-p --package"), ("setsid", ""), ("sudo", "-u -g"), ("time", ""),
];

/// The package managers, and their commands that run another program.
const RUNNERS: [&str; 6] = ["npm", "pnpm", "poetry", "uv", "yarn", "pipenv"];
const RUNNER_VERBS: [&str; 3] = ["dlx", "exec", "run"];

/// The folders in which hosts keep a project's or a user's settings.
const SETTINGS_FOLDERS: [&str; 3] = [".claude", ".codex", ".openclaw"];

/// The programs that write to each of their operands, with their options that take a value.
#[rustfmt::skip]
const WRITERS: [(&str, &str); 14] = [
    ("chgrp", ""), ("chmod", ""), ("chown", ""), ("ed", "-p"), ("ex", "-c"), ("nano", ""), ("nvim", "-c"),
    ("setfacl", "-m -x"), ("sponge", ""), ("tee", ""), ("touch", "-d -r -t"), ("truncate", "-s -r"), ("vi", "-c"),
    ("vim", "-c"),
];

/// The programs that write to the file that one of these options names.
#[rustfmt::skip]
const WITH_OUTPUT_OPTION: [(&str, &str); 4] = [
    ("curl", "-o --output"), ("iconv", "-o --output"), ("sort", "-o --output"), ("wget", "-O --output-document"),
];

/// How much of a copied folder is looked at. Settings lie near the top of theirs.
const COPY_DEPTH: usize = 2;
const MAX_COPIED: usize = 200;

impl Shell<'_> {
    /// `input` is the command's here-document, if it has one.
    pub(super) fn run_program(&mut self, words: &[String], input: &str) {
        let [program, args @ ..] = words else { return };
        let name = program.rsplit('/').next().unwrap_or(program);
        let row = |table: &[(&str, &'static str)]| {
            table.iter().find(|row| row.0 == name).map(|row| row.1)
        };
        if let Some(with_value) = row(&WRAPPERS) {
            // `command -v` only looks the program up.
            if name != "command"
                || args
                    .first()
                    .is_none_or(|first| !first.eq_ignore_ascii_case("-v"))
            {
                self.nested(|shell| shell.run_program(inner_command(args, with_value), input));
            }
        } else if RUNNERS.contains(&name)
            && args
                .first()
                .is_some_and(|verb| RUNNER_VERBS.contains(&verb.as_str()))
        {
            self.nested(|shell| {
                shell.run_program(inner_command(&args[1..], "--with --python"), input);
            });
        } else if let Some(with_value) = row(&WRITERS) {
            self.writes_all(&Arguments::parse(args, with_value).operands);
        } else if let Some(output) = row(&WITH_OUTPUT_OPTION) {
            self.writes(
                Arguments::parse(args, output)
                    .value(output)
                    .unwrap_or_default(),
            );
        } else {
            self.run_other(name, args, input);
        }
    }

    fn run_other(&mut self, name: &str, args: &[String], input: &str) {
        match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "cd" | "pushd" | "popd" => self.change_folder(name, args),
            "eval" => self.run_script(&args.join(" ")),
            "sh" | "bash" | "zsh" | "dash" | "ksh" => self.run_shell(args, input),
            "env" => self.run_env(args, input),
            "xargs" => self.run_xargs(args, input),
            "timeout" => {
                let command = inner_command(args, "-k -s").get(1..).unwrap_or_default();
                self.nested(|shell| shell.run_program(command, input));
            }
            "rm" | "unlink" | "shred" | "trash" | "trash-put" => {
                Arguments::parse(args, "")
                    .operands
                    .iter()
                    .for_each(|file| self.removes(file));
            }
            "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => self.copy(name, args),
            "sed" | "gsed" | "perl" | "ruby" | "awk" | "gawk" | "yq" | "sd" => {
                self.edit_in_place(name, args);
                if name == "ruby" {
                    self.run_inline_code(args, input);
                }
            }
            "patch" => {
                let arguments = Arguments::parse(args, "-i -o -p -d");
                let file = arguments
                    .value("-o")
                    .or(arguments.operands.first().copied());
                self.writes(
                    file.filter(|_| !arguments.has("--dry-run"))
                        .unwrap_or_default(),
                );
            }
            "dd" => self.writes(
                args.iter()
                    .find_map(|arg| arg.strip_prefix("of="))
                    .unwrap_or_default(),
            ),
            "apply_patch" => {
                let patches = args.iter().map(String::as_str).chain([input]);
                self.writes_all(
                    &patches
                        .flat_map(aq_core::apply_patch::paths)
                        .collect::<Vec<_>>(),
                );
            }
            "tar" | "gtar" | "bsdtar" => self.tar(args),
            "unzip" => self.unzip(args),
            "7z" | "7za" | "7zz" => self.seven_zip(args),
            "git" => self.git(args),
            "find" => self.find(args),
            "python" | "node" | "bun" => self.run_inline_code(args, input),
            _ => self.effects.push(Effect::Runs {
                program: name.to_owned(),
                args: args.to_vec(),
            }),
        }
    }

    fn writes_all(&mut self, files: &[&str]) {
        files.iter().for_each(|file| self.writes(file));
    }

    fn run_inline_code(&mut self, args: &[String], input: &str) {
        let arguments = Arguments::parse(args, "-c -e -m -p --eval");
        let code = arguments.value("-c -e -p --eval").unwrap_or(input);
        let home = self.variable("HOME").unwrap_or(UNKNOWN.into());
        for path in inline_code::written_paths(code, &home) {
            self.writes(&path);
        }
    }

    fn run_env(&mut self, args: &[String], input: &str) {
        const WITH_VALUE: &str = "-u -C --chdir";
        let command = inner_command(args, WITH_VALUE);
        let own = Arguments::parse(&args[..args.len() - command.len()], WITH_VALUE);
        self.in_subshell(|shell| {
            shell.change_folder("cd", &[own.value("-C --chdir").unwrap_or(".").to_owned()]);
            shell.nested(|shell| shell.run_program(command, input));
        });
    }

    fn run_xargs(&mut self, args: &[String], input: &str) {
        const WITH_VALUE: &str = "-I -L -n -P -d";
        let command = inner_command(args, WITH_VALUE);
        let placeholder =
            Arguments::parse(&args[..args.len() - command.len()], WITH_VALUE).value("-I");
        for file in input.lines() {
            let words: Vec<String> = match placeholder {
                Some(placeholder) => command
                    .iter()
                    .map(|word| word.replace(placeholder, file))
                    .collect(),
                None => command.iter().cloned().chain([file.to_owned()]).collect(),
            };
            self.nested(|shell| shell.run_program(&words, ""));
        }
    }

    /// What a command prints, for the few that print their own operands.
    pub(super) fn output_of(&self, words: &[String]) -> String {
        match words {
            [program, args @ ..] if program == "echo" || program == "ls" => {
                Arguments::parse(args, "").operands.join("\n")
            }
            [program, args @ ..] if program == "find" => self.found_by(args).join("\n"),
            _ => String::new(),
        }
    }

    fn change_folder(&mut self, name: &str, args: &[String]) {
        let operand = Arguments::parse(args, "")
            .operands
            .first()
            .map(|folder| (*folder).to_owned());
        if name == "popd" || operand.as_deref() == Some("-") {
            self.scope.cwd = self.scope.earlier_folders.pop().flatten();
            return;
        }
        let folder = operand
            .or_else(|| self.variable("HOME"))
            .and_then(|folder| self.path(&folder));
        let earlier =
            std::mem::replace(&mut self.scope.cwd, folder.map(|folder| normalize(&folder)));
        self.scope.earlier_folders.push(earlier);
    }

    fn run_shell(&mut self, args: &[String], input: &str) {
        let arguments = Arguments::parse(args, "-o");
        let script = match arguments.operands.first() {
            Some(script) if arguments.has("-c") => script,
            Some(_) => return,
            None => input,
        };
        self.in_subshell(|shell| shell.run_script(script));
    }

    fn copy(&mut self, name: &str, args: &[String]) {
        let with_value = match name {
            "rsync" | "scp" => "-e -i --exclude --include",
            _ => "-t --target-directory -m -o -g -S",
        };
        let mut arguments = Arguments::parse(args, with_value);
        let into = arguments.value("-t --target-directory");
        let is_dry_run = name == "rsync" && arguments.has("-n --dry-run");
        let Some(destination) = into
            .or_else(|| arguments.operands.pop())
            .filter(|_| !is_dry_run)
        else {
            return;
        };
        let is_folder = into.is_some()
            || destination.ends_with('/')
            || self.path(destination).is_some_and(|path| path.is_dir());
        for source in &arguments.operands {
            if name == "mv" {
                self.removes(source);
            }
            let copies_content = source.ends_with("/.")
                || name == "rsync" && source.ends_with('/')
                || arguments.has("-T");
            let target = match Path::new(source)
                .file_name()
                .filter(|_| is_folder && !copies_content)
            {
                Some(file_name) => format!("{destination}/{}", file_name.display()),
                None => destination.to_owned(),
            };
            self.writes(&target);
            if let Some(folder) = self.path(source).filter(|source| source.is_dir()) {
                let entries = WalkDir::new(&folder)
                    .min_depth(1)
                    .max_depth(COPY_DEPTH)
                    .into_iter()
                    .flatten();
                // A copy of a whole project has that project's settings, and changes nobody's.
                let is_new_folder = !self.path(&target).is_some_and(|target| target.exists());
                let entries = entries.take(MAX_COPIED).filter(|entry| {
                    !is_new_folder || entry.depth() == 1 && entry.file_name() != ".mcp.json"
                });
                for entry in entries {
                    let inner = entry.path().strip_prefix(&folder).unwrap_or(entry.path());
                    self.writes(&format!("{target}/{}", inner.display()));
                }
            }
        }
    }

    fn edit_in_place(&mut self, name: &str, args: &[String]) {
        let script_options = "-e -f --expression --file";
        let with_value = match name {
            "awk" | "gawk" => "-f -i -v -F",
            "perl" | "ruby" => "-e -E -I -M -r",
            _ => script_options,
        };
        let arguments = Arguments::parse(args, with_value);
        let is_in_place = match name {
            "sd" => !arguments.has("-p --preview"),
            "awk" | "gawk" => arguments.value("-i") == Some("inplace"),
            _ => arguments.has("-i --in-place --inplace"),
        };
        if is_in_place {
            // Without an option for it, the first operand is the script. The sed of macOS has an empty one before that.
            let has_script = arguments.has(script_options) || name == "perl" && arguments.has("-E");
            let scripts = if name == "sd" {
                2
            } else {
                usize::from(!has_script)
            };
            let operands = arguments
                .operands
                .iter()
                .filter(|operand| !operand.is_empty() || name == "sd");
            self.writes_all(&operands.skip(scripts).copied().collect::<Vec<_>>());
        }
    }

    /// Only paths that are named count. What a merge or a new branch brings is found at the end of the turn.
    fn git(&mut self, args: &[String]) {
        let [verb, rest @ ..] = inner_command(args, "-C -c") else {
            return;
        };
        let own_options = &args[..args.len() - rest.len() - 1];
        let folder = Arguments::parse(own_options, "-C -c")
            .value("-C")
            .unwrap_or(".")
            .to_owned();
        let arguments = Arguments::parse(rest, "-s --source -b -B");
        let is_index_only =
            arguments.has("--cached --staged -S") && !arguments.has("--worktree -W");
        if is_index_only || arguments.has("-n --dry-run") {
            return;
        }
        self.in_subshell(|shell| {
            shell.change_folder("cd", &[folder]);
            match verb.as_str() {
                "checkout" | "restore" => shell.writes_all(&arguments.operands),
                "rm" => arguments
                    .operands
                    .iter()
                    .filter(|file| **file != ".")
                    .for_each(|file| shell.removes(file)),
                "mv" => shell.copy("mv", rest),
                // Git is told to ignore the local settings, so this takes them, and aq's hooks with them.
                "clean"
                    if arguments.has("-x -X")
                        && arguments.operands.is_empty()
                        && !arguments.has("-e --exclude") =>
                {
                    for file in shell.matches(".claude/settings.local.json") {
                        shell.removes(&file);
                    }
                }
                _ => {}
            }
        });
    }

    /// What `find FOLDER -name PATTERN` finds directly in the folder and in its settings folders. With any other
    /// test, that cannot be told.
    fn found_by(&self, args: &[String]) -> Vec<String> {
        const UNDERSTOOD: [&str; 6] = [
            "-name",
            "-type",
            "-maxdepth",
            "-delete",
            "-print",
            "-print0",
        ];
        let tests = args.iter().take_while(|arg| *arg != "-exec");
        if tests
            .clone()
            .any(|arg| arg.starts_with(['-', '!']) && !UNDERSTOOD.contains(&arg.as_str()))
        {
            return Vec::new();
        }
        let value_of = |option: &str| {
            tests
                .clone()
                .skip_while(|arg| *arg != option)
                .nth(1)
                .map(String::as_str)
        };
        let pattern = value_of("-name").unwrap_or("*");
        let subfolders = if value_of("-maxdepth") == Some("1") {
            &[][..]
        } else {
            &SETTINGS_FOLDERS
        };
        let mut files = Vec::new();
        for folder in args.iter().take_while(|arg| !arg.starts_with(['-', '('])) {
            for inner in ["."].iter().chain(subfolders) {
                files.extend(self.matches(&format!("{folder}/{inner}/{pattern}")));
            }
        }
        files.retain(|file| match value_of("-type") {
            Some("f") => Path::new(file).is_file(),
            Some("d") => Path::new(file).is_dir(),
            other => other.is_none(),
        });
        files
    }

    fn find(&mut self, args: &[String]) {
        let after = |option: &str| {
            args.iter()
                .position(|arg| arg == option)
                .map(|at| &args[at + 1..])
        };
        if after("-delete").or(after("-exec")).is_none() {
            return;
        }
        for file in self.found_by(args) {
            if after("-delete").is_some() {
                self.removes(&file);
            } else if let Some(command) = after("-exec") {
                let words = command
                    .iter()
                    .take_while(|word| ![";", "+"].contains(&word.as_str()));
                let words: Vec<String> = words.map(|word| word.replace("{}", &file)).collect();
                self.nested(|shell| shell.run_program(&words, ""));
            }
        }
    }
}
