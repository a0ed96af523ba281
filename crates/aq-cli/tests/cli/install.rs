use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::scratch::{Ran, Scratch};

const LOCAL: &str = ".claude/settings.local.json";

const OWN_SETTINGS: &str = "{\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"say done\"}]}],\r\n\t\t\"PreToolUse\": []\r\n\t},\r\n\t\"novel\": 1.50\r\n}";
const OWN_TOML: &str =
    "# mine\nmodel = 'gpt' # why\n\n[mcp_servers.notes]\ncommand = 'notes'\nnovel = 1_000";

/// Every file and folder of the home and the project, but for aq's state.
pub(crate) fn tree(scratch: &Scratch) -> BTreeMap<PathBuf, Option<String>> {
    let (mut found, mut open) = (
        BTreeMap::new(),
        vec![scratch.home.clone(), scratch.project.clone()],
    );
    while let Some(path) = open.pop() {
        if !path.ends_with(".local") {
            open.extend(
                fs::read_dir(&path)
                    .into_iter()
                    .flatten()
                    .map(|entry| entry.unwrap().path()),
            );
            found.insert(path.clone(), fs::read_to_string(path).ok());
        }
    }
    found
}

pub(crate) fn json_in(scratch: &Scratch, file: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(scratch.project.join(file)).unwrap()).unwrap()
}

pub(crate) fn succeed(scratch: &Scratch, line: &str) -> Ran {
    let ran = scratch.aq(&line.split(' ').collect::<Vec<_>>());
    assert_eq!(ran.code, 0, "{ran:#?}");
    ran
}

fn with_own_settings() -> Scratch {
    let scratch = Scratch::repo(&[]);
    for folder in [&scratch.home, &scratch.project] {
        scratch.write(folder.join(".codex/config.toml"), OWN_TOML);
        scratch.write(folder.join(".codex/hooks.json"), OWN_SETTINGS);
    }
    scratch.write(LOCAL, OWN_SETTINGS);
    scratch.write("../home/.claude/settings.json", OWN_SETTINGS);
    scratch.write(
        "../home/.claude.json",
        "{\n  \"projects\": {},\n  \"primaryApiKey\": \"k3j5h7g9f1d2\"\n}",
    );
    scratch
}

#[test]
fn a_second_install_changes_nothing_and_uninstall_gives_back_every_byte() {
    for host in ["claude-code", "codex"] {
        for scope in ["project", "user"] {
            for scratch in [Scratch::new(), Scratch::repo(&[]), with_own_settings()] {
                let (before, install) = (tree(&scratch), format!("install {host} --scope {scope}"));
                let first = succeed(&scratch, &install).stdout;
                assert!(
                    first.contains(&format!(" hook {host}\"")) && !first.contains("k3j5"),
                    "{first}"
                );
                let installed = tree(&scratch);
                assert!(
                    succeed(&scratch, &install)
                        .stdout
                        .starts_with("Nothing to change")
                );
                assert_eq!(tree(&scratch), installed);
                succeed(&scratch, &format!("uninstall {host}"));
                assert_eq!(tree(&scratch), before, "{install}");
                assert!(
                    succeed(&scratch, &format!("uninstall {host}"))
                        .stdout
                        .starts_with("Nothing to change")
                );
            }
        }
    }
}

#[test]
fn a_file_with_mixed_line_ends_comes_back_as_it_was() {
    for text in ["a = 1\r\nb = 2\n", "a = 1\nb = 2\r\n"] {
        let scratch = Scratch::new();
        let file = scratch.write(".codex/config.toml", text);
        succeed(&scratch, "install codex");
        succeed(&scratch, "uninstall codex");
        assert_eq!(fs::read_to_string(file).unwrap(), text);
    }
}

