"""The Helm chart, against a real API server and as local processes."""

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pytest
import yaml

import job
from conftest import Workload
from pods import ADDRESSES, REPOSITORY, Host, Pod, fetch, run, wait_until

CHART = REPOSITORY / "deploy/helm/headcount"
MONITORING = REPOSITORY / "deploy/monitoring"
TRIAL = ["--values", str(CHART / "values-trial.yaml")]
PRODUCTION = [
    "--set=data=s3://bucket/prefix,s3.existingSecret=keys",
    "--set=etcd.endpoints={https://etcd-0:2379,https://etcd-1:2379},etcd.tlsSecret=etcd",
]
Manifest = dict[str, Any]


@pytest.fixture
def kubernetes(tmp_path: Path) -> Iterator[dict[str, str]]:
    """An API server with no nodes, and the environment in which helm and kubectl use it."""
    etcd = """etcd --data-dir=/var/lib/etcd --listen-peer-urls=http://localhost:2380
        --listen-client-urls=http://localhost:2379 --advertise-client-urls=http://localhost:2379"""
    server = f"""kube-apiserver --etcd-servers=http://etcd:2379 --bind-address={ADDRESSES[1]}
        --advertise-address={ADDRESSES[1]} --endpoint-reconciler-type=none --cert-dir=/var/certs
        --token-auth-file=/etc/users --service-cluster-ip-range=10.0.0.0/24
        --service-account-key-file=/etc/key --service-account-signing-key-file=/etc/key
        --service-account-issuer=test --disable-admission-plugins=ServiceAccount"""
    files = {
        "/etc/users": b"admin-token,admin,1,system:masters",
        "/etc/key": run("openssl", "genrsa", "2048").encode(),
    }
    ready = ["kubectl", "get", "--raw=/readyz"]
    env = {"KUBECONFIG": str(tmp_path / "kubeconfig"), "HOME": str(tmp_path)}
    url = f"https://{ADDRESSES[1]}:6443"
    for setting in (
        f"set-cluster test --server={url} --insecure-skip-tls-verify",
        "set-credentials admin --token=admin-token",
        "set-context test --cluster=test --user=admin --namespace=counts",
        "use-context test",
    ):
        run("kubectl", "config", *setting.split(), env=env)
    pods = [Pod("etcd", etcd.split()), Pod("api", server.split(), env, files, [ready])]
    with Host(pods, tmp_path) as host:
        wait_until("the API server is ready", host.is_ready)
        yield env


@pytest.mark.parametrize("values", [TRIAL, PRODUCTION], ids=["trial", "production"])
def test_it_installs_and_upgrades_under_restricted_pod_security(
    kubernetes: dict[str, str], values: list[str]
) -> None:
    def kubectl(*arguments: str, stdin: str = "") -> str:
        return run("kubectl", *arguments, env=kubernetes, stdin=stdin)

    def listed(kind: str, *arguments: str) -> list[Manifest]:
        return list(json.loads(kubectl("get", kind, "--output=json", *arguments))["items"])

    def secrets() -> list[Manifest]:
        return [item["data"] for item in listed("secrets", "-l=app.kubernetes.io/name=headcount")]

    def admit(template: Manifest, claims: list[Manifest]) -> None:
        """No controller is running, so ask the API server for the pod that one would create."""
        for name in (claim["metadata"]["name"] for claim in claims):
            volume = {"name": name, "persistentVolumeClaim": {"claimName": name}}
            template["spec"]["volumes"].append(volume)
        pod = template | {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}}
        kubectl("create", "--dry-run=server", "--filename=-", stdin=json.dumps(pod))

    kubectl("create", "namespace", "counts")
    kubectl("label", "namespace", "counts", "pod-security.kubernetes.io/enforce=restricted")
    run("helm", "install", "hc", CHART, *values, env=kubernetes)
    generated = secrets()
    change = "--set=image.tag=next,worker.replicas=5"
    run("helm", "upgrade", "hc", CHART, *values, change, env=kubernetes)
    assert len(generated) >= 2 and secrets() == generated

    specs = {item["metadata"]["name"]: item["spec"] for item in listed("statefulsets")}
    assert specs["hc-headcount-worker"]["replicas"] == 5
    for spec in specs.values():
        admit(spec["template"], spec.get("volumeClaimTemplates", []))
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        admit({"spec": {"containers": [{"name": "root", "image": "any"}]}}, [])


