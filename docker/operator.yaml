# Resources for the Fluent Operator. See docs/deployment.md.

apiVersion: fluentbit.fluent.io/v1alpha2
kind: FluentBit
metadata:
  name: fluent-bit-datadog
  namespace: fluent
  # The operator gives these to the Service, and selects the DaemonSet's pods by them.
  labels: {app.kubernetes.io/name: fluent-bit-datadog}
spec:
  image: ghcr.io/fluent/fluent-operator/fluent-bit:5.1.0
  fluentBitConfigName: fluent-bit-datadog-config
  args: [-e, /fluent-bit/lib/out_datadog_logs.so]
  # The Secret appears in /fluent-bit/secrets/datadog.
  secrets: [datadog]
  envVars:
    - name: POD_NAME
      valueFrom:
        fieldRef: {fieldPath: metadata.name}
  initContainers:
    - name: datadog-logs
      image: registry.example.com/fluent-bit-datadog-logs:0.3.0-installer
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
  # The operator writes a Secret of this name, so it must differ from that of the key's Secret.
  name: fluent-bit-datadog-config
spec:
  namespace: fluent
  service:
    flushSeconds: 1
    graceSeconds: 20
    httpServer: true
    parsersFile: parsers.conf
    storage: {path: /var/lib/fluent-bit, maxChunksUp: 1024, backlogMemLimit: 32M, metrics: "on"}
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
  # The plugin reads the runtime's format. Add `multilineParser: docker, cri` if another filter or output needs the text.
  tail:
    tag: kube.*
    path: /var/log/containers/*.log
    # Fluent Bit leaves out its own log, or each error about a line would be a line with an error.
    excludePath: /var/log/containers/${POD_NAME}_*
    db: /var/lib/fluent-bit/tail.db
    refreshIntervalSeconds: 1
    readFromHead: true
    bufferMaxSize: 2M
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
    - kubernetes:
        bufferSize: "0"
        kubeMetaCacheTTL: 300s
        cacheUseDockerId: true
        labels: true
        annotations: true
        ownerReferences: true
        k8sLoggingExclude: true
---
apiVersion: fluentbit.fluent.io/v1alpha2
kind: ClusterOutput
metadata:
  name: datadog
  labels: {pipeline: datadog}
spec:
  customPlugin:
    config: |
      Name                     datadog_logs
      Alias                    datadog
      Match                    kube.*
      site                     datadoghq.com
      apikey_file              /fluent-bit/secrets/datadog/api-key
      provider                 agent
      dd_hostname              ${NODE_NAME}
      compress                 zstd
      storage.total_limit_size 2G
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: fluent-bit-datadog
  namespace: fluent
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: fluent-bit-datadog}
  endpoints:
    - {port: metrics, path: /api/v2/metrics/prometheus, interval: 15s}
