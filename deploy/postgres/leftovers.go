package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// quitTimeout is how long leftovers have to exit before they are killed.
const quitTimeout = 3 * time.Second

// clearLeftovers ends what a crash left of the cluster's last run. The pid file is no
// guide, as its number may now be a zombie's or a stranger's, and PostgreSQL would take
// either for a running server. A process counts only if it is a postgres whose working
// folder is this cluster's.
func (s *Server) clearLeftovers(ctx context.Context) error {
	began := time.Now()
	for first := true; ; first = false {
		leftovers, err := clusterProcesses(s.DataDir(), s.owner)
		if err != nil {
			s.log.Warn("cannot look for leftover PostgreSQL processes; its own lock files decide", "error", err)
			return nil
		}
		if len(leftovers) == 0 {
			break
		}
		if first {
			s.log.Warn("stopping PostgreSQL processes left by an earlier run", "count", len(leftovers))
		}
		// Both are crashes to PostgreSQL, which replays its log afterwards.
		sig := syscall.SIGQUIT
		if time.Since(began) > quitTimeout {
			sig = syscall.SIGKILL
		}
		for _, p := range leftovers {
			_ = p.Signal(sig) // the next round sees whether it worked
			_ = p.Release()
		}
		if time.Since(began) > stopTimeout {
			return fmt.Errorf("%d PostgreSQL processes from an earlier run will not stop", len(leftovers))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * pollInterval):
		}
	}
	for _, lock := range []string{filepath.Join(s.DataDir(), pidName), filepath.Join(s.dir, socketName+".lock")} {
		if err := os.Remove(lock); err != nil && !errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("remove a stale lock: %w", err)
		}
	}
	return nil
}
