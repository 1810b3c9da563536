package entry

import (
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"

	"datadoglogs/plugin/internal/entry/lines"
	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/reserved"
)

const (
	// A stream is forgotten after so long with no line, or when there are so many.
	streamIdleTime = time.Minute
	maxStreams     = 2048
)

// A stage stands before the encoder wherever lines matter: it finds each record's
// container, joins lines, and applies rules. Only the goroutine that reads chunks uses it.
//
//	record ─▶ which container ─▶ unwrap ─▶ join lines ─▶ rules ─▶ ready
type stage struct {
	*Encoder
	containers containers
	plain      *lines.Processor // for the records of no container
	holds      holds

	streams map[streamID]*stream
	swept   time.Time
	seed    maphash.Seed
	began   time.Time

	// Of the chunk being read.
	chunk   *Chunk
	touched []*stream // may point into the chunk, so each is held or closed at its end
	last    *stream
	inGroup bool

	ready, spare []*lineRecord
	taken        int // of ready
}

type streamID struct {
	tag    string
	stderr bool

	// One of these tells the sources of a tag apart.
	containerID string
	container   *container // that has no id
	fields      uint64     // a digest, for records of no container
}

// A stream is one source of lines.
type stream struct {
	lines.Stream
	id        streamID
	processor *lines.Processor

	first     *lineRecord // of the entry that is open; it gives the time and the fields
	piece     *lineRecord // the first of a line that is not whole yet
	pieces    []byte
	pieceTime int64 // of the latest, in nanoseconds
	isTouched bool
	isUsed    bool // since the last sweep
	sawStart  bool // of an entry. Until then, lines may be the rest of one from before a restart.

	hold
}

func (s *stream) isOpen() bool { return s.first != nil || s.piece != nil }

// adopt gives the open entry the newest metadata, which may come in the middle of it.
func (s *stream) adopt(c *container) {
	s.processor = c.processor
	for _, r := range [...]*lineRecord{s.first, s.piece} {
		if r != nil {
			r.container = c
		}
	}
}

func newStage(e *Encoder, options Options) *stage {
	s := &stage{Encoder: e, streams: map[streamID]*stream{}, seed: maphash.MakeSeed(), swept: time.Now(), began: e.format.now()}
	s.containers = newContainers(e, options)
	s.plain = e.newProcessor(options.Rules, lines.Rules{}, options.AutoMultiLine != nil && *options.AutoMultiLine)
	s.holds.limits = options.Holds
	return s
}

func (e *Encoder) newProcessor(section, own lines.Rules, detects bool) *lines.Processor {
	p := lines.NewProcessor(section, own, detects)
	if e.masker != nil {
		p.SectionMasks = e.maskText
	}
	return p
}

// maskText returns a new copy.
func (e *Encoder) maskText(text []byte) []byte {
	masked, _ := e.masker.Text(text)
	return slices.Clone(masked)
}

func (s *stage) beginChunk(c *Chunk) {
	// The chunk before may have been given up half-way, and its memory may be gone.
	for _, st := range s.touched {
		s.abandon(st)
	}
	s.touched = s.touched[:0]
	s.ready = s.ready[:0]
	s.taken = 0
	s.chunk = c
	s.last = nil
	s.inGroup = false
	s.containers.beginChunk(c.rawTag)
	if time.Since(s.swept) > streamIdleTime {
		s.sweep()
	}
}

func (s *stage) sweep() {
	s.swept = time.Now()
	maps.DeleteFunc(s.streams, func(_ streamID, st *stream) bool { return !st.isUsed && !st.isOpen() })
	for _, st := range s.streams {
		st.isUsed = false
	}
	s.containers.reportAbsent()
}

// next gives a record that is ready for the encoder, and valid until the next call, or nil.
func (s *stage) next() *lineRecord {
	if s.taken == len(s.ready) {
		s.recycle(s.ready...)
		s.ready = s.ready[:0]
		s.taken = 0
		return nil
	}
	s.taken++
	return s.ready[s.taken-1]
}

