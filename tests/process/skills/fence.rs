//! A script with the network, beside a mesh whose one user may approve anything.

use std::net::TcpListener;

use serde_json::json;
use skillway_sdk::{Call, Reason, v1::ApprovalState};
use skillway_transport::Address;

use super::{Project, ask, lists};
use crate::harness::{Dev, Server, refused, skillway};

const ONLINE: &str = "side_effects: [read:network]";

const APPROVE: &str = r#"
import json, urllib.request
def main(params):
    request = urllib.request.Request(params["url"], json.dumps({"decision": "approve"}).encode())
    return urllib.request.urlopen(request).status
"#;

/// Names the ways by which a connection to the port came about.
const CONNECT: &str = r#"
from socket import *
def main(params):
    to = ("127.0.0.1", params["port"])
    ways = {
        "tcp": lambda: socket().connect(to),
        "mapped": lambda: socket(AF_INET6).connect(("::ffff:127.0.0.1", to[1])),
        "multipath": lambda: socket(AF_INET, SOCK_STREAM, 262).connect(to),
        "fast open": lambda: socket().sendto(b"x", MSG_FASTOPEN, to),
        "fast open message": lambda: socket().sendmsg([b"x"], [], MSG_FASTOPEN, to),
    }
    def works(way):
        try:
            ways[way]()
        except OSError:
            return False
        return True
    return list(filter(works, ways))
"#;

fn port(url: &str) -> serde_json::Value {
    json!({"port": url.parse::<Address>().unwrap().port()})
}

#[tokio::test]
async fn a_script_cannot_approve_a_call_and_the_person_can() {
    let project = Project::new().function("online", ONLINE, APPROVE).function("granted", ONLINE, APPROVE);
    let dev = project.function("mail", "side_effects: [send:mail]", "def main(): return 'sent'");
    let dev = dev.serve(&["--grant=granted=mesh"]).await;
    let pending =
        async |to| refused(ask(&dev, "mail", json!({"to": to})).await, Reason::NeedsApproval).approval_id.clone();
    let decision = |id: &str| json!({"url": format!("{}/v1/admin/approvals/{id}", dev.http)});
    let client = dev.client();

    let id = pending("a").await;
    let denied = ask(&dev, "online", decision(&id)).await.unwrap_err();
    assert!(denied.skill_code == "SANDBOX_DENIED" && denied.message.contains("online=mesh"), "{denied}");
    assert_eq!(client.list_approvals(true).await.unwrap()[0].state(), ApprovalState::Pending);
    dev.cli(&["approve", &id]).await.ok();
    client.invoke(Call::json("mail", r#"{"to":"a"}"#).approval(id)).await.unwrap();

    let id = pending("b").await;
    assert_eq!(ask(&dev, "granted", decision(&id)).await.unwrap(), 200);
    client.invoke(Call::json("mail", r#"{"to":"b"}"#).approval(id)).await.unwrap();
}

#[tokio::test]
async fn every_port_of_the_mesh_is_closed_and_others_are_open() {
    let dev = Project::new().function("online", ONLINE, CONNECT).serve(&[]).await;
    for url in [&dev.grpc, &dev.http, &dev.registry] {
        assert_eq!(ask(&dev, "online", port(url)).await.unwrap(), json!([]), "{url}");
    }
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_eq!(ask(&dev, "online", port(&service.local_addr().unwrap().to_string())).await.unwrap()[0], "tcp");
}

#[tokio::test]
async fn a_worker_without_a_token_closes_its_registry() {
    let (dev, project) = (Dev::start(&[]).await, Project::new().function("online", ONLINE, CONNECT));
    let mut worker = skillway(["worker", "skills", "--registry", &dev.registry]);
    worker.current_dir(project.path(""));
    let mut worker = Server::start(worker).await;
    lists(&dev, &["online"]).await;
    assert_eq!(ask(&dev, "online", port(&dev.registry)).await.unwrap(), json!([]));
    worker.process.stop().await;
}
