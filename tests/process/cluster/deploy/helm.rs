use std::{path::Path, process::Command};

use serde_json::{Value, json};
use skillway_contract::manifest::Document;

use super::{
    image_env, items,
    site::{Container, OWN_ADDRESS, Site},
    text, texts,
};
use crate::harness::*;

async fn helm(arguments: &[&str], values: &Value) -> Ran {
    let mut command = Command::new(tool("helm"));
    command.args(arguments).args(["deploy/helm/skillway", "--values", "-"]).current_dir(repository());
    run(command, values.to_string()).await
}

async fn render(values: &Value) -> Vec<Value> {
    helm(&["lint", "--strict"], values).await.ok();
    let rendered = helm(&["template", "mesh"], values).await.ok().stdout;
    let parse = |text| Document::from_yaml(Path::new("rendered"), text, 1).unwrap().read().unwrap();
    rendered.split("\n---\n").map(parse).collect()
}

fn of_kind<'a>(objects: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    objects.iter().filter(move |object| object["kind"] == kind)
}

fn named<'a>(objects: &'a [Value], kind: &'a str, name: &Value) -> &'a Value {
    of_kind(objects, kind).find(|it| it["metadata"]["name"] == *name).unwrap_or_else(|| panic!("no {kind} {name}"))
}

/// The pods of a Deployment or StatefulSet, as Kubernetes would make them.
fn pods(site: &Site, objects: &[Value], workload: &Value) -> Vec<Container> {
    let (name, template) = (&workload["metadata"]["name"], &workload["spec"]["template"]);
    let (spec, labels) = (&template["spec"]["containers"][0], &template["metadata"]["labels"]);
    assert_eq!(named(objects, "PodDisruptionBudget", name)["spec"]["selector"]["matchLabels"], *labels);
    let autoscaled = || named(objects, "HorizontalPodAutoscaler", name)["spec"]["minReplicas"].as_u64().unwrap();
    let services = of_kind(objects, "Service").filter(|service| service["spec"]["selector"] == *labels);
    let services: Vec<String> = services.map(|service| text(&service["metadata"]["name"])).collect();

    let mut pod = Container { env: image_env(), ..Default::default() };
    for mount in items(&spec["volumeMounts"]) {
        let volume = items(&template["spec"]["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
        let (volume, target) = (volume.unwrap_or(&Value::Null), text(&mount["mountPath"]));
        match (volume["secret"]["secretName"].as_str(), volume["hostPath"]["path"].as_str()) {
            (Some(secret), _) => pod.mounts.push((site.path(&secret.replace("mesh-", "secrets/")), target)),
            (_, Some(path)) => pod.mounts.push((path.into(), target)),
            _ => pod.scratch.push(target),
        }
    }
    pod.probe = match &spec["readinessProbe"]["httpGet"] {
        Value::Null => texts(&spec["startupProbe"]["exec"]["command"]),
        get => vec![format!("{}://{OWN_ADDRESS}:{}{}", text(&get["scheme"]), get["port"], text(&get["path"]))],
    };
    let replica = |number| {
        let (mut pod, host) = (pod.clone(), format!("{}-{number}", text(name)));
        let expand = |env: &[(String, String)], word: &String| {
            env.iter().fold(word.clone(), |word, (name, value)| word.replace(&format!("$({name})"), value))
        };
        for variable in items(&spec["env"]) {
            let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
                Some("status.podIP") => OWN_ADDRESS.to_owned(),
                Some("metadata.name") => host.clone(),
                _ => expand(&pod.env, &text(&variable["value"])),
            };
            pod.env.push((text(&variable["name"]), value));
        }
        let words = [texts(&spec["command"]), texts(&spec["args"])].concat();
        let own_name = workload["spec"]["serviceName"].as_str().map(|service| format!("{host}.{service}"));
        let aliases = services.iter().cloned().chain(own_name).collect();
        Container { command: words.iter().map(|word| expand(&pod.env, word)).collect(), host, aliases, ..pod }
    };
    (0..workload["spec"]["replicas"].as_u64().unwrap_or_else(autoscaled)).map(replica).collect()
}

#[tokio::test]
async fn the_chart_runs_a_cluster_with_stable_and_canary_workers() {
    let members = [0, 1, 2].map(|number| format!("mesh-etcd-{number}.mesh-etcd")).join(",");
    let site = Site::new("mesh-router,mesh-registry", &members).await;
    let objects = render(&json!({
        "router": {"settings": {"max-calls": 1_000_000, "allow": "mail.*"}},
        "worker": {
            "volumes": [{"name": "skills", "hostPath": {"path": site.path("skills")}}],
            "volumeMounts": [{"name": "skills", "mountPath": "/skills"}]
        },
        "workers": {"canary": {"enabled": true, "image": "skills:next", "paths": ["/skills/greet"]}}
    }))
    .await;
    let workloads = of_kind(&objects, "StatefulSet").chain(of_kind(&objects, "Deployment"));
    let containers: Vec<Container> = workloads.flat_map(|workload| pods(&site, &objects, workload)).collect();
    assert_eq!(containers.len(), 3 + 2 + 2 + 3);
    site.prove(&containers, "https://mesh-router:7400").await;
}

#[tokio::test]
async fn the_chart_takes_an_outside_etcd_and_scales_workers_to_zero() {
    let mut values = json!({
        "etcd": {"endpoints": ["https://a:2379", "https://b:2379"]},
        "workers": {"stable": {"sandbox": true, "autoscaling": {"by": "calls", "minReplicas": 0, "skills": "pdf\\..+"}}}
    });
    assert!(helm(&["template", "mesh"], &values).await.stderr.contains("needs autoscaling.prometheus"));
    values["worker"] = json!({"autoscaling": {"prometheus": "http://prometheus:9090"}});
    let objects = render(&values).await;
    assert_eq!(of_kind(&objects, "StatefulSet").count() + of_kind(&objects, "HorizontalPodAutoscaler").count(), 0);
    assert!(
        named(&objects, "Deployment", &json!("mesh-registry")).to_string().contains("https://a:2379,https://b:2379")
    );
    assert_eq!(of_kind(&objects, "Deployment").count(), 3);
    let scaler = &named(&objects, "ScaledObject", &json!("mesh-worker-stable"))["spec"];
    assert_eq!(scaler["minReplicaCount"], 0);
    assert!(text(&scaler["triggers"][0]["metadata"]["query"]).contains(r#"skillway_waiting_calls{skill=~"pdf\\..+"}"#));
}
