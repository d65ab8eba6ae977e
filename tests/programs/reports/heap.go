// Writes Go's own heap profile, and a profile of another kind.
package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
)

var kept [][]byte

//go:noinline
func hoard() {
	for i := range kept {
		kept[i] = make([]byte, 8192)
	}
}

func main() {
	runtime.MemProfileRate = 1
	// A collection that started inside hoard would add its own allocations to that site.
	debug.SetGCPercent(-1)
	kept = make([][]byte, 500)
	hoard()
	runtime.GC()
	for _, kind := range []string{"heap", "goroutine"} {
		file, _ := os.Create(kind + ".pb.gz")
		pprof.Lookup(kind).WriteTo(file, 0)
		file.Close()
	}
}