#[test]
fn a_project_gets_claude_code_hooks_and_tools_that_no_commit_would_share() {
    let scratch = Scratch::repo(&[("src/a.rs", "")]);
    scratch.program("claude", "exit 1");
    let mut install = scratch.aq_command(&["install", "claude-code"]);
    let ran = Ran::from(
        install
            .current_dir(scratch.project.join("src"))
            .output()
            .unwrap(),
    );
    assert!(
        ran.stdout.contains("Billing: reviews go to claude (")
            && ran.stdout.contains("billed to the account"),
        "{ran:#?}"
    );
    let hook = &json_in(&scratch, LOCAL)["hooks"]["UserPromptSubmit"][0]["hooks"][0];
    let program = hook["command"]
        .as_str()
        .unwrap()
        .strip_suffix(" hook claude-code")
        .unwrap();
    assert!(Path::new(program.trim_matches('\'')).is_absolute());
    let server = &json_in(&scratch, "../home/.claude.json")["projects"]
        [scratch.project.to_str().unwrap()]["mcpServers"]["aq"];
    assert_eq!(server["args"], json!(["mcp"]));
    assert_eq!(scratch.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_dry_run_shows_the_diff_and_writes_nothing_at_all() {
    let scratch = with_own_settings();
    let before = tree(&scratch);
    let shown = succeed(&scratch, "install codex --dry-run").stdout;
    assert!(
        shown.contains("+[mcp_servers.aq]") && shown.contains("nothing was changed"),
        "{shown}"
    );
    assert_eq!(tree(&scratch), before);
    assert!(!scratch.home.join(".local").exists());
}

#[test]
fn the_backup_that_it_names_is_listed_and_the_install_is_in_the_log() {
    let scratch = Scratch::new();
    let said = succeed(&scratch, "install codex").stdout;
    let backup = &succeed(&scratch, "gate rollback --list --json").json()["data"]["generations"][0];
    assert!(
        said.contains(&format!(
            "aq gate rollback --to {}",
            backup["backupId"].as_str().unwrap()
        )),
        "{said}"
    );
    assert!(
        succeed(&scratch, "log")
            .stdout
            .contains("Install aq in Codex")
    );
}

#[test]
fn the_log_names_the_settings_that_an_install_changed() {
    for (host, file) in [
        ("claude-code", ".claude/settings.local.json"),
        ("codex", ".codex/config.toml"),
    ] {
        let scratch = Scratch::repo(&[]);
        succeed(&scratch, &format!("install {host}"));
        let subject = &succeed(&scratch, "log --json").json()["runs"][0]["subject"];
        let subject = Path::new(subject.as_str().unwrap());
        assert!(
            subject.ends_with(file) && !subject.starts_with(&scratch.home),
            "{subject:?}"
        );
    }
}

#[test]
fn what_the_user_adds_meanwhile_stays_and_is_not_moved_by_a_reinstall() {
    let scratch = Scratch::new();
    succeed(&scratch, "install codex");
    let mut hooks = json_in(&scratch, ".codex/hooks.json");
    let [mine, wrapper] = ["say done", "nice aq hook codex"]
        .map(|command| json!({"type": "command", "command": command}));
    hooks["hooks"]["Stop"][0]["hooks"][0]["command"] = "'/old place/aq' hook codex".into();
    hooks["hooks"]["Stop"]
        .as_array_mut()
        .unwrap()
        .push(json!({"hooks": [mine]}));
    hooks["hooks"]["PostToolUse"][0]["hooks"]
        .as_array_mut()
        .unwrap()
        .push(wrapper.clone());
    scratch.write(".codex/hooks.json", hooks.to_string());

    succeed(&scratch, "install codex");
    let after = &json_in(&scratch, ".codex/hooks.json")["hooks"];
    assert_eq!(
        after["Stop"][0]["hooks"][0]["command"],
        after["UserPromptSubmit"][0]["hooks"][0]["command"]
    );
    assert_eq!(after["Stop"][1], json!({"hooks": [mine]}));
    assert!(
        succeed(&scratch, "uninstall codex")
            .stdout
            .contains("trust them again")
    );
    let left =
        json!({"hooks": {"PostToolUse": [{"hooks": [wrapper]}], "Stop": [{"hooks": [mine]}]}});
    assert_eq!(json_in(&scratch, ".codex/hooks.json"), left);
}

#[test]
fn without_its_state_uninstall_still_finds_every_entry() {
    let scratch = Scratch::new();
    succeed(&scratch, "install claude-code --scope user");
    fs::remove_dir_all(scratch.home.join(".local")).unwrap();
    succeed(&scratch, "uninstall claude-code");
    assert!(
        tree(&scratch)
            .values()
            .flatten()
            .all(|text| !text.contains("command"))
    );
}

#[test]
fn entries_for_aq_that_the_user_wrote_outlast_install_and_uninstall() {
    for (host, file, text) in [
        (
            "codex",
            ".codex/config.toml",
            "[mcp_servers.aq]\ncommand = 'aq'\nargs = ['mcp']\ntool_timeout_sec = 900\n",
        ),
        (
            "claude-code",
            ".claude.json",
            r#"{"mcpServers": {"aq": {"command": "aq", "args": ["mcp"], "env": {"A": "b"}}}}"#,
        ),
        (
            "claude-code",
            ".claude.json",
            r#"{"mcpServers": {"aq": {"type": "stdio", "command": "aq", "args": ["mcp"]}}}"#,
        ),
    ] {
        let scratch = Scratch::new();
        let file = scratch.write(scratch.home.join(file), text);
        for verb in [
            "uninstall",
            "install",
            "install",
            "install --only loop",
            "uninstall",
        ] {
            let said = succeed(&scratch, &format!("{verb} {host} --scope user")).stdout;
            assert!(said.contains("aq did not add the MCP server"), "{said}");
            assert_eq!(fs::read_to_string(&file).unwrap(), text, "{verb}");
        }
    }
    let scratch = Scratch::new();
    scratch.write(
        LOCAL,
        OWN_SETTINGS.replace("say done", "aq hook claude-code"),
    );
    let before = tree(&scratch);
    assert!(
        succeed(&scratch, "uninstall claude-code")
            .stdout
            .contains("they stay")
    );
    assert_eq!(tree(&scratch), before);
}

#[test]
fn the_server_that_install_added_goes_although_the_user_has_tuned_it() {
    let scratch = Scratch::new();
    succeed(&scratch, "install codex");
    let file = scratch.project.join(".codex/config.toml");
    scratch.write(
        &file,
        fs::read_to_string(&file).unwrap() + "startup_timeout_sec = 5\n",
    );
    assert!(
        succeed(&scratch, "uninstall codex")
            .stdout
            .contains("-startup_timeout_sec = 5")
    );
    assert!(!file.exists());
}

#[test]
fn only_changes_no_hook_entry_and_no_other_installation() {
    let scratch = Scratch::new();
    let guards = |host| {
        let checks = scratch.aq(&["doctor", host, "--json"]).json()["checks"].take();
        checks
            .as_array()
            .unwrap()
            .iter()
            .find(|check| check["name"] == "guards")
            .unwrap()["message"]
            .clone()
    };
    succeed(&scratch, "install claude-code");
    succeed(&scratch, "install codex");
    let hooks = json_in(&scratch, ".codex/hooks.json");
    succeed(&scratch, "install codex --only loop");
    assert_eq!(json_in(&scratch, ".codex/hooks.json"), hooks);
    assert!(
        !scratch.project.join(".codex/config.toml").exists(),
        "the loop has no tool"
    );
    assert_eq!(
        [guards("codex"), guards("claude-code")],
        ["loop", "loop, review, compaction, gate"]
    );
    succeed(&scratch, "install codex");
    assert_eq!(guards("codex"), guards("claude-code"));
}

#[test]
fn a_file_that_it_cannot_edit_safely_stops_the_whole_install() {
    for (file, text, cause) in [
        (
            ".codex/hooks.json",
            "{ // mine\n}",
            "hooks.json does not parse: line 1",
        ),
        (
            ".codex/hooks.json",
            r#"{"hooks": {}, "hooks": {}}"#,
            "occurs twice",
        ),
        (
            ".codex/hooks.json",
            r#"{"hooks": {"Stop": {}}}"#,
            "another type is in the way",
        ),
        (
            ".codex/config.toml",
            "[mcp_servers.aq]\ncommand = 'air-quality'",
            "rename it first",
        ),
    ] {
        let scratch = Scratch::new();
        scratch.write(file, text);
        let (before, ran) = (tree(&scratch), scratch.aq(&["install", "codex"]));
        assert!(ran.code == 2 && ran.stderr.contains(cause), "{ran:#?}");
        assert_eq!(tree(&scratch), before);
    }
}

#[test]
fn the_hook_starts_aq_by_its_link_on_path_whatever_that_is_called() {
    let mut scratch = Scratch::new();
    let folder = scratch.root.join("it's $HOME");
    fs::create_dir(&folder).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_aq"), folder.join("aq")).unwrap();
    scratch.set("PATH", &folder);
    let before = tree(&scratch);
    succeed(&scratch, "install claude-code");
    let command = json_in(&scratch, LOCAL)["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
        .as_str()
        .unwrap()
        .to_owned();
    let words = Ran::from(
        scratch
            .command("/bin/sh")
            .args(["-c", &format!("printf '%s|' {command}")])
            .output()
            .unwrap(),
    );
    assert_eq!(
        words.stdout,
        format!("{}/aq|hook|claude-code|", folder.display())
    );
    succeed(&scratch, "uninstall claude-code");
    assert_eq!(tree(&scratch), before);
}

#[test]
fn uninstall_can_keep_to_one_scope_and_says_where_aq_stays() {
    let scratch = Scratch::new();
    succeed(&scratch, "install codex --scope user");
    assert!(
        succeed(&scratch, "install codex")
            .stdout
            .contains("Codex runs both")
    );
    let said = succeed(&scratch, "uninstall codex --scope project").stdout;
    assert!(
        said.contains(&format!(
            "still installed in {}",
            scratch.home.join(".codex/hooks.json").display()
        )),
        "{said}"
    );
    assert!(!scratch.project.join(".codex").exists());
}
