package postgres

import (
	"errors"
	"os"
	"strings"
	"sync"
)

const (
	maxLogBytes  = 4 << 20
	maxTailBytes = 600
)

// boundedLog keeps PostgreSQL's output in two files of about maxLogBytes each, and its
// last lines in memory for error messages.
type boundedLog struct {
	dir *os.Root

	mu     sync.Mutex
	file   *os.File // nil after a failed rotation
	size   int64
	recent []byte
}

func openLog(dir string) (*boundedLog, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	l := &boundedLog{dir: root}
	if err := l.open(); err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return l, nil
}

func (l *boundedLog) open() error {
	file, err := l.dir.OpenFile(logName, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	l.file, l.size = file, info.Size()
	return nil
}

// Write never fails: a log that cannot be written must not hold up the database.
func (l *boundedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent = append(l.recent, p...)
	l.recent = l.recent[max(0, len(l.recent)-maxTailBytes):]
	if l.file != nil && l.size+int64(len(p)) > maxLogBytes {
		_ = l.file.Close()
		l.file = nil
		_ = l.dir.Rename(logName, logName+".1")
	}
	if l.file != nil || l.open() == nil {
		n, _ := l.file.Write(p)
		l.size += int64(n)
	}
	return len(p), nil
}

func (l *boundedLog) tail() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(strings.Fields(string(l.recent)), " ")
}

func (l *boundedLog) forgetTail() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent = nil
}

func (l *boundedLog) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	if l.file != nil {
		err = l.file.Close()
	}
	return errors.Join(err, l.dir.Close())
}
