use super::*;

/// Credentials are assembled here, so that no scanner finds one in the source.
fn noise(length: usize) -> String {
    "q7Zk2Rw9Xb4Lm8Tc3Vn6Hd5J".chars().cycle().take(length).collect()
}

#[test]
fn every_row_of_the_table_finds_its_kind() {
    let examples = [
        format!("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", noise(64)),
        format!("AKIA{}", noise(16).to_uppercase()),
        format!("ghp_{}", noise(36)),
        format!("glpat-{}", noise(20)),
        format!("sk-ant-api03-{}", noise(40)),
        format!("sk-proj-{}", noise(40)),
        format!("sk_live_{}", noise(24)),
        format!("xoxb-1-{}", noise(24)),
        format!("https://hooks.slack.com/services/T1/B2/{}", noise(24)),
        format!("AIza{}", noise(35)),
        format!("npm_{}", noise(36)),
        format!("hf_{}", noise(34)),
        format!("SG.{}.{}", noise(22), noise(43)),
        format!("tskey-auth-{}", noise(30)),
        format!("/bot7012345678:AA{}/send", noise(33)),
        format!("AccountKey={}==", noise(86)),
        format!("eyJ{}.eyJ{}.{}", noise(12), noise(12), noise(30)),
        format!("postgres://app:{}@db/x", noise(16)),
        format!("Authorization: Bearer {}", noise(30)),
        format!("DB_PASSWORD={}", noise(16)),
        format!("the password is {}.", noise(16)),
        format!("const API_KEY: &str = \"{}\";", noise(32)),
    ];
    assert_eq!(examples.len(), PATTERNS.len());
    for (example, pattern) in examples.iter().zip(&PATTERNS) {
        let found: Vec<_> = find(example).iter().map(|secret| (secret.kind, secret.certain)).collect();
        assert_eq!(found, [(pattern.kind, true)], "{example}");
        assert!(contains_mask(&mask(example)) && !mask(example).contains(&noise(12)), "{example}");
    }
}

#[test]
fn ordinary_code_is_left_alone() {
    for line in [
        r#""bad-token" => "expired","#,
        "token = self.tokens2.next_token",
        "password = get_password(user)",
        "password = new_password1",
        r#"password: "${DB_PASSWORD}""#,
        r#"api_key = "your-api-key-here-123""#,
        r#"apiKey: "OPENAI_API_KEY_2""#,
        r#"token: "https://example.org/oauth2/token""#,
        r#"secret = "/run/secrets/db2""#,
        "postgres://user:password@localhost/db",
        "max_token = 100000000000000",
        "let name = \"task-runner-with-a-long-name-2024\";",
        "if line == \"-----BEGIN PRIVATE KEY-----\" { start_of_the_section = true }",
    ] {
        assert_eq!(mask(line), line);
    }
}

#[test]
fn a_made_up_password_is_masked_but_not_certain() {
    let line = r#"{"password": "hunter2!"}"#;
    assert_eq!(mask(line), r#"{"password": "[masked:password]"}"#);
    assert!(!find(line)[0].certain);
}

#[test]
fn a_private_key_keeps_its_line_count_and_loses_every_line() {
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}\nZk2Rw9==\n-----END PRIVATE KEY-----\n", noise(64));
    let masked = "-----BEGIN PRIVATE KEY-----\n[masked:private-key]\n[masked:private-key]\n-----END PRIVATE KEY-----\n";
    assert_eq!(mask(&key), masked);
    assert_eq!(mask(&key.replace('\n', "\\n")), masked.replace('\n', "\\n"));
}

#[test]
fn masking_twice_changes_nothing() {
    let once = mask(&format!("token = \"ghp_{}\"; again(\"ghp_{0}\")", noise(36))).into_owned();
    assert_eq!(once, "token = \"[masked:github-token]\"; again(\"[masked:github-token]\")");
    assert_eq!(mask(&once), once);
}
