package deploy_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func within(pkg, tree string) bool { return pkg == tree || strings.HasPrefix(pkg, tree+"/") }

func topFolder(pkg string) string {
	top, _, _ := strings.Cut(strings.TrimPrefix(pkg, "waypost/"), "/")
	return top
}

// mayImport is the rule: deploy, bench -> edge | origin | replicator -> shared, and only
// the origin's store speaks to PostgreSQL.
func mayImport(from, to string, inTest bool) bool {
	outermost := within(from, "waypost/deploy") || within(from, "waypost/bench")
	switch {
	case within(to, "github.com/jackc/pgx"):
		return inTest || outermost || within(from, "waypost/origin/internal/store")
	case to == "waypost/deploy/testenv":
		return inTest
	case !within(to, "waypost"):
		return true
	}
	return outermost || within(to, "waypost/shared") || topFolder(from) == topFolder(to)
}

func TestTheRuleItself(t *testing.T) {
	const pgx = "github.com/jackc/pgx/v5/pgxpool"
	for _, c := range []struct {
		from, to     string
		inTest, want bool
	}{
		{"waypost/edge/internal/cache", "waypost/shared/link", false, true},
		{"waypost/deploy/cmd/waypost", "waypost/origin", false, true},
		{"waypost/edge", "waypost/origin", true, false},
		{"waypost/shared/link", "waypost/edge", false, false},
		{"waypost/origin", "waypost/deploy/testenv", true, true},
		{"waypost/origin", "waypost/deploy/testenv", false, false},
		{"waypost/origin", "waypost/deploy/natsd", true, false},
		{"waypost/origin/internal/store/queries", pgx, false, true},
		{"waypost/origin/internal/api", pgx, false, false},
	} {
		assert.Equal(t, c.want, mayImport(c.from, c.to, c.inTest), "%+v", c)
	}
}

func TestImportsRunOneWay(t *testing.T) {
	for _, system := range []string{"linux", "darwin"} {
		list := exec.Command("go", "list", "-e", "-json=ImportPath,Imports,TestImports,XTestImports", "./...")
		list.Dir, list.Env, list.Stderr = "..", append(os.Environ(), "GOOS="+system), t.Output()
		out, err := list.Output()
		require.NoError(t, err)
		require.Contains(t, string(out), `"waypost/shared/link"`)
		for packages := json.NewDecoder(bytes.NewReader(out)); packages.More(); {
			var pkg struct {
				ImportPath                         string
				Imports, TestImports, XTestImports []string
			}
			require.NoError(t, packages.Decode(&pkg))
			for _, to := range pkg.Imports {
				assert.True(t, mayImport(pkg.ImportPath, to, false), "%s must not import %s", pkg.ImportPath, to)
			}
			for _, to := range slices.Concat(pkg.TestImports, pkg.XTestImports) {
				assert.True(t, mayImport(pkg.ImportPath, to, true), "the tests of %s must not import %s", pkg.ImportPath, to)
			}
		}
	}
}

func TestTopLevelEntries(t *testing.T) {
	allowed := []string{
		"bench", "deploy", "docs", "edge", "origin", "replicator", "shared",
		"CHANGELOG.md", "Makefile", "README.md", "go.mod", "go.sum",
	}
	for _, name := range topLevelEntries(t) {
		if !strings.HasPrefix(name, ".") {
			assert.Contains(t, allowed, name)
		}
	}
}

// topLevelEntries asks git where it can, so that a stray data folder or log fails nothing.
func topLevelEntries(t *testing.T) []string {
	var names []string
	if out, err := exec.Command("git", "-C", "..", "ls-files", "-z").Output(); err == nil && len(out) > 0 {
		for path := range strings.SplitSeq(strings.TrimSuffix(string(out), "\x00"), "\x00") {
			names = append(names, topFolder(path))
		}
		return slices.Compact(names)
	}
	entries, err := os.ReadDir("..")
	require.NoError(t, err)
	for _, entry := range entries {
		if name := entry.Name(); name != "bin" && name != "dist" {
			names = append(names, name)
		}
	}
	return names
}
