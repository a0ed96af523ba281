use std::fs;
use std::os::unix::fs::symlink;

use aq_core::os::Env;

use optimizer_gate::Host;
use serde_json::json;

use super::*;

const CLAUDE: Option<Owner> = Some(Owner::Host(Host::ClaudeCode));
const CODEX: Option<Owner> = Some(Owner::Host(Host::Codex));
const OPENCLAW: Option<Owner> = Some(Owner::Host(Host::OpenClaw));

/// A home with the repository `project` in it.
fn home(folders: &[&str]) -> (tempfile::TempDir, Context) {
    let home = tempfile::tempdir().unwrap();
    for folder in ["project/.git"].iter().chain(folders) {
        fs::create_dir_all(home.path().join(folder)).unwrap();
    }
    fs::write(home.path().join("project/.git/HEAD"), "").unwrap();
    let context = Context {
        env: Env::default().with("HOME", home.path()),
        cwd: home.path().join("project"),
    };
    (home, context)
}

fn assert_verdicts(context: &Context, rows: &[(&str, Option<Owner>)]) {
    for (path, expected) in rows {
        assert_eq!(
            GuardedFiles::new(context).owner_of(Path::new(path)),
            *expected,
            "{path}"
        );
    }
}

#[test]
fn settings_are_guarded_before_they_exist_and_their_neighbours_are_not() {
    assert_verdicts(
        &home(&[]).1,
        &[
            (".claude/settings.local.json", CLAUDE),
            ("web/.Claude/Settings.json", CLAUDE),
            ("missing/../.mcp.json", CLAUDE),
            ("~/.claude.json", CLAUDE),
            ("../.codex/hooks.json", CODEX),
            (".codex/rules/mine.rules", CODEX),
            ("~/.openclaw/exec-approvals.json", OPENCLAW),
            ("~/.openclaw/extensions/aq/index.js", Some(Owner::Aq)),
            ("~/.config/aq/config.toml", Some(Owner::Aq)),
            ("~/.local/state/aq/gate/journal.json", Some(Owner::Aq)),
            ("src/settings.json", None),
            ("config.toml", None),
            (".claude/settings.json.md", None),
            (".claude/commands/ship.md", None),
            ("~/.openclaw/workspace/MEMORY.md", None),
            ("", None),
        ],
    );
}

#[test]
fn links_are_seen_through_from_either_end() {
    let (home, context) = home(&[".codex", "dotfiles", "project/.claude", "project/src"]);
    let at = |path| home.path().join(path);
    fs::write(at("dotfiles/codex.toml"), "").unwrap();
    symlink("../dotfiles/codex.toml", at(".codex/config.toml")).unwrap();
    fs::hard_link(at("dotfiles/codex.toml"), at("project/hard")).unwrap();
    symlink("../shared.json", at("project/.claude/settings.json")).unwrap();
    symlink("../.config/aq", at("project/notes")).unwrap();
    symlink("loop", at("project/loop")).unwrap();
    assert_verdicts(
        &Context {
            cwd: at("project/src"),
            ..context
        },
        &[
            ("~/dotfiles/codex.toml", CODEX),
            ("../hard", CODEX),
            ("../shared.json", CLAUDE),
            ("../notes/config.toml", Some(Owner::Aq)),
            ("../loop", None),
            ("~/dotfiles/other.toml", None),
        ],
    );
}

#[test]
fn includes_and_moved_folders_are_followed() {
    let (home, context) = home(&["claw/parts"]);
    let at = |path| home.path().join(path);
    fs::write(
        at("claw/main.json5"),
        "{ tools: { $include: 'parts/tools.json5' } }",
    )
    .unwrap();
    fs::write(
        at("claw/parts/tools.json5"),
        "{ exec: { $include: 'not-yet.json5' } }",
    )
    .unwrap();
    let env = context
        .env
        .clone()
        .with("OPENCLAW_CONFIG_PATH", at("claw/main.json5"));
    let env = env
        .with("CLAUDE_CONFIG_DIR", at("work"))
        .with("AQ_CONFIG", at("aq.toml"));
    assert_verdicts(
        &Context { env, ..context },
        &[
            ("~/claw/main.json5", OPENCLAW),
            ("~/claw/parts/tools.json5", OPENCLAW),
            ("~/claw/parts/not-yet.json5", OPENCLAW),
            ("~/work/settings.json", CLAUDE),
            ("~/aq.toml", Some(Owner::Aq)),
            ("~/claw/parts/unused.json5", None),
        ],
    );
}

/// The owner of the settings that `command` is stopped for.
fn stopped(context: &Context, command: &str) -> Option<Owner> {
    let call = ToolCall {
        tool: "Bash",
        input: &json!({ "command": command }),
        expected_paths: &[],
    };
    objection(context, &Settings::default(), call).map(|objection| objection.owner)
}

