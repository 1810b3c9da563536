package platform

import (
	"bytes"
	"strings"

	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/scan"
)

// A FileLine is a line of a container's log file. The runtime has wrapped what the application wrote.
type FileLine struct {
	Time, Text []byte
	Stderr     bool
	IsPiece    bool // the text goes on in the next line
}

// ReadFileLine knows the formats of CRI runtimes and of Docker. It does not check the time.
// The result points into the line, or into the buffer.
func ReadFileLine(line []byte, buffer *[]byte) (FileLine, bool) {
	if bytes.HasPrefix(line, []byte(`{"log":"`)) {
		return readDockerLine(line, buffer)
	}
	return readCRILine(line)
}

// readCRILine reads `2027-01-08T10:00:00.123456789Z stdout F text`. A piece has P for F.
func readCRILine(line []byte) (f FileLine, ok bool) {
	space := []byte(" ")
	at, rest, _ := bytes.Cut(line, space)
	stream, rest, _ := bytes.Cut(rest, space)
	mark, text, _ := bytes.Cut(rest, space)
	f = FileLine{Time: at, Text: text, Stderr: string(stream) == "stderr", IsPiece: string(mark) == "P"}
	return f, (f.Stderr || string(stream) == "stdout") && (f.IsPiece || string(mark) == "F")
}

// readDockerLine reads `{"log":"text\n","stream":"stdout","time":"…"}`. A piece has no \n.
func readDockerLine(line []byte, buffer *[]byte) (f FileLine, ok bool) {
	for m := range scan.Members(line) {
		switch string(m.Name()) {
		case "log":
			*buffer = scan.AppendText((*buffer)[:0], m.Value)
			f.Text = *buffer
			f.IsPiece = !bytes.HasSuffix(f.Text, []byte("\n"))
		case "stream":
			f.Stderr = string(m.Value) == `"stderr"`
			ok = f.Stderr || string(m.Value) == `"stdout"`
		case "time":
			f.Time = bytes.Trim(m.Value, `"`)
		}
	}
	return f, ok
}

// excludesStream follows fluentbit.io/exclude, with the kubernetes filter's order of precedence.
func excludesStream(annotations packed.Value, container, stream string) bool {
	for _, ending := range []string{"_" + stream + "-" + container, "-" + container, "", "_" + stream} {
		if value := annotations.Member("fluentbit.io/exclude" + ending); value != nil {
			text := strings.ToLower(string(value.Text()))
			return text == "true" || text == "on" || text == "yes"
		}
	}
	return false
}