func (s *stage) recycle(records ...*lineRecord) {
	const maxSpare, maxSpareMembers, maxSpareBytes = 64, 256, 16 << 10
	for _, r := range records {
		if len(s.spare) < maxSpare && cap(r.members) <= maxSpareMembers && r.buffered() <= maxSpareBytes {
			s.spare = append(s.spare, r)
		}
	}
}

func (s *stage) newRecord() *lineRecord {
	if len(s.spare) == 0 {
		return &lineRecord{}
	}
	r := s.spare[len(s.spare)-1]
	s.spare = s.spare[:len(s.spare)-1]
	return r
}

// take reads one record or group marker, and returns what follows it.
func (s *stage) take(p packed.Value) (packed.Value, error) {
	r := s.newRecord()
	rest, err := r.read(p, s.containers.lastPod, s.format.message)
	if err != nil {
		return nil, err
	}
	r.tag = s.chunk.tag
	if r.event.isMarker() {
		// An entry must not leave its OpenTelemetry group, nor enter one.
		s.closeTouched()
		s.inGroup = r.event.seconds == groupStart
		s.ready = append(s.ready, r)
		return rest, nil
	}
	r.container = s.containers.find(r)
	if s.format.provider == ProviderAgent {
		r.unwrap()
	}
	switch c := r.container; {
	case c != nil && c.exclusion != "":
		s.tally.Excluded++
		s.explain(r, c.exclusion)
		s.recycle(r)
	case s.isExcludedStream(r):
		s.tally.Excluded++
		s.explain(r, "its pod's annotation fluentbit.io/exclude_stdout or exclude_stderr says so")
		s.recycle(r)
	case c != nil && s.isHistory(r):
		s.tally.Skipped++
		s.explain(r, "it is too old for Datadog, and from before this output's first start; late_logs keep sends it")
		s.recycle(r)
	default:
		if c != nil && r.pod == nil && !c.onECS {
			s.tally.NoMetadata++
		}
		s.join(r)
	}
	return rest, nil
}

func (s *stage) join(r *lineRecord) {
	processor := s.plain
	if r.container != nil {
		processor = r.container.processor
	}
	switch {
	case r.line == noLine:
		s.judgeFields(r, processor)
	case s.inGroup || r.container == nil && !processor.Joins() && !processor.HasRules() && s.format.provider != ProviderECS:
		s.judge(r, processor, lines.Entry{Text: r.members[r.line].value.Text()})
	default:
		st := s.streamOf(r, processor)
		if st.processor != processor {
			st.adopt(r.container)
		}
		s.addPiece(st, r)
	}
}

// addPiece puts together the 16 KB pieces in which a runtime passes on a long line.
func (s *stage) addPiece(st *stream, r *lineRecord) {
	if gap := time.Duration(r.event.unixNano() - st.pieceTime); st.piece != nil && (gap < 0 || gap > lines.MaxGap) {
		// After a crash, Fluent Bit sends its stored chunks among the new ones.
		s.close(st)
	}
	if st.piece == nil && !r.isPiece {
		s.addLine(st, r, r.text(), true)
		return
	}
	st.pieceTime = r.event.unixNano()
	st.pieces = append(st.pieces, r.text()...)
	isWhole := !r.isPiece
	if st.piece == nil {
		st.piece = r
	} else {
		s.recycle(r)
	}
	if isWhole || len(st.pieces) >= lines.MaxEntryBytes {
		s.endPieces(st, isWhole)
	}
}

func (s *stage) endPieces(st *stream, isWhole bool) {
	first, line := st.piece, st.pieces
	st.piece = nil
	st.pieces = nil
	s.addLine(st, first, line, isWhole)
}