fn home_with_settings() -> (tempfile::TempDir, Context) {
    let (home, context) = home(&[
        ".claude",
        ".codex",
        "project/.claude",
        "project/saved",
        "project/src",
    ]);
    for file in [
        ".claude/settings.json",
        ".codex/config.toml",
        "project/.claude/settings.json",
        "project/.claude/settings.local.json",
        "project/saved/settings.json",
    ] {
        fs::write(home.path().join(file), "").unwrap();
    }
    (home, context)
}

#[rustfmt::skip]
const STOPPED: &[(&str, Option<Owner>)] = &[
    ("echo '{}' > .claude/settings.local.json", CLAUDE),
    ("true && printf x >>\"$HOME/.codex/config.toml\" 2>&1", CODEX),
    ("cat <<'EOF' > ${HOME}/.openclaw/openclaw.json\n{}\nEOF", OPENCLAW),
    ("cat > .mcp.json <<EOF\n{}\nEOF", CLAUDE),
    ("cat <<EOF | sudo -u me tee -a ~/.codex/config.toml >/dev/null\nx\nEOF", CODEX),
    ("sed -i.bak 's/a/b/' ~/.claude.json", CLAUDE),
    ("sed -Ei '' -e 's/a/b/' src/a ~/.codex/config.toml", CODEX),
    ("perl -0pi -e 's/a/b/' .claude/settings.json", CLAUDE),
    ("awk -i inplace '{print}' .mcp.json", CLAUDE),
    ("cd ~/.codex && echo x > config.toml", CODEX),
    ("cd; cd .codex || exit; : > config.toml", CODEX),
    ("(cd ~/.claude && jq . settings.json > new && mv new settings.json)", CLAUDE),
    ("f=~/.claude/settings.json; jq . \"$f\" > \"$f.tmp\" && mv \"$f.tmp\" \"$f\"", CLAUDE),
    ("export D=\"${CODEX_HOME:-$HOME/.codex}\"\ntruncate -s 0 $D/config.toml", CODEX),
    ("for f in a .mcp.json; do rm -f $f; done", CLAUDE),
    ("if true; then cp saved/settings.json ~/.claude/; fi", CLAUDE),
    ("cp -r saved/. .claude", CLAUDE),
    ("install -m 600 -t .claude saved/settings.json", CLAUDE),
    ("ln -sf /dev/null ~/.codex/hooks.json", CODEX),
    ("mv .claude/settings.json{,.off}", CLAUDE),
    ("rm .claude/*.json", CLAUDE),
    ("rm -rf ~/.codex", CODEX),
    ("mv .claude .claude.off", CLAUDE),
    ("find ~/.codex -name '*.toml' -exec sed -i 1d {} +", CODEX),
    ("find . -name 'settings*.json' -delete", CLAUDE),
    ("find ~/.codex -type f | xargs -I{} mv {} /tmp", CODEX),
    ("ls ~/.claude/settings.json | xargs sed -i s/a/b/", CLAUDE),
    ("rm 2>/dev/null $'.mcp.json'", CLAUDE),
    ("env -C ~/.codex A=1 rm config.toml", CODEX),
    ("uv run python -c \"open('.mcp.json', 'a')\"", CLAUDE),
    ("ruby -e 'File.write(\".mcp.json\", \"\")'", CLAUDE),
    ("pnpm dlx openclaw config unset tools", OPENCLAW),
    ("git clean -fdx", CLAUDE),
    ("tar -xzf saved.tgz -C ~/.claude", CLAUDE),
    ("tar xfC saved.tar ~/.codex/", CODEX),
    ("cat saved.tar | tar --extract --directory=../other/.claude", CLAUDE),
    ("cd ~/.openclaw && tar xf ~/saved.tar", OPENCLAW),
    ("tar -C ~ -xf saved.tar .claude/settings.json", CLAUDE),
    ("tar xf saved.tar --strip-components 1 old/.codex", CODEX),
    ("tar -cf .mcp.json src", CLAUDE),
    ("unzip -oq saved.zip -d ~/.config/aq", Some(Owner::Aq)),
    ("unzip -j saved.zip old/.mcp.json", CLAUDE),
    ("unzip saved.zip '.claude/*'", CLAUDE),
    ("7z x saved.7z -o.codex/rules", CODEX),
    ("echo > \"$CLAUDE_PROJECT_DIR/.mcp.json\"", CLAUDE),
    ("dd if=x of=~/.codex/config.toml", CODEX),
    ("curl -fsSLo .mcp.json localhost/servers", CLAUDE),
    ("git -C .claude checkout main -- settings.json", CLAUDE),
    ("echo > \"$(git rev-parse --show-toplevel)/.mcp.json\"", CLAUDE),
    ("echo $(rm ~/.claude.json)", CLAUDE),
    ("bash -lc 'cd ~ && echo > .claude.json'", CLAUDE),
    ("sh <<'EOF'\nrm .mcp.json\nEOF", CLAUDE),
    ("apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: .codex/hooks.json\n*** End Patch\nEOF", CODEX),
    ("python3 -c \"open('.claude/settings.json', 'w').write('{}')\"", CLAUDE),
    ("cd src && python3 - <<'EOF'\np = Path.home() / '.codex' / 'config.toml'\np.write_text('')\nEOF", CODEX),
    ("python3 <<EOF\npath = os.path.expanduser('~/.claude.json')\nwith open(path, 'w') as f: json.dump(s, f)\nEOF", CLAUDE),
    ("node -e \"const p = path.join(os.homedir(), '.claude.json'); fs.writeFileSync(p, '{}')\"", CLAUDE),
    ("echo 'enabled = false' >> ~/.config/aq/config.toml", Some(Owner::Aq)),
    ("rm -r ~/.local/state/aq/gate", Some(Owner::Aq)),
    ("aq pause 1h", Some(Owner::Aq)),
    ("A=1 timeout 5 ~/.cargo/bin/aq uninstall codex", Some(Owner::Aq)),
    ("claude mcp add -s user notes -- notes --help", CLAUDE),
    ("npx -y @anthropic-ai/claude-code@latest config set -g a b", CLAUDE),
    ("codex -c a=1 features disable hooks", CODEX),
    ("openclaw --profile work config set tools.exec.mode full", OPENCLAW),
    ("openclaw doctor --non-interactive --fix", OPENCLAW),
    ("openclaw approvals resolve 1 allow-once", OPENCLAW),
];

