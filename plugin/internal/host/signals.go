package host

// #include "host.h"
import "C"

import "sync"

// readSignals reads what the host's signal handlers have set. It announces neither an exit nor a reload.
func readSignals() signals {
	return signals{exiting: C.host_is_exiting() != 0, reloading: C.host_is_reloading() != 0, seesReloads: seesReloads()}
}

var seesReloads = sync.OnceValue(func() bool { return exports("flb_bin_restarting") })

// currentStage also puts Go's signal handlers back, which the host may have replaced.
func currentStage() Stage {
	restoreSignals()
	return readSignals().stage(&Grace)
}

// restoring guards the handlers that host_restore_signals has saved.
var restoring sync.Mutex

func restoreSignals() {
	restoring.Lock()
	defer restoring.Unlock()
	C.host_restore_signals(nil)
}

// IsReloading reports whether Fluent Bit has begun a hot reload, even if SIGTERM has come since.
func IsReloading() bool { return readSignals().reloading }
