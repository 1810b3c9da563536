package mask

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/packed"
)

// An Echo is a Replacer for the values that were parsed from a line. A pattern
// such as password=\S+ matches the line, and not the value on its own.
type Echo struct {
	inner   Replacer
	applies bool
	lines   [][2][]byte // as they came and as they are masked, without JSON's escapes
	read    int
}

// An echo reads its lines for each value. Past so many bytes, all values count as masked.
const mostEchoBytes = 256 << 20

// Reset begins a record. Inner masks each value on its own: here if applies is set, and otherwise later.
func (e *Echo) Reset(inner Replacer, applies bool) { *e = Echo{inner: inner, applies: applies} }

// Add takes a line that the record may have been parsed from.
func (e *Echo) Add(line, masked []byte) {
	if !bytes.Equal(line, masked) {
		e.lines = append(e.lines, [2][]byte{inJSON.decode(line, new([]byte)), inJSON.decode(masked, new([]byte))})
	}
}

// Text keeps no more of a value than the masked line shows.
func (e *Echo) Text(text []byte) (masked []byte, changed bool) {
	masked, changed = e.inner.Text(text)
	if e.hides(text, masked) {
		return []byte(Placeholder), true
	}
	return masked, changed && e.applies
}

func (e *Echo) hidesNumber(value packed.Value) bool {
	n, isNumber := value.Number()
	if !isNumber || len(e.lines) == 0 {
		return false
	}
	digits := strconv.AppendFloat(nil, n, 'f', -1, 64)
	if exact, _, err := msgp.ReadUint64Bytes(value); err == nil {
		digits = strconv.AppendUint(digits[:0], exact, 10)
	}
	return e.hides(digits, digits)
}

func (e *Echo) hides(value, shown []byte) bool {
	for _, line := range e.lines {
		if e.read += len(line[0]); e.read > mostEchoBytes {
			return true
		}
		if bytes.Equal(value, shown) {
			if countWhole(line[1], value) < countWhole(line[0], value) {
				return true
			}
		} else if bytes.Contains(line[0], value) && !bytes.Contains(line[1], shown) {
			return true
		}
	}
	return false
}

// countWhole leaves out the places where a value is part of a longer word, such as shop in bob@shop.com.
func countWhole(line, value []byte) (count int) {
	for from := 0; ; from += len(value) {
		at := bytes.Index(line[from:], value)
		if at < 0 {
			return count
		}
		if from += at; !continuesWord(line, from-1, -1) && !continuesWord(line, from+len(value), 1) {
			count++
		}
	}
}

var wordBytes = alphabetOf("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")

// continuesWord takes one mark between letters or digits for part of a word.
func continuesWord(line []byte, at, step int) bool {
	if at >= 0 && at < len(line) && strings.IndexByte("@._-", line[at]) >= 0 {
		at += step
	}
	return at >= 0 && at < len(line) && wordBytes[line[at]]
}