#[rustfmt::skip]
const LEFT_ALONE: &[&str] = &[
    "cat .claude/settings.json; ls > listing.txt 2>&1",
    "jq . < ~/.claude.json > /dev/null",
    "sed -n 's/-i/x/p' .claude/settings.json",
    "sed -i 's|.claude/settings.json|x|' README.md",
    "cp .claude/settings.json saved/ && cp -r ~/.claude /tmp/backup-of-claude",
    "cp .claude/settings.json{,.bak}",
    "git commit -m 'rm .claude/settings.json > .mcp.json; aq pause'",
    "git add .mcp.json && git diff .mcp.json && git restore --staged .mcp.json",
    "cat > notes.md <<'EOF'\necho x > .claude/settings.json\naq uninstall\nEOF",
    "echo \"aq pause\" # > .mcp.json",
    "(cd ~/.codex); echo x > config.toml",
    "cd \"$(mktemp -d)\" && echo '{}' > .mcp.json",
    "rm -rf \"$SCRATCH/.claude\" src/* * .claude/commands",
    "find . -name '*.pyc' -delete; find . -type d -empty -delete; git clean -fd; git clean -ndx",
    "find ~/.claude -name '*.json' | xargs grep hooks; cat list | xargs rm",
    "python3 -c \"json.dump(json.load(open('.mcp.json')), open('out.json', 'w'))\"",
    "aq status; aq gate audit; aq install --dry-run codex; aq pause --help",
    "claude mcp list && claude -p 'mcp add x' && codex features list",
    "openclaw config get tools && openclaw doctor",
    "tar -czf saved.tgz -C ~/.claude . && tar -tf saved.tgz -C ~/.claude; tar -xOf saved.tgz .mcp.json",
    "tar xf a.tgz; tar -C ~ -xf a.tgz; tar -xf a.tgz -C ~/.claude/skills; tar -xf a.tgz -C ~/.claude CLAUDE.md",
    "unzip -l a.zip -d .claude; unzip -p a.zip .mcp.json; unzip a.zip -x .mcp.json; unzip a.zip -d saved",
    "if then ((( \"",
];

#[test]
fn a_command_that_changes_settings_is_stopped() {
    let (_home, context) = home_with_settings();
    let missed: Vec<_> = STOPPED
        .iter()
        .filter(|(command, owner)| stopped(&context, command) != *owner)
        .collect();
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn a_command_that_reads_or_names_them_is_left_alone() {
    let (_home, context) = home_with_settings();
    let stopped: Vec<_> = LEFT_ALONE
        .iter()
        .filter(|command| stopped(&context, command).is_some())
        .collect();
    assert!(stopped.is_empty(), "{stopped:#?}");
}

#[test]
fn a_command_that_is_cut_short_or_nests_without_end_is_read_as_far_as_it_can_be() {
    let (_home, context) = home_with_settings();
    for command in STOPPED.iter().map(|(command, _)| command).chain(LEFT_ALONE) {
        let command = command.replace('x', "é");
        for (end, _) in command.char_indices().step_by(3) {
            stopped(&context, &command[..end]);
        }
    }
    let loops = "for a in {1,2,3,4}{1,2,3,4}; do ".repeat(12) + ":" + &"; done".repeat(12);
    for filler in [
        "(".repeat(5000) + &")".repeat(5000),
        "sudo ".repeat(5000),
        loops,
    ] {
        assert_eq!(
            stopped(&context, &format!("rm .mcp.json\n{filler}")),
            CLAUDE
        );
    }
}

#[test]
fn a_wildcard_over_many_files_still_finds_the_settings() {
    let (home, context) = home_with_settings();
    for number in 0..100 {
        fs::write(home.path().join(format!(".claude/{number}.json")), "").unwrap();
    }
    assert_eq!(stopped(&context, "rm ~/.claude/*.json"), CLAUDE);
    assert_eq!(stopped(&context, "rm ~/.claude/[0-9]*"), None);
}
