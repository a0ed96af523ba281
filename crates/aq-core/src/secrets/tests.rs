use super::patterns::{PATTERNS, Shape};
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
        format!("LS0tLS1CRUdJTiBSU0EgUFJJVkFUR{}", noise(60)),
        format!("eyJ{}.eyJ{}.{}", noise(12), noise(12), noise(30)),
        format!("postgres://app:{}@db/x", noise(16)),
        format!("app:{}@tcp(db:3306)/shop", noise(16)),
        format!("Authorization: Bearer {}", noise(30)),
        format!("CREATE USER app IDENTIFIED BY '{}';", noise(16)),
        format!("curl -s -u admin:{} https://nas", noise(16)),
        format!("mysqldump -u root -p{} shop", noise(16)),
        format!("docker login -u ci -p {} registry", noise(16)),
        format!("sqlcmd -U sa -P '{}'", noise(16)),
        format!("openssl pkcs12 -passout pass:{}", noise(16)),
        format!("echo 'root:{}' | chpasswd", noise(16)),
        format!("requests.get(url, auth=(\"me\", \"{}\"))", noise(16)),
        format!("The password for it is {}.", noise(16)),
        format!("The API key for the router: {}", noise(32)),
        format!("login: admin / {}", noise(16)),
        format!("数据库密码是 {}，不要修改。", noise(16)),
        format!("APIキーは{}です", noise(24)),
        format!("STRIPE_KEY = '{}'", noise(24)),
        "the password is swordfish".to_owned(),
    ];
    assert_eq!(examples.len(), PATTERNS.len());
    for (example, pattern) in examples.iter().zip(&PATTERNS) {
        let found: Vec<_> = find(example)
            .iter()
            .map(|secret| (secret.kind, secret.certain))
            .collect();
        assert_eq!(
            found,
            [(
                pattern.kind,
                !matches!(pattern.shape, Shape::Possible | Shape::Told)
            )],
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

/// What a model sees of a file: the masker learns from all of it, and each line is then masked alone.
fn as_sent(path: &str, text: &str) -> String {
    let mut masker = Masker::default();
    masker.learn_file(path, text);
    let lines: Vec<_> = text.lines().map(|line| masker.mask(line)).collect();
    lines.join("\n")
}

fn blocks(text: &str) -> bool {
    find(text).iter().any(|secret| secret.certain)
}

#[test]
fn a_labelled_literal_is_masked_whole_whatever_it_is_made_of() {
    let any = [
        "$uperS3cret!9",
        "Xy7(kLm9)pQ2",
        "Xy7?k&Lm9",
        "Winter.2024",
        "Sunshine!",
        "Xy7{kLm9",
        "sunshine",
        "pässwört7",
    ];
    let spaced = ["my Secret pass 9", "correct horse battery"];
    #[rustfmt::skip]
    let with_spaces = [
        ("a.py", "DB_PASSWORD = \"§\""), ("a.py", "if password == '§':"), ("a.py", "smtp.login(user, \"§\")"),
        ("a.py", "PASSWORD = \"\"\"§\"\"\""), ("a.py", "os.getenv(\"DB_PASSWORD\", \"§\")"),
        ("a.js", "auth: { user: \"me\", pass: \"§\" }"), ("a.js", "process.env.DB_PASS ?? `§`"),
        ("a.php", "define('DB_PASSWORD', '§');"), ("a.php", "'password' => '§',"), ("a.php", "new PDO($dsn, 'root', '§');"),
        ("a.go", "password := \"§\""), ("a.rs", "const PASSWORD: &str = r#\"§\"#;"), ("a.c", "#define WIFI_PSK \"§\""),
        ("A.java", "source.setPassword(\"§\");"), ("a.gradle", "storePassword '§'"), ("a.tf", "admin_password = \"§\""),
        ("a.json", "{\"Default\":\"Server=db;User Id=sa;Password=§;\"}"), ("a.cs", "\"Server=db;Pwd=§\""),
        ("a.json", "{\"clientSecret\": \"§\"}"), ("a.xml", "<password>§</password>"),
        ("a.xml", "<add key=\"SmtpPassword\" value=\"§\"/>"), ("a.xml", "<property name=\"db.password\">§</property>"),
        ("a.plist", "<key>Password</key>\n<string>§</string>"), ("a.ini", "password = §"),
        ("a.yml", "  POSTGRES_PASSWORD: § # local"), ("a.yml", "api_key: >-\n  §\nnext: 1"),
        ("a.yml", "- name: DB_PASSWORD\n  value: §"), ("a.yml", "password: ${DB_PASSWORD:-§}"),
        ("a.yml", "kind: Secret\nstringData:\n  url: §"), ("a.properties", "spring.datasource.password=§"),
        ("a.sql", "CREATE USER app IDENTIFIED BY '§';"), ("a.sql", "ALTER ROLE app WITH ENCRYPTED PASSWORD '§';"),
        ("a.sql", "CREATE LOGIN app WITH PASSWORD = N'§';"), ("a.sh", "mysql -u root -p'§' shop"),
        ("a.sh", "curl -u 'me:§' https://nas"), ("a.sh", "tool --db-password \"§\" run"),
        ("a.sh", "echo '§' | sudo -S true"), ("a.ps1", "ConvertTo-SecureString \"§\" -AsPlainText"),
        ("a.md", "The password is \"§\"."),
    ];
    #[rustfmt::skip]
    let without_spaces = [
        ("a.sh", "PGPASSWORD=§ psql -h db"), ("a.sh", "tool --password=§ run"), ("a.sh", "keytool -storepass § -list"),
        ("a.sh", "redis-cli -h db -a § ping"), ("a.sh", "htpasswd -bc users me §"), ("Dockerfile", "ENV DB_PASSWORD §"),
        ("redis.conf", "requirepass §"), ("a.yml", "  - MYSQL_ROOT_PASSWORD=§"), ("a.py", "\"amqp://app:§@queue/\""),
    ];
    let forms = with_spaces
        .iter()
        .flat_map(|form| any.iter().chain(&spaced).map(move |value| (form, value)));
    let more = without_spaces
        .iter()
        .flat_map(|form| any.iter().map(move |value| (form, value)));
    let mut wrong = Vec::new();
    for ((path, form), value) in forms.chain(more) {
        let text = form.replace('§', value);
        let sent = as_sent(path, &text);
        let is_exact = ["password", "secret", "url-password"]
            .iter()
            .any(|kind| sent == form.replace('§', &format!("[masked:{kind}]")));
        if !is_exact || blocks(&text) {
            wrong.push(format!("{text} -> {sent}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_password_in_a_sentence_is_masked() {
    for (text, masked) in [
        (
            "app password: abCD efGH ijKL 1mNO pq2R stUV",
            "app password: [masked:password]",
        ),
        (
            "The password is Sunshine!, use it",
            "The password is [masked:password], use it",
        ),
        (
            "my password is Xy7(kLm9)pQ2.",
            "my password is [masked:password].",
        ),
    ] {
        assert_eq!(mask(text), masked);
    }
}

#[test]
fn a_plain_word_is_masked_where_a_sentence_gives_it_as_the_password() {
    for sentence in [
        "the password is §",
        "My password is §. Log in with it.",
        "The password for the staging db is §, and the user is ann",
        "(passphrase was: §)\r\n",
        "Set the admin password to § and restart.",
    ] {
        for word in ["swordfish", "Marzipan"] {
            assert_eq!(
                mask(&sentence.replace('§', word)),
                sentence.replace('§', "[masked:password]")
            );
        }
    }
    for sentence in [
        "If the password is wrong, say so. The password is optional.",
        "The password is plaintext and the old password was hashed.",
        "The password is part of the URL. Enter your password to continue.",
        "The password is postgres.",
        "fail(\"Password is rubbish\")",
    ] {
        assert_eq!(mask(sentence), sentence);
    }
}

#[test]
fn code_that_handles_a_password_reaches_the_reviewer() {
    for line in [
        "password: str",
        "password: String?",
        "pub password: Option<String>,",
        "password: req.body.password,",
        "password = await prompt()",
        "Password string `json:\"password\"`",
        "print(\"Password: \" + name + \"!\")",
        "url = \"Server=db;Password=\" + password + \";\"",
        "connect(user=user, password=password2)",
        "PASSWORD = \"password\"",
        "errors.password = \"Password is too short\"",
        "token = getToken(\"profile-scope\")",
        "if token == \"identifier\":",
        "fetch(url, { credentials: \"same-origin\" })",
        "use password::Hasher;",
        "the password is required",
        "f\"postgres://{user}:{password}@{host}\"",
        "password = config[\"db\"][0]",
        "const token = this.tokens[i2]?.value",
        "mysql -u root -p\"$DB_PASSWORD\"",
        "def check(password: bytes):",
        "http://localhost:3000/@vite/client",
        "password = form.password1.data",
        "for key in keys2: pass",
    ] {
        assert_eq!(as_sent("a.py", line), line);
    }
    for line in [
        "password: ${{ secrets.DB }}",
        "id-token: write",
        "password: !vault |",
        "secret: *shared",
        "automountToken: false",
    ] {
        assert_eq!(as_sent("a.yml", line), line);
    }
}

#[test]
fn an_ordinary_word_is_masked_only_under_its_label() {
    let code =
        "errors.password = \"Required\";\nerrors.name = \"Required\";\nPropTypes.string.isRequired";
    assert_eq!(
        as_sent("form.js", code),
        code.replacen("Required", "[masked:password]", 1)
    );
}

#[test]
fn a_public_or_encrypted_value_does_not_block_and_a_real_one_in_its_place_does() {
    let (google, github) = (format!("AIzaSy{}", noise(33)), format!("ghp_{}", noise(36)));
    let jwt = |role: &str| format!("eyJ{}.eyJ{}{role}.{}", noise(12), noise(12), noise(30));
    for (form, harmless, real) in [
        (
            "{\n  apiKey: \"§\",\n  authDomain: \"shop.firebaseapp.com\",\n}",
            google.clone(),
            github.clone(),
        ),
        (
            "<script src=\"https://maps.googleapis.com/maps/api/js?key=§\">",
            google.clone(),
            github.clone(),
        ),
        (
            "STRIPE_API_KEY = \"§\"",
            format!("pk_live_{}", noise(24)),
            format!("sk_live_{}", noise(24)),
        ),
        (
            "SUPABASE_ANON_KEY=§",
            jwt("InJvbGUiOiJhbm9uIi"),
            jwt("c2VydmljZV9yb2xl"),
        ),
        (
            "encryptedData:\n  password: §",
            format!("Ag{}", noise(700)),
            noise(24),
        ),
        (
            "password: §",
            format!("ENC[AES256_GCM,data:{}]", noise(24)),
            noise(24),
        ),
        (
            "password: \"§\"",
            format!("$2b$12${}", noise(53)),
            noise(24),
        ),
        ("\"hashed_secret\": \"§\"", noise(40), github.clone()),
        (
            "\"image/png\": \"§\"",
            format!("{}{google}{}", noise(200), noise(200)),
            google.clone(),
        ),
    ] {
        assert!(!blocks(&form.replace('§', &harmless)), "{form}");
        assert!(blocks(&form.replace('§', &real)), "{form}");
    }
    let beside = format!("init({{ authDomain: \"a\" }});\nnew GenAI({{ apiKey: \"{google}\" }});");
    assert!(blocks(&beside));
}

#[test]
fn a_secret_file_gives_up_its_credentials_and_keeps_its_settings() {
    let file = "APP_NAME=shopfront\r\nexport DB_PASSWORD='p@ss w0rd#1' # old\r\nPOSTGRES_PASSWORD=postgres\r\n\
                DATABASE_URL=postgres://app:Winter2024@db/shop\r\n# MAIL_TOKEN=tok3n-of-mail\r\nJWT_SECRET=sunshine\r\n\
                TOKEN_URL=https://id.example.org/token\r\nNEXT_PUBLIC_MAP_TOKEN=m4p-t0ken\r\nDEV_SECRET=dev-only-1\r\n";
    let mut masker = Masker::default();
    masker.learn_secret_file(file, "DEV_SECRET=dev-only-1\n", true);
    let blocks = |text: &str| !masker.credentials_in(text).is_empty();
    for text in [
        "f('p@ss w0rd#1')",
        "p%40ss%20w0rd%231",
        "xWinter2024",
        "tok3n-of-mail",
        "f(\"sunshine\")",
    ] {
        assert!(blocks(text) && contains_mask(&masker.mask(text)), "{text}");
    }
    for text in ["m4p-t0ken", "import sunshine"] {
        assert!(!blocks(text) && contains_mask(&masker.mask(text)), "{text}");
    }
    for text in [
        "\"shopfront\"",
        "\"postgres\"",
        "https://id.example.org/token",
        "dev-only-1",
        "hours_of_sunshine",
    ] {
        assert_eq!(masker.mask(text), text);
    }
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn no_text_makes_the_masker_panic(
        pieces in proptest::collection::vec(proptest::sample::select(vec![
            "password", "api_key", "--pass", "value", "kind: Secret\ndata:", "\"", "'", "`", "\\", "=", ": ", " ", "\n",
            "\r\n", "(", ")", "${", "}", "<", ">", "</", ";", ",", "|", " is ", "é", "密", "Xy7kLm9p", "abcd ", "#", "**",
        ]), 0..24),
    ) {
        let text = pieces.concat();
        let mut masker = Masker::default();
        masker.learn_file("a.yml", &text);
        masker.learn_secret_file(&text, "", true);
        proptest::prop_assert_eq!(masker.mask(&text).lines().count(), text.lines().count());
    }
}
