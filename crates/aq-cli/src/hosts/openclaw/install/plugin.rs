//! The plugin's files, which are part of this program.

use serde_json::json;

use crate::tools::TOOLS;

macro_rules! assets {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../../../assets/openclaw/", $name)))),*]
    };
}

const ASSETS: &[(&str, &str)] = &assets![
    "package.json",
    "openclaw.plugin.json",
    "skills/aq/SKILL.md",
    "skills/aq/ignore/private",
    "skills/aq/ignore/shared",
    "index.js",
    "approvers.js",
    "calls.js",
    "chat.js",
    "code-mode.js",
    "compaction.js",
    "doctor.js",
    "fixer.js",
    "forward.js",
    "host.js",
    "model.js",
    "prompt.js",
    "reply.js",
    "sandbox.js",
    "state.js",
    "tools.js",
    "wire.js",
];

/// Each file's name in the plugin's folder, and its text.
pub(super) fn files() -> impl Iterator<Item = (&'static str, String)> {
    let tools = TOOLS.iter().map(|tool| {
        let (name, label, description) = (tool.name, tool.title, tool.description);
        json!({"name": name, "label": label, "description": description, "guard": tool.guard, "parameters": tool.schema()})
    });
    let tools = json!({"version": 1, "tools": tools.collect::<Vec<_>>()});
    ASSETS
        .iter()
        .map(|&(name, text)| (name, text.to_owned()))
        .chain([("tools.json", format!("{tools:#}\n"))])
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use super::*;
    use crate::settings::Settings;

    fn json_file(wanted: &str) -> Value {
        serde_json::from_str(&files().find(|(name, _)| *name == wanted).unwrap().1).unwrap()
    }

    #[test]
    fn the_manifest_keeps_up_with_the_tools_the_settings_and_the_version() {
        let manifest = json_file("openclaw.plugin.json");
        assert_eq!(
            manifest["contracts"]["tools"],
            TOOLS.iter().map(|tool| tool.name).collect::<Value>()
        );
        assert_eq!(
            json_file("package.json")["version"],
            env!("CARGO_PKG_VERSION")
        );

        let keys = |object: &Value| {
            object
                .as_object()
                .unwrap()
                .keys()
                .cloned()
                .collect::<BTreeSet<_>>()
        };
        let (declared, settings) = (
            keys(&manifest["configSchema"]["properties"]),
            keys(&json!(Settings::default())),
        );
        let only_in_one: Vec<_> = declared.symmetric_difference(&settings).collect();
        assert_eq!(
            only_in_one,
            [
                "approvalTimeoutSeconds",
                "aqPath",
                "background",
                "command",
                "fixCommand",
                "version"
            ]
        );
    }

    #[test]
    fn every_module_that_is_imported_is_installed() {
        for (_, text) in files() {
            for imported in text
                .split(" from \"./")
                .skip(1)
                .filter_map(|rest| rest.split('"').next())
            {
                assert!(files().any(|(name, _)| name == imported), "{imported}");
            }
        }
    }
}
