// Package fluentbit runs a real Fluent Bit with the plugin, for tests and benchmarks.
package fluentbit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Find returns the path of Fluent Bit, from FLUENT_BIT or PATH.
func Find() (string, error) {
	path, err := exec.LookPath(cmp.Or(os.Getenv("FLUENT_BIT"), "fluent-bit"))
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

var addresses atomic.Uint32

// NewAddress returns a loopback IP address that no other caller on this machine
// is likely to have, so that ports can be fixed and need no search.
func NewAddress() string {
	n := addresses.Add(1)
	return fmt.Sprintf("127.%d.%d.%d", 1+os.Getpid()%250, n/250%250, 1+n%250)
}

// Ports lie below the range that Linux hands to clients.
const (
	ForwardPort = "21224"
	MetricsPort = "21020"
)

// A Setup describes a process.
type Setup struct {
	Dir    string // for the configuration; also the working directory
	Plugin string // the shared object
	Binary string // by default the one that Find gives

	// The parts of a classic configuration. In them, ${IP} is the process's own
	// loopback address and ${DIR} is Dir.
	Service string // lines that add to [SERVICE], or replace its defaults
	Inputs  string // sections; by default a forward input
	Outputs string // sections

	Args      []string // instead of the configuration
	Env       []string
	OpenFiles int // the limit on descriptors, if not 0
}

// ForwardInput takes messages of any size that a test sends.
const ForwardInput = "[INPUT]\n Name forward\n Listen ${IP}\n Port " + ForwardPort + "\n Buffer_Max_Size 64M\n"

// A Process is a running Fluent Bit.
type Process struct {
	IP string

	cmd    *exec.Cmd
	exited chan struct{}
	mu     sync.Mutex
	log    bytes.Buffer
}

// Start starts Fluent Bit, and does not wait until it is ready.
func Start(setup Setup) (*Process, error) {
	binary, err := Find()
	if err != nil {
		return nil, err
	}
	binary = cmp.Or(setup.Binary, binary)
	p := &Process{IP: NewAddress(), exited: make(chan struct{})}
	args := setup.Args
	if args == nil {
		args, err = setup.Write()
		if err != nil {
			return nil, err
		}
	}
	if setup.OpenFiles > 0 {
		args = append([]string{"-c", fmt.Sprintf(`ulimit -n %d && exec "$0" "$@"`, setup.OpenFiles), binary}, args...)
		binary = "/bin/sh"
	}
	p.cmd = exec.Command(binary, args...)
	p.cmd.Dir = setup.Dir
	// Whatever a fault does to an address, no request may leave this machine.
	p.cmd.Env = append([]string{"IP=" + p.IP, "DIR=" + setup.Dir, "HTTPS_PROXY=http://127.0.0.1:9"}, setup.Env...)
	p.cmd.Stdout = p
	p.cmd.Stderr = p
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

// WithoutStarts runs work while no process is being started.
func WithoutStarts(work func()) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	work()
}

// Write writes the configuration, for a start or a reload, and returns the arguments that name it.
func (s Setup) Write() (args []string, err error) {
	var service strings.Builder
	service.WriteString(s.Service + "\n")
	for _, line := range []string{
		"Flush 0.2", "Plugins_File ${DIR}/plugins.conf", "HTTP_Server On", "HTTP_Listen ${IP}", "HTTP_Port " + MetricsPort,
	} {
		if key, _, _ := strings.Cut(line, " "); !strings.Contains(s.Service, key+" ") {
			service.WriteString(line + "\n")
		}
	}
	path := filepath.Join(s.Dir, "fluent-bit.conf")
	return []string{"-c", path}, errors.Join(
		os.WriteFile(filepath.Join(s.Dir, "plugins.conf"), []byte("[PLUGINS]\n    Path "+s.Plugin+"\n"), 0o600),
		os.WriteFile(path, []byte(Indent("[SERVICE]\n"+service.String()+cmp.Or(s.Inputs, ForwardInput)+"\n"+s.Outputs)), 0o600))
}

// Indent lays a classic configuration out evenly, as its parser demands.
func Indent(config string) string {
	var text strings.Builder
	for line := range strings.Lines(config) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			text.WriteString(line + "\n")
		} else if line != "" {
			text.WriteString("    " + line + "\n")
		}
	}
	return text.String()
}

// Write gathers the process's output.
func (p *Process) Write(output []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(output)
}

// Log is all that the process has printed.
func (p *Process) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Wait returns the exit code, which is -1 after a fatal signal.
func (p *Process) Wait(limit time.Duration) (int, error) {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-time.After(limit):
		return 0, fmt.Errorf("the process still runs after %s", limit)
	}
}

// Kill ends the process at once.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Await polls a condition until it holds, the process ends, or the limit passes.
func (p *Process) Await(limit time.Duration, condition func() bool) error {
	for deadline := time.Now().Add(limit); !condition(); {
		select {
		case <-p.exited:
			if condition() {
				return nil
			}
			return errors.New("the process has ended: " + p.cmd.ProcessState.String())
		case <-time.After(20 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("not within %s", limit)
		}
	}
	return nil
}