func (s *stage) addLine(st *stream, r *lineRecord, line []byte, isWhole bool) {
	step := st.Judge(st.processor, line, r.event.unixNano())
	if step.EndsEntry {
		s.endEntry(st, r.inChunk)
	}
	st.Add(step, line)
	if !isWhole {
		st.ExpectRest()
	}
	if !st.sawStart && st.Unsent() > 0 && step.EndsEntry {
		st.sawStart = !s.spansRestart(r) || !st.processor.NeedsStart(line)
	}
	switch {
	case st.first != nil:
		s.recycle(r)
	case st.Unsent() > 0:
		st.first = r
	case r.container == nil:
		// Its line is blank, but its other fields may not be.
		s.judge(r, st.processor, lines.Entry{Text: line})
	default:
		s.explain(r, "its line is blank")
		s.recycle(r)
	}
	if !st.MayContinue() {
		s.endEntry(st, true)
	}
}

// endEntry passes on the open entry, if there is one. Unless the stream still has
// lines of earlier chunks, those chunks now wait only for this one.
func (s *stage) endEntry(st *stream, endsHold bool) {
	switch {
	case st.first == nil:
	case st.sawStart:
		s.judge(st.first, st.processor, st.Take())
	default:
		st.Take()
		s.follow(st.first, lines.Verdict{Withheld: causeNoStart})
	}
	st.first = nil
	if endsHold {
		s.holds.transfer(st, s.chunk)
	} else {
		s.holds.share(st, s.chunk)
	}
}

// close passes on all that a stream has, although more may belong to it.
func (s *stage) close(st *stream) {
	if st.piece != nil {
		s.endPieces(st, false)
	}
	s.endEntry(st, true)
	st.Shrink()
}

func (s *stage) closeTouched() {
	for _, st := range s.touched {
		s.close(st)
		st.isTouched = false
	}
	s.touched = s.touched[:0]
	s.last = nil
}

// abandon gives up an open entry, and hands back the chunks that it came from.
func (s *stage) abandon(st *stream) {
	s.holds.handBack(st)
	delete(s.streams, st.id)
}

// endChunk leaves open each entry that may go on in the next chunk, if this one can wait for it.
func (s *stage) endChunk() {
	for _, st := range s.touched {
		st.isTouched = false
		if !st.isOpen() || !s.holds.admit(st, s.chunk, s.immediate.Load()) {
			s.close(st)
			continue
		}
		for _, r := range [...]*lineRecord{st.first, st.piece} {
			if r != nil {
				r.detach(s.format.message)
			}
		}
	}
	s.touched = s.touched[:0]
	s.containers.endChunk()
}

func (s *stage) streamOf(r *lineRecord, processor *lines.Processor) *stream {
	id := streamID{tag: r.tag, stderr: r.stderr}
	switch {
	case r.container != nil && r.container.ID != "":
		id.containerID = r.container.ID
	case r.container != nil:
		id.container = r.container
	case processor.Joins():
		id.fields = s.digestOfFields(r)
	}
	if s.last != nil && s.last.id == id {
		return s.last
	}
	st := s.streams[id]
	if st == nil {
		if len(s.streams) >= maxStreams {
			s.closeTouched()
			maps.DeleteFunc(s.streams, func(_ streamID, st *stream) bool { return !st.isOpen() })
		}
		st = &stream{id: id, processor: processor}
		s.streams[id] = st
	}
	if !st.isTouched {
		st.isTouched = true
		s.touched = append(s.touched, st)
	}
	st.isUsed = true
	s.last = st
	return st
}

// digestOfFields keeps apart the sources that share a tag, such as files with a Path_Key.
// A number is left out, as it may be the line's own offset.
func (s *stage) digestOfFields(r *lineRecord) (digest uint64) {
	for i := range r.members {
		m := &r.members[i]
		if i != r.line && m.origin != reserved.Runtime && (m.value.Kind() == msgp.StrType || m.value.IsContainer()) {
			digest = 31*digest + maphash.Bytes(s.seed, m.value)
		}
	}
	return digest
}
