// Go's run time: pre-emption by signal, the collector, recovered faults, timers, the poller and child processes.
package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The loop makes no call, so only a signal can stop it for the collector; its sums live in vector registers.
func spin(stop *atomic.Bool) bool {
	one, two := 0.0, 0.0
	for !stop.Load() {
		one, two = one+1, two+2
	}
	return two == 2*one
}

func collect() {
	var stop atomic.Bool
	intact := make(chan bool)
	go func() { intact <- spin(&stop) }()
	for round := 0; round < 3; round++ {
		block := make([]byte, 8<<20)
		fmt.Printf("%x\n", sha256.Sum256(block))
		for i := range block {
			block[i] = 0xff
		}
		debug.FreeOSMemory()
	}
	stop.Store(true)
	fmt.Println("registers intact:", <-intact)
}

func fanOut() {
	var group sync.WaitGroup
	var sum atomic.Int64
	for i := 0; i < 1000; i++ {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			if i%50 == 0 {
				runtime.LockOSThread()
			}
			time.Sleep(time.Duration(i) * time.Microsecond)
			sum.Add(int64(i))
		}(i)
	}
	group.Wait()
	fmt.Println(sum.Load())
}

func fault() {
	defer func() { fmt.Println(recover()) }()
	var nothing *int
	*nothing = 1
}

func main() {
	collect()
	fanOut()
	fault()

	reader, writer, _ := os.Pipe()
	reader.SetReadDeadline(time.Now().Add(5 * time.Millisecond))
	_, err := reader.Read(make([]byte, 1))
	fmt.Println(err)
	reader.SetReadDeadline(time.Time{})
	go func() { writer.Write(make([]byte, 1<<20)); writer.Close() }()
	fmt.Println(len(must(io.ReadAll(reader))))

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	child := exec.Command("sh", "-c", "tr a-z A-Z | tee file; kill -USR1 $PPID")
	child.Stdin = strings.NewReader("from a child")
	fmt.Println(string(must(child.Output())), <-signals, string(must(os.ReadFile("file"))))
	fmt.Println(exec.Command("./missing").Run(), exec.Command("false").Run())
}
