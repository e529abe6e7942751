package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"

	"github.com/prometheus/procfs"
)

// cores are CPU numbers as taskset takes them.
type cores struct{ server, load string }

// chooseCores takes the two lowest numbers allowed. Linux usually numbers the second
// threads of all cores after the first, so these seldom share one.
func chooseCores() (cores, error) {
	self, err := procfs.Self()
	if err != nil {
		return cores{}, fmt.Errorf("list CPUs: %w", err)
	}
	status, err := self.NewStatus()
	if err != nil {
		return cores{}, fmt.Errorf("list CPUs: %w", err)
	}
	allowed := status.CpusAllowedList
	if len(allowed) < 2 {
		return cores{}, fmt.Errorf("the server and the load each need a CPU, and there is only %d", len(allowed))
	}
	return cores{server: strconv.FormatUint(allowed[1], 10), load: strconv.FormatUint(allowed[0], 10)}, nil
}

func pinSelf(cpu string) error {
	if out, err := exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", cpu, strconv.Itoa(os.Getpid())).CombinedOutput(); err != nil {
		return fmt.Errorf("pin the load to CPU %s: %w: %s", cpu, err, out)
	}
	runtime.GOMAXPROCS(1)
	return nil
}
