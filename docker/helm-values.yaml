# Values for the fluent/fluent-bit chart. See docs/deployment.md.

kind: DaemonSet

image:
  repository: registry.example.com/fluent-bit-datadog-logs
  tag: 0.1.0

env:
  - name: DD_SITE
    value: datadoghq.com
  - name: NODE_NAME
    valueFrom:
      fieldRef:
        fieldPath: spec.nodeName

resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 256Mi

terminationGracePeriodSeconds: 30

extraVolumes:
  - name: datadog
    secret:
      secretName: datadog
  - name: buffer
    hostPath:
      path: /var/lib/fluent-bit
      type: DirectoryOrCreate

extraVolumeMounts:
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
        Plugins_File              /fluent-bit/etc/plugins.conf
        HTTP_Server               On
        HTTP_Listen               0.0.0.0
        HTTP_Port                 2020
        Health_Check              On
        storage.path              /var/lib/fluent-bit
        storage.max_chunks_up     64
        storage.backlog.mem_limit 32M

  inputs: |
    [INPUT]
        Name             tail
        Tag              kube.*
        Path             /var/log/containers/*.log
        DB               /var/lib/fluent-bit/tail.db
        multiline.parser docker, cri
        Buffer_Max_Size  2M
        Skip_Long_Lines  On
        storage.type     filesystem

  filters: |
    [FILTER]
        Name                kubernetes
        Match               kube.*
        Annotations         Off
        K8S-Logging.Exclude On

  outputs: |
    [OUTPUT]
        Name                     datadog_logs
        Match                    kube.*
        apikey_file              /var/run/secrets/datadog/api-key
        provider                 kubernetes
        dd_service               $kubernetes['container_name']
        dd_source                kubernetes
        dd_hostname              ${NODE_NAME}
        storage.total_limit_size 2G