def pods_of(stateful_set: Manifest, secrets: dict[str, dict[str, bytes]]) -> Iterator[Pod]:
    name, spec = stateful_set["metadata"]["name"], stateful_set["spec"]
    (container,) = spec["template"]["spec"]["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    files = {
        f"{mounts[volume['name']]}/{key}": contents
        for volume in spec["template"]["spec"]["volumes"]
        if "secret" in volume
        for key, contents in secrets[volume["secret"]["secretName"]].items()
    }
    ports = {port["name"]: port["containerPort"] for port in container.get("ports", [])}
    probes: list[str | list[str]] = [
        f"{it.get('scheme', 'http')}://localhost:{ports.get(it['port'], it['port'])}{it['path']}"
        for it in (probe["httpGet"] for key, probe in container.items() if key.endswith("Probe"))
    ]
    for pod_name in (f"{name}-{number}" for number in range(spec["replicas"])):
        env = {
            key: value.decode()
            for source in container.get("envFrom", [])
            for key, value in secrets[source["secretRef"]["name"]].items()
        }
        for variable in container.get("env", []):
            template = variable.get("value", pod_name)
            env[variable["name"]] = re.sub(r"\$\((\w+)\)", r"{\1}", template).format_map(env)
        host = (
            name if spec["serviceName"] == name else f"{pod_name}.{spec['serviceName']}.counts.svc"
        )
        yield Pod(host, container["command"], env, files, probes)


def prometheus(nodes: list[Pod]) -> Pod:
    config = yaml.safe_load((MONITORING / "prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "1s"
    config["rule_files"] = [str(MONITORING / "alerts.yml")]
    (scrape,) = config["scrape_configs"]
    scrape["tls_config"]["ca_file"] = "headcount/tls/ca.crt"
    scrape["authorization"]["credentials_file"] = "headcount/tokens/read-token"
    scrape["static_configs"] = [{"targets": [f"{ADDRESSES[n]}:7433" for n in range(len(nodes))]}]
    files = nodes[0].files | {"/etc/prometheus.yml": yaml.dump(config).encode()}
    command = "prometheus --config.file=/etc/prometheus.yml --web.listen-address=localhost:9090"
    return Pod("prometheus", command.split(), {}, files, ["http://localhost:9090/-/ready"])


def test_its_pods_answer_through_a_rolling_restart_and_are_scraped(
    tmp_path: Path, workload: Workload
) -> None:
    addresses = f"--set=tls.extraIPs={{{','.join(ADDRESSES)}}}"
    rendered = run("helm", "template", "hc", CHART, "--namespace=counts", *TRIAL, addresses)
    manifests = [manifest for manifest in yaml.safe_load_all(rendered) if manifest]
    secrets = {
        manifest["metadata"]["name"]: {k: base64.b64decode(v) for k, v in manifest["data"].items()}
        for manifest in manifests
        if manifest["kind"] == "Secret"
    }
    pods = [pod for m in manifests if m["kind"] == "StatefulSet" for pod in pods_of(m, secrets)]
    nodes = [pod for pod in pods if pod.command[0] == "headcount"]
    others = [pod for pod in pods if pod not in nodes]

    with Host([*nodes, *others, prometheus(nodes)], tmp_path) as host:
        # Here nodes go by their addresses, so check that the certificate has their real names too.
        for node in host.role("coordinator", "worker"):
            name = node.pod.env["HEADCOUNT_ADVERTISE"].removesuffix(":7433")
            verify = "openssl", "verify", "-CAfile", node.env["HEADCOUNT_TLS_CA"]
            run(*verify, "-verify_hostname", name, node.env["HEADCOUNT_TLS_CERT"])

        coordinators = host.role("coordinator")
        client = {
            "HEADCOUNT_SERVER": ",".join(f"https://{pod.address}:7433" for pod in coordinators),
            "HEADCOUNT_TOKEN": secrets["hc-headcount-tokens"]["token"].decode(),
            "HEADCOUNT_TLS_CA": coordinators[0].env["HEADCOUNT_TLS_CA"],
        }
        job.load_and_query_through_a_rolling_restart(host, workload, client)

        def has_data(expression: str) -> bool:
            query = urlencode({"query": expression.replace("$__rate_interval", "10m")})
            page = fetch(f"http://{host.running[-1].address}:9090/api/v1/query?{query}")
            return bool(page and json.loads(page)["data"]["result"])

        wait_until("all are scraped", lambda: has_data(f"sum(headcount_ready) == {len(nodes)}"))
        dashboard = json.loads((MONITORING / "grafana-dashboard.json").read_text())
        targets = [target for panel in dashboard["panels"] for target in panel["targets"]]
        assert [target["expr"] for target in targets if not has_data(target["expr"])] == []


def test_the_alerts_fire_when_they_should() -> None:
    run("promtool", "check", "rules", MONITORING / "alerts.yml")
    run("promtool", "test", "rules", MONITORING / "alerts.test.yml")
