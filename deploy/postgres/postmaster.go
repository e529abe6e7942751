package postgres

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	pidName      = "postmaster.pid"
	pollInterval = 10 * time.Millisecond
	// fastShutdown rolls back open transactions, writes a checkpoint and exits.
	fastShutdown = syscall.SIGINT
)

// runPostmaster runs the server once, until it exits or ctx ends.
func (s *Server) runPostmaster(ctx context.Context) error {
	if err := s.clearLeftovers(ctx); err != nil {
		return err
	}
	s.output.forgetTail()
	postmaster, err := start(s.command("postgres", fastShutdown, s.arguments()...))
	if err != nil {
		return err
	}
	defer s.ready.Store(false)
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		select {
		case <-poll.C:
			if s.accepting(postmaster.process.Pid) {
				s.output.forgetTail() // how it started will not explain how it ends
				s.ready.Store(true)
				poll.Stop()
			}
		case <-postmaster.exited:
			return fmt.Errorf("postgres: %s: %s", postmaster.state, s.output.tail())
		case <-ctx.Done():
			postmaster.stop(fastShutdown)
			return ctx.Err()
		}
	}
}

// arguments holds the settings that Waypost's promises rest on, since the command line
// overrides postgresql.conf.
func (s *Server) arguments() []string {
	dir := childPath(s.dir)
	args := []string{"-D", filepath.Join(dir, dataName)}
	for _, setting := range append([]string{
		"listen_addresses=",
		"port=" + port,
		`unix_socket_directories="` + strings.ReplaceAll(dir, `"`, `""`) + `"`,
		"unix_socket_permissions=0700",
		"fsync=on",
		"synchronous_commit=on",
		"full_page_writes=on",
		"logging_collector=off",
		"log_destination=stderr",
	}, s.settings...) {
		args = append(args, "-c", setting)
	}
	return args
}

// accepting reads the status that the postmaster keeps on line 8 of its pid file.
func (s *Server) accepting(pid int) bool {
	text, err := os.ReadFile(filepath.Join(s.DataDir(), pidName))
	lines := strings.Split(string(text), "\n")
	return err == nil && len(lines) >= 8 && lines[0] == strconv.Itoa(pid) && strings.TrimSpace(lines[7]) == "ready"
}
