package main

import (
	"os"
	"strings"

	"datadoglogs/test/intake"
)

// Both examples run Fluent Bit here.
const (
	fluentNamespace = "--namespace=fluent"
	caPath          = "/etc/ssl/certs/ca-certificates.crt"
)

// prerequisites are what the examples expect of a cluster. The definition stands in for the Prometheus Operator's.
const prerequisites = `apiVersion: v1
kind: Namespace
metadata: {name: fluent}
---
apiVersion: v1
kind: Secret
metadata: {name: datadog, namespace: fluent}
stringData: {api-key: "` + intake.Key + `"}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

// installHelm changes only the example's site and network.
func installHelm(ca []byte) error {
	values, err := readExample("docker/helm-values.yaml")
	if err != nil {
		return err
	}
	args := []string{"fluent-bit", *chart, fluentNamespace, "--values=-", "--set=hostNetwork=true"}
	manifest, err := run(values, "helm", append([]string{"template"}, args...)...)
	if err != nil {
		return err
	}
	official := image{
		programs: map[string]string{"/fluent-bit/bin/fluent-bit": *fluentBit},
		files:    map[string][]byte{caPath: ca},
	}
	if err := official.importFor(manifest, "/fluent-bit:"); err != nil {
		return err
	}
	if err := importInstaller(manifest); err != nil {
		return err
	}
	_, err = run(values, "helm", append([]string{"install"}, args...)...)
	return err
}

// installOperator changes only the example's site and network.
func installOperator(ca []byte) error {
	if err := installManager(); err != nil {
		return err
	}
	manifest, err := readExample("docker/operator.yaml")
	if err != nil {
		return err
	}
	wrapped := image{
		entrypoint: []string{"/fluent-bit/bin/fluent-bit-watcher"},
		programs:   map[string]string{"/fluent-bit/bin/fluent-bit": *fluentBit, "/fluent-bit/bin/fluent-bit-watcher": *watcher},
		files: map[string][]byte{
			caPath:                            ca,
			"/fluent-bit/etc/fluent-bit.conf": []byte("@INCLUDE /fluent-bit/config/fluent-bit.conf\n"),
			// The example names this file, and uses none of its parsers.
			"/fluent-bit/etc/parsers.conf": []byte("[PARSER]\n    Name unused\n    Format json\n"),
		},
	}
	if err := wrapped.importFor(manifest, "/fluent-bit:"); err != nil {
		return err
	}
	if err := importInstaller(manifest); err != nil {
		return err
	}
	return apply(strings.Replace(manifest, "\n  fluentBitConfigName:", "\n  hostNetwork: true\n  fluentBitConfigName:", 1))
}

func installManager() error {
	// The chart has no value for hostNetwork, so a selector keeps the pod off the node until it is patched.
	args := []string{"fluent-operator", *operatorChart, fluentNamespace, "--set=fluentbit.enable=false,operator.nodeSelector.absent=label"}
	manifest, err := run("", "helm", append([]string{"template"}, args...)...)
	if err != nil {
		return err
	}
	operator := image{entrypoint: []string{"/manager"}, programs: map[string]string{"/manager": *manager}}
	if err := operator.importFor(manifest, "/fluent-operator:"); err != nil {
		return err
	}
	if _, err := run("", "helm", append([]string{"install"}, args...)...); err != nil {
		return err
	}
	patch := `{"spec": {"template": {"spec": {"hostNetwork": true, "nodeSelector": null}}}}`
	return kubectl("patch", fluentNamespace, "deployment/fluent-operator", "--patch="+patch)
}

// importInstaller follows the installer stage of docker/Dockerfile.
func importInstaller(manifest string) error {
	installer := image{
		entrypoint: []string{"/bin/busybox", "cp", "-R", "/fluent-bit/lib/.", "/plugin/"},
		programs:   map[string]string{"/bin/busybox": "busybox"},
		files:      map[string][]byte{},
	}
	for name, source := range map[string]string{"out_datadog_logs.so": *plugin, "plugins.conf": "docker/plugins.conf"} {
		content, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		installer.files["/fluent-bit/lib/"+name] = content
	}
	return installer.importFor(manifest, "-installer")
}

func readExample(path string) (string, error) {
	text, err := os.ReadFile(path)
	return strings.ReplaceAll(string(text), "datadoghq.com", site), err
}
