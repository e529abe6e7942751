package rig

import (
	"context"
	"errors"
	"syscall"
)

// Freeze stops the process and its descendants where they are. Their sockets stay open.
func (p *Process) Freeze() error {
	p.frozen = true
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	// Until it has stopped it may fork again.
	err := p.Await(context.Background(), stopPatience, func() error {
		stat, err := statOf(p.PID())
		if err == nil && stat.State != "T" {
			return errors.New("not stopped")
		}
		return err
	})
	p.signalOffspring(syscall.SIGSTOP)
	return err
}

// Thaw undoes Freeze.
func (p *Process) Thaw() error {
	p.frozen = false
	p.signalOffspring(syscall.SIGCONT)
	return p.Signal(syscall.SIGCONT)
}

// Crash kills the process and its descendants at one instant, as the loss of a host would.
func (p *Process) Crash() error {
	if err := p.Freeze(); err != nil {
		return err
	}
	p.frozen = false
	p.signalOffspring(syscall.SIGKILL)
	return errors.Join(p.Kill(), p.endSurvivors())
}

func (p *Process) signalOffspring(sig syscall.Signal) {
	for _, pid := range p.Offspring() {
		_ = syscall.Kill(pid, sig) // It may have just exited.
	}
}
