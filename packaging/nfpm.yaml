# The .deb and .rpm packages. `make dist` runs nfpm in the folder that becomes the archive.
#
# They own nothing in /etc or /var and run no script, so they cannot change a configuration or a spool.
# They do not restart Fluent Bit either, since an upgrade may need an edit of the configuration first.

name: fluent-bit-datadog-logs
version: ${VERSION}
release: 1
arch: ${ARCH}
section: admin
maintainer: The datadog_logs maintainers
description: |
  Fluent Bit output that sends logs to Datadog
  It batches logs, and keeps them in a spool on disk through an outage.
  To start, read /usr/share/doc/fluent-bit-datadog-logs/README.md.
recommends:
  - ca-certificates

overrides:
  deb:
    depends:
      - fluent-bit (>= 3.2.3)
  rpm:
    depends:
      - fluent-bit >= 3.2.3

rpm:
  # The default is the name of the machine that builds.
  buildhost: localhost

contents:
  # Fluent Bit's packages use /opt/fluent-bit on every distribution, but their library folder varies.
  - dst: /opt/fluent-bit/plugins
    type: dir
  - src: out_datadog_logs.so
    dst: /opt/fluent-bit/plugins/out_datadog_logs.so
    file_info:
      mode: 0o644

  - dst: /usr/share/doc/fluent-bit-datadog-logs
    type: dir
  - src: "*.md"
    dst: /usr/share/doc/fluent-bit-datadog-logs/
  - src: docs
    dst: /usr/share/doc/fluent-bit-datadog-logs/docs
    type: tree
  - src: docker
    dst: /usr/share/doc/fluent-bit-datadog-logs/docker
    type: tree
  - src: licenses
    dst: /usr/share/doc/fluent-bit-datadog-logs/licenses
    type: tree
