package main

import (
	"math"
	"os"
	"sync"
	"syscall"
	"time"

	"datadoglogs/sender"
)

const (
	// Connections take a third of the descriptors that nothing else uses. Spool files take a
	// few more, and the rest are Fluent Bit's, which drops chunks when it runs out.
	descriptorDivisor = 3
	minConnections    = 2

	recountAfter = time.Second
)

var descriptors descriptorShare

// A descriptorShare says how many connections each output may have.
type descriptorShare struct {
	mu          sync.Mutex
	outputs     int
	connections int
	counted     time.Time
}

func (d *descriptorShare) setOutputs(count int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.outputs = count
	d.counted = time.Time{}
}

// maxConnections follows Fluent Bit's own use, which grows with its files and clients.
func (d *descriptorShare) maxConnections() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.counted) >= recountAfter {
		d.counted = time.Now()
		spare := freeDescriptors() + sender.OpenConnections()
		d.connections = max(spare/descriptorDivisor/max(d.outputs, 1), minConnections)
	}
	return d.connections
}

func freeDescriptors() int {
	var rlimit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &rlimit) // fails only on a wrong argument
	limit := int(min(rlimit.Cur, math.MaxInt32))
	dir, err := os.Open("/proc/self/fd")
	if os.IsNotExist(err) {
		return limit
	}
	if err != nil {
		return 0
	}
	defer dir.Close()
	open, _ := dir.Readdirnames(0)
	return limit - len(open)
}
