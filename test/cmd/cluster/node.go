package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"datadoglogs/test/intake"
)

// All of these exist only inside the node's namespaces, whose one network device is the loopback.
const (
	stateDir   = "/var/lib/cluster"
	kubeconfig = stateDir + "/kubeconfig"

	// The API server refuses to advertise 127.0.0.1. This is also the address of the kubernetes service, so no kube-proxy is needed.
	nodeAddress   = "192.0.2.1"
	serviceRange  = "192.0.2.0/24"
	proxyAddress  = "127.0.0.2"
	intakeAddress = "127.0.0.3"

	apiName    = "kubernetes.default.svc"
	site       = "datadog.test"
	intakeName = "http-intake.logs." + site

	// stepTimeout is generous, for a machine that is busy with other work.
	stepTimeout = 2 * time.Minute
)

const containerdConfig = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + pauseImage + `"
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
cni.conf_dir = "` + stateDir + `/cni"
`

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%, nodefs.available: 0%, imagefs.available: 0%}
resolvConf: ""
volumePluginDir: ` + stateDir + `/volume-plugins
`

const kubeconfigFormat = `apiVersion: v1
kind: Config
current-context: node
contexts: [{name: node, context: {cluster: node, user: admin}}]
clusters: [{name: node, cluster: {server: "https://` + nodeAddress + `", certificate-authority: ca.pem}}]
users: [{name: admin, user: {token: %s}}]
`

// startNode starts Kubernetes, and returns when it can run pods.
func startNode(authority *intake.Certificate) error {
	if err := writeNodeFiles(authority); err != nil {
		return err
	}
	if err := syscall.Sethostname([]byte("node")); err != nil {
		return err
	}
	if _, err := run("link set lo up\naddress add "+nodeAddress+"/32 dev lo\n", "ip", "-batch", "-"); err != nil {
		return err
	}
	err := startDaemons(
		"containerd --config=containerd.toml",
		"etcd --data-dir=etcd",
		"kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address="+nodeAddress+" --advertise-address="+nodeAddress+
			" --secure-port=443 --service-cluster-ip-range="+serviceRange+" --tls-cert-file=api.pem --tls-private-key-file=api.key"+
			" --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=https://"+apiName+
			" --service-account-key-file=api.pem --service-account-signing-key-file=api.key",
	)
	if err != nil {
		return err
	}
	if err := retryKubectl("get", "--raw=/readyz"); err != nil {
		return err
	}
	if err := importBaseImages(); err != nil {
		return err
	}
	err = startDaemons(
		"kube-controller-manager --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false --root-ca-file=ca.pem --flex-volume-plugin-dir=volume-plugins",
		"kube-scheduler --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false",
		"kubelet --kubeconfig=kubeconfig --config=kubelet.yaml --node-ip="+nodeAddress,
	)
	if err != nil {
		return err
	}
	if err := retryKubectl("get", "serviceaccount/default"); err != nil {
		return err
	}
	return retryKubectl("wait", "--for=condition=Ready", "node/node")
}

func writeNodeFiles(authority *intake.Certificate) error {
	if err := os.MkdirAll(stateDir+"/cni", 0o700); err != nil {
		return err
	}
	api := authority.Issue(nodeAddress)
	token := rand.Text()
	for name, text := range map[string]string{
		"ca.pem":          string(authority.PEM),
		"api.pem":         string(api.PEM),
		"api.key":         string(api.KeyPEM),
		"tokens.csv":      token + ",admin,admin,system:masters\n",
		"kubeconfig":      fmt.Sprintf(kubeconfigFormat, token),
		"containerd.toml": containerdConfig,
		"kubelet.yaml":    kubeletConfig,
		// A node is not ready without a pod network. No pod uses it, so its plugin is never run.
		"cni/unused.conf": `{"cniVersion": "0.3.1", "name": "unused", "type": "loopback"}`,
	} {
		if err := os.WriteFile(filepath.Join(stateDir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	// Pods on the host's network get a copy of this file.
	hosts := fmt.Sprintf("127.0.0.1 localhost\n%s node\n%s %s\n%s %s\n", nodeAddress, proxyAddress, apiName, intakeAddress, intakeName)
	return os.WriteFile("/etc/hosts", []byte(hosts), 0o644)
}

// startDaemons never stops them, as they end with the namespaces.
func startDaemons(commandLines ...string) error {
	for _, line := range commandLines {
		words := strings.Fields(line)
		output, err := os.Create("/var/log/" + words[0] + ".log")
		if err != nil {
			return err
		}
		command := exec.Command(words[0], words[1:]...)
		command.Dir = stateDir
		command.Stdout = output
		command.Stderr = output
		err = command.Start()
		output.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// run gives a program its standard input, and returns its standard output.
func run(input, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), stepTimeout)
	defer cancel()
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Stdin = strings.NewReader(input)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(output), nil
}

func kubectl(args ...string) error {
	_, err := run("", "kubectl", args...)
	return err
}

func retryKubectl(args ...string) error {
	return retry(func() error { return kubectl(args...) })
}

func apply(manifest string) error {
	_, err := run(manifest, "kubectl", "apply", "--filename=-")
	return err
}

// retry returns the last error if try has not succeeded within stepTimeout.
func retry(try func() error) error {
	deadline := time.Now().Add(stepTimeout)
	for {
		err := try()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(500 * time.Millisecond)
	}
}
