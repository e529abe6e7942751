package replica

import (
	"errors"
	"slices"

	"waypost/shared/feed"
	"waypost/shared/link"
)

// Each calls visit with every durable row and its domain's host, until visit fails.
func (r *Replica) Each(visit func(host string, row *feed.Row) error) (err error) {
	var row feed.Row
	for from := []byte{linkPrefix}; from != nil && err == nil; {
		from, err = r.scanWindow(from, func(_, value []byte) error {
			if err := decodeEntry(string(value), &row); err != nil {
				return err
			}
			return visit(r.Domains().byID[row.Domain].Host, &row)
		})
	}
	return err
}

// Some calls visit with up to a window of rows, as they stood at some time during the
// call. It starts at from, which is nil at first, and returns the next, or nil at the end.
func (r *Replica) Some(from []byte, visit func(key link.Key, encoded string)) (next []byte, err error) {
	if err := r.store.Sync(); err != nil { // a scan sees only what is durable
		return nil, err
	}
	var row feed.Row
	return r.scanWindow(from, func(_, value []byte) error {
		encoded := string(value[min(stampSize, len(value)):])
		if err := row.Decode(encoded); err != nil {
			return err
		}
		visit(row.Key, encoded)
		return nil
	})
}

func (r *Replica) scanWindow(from []byte, visit func(key, value []byte) error) (next []byte, err error) {
	if from == nil {
		from = []byte{linkPrefix}
	}
	var (
		seen     int
		visitErr error
	)
	err = r.store.Scan(from, []byte{linkPrefix + 1}, func(key, value []byte) bool {
		if seen++; seen > window {
			next = slices.Clone(key)
			return false
		}
		visitErr = visit(key, value)
		return visitErr == nil
	})
	return next, errors.Join(err, visitErr)
}
