# Resources for the Fluent Operator. See docs/deployment.md.

apiVersion: fluentbit.fluent.io/v1alpha2
kind: FluentBit
metadata:
  name: fluent-bit
  namespace: fluent
spec:
  image: ghcr.io/fluent/fluent-operator/fluent-bit:5.1.0
  fluentBitConfigName: datadog
  args: [-e, /fluent-bit/lib/out_datadog_logs.so]
  # The Secret appears in /fluent-bit/secrets/datadog.
  secrets: [datadog]
  initContainers:
    - name: datadog-logs
      image: registry.example.com/fluent-bit-datadog-logs:0.2.0-installer
      volumeMounts:
        - {name: plugin, mountPath: /plugin}
  volumes:
    - {name: plugin, emptyDir: {}}
    - name: buffer
      hostPath: {path: /var/lib/fluent-bit, type: DirectoryOrCreate}
  volumesMounts:
    - {name: plugin, mountPath: /fluent-bit/lib, readOnly: true}
    - {name: buffer, mountPath: /var/lib/fluent-bit}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 256Mi}
---
apiVersion: fluentbit.fluent.io/v1alpha2
kind: ClusterFluentBitConfig
metadata:
  name: datadog
spec:
  service:
    httpServer: true
    parsersFile: parsers.conf
    storage: {path: /var/lib/fluent-bit, maxChunksUp: 1024, metrics: "on"}
  inputSelector:
    matchLabels: {pipeline: datadog}
  filterSelector:
    matchLabels: {pipeline: datadog}
  outputSelector:
    matchLabels: {pipeline: datadog}
---
apiVersion: fluentbit.fluent.io/v1alpha2
kind: ClusterInput
metadata:
  name: containers
  labels: {pipeline: datadog}
spec:
  tail:
    tag: kube.*
    path: /var/log/containers/*.log
    db: /var/lib/fluent-bit/tail.db
    multilineParser: docker, cri
    skipLongLines: true
    storageType: filesystem
---
apiVersion: fluentbit.fluent.io/v1alpha2
kind: ClusterFilter
metadata:
  name: kubernetes
  labels: {pipeline: datadog}
spec:
  match: kube.*
  filters:
    - kubernetes: {bufferSize: "0", labels: true, annotations: true}
---
apiVersion: fluentbit.fluent.io/v1alpha2
kind: ClusterOutput
metadata:
  name: datadog
  labels: {pipeline: datadog}
spec:
  customPlugin:
    config: |
      Name        datadog_logs
      Alias       datadog
      Match       kube.*
      site        datadoghq.com
      apikey_file /fluent-bit/secrets/datadog/api-key
      provider    agent
