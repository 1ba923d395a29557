use std::sync::Arc;

use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use parking_lot::Mutex;
use serde_json::{Value, json};
use skillway_sdk::{Call, Reason};
use skillway_transport::unix_ms;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::secured::Secured;
use crate::harness::{Probe, call, eventually, refused};

struct Key(&'static str, EncodingKey);

impl Key {
    fn new(id: &'static str) -> Self {
        Self(
            id,
            EncodingKey::from_ec_der(
                &rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap().serialize_der(),
            ),
        )
    }

    fn key_set(&self) -> String {
        let mut key = Jwk::from_encoding_key(&self.1, Algorithm::ES256).unwrap();
        key.common.key_id = Some(self.0.into());
        json!({"keys": [{"kty": "unheard-of"}, key]}).to_string()
    }

    /// A valid JWT for `ann`, but for `changes`.
    fn sign(&self, changes: Value) -> String {
        let mut claims =
            json!({"iss": "https://login.example", "aud": "mesh", "sub": "ann", "exp": unix_ms() / 1000 + 600});
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        jsonwebtoken::encode(&Header { kid: Some(self.0.into()), ..Header::new(Algorithm::ES256) }, &claims, &self.1)
            .unwrap()
    }
}

/// Trusts an issuer whose key set, served over HTTP, is whatever the returned cell holds.
async fn trust(mesh: &Secured, key: &Key) -> Arc<Mutex<String>> {
    let (listener, keys) =
        (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(Mutex::new(key.key_set())));
    let issuer = format!(
        "\n# Our login service\n[[issuer]]\nname = \"login\"\nissuer = \"https://login.example\"\naudience = \"mesh\"\n\
         jwks = \"http://{}/keys\"\nroles = [\"caller\"]\nskills = [\"*\"]\n",
        listener.local_addr().unwrap()
    );
    let served = keys.clone();
    tokio::spawn(async move {
        while let Ok((mut connection, _)) = listener.accept().await {
            let mut request = BufReader::new(&mut connection).lines();
            while request.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
            let body = served.lock().clone();
            connection
                .write_all(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
                .await
                .unwrap();
        }
    });
    std::fs::write(mesh.credentials(), std::fs::read_to_string(mesh.credentials()).unwrap() + &issuer).unwrap();
    mesh.loaded(&key.sign(json!({}))).await;
    keys
}

#[tokio::test]
async fn a_jwt_is_checked_for_issuer_audience_time_and_key_and_keys_rotate() {
    let (mesh, key) = (Secured::start(1, &[], &[]).await, Key::new("one"));
    let keys = trust(&mesh, &key).await;
    let probe = Probe::new(json!({"name": "orders", "side_effects": [], "permissions": ["order:read"]}));
    let _worker = mesh.serve([probe.echo()]).await;
    let call_with = async |jwt: &str| call(&mesh.client(0, jwt), "orders", json!({})).await;
    let scoped = json!({"scope": "profile order:read"});
    call_with(&key.sign(scoped.clone())).await.unwrap();
    assert_eq!(probe.run(1).await.1.principal, "login/ann");
    refused(call_with(&key.sign(json!({"scope": "*"}))).await, Reason::UnknownSkill);

    let now = unix_ms() / 1000;
    let wrong = [
        json!({"iss": "other"}),
        json!({"aud": "other"}),
        json!({"aud": null}),
        json!({"exp": now - 5}),
        json!({"exp": null}),
        json!({"nbf": now + 500}),
    ];
    let shared_secret = jsonwebtoken::encode(
        &Header::default(),
        &json!({"iss": "https://login.example"}),
        &EncodingKey::from_secret(&[0; 32]).unwrap(),
    )
    .unwrap();
    for jwt in
        wrong.map(|claims| key.sign(claims)).into_iter().chain([Key::new("one").sign(scoped.clone()), shared_secret])
    {
        refused(call_with(&jwt).await, Reason::Unauthenticated);
    }

    let next = Key::new("two");
    refused(call_with(&next.sign(scoped.clone())).await, Reason::Unauthenticated);
    *keys.lock() = next.key_set();
    eventually("the new key is fetched", async || call_with(&next.sign(scoped.clone())).await.ok()).await;
    refused(call_with(&key.sign(scoped)).await, Reason::Unauthenticated);
}

#[tokio::test]
async fn a_users_jwt_verifies_the_user_and_only_shared_scopes_count() {
    let (mesh, key) = (Secured::start(1, &[], &[]).await, Key::new("one"));
    trust(&mesh, &key).await;
    let needing = |scope: &str| {
        Probe::new(
            json!({"name": scope, "side_effects": [], "permissions": [scope], "cache": {"class": "user", "ttl": "1h"}}),
        )
    };
    let probes = ["both", "agent", "user"].map(needing);
    let _worker = mesh.serve(probes.iter().map(Probe::counter)).await;
    let agent = mesh.caller("assistant", "both,agent").await;
    assert!(std::fs::read_to_string(mesh.credentials()).unwrap().contains("# Our login service"));

    let for_ann = agent.for_user(key.sign(json!({"scp": ["both", "user"]})));
    assert_eq!(for_ann.list_skills(&[]).await.unwrap().iter().map(|skill| &skill.name).collect::<Vec<_>>(), ["both"]);
    for name in ["agent", "user"] {
        refused(call(&for_ann, name, json!({})).await, Reason::UnknownSkill);
    }
    call(&for_ann, "both", json!({})).await.unwrap();
    let context = probes[0].run(1).await.1;
    assert_eq!((&*context.principal, &*context.user, context.user_verified), ("assistant", "ann", true));
    assert!(
        !agent.invoke(Call::json("both", "{}").user("ann")).await.unwrap().cached,
        "a claimed user got the verified one's result"
    );
    refused(for_ann.invoke(Call::json("both", "{}").user("bob")).await, Reason::InvalidRequest);
    refused(call(&agent.for_user(Key::new("one").sign(json!({}))), "agent", json!({})).await, Reason::Unauthenticated);
}
