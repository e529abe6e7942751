package replica

import (
	"errors"

	"waypost/shared/feed"
)

// Each calls visit with every durable row and its domain's host, until visit fails.
func (r *Replica) Each(visit func(host string, row *feed.Row) error) error {
	var (
		row      feed.Row
		visitErr error
		domains  = r.Domains()
	)
	err := r.store.Scan([]byte{linkPrefix}, []byte{linkPrefix + 1}, func(_, value []byte) bool {
		if visitErr = decodeEntry(string(value), &row); visitErr == nil {
			visitErr = visit(domains.byID[row.Domain].Host, &row)
		}
		return visitErr == nil
	})
	return errors.Join(err, visitErr)
}
