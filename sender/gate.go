package sender

import (
	"sync"

	"datadoglogs/sender/spool"
)

// A spoolGate says whether chunks may be acknowledged before the intake has accepted
// their entries, and how far their batches may take the spool past its limit.
type spoolGate struct {
	waitForIntake, onDisk bool

	mu                 sync.Mutex
	reloading, exiting bool
	open               chan struct{} // closed while the gate is open
}

func (g *spoolGate) init(waitForIntake, onDisk bool) {
	g.waitForIntake = waitForIntake
	g.onDisk = onDisk
	g.open = make(chan struct{})
	if g.isOpen() {
		close(g.open)
	}
}

// isOpen holds during a reload, which could otherwise never fix a wrong key, and at an
// exit with a disk, which would otherwise lose the chunks.
func (g *spoolGate) isOpen() bool { return !g.waitForIntake || g.reloading || g.exiting && g.onDisk }

func (g *spoolGate) change(apply func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	wasOpen := g.isOpen()
	apply()
	switch {
	case g.isOpen() == wasOpen:
	case wasOpen:
		g.open = make(chan struct{})
	default:
		close(g.open)
	}
}

func (g *spoolGate) opened() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.open
}

func (g *spoolGate) overdraft() spool.Overdraft {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.exiting:
		return spool.ExitOverdraft
	case g.reloading:
		return spool.ReloadOverdraft
	default:
		return spool.NoOverdraft
	}
}
