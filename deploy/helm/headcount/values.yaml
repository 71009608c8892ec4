image:
  # Build it from deploy/Dockerfile, and push it where your cluster can pull it.
  repository: headcount
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The store, such as s3://bucket/prefix.
data: ""

s3:
  # Empty for AWS itself.
  endpoint: ""
  region: us-east-1
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Without one, give the service
  # account a role through its annotations.
  existingSecret: ""

etcd:
  # Such as [https://etcd-0.etcd:2379, https://etcd-1.etcd:2379, https://etcd-2.etcd:2379].
  endpoints: []
  # A Secret with etcd's ca.crt, and a client's tls.crt and tls.key. Without one, an https://
  # etcd is called with the nodes' own certificate and authority.
  tlsSecret: ""

auth:
  # A Secret with `token` and `read-token`. Without one, they are generated once and kept.
  existingSecret: ""

tls:
  enabled: true
  # A Secret with ca.crt, tls.crt and tls.key. The certificate must serve for both server and
  # client, and name RELEASE-headcount and *.RELEASE-headcount-nodes.NAMESPACE.svc.
  # Without one, they are generated once and kept.
  existingSecret: ""
  # More names and addresses for a generated certificate.
  extraNames: [localhost]
  extraIPs: [127.0.0.1]

coordinator:
  replicas: 2
  # A node limits itself to three quarters of its memory limit.
  resources:
    requests: { cpu: "1", memory: 4Gi }
    limits: { memory: 4Gi }
  # How long a replaced pod must be ready before the next is replaced.
  minReadySeconds: 5
  # More HEADCOUNT_* variables, by name.
  env: {}
  nodeSelector: {}
  tolerations: []

worker:
  replicas: 3
  resources:
    requests: { cpu: "4", memory: 16Gi }
    limits: { memory: 16Gi }
  # A coordinator uses only workers of its own release. Workers are replaced more slowly, so that
  # every coordinator is new before the last old worker goes.
  minReadySeconds: 45
  env: {}
  nodeSelector: {}
  tolerations: []
  cache:
    size: 50Gi
    # The volume, which must be somewhat larger than the cache.
    volumeSize: 55Gi
    # A claim for each worker keeps its cache across restarts. Otherwise it is an emptyDir.
    persistent: true
    storageClass: ""

logFormat: json
# A stopping node takes up to 25 s to finish its running queries and loads.
terminationGracePeriodSeconds: 60

service:
  type: ClusterIP
  annotations: {}

serviceAccount:
  annotations: {}

networkPolicy:
  enabled: true
  # Who may call the coordinators. By default, any pod in this namespace.
  clients:
    - podSelector: {}
  # Who else may reach every node, as Prometheus must.
  scrapers: []

# For the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}

# One etcd and one S3 server inside the release, neither of them replicated. See values-trial.yaml.
trial:
  enabled: false
  etcdImage: registry.k8s.io/etcd:3.5.21-0
  minioImage: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
  volumeSize: 20Gi
