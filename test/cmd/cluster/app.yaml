# An application that writes five numbered entries a second. Every fifth is a stack trace.
# Each container is a writer with a name of its own, and keeps its count in a file of that name.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: "{{.Name}}"}
spec:
  selector:
    matchLabels: {app: "{{.Name}}"}
  template:
    metadata:
      labels: {app: "{{.Name}}", tags.datadoghq.com/version: "{{.Version}}"}
      annotations:
        ad.datadoghq.com/{{.Name}}.logs: |
          [{"log_processing_rules": [
            {{if eq .Version 2}}{"type": "mask_sequences", "name": "pin", "pattern": "pin=\\S+", "replace_placeholder": "pin=[masked]"},{{end}}
            {"type": "mask_sequences", "name": "password", "pattern": "password=\\S+", "replace_placeholder": "password=[masked]"}
          ]}]
    spec:
      hostNetwork: true
      volumes:
        - {name: counts, hostPath: {path: "{{.Counts}}", type: DirectoryOrCreate}}
      containers:
        - name: "{{.Name}}"
          image: "{{.Image}}"
          volumeMounts:
            - {name: counts, mountPath: /counts}
          command:
            - /bin/busybox
            - sh
            - -c
            - |
              writer={{.Name}}-$(/bin/busybox date +%s)
              private='password=TOPSECRET{{if eq .Version 2}} pin=TOPSECRET{{end}}'
              trap 'stopped=yes' TERM
              n=0
              while [ -z "$stopped" ]; do
                level=INFO
                trace=
                if [ $((n % 5)) = 0 ]; then
                  level=ERROR
                  trace="\njava.lang.IllegalStateException: $private\n\tat shop.Cart.add(Cart.java:12)\n\tat shop.Main.main(Main.java:3)"
                fi
                printf "$(/bin/busybox date -u +%FT%TZ) $level writer=$writer version={{.Version}} n=$n $private$trace\n"
                n=$((n + 1))
                printf . >>/counts/$writer
                /bin/busybox sleep 0.2
              done
