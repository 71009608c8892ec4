# A small cluster that needs no etcd and no bucket of your own.
trial:
  enabled: true

coordinator:
  resources:
    requests: { cpu: 250m, memory: 1Gi }
    limits: { memory: 1Gi }

worker:
  resources:
    requests: { cpu: 500m, memory: 2Gi }
    limits: { memory: 2Gi }
  cache:
    size: 4Gi
    volumeSize: 5Gi
    persistent: false
