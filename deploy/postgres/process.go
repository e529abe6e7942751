package postgres

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// stopTimeout is how long a child has to stop by itself, final checkpoint included.
const stopTimeout = 30 * time.Second

// command prepares one of PostgreSQL's programs. Where the system allows, it is sent
// onOrphaned when Waypost dies.
func (s *Server) command(program string, onOrphaned syscall.Signal, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.install.BinDir, program), args...)
	cmd.Dir = "/" // its user may be unable to enter ours
	cmd.Env = childEnvironment()
	cmd.ExtraFiles = []*os.File{s.handle}
	cmd.Stdout, cmd.Stderr = s.output, s.output
	// Backends that outlive a killed postmaster hold its output open.
	cmd.WaitDelay = 200 * time.Millisecond
	// Its own process group keeps Ctrl-C from stopping it before the origin has drained.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: s.owner.credential()}
	signalWhenOrphaned(cmd.SysProcAttr, onOrphaned)
	return cmd
}

// childEnvironment leaves out PG* variables and Waypost's own secrets.
func childEnvironment() []string {
	env := []string{"LC_ALL=C", "TZ=UTC"}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

type child struct {
	process *os.Process
	exited  chan struct{}
	state   *os.ProcessState // set before exited closes
}

func start(cmd *exec.Cmd) (*child, error) {
	c := &child{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the forking thread ends, not the
		// process, so this goroutine keeps its thread for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the state tells how it ended
			c.state = cmd.ProcessState
			close(c.exited)
		}
	}()
	err := <-started
	if as := cmd.SysProcAttr.Credential; as != nil && errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("run PostgreSQL as user %d, who must be able to reach its programs: %w", as.Uid, err)
	}
	if err != nil {
		return nil, fmt.Errorf("run PostgreSQL: %w", err)
	}
	c.process = cmd.Process
	return c, nil
}

// stop signals the child and waits for it, killing it if it takes too long.
func (c *child) stop(sig syscall.Signal) {
	_ = c.process.Signal(sig) // fails only if it has exited
	select {
	case <-c.exited:
	case <-time.After(stopTimeout):
		_ = c.process.Kill()
		<-c.exited
	}
}
