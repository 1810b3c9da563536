package entry

import "time"

// A cursor reads a time. The time package has no layout for most forms of ISO 8601, and allocates when it fails.
type cursor struct {
	text   []byte
	failed bool
}

// take steps over one of some bytes, and reports whether one was there.
func (c *cursor) take(members string) bool {
	for i := range len(members) {
		if len(c.text) > 0 && c.text[0] == members[i] {
			c.text = c.text[1:]
			return true
		}
	}
	return false
}

func (c *cursor) digitsAhead() (count int) {
	for count < len(c.text) && c.text[count]-'0' <= 9 {
		count++
	}
	return count
}

func (c *cursor) number(digits, minValue, maxValue int) (n int) {
	if len(c.text) < digits {
		c.failed = true
		return 0
	}
	for _, digit := range c.text[:digits] {
		c.failed = c.failed || digit-'0' > 9
		n = 10*n + int(digit-'0')
	}
	c.text = c.text[digits:]
	c.failed = c.failed || n < minValue || n > maxValue
	return n
}

// parseISO8601 reads a date with a time, in any of the standard's forms. One with no zone counts as UTC.
func parseISO8601(text []byte) (at time.Time, ok bool) {
	c := cursor{text: text}
	day := c.date()
	if c.failed || !c.take("Tt") {
		return at, false
	}
	at = day.Add(c.timeOfDay())
	at = at.Add(-c.zone())
	return at, !c.failed && len(c.text) == 0
}

// date reads 2027-01-06, 2027-006 or 2027-W01-3, each with or without its dashes.
func (c *cursor) date() time.Time {
	year := c.number(4, 0, 9999)
	c.take("-")
	if c.take("W") {
		week := c.number(2, 1, 53)
		c.take("-")
		weekday := c.number(1, 1, 7)
		fourth := time.Date(year, time.January, 4, 0, 0, 0, 0, time.UTC) // always lies in the first week
		return fourth.AddDate(0, 0, 7*(week-1)+weekday-1-(int(fourth.Weekday())+6)%7)
	}
	if c.digitsAhead() == 3 {
		day := time.Date(year, time.January, c.number(3, 1, 366), 0, 0, 0, 0, time.UTC)
		c.failed = c.failed || day.Year() != year
		return day
	}
	month := c.number(2, 1, 12)
	c.take("-")
	dayOfMonth := c.number(2, 1, 31)
	day := time.Date(year, time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC)
	c.failed = c.failed || dayOfMonth > 28 && day.Day() != dayOfMonth
	return day
}

// timeOfDay reads hours, and perhaps minutes and seconds. The last of them may have a fraction.
func (c *cursor) timeOfDay() time.Duration {
	unit := time.Hour
	sum := time.Duration(c.number(2, 0, 24)) * unit
	for _, maxValue := range [...]int{59, 60} {
		if !c.take(":") && c.digitsAhead() == 0 {
			break
		}
		unit /= 60
		sum += time.Duration(c.number(2, 0, maxValue)) * unit
	}
	if c.take(".,") {
		digits := c.digitsAhead()
		c.failed = c.failed || digits == 0
		for _, digit := range c.text[:digits] {
			unit /= 10
			sum += time.Duration(digit-'0') * unit
		}
		c.text = c.text[digits:]
	}
	c.failed = c.failed || sum > 24*time.Hour+time.Second
	return sum
}

func (c *cursor) zone() time.Duration {
	sign := time.Duration(1)
	switch {
	case c.take("Zz"), len(c.text) == 0:
		return 0
	case c.take("-"):
		sign = -1
	case !c.take("+"):
		c.failed = true
	}
	offset := time.Duration(c.number(2, 0, 23)) * time.Hour
	if c.take(":") || len(c.text) > 0 {
		offset += time.Duration(c.number(2, 0, 59)) * time.Minute
	}
	return sign * offset
}
