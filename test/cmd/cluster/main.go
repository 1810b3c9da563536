// Command cluster runs the Helm and Operator examples, each on a real Kubernetes
// node of its own, and checks numbered lines through a rollout, restarts and
// faults of the API server. It needs root. See docs/cluster.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
)

// nodeVariable names the example, in the copy of this program that runs inside a node's namespaces.
const nodeVariable = "CLUSTER_EXAMPLE"

var (
	plugin        = flag.String("plugin", "build/out_datadog_logs.so", "the shared object")
	fluentBit     = flag.String("fluent-bit", "fluent-bit", "Fluent Bit's executable, 4.0 or later")
	chart         = flag.String("chart", "", "the folder of the fluent-bit chart; runs the Helm example")
	operatorChart = flag.String("operator-chart", "", "the folder of the fluent-operator chart; runs the Operator example")
	manager       = flag.String("manager", "fluent-manager", "the operator's executable")
	watcher       = flag.String("watcher", "fluent-watcher", "the operator's wrapper around Fluent Bit")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	var err error
	if example := os.Getenv(nodeVariable); example != "" {
		log.SetPrefix(example + ": ")
		err = runExample(example)
	} else {
		err = runNodes()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// runNodes runs the examples side by side, as each mostly waits.
func runNodes() error {
	if err := checkRequirements(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var helmErr, operatorErr error
	var nodes sync.WaitGroup
	if *chart != "" {
		nodes.Go(func() { helmErr = runIsolated(ctx, "helm") })
	} else {
		log.Print("helm: SKIPPED, as there is no -chart")
	}
	if *operatorChart != "" {
		nodes.Go(func() { operatorErr = runIsolated(ctx, "operator") })
	} else {
		log.Print("operator: SKIPPED, as there is no -operator-chart")
	}
	nodes.Wait()
	return errors.Join(helmErr, operatorErr)
}

// checkRequirements names everything that is missing, and not just the first.
func checkRequirements() error {
	var errs []error
	need := func(source string, programs ...string) {
		for _, program := range programs {
			if _, err := exec.LookPath(program); err != nil {
				errs = append(errs, fmt.Errorf("%s is missing; get it from %s", program, source))
			}
		}
	}
	if os.Geteuid() != 0 {
		errs = append(errs, errors.New("a node needs root"))
	}
	if *chart == "" && *operatorChart == "" {
		errs = append(errs, errors.New("give -chart, -operator-chart or both; the charts are in github.com/fluent/helm-charts"))
	}
	for _, folder := range []string{*chart, *operatorChart} {
		if _, err := os.Stat(filepath.Join(folder, "Chart.yaml")); folder != "" && err != nil {
			errs = append(errs, fmt.Errorf("%s is not a chart's folder: %w", folder, err))
		}
	}
	if _, err := os.Stat(*plugin); err != nil {
		errs = append(errs, fmt.Errorf("%w; run make build", err))
	}
	need("conda-forge's kubernetes-server", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet")
	need("conda-forge's kubernetes-client", "kubectl")
	need("conda-forge's kubernetes-helm", "helm")
	need("conda-forge's etcd", "etcd")
	need("Debian's containerd", "containerd", "containerd-shim-runc-v2", "ctr")
	need("Debian's runc", "runc")
	need("Debian's busybox-static", "busybox")
	need("Debian's iproute2", "ip")
	need("Debian's mount", "mount")
	need("Debian's libc-bin", "ldd")
	need("fluentbit.io, and give -fluent-bit", *fluentBit)
	if *operatorChart != "" {
		need("cmd/fluent-manager in github.com/fluent/fluent-operator, and give -manager", *manager)
		need("cmd/fluent-watcher/fluentbit in github.com/fluent/fluent-operator, and give -watcher", *watcher)
	}
	return errors.Join(errs...)
}
