package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

//go:embed isolate.sh
var isolateScript string

// runIsolated runs this program again in new namespaces. When their first process ends, the kernel ends all the others.
func runIsolated(ctx context.Context, example string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "datadog-logs-cluster-"+example+"-")
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, "sh", append([]string{"-c", isolateScript, "isolate", dir, self}, os.Args[1:]...)...)
	// Nothing else is passed on, so that no proxy and no real cluster's kubeconfig is used.
	command.Env = []string{nodeVariable + "=" + example, "PATH=" + os.Getenv("PATH"), "HOME=" + stateDir, "KUBECONFIG=" + kubeconfig}
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		Unshareflags: syscall.CLONE_NEWNS, // Go then makes every mount private
		Pdeathsig:    syscall.SIGKILL,
	}
	// Pdeathsig follows the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = command.Run()
	removeCgroups(dir)
	if err != nil && ctx.Err() == nil {
		_ = os.RemoveAll(filepath.Join(dir, "lib/containerd"))
		return fmt.Errorf("%s: FAILED (%w); the node's logs are in %s/log", example, err, dir)
	}
	if removeErr := os.RemoveAll(dir); removeErr != nil {
		return removeErr
	}
	return ctx.Err()
}

// removeCgroups removes the empty cgroups that runc made for the node's last containers. No namespace holds those.
func removeCgroups(dir string) {
	containers, _ := os.ReadDir(filepath.Join(dir, "run/containerd/io.containerd.runtime.v2.task/k8s.io"))
	ids := map[string]bool{}
	for _, container := range containers {
		ids[container.Name()] = true
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ os.DirEntry, _ error) error {
		if !ids[filepath.Base(path)] {
			return nil
		}
		_ = os.Remove(path)
		return filepath.SkipDir
	})
}
