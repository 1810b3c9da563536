package intake

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// dateAttributes are those from which Datadog takes a log's time, the first that is there.
var dateAttributes = []string{"@timestamp", "timestamp", "_timestamp", "Timestamp", "eventTime", "date", "published_date", "syslog.timestamp"}

var (
	iso8601 = regexp.MustCompile(`^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:[.,](\d+))?(?:Z|([+-]\d\d):?(\d\d)?)?$`)
	rfc3164 = regexp.MustCompile(`^[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(\.\d+)?$`)
)

// TimeOf returns the time that Datadog gives an entry which arrives now, and
// whether it keeps the entry. It answers 202 either way.
func TimeOf(entry []byte, now time.Time) (at time.Time, kept bool) {
	var members, syslog map[string]json.RawMessage
	if json.Unmarshal(entry, &members) != nil {
		return at, false
	}
	if json.Unmarshal(members["syslog"], &syslog) == nil && members["syslog.timestamp"] == nil {
		members["syslog.timestamp"] = syslog["timestamp"]
	}
	first := slices.IndexFunc(dateAttributes, func(name string) bool { return members[name] != nil })
	if first < 0 {
		return now, true
	}
	return judgeTime(members[dateAttributes[first]], now)
}

func judgeTime(value []byte, now time.Time) (at time.Time, kept bool) {
	var text string
	if millis, err := strconv.ParseFloat(string(value), 64); err == nil {
		at = time.UnixMilli(int64(millis))
	} else if json.Unmarshal(value, &text) != nil {
		return at, false
	} else if parts := iso8601.FindStringSubmatch(text); parts != nil {
		zone := (parts[3] + "+00")[:3] + ":" + (parts[4] + "00")[:2]
		at, _ = time.Parse(time.RFC3339, parts[1]+"."+parts[2]+"0"+zone)
	} else if rfc3164.MatchString(text) {
		at, _ = time.Parse("2006 "+time.Stamp, now.UTC().Format("2006 ")+text)
		at = at.AddDate(int(now.Sub(at)/(300*24*time.Hour)), 0, 0)
	}
	return at, !at.Before(now.Add(-18*time.Hour)) && !at.After(now.Add(2*time.Hour))
}
