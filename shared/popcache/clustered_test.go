package popcache

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	const common = "save \"\"\nrequirepass secret\nmasterauth secret\nrepl-diskless-sync-delay 0\n"
	master := startMember(t, common)
	standby := startMember(t, common+"replicaof 127.0.0.1 "+master.port+"\n")
	standbyAdmin := admin(t, "redis://:secret@"+standby.addr())
	// A sentinel asks the master for its replicas when it starts, and then only every ten seconds.
	eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, standbyAdmin.Info(t.Context(), "replication").Val(), "master_link_status:up")
	})
	watch := "sentinel monitor pop 127.0.0.1 " + master.port + " 1\nsentinel auth-pass pop secret\n" +
		"sentinel down-after-milliseconds pop 1000\nsentinel failover-timeout pop 3000\n"
	sentinel, lost := startMember(t, watch, "--sentinel"), startMember(t, "", "--sentinel")
	lost.kill()

	c, _ := start(t, "redis://"+lost.addr()+"?master_name=pop&password=secret&addr="+sentinel.addr())
	keys := awaitRoundTrip(t, c, 20, 1)
	eventually(t, func(c *assert.CollectT) {
		assert.EqualValues(c, 20, standbyAdmin.DBSize(t.Context()).Val())
		assert.Contains(c, sentinel.Info(t.Context(), "sentinel").Val(), "slaves=1")
	})

	master.kill()
	eventually(t, func(t2 *assert.CollectT) { assert.Len(t2, c.Get(t.Context(), epoch, keys), 20) })
	awaitRoundTrip(t, c, 20, 2)
}

func TestSentinelsAndServersMayShareThePasswordInTheURL(t *testing.T) {
	t.Parallel()
	master := startMember(t, "save \"\"\nrequirepass secret\n")
	sentinel := startMember(t, "requirepass secret\nsentinel monitor pop 127.0.0.1 "+master.port+" 1\nsentinel auth-pass pop secret\n", "--sentinel")
	c, _ := start(t, "redis://:secret@"+sentinel.addr()+"?master_name=pop")
	awaitRoundTrip(t, c, 5, 1)
}

func TestClusterSpreadsLinksAndOutlivesAShard(t *testing.T) {
	t.Parallel()
	const shards, slots, links = 3, 16384, 60
	var nodes []member
	for i := range shards {
		node := startMember(t, "save \"\"\ncluster-enabled yes\ncluster-require-full-coverage no\n")
		nodes = append(nodes, node)
		require.NoError(t, node.ClusterAddSlotsRange(t.Context(), i*slots/shards, (i+1)*slots/shards-1).Err())
		for _, earlier := range nodes[:i] {
			require.NoError(t, node.ClusterMeet(t.Context(), "127.0.0.1", earlier.port).Err())
		}
	}
	eventually(t, func(c *assert.CollectT) {
		for _, node := range nodes {
			info := node.ClusterInfo(t.Context()).Val()
			assert.Contains(c, info, "cluster_state:ok")
			assert.Contains(c, info, "cluster_slots_ok:16384")
		}
	})

	c, _ := start(t, "redis+cluster://"+nodes[0].addr()+"?addr="+nodes[1].addr())
	keys := awaitRoundTrip(t, c, links, 1)
	for _, node := range nodes {
		require.Positive(t, node.DBSize(t.Context()).Val())
	}

	left := links - int(nodes[0].DBSize(t.Context()).Val())
	nodes[0].kill()
	eventually(t, func(t2 *assert.CollectT) { assert.Len(t2, c.Get(t.Context(), epoch, keys), left) })
	missing, _ := c.Missing(t.Context(), epoch, keys)
	assert.Empty(t, missing, "what a lost shard held is not worth fetching")
}
