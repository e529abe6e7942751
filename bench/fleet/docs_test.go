package fleet_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryRowOfTheFailureTableNamesATestThatExists(t *testing.T) {
	page, err := os.ReadFile("../../docs/failures.md")
	require.NoError(t, err)

	// A test is cited as its package's folder, a space and its name, perhaps with a subtest.
	citation := regexp.MustCompile("`([a-z0-9/]+) (Test\\w+)[\\w/]*`")
	rows := 0
	for line := range strings.Lines(string(page)) {
		if !strings.HasPrefix(line, "| ") || strings.HasSuffix(line, "| Test |\n") {
			continue
		}
		rows++
		cited := citation.FindAllStringSubmatch(line, -1)
		assert.NotEmpty(t, cited, "no test backs: %s", line)
		for _, c := range cited {
			assert.True(t, strings.Contains(contents(t, "../../"+c[1]), "\nfunc "+c[2]+"("), "there is no %s", c[0])
		}
	}
	assert.Positive(t, rows)
}
