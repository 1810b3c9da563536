package intake

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// dateAttributes are those from which Datadog takes a log's time, the first that is there.
var dateAttributes = []string{"@timestamp", "timestamp", "_timestamp", "Timestamp", "eventTime", "date", "published_date", "syslog.timestamp"}

var (
	iso8601 = regexp.MustCompile(`^(\d{4})-?(?:(\d\d)-?(\d\d)|(\d{3})|W(\d\d)-?(\d))T(\d\d)(?::?(\d\d))?(?::?(\d\d))?(?:[.,](\d+))?(?:Z|([+-])(\d\d):?(\d\d)?)?$`)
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
	// A message of JSON is parsed, and may bring a time of its own.
	var message string
	var inner map[string]json.RawMessage
	if json.Unmarshal(members["message"], &message) == nil && json.Unmarshal([]byte(message), &inner) == nil {
		for name, value := range inner {
			if members[name] == nil {
				members[name] = value
			}
		}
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
		at = fromISO8601(parts)
	} else if rfc3164.MatchString(text) {
		at, _ = time.Parse("2006 "+time.Stamp, now.UTC().Format("2006 ")+text)
		at = at.AddDate(int(now.Sub(at)/(300*24*time.Hour)), 0, 0)
	}
	return at, !at.Before(now.Add(-18*time.Hour)) && !at.After(now.Add(2*time.Hour))
}

// fromISO8601 takes the groups of iso8601. It leaves out a fraction that is not of a second.
func fromISO8601(parts []string) time.Time {
	n := make([]int, len(parts))
	for i, part := range parts {
		n[i], _ = strconv.Atoi(part)
	}
	day := time.Date(n[1], time.Month(max(n[2], 1)), n[3]+n[4], 0, 0, 0, 0, time.UTC)
	if parts[5] != "" {
		day = time.Date(n[1], time.January, 4, 0, 0, 0, 0, time.UTC)
		for day.Weekday() != time.Monday {
			day = day.AddDate(0, 0, -1)
		}
		day = day.AddDate(0, 0, 7*(n[5]-1)+n[6]-1)
	}
	clock, _ := time.ParseDuration(fmt.Sprintf("%dh%dm%d.%s0s", n[7], n[8], n[9], parts[10]))
	zone, _ := time.ParseDuration(fmt.Sprintf("%s%dh%dm", parts[11], n[12], n[13]))
	return day.Add(clock - zone)
}
