package calendar

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStarts(t *testing.T) {
	for name, c := range map[string]struct {
		zone     string
		interval Interval
		from, to string
		want     string
	}{
		"a date as the end is included": {"UTC", Day, "2024-01-10", "2024-01-11",
			"2024-01-10T00:00:00Z 2024-01-11T00:00:00Z"},
		"a time as the end is not": {"UTC", Day, "2024-01-10T09:00:00Z", "2024-01-11T00:00:00Z",
			"2024-01-10T00:00:00Z"},
		"an empty range": {"UTC", Day, "2024-01-10T09:00:00Z", "2024-01-10T09:00:00Z", ""},
		"the day is the zone's": {"America/New_York", Day, "2024-01-11T02:00:00Z", "2024-01-11T03:00:00Z",
			"2024-01-10T00:00:00-05:00"},
		"a day of 23 hours": {"America/New_York", Day, "2024-03-10", "2024-03-11",
			"2024-03-10T00:00:00-05:00 2024-03-11T00:00:00-04:00"},
		"a skipped midnight": {"America/Sao_Paulo", Day, "2018-11-03", "2018-11-05",
			"2018-11-03T00:00:00-03:00 2018-11-04T01:00:00-02:00 2018-11-05T00:00:00-02:00"},
		"a repeated midnight": {"America/Havana", Day, "2024-11-03", "2024-11-04",
			"2024-11-03T00:00:00-04:00 2024-11-04T00:00:00-05:00"},
		"a skipped day": {"Pacific/Apia", Day, "2011-12-29", "2011-12-31",
			"2011-12-29T00:00:00-10:00 2011-12-31T00:00:00+14:00"},
		"a repeated hour": {"America/New_York", Hour, "2024-11-03T05:10:00Z", "2024-11-03T07:10:00Z",
			"2024-11-03T01:00:00-04:00 2024-11-03T01:00:00-05:00 2024-11-03T02:00:00-05:00"},
		"an offset of 45 minutes": {"Asia/Kathmandu", Hour, "2024-01-01T00:00:00Z", "2024-01-01T01:00:00Z",
			"2024-01-01T05:00:00+05:45 2024-01-01T06:00:00+05:45"},
		"a jump of half an hour": {"Australia/Lord_Howe", Hour, "2024-10-06T01:00:00+10:30", "2024-10-06T03:01:00+11:00",
			"2024-10-06T01:00:00+10:30 2024-10-06T02:30:00+11:00 2024-10-06T03:00:00+11:00"},
		"months from the 31st": {"Europe/Berlin", Month, "2024-01-31", "2024-04-01",
			"2024-01-01T00:00:00+01:00 2024-02-01T00:00:00+01:00 2024-03-01T00:00:00+01:00 2024-04-01T00:00:00+02:00"},
		"plus signs that became spaces": {"Etc/GMT 5", Hour, "2024-01-01T12:00:00 03:00", "2024-01-01T13:00:00 03:00",
			"2024-01-01T04:00:00-05:00"},
	} {
		t.Run(name, func(t *testing.T) {
			zone, err := Zone(c.zone)
			require.NoError(t, err)
			from, _, err := Parse(c.from, zone)
			require.NoError(t, err)
			_, to, err := Parse(c.to, zone)
			require.NoError(t, err)
			starts, ok := c.interval.Starts(from, to, zone, 4)
			require.True(t, ok)
			var got []string
			for _, start := range starts {
				got = append(got, start.Format(time.RFC3339))
			}
			assert.Equal(t, c.want, strings.Join(got, " "))
		})
	}
}

func TestStartsStopsAtTheLimit(t *testing.T) {
	_, ok := Hour.Starts(time.Unix(0, 0), time.Unix(0, 0).AddDate(8000, 0, 0), time.UTC, 100)
	assert.False(t, ok)
}

func TestBadZonesAndTimes(t *testing.T) {
	for _, name := range []string{"Local", "localtime", "Mars/Olympus", "America", "../UTC", "+03:00", "a\x00"} {
		_, err := Zone(name)
		assert.ErrorContains(t, err, "IANA name", name)
	}
	for _, text := range []string{"yesterday", "2024-02-30", "2024-01-01T12:00:00", "1700000000", "0000-01-01", "9999-12-31"} {
		_, _, err := Parse(text, time.UTC)
		assert.Error(t, err, text)
	}
}
