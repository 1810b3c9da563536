# Values for the fluent/fluent-bit chart. See docs/deployment.md.

kind: DaemonSet

# The chart's own image stays as it is, and gets the plugin from this one.
initContainers:
  - name: datadog-logs
    image: registry.example.com/fluent-bit-datadog-logs:0.3.0-installer
    volumeMounts:
      - name: plugin
        mountPath: /plugin

serviceMonitor:
  enabled: true
  interval: 15s

env:
  - name: DD_SITE
    value: datadoghq.com
  - name: NODE_NAME
    valueFrom:
      fieldRef:
        fieldPath: spec.nodeName
  - name: POD_NAME
    valueFrom:
      fieldRef:
        fieldPath: metadata.name

resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 256Mi

terminationGracePeriodSeconds: 30

extraVolumes:
  - name: plugin
    emptyDir: {}
  - name: datadog
    secret:
      secretName: datadog
  - name: buffer
    hostPath:
      path: /var/lib/fluent-bit
      type: DirectoryOrCreate

extraVolumeMounts:
  - name: plugin
    mountPath: /fluent-bit/lib
    readOnly: true
  - name: datadog
    mountPath: /var/run/secrets/datadog
    readOnly: true
  - name: buffer
    mountPath: /var/lib/fluent-bit

config:
  service: |
    [SERVICE]
        Flush                     1
        Grace                     20
        Plugins_File              /fluent-bit/lib/plugins.conf
        HTTP_Server               On
        HTTP_Listen               0.0.0.0
        HTTP_Port                 2020
        Health_Check              On
        storage.path              /var/lib/fluent-bit
        storage.metrics           On
        storage.max_chunks_up     1024
        storage.backlog.mem_limit 32M

  # Fluent Bit leaves out its own log, or each error about a line would be a line with an error.
  # The plugin reads the runtime's format. Add `multiline.parser docker, cri` if another filter or output needs the text.
  inputs: |
    [INPUT]
        Name             tail
        Tag              kube.*
        Path             /var/log/containers/*.log
        Exclude_Path     /var/log/containers/${POD_NAME}_*
        DB               /var/lib/fluent-bit/tail.db
        Refresh_Interval 1
        Read_from_Head   On
        Buffer_Max_Size  2M
        Skip_Long_Lines  On
        storage.type     filesystem

  # The plugin joins stack traces, and Datadog parses JSON. So there is no multiline filter, and no Merge_Log.
  filters: |
    [FILTER]
        Name                kubernetes
        Match               kube.*
        Buffer_Size         0
        Kube_Meta_Cache_TTL 300
        Cache_Use_Docker_Id On
        Annotations         On
        Owner_References    On
        K8S-Logging.Exclude On

  outputs: |
    [OUTPUT]
        Name                     datadog_logs
        Alias                    datadog
        Match                    kube.*
        apikey_file              /var/run/secrets/datadog/api-key
        provider                 agent
        dd_hostname              ${NODE_NAME}
        compress                 zstd
        storage.total_limit_size 2G
