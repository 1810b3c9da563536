package spool

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"
)

// A Batch is a request's body, with what must be known of it without reading it.
type Batch struct {
	Body     []byte
	Encoding string // "gzip", "zstd" or "none"
	Entries  int
	JSONSize int // of the body, decompressed
	Sealed   time.Time
}

// An Item stands for a stored batch. It holds what the file's name holds.
type Item struct {
	sealed                  int64 // Unix nanoseconds
	entries, jsonSize, size int32
	checksum                uint32
	format                  uint8 // an index into formats
}

var formats = [...]struct{ encoding, extension string }{{"none", ".json"}, {"gzip", ".json.gz"}, {"zstd", ".json.zst"}}

const timeLayout = "20060102T150405.000000000Z"

func itemFor(b Batch) Item {
	item := Item{
		sealed: b.Sealed.UnixNano(), entries: int32(b.Entries), jsonSize: int32(b.JSONSize),
		size: int32(len(b.Body)), checksum: crc32.ChecksumIEEE(b.Body),
	}
	for i, format := range formats {
		if format.encoding == b.Encoding {
			item.format = uint8(i)
		}
	}
	return item
}

// Entries is the number of entries in the batch.
func (i Item) Entries() int { return int(i.entries) }

// JSONSize is the size of the batch's body, decompressed.
func (i Item) JSONSize() int { return int(i.jsonSize) }

// Size is that of the batch's body.
func (i Item) Size() int { return int(i.size) }

// Encoding is that of the batch's body.
func (i Item) Encoding() string { return formats[i.format].encoding }

// Sealed is when the batch was made.
func (i Item) Sealed() time.Time { return time.Unix(0, i.sealed) }

func (i Item) batch(body []byte) Batch {
	return Batch{Body: body, Encoding: i.Encoding(), Entries: i.Entries(), JSONSize: i.JSONSize(), Sealed: i.Sealed()}
}

func (i Item) matches(body []byte) bool {
	return len(body) == int(i.size) && crc32.ChecksumIEEE(body) == i.checksum
}

// compare orders by age. The other fields only make the order total.
func (i Item) compare(other Item) int {
	return cmp.Or(cmp.Compare(i.sealed, other.sealed), cmp.Compare(i.entries, other.entries), cmp.Compare(i.checksum, other.checksum))
}

// name is format version 1, which docs/spool.md describes.
func (i Item) name() string {
	return fmt.Sprintf("%s_%d_%d_%d_%08x%s",
		i.Sealed().UTC().Format(timeLayout), i.entries, i.jsonSize, i.size, i.checksum, formats[i.format].extension)
}

// maxBatchBytes keeps a file's name from asking for any amount of memory.
const maxBatchBytes = 16 << 20

func parseName(name string) (item Item, ok bool) {
	fields := strings.Split(name, "_")
	if len(fields) != 5 {
		return item, false
	}
	sealed, err := time.Parse(timeLayout, fields[0])
	item.sealed = sealed.UnixNano()
	ok = err == nil
	for i, field := range []*int32{&item.entries, &item.jsonSize, &item.size} {
		number, err := strconv.ParseInt(fields[i+1], 10, 32)
		*field = int32(number)
		ok = ok && err == nil && number > 0 && number <= maxBatchBytes
	}
	for i, format := range formats {
		if digits, found := strings.CutSuffix(fields[4], format.extension); found {
			checksum, err := strconv.ParseUint(digits, 16, 32)
			item.checksum = uint32(checksum)
			item.format = uint8(i)
			return item, ok && err == nil && item.name() == name
		}
	}
	return item, false
}
