use crate::scratch::Scratch;

#[test]
fn each_shell_gets_a_script() {
    for shell in ["bash", "zsh", "fish"] {
        let ran = Scratch::new().aq(&["completions", shell]);
        assert_eq!(ran.code, 0);
        assert!(ran.stdout.contains("completions"));
    }
}
