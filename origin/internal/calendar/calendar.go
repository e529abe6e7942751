// Package calendar cuts time into the hours, days and months of a time zone, whatever
// its clocks do: a day may have 23 or 25 hours, start at 01:00, or not happen at all.
package calendar

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a small container has no zone files
)

// Interval is the length of a period.
type Interval string

// The intervals.
const (
	Hour  Interval = "hour"
	Day   Interval = "day"
	Month Interval = "month"
)

// step divides every offset and every change of clocks in use today.
const step = 15 * time.Minute

// Zone returns the time zone with an IANA name. The error is worded for the caller of an API.
func Zone(name string) (*time.Location, error) {
	// A space is a + that was not escaped in a query, as in Etc/GMT+5.
	name = strings.ReplaceAll(name, " ", "+")
	// These two would mean the server's own zone.
	if name != "Local" && name != "localtime" {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%.64q is not a time zone; use an IANA name such as America/New_York or UTC", name)
}

// Parse reads an RFC 3339 time or a plain date in zone, and returns the span that it
// names: a whole day for a date, and a single instant for a time.
func Parse(text string, zone *time.Location) (start, end time.Time, err error) {
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		start, end = dayStart(date, zone), dayStart(date.AddDate(0, 0, 1), zone)
	} else if start, err = time.Parse(time.RFC3339, strings.Replace(text, " ", "+", 1)); err == nil {
		end = start
	} else {
		return start, end, errors.New("this is not a time; use a date such as 2030-01-31, or RFC 3339 such as 2030-01-31T12:00:00Z")
	}
	if year := start.In(zone).Year(); year < 1969 || year > 9998 {
		return start, end, errors.New("the time is out of range; use a year from 1970 to 9998")
	}
	return start, end, nil
}

// Starts returns when each period that overlaps [from, to) begins, or false if there
// are more than limit.
func (i Interval) Starts(from, to time.Time, zone *time.Location, limit int) ([]time.Time, bool) {
	if !from.Before(to) {
		return nil, true
	}
	var starts []time.Time
	for t := i.start(from.In(zone)); t.Before(to); t = i.next(t) {
		if len(starts) == limit {
			return nil, false
		}
		starts = append(starts, t)
	}
	return starts, true
}

// start returns the beginning of the period that holds t, in t's zone.
func (i Interval) start(t time.Time) time.Time {
	switch i {
	case Hour:
		for t = t.Truncate(step); !beginsHour(t); {
			t = t.Add(-step)
		}
		return t
	case Month:
		return dayStart(dateOf(t).AddDate(0, 0, 1-t.Day()), t.Location())
	default:
		return dayStart(dateOf(t), t.Location())
	}
}

// next returns the beginning of the period after the one that begins at t.
func (i Interval) next(t time.Time) time.Time {
	switch i {
	case Hour:
		for t = t.Add(step); !beginsHour(t); {
			t = t.Add(step)
		}
		return t
	case Month:
		return dayStart(dateOf(t).AddDate(0, 1, 1-t.Day()), t.Location())
	default:
		return dayStart(dateOf(t).AddDate(0, 0, 1), t.Location())
	}
}

// beginsHour is also true where clocks jump into the middle of an hour.
func beginsHour(t time.Time) bool {
	return t.Minute() < 15 || t.Add(-step).Hour() != t.Hour()
}

// dateOf returns the date on t's clock, as midnight in UTC, where every day is regular.
func dateOf(t time.Time) time.Time {
	year, month, day := t.Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

// dayStart returns the first instant at which zone's clocks show date or a later one.
// time.Date alone may land on either side of a midnight that is skipped or repeated.
func dayStart(date time.Time, zone *time.Location) time.Time {
	t := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone)
	for dateOf(t).Before(date) {
		t = t.Add(step)
	}
	for !dateOf(t.Add(-step)).Before(date) {
		t = t.Add(-step)
	}
	return t
}
