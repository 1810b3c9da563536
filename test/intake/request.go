package intake

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	jsoniter "github.com/json-iterator/go"
	"github.com/klauspost/compress/zstd"
)

// The limits in Datadog's API reference.
const (
	maxEntries    = 1000
	maxJSONBytes  = 5_000_000
	maxEntryBytes = 1_000_000
)

var errTooLarge = errors.New("past a limit")

// A Request is one POST to the intake.
type Request struct {
	Header            http.Header
	Host, Peer        string
	TLS               *tls.ConnectionState
	Arrived, Answered time.Time
	Body              []byte

	JSONSize  int
	Entries   [][]byte
	Numbers   []int    // the attribute "n" of each entry that has one
	Discarded [][]byte // the entries that Datadog would discard for their time

	lenient bool
}

// JSON is the body, decompressed.
func (r *Request) JSON() ([]byte, error) {
	switch encoding := r.Header.Get("Content-Encoding"); encoding {
	case "":
		return r.Body, nil
	case "gzip":
		reader, err := gzip.NewReader(bytes.NewReader(r.Body))
		if err != nil {
			return nil, err
		}
		text := bytes.NewBuffer(make([]byte, 0, 16*len(r.Body)))
		_, err = io.Copy(text, io.LimitReader(reader, 1<<30))
		return text.Bytes(), err
	case "zstd":
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		return decoder.DecodeAll(r.Body, nil)
	default:
		return nil, fmt.Errorf("unknown encoding %q", encoding)
	}
}

// Skim sets Numbers and JSONSize, and checks nothing.
func (r *Request) Skim() error {
	text, err := r.JSON()
	r.Numbers = nil
	r.JSONSize = len(text)
	r.addNumbersAfter(text, `"n":`)
	if r.Numbers == nil {
		r.addNumbersAfter(text, `\"n\":`)
	}
	return err
}

func (r *Request) addNumbersAfter(text []byte, key string) {
	for _, after := range bytes.Split(text, []byte(key))[1:] {
		n, _ := strconv.Atoi(string(after[:len(after)-len(bytes.TrimLeft(after, "0123456789"))]))
		r.Numbers = append(r.Numbers, n)
	}
}

func (r *Request) decode() error {
	text, err := r.JSON()
	if err != nil {
		return err
	}
	if !utf8.Valid(text) || !json.Valid(text) || !bytes.HasPrefix(text, []byte("[{")) {
		return errors.New("the body is not a JSON array of objects in UTF-8")
	}
	r.Numbers = nil
	r.JSONSize = len(text)
	array := jsoniter.ParseBytes(jsoniter.ConfigDefault, text)
	for array.ReadArray() {
		r.Entries = append(r.Entries, array.SkipAndReturnBytes())
	}
	if !r.lenient && (len(r.Entries) > maxEntries || len(text) > maxJSONBytes) {
		return fmt.Errorf("%d entries in %d bytes are %w", len(r.Entries), len(text), errTooLarge)
	}

	object, keys := jsoniter.NewIterator(jsoniter.ConfigDefault), map[string]bool{}
	for _, entry := range r.Entries {
		if !r.lenient && len(entry) > maxEntryBytes {
			return fmt.Errorf("an entry of %d bytes is %w", len(entry), errTooLarge)
		}
		clear(keys)
		rank, date := len(dateAttributes), []byte(nil)
		object.ResetBytes(entry).ReadMapCB(func(value *jsoniter.Iterator, key string) bool {
			if keys[key] && !r.lenient {
				err = fmt.Errorf("the key %q stands twice in an entry", key)
			}
			keys[key] = true
			if key == "n" && value.WhatIsNext() == jsoniter.NumberValue {
				r.Numbers = append(r.Numbers, value.ReadInt())
			} else if at := slices.Index(dateAttributes[:rank], key); at >= 0 {
				rank = at
				date = value.SkipAndReturnBytes()
			} else {
				value.Skip()
			}
			return true
		})
		err = errors.Join(err, object.Error)
		if err != nil {
			return err
		}
		// Datadog parses a message of JSON.
		r.addNumbersAfter(entry, `"message":"{\"n\":`)
		// Nearly all have a date at the top level, and need no second decoding.
		if _, kept := judgeTime(date, r.Arrived); !kept {
			_, kept = TimeOf(entry, r.Arrived)
			if !kept {
				r.Discarded = append(r.Discarded, entry)
			}
		}
	}
	return nil
}
