package mirror

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"waypost/edge/internal/disk"
	"waypost/edge/internal/replica"
	"waypost/shared/feed"
)

// Inspect calls visit with every row of the numbered replica in dir, and changes nothing.
// Number 0 picks the replica last set aside or, if there is none, the one in use.
func Inspect(dir string, number int, log *slog.Logger, visit func(host string, row *feed.Row) error) (err error) {
	numbers, _, err := generations(dir)
	if err != nil || len(numbers) == 0 {
		return fmt.Errorf("%s holds no replica; --data must name an edge's data folder", dir)
	}
	inUse := numbers[len(numbers)-1]
	if number == 0 {
		number = numbers[max(len(numbers)-2, 0)]
	} else if !slices.Contains(numbers, number) {
		return fmt.Errorf("there is no replica %d; this edge has %v", number, numbers)
	}
	store, err := disk.Inspect(folder(dir, number), log)
	if disk.IsLocked(err) {
		return fmt.Errorf("replica %d is in use; stop the edge to read it", number)
	} else if err != nil {
		return fmt.Errorf("open replica %d: %w", number, err)
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	r, err := replica.Load(store, nil)
	if err != nil {
		return err
	}
	log.Info("reading a replica", "replica", number, "set_aside", number != inUse, "replicas", numbers,
		"links", r.Status().Links, "complete", r.Status().Complete())
	return r.Each(visit)
}
