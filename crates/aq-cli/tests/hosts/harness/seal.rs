//! The only way to the installed hosts, open only where they can reach no network and no login.

use std::path::PathBuf;

/// What `.ci/hosts` sets, and what its shell adds.
const EXPECTED_VARIABLES: [&str; 7] = [
    "PATH",
    "AQ_HOSTS_DIR",
    "INSTA_WORKSPACE_ROOT",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "_",
];

/// The program `node`, `claude`, `codex` or `openclaw`.
pub(super) fn program(name: &str) -> PathBuf {
    hosts().join("bin").join(name)
}

/// The `node_modules` folder of one of the pins in `.ci/hosts`.
pub(crate) fn modules(pin: &str) -> PathBuf {
    hosts().join(pin).join("node_modules")
}

fn hosts() -> PathBuf {
    let variables = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
    let devices = std::fs::read_to_string("/proc/net/dev").unwrap_or_default();
    if let Some(gap) = gap(variables, &devices) {
        panic!("refusing to start a host, since {gap}; run these tests with .ci/hosts");
    }
    std::env::var_os("AQ_HOSTS_DIR")
        .expect("run these tests with .ci/hosts")
        .into()
}

/// What keeps a process with these variables and this table of network devices from being sealed.
fn gap(mut variables: impl Iterator<Item = String>, devices: &str) -> Option<String> {
    let devices: Vec<&str> = devices
        .lines()
        .filter_map(|row| Some(row.split_once(':')?.0.trim()))
        .collect();
    if devices != ["lo"] {
        return Some(format!(
            "the network devices are {devices:?}, not loopback alone"
        ));
    }
    variables
        .find(|name| !EXPECTED_VARIABLES.contains(&name.as_str()))
        .map(|name| format!("{name} is set"))
}

#[test]
fn a_network_device_or_an_inherited_variable_breaks_the_seal() {
    let gap = |variables: &[&str], devices| gap(variables.iter().map(ToString::to_string), devices);
    assert_eq!(gap(&["PATH"], "face |bytes\n    lo: 0\n"), None);
    assert_eq!(gap(&["PATH", "HOME"], "lo: 0\n").unwrap(), "HOME is set");
    assert!(
        gap(&["PATH"], "lo: 0\n  eth0: 0\n")
            .unwrap()
            .contains("eth0")
    );
    assert!(gap(&["PATH"], "").is_some());
}
