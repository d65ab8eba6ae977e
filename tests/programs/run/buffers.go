// Allocates C memory from goroutines, and starts another program.
package main

// #include <stdlib.h>
// void *volatile last;
// __attribute__((noinline)) void make_buffer(void) { last = malloc(100000); }
import "C"

import (
	"fmt"
	"os/exec"
	"runtime"
	"sync"
)

func main() {
	var group sync.WaitGroup
	for i := 0; i < 50; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			C.make_buffer()
			runtime.GC()
		}()
	}
	group.Wait()
	output, err := exec.Command("echo", "from a child").Output()
	fmt.Println(string(output), err)
}
