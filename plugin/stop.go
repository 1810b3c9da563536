package main

import (
	"time"

	"datadoglogs/plugin/internal/host"
)

// Enter and Close are the stop sequence, which docs/architecture.md describes.

const (
	// jobGrace replaces the default Grace where the run ends by itself. Nobody waits for
	// that exit, and there may be no next start.
	jobGrace = time.Minute

	// maxDiskWait keeps a disk that hangs from holding the engine's thread.
	maxDiskWait = 500 * time.Millisecond
)

// Enter frees the open chunks as fast as it can, since Fluent Bit stops only when none is left.
func (p *pipeline) Enter(stage host.Stage) {
	p.setImmediate(stage != host.Running)
	// A reload goes on after SIGTERM, and still needs its chunks freed.
	p.sender.SetReloading(host.IsReloading())
	if stage < host.Exiting {
		return
	}
	process.beginExit(host.Grace.Begin())
	if stage == host.Expired && p.blocks {
		// The engine cannot stop while a flush holds its thread.
		p.batcher.Close()
	}
}

// Close returns at once at a reload. At an exit it sends what it can in the rest of the grace period.
func (p *pipeline) Close(stop host.Stop) {
	defer p.observer.reporter.Close()
	if p.settings.Entry.RateLimit > 0 {
		// Its last notices belong to no open flush, so Fluent Bit has not waited for them.
		p.setImmediate(true)
		p.sender.SetReloading(true)
		p.batcher.Drain(time.Now().Add(maxDiskWait))
	}
	if stop == host.Reload {
		p.handBack()
		process.retire(p)
		process.leave(p)
		return
	}

	if stop == host.EndOfInput && p.settings.EndsByItself {
		host.Grace.ExtendDefault(jobGrace)
	}
	deadline := host.Grace.Begin()
	process.beginExit(deadline)
	if stop == host.EndOfInput {
		// Fluent Bit has given up on its open chunks, but their memory is still there.
		p.batcher.Drain(deadline)
	}
	p.handBack()
	p.sender.Drain(deadline)
	select {
	case <-p.sender.Abort():
	case <-time.After(maxDiskWait):
	}
	process.leave(p)
	p.reportLeftovers()
}

func (p *pipeline) reportLeftovers() {
	lost := p.spool.InMemory()
	if lost > 0 {
		process.noteLost(lost)
		p.log.Error("stopped with entries in memory, which are lost; raise Grace, or set spool_path to keep them on disk", "entries", lost)
	}
	if kept := p.spool.Stats().Entries - lost; kept > 0 {
		p.log.Warn("stopped with entries in the spool, which are sent at the next start on this disk", "entries", kept, "spool", p.spool.Path())
	}
}
