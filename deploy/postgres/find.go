package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const minMajor = 15

const howToInstall = "`make run` installs it, or use one of: apt install postgresql; dnf install postgresql-server; " +
	"apk add postgresql; pacman -S postgresql; brew install postgresql@17"

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// Installation is one set of PostgreSQL's server programs.
type Installation struct {
	BinDir string
	Major  int
}

// Find returns the installation with the given major version, or the newest if major is
// zero. It searches dirs, or the usual places if dirs is nil.
func Find(dirs []string, major int) (Installation, error) {
	if dirs == nil {
		dirs = usualDirs()
	}
	var newest Installation
	for _, dir := range dirs {
		found, ok := inspect(dir)
		if ok && found.Major == major {
			return found, nil
		}
		if ok && found.Major > newest.Major {
			newest = found
		}
	}
	switch {
	case major != 0:
		return Installation{}, fmt.Errorf("the database was made by PostgreSQL %[1]d, which is not installed; "+
			"install that version (such as with apt install postgresql-%[1]d) or put its bin folder on PATH. The data is untouched", major)
	case newest.Major == 0:
		return Installation{}, fmt.Errorf("PostgreSQL %d or newer is not installed; %s", minMajor, howToInstall)
	case newest.Major < minMajor:
		return Installation{}, fmt.Errorf("PostgreSQL %d in %s is too old; install version %d or newer from "+
			"https://www.postgresql.org/download/", newest.Major, newest.BinDir, minMajor)
	}
	return newest, nil
}

func usualDirs() []string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin",
		"/usr/pgsql-*/bin",
		"/usr/libexec/postgresql*",
		"/usr/local/pgsql/bin",
		"/opt/homebrew/opt/postgresql*/bin",
		"/usr/local/opt/postgresql*/bin",
		"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	} {
		matches, _ := filepath.Glob(pattern) // fails only for a malformed pattern
		dirs = append(dirs, matches...)
	}
	return dirs
}

func inspect(dir string) (Installation, bool) {
	if !filepath.IsAbs(dir) {
		return Installation{}, false
	}
	// A link on PATH may stand alone, so look for initdb beside its target.
	server, err := filepath.EvalSymlinks(filepath.Join(dir, "postgres"))
	if err != nil {
		return Installation{}, false
	}
	dir = filepath.Dir(server)
	if _, err := exec.LookPath(filepath.Join(dir, "initdb")); err != nil {
		return Installation{}, false
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, server, "--version")
	cmd.Env = childEnvironment()
	out, err := cmd.Output()
	match := versionPattern.FindSubmatch(out)
	if err != nil || match == nil {
		return Installation{}, false
	}
	major, err := strconv.Atoi(string(match[1]))
	return Installation{BinDir: dir, Major: major}, err == nil
}

// clusterVersion returns the major version that made dataDir, or zero if it does not exist.
func clusterVersion(dataDir string) (int, error) {
	if _, err := os.Lstat(dataDir); errors.Is(err, os.ErrNotExist) {
		return 0, nil
	}
	text, err := os.ReadFile(filepath.Join(dataDir, "PG_VERSION"))
	if errors.Is(err, os.ErrPermission) {
		return 0, fmt.Errorf("the database belongs to another user; start Waypost as the user who made it: %w", err)
	}
	if err != nil {
		return 0, fmt.Errorf("the database is damaged; restore it from a backup, or move %s away to start empty: %w", dataDir, err)
	}
	major, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || major < minMajor {
		return 0, fmt.Errorf("PG_VERSION in %s holds %.20q, not a version from %d up", dataDir, text, minMajor)
	}
	return major, nil
}
