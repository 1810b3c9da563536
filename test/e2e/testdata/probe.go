package main

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/debug"
)

// The reload test builds this file into the plugin. Each connection to the
// socket gets the state of the plugin's runtime, after a recovered nil dereference.
func init() {
	listener, err := net.Listen("unix", os.Getenv("PROBE_SOCKET"))
	if err != nil {
		panic(err)
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			runtime.GC()
			debug.FreeOSMemory()
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			fmt.Fprintln(conn, runtime.NumGoroutine(), memory.HeapAlloc, recovers())
			conn.Close()
		}
	}()
}

var nowhere *int

func recovers() (recovered bool) {
	defer func() { recovered = recover() != nil }()
	return *nowhere < 0
}
