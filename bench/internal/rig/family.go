package rig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// identity names a process for good, which its id alone does not: ids are reused.
type identity struct {
	pid     int
	started uint64
}

func (id identity) alive() bool {
	stat, err := statOf(id.pid)
	return err == nil && stat.Starttime == id.started && stat.State != "Z"
}

func statOf(pid int) (procfs.ProcStat, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return proc.Stat()
}

// descendants skips the processes that exit while it looks.
func descendants(root int) []identity {
	procs, _ := procfs.AllProcs()
	children := map[int][]identity{}
	for _, proc := range procs {
		if stat, err := proc.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], identity{stat.PID, stat.Starttime})
		}
	}
	found := children[root]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

func (p *Process) noteOffspring() {
	if !p.Running() {
		return
	}
	for _, id := range descendants(p.PID()) {
		if !slices.Contains(p.offspring, id) {
			p.offspring = append(p.offspring, id)
		}
	}
}

// Offspring returns the living descendants of this and earlier runs, orphans included.
func (p *Process) Offspring() []int {
	p.noteOffspring()
	var pids []int
	for _, id := range p.offspring {
		if id.alive() {
			pids = append(pids, id.pid)
		}
	}
	return pids
}

// endSurvivors tries SIGQUIT first, on which PostgreSQL still frees its shared memory.
func (p *Process) endSurvivors() error {
	var err error
	for _, sig := range []syscall.Signal{syscall.SIGQUIT, syscall.SIGKILL} {
		p.signalOffspring(sig)
		err = Await(context.Background(), 10*time.Second, func() error {
			if pids := p.Offspring(); len(pids) > 0 {
				return fmt.Errorf("%s left processes %v", p.name, pids)
			}
			return nil
		})
		if err == nil {
			break
		}
	}
	return err
}

// Usage is what a process, without its children, has taken of the machine.
type Usage struct {
	// CPU is user and system time over all threads, in steps of 10 ms.
	CPU time.Duration
	// AnonymousBytes is resident memory that no file backs.
	AnonymousBytes uint64
}

// UsageOf reads the usage of a running process.
func UsageOf(pid int) (Usage, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return Usage{}, fmt.Errorf("read usage: %w", err)
	}
	stat, statErr := proc.Stat()
	status, statusErr := proc.NewStatus()
	if err := errors.Join(statErr, statusErr); err != nil {
		return Usage{}, fmt.Errorf("read usage: %w", err)
	}
	return Usage{CPU: time.Duration(stat.CPUTime() * float64(time.Second)), AnonymousBytes: status.RssAnon}, nil
}
