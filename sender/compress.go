package sender

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// A Codec is a content encoding.
type Codec string

// The codecs that Datadog reads.
const (
	None Codec = "none"
	Gzip Codec = "gzip"
	Zstd Codec = "zstd"
)

// DefaultLevel is the fastest that sends no more bytes than Fluent Bit's built-in output.
// A byte that leaves a cloud costs as much as 8 µs of CPU.
func (c Codec) DefaultLevel() int {
	if c == Gzip {
		return 5
	}
	return 1
}

// MaxLevel is the codec's slowest level.
func (c Codec) MaxLevel() int {
	if c == Zstd {
		return 22
	}
	return gzip.BestCompression
}

// Compression is a codec at one of its levels.
type Compression struct {
	Codec Codec
	Level int
}

// A Payload is the body of a request. It is never changed or reused, as the
// transport may still read it after a request has failed.
type Payload struct {
	Codec    Codec
	Body     []byte
	JSONSize int
	Entries  int
}

// A compressor holds about a megabyte of tables, so all outputs share them.
type compressor struct {
	compress func(json []byte) []byte // valid until the next call
}

var compressors sync.Map // Compression to *sync.Pool

// Pack makes a payload that does not refer to json.
func (c Compression) Pack(json []byte, entries int) Payload {
	body := json
	if c.Codec != None {
		pool := c.pool()
		packer := pool.Get().(*compressor)
		defer pool.Put(packer)
		body = packer.compress(json)
	}
	return Payload{Codec: c.Codec, Body: bytes.Clone(body), JSONSize: len(json), Entries: entries}
}

func (c Compression) pool() *sync.Pool {
	pool, found := compressors.Load(c)
	if !found {
		pool, _ = compressors.LoadOrStore(c, &sync.Pool{New: func() any { return c.newCompressor() }})
	}
	return pool.(*sync.Pool)
}

// newCompressor sees no errors: the level is checked, and the writes go to memory.
func (c Compression) newCompressor() *compressor {
	if c.Codec == Zstd {
		level := zstd.EncoderLevelFromZstd(c.Level)
		// The spool and the connection have checksums of their own.
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<17), zstd.WithEncoderCRC(false))
		var out []byte
		return &compressor{func(json []byte) []byte {
			out = encoder.EncodeAll(json, out[:0])
			return out
		}}
	}
	var out bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&out, c.Level)
	return &compressor{func(json []byte) []byte {
		out.Reset()
		writer.Reset(&out)
		_, _ = writer.Write(json)
		_ = writer.Close()
		return out.Bytes()
	}}
}

// zstdDecoder writes no more than the buffer that it is given holds.
var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(maxUnpacking), zstd.WithDecodeAllCapLimit(true)) // the options are valid
	return decoder
})

// unpackInto fills json, which has the payload's JSONSize. A batch is held only in its packed
// form, which is far smaller, and is rarely needed in the other.
func (p Payload) unpackInto(json []byte) error {
	var reader io.Reader = bytes.NewReader(p.Body)
	switch p.Codec {
	case Gzip:
		unzipped, err := gzip.NewReader(reader)
		if err != nil {
			return err
		}
		reader = unzipped
	case Zstd:
		decoded, err := zstdDecoder().DecodeAll(p.Body, json[:0])
		if err != nil {
			return err
		}
		reader = bytes.NewReader(decoded)
	case None:
	}
	_, err := io.ReadFull(reader, json)
	return err
}
