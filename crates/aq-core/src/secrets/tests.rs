use super::*;

/// Credentials are assembled here, so that no scanner finds one in the source.
fn noise(length: usize) -> String {
    "q7Zk2Rw9Xb4Lm8Tc3Vn6Hd5J"
        .chars()
        .cycle()
        .take(length)
        .collect()
}

#[test]
fn every_row_of_the_table_finds_its_kind() {
    let examples = [
        format!(
            "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
            noise(64)
        ),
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
        format!("ds.setPassword(\"{}\")", noise(16)),
        format!("process.env.JWT_SECRET || '{}'", noise(32)),
        format!("curl -s -u admin:{} https://nas", noise(16)),
        format!("login: admin / {}", noise(16)),
        format!("数据库密码是 {}，不要修改。", noise(16)),
        format!("APIキーは{}です", noise(24)),
        format!("STRIPE_KEY = '{}'", noise(24)),
    ];
    assert_eq!(examples.len(), PATTERNS.len());
    for (example, pattern) in examples.iter().zip(&PATTERNS) {
        let found: Vec<_> = find(example)
            .iter()
            .map(|secret| (secret.kind, secret.certain))
            .collect();
        assert_eq!(
            found,
            [(pattern.kind, pattern.shape != Shape::Possible)],
            "{example}"
        );
        assert!(
            contains_mask(&mask(example)) && !mask(example).contains(&noise(12)),
            "{example}"
        );
    }
}

#[test]
fn a_value_is_found_however_it_is_set() {
    for form in [
        "app.config['SECRET_KEY'] = '§'",
        "os.environ.get(\"DB_PASSWORD\", \"§\")",
        "define('DB_PASSWORD', '§');",
        "#define WIFI_PASSWORD \"§\"",
        "API_KEY = (\r\n    \"§\"\r\n)",
        "ENV DB_PASSWORD §",
        "- name: DB_PASSWORD\n  value: §",
        "{\"name\": \"API_TOKEN\", \"value\": \"§\"}",
        "${DB_PASS:-§}",
        "<password>§</password>",
        "<add key=\"SmtpPassword\" value=\"§\"/>",
        "storePassword '§'",
        "requirepass §",
        "Server=db;uid=app;pwd=§;",
        "CREATE ROLE app WITH PASSWORD '§';",
        "Bash(curl -u admin:§ https://nas:*)",
        "mysqldump -u root -p§ shop",
        "sshpass -p § ssh nas",
        "vault login --token §",
        "postgres://app:p@§@db/app",
        "The password for it is §.",
        "wifi pw: §",
        "API key for the router: §",
        "Log in with admin / §",
        "Here's my API key: §, never commit it.",
        "**Password:** `§`",
        "**Token**: §",
        "DB_PASSWORD_PROD = '§'",
        "SECRET_KEY_BASE=§",
        "API_KEY_2 = '§'",
        "password: a$§",
        "password = b\"§\"",
        "var apiKey string = \"§\"",
        "jwtSecret = []byte(\"§\")",
        "let password = String::from(\"§\");",
        "static const char api_key[] = \"§\";",
        r#""Bash(curl -u \"bob:§\" https://nas)""#,
        r#""Bash(sshpass -p \"§\" ssh nas)""#,
        "密码：§",
        "비밀번호는 §",
        "Das Passwort ist §.",
    ] {
        let text = form.replace('§', &noise(21));
        assert!(
            !mask(&text).contains(&noise(21)) && find(&text).iter().any(|secret| secret.certain),
            "{text}"
        );
    }
    assert_eq!(
        mask("I changed the root password to Winter2024!"),
        "I changed the root password to [masked:password]"
    );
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
        r#"<assemblyIdentity publicKeyToken="30ad4fe6b2a6aeed" />"#,
        r#"const token = "0x7bE3a91cD04f52e6A8b17C3d95F20e4a6B8c1D7e""#,
        r#"fields = ["password", "address_line2", "token", "utf8String"]"#,
        "The password hash is argon2id; see the password policy in docs/v2/auth.md",
        "<label for=password>Password2</label>",
        "mysql -u root -p --port=3306 && docker run -u 1000:1000 app",
        "PWD=/srv/app2 token Utf8Decoder",
        r#"password = os.getenv("Db2Password")"#,
        "cache_key = user_profile_settings_v2",
        "密码是 argon2id 哈希",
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
    assert_eq!(
        mask("sshpass -p blue-otter-55 ssh nas"),
        "sshpass -p [masked:password] ssh nas"
    );
}

#[test]
fn a_private_key_keeps_its_line_count_and_loses_every_line() {
    let key = format!(
        "-----BEGIN PRIVATE KEY-----\n{}\nZk2Rw9==\n-----END PRIVATE KEY-----\n",
        noise(64)
    );
    let masked = "-----BEGIN PRIVATE KEY-----\n[masked:private-key]\n[masked:private-key]\n-----END PRIVATE KEY-----\n";
    assert_eq!(mask(&key), masked);
    assert_eq!(mask(&key.replace('\n', "\\n")), masked.replace('\n', "\\n"));
}

#[test]
fn masking_twice_changes_nothing() {
    let once = mask(&format!(
        "token = \"ghp_{}\"; again(\"ghp_{0}\")",
        noise(36)
    ))
    .into_owned();
    assert_eq!(
        once,
        "token = \"[masked:github-token]\"; again(\"[masked:github-token]\")"
    );
    assert_eq!(mask(&once), once);
}
