// Under the race detector, a sync.Pool forgets things at random.
//go:build !race

package entry

import "testing"

func TestRecordsAllocateNothing(t *testing.T) {
	for name, workload := range workloads() {
		encoder, entries := encoderOf(workload.options), 0
		drain(encoder, workload.chunk)
		// The one allocation allowed is the Chunk.
		if allocations := testing.AllocsPerRun(3, func() { entries = drain(encoder, workload.chunk) }); allocations > 1 || entries != workloadSize {
			t.Errorf("%s: %v allocations for %d entries", name, allocations, entries)
		}
	}
}
