package natsd

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// logger passes the server's messages to slog, the routine ones at debug level.
type logger struct {
	log *slog.Logger
	// fatal receives the first reason that the server gives up for.
	fatal chan error
	// refusals paces the news of clients that were turned away: a revoked node tries again
	// several times a second, and anyone can knock at an open port.
	refusals *rate.Limiter
}

func newLogger(log *slog.Logger) *logger {
	return &logger{log: log, fatal: make(chan error, 1), refusals: rate.NewLimiter(rate.Every(time.Minute), 10)}
}

func isRefusal(message string) bool {
	message = strings.ToLower(message)
	return strings.Contains(message, "authentication") || strings.Contains(message, "callout") ||
		strings.Contains(message, "tls handshake")
}

func (l *logger) Tracef(format string, v ...any)  { l.write(slog.LevelDebug, format, v) }
func (l *logger) Debugf(format string, v ...any)  { l.write(slog.LevelDebug, format, v) }
func (l *logger) Noticef(format string, v ...any) { l.write(slog.LevelDebug, format, v) }
func (l *logger) Warnf(format string, v ...any)   { l.write(slog.LevelWarn, format, v) }
func (l *logger) Errorf(format string, v ...any)  { l.write(slog.LevelError, format, v) }

func (l *logger) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}

func (l *logger) write(level slog.Level, format string, v []any) {
	message := fmt.Sprintf(format, v...)
	// The password exists only in this process's memory, so hashing it would gain nothing.
	if strings.HasPrefix(message, "Plaintext passwords detected") {
		level = slog.LevelDebug
	}
	if level > slog.LevelDebug && isRefusal(message) && !l.refusals.Allow() {
		level = slog.LevelDebug
	}
	l.log.Log(context.Background(), level, message)
}
