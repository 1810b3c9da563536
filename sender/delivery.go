package sender

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"datadoglogs/sender/spool"
)

// A delivery is a batch that the sender has in memory. It is backed by its
// chunks until it is spooled, and by the spool's items from then on.
type delivery struct {
	Batch
	sealed time.Time
	fresh  bool    // it was not read from the spool
	parts  []*part // its unsettled entries; one part, unless it is being searched

	settle  func(from, to int, outcome Outcome) // nil once the chunks are let go
	unwatch func() bool

	items   []spool.Item
	stored  int // entries in the items
	storing bool
	storeAt time.Time // the earliest time for the next write

	searching bool
	retest    bool // its parts are to be sent together once more

	splitting sync.Once
	ends      []int // where each entry ends in the JSON
}

// A part is some of a batch's entries, which are sent together.
type part struct {
	entries  []int // positions in the batch, ascending; shared, so never changed in place
	inFlight bool

	failures     int
	failingSince time.Time // where retry_timeout counts from
	retryAt      time.Time
	owesRetry    bool // its last request failed
	lastTry      int  // that request's number

	suspect
}

// positions is shared by all parts that begin a batch.
var positions = func() (all [MaxEntries]int) {
	for i := range all {
		all[i] = i
	}
	return all
}()

func newDelivery(b Batch, sealed time.Time) *delivery {
	return &delivery{Batch: b, sealed: sealed, parts: []*part{{entries: positions[:b.Entries]}}}
}

func (d *delivery) parked() bool { return d.settle != nil }

func (d *delivery) idle() bool {
	return !slices.ContainsFunc(d.parts, func(p *part) bool { return p.inFlight })
}

func (d *delivery) unsettled() (entries int) {
	for _, p := range d.parts {
		entries += len(p.entries)
	}
	return entries
}

func entriesOf(parts []*part) []int {
	if len(parts) == 1 {
		return parts[0].entries
	}
	var entries []int
	for _, p := range parts {
		entries = append(entries, p.entries...)
	}
	slices.Sort(entries)
	return entries
}

// whole returns a request for all unsettled entries of an idle delivery.
func (d *delivery) whole() *request {
	if !d.searching && len(d.parts) > 1 {
		d.parts[0].entries = entriesOf(d.parts)
		d.parts = d.parts[:1]
	}
	return newRequest(d, slices.Clone(d.parts)...)
}

// sample returns a request for one entry of an idle delivery's largest part, chosen at random.
func (d *delivery) sample() *request {
	if !d.searching {
		d.whole() // takes back an earlier sample
	}
	rest := slices.MaxFunc(d.parts, func(a, b *part) int { return len(a.entries) - len(b.entries) })
	if len(rest.entries) == 1 {
		return newRequest(d, d.parts[rand.N(len(d.parts))])
	}
	at := rand.N(len(rest.entries))
	lone := &part{entries: rest.entries[at : at+1]}
	rest.entries = slices.Concat(rest.entries[:at], rest.entries[at+1:])
	d.parts = append(d.parts, lone)
	return newRequest(d, lone)
}

// finish takes parts out of the delivery, and tells their chunks.
func (d *delivery) finish(outcome Outcome, parts ...*part) {
	if len(parts) == 0 {
		return
	}
	d.tell(outcome, entriesOf(parts))
	if len(parts) == len(d.parts) {
		d.parts = nil
		d.letChunksGo()
	} else {
		d.parts = slices.DeleteFunc(d.parts, func(p *part) bool { return slices.Contains(parts, p) })
	}
}

// tell settles entries with their chunks, in runs.
func (d *delivery) tell(outcome Outcome, entries []int) {
	for start, i := 0, 0; d.parked() && i < len(entries); i++ {
		if i+1 == len(entries) || entries[i+1] != entries[i]+1 {
			d.settle(entries[start], entries[i]+1, outcome)
			start = i + 1
		}
	}
}

func (d *delivery) letChunksGo() {
	if d.parked() {
		d.unwatch()
		d.settle, d.unwatch = nil, nil
	}
}

// tagOf is empty for a batch from the spool, which keeps no tags.
func (d *delivery) tagOf(entry int) string {
	for _, run := range d.Tags {
		if entry -= run.Entries; entry < 0 {
			return run.Tag
		}
	}
	return ""
}

// json returns some entries as an array. It reads only what never changes, so it needs no lock.
func (d *delivery) json(entries []int) ([]byte, error) {
	whole, err := d.unpack()
	if err != nil {
		return nil, err
	}
	d.splitting.Do(func() { d.ends = entryEnds(whole) })
	if len(d.ends) != d.Entries {
		return nil, fmt.Errorf("the batch is not a JSON array of %d entries", d.Entries)
	}
	var array []byte
	for _, i := range entries {
		start := 1
		if i > 0 {
			start = d.ends[i-1] + 1
		}
		array = append(append(array, ','), whole[start:d.ends[i]]...)
	}
	array[0] = '['
	return append(array, ']'), nil
}

// entryEnds reads an array with no white space, as the batcher writes it.
func entryEnds(array []byte) (ends []int) {
	var entries []json.RawMessage
	if json.Unmarshal(array, &entries) != nil {
		return nil
	}
	end := 0
	for _, entry := range entries {
		end += 1 + len(entry)
		ends = append(ends, end)
	}
	return ends
}

// payload packs some of a delivery's entries. With a limit, the one entry is shortened to it.
func (s *Sender) payload(d *delivery, entries []int, limit int) (Payload, error) {
	if len(entries) == d.Entries && limit == 0 {
		return d.Payload, nil
	}
	s.unpacking <- struct{}{}
	defer func() { <-s.unpacking }()
	array, err := d.json(entries)
	if err != nil {
		return Payload{}, err
	}
	if limit > 0 {
		array = slices.Concat([]byte("["), s.config.Shorten(array[1:len(array)-1], limit), []byte("]"))
	}
	return s.Pack(array, len(entries)), nil
}
