package main

import (
	"datadoglogs/plugin/internal/host"
	"datadoglogs/sender/spool"
)

// Enter and Close are the stop sequence, which docs/architecture.md describes.

// Enter frees the open chunks as fast as it can, since Fluent Bit stops only when none is left.
func (p *pipeline) Enter(stage host.Stage) {
	p.batcher.SetHurried(stage != host.Running)
	p.sender.SetReloading(stage == host.Reloading)
	if stage >= host.Exiting {
		spools.hurry(host.ExitDeadline())
	}
	if stage == host.Expired && p.blocks {
		// The engine cannot stop while a flush holds a thread.
		p.batcher.Close()
	}
}

// Close hands back the chunks that are still open. At an exit it then sends what
// it can in the rest of the grace period. At a reload it returns at once.
func (p *pipeline) Close(stage host.Stage) {
	p.batcher.Close()
	if undelivered := p.batcher.Undelivered(); undelivered > 0 {
		p.log.Error("stopped with records not delivered; those in filesystem storage are sent at the next start, and those in memory are lost",
			"records", undelivered)
	}
	if stage == host.Reloading {
		p.sender.SetReloading(false)
		spools.bequeath(p)
	} else {
		spools.hurry(host.ExitDeadline())
		p.finish(spools.leave(p))
	}
	p.observer.reporter.Close()
}

// finish drains the sender, and says what is left in its spool, if it has one.
func (p *pipeline) finish(store *spool.Spool) {
	p.sender.Drain()
	p.sender.Close()
	if store == nil {
		return
	}
	switch left := store.Stats().Entries; {
	case left == 0:
	case store.Path() != "":
		p.log.Warn("stopped with entries in the spool, which are sent at the next start on this disk", "entries", left, "spool", store.Path())
	default:
		p.log.Error("stopped with entries in memory, which are lost; raise Grace, or start with storage.path to keep them on disk", "entries", left)
	}
}
