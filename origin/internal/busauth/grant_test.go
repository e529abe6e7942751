package busauth

import (
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/shared/node"
)

func TestAGrantRunsOutOnlyWhereItCannotBeEnded(t *testing.T) {
	issuer, err := nkeys.CreateAccount()
	require.NoError(t, err)
	user, err := nkeys.CreateUser()
	require.NoError(t, err)
	userKey, err := user.PublicKey()
	require.NoError(t, err)
	expiry := func(expires bool) int64 {
		grant, err := (&service{issuer: issuer, account: "A", expires: expires}).grant(userKey, 1, node.Edge)
		require.NoError(t, err)
		claims, err := jwt.DecodeUserClaims(grant)
		require.NoError(t, err)
		return claims.Expires
	}
	assert.Zero(t, expiry(false))
	earliest := time.Now().Unix() + 45
	assert.WithinRange(t, time.Unix(expiry(true), 0), time.Unix(earliest, 0), time.Now().Add(61*time.Second))
}
