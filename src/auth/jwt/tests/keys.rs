use super::*;

#[tokio::test]
async fn each_kind_of_public_key_verifies_only_its_own_tokens() {
    let algorithms = [Algorithm::RS256, Algorithm::PS384, Algorithm::ES256, Algorithm::ES384, Algorithm::EdDSA];
    let signers = algorithms.map(|algorithm| Signer::generate(algorithm, "id"));
    for owner in &signers {
        let verifier = verifier(json!({ "public_key": owner.public_pem, "audience": ["none"] }));
        for signer in &signers {
            let accepted = verifier.verify(&signer.token(), NOW).await.is_ok();
            assert_eq!(accepted, signer.header == owner.header, "{:?} {:?}", owner.header.alg, signer.header.alg);
        }
        assert!(is_invalid(&verifier, &hmac_token(&owner.public_pem, json!({})), NOW).await);
    }
}

#[tokio::test]
async fn a_public_key_may_be_on_one_line() {
    let signer = Signer::generate(Algorithm::ES256, "id");
    for setting in [&signer.public_pem, &signer.public_pem.replace('\n', "\\n")] {
        let verifier = load(json!({ "public_key": setting, "audience": ["none"] })).unwrap();
        assert!(verifier.verify(&signer.token(), NOW).await.is_ok());
    }
}

#[tokio::test]
async fn unsigned_and_altered_tokens_are_refused() {
    let verifier = verifier(json!({ "secret": SECRET }));
    let (good, other) = (hmac_token(SECRET, json!({})), hmac_token(SECRET, json!({ "sub": "bob" })));
    let [header, payload, _] = good.split('.').collect::<Vec<_>>()[..] else { panic!("a token has three parts") };
    // {"alg":"none"}
    let no_algorithm = "eyJhbGciOiJub25lIn0";
    for token in [
        format!("{no_algorithm}.{payload}."),
        format!("{header}.{payload}."),
        format!("{header}.{payload}.{}", other.rsplit('.').next().unwrap()),
        hmac_token("another secret", json!({})),
        Signer::generate(Algorithm::ES256, "id").token(),
        "opaque".into(),
        String::new(),
    ] {
        assert!(is_invalid(&verifier, &token, NOW).await, "{token}");
    }
}

#[test]
fn bad_settings_are_refused_at_load() {
    let url = "https://id.example.com/jwks.json";
    let pair = KeyPair::generate().unwrap();
    let p521 = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512).unwrap();
    for (settings, key, problem) in [
        (json!({}), "secret", "exactly one"),
        (json!({ "secret": SECRET, "jwks_url": url }), "secret", "exactly one"),
        (json!({ "secret": "short" }), "secret", "at least 32 bytes"),
        (json!({ "secret": pair.public_key_pem() }), "secret", "`public_key`"),
        (json!({ "public_key": pair.serialize_pem() }), "public_key", "private"),
        (json!({ "public_key": p521.public_key_pem() }), "public_key", "P-256"),
        (json!({ "public_key": "nonsense" }), "public_key", "PEM"),
        (json!({ "jwks_url": url }), "audience", "`none`"),
        (json!({ "public_key": pair.public_key_pem() }), "audience", "`none`"),
        (json!({ "jwks_url": url, "audience": ["album", "none"] }), "audience", "one of several"),
        (json!({ "jwks_url": "id.example.com", "audience": ["album"] }), "jwks_url", "https://"),
    ] {
        let error = load(settings).err().unwrap();
        assert!(error.key() == key && error.to_string().contains(problem), "{error:?}");
    }
}
